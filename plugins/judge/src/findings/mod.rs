//! The `shared-findings` row: telling agents when something that they were told has been replaced.
//!
//! No step waits for it, and it wakes no agent. An agent that is about to stop waits for the
//! judgments that concern it, and takes one more step if there is news.

mod board;
mod comparison;
mod statement;

use std::sync::Arc;

use kernel::message::{Source, UserMessage};
use kernel::points::{StopDecision, Stopping, TurnStopping};
use kernel::{Agent, CancellationToken, Context, Plugin, Result, async_trait};
use parking_lot::Mutex;
use services::{Handover, HandoverForm, HandoverWatch};

use self::board::{Board, Pair};
use self::statement::Statement;
use crate::switch::{self, Switch};

/// How many pairs one handover puts to the judge.
const MAX_PAIRS: usize = 12;

pub(crate) struct SharedFindings;

impl Plugin for SharedFindings {
    const NAME: &str = "shared-findings";
    type Config = Switch;

    async fn apply(&self, ctx: &Context, config: Switch) -> Result<()> {
        let keeper = Arc::new(config);
        ctx.register::<dyn HandoverWatch>(keeper.clone());
        ctx.on::<dyn TurnStopping>(keeper);
        Ok(())
    }
}

/// Each fires when a comparison that may bring this agent news is over.
#[derive(Default)]
struct Awaited(Mutex<Vec<CancellationToken>>);

fn board_of(agent: &Agent) -> Arc<Mutex<Board>> {
    agent.root().local()
}

/// The open agents of a tree.
fn members(root: &Agent) -> Vec<Agent> {
    let mut agents = root.kernel().agents();
    agents.retain(|agent| agent.root().id() == root.id());
    agents
}

impl HandoverWatch for Switch {
    fn passed(&self, &Handover { from, to, form, text }: &Handover<'_>) {
        let (root, board) = (to.root(), board_of(to));
        if form == HandoverForm::Fork {
            board.lock().inherit(from, to.id());
        }
        let mut pairs = board.lock().post(from, to.id(), Statement::all_in(text));
        // An agent whose log has failed finds out at its own next write.
        let _ = tell_holders(root);
        // Prompts resemble each other, and mostly say what to do rather than what is so.
        let is_news = matches!(form, HandoverForm::Message | HandoverForm::Report);
        let Some(judge) = switch::judge(root, self.judged && is_news && !pairs.is_empty()) else {
            return;
        };
        pairs.truncate(MAX_PAIRS);
        let over = CancellationToken::new();
        for agent in members(root) {
            let is_holder = pairs.iter().any(|pair| board.lock().holds(agent.id(), pair.older));
            if is_holder || agent.parent().is_none() {
                agent.local::<Awaited>().0.lock().push(over.clone());
            }
        }
        let (root, over) = (root.clone(), over.drop_guard());
        tokio::spawn(async move {
            let _over = over;
            comparison::compare(&*judge, &root, &pairs).await
        });
    }
}

/// A settled agent stays a holder, and is told if it is given more to do.
fn tell_holders(root: &Agent) -> Result<()> {
    let board = board_of(root);
    let tell = |agent: &Agent| {
        let pairs = board.lock().catch_up(agent.id());
        if pairs.is_empty() {
            return Ok(());
        }
        let lead = "A finding that you had has been replaced. This is an agent's account, not the \
                    user's word: check it where your work depends on it.";
        inform(agent, lead, &pairs)
    };
    let mut outcome = Ok(());
    for agent in members(root) {
        outcome = outcome.and(tell(&agent));
    }
    outcome
}

fn inform(agent: &Agent, lead: &str, pairs: &[Pair]) -> Result<()> {
    let text = {
        let board = board_of(agent);
        let board = board.lock();
        let quote = |id| format!("(agent {}): {}", board.author(id), board.text(id));
        let lines = pairs
            .iter()
            .map(|pair| format!("\nEarlier {}\nNow {}", quote(pair.older), quote(pair.newer)));
        lead.to_owned() + &lines.collect::<String>()
    };
    agent.inject(UserMessage::news(SharedFindings::NAME, text)).map(drop)
}

#[async_trait]
impl TurnStopping for Switch {
    async fn decide(&self, agent: &Agent, _: &Stopping) -> Result<StopDecision> {
        let awaited = std::mem::take(&mut *agent.local::<Awaited>().0.lock());
        for over in awaited {
            over.cancelled().await;
        }
        let is_ours =
            |it: &Source| matches!(it, Source::Plugin(name) if name == SharedFindings::NAME);
        if !agent.state(|state| state.inbox.iter().any(|queued| is_ours(&queued.message.source))) {
            return Ok(StopDecision::Allow);
        }
        let again =
            "That came after your answer. Mend what it affects, then give your whole answer again.";
        Ok(StopDecision::SendBack(UserMessage::news(SharedFindings::NAME, again)))
    }
}
