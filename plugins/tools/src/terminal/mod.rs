//! Terminals, for programs that are talked to: shells, REPLs, debuggers and servers.

mod keys;
mod reader;
mod screen;
mod session;
mod tools;
mod typing;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use kernel::tool::invalid_arguments;
use kernel::world::{Input, Program, Size, WorldError};
use kernel::{Agent, Context, Fault, JobSpec, Output, Plugin, Result, ToolContext, World, need};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use services::{Capture, Sandbox, Spill};
use tokio::sync::watch;
use tokio::time::Instant;

pub(crate) use self::reader::{mentions, words};
use self::screen::{Screen, Shell, Wanted};
use self::session::{Reason, Terminal};
use self::typing::Typing;

const MAX_WAIT_MS: f64 = 600_000.0;

/// Without line editing, history or start-up files, so that what runs is what was typed.
const SHELL: [&str; 6] = ["bash", "--noprofile", "--norc", "--noediting", "+H", "-i"];

pub(crate) struct TerminalPlugin;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    /// How many terminals an agent may have running.
    max_terminals: usize,
    /// How long a program that shows a prompt must be silent before a send returns.
    quiet_ms: u32,
    /// The longest that a call waits, unless the model says otherwise.
    timeout_ms: u32,
    /// How much output one call shows the model.
    max_output_bytes: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_terminals: 6, quiet_ms: 500, timeout_ms: 30_000, max_output_bytes: 24_000 }
    }
}

impl Plugin for TerminalPlugin {
    const NAME: &str = "tool-terminal";
    const NEEDS: &[&str] = &[need::<dyn World>(), need::<dyn Sandbox>(), need::<dyn Spill>()];
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        let (world, sandbox, spill) = (ctx.service()?, ctx.service()?, ctx.service()?);
        tools::install(
            ctx,
            &Arc::new(Terminals { ctx: ctx.clone(), world, sandbox, spill, config }),
        )
    }
}

/// One agent's terminals. One that has ended stays to be read, until its place is needed.
#[derive(Default)]
struct Owned {
    terminals: Mutex<Vec<Arc<Terminal>>>,
    opened: AtomicUsize,
}

fn owned(agent: &Agent) -> Vec<Arc<Terminal>> {
    agent.local::<Owned>().terminals.lock().clone()
}

fn find(agent: &Agent, id: &str) -> Result<Arc<Terminal>> {
    let is_meant = |it: &Arc<Terminal>| it.id == id || it.name.as_deref() == Some(id);
    owned(agent).into_iter().rfind(is_meant).ok_or_else(|| {
        Fault::new("UNKNOWN_TERMINAL", format!("unknown terminal {id:?}"))
            .hint("terminal_list shows yours. They do not outlive the run that opened them.")
    })
}

fn forget(agent: &Agent, id: &str) {
    agent.local::<Owned>().terminals.lock().retain(|terminal| terminal.id != id);
}

#[derive(Deserialize, JsonSchema)]
struct Wait {
    /// Wait until a new line of output has this text, and not just until output pauses.
    wait_for: Option<String>,
    /// The longest wait.
    timeout_ms: Option<f64>,
}

struct Terminals {
    ctx: Context,
    world: Arc<dyn World>,
    sandbox: Arc<dyn Sandbox>,
    spill: Arc<dyn Spill>,
    config: Config,
}

impl Terminals {
    async fn open(
        &self,
        agent: &Agent,
        command: Option<&str>,
        name: Option<String>,
        cwd: PathBuf,
        size: Size,
    ) -> Result<Arc<Terminal>> {
        self.make_room(agent)?;
        let tag = fastrand::u64(..).to_string();
        // Python's newer REPL indents by itself, and redraws the line for each character.
        let mut env = vec![("TERM", "xterm-256color".into()), ("PYTHON_BASIC_REPL", "1".into())];
        let argv = if let Some(command) = command {
            vec!["bash".into(), "-c".into(), command.into()]
        } else {
            env.extend(screen::reporting(&tag));
            SHELL.map(String::from).into()
        };
        let env = env.into_iter().map(|(name, value)| (name.into(), value));
        let env = env.chain(crate::shell::environment(agent)).collect();
        let typing = Typing::new(cwd.to_string_lossy().into(), command);
        let (policy, program) =
            (self.sandbox.policy(agent), Program { argv, cwd, env, stdin: Vec::new() });
        let (process, input) =
            self.world.open(&policy, program, Some(size)).await.map_err(fault)?;

        let (input, output): (Arc<dyn Input>, _) = (input.into(), watch::Sender::new(()));
        let screen = Arc::new(Mutex::new(Screen::new(size, tag, self.capture(agent))));
        let label = format!("{} (in a terminal)", command.unwrap_or("bash"));
        let spec = JobSpec { kind: "terminal", label, owner: Some(agent.clone()) };
        let job = self.ctx.start_job(spec, |job| {
            session::drain(job, process, input.clone(), screen.clone(), output.clone())
        })?;
        let owned = agent.local::<Owned>();
        let id = format!("pty-{}", owned.opened.fetch_add(1, Ordering::Relaxed) + 1);
        let (typing, turn) = (Mutex::new(typing), tokio::sync::Mutex::new(()));
        let terminal = Terminal { id, name, policy, job, input, output, screen, typing, turn };
        let terminal = Arc::new(terminal);
        owned.terminals.lock().push(terminal.clone());
        Ok(terminal)
    }

    fn make_room(&self, agent: &Agent) -> Result<()> {
        let (terminals, most) = (owned(agent), self.config.max_terminals);
        if terminals.len() >= most {
            let ended =
                terminals.iter().find(|terminal| !terminal.job.is_live()).ok_or_else(|| {
                    Fault::new("TOO_MANY_TERMINALS", format!("{most} terminals are open already"))
                        .hint("Close one with terminal_close.")
                })?;
            forget(agent, &ended.id);
        }
        agent.check_room_for_job()
    }

    fn shown_bytes(&self, agent: &Agent) -> usize {
        services::Window::bound(agent, self.config.max_output_bytes)
    }

    fn capture(&self, agent: &Agent) -> Capture {
        Capture::new(self.spill.clone(), self.shown_bytes(agent)).sifting()
    }

    fn deadline(&self, wait: &Wait) -> Instant {
        let asked = wait.timeout_ms.filter(|ms| *ms >= 1.0);
        let limit = asked.unwrap_or(self.config.timeout_ms.into()).min(MAX_WAIT_MS);
        Instant::now() + Duration::from_millis(limit as u64)
    }

    /// Waits, then gives what is new and how things stand. `typed` is what the call submitted.
    async fn report(
        &self,
        cx: &ToolContext,
        terminal: &Terminal,
        wait: Wait,
        typed: Vec<String>,
    ) -> Output {
        let (deadline, command) = (self.deadline(&wait), typed.last().cloned());
        let wanted = wait.wait_for.filter(|text| !text.is_empty());
        let wanted = wanted.map(|text| Wanted { text, echoes: typed });
        let quiet = Duration::from_millis(self.config.quiet_ms.into());
        let reason = terminal.wait(cx, wanted, command.is_some(), quiet, deadline).await;

        let mut unseen = terminal.screen.lock().take_unseen(self.capture(&cx.agent));
        let has_failed = terminal.screen.lock().has_failed();
        let stream = unseen.stream();
        let [admitted] = services::admit(cx, command.as_deref(), has_failed, [&mut unseen]).await;
        let shown = admitted.unwrap_or_else(|| match stream.marker() {
            Some(marker) => format!("{}\n{marker}", stream.text),
            None if stream.text.trim().is_empty() => "(no new output)".into(),
            None => stream.text.trim_end().into(),
        });
        let timed_out = if reason == Reason::Timeout { "; the wait timed out" } else { "" };
        let state = state_of(terminal);
        Output::text(format!("{shown}\n[{}: {state}{timed_out}]", terminal.id)).with_value(json!({
            "sessionId": terminal.id, "text": stream.text, "waitReason": reason, "status": state,
        }))
    }
}

fn state_of(terminal: &Terminal) -> String {
    match terminal.screen.lock().situation().shell {
        _ if !terminal.job.is_live() => terminal.job.summary(),
        Shell::Prompt { status, .. } => format!("at the prompt, exit code: {status}"),
        Shell::Continuing => "waiting for the rest of the command".into(),
        Shell::Busy => "running".into(),
    }
}

fn size_of(columns: u16, rows: u16) -> Result<Size> {
    if (20..=500).contains(&columns) && (2..=200).contains(&rows) {
        return Ok(Size { columns, rows });
    }
    Err(invalid_arguments("`columns` must be from 20 to 500, and `rows` from 2 to 200"))
}

fn fault(error: WorldError) -> Fault {
    match error {
        WorldError::Unavailable(fault) => fault,
        error => Fault::new("TERMINAL", format!("the terminal failed: {error}")),
    }
}
