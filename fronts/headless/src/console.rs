//! The only writer to stdout and stderr during a run.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, IsTerminal, Write};

use kernel::points::Observer;
use kernel::{Agent, CancellationToken, Fault, Record, Result};
use parking_lot::Mutex;
use rust_i18n::t;
use serde_json::{Value, json};
use services::{LastWords, Outcome, Receipt, Report, printable};

use crate::report::{Spending, Wording, explain};
use crate::{ReportFile, progress};

#[derive(Debug, Clone, Copy)]
pub struct Style {
    /// JSON lines on stdout, instead of the answer.
    pub json: bool,
    /// A line on stderr for each thing that the model says and does.
    pub progress: bool,
}

pub struct Console {
    style: Style,
    seen: Mutex<Seen>,
    /// Fires on a signal, or when stdout can take no more.
    pub(crate) interrupted: CancellationToken,
}

#[derive(Default)]
struct Seen {
    /// The root agent's.
    words: LastWords,
    spending: Spending,
    stopped_jobs: Vec<String>,
    /// By child.
    not_merged: BTreeMap<String, Option<String>>,
    json: crate::json::Encoder,
    stdout_error: Option<io::Error>,
}

impl Console {
    pub fn new(style: Style) -> Self {
        Self { style, seen: Mutex::default(), interrupted: CancellationToken::new() }
    }

    /// Tells the person something. There is nowhere to report a failure to do so.
    pub fn say(&self, text: &str) {
        let _ = io::stderr().write_all(format!("{}\n", printable(text)).as_bytes());
    }

    /// Reports a failure to start.
    pub fn fail(&self, fault: &Fault) {
        if self.style.json {
            self.print_json(&json!({"type": "error", "message": fault.message, "code": fault.code, "hint": fault.hint}));
        }
        self.say(&explain(fault));
    }

    /// Writes a line to stdout.
    pub fn print(&self, text: &str) {
        let mut stdout = io::stdout().lock();
        if let Err(error) = stdout.write_all(text.as_bytes()).and_then(|()| stdout.write_all(b"\n"))
        {
            self.seen.lock().stdout_error.get_or_insert(error);
            self.interrupted.cancel();
        }
    }

    /// Fails if output was lost, unless its reader had merely stopped reading.
    pub fn check_stdout(&self) -> Result<()> {
        match &self.seen.lock().stdout_error {
            Some(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(Fault::new("STDOUT", format!("cannot write to stdout: {error}")))
            }
            _ => Ok(()),
        }
    }

    /// Adds what any agent of the run left behind.
    pub(crate) fn add_leftovers(&self, receipt: &mut Receipt) {
        let seen = self.seen.lock();
        receipt.stopped_jobs = seen.stopped_jobs.iter().map(|it| progress::one_line(it)).collect();
        receipt.not_merged.extend(seen.not_merged.values().flatten().cloned());
    }

    pub(crate) fn has_answer(&self) -> bool {
        self.seen.lock().words.is_answer
    }

    /// Prints the answer and the closing lines, and returns the exit code.
    pub(crate) fn finish(
        &self,
        agent: &Agent,
        outcome: &Outcome,
        report: Option<ReportFile>,
    ) -> Result<u8> {
        let text = std::mem::take(&mut self.seen.lock().words.text);
        let spending = std::mem::take(&mut self.seen.lock().spending);
        if self.style.json {
            outcome.judged().inspect(|receipt| self.print_json(&crate::json::receipt(receipt)));
            let mut line = crate::json::closing(&text, outcome, &spending.usage);
            line["stoppedJobs"] = json!(self.seen.lock().stopped_jobs);
            self.print_json(&line);
        } else if self.has_answer() {
            let text = if io::stdout().is_terminal() { printable(&text) } else { text };
            self.print(text.strip_suffix('\n').unwrap_or(&text));
        }
        self.check_stdout()?;
        let has_changes = outcome.receipt.as_ref().is_some_and(|receipt| !receipt.files.is_empty());
        let undo = has_changes.then(|| t!("run.undo").into());
        let footer: Vec<_> = spending
            .lines()
            .chain(undo)
            .chain([t!("run.session", id = agent.id()).into()])
            .collect();
        if self.seen.lock().stdout_error.is_none() {
            self.say(&outcome.text(&footer));
        }
        Ok(self.file_report(outcome, report, &footer))
    }

    pub(crate) fn finish_command(&self, text: &str) -> Result<u8> {
        if self.style.json {
            self.print_json(&json!({"type": "final", "text": text, "exitCode": 0}));
        } else {
            self.print(&printable(text.trim_end()));
        }
        self.check_stdout().map(|()| 0)
    }

    /// Prints a receipt that no session stands behind, and returns the exit code.
    pub(crate) fn finish_verify(
        &self,
        outcome: &Outcome,
        report: Option<ReportFile>,
    ) -> Result<u8> {
        match outcome.judged().filter(|_| self.style.json) {
            Some(receipt) => self.print_json(&crate::json::receipt(receipt)),
            None => {
                let checks = outcome.receipt.iter().flat_map(|receipt| &receipt.checks);
                let output = checks.filter(|check| !check.explanation.is_empty());
                let output: Vec<_> =
                    output.map(|check| format!("\n{}", check.explanation.trim_end())).collect();
                self.print(&printable(&outcome.text(&output)));
            }
        }
        self.check_stdout().map(|()| self.file_report(outcome, report, &[]))
    }

    /// A report that cannot be written spoils a success, but hides no worse verdict.
    fn file_report(&self, outcome: &Outcome, report: Option<ReportFile>, footer: &[String]) -> u8 {
        let Some(Err(fault)) = report.map(|file| file.write(&outcome.markdown(footer))) else {
            return outcome.exit_code();
        };
        self.say(&explain(&fault));
        outcome.exit_code().max(1)
    }

    fn print_json(&self, line: &Value) {
        self.print(&line.to_string());
    }
}

impl Observer for Console {
    fn opened(&self, agent: &Agent) {
        if self.style.json {
            self.print_json(&crate::json::opening(agent));
        }
    }

    fn event(&self, agent: &Agent, Record { event, .. }: &Record) {
        if agent.parent().is_none() {
            self.seen.lock().words.hear(event);
        }
        if let Some(services::LeftoverJob { label }) = event.read() {
            self.seen.lock().stopped_jobs.push(label);
        } else if let Some(Report { id, label, unmerged, .. }) = event.read() {
            self.seen
                .lock()
                .not_merged
                .insert(id, unmerged.map(|folder| format!("{label}: {folder}")));
        } else if let Some(request) = event.read() {
            self.seen.lock().spending.add(request);
        }
        if self.style.json && agent.is_stored() {
            let lines = self.seen.lock().json.lines(agent, event);
            lines.iter().for_each(|line| self.print_json(line));
        }
        if self.style.progress
            && let Some(line) = progress::line(agent, event)
        {
            self.say(&line);
        }
    }

    fn notice(&self, text: &str) {
        self.say(&t!("run.note", text = text));
    }
}
