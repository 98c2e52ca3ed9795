//! Edits a patch file as text, so that its comments and layout stay.
//!
//! Each edit is parsed again, and is refused unless it changed just the rows that were meant.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use kernel::{Fault, OrFault, Result};
use tempfile::NamedTempFile;

use crate::layers::parse;
use crate::patch::{self, Change};
use crate::{CODE, text};

pub struct Draft {
    pub path: PathBuf,
    pub text: String,
    /// On the folder, since saving replaces the file.
    _lock: File,
}

impl Draft {
    pub fn open(path: PathBuf) -> Result<Self> {
        let open = || {
            let folder = path.parent().unwrap_or(&path);
            fs::create_dir_all(folder)?;
            let lock = File::open(folder)?;
            lock.lock()?;
            match text::read(&path) {
                Ok(text) if text.contains(char::REPLACEMENT_CHARACTER) => {
                    Err(io::Error::other("it is not UTF-8"))
                }
                Err(error) if error.kind() == ErrorKind::NotFound => Ok((String::new(), lock)),
                text => text.map(|text| (text, lock)),
            }
        };
        let (text, _lock) = open().or_fault(CODE, || format!("cannot edit {}", path.display()))?;
        Ok(Self { path, text, _lock })
    }

    pub fn changes(&self) -> Result<Vec<Change>> {
        patch::changes(parse(&self.path, &self.text)?)
    }

    /// `entry` holds one row.
    pub fn append(&mut self, entry: &str) -> Result<()> {
        let mut wanted = self.changes()?;
        let mut lines: Vec<_> = self.text.lines().map(str::to_owned).collect();
        if wanted.is_empty() {
            lines.retain(|line| line.trim() != "[]");
        }
        let first = lines.iter().find(|line| is_item(line));
        let margin = " ".repeat(first.map_or(0, |line| indent(line)));
        lines.extend(entry.lines().map(|line| format!("{margin}{line}")));
        wanted.extend(patch::changes(parse(&self.path, entry)?)?);
        self.rewrite(&lines, &wanted)
    }

    pub fn delete(&mut self, is_unwanted: impl Fn(&Change) -> bool) -> Result<()> {
        let (unwanted, wanted): (Vec<_>, Vec<_>) =
            self.changes()?.into_iter().partition(is_unwanted);
        let mut lines: Vec<_> = self.text.lines().map(str::to_owned).collect();
        for line in unwanted.iter().rev().filter_map(|change| change.origin.line) {
            let upto = &lines[..lines.len().min(line as usize)];
            let Some(start) = upto.iter().rposition(|line| is_item(line)) else { continue };
            cut_item(&mut lines, start);
            let above = lines[..start].iter().rposition(|line| is_content(line));
            if let Some(above) = above
                && lines[above].trim() == "- insert:"
                && item_end(&lines, above) == above + 1
            {
                lines.remove(above);
            }
        }
        self.rewrite(&lines, &wanted)
    }

    fn rewrite(&mut self, lines: &[String], wanted: &[Change]) -> Result<()> {
        let newline = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        self.text = lines.iter().flat_map(|line| [line, newline]).collect();
        let is_as_wanted = |found: Vec<Change>| found.iter().map(gist).eq(wanted.iter().map(gist));
        if self.changes().is_ok_and(is_as_wanted) {
            return Ok(());
        }
        let path = self.path.display();
        Err(Fault::new(CODE, format!("cannot edit {path} without changing its other rows"))
            .hint("Edit it by hand, or start each row on a line of its own, with `- `."))
    }

    pub fn save(&self) -> Result<()> {
        replace(&self.path, &self.text)
            .or_fault(CODE, || format!("cannot write {}", self.path.display()))
    }
}

/// All at once. A link stays a link, and the file keeps its mode.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let mut file = NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.write_all(text.as_bytes())?;
    if let Ok(old) = path.metadata() {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file().sync_all()?;
    Ok(file.persist(path).map(drop)?)
}

/// What a change does, wherever it stands.
fn gist(change: &Change) -> impl PartialEq {
    let values = [&change.config, &change.disabled].map(|it| it.as_ref().map(|it| it.to_json()));
    (change.inserts, &change.id, &change.name, values)
}

/// Comments on lines of their own are kept.
fn cut_item(lines: &mut Vec<String>, start: usize) {
    let end = item_end(lines, start);
    lines.extract_if(start..end, |line| !line.trim_start().starts_with('#')).for_each(drop);
}

fn item_end(lines: &[String], start: usize) -> usize {
    let content = lines.iter().enumerate().skip(start + 1).filter(|(_, line)| is_content(line));
    let inside = content.take_while(|(_, line)| indent(line) > indent(&lines[start]));
    inside.last().map_or(start, |(index, _)| index) + 1
}

fn is_item(line: &str) -> bool {
    line.split_whitespace().next() == Some("-")
}

fn is_content(line: &str) -> bool {
    line.split_whitespace().next().is_some_and(|word| !word.starts_with('#'))
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}
