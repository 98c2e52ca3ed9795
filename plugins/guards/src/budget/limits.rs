//! One budget of money, steps and time for a whole tree of agents, counted from the start of the run.
//!
//! A request is sent only if its worst case is affordable, beside those of the requests that are
//! under way, so the limit is never passed. In a batch, the money is that of all its trees together.

use std::sync::Arc;
use std::time::Duration;

use kernel::message::UserMessage;
use kernel::model::{ErrorKind, ModelError, Reply, Request, Route, Sink, Usage};
use kernel::points::{AroundStream, NextStream, Observer, PreStep, StepDecision};
use kernel::{
    Agent, CancellationToken, Context, Event, Fault, Plugin, Record, Result, async_trait,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use services::{Allowance, Errand, RequestUsage};

use super::account::{Purse, Reservation, Spent, accounts, spent};

/// With less room than this, a reply would only be cut off.
const MIN_OUTPUT_TOKENS: u64 = 512;

/// The share of a limit at which the model is told to wind up.
const WARNING_SHARE: f64 = 0.85;

/// Dollars per million tokens of input, cached input and output for a model with no known price.
/// They are high, so that not knowing a price is no way past the limit.
const ASSUMED_PRICES: [f64; 3] = [5.0, 0.5, 25.0];

pub(crate) struct Budget;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    /// US dollars.
    #[schemars(extend("x-project" = "lower"))]
    max_cost: Option<f64>,
    /// US dollars for one attempt at a batch's task. There, `maxCost` is the total.
    #[schemars(extend("x-project" = "lower"))]
    max_task_cost: Option<f64>,
    /// Replies from the model, children's included.
    #[schemars(extend("x-project" = "lower"))]
    max_steps: Option<u64>,
    /// Seconds.
    #[schemars(extend("x-project" = "lower"))]
    max_time: Option<f64>,
}

impl Plugin for Budget {
    const NAME: &str = "budget";
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        let time = config.max_time.map(Duration::try_from_secs_f64).transpose();
        let mut costs = config.max_cost.iter().chain(&config.max_task_cost);
        let (Ok(time), false) = (time, costs.any(|cost| *cost < 0.0)) else {
            return Err(Fault::new("CONFIG", "a limit cannot be negative")
                .hint("Set it to null for no limit."));
        };
        let unloaded = CancellationToken::new();
        let limits = Arc::new(Limits {
            cost: config.max_cost,
            task_cost: config.max_task_cost,
            steps: config.max_steps,
            time,
            unloaded: unloaded.clone(),
        });
        ctx.kernel().agents().iter().for_each(|agent| limits.opened(agent));
        ctx.on::<dyn Observer>(limits.clone());
        ctx.on::<dyn PreStep>(limits.clone());
        ctx.provide::<dyn Allowance>(limits.clone())?;
        ctx.on::<dyn AroundStream>(limits);
        ctx.effect(async move { unloaded.cancel() });
        Ok(())
    }
}

struct Limits {
    cost: Option<f64>,
    task_cost: Option<f64>,
    steps: Option<u64>,
    time: Option<Duration>,
    unloaded: CancellationToken,
}

fn out_of_steps(limit: u64) -> String {
    format!("--max-steps {limit} ran out")
}

fn out_of_time(limit: Duration) -> String {
    format!("--max-time {} ran out", humantime::format_duration(limit))
}

impl Observer for Limits {
    /// Time also runs out in the middle of a command, a stream or a wait.
    fn opened(&self, agent: &Agent) {
        let since = spent(agent).lock().since;
        let Some(limit) = self.time.filter(|_| agent.parent().is_none()) else { return };
        let (kernel, id) = (agent.kernel().clone(), agent.id().to_owned());
        tokio::spawn(self.unloaded.clone().run_until_cancelled_owned(async move {
            tokio::time::sleep(limit.saturating_sub(since.elapsed())).await;
            kernel
                .agents()
                .iter()
                .filter(|agent| agent.id() == id)
                .for_each(|agent| agent.stop(out_of_time(limit)));
        }));
    }

    fn event(&self, agent: &Agent, Record { event, .. }: &Record) {
        if let Event::Assistant(_) = event {
            spent(agent).lock().steps += 1;
        } else if let Some(RequestUsage { usage, .. }) = event.read() {
            let cost = usage.cost.unwrap_or_else(|| assumed_cost(&usage));
            accounts(agent).for_each(|spent| spent.lock().cost += cost);
        }
    }
}

#[async_trait]
impl PreStep for Limits {
    async fn decide(&self, agent: &Agent, _: &[UserMessage]) -> Result<StepDecision> {
        let spent = spent(agent);
        let mut spent = spent.lock();
        let steps = self.steps.filter(|limit| spent.steps >= *limit).map(out_of_steps);
        let time = self.time.filter(|limit| spent.since.elapsed() >= *limit).map(out_of_time);
        if let Some(reason) = steps.or(time) {
            agent.root().stop(&reason);
            return Ok(StepDecision::Stop(reason));
        }
        // A task that a batch's total stops is resumed, so it should not wind up early.
        let own_cost = if Errand::of(agent).is_some() { self.task_cost } else { self.cost };
        let shares = [
            ("money", own_cost.map(|limit| spent.cost / limit)),
            // The step that is about to be taken counts, so that even the last one is warned.
            (
                "steps",
                self.steps
                    .map(|limit| (spent.steps + 1) as f64 / limit as f64)
                    .filter(|_| spent.steps > 0),
            ),
            ("time", self.time.map(|limit| spent.since.elapsed().div_duration_f64(limit))),
        ];
        let low =
            shares.into_iter().find(|(_, share)| share.is_some_and(|share| share >= WARNING_SHARE));
        let Some((what, _)) = low.filter(|_| agent.parent().is_none() && !spent.is_warned) else {
            return Ok(StepDecision::Enter);
        };
        spent.is_warned = true;
        agent.kernel().notice(&rust_i18n::t!(format!("guards.low_{what}")));
        let warning = format!(
            "This run's budget of {what} is nearly spent. Finish up, and say what is left to do."
        );
        Ok(StepDecision::Add(UserMessage::news(Budget::NAME, warning)))
    }
}

#[async_trait]
impl AroundStream for Limits {
    async fn stream(
        &self,
        agent: &Agent,
        request: &Request,
        sink: Sink<'_>,
        next: NextStream<'_>,
    ) -> Result<Reply, ModelError> {
        let widest = accounts(agent).last().unwrap_or_else(|| spent(agent));
        let released = widest.lock().released.clone();
        loop {
            let release = released.notified();
            let Some((max_tokens, _reservation)) = self.admit(agent, request)? else {
                release.await;
                continue;
            };
            if max_tokens.is_none() {
                return next.run(agent, request, sink).await;
            }
            let route = Route { max_tokens, ..request.route.clone() };
            return next.run(agent, &Request { route, ..request.clone() }, sink).await;
        }
    }
}

impl Allowance for Limits {
    fn reserve(&self, agent: &Agent, dollars: f64) -> Result<Box<dyn Send>> {
        match Purse::tightest(agent, self.cost, self.task_cost).filter(|it| dollars > it.left) {
            Some(purse) => Err(Fault::new("QUOTA", purse.refusal())),
            None => Ok(Box::new(Reservation::new(agent, dollars))),
        }
    }
}

impl Limits {
    /// Reserves the request's worst case, and gives a lower output limit if it needs one. `None`
    /// if that has to wait until other requests have shown what they cost.
    fn admit(
        &self,
        agent: &Agent,
        request: &Request,
    ) -> Result<Option<(Option<u64>, Reservation)>, ModelError> {
        let Spent { steps, pending, .. } = *spent(agent).lock();
        // A request beside the conversation is no step, and the run can go on without it.
        let is_aside = agent.is_aside(request);
        let stop = |reason: String| {
            if !is_aside {
                agent.root().stop(&reason);
            }
            Err(ModelError::new(ErrorKind::Quota, reason))
        };
        if let Some(limit) = self.steps.filter(|limit| !is_aside && steps + pending >= *limit) {
            return if pending > 0 { Ok(None) } else { stop(out_of_steps(limit)) };
        }
        let Some(purse) = Purse::tightest(agent, self.cost, self.task_cost) else {
            return Ok(Some((None, Reservation::new(agent, 0.0))));
        };
        let route = &request.route;
        let cost = |usage: Usage| agent.cost(route, &usage).unwrap_or_else(|| assumed_cost(&usage));
        let input = cost(Usage { input_tokens: agent.prompt_tokens(request), ..Usage::default() });
        let left = purse.left - input;
        let per_token = cost(Usage { output_tokens: 1, ..Usage::default() });
        let affordable =
            if per_token == 0.0 && left >= 0.0 { u64::MAX } else { (left / per_token) as u64 };
        let wanted = route.max_tokens.unwrap_or(agent.model(route)?.info(&route.model).max_tokens);
        let reserve = |tokens: u64| Reservation::new(agent, input + tokens as f64 * per_token);
        if affordable >= wanted {
            return Ok(Some((None, reserve(wanted))));
        }
        if purse.is_in_use {
            return Ok(None);
        }
        if affordable >= MIN_OUTPUT_TOKENS {
            return Ok(Some((Some(affordable), reserve(affordable))));
        }
        let mut reason = purse.refusal();
        if agent.cost(route, &Usage::default()).is_none() {
            reason += &format!(
                "; {} has no `prices` in the config, so high ones were assumed",
                route.model
            );
        }
        stop(if is_aside { reason } else { purse.exhaust(reason) })
    }
}

fn assumed_cost(usage: &Usage) -> f64 {
    let tokens = [
        usage.input_tokens + usage.cache_write_tokens,
        usage.cache_read_tokens,
        usage.output_tokens,
    ];
    tokens.iter().zip(ASSUMED_PRICES).map(|(tokens, price)| *tokens as f64 * price / 1e6).sum()
}
