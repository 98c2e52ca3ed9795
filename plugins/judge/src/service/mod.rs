//! The row `judge`: one service over two back ends, with all that makes it safe to lean on.

mod backend;
mod breaker;
mod cache;
mod chat;
mod hearing;
mod system_one;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use kernel::model::Effort;
use kernel::{Agent, Context, Fault, Plugin, Result, async_trait, need};
use parking_lot::Mutex;
use rust_i18n::t;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use services::{
    Credentials, Inquiry, Judge, Judgment, KeyName, Launch, Ledger, Opinion, Origin, Question,
};

use self::backend::{Backend, Failure, Odds};
use self::breaker::Breaker;
use self::cache::Cache;
use self::chat::Chat;
use self::hearing::Hearing;
use self::system_one::SystemOne;
use crate::ledger::{self, Answer, Fact};

/// As JSON, whose escapes can double the size of a text.
const MAX_STATE_BYTES: usize = 128 << 10;

/// A local server may have to load its model first.
const CHECK_PATIENCE: Duration = Duration::from_mins(1);

pub(crate) struct JudgePlugin;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    /// Whether features may ask the judge. `--judge` sets it.
    #[schemars(extend("x-project" = {"only": false}))]
    enabled: bool,
    /// `typesafe/ID` for System One, or a chat model as `[PROVIDER/]ID`. By default it is System
    /// One if TYPESAFE_API_KEY is set, and else the run's own model.
    model: Option<String>,
    /// For a whole judgment, retries included. By default 10 s, or 30 s for a chat model.
    timeout_ms: Option<u64>,
    /// For a chat model. By default it is off, if the provider allows that.
    reasoning_effort: Option<Effort>,
}

impl Plugin for JudgePlugin {
    const NAME: &str = "judge";
    const NEEDS: &[&str] = &[need::<Launch>()];
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        if config.model.as_ref().is_some_and(|model| model.split('/').any(str::is_empty)) {
            return Err(Fault::new("CONFIG", "the judge's `model` is incomplete")
                .hint("Write PROVIDER/ID, such as `typesafe/jev-latest` or `ollama/NAME`."));
        }
        // The key is a secret whether or not it is used.
        ctx.register(Arc::new(KeyName(system_one::KEY.into())));
        ctx.provide::<dyn Ledger>(Arc::new(ledger::Reader::new(&*ctx.service::<Launch>()?)))?;
        if !config.enabled {
            return Ok(());
        }
        let (backend, cache, breaker) = Default::default();
        ctx.provide::<dyn Judge>(Arc::new(Court { config, backend, cache, breaker }))
    }
}

struct Court {
    config: Config,
    /// Chosen at the first question.
    backend: OnceLock<Box<dyn Backend>>,
    cache: Mutex<Cache>,
    breaker: Mutex<Breaker>,
}

#[async_trait]
impl Judge for Court {
    async fn ask(&self, agent: &Agent, inquiry: Inquiry) -> Option<Judgment> {
        self.try_to_ask(agent, inquiry).await.unwrap_or_else(|fault| {
            self.blame(agent, &Failure::Refused(fault));
            None
        })
    }

    async fn check(&self, agent: &Agent) -> Result<String> {
        let backend = self.backend(agent);
        let question = [Question::YesNo("Is the lamp on?".into())];
        let state = json!({"lamp": "on"});
        let hearing = Hearing::new(agent, backend, &state, CHECK_PATIENCE);
        hearing.hold(&question).await.map_err(Failure::into_fault)?;
        Ok(format!("{} answers in {} ms", backend.name(agent), hearing.account().latency_ms))
    }
}

impl Court {
    /// It fails only if the ledger does.
    async fn try_to_ask(&self, agent: &Agent, inquiry: Inquiry) -> Result<Option<Judgment>> {
        let Inquiry { feature, mut state, questions: original, deadline } = inquiry;
        let id = ledger::new_id();
        agent.kernel().redact_json(&mut state);
        let questions: Vec<_> = original.iter().map(|question| masked(agent, question)).collect();
        let backend = self.backend(agent);
        let state_text = state.to_string();
        let key = Cache::key(&backend.name(agent), &state_text, &questions);
        let known =
            if questions.is_empty() { Some(Vec::new()) } else { self.cache.lock().get(&key) };
        let obstacle = if state_text.len() > MAX_STATE_BYTES {
            Some("not sent: the evidence is too large")
        } else if known.is_none() && self.breaker.lock().is_open() {
            Some("not sent: the judge is paused after a fault")
        } else {
            None
        };
        let asked = |state, questions| Fact::Asked { feature: feature.into(), state, questions };
        if let Some(obstacle) = obstacle {
            ledger::record(agent, &id, asked(Value::Null, Vec::new()))?;
            let answer = Answer { fault: Some(obstacle.into()), ..Answer::default() };
            return ledger::record(agent, &id, Fact::Answer(answer)).map(|()| None);
        }
        ledger::record(agent, &id, asked(state.clone(), questions.clone()))?;

        let own_limit = self.config.timeout_ms.map_or(backend.patience(), Duration::from_millis);
        let limit = deadline.map_or(own_limit, |deadline| deadline.min(own_limit));
        let hearing = Hearing::new(agent, backend, &state, limit);
        let mut pending = Pending { id: Some(&id), hearing: &hearing };
        let is_cached = known.is_some();
        let outcome = match known {
            Some(odds) => Ok(odds),
            None => hearing.hold(&questions).await,
        };
        pending.id = None;

        let mut answer = Answer { is_cached, ..hearing.account() };
        match outcome {
            Ok(odds) => {
                answer.opinions = original.iter().zip(&odds).map(opinion).collect();
                if !is_cached {
                    self.breaker.lock().reset();
                    self.cache.lock().insert(key, odds);
                }
            }
            Err(failure) => {
                // A feature's haste says less about the judge than its own deadline does.
                let failure = match failure {
                    Failure::Late(fault) if limit < own_limit => Failure::Unusable(fault),
                    failure => failure,
                };
                self.blame(agent, &failure);
                answer.fault = Some(failure.into_fault().message);
            }
        }
        let opinions = answer.fault.is_none().then(|| answer.opinions.clone());
        ledger::record(agent, &id, Fact::Answer(answer))?;
        Ok(opinions.map(|opinions| Judgment { id: id.clone(), opinions }))
    }

    fn blame(&self, agent: &Agent, failure: &Failure) {
        if self.breaker.lock().note(failure) {
            agent.kernel().notice(&t!("judge.failed", cause = failure.fault().message));
        }
    }

    fn backend(&self, agent: &Agent) -> &dyn Backend {
        &**self.backend.get_or_init(|| {
            let named = self.config.model.as_deref();
            let (provider, model) = match named.and_then(|named| named.split_once('/')) {
                Some((provider, model)) => (Some(provider), Some(model)),
                None => (None, named),
            };
            if provider == Some(system_one::PROVIDER) || named.is_none() && has_own_key(agent) {
                Box::new(SystemOne::new(model))
            } else {
                Box::new(Chat::new(provider, model, self.config.reasoning_effort))
            }
        })
    }
}

/// A key that came with a clone must not choose where the evidence goes.
fn has_own_key(agent: &Agent) -> bool {
    let credentials = agent.kernel().service::<dyn Credentials>().ok();
    match credentials.and_then(|credentials| credentials.get(system_one::KEY)).map(|key| key.origin)
    {
        None => false,
        Some(Origin::Environment | Origin::Home(_)) => true,
        Some(Origin::Project(file)) => {
            let is_own = file.parent().is_some_and(|folder| config::git::ignores(folder, ".env"));
            if !is_own {
                agent.kernel().notice(&t!("judge.foreign_key", file = file.display()));
            }
            is_own
        }
    }
}

/// Closes the ledger's entry if the caller stops waiting.
struct Pending<'a> {
    id: Option<&'a str>,
    hearing: &'a Hearing<'a>,
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if let Some(id) = self.id {
            let answer = Answer { fault: Some("cancelled".into()), ..self.hearing.account() };
            // Nothing follows from this answer, so nothing is lost with it.
            let _ = ledger::record(self.hearing.agent, id, Fact::Answer(answer));
        }
    }
}

fn masked(agent: &Agent, question: &Question) -> Question {
    let mask = |text: &String| agent.kernel().redact(text).unwrap_or_else(|| text.clone());
    match question {
        Question::YesNo(instructions) => Question::YesNo(mask(instructions)),
        Question::Choice { instructions, options } => Question::Choice {
            instructions: mask(instructions),
            options: options.iter().map(|(name, about)| (mask(name), mask(about))).collect(),
        },
    }
}

/// Of equally likely options, the last is chosen, so an even chance is no `yes`.
fn opinion((question, odds): (&Question, &Odds)) -> Opinion {
    let options = question.options().into_iter().map(String::from).zip(odds.iter().copied());
    let likeliest = options.clone().max_by(|a, b| a.1.total_cmp(&b.1));
    Opinion { choice: likeliest.unwrap_or_default().0, probabilities: options.collect() }
}
