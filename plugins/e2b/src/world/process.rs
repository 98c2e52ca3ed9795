//! Starting and ending commands in the sandbox.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use async_trait::async_trait;
use kernel::CancellationToken;
use kernel::world::{Exit, Mode, Outcome, Policy, Process, ProcessEvent, Program, Size};
use serde_json::{Map, Value, json};
use tokio::sync::{mpsc, oneshot};

use super::follower::{Follower, Step};
use super::input::{Keyboard, pty};
use super::known::Change;
use super::marker::Scanner;
use crate::Sandbox;
use crate::sandbox::text;

pub const SIGNAL: &str = include_str!("signal.sh");
const COMMAND: &str = include_str!("command.sh");
const READ_ONLY: &str = include_str!("read_only.sh");

/// How often `signal.sh` looks whether the processes have ended.
const TICK: Duration = Duration::from_millis(50);

/// Beyond these, a slow reader stalls the program.
const QUEUED_CHUNKS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Talk {
    Never,
    Pipes,
    Terminal(Size),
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
    // A language server lives long, and would otherwise keep anything from being remembered.
    let may_write = policy.mode != Mode::ReadOnly || !policy.writable.is_empty();
    let number = sandbox.commands.fetch_add(1, Ordering::Relaxed);
    let tag = format!("{}{}{number:08}", sandbox.mark, u8::from(may_write));
    let marker = crate::nonce();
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
    let change = may_write.then(|| Change::by_command(sandbox));
    tokio::spawn(follower.run(request, announce, change));
    started.await.map_err(std::io::Error::other)??;
    Ok((running, Keyboard::new(sandbox, tag, is_terminal)))
}

pub async fn end_all(sandbox: &Sandbox) {
    end(sandbox, &sandbox.mark, sandbox.settings.grace).await;
}

/// Ends every process whose mark starts with `mark`. If it cannot, deleting the sandbox will.
pub async fn end(sandbox: &Sandbox, mark: &str, grace: Duration) {
    let ticks = (grace.as_millis() / TICK.as_millis()).to_string();
    sandbox.insist(SIGNAL, &["end", mark, &ticks]).await;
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
    argv.extend([
        "/bin/bash",
        "-c",
        COMMAND,
        "jackline",
        tag,
        marker,
        outputs,
        text(&program.cwd)?,
    ]);
    let own: Vec<_> = program.env.iter().map(|(name, value)| format!("{name}={value}")).collect();
    argv.extend(own.iter().map(String::as_str).chain(["--"]));
    argv.extend(program.argv.iter().map(String::as_str));

    let terminal = is_terminal.then_some(("TERM", "xterm-256color"));
    let envs = [("LANG", "C.UTF-8")].into_iter().chain(local::UNATTENDED).chain(terminal);
    let envs: Map<_, _> = envs.map(|(name, value)| (name.into(), value.into())).collect();
    let process = json!({"cmd": argv[0], "args": argv[1..], "envs": envs, "cwd": "/"});
    let mut request = json!({"process": process, "tag": tag, "stdin": talk != Talk::Never});
    if let Talk::Terminal(size) = talk {
        request["pty"] = pty(size);
    }
    Ok(request)
}
