//! The system prompt and tool list. They are assembled once and then frozen for the session,
//! so that each request extends the one before.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::message::{Part, UserMessage};
use crate::points::{Assemble, StepDecision};
use crate::tool::{DynTool, ToolSpec};
use crate::{Agent, Event, Result};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    pub system: String,
    pub tools: Vec<ToolSpec>,
}

/// A part of the system prompt. Sections appear by `order`, then by row.
pub(crate) struct Section {
    pub(crate) order: i32,
    pub(crate) render: Box<dyn Fn(&Agent) -> String + Send + Sync>,
}

impl Agent {
    /// Keeps the model up to date on a fact that can change, without touching the prefix: it is
    /// said again only if it differs from what `plugin` last said, or else from the system prompt.
    pub fn keep_informed(&self, plugin: &str, fact: &str) -> StepDecision {
        let is_known = |fact: &str| {
            self.state(|state| match state.history.latest_news(plugin) {
                Some(news) => matches!(&news.content[..], [Part::Text(said)] if said == fact),
                None => state.prompt.as_ref().is_some_and(|prompt| prompt.system.contains(fact)),
            })
        };
        if is_known(fact) || self.kernel().redact(fact).is_some_and(|said| is_known(&said)) {
            StepDecision::Enter
        } else {
            StepDecision::Add(UserMessage::news(plugin, fact))
        }
    }

    /// The session's prompt, assembled and logged on first use.
    pub async fn prompt(&self) -> Result<Arc<Prompt>> {
        if let Some(prompt) = self.state(|state| state.prompt.clone()) {
            return Ok(prompt);
        }
        let mut sections = self.kernel().all::<Section>().to_vec();
        sections.sort_by_key(|section| section.order);
        let mut texts: Vec<_> = sections.iter().map(|section| (section.render)(self)).collect();
        texts.retain(|text| !text.is_empty());
        let tools = self.kernel().all::<dyn DynTool>();
        let offered = tools.iter().filter(|tool| tool.is_available(self));
        let mut prompt =
            Prompt { system: texts.join("\n\n"), tools: offered.map(|tool| tool.spec()).collect() };
        prompt.tools.sort_by(|a, b| a.name.cmp(&b.name));
        for listener in self.kernel().all::<dyn Assemble>().iter() {
            listener.consult(listener.assemble(self, &mut prompt)).await?;
        }
        let prompt = Arc::new(prompt);
        self.log(Event::Prompt(prompt.clone()))?;
        Ok(self.state(|state| state.prompt.clone()).unwrap_or(prompt))
    }
}
