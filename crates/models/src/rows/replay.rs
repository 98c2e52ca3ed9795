//! `llm-replay`: the model's side of a recorded session, played against the real tools.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernel::event::AssistantSaid;
use kernel::message::Block;
use kernel::model::{Delta, ErrorKind, ModelError, ModelInfo, Reply, Request, Route, Sink};
use kernel::points::Routing;
use kernel::{
    Agent, Context, Event, Fault, Kernel, Model, OrFault, Plugin, Record, Result, async_trait,
};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const PROVIDER: &str = "replay";

pub struct Replay;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// The session log to play. Unless set, the row does nothing.
    log: Option<PathBuf>,
}

impl Plugin for Replay {
    const NAME: &str = "llm-replay";
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        let Some(log) = config.log else { return Ok(()) };
        let Recording { cwd, replies, .. } = Recording::read(&log)?;
        let kernel = ctx.kernel().clone();
        let player = Arc::new(Player { kernel, log, cwd, replies: Mutex::new(replies) });
        ctx.register::<dyn Model>(player.clone());
        ctx.on::<dyn Routing>(player);
        Ok(())
    }
}

/// What the person said in a recorded session, in order.
pub fn recorded_task(log: &Path) -> Result<Vec<String>> {
    Ok(Recording::read(log)?.tasks)
}

#[derive(Deserialize)]
struct Recording {
    cwd: String,
    #[serde(skip)]
    tasks: Vec<String>,
    #[serde(skip)]
    replies: VecDeque<AssistantSaid>,
}

impl Recording {
    fn read(log: &Path) -> Result<Self> {
        let attempt = || format!("cannot replay {}", log.display());
        let mut lines = BufReader::new(File::open(log).or_fault("REPLAY", attempt)?).split(b'\n');
        let header = lines.next().transpose().or_fault("REPLAY", attempt)?.unwrap_or_default();
        let mut recording: Self = serde_json::from_slice(&header).map_err(|_| {
            Fault::new("REPLAY", format!("{}: it is not a session log", attempt()))
                .hint("Give one of the .jsonl files under `sessions` in Jackline's home.")
        })?;
        let mut lines = (2..).zip(lines).peekable();
        while let Some((number, line)) = lines.next() {
            let record = match serde_json::from_slice::<Record>(&line.or_fault("REPLAY", attempt)?)
            {
                // A crash tears the last line.
                Err(error) if error.is_eof() && lines.peek().is_none() => break,
                record => record.or_fault("REPLAY", || format!("{}, line {number}", attempt()))?,
            };
            match record.event {
                Event::Assistant(said) => recording.replies.push_back(said),
                Event::User(said) if said.message.is_human() => {
                    recording.tasks.push(said.message.text());
                }
                _ => {}
            }
        }
        Ok(recording)
    }
}

struct Player {
    kernel: Kernel,
    log: PathBuf,
    cwd: String,
    replies: Mutex<VecDeque<AssistantSaid>>,
}

impl Routing for Player {
    fn route(&self, _: &Agent, route: &mut Route) -> Result<()> {
        *route = Route { provider: PROVIDER.into(), model: "recording".into(), ..Route::default() };
        Ok(())
    }
}

#[async_trait]
impl Model for Player {
    fn provider(&self) -> &str {
        PROVIDER
    }

    /// A window that never fills, since a request for a summary would take a reply out of turn.
    fn info(&self, _: &str) -> ModelInfo {
        ModelInfo { context_window: u32::MAX.into(), max_tokens: 1, accepts_images: true }
    }

    fn cost(&self, _: &str, _: &kernel::model::Usage) -> Option<f64> {
        Some(0.0)
    }

    async fn complete(&self, request: &Request, sink: Sink<'_>) -> Result<Reply, ModelError> {
        let failed = |problem| {
            ModelError::new(ErrorKind::NoAdapter, format!("{} {problem}", self.log.display()))
        };
        let agents = self.kernel.agents();
        let agent =
            agents.iter().find(|it| it.id() == &*request.cache_key && it.parent().is_none());
        let agent = agent.ok_or_else(|| failed("holds no replies for a child agent"))?;
        let said = self.replies.lock().pop_front().ok_or_else(|| {
            failed("has no reply left to play")
                .hint("The recording stops here, or this run took a turn that it did not.")
        })?;
        let mut blocks = said.message.blocks;
        for block in &mut blocks {
            match block {
                Block::Text { text, .. } => sink(Delta::Text(text)),
                Block::Reasoning { text, .. } => sink(Delta::Reasoning(text)),
                Block::Call(call) => {
                    let cwd = agent.cwd().to_string_lossy();
                    call.arguments = relocate(&call.arguments, &self.cwd, &cwd);
                    sink(Delta::Arguments(&call.arguments));
                }
            }
        }
        Ok(Reply { blocks, finish: said.finish, usage: Some(Default::default()) })
    }
}

/// Replaces the folder `from` in the strings of JSON `arguments`, wherever it starts a path.
fn relocate(arguments: &str, from: &str, to: &str) -> String {
    let [from, to] = [from, to].map(|path| {
        let quoted = serde_json::Value::from(path).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    });
    let is_in_name = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '.');
    let (mut moved, mut copied) = (String::new(), 0);
    for (start, _) in arguments.match_indices(&from).filter(|_| from.len() > 1) {
        let (before, after) = (&arguments[..start], &arguments[start + from.len()..]);
        let follows_escape = before.ends_with("\\n") || before.ends_with("\\t");
        if (follows_escape || !before.ends_with(is_in_name)) && !after.starts_with(is_in_name) {
            moved.extend([&arguments[copied..start], &to]);
            copied = start + from.len();
        }
    }
    moved + &arguments[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_recorded_folder_itself_is_moved() {
        assert_eq!(
            relocate(r#"{"command":"cd /app\n/app/run /apple /srv/app"}"#, "/app", r#"/a "b""#),
            r#"{"command":"cd /a \"b\"\n/a \"b\"/run /apple /srv/app"}"#
        );
    }
}
