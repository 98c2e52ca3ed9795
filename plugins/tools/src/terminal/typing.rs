//! What has been typed into a terminal, so that gates can judge a send as the shell line that it
//! comes to.
//!
//! Who will read a line cannot always be known: what a program leaves unread goes to the shell
//! after it. So a line is judged for each that might. Keys whose work cannot be followed are refused.

use kernel::tool::invalid_arguments;
use kernel::{Effect, Fault, Result};
use services::quoted;

use super::keys::{Key, Role};
use super::reader::{self, Language, Outcome, Reader};
use super::screen::{Shell, Situation};

/// A terminal silently cuts a line at 4095 bytes.
const MAX_LINE_BYTES: usize = 4000;
const MAX_PIECES: usize = 32;
const MAX_READERS: usize = 8;

#[derive(Clone)]
pub(super) struct Typing {
    folder: String,
    line: String,
    /// Where in `line` a send began whose forerunner a program may have taken for itself.
    pieces: Vec<usize>,
    /// Whether a key may have put something on the line, as Up does.
    has_navigated: bool,
    /// Whether the last send went straight to the terminal's own shell.
    was_direct: bool,
    shell: Option<Reader>,
    programs: Vec<Reader>,
}

/// A send, worked out but not yet made.
pub(super) struct Plan {
    pub(super) bytes: Vec<u8>,
    pub(super) effect: Effect,
    pub(super) after: Typing,
    /// The lines as a terminal would echo them.
    pub(super) lines: Vec<String>,
    /// Whether a shell at its prompt would report again.
    pub(super) wakes_shell: bool,
}

impl Typing {
    /// For a terminal that runs `command`, or else a shell.
    pub(super) fn new(folder: String, command: Option<&str>) -> Self {
        let outcome = command.and_then(|command| reader::run(command, &folder));
        let is_alone = outcome.as_ref().is_some_and(|outcome| outcome.commands.len() == 1);
        let mut typing = Self {
            folder,
            line: String::new(),
            pieces: Vec::new(),
            has_navigated: false,
            was_direct: false,
            shell: Some(Reader::shell()),
            programs: Vec::new(),
        };
        typing.follow(outcome);
        if is_alone && matches!(&typing.programs[..], [only] if only.language != Language::Shell) {
            typing.shell = None;
        }
        typing
    }

    pub(super) fn plan(&self, situation: &Situation, text: &str, keys: &[Key]) -> Result<Plan> {
        if text.contains(|c: char| c.is_control() && c != '\n') {
            return Err(invalid_arguments("`text` has a tab or another control character")
                .hint("Indent with spaces, and name keys such as Ctrl-C in `keys`."));
        }
        let mut send = Draft::begin(self.clone(), situation);
        let workdir = send.typing.folder.clone();
        for (index, piece) in text.split('\n').enumerate() {
            if index > 0 {
                send.submit();
            }
            send.write(piece)?;
        }
        let mut bytes = text.replace('\n', "\r").into_bytes();
        for key in keys {
            send.press(key.role)?;
            bytes.extend(&key.bytes);
        }
        let command = send.command(&workdir);
        let effect = Effect::Shell { command, workdir: Some(workdir.into()) };
        let wakes_shell =
            !send.lines.is_empty() || keys.iter().any(|key| key.role == Role::Interrupt);
        Ok(Plan { bytes, effect, after: send.typing, lines: send.lines, wakes_shell })
    }

    /// After a signal, the line may or may not have been dropped.
    pub(super) fn doubt_line(&mut self) {
        self.was_direct = false;
    }

    fn follow(&mut self, outcome: Option<Outcome>) {
        let Some(Outcome { commands, folder }) = outcome else { return };
        for program in commands.iter().filter_map(Reader::of) {
            match self.programs.iter_mut().find(|known| known.head == program.head) {
                Some(known) => known.is_repl |= program.is_repl,
                None => self.programs.push(program),
            }
        }
        self.programs.drain(..self.programs.len().saturating_sub(MAX_READERS));
        if let Some(folder) = folder {
            self.folder = folder;
        }
    }

    /// A shell among the programs is left out, since `shell` stands for it.
    fn readers(&mut self) -> impl Iterator<Item = &mut Reader> {
        let programs = self.programs.iter_mut().filter(|it| it.language != Language::Shell);
        self.shell.iter_mut().chain(programs)
    }

    fn clear_line(&mut self) {
        self.line.clear();
        self.pieces.clear();
        self.has_navigated = false;
    }
}

struct Draft {
    typing: Typing,
    is_direct: bool,
    is_full_screen: bool,
    lines: Vec<String>,
    /// Other ways in which the input may be read, each as a whole shell line.
    readings: Vec<String>,
}

impl Draft {
    fn begin(mut typing: Typing, situation: &Situation) -> Self {
        if let Shell::Prompt { folder, .. } = &situation.shell {
            typing.folder.clone_from(folder);
            typing.programs.clear();
            typing.shell.iter_mut().for_each(|shell| shell.unfinished.clear());
        }
        let is_direct = situation.shell != Shell::Busy;
        let is_full_screen = situation.is_full_screen && !is_direct;
        if !(typing.line.is_empty() || is_direct && typing.was_direct) {
            typing.pieces.push(typing.line.len());
        }
        typing.has_navigated &= !is_direct;
        typing.was_direct = is_direct;
        Self { typing, is_direct, is_full_screen, lines: Vec::new(), readings: Vec::new() }
    }

    fn write(&mut self, text: &str) -> Result<()> {
        let typing = &mut self.typing;
        if self.is_full_screen && typing.pieces.len() > MAX_PIECES {
            typing.clear_line();
        }
        if !text.is_empty() && (typing.has_navigated || typing.pieces.len() > MAX_PIECES) {
            return Err(unfollowable());
        }
        typing.line += text;
        if typing.line.len() > MAX_LINE_BYTES {
            return Err(invalid_arguments(format_args!("a line is over {MAX_LINE_BYTES} bytes"))
                .hint("Break it up, or put it in a file."));
        }
        Ok(())
    }

    fn press(&mut self, role: Role) -> Result<()> {
        let typing = &mut self.typing;
        let is_at_repl = self.is_direct || typing.programs.iter().any(|program| program.is_repl);
        match role {
            Role::Submit => self.submit(),
            Role::Interrupt => {
                typing.clear_line();
                typing.readers().for_each(|reader| reader.unfinished.clear());
            }
            Role::Erase if !typing.has_navigated => {
                typing.line.pop();
                typing.pieces.retain(|start| *start <= typing.line.len());
            }
            Role::EraseLine if !typing.has_navigated => typing.clear_line(),
            _ if self.is_full_screen => typing.pieces.push(typing.line.len()),
            Role::Control if typing.line.is_empty() && !typing.has_navigated => {}
            Role::Navigate if typing.line.is_empty() && !is_at_repl => typing.has_navigated = true,
            _ => return Err(unfollowable()),
        }
        Ok(())
    }

    fn submit(&mut self) {
        let line = self.note_line();
        let typing = &mut self.typing;
        typing.clear_line();
        let (folder, mut outcome) = (typing.folder.clone(), None);
        let is_code = typing.programs.iter().any(|program| program.language != Language::Shell);
        for reader in typing.readers() {
            outcome = reader.submit(&line, &folder).or(outcome);
            // Another language is seldom valid shell, and so would never seem to end.
            if is_code && reader.language == Language::Shell && !line.ends_with('\\') {
                reader.unfinished.clear();
            }
        }
        typing.follow(outcome);
        self.lines.push(line);
    }

    /// Adds the other readings of the present line, and returns it.
    fn note_line(&mut self) -> String {
        let line = self.typing.line.clone();
        let tails: Vec<_> = self.typing.pieces.iter().filter_map(|at| line.get(*at..)).collect();
        for reader in self.typing.readers() {
            // The statement that seems unfinished may have gone to a program that has ended.
            let is_doubtful = !self.is_direct && !reader.unfinished.is_empty();
            let alone = (is_doubtful && reader.language == Language::Shell).then_some(&*line);
            let texts = tails.iter().copied().chain(alone).filter(|text| !text.is_empty());
            self.readings.extend(texts.map(|text| reader.fed(text)));
        }
        if !self.is_direct || !self.typing.programs.is_empty() {
            let escaped = tails.into_iter().chain([&*line]).filter_map(reader::shell_escape);
            self.readings.extend(escaped.map(|text| Reader::shell().fed(text)));
        }
        line
    }

    /// The shell line that would do all that this send may do.
    fn command(&mut self, workdir: &str) -> String {
        if !self.typing.line.is_empty() {
            let line = self.note_line();
            self.typing.readers().for_each(|reader| reader.hear(&line));
        }
        let (folder, mut parts, mut plain) = (self.typing.folder.clone(), Vec::new(), None);
        let moved = |part: String| {
            if folder == workdir { part } else { format!("(cd {} && {part})", quoted(&folder)) }
        };
        for reader in self.typing.readers() {
            match (reader.take_heard(), reader.language) {
                (text, _) if text.is_empty() => {}
                (text, Language::Shell) => parts.push(reader.fed(plain.insert(text))),
                (text, _) => parts.push(moved(reader.fed(&text))),
            }
        }
        parts.extend(self.readings.drain(..).map(moved));
        parts.dedup();
        match (parts.len(), plain) {
            (0, _) => ":".into(),
            (1, Some(plain)) => plain,
            _ => parts.join("\n"),
        }
    }
}

fn unfollowable() -> Fault {
    Fault::new("LINE_EDITING", "this could change the line in a way that cannot be checked").hint(
        "Nothing was typed. Clear the line with Ctrl-C, then send it whole: history, completion \
         and cursor keys are only for menus and full-screen programs.",
    )
}
