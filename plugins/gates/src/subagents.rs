//! `subagent-track`: how many children have settled, and what became of the last few.

use std::sync::Arc;

use kernel::points::Observer;
use kernel::{Agent, Context, Plugin, Record, Result};
use parking_lot::Mutex;
use rust_i18n::t;
use serde::{Deserialize, Serialize};
use services::Report;

use crate::edits::Advising;
use crate::gate::Gate;
use crate::status::{add_recent, headline, when};

pub(crate) struct SubagentTrack;

impl Plugin for SubagentTrack {
    const NAME: &str = "subagent-track";
    type Config = Advising;

    async fn apply(&self, ctx: &Context, config: Advising) -> Result<()> {
        if Gate::open(ctx, Self::NAME, config.level).is_some() {
            ctx.on::<dyn Observer>(Arc::new(Self));
        }
        Ok(())
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Subagents {
    finished: u64,
    unfinished: u64,
    /// Oldest first.
    recent: Vec<Settled>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settled {
    time: u64,
    id: String,
    label: String,
    /// Why it did not finish.
    trouble: Option<String>,
    reply_chars: usize,
    first_line: String,
}

impl Subagents {
    /// Those of this agent's tree, since its root started.
    pub(crate) fn live(agent: &Agent) -> Arc<Mutex<Self>> {
        agent.root().local()
    }

    pub(crate) fn add(&mut self, later: &Self) {
        self.finished += later.finished;
        self.unfinished += later.unfinished;
        add_recent(&mut self.recent, later.recent.iter().cloned());
    }

    /// For the person.
    pub(crate) fn lines(&self) -> Vec<String> {
        let Self { finished, unfinished, recent } = self;
        let counts = (!recent.is_empty())
            .then(|| t!("subagents.counts", finished = finished, unfinished = unfinished).into());
        counts.into_iter().chain(recent.iter().map(Settled::line)).collect()
    }
}

impl Settled {
    fn line(&self) -> String {
        let Self { time, id, label, trouble, reply_chars, first_line } = self;
        let outcome = match trouble {
            None => t!("subagents.finished"),
            Some(why) => t!("subagents.unfinished", why = why),
        };
        let reply = t!("subagents.reply", chars = reply_chars, line = first_line);
        format!("{}  {id} ({label}) {outcome}; {reply}", when(*time))
    }
}

impl Observer for SubagentTrack {
    fn event(&self, agent: &Agent, record: &Record) {
        let Some(Report { id, label, text, value, trouble, .. }) = record.event.read() else {
            return;
        };
        let reply = value.map_or(text, |value| value.to_string());
        // A model wrote it, and a terminal will show it.
        let shown = |text: &str| headline(text.trim_start()).replace(char::is_control, " ");
        let settled = Settled {
            time: record.time,
            id,
            label: shown(&label),
            trouble: trouble.as_deref().map(shown),
            reply_chars: reply.chars().count(),
            first_line: shown(&reply),
        };
        let unfinished = u64::from(trouble.is_some());
        let one = Subagents { finished: 1 - unfinished, unfinished, recent: vec![settled] };
        Subagents::live(agent).lock().add(&one);
    }
}
