//! `file-ranking`: `glob` shows first the paths that bear on the work. No file is opened.

use std::mem::take;
use std::path::PathBuf;
use std::sync::Arc;

use kernel::{Agent, Context, Plugin, Result, async_trait};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use services::{FileRanker, Keywords};

use super::{Focus, completed, weighed};
use crate::evidence::{excerpt, requests};
use crate::switch;

const MAX_PATTERN_BYTES: usize = 1000;

pub(super) struct FileRanking;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Config {
    /// Whether a judge, if there is one, reorders the best paths.
    judged: bool,
    /// How many paths it is asked about.
    max_judged: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { judged: true, max_judged: 200 }
    }
}

impl Plugin for FileRanking {
    const NAME: &str = "file-ranking";
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        ctx.provide::<dyn FileRanker>(Arc::new(config))
    }
}

#[async_trait]
impl FileRanker for Config {
    async fn rank(&self, agent: &Agent, pattern: &str, paths: &mut Vec<PathBuf>) -> bool {
        if paths.len() < 2 {
            return false;
        }
        let focus = Focus::new(agent, &requests(agent));
        let keywords = Keywords::of(&format!("{}\n{}", focus.request.join("\n"), focus.last_words));
        let matches = keywords.matches(paths.iter().map(|path| path.to_string_lossy()));
        let mut order = completed(matches, paths.len());

        let best = &mut order[..self.max_judged.min(paths.len())];
        if let Some(judge) = switch::judge(agent, self.judged && best.len() > 1) {
            let mut state = focus.into_state();
            state["globPattern"] = excerpt(agent, pattern, MAX_PATTERN_BYTES).into();
            let question = |at: usize| {
                let path = paths[at].to_string_lossy();
                format!("By its path, is this file likely to matter to `request`?\n{path}")
            };
            let judged = weighed(&*judge, agent, FileRanking::NAME, state, best, question).await;
            best.iter_mut().zip(judged.unwrap_or_default()).for_each(|(at, (new, _))| *at = new);
        }
        if order.is_sorted() {
            return false;
        }
        *paths = order.into_iter().map(|at| take(&mut paths[at])).collect();
        true
    }
}
