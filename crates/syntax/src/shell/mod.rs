//! What a shell line would run, worked out without running anything or touching the disk.
//!
//! Every branch is taken to run. Globs stay as patterns, and what `find` or `ls` would list is
//! given as patterns too. What cannot be known in advance stands between [`UNKNOWN`] and `⟩`,
//! as in `⟨DIR⟩/build`. Time and memory are linear in the line's length.

mod args;
mod code;
mod expand;
mod find;
mod grammar;
mod inline;
mod lex;
mod output;
#[cfg(test)]
mod tests;
mod walk;
mod wrappers;

pub use self::args::Args;
pub use self::code::{Call, calls};

/// Opens the name of a value that is known only at run time.
pub const UNKNOWN: char = '⟨';

/// Ends the name of an unknown value that cannot be empty, as `${DIR:?}` cannot.
pub const IS_SET: &str = "-is-set";

/// Longer lines are not looked at.
pub const MAX_LINE_BYTES: usize = 1 << 20;

/// How deep substitutions, compound commands and wrappers may nest.
const MAX_DEPTH: usize = 32;

/// Where a line starts. Folders are absolute.
#[derive(Clone, Copy)]
pub struct Start<'a> {
    pub folder: &'a str,
    pub home: Option<&'a str>,
    /// The top of the git checkout.
    pub root: &'a str,
    /// Looks up a variable that the line does not set.
    pub variable: &'a dyn Fn(&str) -> Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Analysis {
    /// In the order that they would start, without the wrappers round them.
    pub commands: Vec<Command>,
    /// Whether some part was not valid shell, and was only split into simple commands.
    pub is_guessed: bool,
    /// Whether the line nests or expands past the limits, so that commands are missing.
    pub is_cut_short: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Command {
    /// Empty for a bare redirection. What inline code and `find -delete` do to files is given as
    /// the `rm`, `mv` or redirection that does the same.
    pub argv: Vec<String>,
    /// Absolute, unless it starts with something unknown.
    pub folder: String,
    pub redirections: Vec<Redirection>,
    /// What a here-document, a here-string or a pipe feeds it, as far as that is known.
    pub input: Option<String>,
    /// The program text that an interpreter such as `python` is given.
    pub code: Option<String>,
    /// The `NAME=value` words that apply to it alone.
    pub environment: Vec<String>,
    /// The wrappers, shells and interpreters that start it, outermost first.
    pub via: Vec<String>,
    pub host: Host,
    /// Shared by simple commands that only `&&` joins: each runs only if those before succeeded.
    pub chain: Option<usize>,
}

/// Whose files a command sees.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Host {
    #[default]
    Local,
    /// Another machine, a running container, or a new one with volumes.
    Remote,
    /// A new container with no volumes.
    Fresh,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Redirection {
    pub mode: Mode,
    pub path: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Read,
    Truncate,
    Append,
}

impl Command {
    /// The program's name, without its folder or an `@version`.
    pub fn program(&self) -> &str {
        self.argv.first().map_or("", |first| program_name(first))
    }

    pub fn arguments(&self) -> &[String] {
        self.argv.get(1..).unwrap_or_default()
    }

    /// `path` as this command would find it, with `.` and `..` folded away.
    pub fn resolve(&self, path: &str) -> String {
        join(&self.folder, path)
    }
}

pub fn analyse(line: &str, start: Start<'_>) -> Analysis {
    if line.len() > MAX_LINE_BYTES {
        return Analysis { is_cut_short: true, ..Analysis::default() };
    }
    walk::Walker::analyse(line, start)
}

/// `path` from `folder`, with `.` and `..` folded away.
pub fn join(folder: &str, path: &str) -> String {
    let base = if path.starts_with(['/', UNKNOWN]) { "" } else { folder };
    let is_absolute = if base.is_empty() { path } else { base }.starts_with('/');
    let mut parts: Vec<&str> = Vec::new();
    for part in base.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." if is_absolute || parts.len() > 1 => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    format!("{}{}", if is_absolute { "/" } else { "" }, parts.join("/"))
}

fn program_name(word: &str) -> &str {
    let name = word.rsplit('/').next().unwrap_or(word);
    name.split_once('@').map_or(name, |(name, _)| name)
}

/// Stands for a value that is not known. It stays one word however often it is parsed again.
fn unknown(name: &str) -> String {
    let plain = |c: char| if c.is_alphanumeric() || "_-".contains(c) { c } else { '·' };
    format!("{UNKNOWN}{}⟩", name.chars().take(48).map(plain).collect::<String>())
}

/// Whether `word` is among the space-separated `words`.
pub fn is_among(word: &str, words: &str) -> bool {
    words.as_bytes().split(u8::is_ascii_whitespace).any(|it| it == word.as_bytes())
        && !word.is_empty()
}
