//! A command that has started, and its output so far.

use std::sync::Arc;
use std::time::Duration;

use kernel::world::{Exit, Process, ProcessEvent};
use kernel::{Job, JobEnd, JobStatus, ToolContext};

use crate::{Capture, ShellResult, Spill};

/// Long enough for `server >log 2>&1 &` to let go of the pipes, or `> >(tee log)` to finish.
const DRAIN: Duration = Duration::from_millis(30);

type Sink<'a> = &'a (dyn Fn(&[u8]) + Sync);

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

    /// Prepares for [`Running::admit`].
    #[must_use]
    pub fn sifting(self) -> Self {
        Self { stdout: self.stdout.sifting(), stderr: self.stderr.sifting(), ..self }
    }

    /// What stands for the output and the errors so far, each if it is a long log.
    pub async fn admit(&mut self, cx: &ToolContext, command: &str) -> [Option<String>; 2] {
        let has_failed = self.exit.as_ref().is_some_and(|exit| !matches!(exit, Exit::Code(0)));
        crate::admit(cx, Some(command), has_failed, [&mut self.stdout, &mut self.stderr]).await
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

    /// Sends the rest of the output to `sink`, until there can be no more.
    pub async fn serve(mut self, job: &Job, sink: Sink<'_>) -> (JobEnd, ShellResult) {
        self.stdout.stop_sifting();
        self.stderr.stop_sifting();
        let was_killed =
            job.cancellation().run_until_cancelled(self.close(Some(sink))).await.is_none();
        if was_killed {
            self.kill();
            self.close(Some(sink)).await;
        }
        let (status, detail) = match self.exit().await {
            Exit::Code(code) => (JobStatus::Completed, format!("exit code: {code}")),
            Exit::Signal(signal) => (JobStatus::Killed, format!("signal: {signal}")),
        };
        let status = if was_killed { JobStatus::Killed } else { status };
        (JobEnd { status, detail: Some(detail) }, self.result())
    }

    async fn close(&mut self, sink: Option<Sink<'_>>) {
        while !self.is_closed {
            self.advance(sink).await;
        }
    }

    async fn advance(&mut self, sink: Option<Sink<'_>>) {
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
        if let Some(sink) = sink {
            sink(bytes);
        }
    }
}
