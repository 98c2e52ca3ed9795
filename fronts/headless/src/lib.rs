//! One task, from its words to an exit code.
//!
//! The answer goes to stdout, as text or as JSON lines. All else goes to stderr.

mod console;
mod json;
mod progress;
mod receipt;
mod report;
mod report_file;
mod stdin;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernel::message::UserMessage;
use kernel::points::Observer;
use kernel::store::Header;
use kernel::{Agent, AgentOptions, Context, Delivery, Fault, Kernel, Order, Result, Store};
pub use services::printable;
use services::{Archive, Checks, Ending, INTERRUPTED, Outcome};

pub use crate::console::{Console, Style};
pub use crate::report_file::ReportFile;
pub use crate::stdin::read_task;

rust_i18n::i18n!("locales", fallback = "en");

#[derive(Default)]
pub struct Task {
    /// Each is a turn of its own.
    pub messages: Vec<String>,
    /// A call that is made for the first message, instead of asking the model.
    pub order: Option<Order>,
    pub cwd: PathBuf,
    pub session: Session,
    /// Whether a pipe on stdin is material for the task.
    pub reads_stdin: bool,
    /// Whether the user accepts the workspace as it is, before the task.
    pub accepts: bool,
    pub report: Option<ReportFile>,
}

#[derive(Default)]
pub enum Session {
    #[default]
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

    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// Returns the exit code. An error means that the task never started.
    pub async fn run(&self, mut task: Task) -> Result<u8> {
        let resume = self.session_to_resume(&task)?;
        let piped = if task.reads_stdin { stdin::read_material(&self.kernel)? } else { None };
        services::cancel_on_signal(&self.console.interrupted)?;
        let agent =
            Agent::start(&self.kernel, AgentOptions { cwd: task.cwd, resume, parent: None })
                .await?;
        if task.accepts {
            self.kernel.service::<dyn Checks>()?.accept(&agent)?;
            if task.messages.is_empty() {
                self.console.say(&rust_i18n::t!("run.accepted"));
                return Ok(0);
            }
        }
        merge_leftovers(&agent)?;
        if let ([only], None) = (&task.messages[..], &task.order)
            && let Some((name, arguments)) = self.as_command(only)
        {
            let running = self.kernel.run_command(&agent, name, arguments);
            let Some(text) = self.console.interrupted.run_until_cancelled(running).await else {
                return Ok(INTERRUPTED);
            };
            if !agent.is_running() {
                return self.console.finish_command(&text?);
            }
            self.console.say(&text?);
            task.messages.clear();
        }
        if let Some(piped) = piped {
            agent.inject(piped)?;
        }
        for message in task.messages.into_iter().map(UserMessage::human) {
            match task.order.take() {
                Some(order) => agent.order(message, order)?,
                None => _ = agent.followup(message)?,
            }
        }
        let ending = self.console.interrupted.run_until_cancelled(agent.idle()).await;
        let ending = ending
            .map_or(Ending::Interrupted, |ending| Ending::of(ending, self.console.has_answer()));
        let mut outcome = Outcome::of(&agent, ending).await.unless(agent.close().await);
        if let Some(receipt) = &mut outcome.receipt {
            self.console.add_leftovers(receipt);
        }
        self.console.finish(&agent, &outcome, task.report)
    }

    /// Judges the changes since a git revision, and returns the exit code.
    pub async fn verify(
        &self,
        cwd: PathBuf,
        revision: &str,
        report: Option<ReportFile>,
    ) -> Result<u8> {
        let agent = Agent::unrecorded(&self.kernel, cwd);
        let receipt = self.kernel.service::<dyn Checks>()?.verify_since(&agent, revision).await;
        agent.close().await?;
        self.console.finish_verify(&Outcome::new(Ending::Finished, Some(receipt?)), report)
    }

    /// Any other `/word` is a task: it may name a skill or a path.
    fn as_command<'a>(&self, task: &'a str) -> Option<(&'a str, &'a str)> {
        let line = task.trim().strip_prefix('/')?;
        let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let commands = self.kernel.all::<dyn kernel::Command>();
        commands.iter().any(|command| command.name() == name).then_some((name, arguments.trim()))
    }

    fn session_to_resume(&self, task: &Task) -> Result<Option<String>> {
        match &task.session {
            Session::New => Ok(None),
            Session::Id(id) => {
                let header = self.kernel.service::<dyn Archive>()?.find(id)?.header;
                check_directory(&header, &task.cwd).map(|()| Some(header.id))
            }
            Session::Newest => {
                self.kernel.service::<dyn Store>()?.newest(&task.cwd)?.map(Some).ok_or_else(|| {
                    Fault::new(
                        "NO_SESSION",
                        format!("there is no session to continue in {}", task.cwd.display()),
                    )
                    .hint(
                        "Leave out --continue to start one, or see `jackline sessions list --all`.",
                    )
                })
            }
        }
    }
}

/// A session's history is about its own directory. It may follow that directory if it has moved.
fn check_directory(Header { id, cwd: origin, .. }: &Header, cwd: &Path) -> Result<()> {
    if origin == cwd || !origin.exists() {
        return Ok(());
    }
    Err(Fault::new("WRONG_DIRECTORY", format!("{id} belongs to {}", origin.display()))
        .hint("Resume it from there."))
}

/// A task that an earlier run never got to is said together with the new one, not acted on first.
fn merge_leftovers(agent: &Agent) -> Result<()> {
    for left in agent
        .state(|state| state.inbox.clone())
        .into_iter()
        .filter(|left| left.delivery == Delivery::Followup)
    {
        agent.inject(left.message)?;
        agent.withdraw(|queued| queued.id == left.id)?;
    }
    Ok(())
}
