//! The only writer to stdout and stderr during a batch, and what it adds up to.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use kernel::points::Observer;
use kernel::{Agent, CancellationToken, Fault, Record, Result};
use parking_lot::Mutex;
use rust_i18n::t;
use serde_json::json;
use services::{INTERRUPTED, RequestUsage, printable};

use crate::line::{Line, add_costs};

/// The first of these that a task has is the batch's: unfinished work comes before bad work.
const EXIT_CODES: [u8; 5] = [INTERRUPTED, 1, 5, 3, 4];

const REDRAW: Duration = Duration::from_millis(200);

#[derive(PartialEq)]
pub(crate) enum Finished {
    Earlier,
    Now,
    No,
}

pub(crate) struct Screen {
    /// It draws only on a terminal.
    bar: ProgressBar,
    totals: Mutex<Totals>,
    /// Fires on a signal, or when stdout can take no more.
    pub(crate) interrupted: CancellationToken,
}

#[derive(Default)]
struct Totals {
    verdicts: BTreeMap<String, usize>,
    skipped: usize,
    unfinished: usize,
    cost: Option<f64>,
    exit_codes: Vec<u8>,
    stdout_error: Option<io::Error>,
}

impl Totals {
    fn price(&self) -> String {
        self.cost.map_or_else(|| t!("batch.no_price").into(), |cost| format!("${cost:.4}"))
    }
}

impl Screen {
    pub(crate) fn new(tasks: usize) -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} {elapsed} {msg}");
        let bar = ProgressBar::new(tasks as u64)
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        let totals = Mutex::new(Totals { cost: Some(0.0), ..Totals::default() });
        Self { bar, totals, interrupted: CancellationToken::new() }
    }

    /// Shows the bar and keeps its clock going, however long the first reply takes.
    pub(crate) fn start(&self) {
        if !self.bar.is_hidden() {
            self.bar.enable_steady_tick(REDRAW);
        }
    }

    pub(crate) fn print(&self, line: &Line, finished: Finished) {
        let (json, mut totals) = (json!(line), self.totals.lock());
        *totals.verdicts.entry(json["verdict"].as_str().unwrap_or_default().into()).or_default() +=
            1;
        totals.skipped += usize::from(finished == Finished::Earlier);
        totals.unfinished += usize::from(finished == Finished::No);
        totals.exit_codes.push(line.exit_code);
        let text = format!("{json}\n");
        if let Err(error) = self.bar.suspend(|| io::stdout().lock().write_all(text.as_bytes())) {
            totals.stdout_error.get_or_insert(error);
            self.interrupted.cancel();
        }
        self.bar.inc(1);
    }

    fn say(&self, text: &str) {
        let text = format!("{}\n", printable(text));
        let _ = self.bar.suspend(|| io::stderr().write_all(text.as_bytes()));
    }

    /// Prints the closing lines, and returns the exit code.
    pub(crate) fn finish(&self) -> Result<u8> {
        self.bar.finish_and_clear();
        let totals = self.totals.lock();
        match &totals.stdout_error {
            Some(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(INTERRUPTED),
            Some(error) => {
                return Err(Fault::new("STDOUT", format!("cannot write to stdout: {error}"))
                    .hint("No result is lost: a rerun prints them all."));
            }
            None => {}
        }
        let verdicts: Vec<_> = totals.verdicts.iter().map(|(it, n)| format!("{n} {it}")).collect();
        self.say(&t!(
            "batch.summary",
            count = totals.exit_codes.len(),
            verdicts = verdicts.join(", "),
            skipped = totals.skipped,
            cost = totals.price()
        ));
        if totals.unfinished > 0 {
            self.say(&t!("batch.unfinished", count = totals.unfinished));
        }
        Ok(EXIT_CODES.into_iter().find(|code| totals.exit_codes.contains(code)).unwrap_or(0))
    }
}

impl Observer for Screen {
    fn event(&self, _: &Agent, record: &Record) {
        if let Some(RequestUsage { usage, .. }) = record.event.read() {
            let mut totals = self.totals.lock();
            totals.cost = add_costs(totals.cost, usage.cost);
            self.bar.set_message(totals.price());
        }
    }

    fn notice(&self, text: &str) {
        self.say(&t!("batch.note", text = text));
    }
}
