//! The task that follows one command's stream, and ends the command when asked or cut off.

use std::sync::Arc;
use std::time::Duration;

use kernel::world::Exit;
use kernel::{CancellationToken, Fault, Result};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep, timeout_at};

use super::known::Change;
use super::marker::Scanner;
use super::process::end;
use crate::Sandbox;
use crate::envd::{Event, Stream};

/// The first byte that `command.sh` prints if all is well.
const ACK: u8 = 6;

/// If the outputs are still open this long after the program has ended, something else holds them.
const CLOSING: Duration = Duration::from_millis(300);

pub enum Step {
    Output { is_stderr: bool, bytes: Vec<u8> },
    Exited { exit: Exit, output_open: bool },
}

pub struct Follower {
    pub sandbox: Arc<Sandbox>,
    pub tag: String,
    /// For stdout and stderr.
    pub scanners: [Scanner; 2],
    pub outputs: usize,
    pub steps: mpsc::Sender<Step>,
    pub asked: CancellationToken,
    pub forced: CancellationToken,
}

impl Follower {
    pub async fn run(
        mut self,
        request: Value,
        announce: oneshot::Sender<Result<()>>,
        change: Option<Change>,
    ) {
        let (sandbox, tag) = (self.sandbox.clone(), self.tag.clone());
        let (stream, early) = match self.connect(request).await {
            Ok(connected) => connected,
            Err(fault) => {
                if fault.code != "SPAWN" {
                    // It may have started, and only the reply been lost.
                    end(&sandbox, &tag, Duration::ZERO).await;
                }
                return drop(announce.send(Err(fault)));
            }
        };
        let _ = announce.send(Ok(()));

        // Beside the reader, which a caller who does not read would hold up.
        let (asked, forced, steps) = (self.asked.clone(), self.forced.clone(), self.steps.clone());
        let (over, given_up) = (CancellationToken::new(), CancellationToken::new());
        let killer = async {
            let grace = tokio::select! {
                biased;
                () = forced.cancelled() => Duration::ZERO,
                () = asked.cancelled() => sandbox.settings.grace,
                () = over.cancelled() => return,
            };
            let ending = forced.run_until_cancelled(end(&sandbox, &tag, grace));
            if ending.await.is_none() {
                end(&sandbox, &tag, Duration::ZERO).await;
            }
            // Whoever holds the outputs now is beyond our reach.
            over.run_until_cancelled(sleep(10 * CLOSING)).await;
            given_up.cancel();
        };
        let reader = async {
            let last = given_up.run_until_cancelled(self.follow(stream, early)).await;
            drop(change);
            if let Some(exit) = last.flatten() {
                let _ = steps.send(Step::Exited { exit, output_open: false }).await;
            }
            over.cancel();
        };
        tokio::join!(killer, reader);
    }

    /// Returns once the program has started, with any output that came that early.
    async fn connect(&self, request: Value) -> Result<(Stream, Vec<Event>)> {
        let mut stream = self.sandbox.envd.start(&request, None).await?;
        let (mut early, mut is_refused) = (Vec::new(), false);
        loop {
            match stream.next().await {
                Err(fault) => return Err(self.sandbox.envd.explain(fault).await),
                Ok(Event::End(_)) => return Err(refusal(early)),
                Ok(Event::Stdout(bytes)) if !is_refused && bytes.first() == Some(&ACK) => {
                    early.push(Event::Stdout(bytes[1..].into()));
                    return Ok((stream, early));
                }
                Ok(event) => {
                    is_refused |= matches!(event, Event::Stdout(_));
                    early.push(event);
                }
            }
        }
    }

    /// Returns the exit, unless it has been reported.
    async fn follow(&mut self, mut stream: Stream, early: Vec<Event>) -> Option<Exit> {
        let (mut early, mut deadline, mut is_reported) = (early.into_iter(), None, false);
        loop {
            let event = match (early.next(), deadline.filter(|_| !is_reported)) {
                (Some(event), _) => Some(Ok(event)),
                (None, Some(deadline)) if Instant::now() >= deadline => None,
                (None, Some(deadline)) => timeout_at(deadline, stream.next()).await.ok(),
                (None, None) => Some(stream.next().await),
            };
            let exit = match event {
                None => {
                    let exit = self.scanners[0].exit.clone()?;
                    let _ = self.steps.send(Step::Exited { exit, output_open: true }).await;
                    is_reported = true;
                    continue;
                }
                Some(Ok(Event::End(exit))) => {
                    stream.finish().await;
                    exit
                }
                Some(Ok(Event::Stdout(bytes))) => {
                    self.deliver(false, &bytes, &mut deadline).await;
                    continue;
                }
                Some(Ok(Event::Stderr(bytes))) => {
                    self.deliver(true, &bytes, &mut deadline).await;
                    continue;
                }
                Some(Err(fault)) => self.cut_off(fault).await,
            };
            for (is_stderr, scanner) in [false, true].into_iter().zip(&mut self.scanners) {
                let bytes = scanner.take_held();
                if !bytes.is_empty() {
                    let _ = self.steps.send(Step::Output { is_stderr, bytes }).await;
                }
            }
            return (!is_reported).then(|| self.scanners[0].exit.take().unwrap_or(exit));
        }
    }

    /// Output that nobody wants is still read, or a server left running would stall.
    async fn deliver(&mut self, is_stderr: bool, bytes: &[u8], deadline: &mut Option<Instant>) {
        let bytes = self.scanners[usize::from(is_stderr)].pass(bytes);
        if !bytes.is_empty() {
            let _ = self.steps.send(Step::Output { is_stderr, bytes }).await;
        }
        if self.scanners[..self.outputs].iter().all(|scanner| scanner.exit.is_some()) {
            deadline.get_or_insert_with(|| Instant::now() + CLOSING);
        }
    }

    /// envd keeps no output for a later reader, so a program that nobody hears is ended.
    async fn cut_off(&mut self, fault: Fault) -> Exit {
        let fault = self.sandbox.envd.explain(fault).await;
        end(&self.sandbox, &self.tag, Duration::ZERO).await;
        let note = format!("\n[The output is incomplete, and the process was ended: {fault}.]\n");
        let step = Step::Output { is_stderr: self.outputs == 2, bytes: note.into() };
        let _ = self.steps.send(step).await;
        Exit::Signal("SIGKILL".into())
    }
}

fn refusal(said: Vec<Event>) -> Fault {
    let said = said.into_iter().flat_map(|event| match event {
        Event::Stdout(bytes) | Event::Stderr(bytes) => bytes,
        Event::End(_) => Vec::new(),
    });
    let said = String::from_utf8_lossy(&said.collect::<Vec<_>>()).trim().to_owned();
    if said.starts_with("cannot start ") || said.starts_with("the folder ") {
        return Fault::new("SPAWN", said);
    }
    Fault::new("SPAWN", format!("the command cannot be confined in the sandbox: {said}")).hint(
        "The template needs bash and util-linux, and for read-only and plan mode user namespaces. \
         The file tools work without them.",
    )
}
