//! A workflow that has not finished, as its session keeps it. It goes by its name.

use kernel::message::UserMessage;
use kernel::points::{SessionStart, Start};
use kernel::{Agent, Plugin, Result, async_trait};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use services::Agents;

use super::WorkflowPlugin;

const SPACE: &str = WorkflowPlugin::NAME;
/// The names of those that are under way, or were when the process died.
const RUNNING: &str = "tool-workflow/running";

#[derive(Serialize, Deserialize)]
pub(super) struct Saved {
    pub(super) name: String,
    pub(super) script: String,
    pub(super) args: Value,
}

impl Saved {
    pub(super) fn of(agent: &Agent, name: &str) -> Option<Self> {
        agent.recall(SPACE, name)
    }

    pub(super) fn journal(&self) -> String {
        format!("workflow/{}", self.name)
    }

    pub(super) fn note(&self, agent: &Agent, is_running: bool) -> Result<()> {
        if is_running {
            agent.remember(SPACE, &self.name, self)?;
        }
        agent.remember(RUNNING, &self.name, &is_running.then_some(true))
    }

    pub(super) fn forget(&self, agent: &Agent, agents: &dyn Agents) -> Result<()> {
        self.note(agent, false)?;
        agent.remember(SPACE, &self.name, &Value::Null)?;
        agents.forget(agent, &self.journal())
    }

    /// The script as a function's body, with every position kept: a file may open with a shebang,
    /// comments and `export const meta`.
    pub(super) fn body(&self) -> String {
        let mut body = self.script.clone();
        if body.starts_with("#!") {
            body.replace_range(..2, "//");
        }
        let code = after_comments(&body);
        if code.starts_with("export const meta") {
            let start = body.len() - code.len();
            body.replace_range(start..start + "export".len(), "      ");
        }
        body
    }
}

fn after_comments(mut source: &str) -> &str {
    loop {
        source = source.trim_start();
        let after = |open, close| Some(source.strip_prefix(open)?.split_once(close)?.1);
        match after("//", "\n").or_else(|| after("/*", "*/")) {
            Some(rest) => source = rest,
            None => return source,
        }
    }
}

pub(super) fn how_to_go_on(name: &str) -> String {
    format!(
        "`workflow` with {} goes on, and reruns no agent that finished. Add `script` only to mend it.",
        json!({"meta": {"name": name}})
    )
}

#[async_trait]
impl SessionStart for WorkflowPlugin {
    async fn started(&self, agent: &Agent, _: Start) -> Result<()> {
        let names: Vec<String> = agent.state(|state| {
            state.values.get(RUNNING).into_iter().flat_map(|it| it.keys().cloned()).collect()
        });
        for name in names {
            let news = format!("Workflow {name:?} was cut off. {}", how_to_go_on(&name));
            agent.inject(UserMessage::news(Self::NAME, news))?;
            agent.remember(RUNNING, &name, &Value::Null)?;
        }
        Ok(())
    }
}
