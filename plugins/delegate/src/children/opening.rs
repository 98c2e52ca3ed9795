//! Starting a child, or opening a settled one again, within the limits.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use kernel::message::{Message, UserMessage};
use kernel::tool::invalid_arguments;
use kernel::{Agent, AgentOptions, CancellationToken, Fault, Plugin, Result};
use parking_lot::Mutex;
use services::{Agents, Brief, ObjectSchema, Worktrees};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::terms::{self, Terms};
use super::{Children, Subagents};

/// Each open child holds a file, even while it waits for a place.
const MAX_OPEN: usize = 128;
const MAX_PROMPT_BYTES: usize = 1 << 20;
const MAX_LABEL_CHARS: usize = 80;

/// The right to work, for one child of one parent.
pub(crate) type Place = OwnedSemaphorePermit;

#[derive(Default)]
struct Places(OnceLock<Arc<Semaphore>>);

/// A turn of the root, and how many children its tree has started in it.
#[derive(Default)]
struct Started(Mutex<(u64, usize)>);

impl Children {
    pub(crate) async fn place(&self, parent: &Agent, cancel: &CancellationToken) -> Result<Place> {
        let count = self.max_active_subagents.clamp(1, MAX_OPEN);
        let places =
            parent.local::<Places>().0.get_or_init(|| Semaphore::new(count).into()).clone();
        let place = cancel.run_until_cancelled(places.acquire_owned()).await;
        place
            .and_then(Result::ok)
            .filter(|_| !cancel.is_cancelled())
            .ok_or_else(|| Fault::new("ABORTED", "cancelled before it started"))
    }

    /// A new child that has its brief, but is not at work yet.
    pub(crate) async fn open(&self, parent: &Agent, mut brief: Brief) -> Result<Agent> {
        if brief.prompt.trim().is_empty() || brief.prompt.len() > MAX_PROMPT_BYTES {
            return Err(invalid_arguments(
                "the prompt must be text of at most 1 MiB, and not blank",
            ));
        }
        brief.schema.as_ref().map(ObjectSchema::new).transpose()?;
        brief.label = label(&brief);
        let route = terms::choose_route(parent, &brief)?;
        self.check_room(parent)?;
        self.count_one(parent)?;
        // A child that can change nothing has nothing to keep apart.
        brief.is_isolated &= !brief.is_read_only;
        let worktree = if brief.is_isolated { Some(new_worktree(parent).await?) } else { None };
        let child = start(parent, None, worktree.clone()).await?;
        let briefed = brief_child(parent, &child, &Terms { brief, route, worktree });
        if briefed.is_err() {
            child.close().await?;
        }
        briefed.map(|()| child)
    }

    /// A settled child, with its history and on its old terms.
    pub(crate) async fn reopen(&self, parent: &Agent, id: &str) -> Result<Agent> {
        self.check_room(parent)?;
        let mut child = start(parent, Some(id), None).await?;
        if let Some(mut terms) = Terms::of(&child).filter(|terms| terms.brief.is_isolated) {
            child.close().await?;
            // Its log stays locked for as long as it is held.
            drop(child);
            if !terms.worktree.as_ref().is_some_and(|folder| folder.exists()) {
                terms.worktree = Some(new_worktree(parent).await?);
            }
            child = start(parent, Some(id), terms.worktree.clone()).await?;
            terms.save(&child)?;
        }
        Ok(child)
    }

    fn check_room(&self, parent: &Agent) -> Result<()> {
        if !self.may_delegate(parent) {
            return Err(Fault::new("TOO_DEEP", "an agent at this depth cannot have children")
                .hint("Do the work yourself."));
        }
        if parent.kernel().agents().iter().filter(|it| it.parent().is_some()).count() >= MAX_OPEN {
            return Err(too_many(format!("{MAX_OPEN} subagents are at work or waiting already"))
                .hint("Wait for some to report."));
        }
        Ok(())
    }

    fn count_one(&self, parent: &Agent) -> Result<()> {
        let (root, most) = (parent.root(), self.max_subagents);
        let (turn, started) = (root.position().turn, root.local::<Started>());
        let mut started = started.0.lock();
        let count = if started.0 == turn { started.1 } else { 0 };
        if count >= most {
            return Err(too_many(format!("{most} subagents have been started in this turn"))
                .hint("The user can raise `maxSubagents` in row `subagent`."));
        }
        *started = (turn, count + 1);
        Ok(())
    }
}

fn too_many(message: String) -> Fault {
    Fault::new("TOO_MANY_AGENTS", message)
}

fn label(brief: &Brief) -> String {
    let text = if brief.label.trim().is_empty() { &brief.prompt } else { &brief.label };
    text.trim().lines().next().unwrap_or_default().chars().take(MAX_LABEL_CHARS).collect()
}

async fn new_worktree(parent: &Agent) -> Result<PathBuf> {
    parent.kernel().service::<dyn Worktrees>()?.create(parent).await
}

async fn start(parent: &Agent, resume: Option<&str>, worktree: Option<PathBuf>) -> Result<Agent> {
    let options = AgentOptions {
        cwd: worktree.unwrap_or_else(|| parent.cwd().into()),
        resume: resume.map(Into::into),
        parent: Some(parent.clone()),
    };
    Agent::start(parent.kernel(), options).await
}

fn brief_child(parent: &Agent, child: &Agent, terms: &Terms) -> Result<()> {
    let Brief { prompt, schema, is_fork, is_isolated, .. } = &terms.brief;
    terms.save(child)?;
    if *is_fork {
        child.rewrite_history("fork", settled_history(parent))?;
    }
    let mut role = format!("You are a subagent of agent {}.", parent.id());
    if *is_fork {
        role += " The conversation above is a copy of its own; do only what follows.";
    }
    if *is_isolated {
        role += " You have a git worktree of your own, and your changes are merged back when you finish.";
    }
    role += match schema {
        Some(_) => " Give your result by calling structured_output.",
        None => " It sees only your last message, so put your whole result there.",
    };
    child.inject(UserMessage::news(Subagents::NAME, role + " Your assignment:"))?;
    child.inject(UserMessage::news(Subagents::NAME, prompt)).map(drop)
}

/// All but the reply that is being acted on.
fn settled_history(agent: &Agent) -> Vec<Arc<Message>> {
    agent.state(|state| {
        let messages = state.history.transcript();
        let open = messages.iter().rposition(|message| matches!(**message, Message::Assistant(_)));
        let open = open.filter(|_| !state.history.unanswered().is_empty());
        messages[..open.unwrap_or(messages.len())].to_vec()
    })
}
