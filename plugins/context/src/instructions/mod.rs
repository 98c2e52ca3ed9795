//! `AGENTS.md` and `CLAUDE.md`: the standing instructions of the user and the project.
//!
//! They are said as news, so a change costs no cache, and said again whenever history has lost
//! them. The files are looked at only when something may have changed them.

mod imports;
mod load;
mod tell;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use kernel::message::UserMessage;
use kernel::points::{OnResult, PreStep, StepDecision};
use kernel::{Agent, Context, Output, Plugin, Result, ToolContext, async_trait};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use services::{InstructionFile, InstructionFiles, Window, project_root};
use tokio::sync::Mutex;

use self::load::{Loaded, NAMES};
use crate::documents::{self, Documents};

const NAME: &str = "agent-instructions";

/// The session's list of further folders that have instructions, oldest first.
const ENTERED: &str = "folders";
const MAX_ENTERED: usize = 32;

/// Past this many, folders are looked into afresh.
const MAX_VISITED: usize = 4096;

pub(crate) struct Instructions;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    /// For all files together, and at most an eighth of the model's window.
    max_bytes: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_bytes: 65_536 }
    }
}

impl Plugin for Instructions {
    const NAME: &str = NAME;
    const NEEDS: &[&str] = documents::NEEDS;
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        let keeper = Arc::new(Keeper { documents: Documents::new(ctx)?, config });
        ctx.on::<dyn PreStep>(keeper.clone());
        ctx.on::<dyn OnResult>(keeper.clone());
        ctx.provide::<dyn InstructionFiles>(keeper)
    }
}

struct Keeper {
    documents: Documents,
    config: Config,
}

/// What is known of one agent's files.
#[derive(Default)]
struct Known {
    root: Option<PathBuf>,
    loaded: Option<Loaded>,
    /// `loaded`, as other plugins get it.
    files: Arc<[InstructionFile]>,
    may_have_changed: bool,
    visited: HashSet<PathBuf>,
    /// What `loaded` was last fitted to, and what came of it.
    budget: Option<usize>,
    parts: Vec<String>,
}

impl Known {
    fn root(&mut self, agent: &Agent) -> PathBuf {
        self.root.get_or_insert_with(|| project_root(agent.cwd()).into()).clone()
    }
}

/// Whether a history is known to show the current rules. A rewritten one starts without it.
#[derive(Default)]
struct Shown(AtomicBool);

/// From `root` down to `folder`.
fn path_down(root: &Path, folder: &Path) -> Vec<PathBuf> {
    let mut folders: Vec<_> =
        folder.ancestors().take_while(|above| above.starts_with(root)).map(PathBuf::from).collect();
    folders.reverse();
    folders
}

fn entered(agent: &Agent) -> Vec<PathBuf> {
    agent.recall(NAME, ENTERED).unwrap_or_default()
}

#[async_trait]
impl PreStep for Keeper {
    async fn decide(&self, agent: &Agent, incoming: &[UserMessage]) -> Result<StepDecision> {
        let known = agent.local::<Mutex<Known>>();
        let mut known = known.lock().await;
        let known = &mut *known;
        let may_have_changed = std::mem::take(&mut known.may_have_changed)
            || incoming.iter().any(UserMessage::is_human);
        if let Some(loaded) = &known.loaded
            && may_have_changed
            && !loaded.is_current(&self.documents).await
        {
            known.loaded = None;
        }
        self.load(agent, known).await;
        let shown = agent.state(|state| state.history.transcript().memo::<Shown>());
        if self.fit(agent, known) {
            shown.0.store(false, Ordering::Relaxed);
        }
        if shown.0.load(Ordering::Relaxed) {
            return Ok(StepDecision::Enter);
        }
        // A later listener may stop the step, so what is added counts only once it is in history.
        let news = tell::missing(agent, &known.parts);
        shown.0.store(news.is_none(), Ordering::Relaxed);
        Ok(news.map_or(StepDecision::Enter, StepDecision::Add))
    }
}

#[async_trait]
impl InstructionFiles for Keeper {
    async fn of(&self, agent: &Agent) -> Arc<[InstructionFile]> {
        let known = agent.local::<Mutex<Known>>();
        let mut known = known.lock().await;
        self.load(agent, &mut known).await;
        known.files.clone()
    }
}

impl Keeper {
    async fn load(&self, agent: &Agent, known: &mut Known) {
        if known.loaded.is_some() {
            return;
        }
        let root = known.root(agent);
        let folders = [path_down(&root, agent.cwd()), entered(agent)].concat();
        let loaded = Loaded::from(&self.documents, agent, &root, &folders).await;
        let files = loaded.rules.iter().map(|rules| InstructionFile {
            name: rules.name.clone(),
            text: rules.text.clone(),
            folder: rules.folder.map(|index| folders[index].clone()),
        });
        known.files = files.collect();
        (known.loaded, known.budget) = (Some(loaded), None);
    }

    /// Brings `known.parts` up to date, and says whether that changed them.
    fn fit(&self, agent: &Agent, known: &mut Known) -> bool {
        let budget = Window::bound(agent, self.config.max_bytes);
        if known.budget.replace(budget) == Some(budget) {
            return false;
        }
        let near = path_down(&known.root(agent), agent.cwd()).len();
        let rules = known.loaded.as_ref().map_or(&[][..], |loaded| &loaded.rules);
        let (parts, cut) = tell::within(rules, near, budget);
        for name in cut {
            let complaint = format!(
                "The instructions from {name} are cut: all together may take {budget} bytes, by \
                 `maxBytes` in row `{NAME}` and the model's window."
            );
            self.documents.complain(agent, complaint);
        }
        std::mem::replace(&mut known.parts, parts) != known.parts
    }
}

#[async_trait]
impl OnResult for Keeper {
    async fn observe(&self, cx: &ToolContext, output: &Output) -> Result<()> {
        let ToolContext { agent, call, .. } = cx;
        let known = agent.local::<Mutex<Known>>();
        let mut known = known.lock().await;
        known.may_have_changed |= call.effect.is_external();
        let file = call.arguments["file_path"].as_str().filter(|_| output.error.is_none());
        let Some(file) = file.map(|file| without_dots(&agent.resolve(file.as_ref()))) else {
            return Ok(());
        };
        if known.visited.len() > MAX_VISITED || NAMES.iter().any(|name| file.ends_with(name)) {
            known.visited.clear();
        }
        for folder in path_down(&known.root(agent), file.parent().unwrap_or(&file)) {
            if agent.cwd().starts_with(&folder) || !known.visited.insert(folder.clone()) {
                continue;
            }
            let stats = self.documents.world.stat(&NAMES.map(|name| folder.join(name))).await;
            if stats.iter().all(Option::is_none) {
                continue;
            }
            let mut folders = entered(agent);
            if !folders.contains(&folder) {
                if folders.len() >= MAX_ENTERED {
                    known.visited.remove(&folders.remove(0));
                }
                folders.push(folder);
                agent.remember(NAME, ENTERED, &folders)?;
                known.loaded = None;
            }
        }
        Ok(())
    }
}

fn without_dots(path: &Path) -> PathBuf {
    path.iter().fold(PathBuf::new(), |mut plain, name| {
        if name == ".." {
            plain.pop();
        } else {
            plain.push(name);
        }
        plain
    })
}
