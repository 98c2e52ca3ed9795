//! A program that may read what is typed, and the shell line that would give it the same input.

use services::quoted;
use syntax::shell::{self, Analysis, Command, Start, UNKNOWN, is_among};

const SHELLS: &str = "bash sh dash zsh ksh fish";
const SQL: &str = "psql pgcli mysql mariadb mycli sqlite litecli duckdb clickhouse-client cqlsh";
const STORES: &str = "redis-cli valkey-cli mongo mongosh";
const INTERPRETERS: &str = "node nodejs bun deno ruby perl php lua julia R";

/// With which a REPL, a debugger or an editor hands the rest of a line to a shell.
const SHELL_ESCAPES: [&str; 7] = ["!", ":!", "\\!", ".shell ", ".system ", "shell ", "system "];

/// Put after a statement, it shows whether that has ended, and in which folder.
const PROBE: &str = "jackline-probe";

const MAX_DEFINITIONS: usize = 200;
const MAX_UNFINISHED_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Language {
    Shell,
    Code,
    Sql,
}

#[derive(Clone)]
pub(super) struct Reader {
    pub(super) language: Language,
    /// The words that start it.
    pub(super) head: String,
    /// Whether it surely runs the lines that it reads. A script may show a menu instead.
    pub(super) is_repl: bool,
    /// The lines of a statement that has not ended.
    pub(super) unfinished: String,
    /// Earlier lines that give a name its meaning. One with no name bears on every line.
    definitions: Vec<(String, String)>,
    /// What the present send gives it, after what was unfinished.
    heard: String,
}

impl Reader {
    pub(super) fn shell() -> Self {
        Self::new(Language::Shell, "bash".into(), true)
    }

    fn new(language: Language, head: String, is_repl: bool) -> Self {
        let (unfinished, definitions, heard) = Default::default();
        Self { language, head, is_repl, unfinished, definitions, heard }
    }

    /// The reader that `command` is, if it is a known program and is given no other input.
    pub(super) fn of(command: &Command) -> Option<Self> {
        let name = command.program().trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let is_interactive = command.arguments().iter().any(|word| word == "-i");
        let is_repl = is_interactive || command.arguments().iter().all(|it| it.starts_with('-'));
        let whole = || shlex::try_join(command.argv.iter().map(String::as_str)).ok();
        Some(match name {
            _ if command.input.is_some() || command.code.is_some() && !is_interactive => {
                return None;
            }
            _ if is_among(name, SHELLS) => Self { is_repl, ..Self::shell() },
            _ if is_among(name, SQL) => Self::new(Language::Sql, whole()?, true),
            _ if is_among(name, STORES) => Self::new(Language::Code, whole()?, true),
            _ if is_among(name, INTERPRETERS) => Self::new(Language::Code, name.into(), is_repl),
            "python" | "pypy" => Self::new(Language::Code, "python3".into(), is_repl),
            "ipython" | "pdb" | "ipdb" => Self::new(Language::Code, "python3".into(), true),
            "irb" | "pry" => Self::new(Language::Code, "ruby".into(), true),
            _ => return None,
        })
    }

    /// Takes a line that is submitted, or that is still being typed.
    pub(super) fn hear(&mut self, line: &str) {
        if self.heard.is_empty() {
            self.heard.clone_from(&self.unfinished);
        }
        self.heard.extend([line, "\n"]);
    }

    /// Takes a submitted line. If that ends a shell's statement, gives what it starts and the folder
    /// that it leaves the shell in.
    pub(super) fn submit(&mut self, line: &str, folder: &str) -> Option<Outcome> {
        self.hear(line);
        self.unfinished.extend([line, "\n"]);
        let outcome = (self.language == Language::Shell).then(|| run(&self.unfinished, folder));
        let depth = |text: &str| text.matches(['(', '[', '{']).count();
        let goes_on = match self.language {
            Language::Shell => matches!(outcome, Some(None)),
            Language::Sql => {
                !line.trim_end().ends_with(';') && !self.unfinished.trim().starts_with(['.', '\\'])
            }
            Language::Code => {
                line.ends_with(['\\', ':'])
                    || line.starts_with(' ')
                    || depth(&self.unfinished) > self.unfinished.matches([')', ']', '}']).count()
            }
        };
        if !goes_on || self.unfinished.len() > MAX_UNFINISHED_BYTES {
            self.unfinished.clear();
        }
        outcome.flatten()
    }

    /// All that the present send gives it, after the definitions that this rests on.
    pub(super) fn take_heard(&mut self) -> String {
        let heard = std::mem::take(&mut self.heard);
        let mut text = heard.clone();
        for (name, line) in self.definitions.iter().rev() {
            if name.is_empty() || mentions(&text, name) {
                text = format!("{line}\n{text}");
            }
        }
        let defined = heard.lines().filter_map(|line| Some((defines(line)?.into(), line.into())));
        self.definitions.extend(defined);
        self.definitions.drain(..self.definitions.len().saturating_sub(MAX_DEFINITIONS));
        text.trim_end().into()
    }

    /// A whole shell line, whatever `text` is.
    pub(super) fn fed(&self, text: &str) -> String {
        let glue = if self.language == Language::Shell { "-c" } else { "<<<" };
        format!("{} {glue} {}", self.head, quoted(text))
    }
}

pub(super) struct Outcome {
    pub(super) commands: Vec<Command>,
    /// `None` if only running it would tell.
    pub(super) folder: Option<String>,
}

/// What a shell statement would do, or `None` if it has not ended.
pub(super) fn run(statement: &str, folder: &str) -> Option<Outcome> {
    let statement = statement.trim_end_matches('\n');
    let start = Start { folder, home: None, root: folder, variable: &|_| None };
    let Analysis { mut commands, is_guessed, .. } =
        shell::analyse(&format!("{statement}\n{PROBE}"), start);
    let probe = commands.pop().filter(|last| last.argv == [PROBE])?;
    let is_joined = ["|", "&&"].iter().any(|joint| statement.trim_end().ends_with(joint));
    let folder = Some(probe.folder).filter(|folder| !folder.contains(UNKNOWN));
    (!is_guessed && !is_joined).then_some(Outcome { commands, folder })
}

pub(super) fn shell_escape(line: &str) -> Option<&str> {
    SHELL_ESCAPES.iter().find_map(|escape| line.trim_start().strip_prefix(escape))
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_in_name(c))
}

pub(crate) fn mentions(text: &str, name: &str) -> bool {
    words(text).any(|word| word == name)
}

fn defines(line: &str) -> Option<&str> {
    if line.contains("chdir(") {
        return Some("");
    }
    let keywords = ["export ", "declare ", "readonly ", "const ", "let ", "var "];
    let line = keywords.iter().find_map(|keyword| line.strip_prefix(keyword)).unwrap_or(line);
    let (name, rest) = line.split_at(line.find(|c| !is_in_name(c)).filter(|at| *at > 0)?);
    let rest = rest.trim_start();
    let is_function = rest.starts_with("()") && rest.trim_end().ends_with('}');
    (rest.starts_with('=') && !rest.starts_with("==") || is_function).then_some(name)
}
