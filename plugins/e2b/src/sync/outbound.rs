//! From the host's files into the mirror, and from there into an archive. All of this blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io::{self, Read, Seek};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use kernel::Fault;
use kernel::world::Node;

use super::folder;
use super::mirror::Mirror;
use super::rules::{MARKERS, is_plain};

/// Takes the workspace, an archive, whether to start a repository, and names to remove on stdin.
/// Emptied folders go too, and so does one that a file or link replaces.
pub(super) const UNPACK: &str = r#"cd "$1" && xargs -0r bash -c 'rm -f -- "$@" || exit
  dirname -z -- "$@" | xargs -0 rmdir -p -- 2> /dev/null; exit 0' remove || exit
tar -xmpf "$2" --no-same-owner --recursive-unlink || exit
rm -f "$2"
[ "$3" = true ] && command -v git > /dev/null || exit 0
git init -q && git config user.name Jackline && git config user.email jackline@localhost &&
  git add -Af && git commit -qm 'The files as they were uploaded' --no-verify --allow-empty
exit 0"#;

/// Each file's inode, size and time of change.
pub(super) type Stamps = BTreeMap<PathBuf, (u64, u64, i64, i64)>;

#[derive(Default)]
pub(super) struct Survey {
    pub(super) files: Stamps,
    pub(super) secrets: Vec<PathBuf>,
    pub(super) bytes: u64,
}

impl Mirror {
    /// The host's files that go to the sandbox.
    pub(super) fn survey(&self) -> io::Result<Survey> {
        let mut survey = Survey::default();
        if !self.config.sync {
            return Ok(survey);
        }
        let tracked = if self.has_repository { tracked(&self.workspace)? } else { BTreeSet::new() };
        let is_tracked = |path: &PathBuf| {
            tracked.range(path.clone()..).next().is_some_and(|it| it.starts_with(path))
        };
        let mut ignoring = self.rules.within(&self.workspace);
        let outputs = own_outputs();
        let mut folders = vec![(PathBuf::new(), false)];
        while let Some((folder, is_in_ignored)) = folders.pop() {
            for entry in unless_closed(std::fs::read_dir(self.workspace.join(&folder)))?
                .into_iter()
                .flatten()
            {
                let entry = entry?;
                let (path, whole) = (folder.join(entry.file_name()), entry.path());
                let Ok(it) = entry.metadata() else { continue };
                let choice = self.rules.choice(&path, it.is_dir());
                if !is_plain(&path) || self.hidden.contains(&whole) || choice == Some(true) {
                    continue;
                }
                let is_made =
                    || it.is_dir() && MARKERS.iter().any(|name| whole.join(name).exists());
                let is_ignored = choice.is_none()
                    && (is_in_ignored || ignoring.ignores(&path, it.is_dir()) || is_made());
                if self.rules.is_secret(&path, it.is_dir()) {
                    survey.secrets.push(path);
                } else if is_ignored && !is_tracked(&path) {
                    continue;
                } else if it.is_dir() {
                    folders.push((path, is_ignored));
                } else if (it.is_file() || it.is_symlink())
                    && !outputs.contains(&(it.dev(), it.ino()))
                {
                    survey.bytes += it.len();
                    survey.files.insert(path, (it.ino(), it.len(), it.ctime(), it.ctime_nsec()));
                    self.check_size(&survey)?;
                }
            }
        }
        survey.secrets.sort();
        Ok(survey)
    }

    fn check_size(&self, survey: &Survey) -> io::Result<()> {
        let (limit, key) = match &self.config {
            it if survey.bytes > it.max_bytes => (format!("{} bytes", it.max_bytes), "maxBytes"),
            it if survey.files.len() > it.max_files => {
                (format!("{} files", it.max_files), "maxFiles")
            }
            _ => return Ok(()),
        };
        let message = format!("the workspace is too large to upload: it has over {limit}");
        Err(io::Error::other(Fault::new("E2B_TOO_LARGE", message).hint(format!(
            "In row `e2b`, name what is not needed in `leaveOut` or raise `{key}`. Or use --no-sync."
        ))))
    }

    /// Copies what has changed on the host. Returns those paths, and the secret files it left.
    pub(super) fn catch_up(&mut self) -> io::Result<(Vec<PathBuf>, Vec<PathBuf>)> {
        let Survey { files, secrets, .. } = self.survey()?;
        let mut paths = self.stale.clone();
        let all = files.keys().chain(self.on_host.keys());
        paths.extend(all.filter(|it| files.get(*it) != self.on_host.get(*it)).cloned());
        let mut paths: Vec<_> = paths.into_iter().collect();
        // Removals make way for the rest.
        paths.sort_by_key(|path| files.contains_key(path));
        let mut changed = Vec::new();
        for path in paths {
            let node = files.get(&path).map(|_| unless_closed(folder::get(&self.workspace, &path)));
            let node = node.transpose()?.flatten().flatten();
            self.base.remove(&path);
            if node != self.get(&path)? {
                self.put(&path, node.as_ref())?;
                changed.push(path);
            }
        }
        (self.on_host, self.stale) = (files, BTreeSet::new());
        Ok((changed, secrets))
    }

    /// An archive of those that are here, and the names of the rest, each ended by a zero.
    pub(super) fn pack(&self, paths: &[PathBuf]) -> io::Result<(Vec<u8>, Vec<u8>)> {
        let (mut archive, mut gone) = (tar::Builder::new(Vec::new()), Vec::new());
        for path in paths {
            let mut header = tar::Header::new_gnu();
            header.set_uid(0);
            header.set_gid(0);
            match self.get(path)? {
                Some(Node::File { bytes, mode }) => {
                    header.set_mode(mode);
                    header.set_size(bytes.len() as u64);
                    archive.append_data(&mut header, path, &bytes[..])?;
                }
                Some(Node::Link(target)) => {
                    header.set_entry_type(tar::EntryType::Symlink);
                    header.set_mode(0o777);
                    header.set_size(0);
                    // Only this keeps `./` and `//` in a target.
                    match header.set_link_name_literal(target.as_os_str().as_bytes()) {
                        Ok(()) => archive.append_data(&mut header, path, io::empty())?,
                        Err(_) => archive.append_link(&mut header, path, target)?,
                    }
                }
                None => gone.extend([path.as_os_str().as_bytes(), b"\0"].concat()),
            }
        }
        Ok((archive.into_inner()?, gone))
    }
}

/// Where this run's output goes. A file that takes it is no edit of the user's.
fn own_outputs() -> Vec<(u64, u64)> {
    let outputs =
        [io::stdout().as_fd().try_clone_to_owned(), io::stderr().as_fd().try_clone_to_owned()];
    let found = outputs.into_iter().flatten().flat_map(|it| std::fs::File::from(it).metadata());
    found.map(|it| (it.dev(), it.ino())).collect()
}

/// What the user cannot read, or has just removed, is left out.
fn unless_closed<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    use io::ErrorKind::{NotFound, PermissionDenied};
    match outcome {
        Err(error) if matches!(error.kind(), NotFound | PermissionDenied) => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn tracked(workspace: &Path) -> io::Result<BTreeSet<PathBuf>> {
    // A file, because a full pipe would stall it.
    let (mut output, mut names) = (tempfile::tempfile()?, Vec::new());
    let mut git = config::git::command(workspace)?;
    git.args(["ls-files", "-z"]).stdout(output.try_clone()?).stderr(std::process::Stdio::null());
    config::git::wait(&mut git.spawn()?, Duration::from_mins(1))?;
    output.rewind()?;
    output.read_to_end(&mut names)?;
    Ok(names.split(|byte| *byte == 0).map(|name| OsStr::from_bytes(name).into()).collect())
}
