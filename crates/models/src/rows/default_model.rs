//! `agent-default-model`: the model that answers unless a later row chooses another.

use std::num::NonZeroU64;
use std::sync::Arc;

use kernel::model::{Effort, Route};
use kernel::points::Routing;
use kernel::{Agent, Context, Plugin, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::settings::DEEPSEEK;

const KEPT_ROUTE: &str = "route";

pub struct DefaultModel;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    provider: String,
    model: String,
    /// Overrides the provider's setting.
    reasoning_effort: Option<Effort>,
    /// Tokens of output. Overrides the provider's setting.
    max_tokens: Option<NonZeroU64>,
    /// Keeps the provider and model in the session, so that a resume goes on with them and a local
    /// conversation is not sent to a vendor. `--model` sets it.
    remember: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            provider: DEEPSEEK.into(),
            model: "deepseek-flash".into(),
            reasoning_effort: None,
            max_tokens: None,
            remember: false,
        }
    }
}

impl Plugin for DefaultModel {
    const NAME: &str = "agent-default-model";
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        ctx.on::<dyn Routing>(Arc::new(config));
        Ok(())
    }
}

impl Routing for Config {
    fn route(&self, agent: &Agent, route: &mut Route) -> Result<()> {
        let (provider, model) = (self.provider.clone(), self.model.clone());
        let configured = Route { provider, model, ..Route::default() };
        let kept = |agent: &Agent| agent.recall::<Route>(DefaultModel::NAME, KEPT_ROUTE);
        if self.remember && kept(agent).as_ref() != Some(&configured) {
            // A mistyped provider must not stick to the session.
            agent.model(&configured)?;
            agent.remember(DefaultModel::NAME, KEPT_ROUTE, &configured)?;
        }
        // A child that starts after a resume follows its ancestors.
        let inherited = std::iter::successors(Some(agent), |agent| agent.parent()).find_map(kept);
        *route = Route {
            reasoning_effort: self.reasoning_effort,
            max_tokens: self.max_tokens.map(u64::from),
            ..inherited.unwrap_or(configured)
        };
        Ok(())
    }
}
