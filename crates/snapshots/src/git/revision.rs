//! The working files as they are in a commit. Git is run so that the repository supplies no program.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use bstr::ByteSlice;
use gix_hash::ObjectId;
use gix_index::entry::Flags;
use kernel::Fault;

use super::checkout::Checkout;
use crate::log::Id;
use crate::store::Store;
use crate::tree::{Body, Entry, Gap, Grafts, as_bytes, as_path};

const LINK: u32 = 0o120_000;

struct Blob {
    path: PathBuf,
    mode: u32,
    id: ObjectId,
    size: u64,
}

/// `now`, with the files that git does not ignore as they are in `revision`.
pub(crate) fn tree(
    store: &Store,
    now: Id,
    workspace: &Path,
    revision: &str,
    max_bytes: u64,
) -> io::Result<Id> {
    let listed = git(
        workspace,
        &["ls-tree", "-r", "-l", "-z", "--end-of-options", &format!("{revision}^{{tree}}")],
    );
    let listed = listed.map_err(|error| {
        let fault =
            Fault::new("REVISION", format!("cannot read the revision `{revision}`: {error}"));
        io::Error::other(fault.hint("Name a commit of this repository, such as HEAD or main."))
    })?;
    let blobs: Vec<_> = listed.split_str("\0").filter_map(blob).collect();
    let present =
        git(workspace, &["ls-files", "-z", "--cached", "--others", "--exclude-standard"])?;

    let everything =
        store.differences_in(Path::new(""), None, store.find(now, workspace)?.as_ref())?;
    let entries: std::collections::HashMap<_, _> =
        everything.iter().filter_map(|it| Some((&*it.path, it.new.as_ref()?))).collect();
    let committed: HashSet<_> = blobs.iter().map(|blob| &*blob.path).collect();
    let is_new = |path: &&Path| {
        !committed.contains(path) && entries.get(path).is_some_and(|entry| !entry.is_folder())
    };
    let mut grafts: Grafts = present
        .split_str("\0")
        .map(as_path)
        .filter(is_new)
        .map(|path| (path.into(), None))
        .collect();

    let checkout = Checkout::new(services::project_root(workspace));
    let is_unknown = |path: &Path| {
        path.ancestors().find_map(|above| entries.get(above)).is_some_and(|entry| {
            entry.gap().is_some_and(|gap| entry.is_folder() || gap == Gap::Hidden)
        })
    };
    let differs = |blob: &&Blob| {
        !is_unknown(&blob.path)
            && !is_checked_out(&checkout, workspace, blob, entries.get(&*blob.path).copied())
    };
    let mut reader = config::git::command(workspace)?
        .args(["cat-file", "--batch"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let (mut requests, answers) =
        reader.stdin.take().zip(reader.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    let mut answers = BufReader::new(answers);
    let read = blobs.iter().filter(differs).try_for_each(|blob| {
        let body = if blob.size > max_bytes {
            Body::Unkept(Gap::TooLarge)
        } else {
            writeln!(requests, "{}", blob.id)?;
            let bytes = answer(&mut answers, blob)?;
            if blob.mode == LINK { Body::Link(bytes) } else { store.put_content(&bytes)?.0 }
        };
        grafts.push((
            blob.path.clone(),
            Some(Entry::new(mode_for(blob, entries.get(&*blob.path).copied()), body)),
        ));
        io::Result::Ok(())
    });
    drop((requests, answers));
    reader.wait().and(read)?;
    store.graft(now, workspace, grafts)
}

fn blob(line: &[u8]) -> Option<Blob> {
    let (facts, path) = line.split_once_str("\t")?;
    let [mode, "blob", id, size] = facts.to_str().ok()?.split_whitespace().collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let (mode, id) = (u32::from_str_radix(mode, 8).ok()?, ObjectId::from_hex(id.as_bytes()).ok()?);
    Some(Blob { path: as_path(path).into(), mode, id, size: size.parse().ok()? })
}

/// Whether the workspace has this blob, as it is or as git converts it, or leaves it out on purpose.
fn is_checked_out(
    checkout: &Checkout,
    workspace: &Path,
    blob: &Blob,
    entry: Option<&Entry>,
) -> bool {
    let path = workspace.join(&blob.path);
    let Some(entry) = entry else {
        return checkout
            .entry(&path)
            .is_some_and(|it| it.id == blob.id && it.flags.contains(Flags::SKIP_WORKTREE));
    };
    let is_equal = matches!(entry.body, Body::File { id, .. } if id.0 == blob.id.as_bytes());
    let is_clean = || {
        rustix::fs::lstat(as_bytes(&path))
            .is_ok_and(|stat| checkout.blob_of(&path, &stat) == Some(&*blob.id))
    };
    mode_for(blob, Some(entry)) == entry.mode && (is_equal || is_clean())
}

/// Of a mode, git keeps only whether the owner may execute.
fn mode_for(blob: &Blob, now: Option<&Entry>) -> u16 {
    let alike = now
        .filter(|entry| !entry.is_folder() && u32::from(entry.mode) & 0o100 == blob.mode & 0o100);
    alike
        .filter(|entry| blob.mode != LINK && !matches!(entry.body, Body::Link(_)))
        .map_or((blob.mode & 0o777) as u16, |entry| entry.mode)
}

fn answer(answers: &mut BufReader<impl Read>, blob: &Blob) -> io::Result<Vec<u8>> {
    let mut header = String::new();
    answers.read_line(&mut header)?;
    if !header.contains(" blob ") {
        return Err(io::Error::other(format!("git does not have {}", blob.path.display())));
    }
    let mut bytes = vec![0; blob.size as usize];
    answers.read_exact(&mut bytes).and_then(|()| answers.skip_until(b'\n')).map(|_| bytes)
}

fn git(folder: &Path, arguments: &[&str]) -> io::Result<Vec<u8>> {
    let output = config::git::command(folder)?.args(arguments).output()?;
    if output.status.success() {
        Ok(output.stdout)
    } else {
        Err(io::Error::other(output.stderr.trim().to_str_lossy()))
    }
}
