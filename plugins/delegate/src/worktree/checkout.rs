//! One worktree on disk: making, finding and removing it. All of this blocks.
//!
//! Its folder in the cache holds `files/PROJECT`, the checkout, which alone its agent can write.
//! Beside that lie a record of where it belongs, its [`Baseline`] and perhaps a patch.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use config::git::command;
use serde::{Deserialize, Serialize};
use services::{WORKTREE_PREFIX, project_root};

use super::baseline::Baseline;
use super::git::{as_path, run};

const RECORD: &str = "record.json";
const UNFINISHED: &str = "unfinished";
const KEPT_FOR: Duration = Duration::from_hours(14 * 24);

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Checkout {
    /// Holds all the rest.
    pub(super) place: PathBuf,
    pub(super) top: PathBuf,
    /// What stands for the owner's directory.
    pub(super) folder: PathBuf,
    /// The repository's note of this worktree. A plain copy has none.
    pub(super) registration: Option<PathBuf>,
}

/// Marks a worktree that is being made. If its maker dies, the next sweep removes it.
pub(super) struct Scaffold {
    mark: PathBuf,
    _lock: File,
}

impl Scaffold {
    fn put_up(place: &Path) -> io::Result<Self> {
        let (lock, mark) = (File::open(place)?, place.join(UNFINISHED));
        // Where folders cannot be locked, none is found deserted either.
        let _ = lock.lock();
        fs::write(&mark, "").map(|()| Self { mark, _lock: lock })
    }

    pub(super) fn take_down(self) -> io::Result<()> {
        fs::remove_file(&self.mark)
    }

    fn is_deserted(place: &Path) -> bool {
        let mark = place.join(UNFINISHED);
        // Its maker may finish between the first look and the lock.
        mark.exists() && File::open(place).is_ok_and(|it| it.try_lock().is_ok() && mark.exists())
    }
}

impl Checkout {
    pub(super) fn is_ignored(workspace: &Path) -> bool {
        command(workspace).and_then(|mut git| run(&mut git, &["check-ignore", "-q", "."])).is_ok()
    }

    /// Fails unless it has a commit.
    pub(super) fn repository_of(workspace: &Path) -> io::Result<PathBuf> {
        run(&mut command(workspace)?, &["rev-parse", "--verify", "HEAD^{commit}"])?;
        let common = run(&mut command(workspace)?, &["rev-parse", "--git-common-dir"])?;
        workspace.join(as_path(common.trim_ascii_end())).canonicalize()
    }

    /// Names a new one in `shelf` for `workspace`.
    pub(super) fn reserve(
        shelf: &Path,
        workspace: &Path,
        repository: Option<PathBuf>,
    ) -> io::Result<(Self, Scaffold)> {
        DirBuilder::new().recursive(true).mode(0o700).create(shelf)?;
        let name = format!("{WORKTREE_PREFIX}{:012x}", fastrand::u64(..1 << 48));
        let (place, project) = (shelf.canonicalize()?.join(&name), project_root(workspace));
        // Some projects depend on their folder's name.
        let top = place.join("files").join(project.file_name().unwrap_or("root".as_ref()));
        let inside = workspace.strip_prefix(project).map_err(io::Error::other)?;
        let folder = top.join(inside).components().collect();
        let registration = repository.map(|it| it.join("worktrees").join(name));
        let this = Self { place, top, folder, registration };
        let record = serde_json::to_vec(&this)?;
        fs::create_dir_all(this.place.join("files"))?;
        let scaffold = Scaffold::put_up(&this.place)?;
        fs::write(this.place.join(RECORD), record).map(|()| (this, scaffold))
    }

    /// Adds it to the repository, with nothing in `folder` yet.
    pub(super) fn register(&self, workspace: &Path) -> io::Result<()> {
        let Some(registration) = &self.registration else {
            // An empty repository, so that none above the cache is taken for its own.
            fs::create_dir_all(&self.folder)?;
            return run(&mut command(&self.top)?, &["init", "--quiet", "--template="]).map(drop);
        };
        // Git names the registration after the path that it is first given.
        let first = self.place.join(registration.file_name().unwrap_or_default());
        let add = ["worktree", "add", "--detach", "--no-checkout"];
        run(command(workspace)?.args(add).arg(&first), &["HEAD"])?;
        run(command(workspace)?.args(["worktree", "move"]).arg(&first).arg(&self.top), &[])?;
        if self.folder == self.top {
            return run(&mut command(&self.top)?, &["read-tree", "HEAD"]).map(drop);
        }
        run(&mut command(&self.top)?, &["read-tree", "--reset", "-u", "HEAD"])?;
        self.clear_folder()?;
        // Packages of a monorepo find their dependencies further up.
        let above = self.folder.ancestors().zip(workspace.ancestors()).skip(1);
        for (own, original) in above.take_while(|(own, _)| own.starts_with(&self.top)) {
            let [link, target] = [own, original].map(|folder| folder.join("node_modules"));
            if target.is_dir() && link.symlink_metadata().is_err() {
                symlink(target, link)?;
            }
        }
        Ok(())
    }

    /// The commit may have a link where the workspace has a folder, and none is followed.
    fn clear_folder(&self) -> io::Result<()> {
        let way = self.folder.ancestors().take_while(|folder| *folder != self.top);
        let is_no_folder = |path: &&Path| path.symlink_metadata().is_ok_and(|it| !it.is_dir());
        match way.filter(is_no_folder).last() {
            Some(obstacle) => fs::remove_file(obstacle)?,
            None => remove_all(&self.folder)?,
        }
        fs::create_dir_all(&self.folder)
    }

    pub(super) fn find(shelf: &Path, folder: &Path) -> io::Result<Self> {
        let shelf = shelf.canonicalize()?;
        let place = folder.ancestors().find(|place| place.parent() == Some(&shelf));
        let found = place.map(Self::read).transpose()?.filter(|it| it.folder == folder);
        found.ok_or_else(|| io::Error::other("it is not one of Jackline's worktrees"))
    }

    fn read(place: &Path) -> io::Result<Self> {
        let recorded = serde_json::from_slice(&fs::read(place.join(RECORD))?)?;
        Ok(Self { place: place.into(), ..recorded })
    }

    pub(super) fn baseline(&self) -> Baseline<'_> {
        Baseline(self)
    }

    /// Puts off the day on which it counts as abandoned.
    pub(super) fn touch(&self) -> io::Result<()> {
        File::open(&self.place)?.set_modified(SystemTime::now())
    }

    /// Not by `git worktree remove`, which believes files that the agent could rewrite.
    pub(super) fn remove(&self) -> io::Result<()> {
        let name = self.place.file_name().unwrap_or_default();
        if let Some(registration) = &self.registration
            && registration.ends_with(Path::new("worktrees").join(name))
        {
            remove_all(registration)?;
        }
        remove_all(&self.place)
    }

    /// Removes those that nobody has come back to, and those that were never finished.
    pub(super) fn sweep(shelf: &Path) {
        let is_old = |entry: &fs::DirEntry| {
            let touched = entry.metadata().and_then(|metadata| metadata.modified());
            touched.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_FOR))
        };
        let entries = fs::read_dir(shelf).into_iter().flatten().flatten();
        for entry in entries.filter(|it| is_old(it) || Scaffold::is_deserted(&it.path())) {
            let place = entry.path();
            let _ = Self::read(&place).map_or_else(|_| remove_all(&place), |old| old.remove());
        }
    }
}

fn remove_all(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}
