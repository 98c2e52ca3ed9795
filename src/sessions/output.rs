//! Stdout for text out of logs, which must not drive the terminal.

use std::io::{self, BufWriter, ErrorKind, StdoutLock, Write};

use headless::printable;
use kernel::{Fault, OrFault, Result};
use serde::Serialize;

/// The code of the fault that says that the reader has gone. That is no failure.
pub(super) const CLOSED: &str = "STDOUT_CLOSED";

pub(super) struct Output(BufWriter<StdoutLock<'static>>);

impl Output {
    pub(super) fn new() -> Self {
        Self(BufWriter::with_capacity(64 * 1024, io::stdout().lock()))
    }

    pub(super) fn text(&mut self, text: &str) -> Result<()> {
        if !text.contains(char::is_control) {
            return self.line(text);
        }
        self.line(&printable(&text.replace("\r\n", "\n")))
    }

    pub(super) fn json(&mut self, value: &impl Serialize) -> Result<()> {
        self.json_text(&serde_json::to_string(value).or_fault("STDOUT", || "cannot print".into())?)
    }

    /// JSON escapes only the first 32 control characters, and terminals obey others too.
    pub(super) fn json_text(&mut self, json: &str) -> Result<()> {
        let mut rest = json;
        while let Some((at, control)) =
            rest.char_indices().find(|(_, c)| ('\u{7F}'..='\u{9F}').contains(c))
        {
            write!(self.0, "{}\\u{:04x}", &rest[..at], u32::from(control)).map_err(lost)?;
            rest = &rest[at + control.len_utf8()..];
        }
        self.line(rest)
    }

    pub(super) fn flush(&mut self) -> Result<()> {
        self.0.flush().map_err(lost)
    }

    fn line(&mut self, text: &str) -> Result<()> {
        writeln!(self.0, "{text}").map_err(lost)
    }
}

fn lost(error: io::Error) -> Fault {
    let code = if error.kind() == ErrorKind::BrokenPipe { CLOSED } else { "STDOUT" };
    Fault::new(code, format!("cannot write to stdout: {error}"))
}
