//! Commands in the sandbox. A task follows each one's stream, and ends it when asked or cut off.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use kernel::world::{Exit, Mode, Outcome, Policy, Process, ProcessEvent, Program, Size};
use kernel::{CancellationToken, Fault, Result};
use serde_json::{Map, Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep, timeout_at};

use super::input::{Keyboard, pty};
use super::marker::Scanner;
use crate::Sandbox;
use crate::envd::{Event, Stream};
use crate::sandbox::text;

pub const SIGNAL: &str = include_str!("signal.sh");
const COMMAND: &str = include_str!("command.sh");
const READ_ONLY: &str = include_str!("read_only.sh");

/// The first byte that `command.sh` prints if all is well.
const ACK: u8 = 6;

/// How often `signal.sh` looks whether the processes have ended.
const TICK: Duration = Duration::from_millis(50);

/// If the outputs are still open this long after the program has ended, something else holds them.
const CLOSING: Duration = Duration::from_millis(300);

/// Beyond these, a slow reader stalls the program.
const QUEUED_CHUNKS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Talk {
    Never,
    Pipes,
    Terminal(Size),
}

enum Step {
    Output { is_stderr: bool, bytes: Vec<u8> },
    Exited { exit: Exit, output_open: bool },
}

pub struct Running {
    steps: mpsc::Receiver<Step>,
    chunk: Vec<u8>,
    has_exited: bool,
    asked: CancellationToken,
    forced: CancellationToken,
}

#[async_trait]
impl Process for Running {
    async fn next(&mut self) -> ProcessEvent<'_> {
        let (exit, output_open) = match self.steps.recv().await {
            Some(Step::Output { is_stderr, bytes }) => {
                self.chunk = bytes;
                let event = if is_stderr { ProcessEvent::Stderr } else { ProcessEvent::Stdout };
                return event(&self.chunk);
            }
            Some(Step::Exited { exit, output_open }) => (exit, output_open),
            None if self.has_exited => return ProcessEvent::Closed,
            None => (Exit::Signal("SIGKILL".into()), false),
        };
        self.has_exited = true;
        ProcessEvent::Exited { exit, output_open }
    }

    fn kill(&mut self) {
        self.asked.cancel();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if !self.has_exited {
            self.forced.cancel();
        }
    }
}

pub async fn start(
    sandbox: &Arc<Sandbox>,
    policy: &Policy,
    program: Program,
    talk: Talk,
) -> Outcome<(Running, Keyboard)> {
    let (tag, marker) = (format!("{}-{}", sandbox.mark, crate::nonce()), crate::nonce());
    let request = request(sandbox, policy, &program, talk, &tag, &marker)?;
    let is_terminal = matches!(talk, Talk::Terminal(_));
    let (steps, received) = mpsc::channel(QUEUED_CHUNKS);
    let (asked, forced) = (CancellationToken::new(), CancellationToken::new());
    let follower = Follower {
        sandbox: sandbox.clone(),
        tag: tag.clone(),
        scanners: [(); 2].map(|()| Scanner::new(&marker)),
        outputs: if is_terminal { 1 } else { 2 },
        steps,
        asked: asked.clone(),
        forced: forced.clone(),
    };
    let running = Running { steps: received, chunk: Vec::new(), has_exited: false, asked, forced };
    let (announce, started) = oneshot::channel();
    sandbox.known.lock().begin_command();
    tokio::spawn(follower.run(request, announce));
    started.await.map_err(std::io::Error::other)??;
    Ok((running, Keyboard::new(sandbox, tag, is_terminal)))
}

pub async fn end_all(sandbox: &Sandbox) {
    if sandbox.revision().is_none() {
        end(sandbox, &sandbox.mark, sandbox.settings.grace).await;
    }
}

/// Ends every process whose mark starts with `mark`. If it cannot, deleting the sandbox will.
async fn end(sandbox: &Sandbox, mark: &str, grace: Duration) {
    let ticks = (grace.as_millis() / TICK.as_millis()).to_string();
    let _ = sandbox.run(SIGNAL, &["end", mark, &ticks], &[]).await;
}

fn request(
    sandbox: &Sandbox,
    policy: &Policy,
    program: &Program,
    talk: Talk,
    tag: &str,
    marker: &str,
) -> Outcome<Value> {
    let is_terminal = matches!(talk, Talk::Terminal(_));
    // A terminal's process has a session of its own already.
    let mut argv = if is_terminal { vec![] } else { vec!["/usr/bin/setsid", "--wait"] };
    if sandbox.settings.network && !policy.network {
        argv.extend(["/usr/bin/unshare", "--map-current-user", "--net", "--"]);
    }
    if policy.mode == Mode::ReadOnly {
        let enter = r#"exec unshare -rm /bin/bash -c "$0" read-only "$UID" "$(id -g)" "$@""#;
        argv.extend(["/bin/bash", "-c", enter, READ_ONLY, text(&policy.workspace)?]);
        argv.extend(policy.writable.iter().flat_map(|path| text(path)));
        argv.push("--");
    }
    let outputs = if is_terminal { "3" } else { "3 4" };
    argv.extend(["/bin/bash", "-c", COMMAND, "jackline", marker, outputs, text(&program.cwd)?]);
    argv.extend(program.argv.iter().map(String::as_str));

    let terminal = is_terminal.then_some(("TERM", "xterm-256color"));
    let own = program.env.iter().map(|(name, value)| (&name[..], &value[..]));
    let envs = [("LANG", "C.UTF-8")].into_iter().chain(local::UNATTENDED).chain(terminal);
    let envs = envs.chain(own).chain([("JACKLINE_MARK", tag)]);
    let envs: Map<_, _> = envs.map(|(name, value)| (name.into(), value.into())).collect();
    let process = json!({"cmd": argv[0], "args": argv[1..], "envs": envs, "cwd": "/"});
    let mut request = json!({"process": process, "tag": tag, "stdin": talk != Talk::Never});
    if let Talk::Terminal(size) = talk {
        request["pty"] = pty(size);
    }
    Ok(request)
}

struct Follower {
    sandbox: Arc<Sandbox>,
    tag: String,
    /// For stdout and stderr.
    scanners: [Scanner; 2],
    outputs: usize,
    steps: mpsc::Sender<Step>,
    asked: CancellationToken,
    forced: CancellationToken,
}

impl Follower {
    async fn run(mut self, request: Value, announce: oneshot::Sender<Result<()>>) {
        let (sandbox, tag) = (self.sandbox.clone(), self.tag.clone());
        let (stream, early) = match self.connect(request).await {
            Ok(connected) => connected,
            Err(fault) => {
                if fault.code != "SPAWN" {
                    // It may have started, and only the reply been lost.
                    end(&sandbox, &tag, Duration::ZERO).await;
                }
                sandbox.known.lock().end_change();
                return drop(announce.send(Err(fault)));
            }
        };
        let _ = announce.send(Ok(()));

        // It outlives the stream: what the program left running can be killed after its end.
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
            sandbox.known.lock().end_change();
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
