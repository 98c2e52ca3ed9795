//! What a terminal shows, what has scrolled off it, and what of both the model has not seen.
//!
//! Rows that wrapped are joined again, so that a secret is whole when it comes to be masked.

use std::collections::VecDeque;
use std::num::NonZeroU16;

use kernel::world::Size;
use services::Capture;

const SCROLLBACK_BYTES: usize = 256 << 10;
const MAX_LINE_BYTES: usize = 64 << 10;

/// The parser's own scrollback takes 32 bytes a cell, so it is emptied after this much output.
const STEP_BYTES: usize = 256;

/// What the terminal's own shell last said that it was doing.
#[derive(Clone, PartialEq)]
pub(super) enum Shell {
    Prompt {
        folder: String,
        status: String,
    },
    Continuing,
    /// Also if the terminal has no shell of its own.
    Busy,
}

impl Shell {
    pub(super) fn has_failed(&self) -> bool {
        matches!(self, Self::Prompt { status, .. } if status != "0")
    }
}

pub(super) struct Situation {
    pub(super) shell: Shell,
    pub(super) is_full_screen: bool,
    pub(super) application_cursor: bool,
    /// Whether the cursor stands after some text, as it does after a prompt.
    pub(super) is_mid_line: bool,
}

/// Hears the shell's reports, which carry a tag so that no file's content passes for one.
struct Reports {
    tag: String,
    shell: Shell,
}

impl vt100::Callbacks for Reports {
    fn unhandled_osc(&mut self, _: &mut vt100::Screen, params: &[&[u8]]) {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        self.shell = match params {
            [tag, ..] if *tag != self.tag.as_bytes() => return,
            [_, b"prompt", status, folder @ ..] => {
                Shell::Prompt { folder: text(&folder.join(&b';')), status: text(status) }
            }
            [_, b"more"] => Shell::Continuing,
            _ => Shell::Busy,
        };
    }
}

/// The variables that make an interactive bash send its reports. It keeps them from its children.
pub(super) fn reporting(tag: &str) -> [(&'static str, String); 5] {
    let before_prompt = format!(
        "printf '\\033]{tag};prompt;%s;%s\\007' \"$?\" \"$PWD\"; export -n PROMPT_COMMAND PS0 PS1 PS2; \
         shopt -u expand_aliases; trap exit TERM"
    );
    [
        ("PROMPT_COMMAND", before_prompt),
        ("PS0", format!("\\e]{tag};busy\\a")),
        ("PS1", "$ ".into()),
        ("PS2", format!("\\e]{tag};more\\a> ")),
        ("HISTFILE", String::new()),
    ]
}

/// Text that a call waits for.
pub(super) struct Wanted {
    pub(super) text: String,
    /// What was typed, whose echo does not count.
    pub(super) echoes: Vec<String>,
}

impl Wanted {
    fn is_in(&self, line: &str) -> bool {
        let is_echo = |typed: &String| {
            // `tools` is no echo of `ls`: a prompt does not end inside a word or a file's name.
            let is_prompt =
                |start: &str| !start.ends_with(|c: char| c.is_alphanumeric() || c == '.');
            let start = line.trim_end().strip_suffix(typed.trim_end());
            !typed.trim().is_empty()
                && start.is_some_and(|it| is_prompt(it) || typed.contains(&self.text))
        };
        line.contains(&self.text) && !self.echoes.iter().any(is_echo)
    }
}

pub(super) struct Screen {
    parser: vt100::Parser<Reports>,
    scrollback: VecDeque<String>,
    scrollback_bytes: usize,
    /// The start of a line whose end is still on the screen.
    wrapped: String,
    /// The lines that were on the screen at the last look, and have not scrolled off.
    seen: VecDeque<String>,
    /// The same, for the screen of a full-screen program.
    seen_full_screen: VecDeque<String>,
    unseen: Capture,
    wanted: Option<Wanted>,
    has_passed_wanted: bool,
    /// Whether the terminal's own program ended with an error.
    pub(super) ended_badly: bool,
}

impl Screen {
    pub(super) fn new(size: Size, tag: String, unseen: Capture) -> Self {
        let (reports, (rows, columns)) = (Reports { tag, shell: Shell::Busy }, sides(size));
        Self {
            parser: vt100::Parser::new_with_callbacks(rows, columns, 4 * STEP_BYTES, reports),
            scrollback: VecDeque::new(),
            scrollback_bytes: 0,
            wrapped: String::new(),
            seen: VecDeque::new(),
            seen_full_screen: VecDeque::new(),
            unseen,
            wanted: None,
            has_passed_wanted: false,
            ended_badly: false,
        }
    }

    pub(super) fn write(&mut self, bytes: &[u8]) {
        for step in bytes.chunks(STEP_BYTES) {
            self.parser.process(step);
            let mut left = self.parser.screen().scrollback_len();
            while left > 0 {
                self.parser.screen_mut().set_scrollback(left);
                let rows: Vec<_> = self.rows().take(left).collect();
                left -= rows.len();
                rows.into_iter().for_each(|(row, wraps)| self.retire(&row, wraps));
            }
            self.parser.screen_mut().set_scrollback(0);
            if !self.parser.screen().alternate_screen() {
                self.parser.screen_mut().clear_scrollback();
            }
        }
    }

    /// The parser would cut rows at the new width, so they go to the scrollback first.
    pub(super) fn resize(&mut self, size: Size) {
        if !self.parser.screen().alternate_screen() {
            let lines = self.lines();
            self.wrapped.clear();
            lines.iter().for_each(|line| self.retire(line, false));
        }
        self.parser.process(b"\x1b[H\x1b[2J");
        let (rows, columns) = sides(size);
        self.parser.set_size(rows, columns);
    }

    pub(super) fn situation(&self) -> Situation {
        let screen = self.parser.screen();
        Situation {
            shell: self.parser.callbacks().shell.clone(),
            is_full_screen: screen.alternate_screen(),
            application_cursor: screen.application_cursor(),
            is_mid_line: screen.cursor_position().1 > 0,
        }
    }

    pub(super) fn has_failed(&self) -> bool {
        self.ended_badly || self.parser.callbacks().shell.has_failed()
    }

    /// The shell's last report no longer holds once it has been given a line.
    pub(super) fn expect_report(&mut self) {
        self.parser.callbacks_mut().shell = Shell::Busy;
    }

    pub(super) fn look_for(&mut self, wanted: Option<Wanted>) {
        let has = |wanted: &Wanted| self.unseen.stream().text.lines().any(|it| wanted.is_in(it));
        self.has_passed_wanted = wanted.as_ref().is_some_and(has);
        self.wanted = wanted;
    }

    pub(super) fn has_shown_wanted(&self) -> bool {
        let is_shown = |wanted: &Wanted| self.new_lines().iter().any(|line| wanted.is_in(line));
        self.has_passed_wanted || self.wanted.as_ref().is_some_and(is_shown)
    }

    /// All that is new since the last look. `next` collects from here on.
    pub(super) fn take_unseen(&mut self, next: Capture) -> Capture {
        let mut lines = self.new_lines();
        if self.parser.screen().alternate_screen() {
            self.seen_full_screen = self.lines().into();
            if !lines.is_empty() {
                lines = self.lines();
            }
        } else {
            self.seen_full_screen.clear();
            self.seen = self.lines().into();
        }
        self.unseen.write(lines.join("\n").as_bytes());
        std::mem::replace(&mut self.unseen, next)
    }

    pub(super) fn scrollback(&self) -> impl Iterator<Item = &String> {
        self.scrollback.iter()
    }

    /// What is on the screen, down to its last text.
    pub(super) fn lines(&self) -> Vec<String> {
        let is_own = !self.parser.screen().alternate_screen();
        let (mut lines, mut line) = (Vec::new(), String::new());
        line.extend(is_own.then_some(&*self.wrapped));
        for (row, wraps) in self.rows() {
            line += &row;
            if !wraps {
                lines.push(std::mem::take(&mut line));
            }
        }
        lines.push(line);
        lines.truncate(lines.iter().rposition(|it| !it.trim().is_empty()).map_or(0, |at| at + 1));
        lines
    }

    fn new_lines(&self) -> Vec<String> {
        let mut lines = self.lines();
        let is_full_screen = self.parser.screen().alternate_screen();
        let seen = if is_full_screen { &self.seen_full_screen } else { &self.seen };
        let same = lines.iter().zip(seen).take_while(|(now, then)| now == then).count();
        lines.split_off(same)
    }

    fn rows(&self) -> impl Iterator<Item = (String, bool)> {
        let screen = self.parser.screen();
        screen
            .rows(0, screen.size().1.get())
            .zip(0..)
            .map(|(row, at)| (row, screen.row_wrapped(at)))
    }

    fn retire(&mut self, row: &str, wraps: bool) {
        self.wrapped += row;
        if wraps && self.wrapped.len() < MAX_LINE_BYTES {
            return;
        }
        let line = std::mem::take(&mut self.wrapped);
        if self.seen.pop_front().is_none_or(|seen| seen != line) {
            self.seen.clear();
            self.has_passed_wanted |= self.wanted.as_ref().is_some_and(|it| it.is_in(&line));
            self.unseen.write(format!("{line}\n").as_bytes());
        }
        let cost = |line: &String| line.len() + size_of::<String>();
        self.scrollback_bytes += cost(&line);
        self.scrollback.push_back(line);
        while self.scrollback_bytes > SCROLLBACK_BYTES
            && let Some(oldest) = self.scrollback.pop_front()
        {
            self.scrollback_bytes -= cost(&oldest);
        }
    }
}

fn sides(size: Size) -> (NonZeroU16, NonZeroU16) {
    [size.rows, size.columns].map(|side| NonZeroU16::new(side).unwrap_or(NonZeroU16::MIN)).into()
}
