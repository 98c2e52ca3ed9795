//! The files that a worktree began with, and what has changed since. All of this blocks.
//!
//! They are kept in a repository of their own. So the user's gets no objects from it, and no
//! commit, reset or setting of the agent's changes what is compared.

use std::fs;
use std::io::{self, BufRead, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use config::git::command;
use kernel::world::Node;
use landing::Edit;

use super::checkout::Checkout;
use super::git::{as_path, feed, run};

const REPOSITORY: &str = "baseline.git";
const START: &str = "refs/tags/start";
const AS_THEY_ARE: &str = "* -text -ident -filter -working-tree-encoding\n";
const COMPARE: [&str; 5] =
    ["diff-index", "--cached", "--no-renames", "--no-ext-diff", "--no-textconv"];

pub(super) struct Baseline<'a>(pub(super) &'a Checkout);

impl Baseline<'_> {
    /// Takes the files as they are now. `linked` is what `workspace` only lent.
    pub(super) fn record(&self, workspace: &Path, linked: &[PathBuf]) -> io::Result<()> {
        let place = &self.0.place;
        let repository = if self.0.registration.is_some() { workspace } else { &self.0.folder };
        run(&mut command(place)?, &["init", "--quiet", "--bare", "--template=", REPOSITORY])?;
        let info = place.join(REPOSITORY).join("info");
        fs::create_dir_all(&info)?;
        fs::write(info.join("attributes"), AS_THEY_ARE)?;
        fs::write(info.join("exclude"), self.exclusions(repository, workspace, linked)?)?;
        run(&mut self.git()?, &["add", "--all", "."])?;
        let tracked_yet_ignored = ["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"];
        let names = run(&mut command(repository)?, &tracked_yet_ignored)?;
        let present = names.split(|byte| *byte == 0).map(as_path);
        let present = present.filter(|name| self.0.folder.join(name).is_file());
        self.update_index("--add", present)?;
        let tree = run(&mut self.git()?, &["write-tree"])?;
        let tree = String::from_utf8_lossy(tree.trim_ascii_end());
        run(&mut self.git()?, &["update-ref", START, &tree]).map(drop)
    }

    /// The repository's own, and the dependency folders.
    fn exclusions(
        &self,
        repository: &Path,
        workspace: &Path,
        linked: &[PathBuf],
    ) -> io::Result<Vec<u8>> {
        let own = run(&mut command(repository)?, &["rev-parse", "--git-path", "info/exclude"])?;
        let own = Some(repository.join(as_path(own.trim_ascii_end()))).filter(|it| it.is_file());
        let mut rules = own.map(fs::read).transpose()?.unwrap_or_default();
        let inside = self.0.folder.strip_prefix(&self.0.top).map_err(io::Error::other)?;
        let folders = linked.iter().filter(|path| path.is_dir());
        for name in folders.filter_map(|path| path.strip_prefix(workspace).ok()) {
            rules.extend(b"\n/");
            for byte in inside.join(name).as_os_str().as_bytes() {
                rules.extend(b"\\*?[ ".contains(byte).then_some(b'\\'));
                rules.push(*byte);
            }
        }
        Ok(rules)
    }

    /// Looks at the files, for the calls below to tell of. Returns those that are new.
    pub(super) fn look(&self) -> io::Result<Vec<PathBuf>> {
        run(&mut self.git()?, &["read-tree", START])?;
        run(&mut self.git()?, &["add", "--all", "."])?;
        let added = ["-z", "--relative", "--name-only", "--diff-filter=A", START];
        let names = run(self.git()?.args(COMPARE), &added)?;
        Ok(fields(&names).map(as_path).collect())
    }

    pub(super) fn leave_out(&self, added: Vec<PathBuf>) -> io::Result<()> {
        self.update_index("--force-remove", added.into_iter())
    }

    /// Git's raw list. It fails on a nested repository, of which git would tell only the commit.
    pub(super) fn changes(&self) -> io::Result<Vec<u8>> {
        let raw = run(self.git()?.args(COMPARE), &["-z", "--relative", "--raw", START])?;
        for [entry, name] in fields(&raw).collect::<Vec<_>>().as_chunks().0 {
            if entry.split(|byte| *byte == b' ').nth(1) == Some(b"160000") {
                let name = as_path(name);
                return Err(io::Error::other(format!("{} is a git repository", name.display())));
            }
        }
        Ok(raw)
    }

    pub(super) fn edits(&self) -> io::Result<Vec<Edit>> {
        let raw = self.changes()?;
        let mut sides = Vec::new();
        for [entry, name] in fields(&raw).collect::<Vec<_>>().as_chunks().0 {
            let entry = str::from_utf8(entry).map_err(io::Error::other)?;
            let words: Vec<_> = entry.trim_start_matches(':').split(' ').collect();
            let [old_mode, new_mode, old, new, _] = words[..] else { return Err(garbled()) };
            let side = |mode, id| (mode != "000000").then_some((mode, id));
            sides.push((as_path(name), [side(old_mode, old), side(new_mode, new)]));
        }
        let ids = sides.iter().flat_map(|(_, sides)| sides.iter().flatten());
        let ids: String = ids.map(|(_, id)| format!("{id}\n")).collect();
        let blobs = feed(&mut self.git()?, &["cat-file", "--batch=%(objectsize)"], ids.as_bytes())?;
        let mut blobs = &blobs[..];
        let mut edits = Vec::new();
        for (path, sides) in sides {
            let [old, new] = sides.map(|side| side.map(|(mode, _)| next_node(&mut blobs, mode)));
            let (old, mut new) = (old.transpose()?, new.transpose()?);
            // Git knows only two modes, and a new file may be private.
            if let (None, Some(Node::File { mode, .. })) = (&old, &mut new) {
                *mode = self.0.folder.join(&path).symlink_metadata()?.permissions().mode() & 0o777;
            }
            edits.push(Edit { path, old, new });
        }
        Ok(edits)
    }

    /// Writes them for `git apply`, and returns the file.
    pub(super) fn save_patch(&self) -> io::Result<PathBuf> {
        let diff = || {
            let mut git = self.git()?;
            git.args(["-c", "core.quotePath=true"]).args(COMPARE);
            run(&mut git, &["--patch", "--binary", START])
        };
        let mut patch = diff()?;
        // Lines in another encoding would not survive in JSON, so all go as binary.
        if str::from_utf8(&patch).is_err() {
            let attributes = self.0.place.join(REPOSITORY).join("info/attributes");
            fs::write(attributes, format!("{AS_THEY_ARE}* -diff\n"))?;
            patch = diff()?;
        }
        let file = self.0.place.join("changes.patch");
        fs::write(&file, patch).map(|()| file)
    }

    fn update_index(&self, how: &str, paths: impl Iterator<Item = PathBuf>) -> io::Result<()> {
        let names: Vec<_> =
            paths.flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat()).collect();
        if names.is_empty() {
            return Ok(());
        }
        feed(&mut self.git()?, &["update-index", how, "-z", "--stdin"], &names).map(drop)
    }

    fn git(&self) -> io::Result<Command> {
        let Checkout { place, top, folder, .. } = self.0;
        // An agent that made its folder a link must not have other files taken for its own.
        if folder.canonicalize()? != *folder {
            return Err(io::Error::other("its folder has become a link"));
        }
        let mut git = command(place)?;
        git.env("GIT_DIR", place.join(REPOSITORY)).env("GIT_WORK_TREE", top);
        git.args(["-c", "core.looseCompression=1", "-C"]).arg(folder);
        Ok(git)
    }
}

fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

/// Each is its size on a line, its bytes and a newline.
fn next_node(blobs: &mut &[u8], mode: &str) -> io::Result<Node> {
    let mut size = String::new();
    blobs.read_line(&mut size)?;
    let mut bytes = vec![0; size.trim_end().parse().map_err(|_| garbled())?];
    blobs.read_exact(&mut bytes)?;
    blobs.read_exact(&mut [0])?;
    Ok(match mode {
        "120000" => Node::Link(as_path(&bytes)),
        "100755" => Node::File { bytes, mode: 0o755 },
        _ => Node::File { bytes, mode: 0o644 },
    })
}

fn garbled() -> io::Error {
    io::Error::other("git's answer cannot be read")
}
