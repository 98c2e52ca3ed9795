//! `glob` and `grep`. The sandbox lists files and matches lines; which files count is decided here,
//! by the same code as on the host.

use std::cmp::Reverse;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use kernel::world::{Found, Match, Outcome, Policy, Search, WorldError};
use local::search::{Least, Pattern, VCS_FOLDERS, excerpt, matcher};

use super::ignores::Ignores;
use super::pcre;
use super::script::{Level, call, fields, first, rules, to_path, to_time};
use crate::Sandbox;

/// Takes paths on stdin, drops the files that have a NUL, and cuts lines to what can be kept.
const GREP: &str = r#"xargs -0r grep -LZasP '\x00' -- |
    LC_ALL=C.UTF-8 xargs -0r grep -nHZasP -e "$1" -- | cut -b -8192"#;

/// Its path, number and text.
type Line = (PathBuf, u64, String);

pub async fn glob(sandbox: &Sandbox, policy: &Policy, search: &Search) -> Outcome<Found<PathBuf>> {
    Pattern::new(&search.pattern, &search.root)?;
    let output = walk(sandbox, policy, search, "files_under", &[r"%T@\0%p\0"]).await?;
    let (root, files) = first(&output);
    let root = to_path(root);
    let (pattern, mut newest) = (Pattern::new(&search.pattern, &root)?, Least::new(search.limit));
    let mut fields = fields(files);
    while let Some((modified, path)) = fields.next().zip(fields.next().map(to_path)) {
        if pattern.matches(&path) {
            newest.add(1, [(Reverse(to_time(modified)), path)]);
        }
    }
    Ok(newest.found(|(_, path)| path))
}

pub async fn grep(sandbox: &Sandbox, policy: &Policy, search: &Search) -> Outcome<Found<Match>> {
    matcher(&search.pattern)?;
    let files = candidates(sandbox, policy, search).await?;
    let (mut least, mut pending) = (Least::new(search.limit), Vec::new());
    let collect = |chunk: &[u8]| {
        pending.extend_from_slice(chunk);
        let mut rest = &pending[..];
        while let Some((found, after)) = next_match(rest) {
            least.add(1, [found]);
            rest = after;
        }
        pending.drain(..pending.len() - rest.len());
        Ok(())
    };
    if !files.is_empty() {
        let pattern = pcre::translate(&search.pattern)?;
        let (_, complaint) = sandbox.stream(None, GREP, &[&pattern], &files, collect).await?;
        match complaint.lines().next().map(|line| line.strip_prefix("grep: ").ok_or(line)) {
            Some(Ok(why)) => {
                return Err(WorldError::InvalidPattern(format!("the sandbox's grep says: {why}")));
            }
            Some(Err(why)) => return Err(io::Error::other(why).into()),
            None => {}
        }
    }
    Ok(least.found(|(path, line_number, line)| Match { path, line_number, line }))
}

/// The files that `grep` opens, each ending in a NUL.
async fn candidates(sandbox: &Sandbox, policy: &Policy, search: &Search) -> Outcome<Vec<u8>> {
    let output = walk(sandbox, policy, search, "searchable", &[]).await?;
    let end = memchr::memmem::find(&output, b"\0\0").map_or(output.len(), |at| at + 1);
    let (root, files) = first(&output[..end]);
    let (root, ignores) = (to_path(root), Ignores::parse(first(&output[end..]).1));
    let include = search.include.as_ref().map(|glob| Pattern::new(glob, &root)).transpose()?;
    let is_wanted = |file: &Path| {
        file == root
            || include.as_ref().is_none_or(|include| include.matches(file))
                && !ignores.cover(&root, file)
    };
    let mut wanted = Vec::new();
    for file in fields(files).map(to_path).filter(|file| is_wanted(file)) {
        wanted.extend(file.as_os_str().as_bytes().iter().chain(b"\0"));
    }
    Ok(wanted)
}

/// Calls a function that takes, last, `find`'s test for what no search enters.
async fn walk(
    sandbox: &Sandbox,
    policy: &Policy,
    search: &Search,
    function: &str,
    more: &[&str],
) -> Outcome<Vec<u8>> {
    let hidden = rules(policy).into_iter().filter(|(_, level)| *level == Level::Hidden);
    let hidden: Vec<_> = hidden.map(|(path, _)| literal(path)).collect();
    let mut args = [more, &["-path", "/proc"]].concat();
    args.extend(VCS_FOLDERS.iter().flat_map(|name| ["-o", "-name", name]));
    args.extend(hidden.iter().flat_map(|path| ["-o", "-path", path]));
    call(sandbox, policy, function, &search.root, &args, &[]).await
}

/// The glob that matches only this path.
fn literal(path: &Path) -> String {
    let escape = |glob: String, special| glob.replace(special, &format!("\\{special}"));
    ['\\', '*', '?', '['].into_iter().fold(path.display().to_string(), escape)
}

/// A path, a NUL, a number, a colon and a line; and what follows.
fn next_match(bytes: &[u8]) -> Option<(Line, &[u8])> {
    let (path, rest) = first(bytes);
    let (line, rest) = rest.split_at(memchr::memchr(b'\n', rest)? + 1);
    let (number, line) = line.split_at(memchr::memchr(b':', line)?);
    let number = str::from_utf8(number).ok()?.parse().ok()?;
    let after_mark = line[1..].strip_prefix("\u{feff}".as_bytes()).filter(|_| number == 1);
    Some(((to_path(path), number, excerpt(after_mark.unwrap_or(&line[1..]))), rest))
}
