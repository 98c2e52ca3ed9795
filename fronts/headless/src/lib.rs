//! One task, from its words to an exit code.
//!
//! The answer goes to stdout, as text or as JSON lines. All else goes to stderr.

mod console;
mod json;
mod progress;
mod report;
mod stdin;

use std::path::PathBuf;
use std::sync::Arc;

use kernel::message::UserMessage;
use kernel::points::Observer;
use kernel::{Agent, AgentOptions, Context, Fault, Kernel, OrFault, Result, Store};
use tokio::signal::unix::{SignalKind, signal};

pub use crate::console::{Console, Style};
use crate::report::Outcome;
pub use crate::stdin::read_task;

/// The exit code after a signal, or after the reader of stdout has gone.
const INTERRUPTED: u8 = 130;

pub struct Task {
    /// Each is a turn of its own.
    pub messages: Vec<String>,
    pub cwd: PathBuf,
    pub session: Session,
    /// Whether a pipe on stdin is material for the task.
    pub reads_stdin: bool,
}

pub enum Session {
    New,
    Newest,
    Id(String),
}

pub struct Headless {
    kernel: Kernel,
    console: Arc<Console>,
}

impl Headless {
    /// Attach it before rows load, so that their notices reach the person.
    pub fn attach(ctx: &Context, console: Arc<Console>) -> Self {
        ctx.on::<dyn Observer>(console.clone());
        Self { kernel: ctx.kernel().clone(), console }
    }

    /// Returns the exit code. An error means that the task never started.
    pub async fn run(&self, task: Task) -> Result<u8> {
        let resume = self.session_to_resume(&task)?;
        let piped = if task.reads_stdin { stdin::read_material(&self.kernel)? } else { None };
        self.interrupt_on_signal()?;
        let agent =
            Agent::start(&self.kernel, AgentOptions { cwd: task.cwd, resume, parent: None })
                .await?;
        check_directory(&agent)?;
        if let Some(piped) = piped {
            agent.inject(piped)?;
        }
        for message in task.messages {
            agent.followup(UserMessage::human(message))?;
        }
        let ending = self.console.interrupted.run_until_cancelled(agent.idle()).await;
        let closed = agent.close().await;
        let outcome = match (ending, closed) {
            (None, _) => Outcome::Interrupted,
            (Some(_), Err(fault)) => Outcome::Error(fault),
            (Some(ending), Ok(())) => Outcome::of(ending, self.console.has_answer()),
        };
        self.console.finish(&agent, &outcome)
    }

    fn session_to_resume(&self, task: &Task) -> Result<Option<String>> {
        match &task.session {
            Session::New => Ok(None),
            Session::Id(id) => Ok(Some(id.clone())),
            Session::Newest => {
                self.kernel.service::<dyn Store>()?.newest(&task.cwd)?.map(Some).ok_or_else(|| {
                    Fault::new(
                        "NO_SESSION",
                        format!("there is no session to continue in {}", task.cwd.display()),
                    )
                    .hint("Leave out --continue to start one.")
                })
            }
        }
    }

    /// The first signal ends the turn in good order; a second one does not wait for that.
    /// SIGHUP is left alone, so that `nohup` works.
    fn interrupt_on_signal(&self) -> Result<()> {
        let listen = |kind| signal(kind).or_fault("SIGNAL", || "cannot listen for signals".into());
        let (mut interrupt, mut terminate) =
            (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
        let interrupted = self.console.interrupted.clone();
        tokio::spawn(async move {
            for _ in 0..2 {
                tokio::select! {
                    _ = interrupt.recv() => {}
                    _ = terminate.recv() => {}
                }
                interrupted.cancel();
            }
            std::process::exit(INTERRUPTED.into());
        });
        Ok(())
    }
}

/// A session's history is about its own directory. It may follow that directory if it has moved.
fn check_directory(agent: &Agent) -> Result<()> {
    let origin = &agent.header().cwd;
    if origin == agent.cwd() || !origin.exists() {
        return Ok(());
    }
    Err(Fault::new("WRONG_DIRECTORY", format!("{} belongs to {}", agent.id(), origin.display()))
        .hint("Resume it from there."))
}
