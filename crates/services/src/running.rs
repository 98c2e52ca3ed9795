//! A command that has started, and its output so far.

use std::sync::Arc;
use std::time::Duration;

use kernel::world::{Exit, Process, ProcessEvent};
use kernel::{Job, JobEnd, JobStatus};

use crate::{Capture, ShellResult, Spill};

/// Long enough for `server >log 2>&1 &` to let go of the pipes, or `> >(tee log)` to finish.
const DRAIN: Duration = Duration::from_millis(30);

pub struct Running {
    process: Box<dyn Process>,
    stdout: Capture,
    stderr: Capture,
    exit: Option<Exit>,
    is_closed: bool,
}

impl Running {
    pub fn new(process: Box<dyn Process>, spill: &Arc<dyn Spill>, limit: usize) -> Self {
        let capture = || Capture::new(spill.clone(), limit);
        Self { process, stdout: capture(), stderr: capture(), exit: None, is_closed: false }
    }

    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// Waits for the shell itself. Cancel-safe.
    pub async fn exit(&mut self) -> Exit {
        loop {
            if let Some(exit) = &self.exit {
                return exit.clone();
            }
            self.advance(None).await;
        }
    }

    /// Whether, after the exit and a short drain, something still holds the output open.
    pub async fn lingers(&mut self) -> bool {
        tokio::time::timeout(DRAIN, self.close(None)).await.is_err()
    }

    pub fn result(&mut self) -> ShellResult {
        let (exit_code, signal) = match self.exit.clone() {
            Some(Exit::Code(code)) => (Some(code), None),
            Some(Exit::Signal(signal)) => (None, Some(signal)),
            None => (None, None),
        };
        let (stdout, stderr) = (self.stdout.stream(), self.stderr.stream());
        ShellResult { exit_code, signal, stdout, stderr, ..ShellResult::default() }
    }

    /// Sends the rest of the output to `job`, until there can be no more.
    pub async fn serve(mut self, job: &Job) -> (JobEnd, ShellResult) {
        let was_killed =
            job.cancellation().run_until_cancelled(self.close(Some(job))).await.is_none();
        if was_killed {
            self.kill();
            self.close(Some(job)).await;
        }
        let (status, detail) = match self.exit().await {
            Exit::Code(code) => (JobStatus::Completed, format!("exit code: {code}")),
            Exit::Signal(signal) => (JobStatus::Killed, format!("signal: {signal}")),
        };
        let status = if was_killed { JobStatus::Killed } else { status };
        (JobEnd { status, detail: Some(detail) }, self.result())
    }

    async fn close(&mut self, job: Option<&Job>) {
        while !self.is_closed {
            self.advance(job).await;
        }
    }

    async fn advance(&mut self, job: Option<&Job>) {
        let (capture, bytes) = match self.process.next().await {
            ProcessEvent::Stdout(bytes) => (&mut self.stdout, bytes),
            ProcessEvent::Stderr(bytes) => (&mut self.stderr, bytes),
            ProcessEvent::Exited { exit, output_open } => {
                (self.exit, self.is_closed) = (Some(exit), !output_open);
                return;
            }
            ProcessEvent::Closed => return self.is_closed = true,
        };
        capture.write(bytes);
        if let Some(job) = job {
            job.write(bytes);
        }
    }
}
