//! One open terminal: the job that drains it, and waiting for what it shows.

use std::sync::Arc;
use std::time::Duration;

use kernel::world::{Exit, Input, Policy, Process, ProcessEvent};
use kernel::{Fault, Job, JobEnd, JobStatus, Result, ToolContext};
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::screen::{Screen, Shell, Wanted};
use super::typing::Typing;

/// Long enough for a shell to take the next line, if one is waiting.
const AFTER_PROMPT: Duration = Duration::from_millis(50);

/// A program that shows no prompt is probably at work, and gets this many times as long.
const PATIENCE: u32 = 6;

pub(super) struct Terminal {
    pub(super) id: String,
    pub(super) name: Option<String>,
    pub(super) policy: Policy,
    pub(super) job: Job,
    pub(super) input: Arc<dyn Input>,
    /// Its receivers hear of all output.
    pub(super) output: watch::Sender<()>,
    pub(super) screen: Arc<Mutex<Screen>>,
    pub(super) typing: Mutex<Typing>,
    /// Held by the call that types or waits.
    pub(super) turn: tokio::sync::Mutex<()>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Reason {
    Prompt,
    Quiet,
    Shown,
    Ended,
    Timeout,
    Cancelled,
}

impl Terminal {
    pub(super) fn check_live(&self) -> Result<()> {
        if self.job.status() == JobStatus::Running {
            return Ok(());
        }
        let problem = format!("{} has ended [status: {}]", self.id, self.job.summary());
        Err(Fault::new("TERMINAL_ENDED", problem).hint("Open another with terminal_open."))
    }

    /// A sandbox cannot be narrowed once its program runs.
    pub(super) fn check_within(&self, now: &Policy) -> Result<()> {
        let then = &self.policy;
        if then.mode <= now.mode
            && (now.network || !then.network)
            && then.writable.iter().all(|path| now.writable.contains(path))
        {
            return Ok(());
        }
        let problem = format!("{} was opened with wider access than you have now", self.id);
        Err(Fault::new("TERMINAL_TOO_WIDE", problem)
            .hint("You can still read or close it. To type, open another."))
    }

    pub(super) async fn wait(
        &self,
        cx: &ToolContext,
        wanted: Option<Wanted>,
        has_typed: bool,
        quiet: Duration,
        deadline: Instant,
    ) -> Reason {
        let (mut output, has_wanted) = (self.output.subscribe(), wanted.is_some());
        self.screen.lock().look_for(wanted);
        let mut was_busy = has_typed;
        loop {
            let (is_shown, situation) = {
                let screen = self.screen.lock();
                (screen.has_shown_wanted(), screen.situation())
            };
            // A server that fails to start will never print what is waited for.
            was_busy |= situation.shell == Shell::Busy;
            let is_in_vain = has_wanted && was_busy && situation.shell.has_failed();
            let (pause, reason) = match situation.shell {
                _ if is_shown => (AFTER_PROMPT, Reason::Shown),
                _ if is_in_vain => (quiet, Reason::Prompt),
                Shell::Prompt { .. } => (AFTER_PROMPT, Reason::Prompt),
                Shell::Continuing => (AFTER_PROMPT, Reason::Quiet),
                _ if situation.is_mid_line || situation.is_full_screen => (quiet, Reason::Quiet),
                Shell::Busy => (quiet * PATIENCE, Reason::Quiet),
            };
            tokio::select! {
                biased;
                () = self.job.finished() => return Reason::Ended,
                () = cx.cancel.cancelled() => return Reason::Cancelled,
                () = sleep_until(deadline), if !is_shown => return Reason::Timeout,
                () = sleep(pause), if is_shown || is_in_vain || !has_wanted => return reason,
                _ = output.changed(), if !is_shown => {}
            }
        }
    }
}

/// Feeds the screen until the program ends or the job is cancelled, and ends all that it started.
pub(super) async fn drain(
    job: Job,
    mut process: Box<dyn Process>,
    input: Arc<dyn Input>,
    screen: Arc<Mutex<Screen>>,
    output: watch::Sender<()>,
) -> Result<JobEnd> {
    let (mut detail, mut status, mut was_cancelled) = (None, JobStatus::Completed, false);
    loop {
        tokio::select! {
            biased;
            () = job.cancellation().cancelled(), if !was_cancelled => {
                (was_cancelled, status) = (true, JobStatus::Killed);
                // Interactive programs often ignore SIGTERM. The kill follows whatever comes of it.
                let _ = input.signal("SIGHUP").await;
                process.kill();
            }
            event = process.next() => match event {
                ProcessEvent::Stdout(bytes) | ProcessEvent::Stderr(bytes) => {
                    screen.lock().write(bytes);
                    output.send_replace(());
                    // Rendering is slow, and a flood must not hold up the agent.
                    tokio::task::yield_now().await;
                }
                ProcessEvent::Exited { exit, .. } => {
                    screen.lock().ended_badly = !matches!(exit, Exit::Code(0));
                    detail = Some(match exit {
                        Exit::Code(code) => format!("exit code: {code}"),
                        Exit::Signal(signal) => {
                            status = JobStatus::Killed;
                            format!("signal: {signal}")
                        }
                    });
                    process.kill();
                }
                ProcessEvent::Closed => break,
            },
        }
    }
    job.write(screen.lock().lines().join("\n").as_bytes());
    Ok(JobEnd { status, detail })
}
