//! TypeSafe's System One, which answers typed questions with probabilities and no prose.

use std::time::Duration;

use http::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use http::{Http, Response};
use kernel::model::Usage;
use kernel::{Agent, Fault, Result, async_trait, tokens};
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use services::{Allowance, Credentials, Question, RequestUsage};
use url::Url;

use super::backend::{Backend, Bill, CODE, Capacity, Failure, Odds, PURPOSE};

pub(super) const PROVIDER: &str = "typesafe";
pub(super) const KEY: &str = "TYPESAFE_API_KEY";
const BASE_URL: &str = "TYPESAFE_BASE_URL";
const MODEL: &str = "TYPESAFE_DEFAULT_MODEL";

const DEFAULT_BASE_URL: &str = "https://api.typesafe.ai";
const DEFAULT_MODEL: &str = "jev-latest";

/// Output is free.
const DOLLARS_PER_INPUT_TOKEN: f64 = 0.042e-6;
const TOKENS_OF_OVERHEAD: u64 = 260;

const MAX_REPLY_BYTES: usize = 2 << 20;
const MAX_QUOTED_CHARS: usize = 200;

/// How far from 1 the sum of rounded probabilities may be.
const SUM_TOLERANCE: f64 = 0.1;

pub(super) struct SystemOne {
    model: Option<String>,
    http: Http,
}

impl SystemOne {
    pub(super) fn new(model: Option<&str>) -> Self {
        // The judgment's own deadline ends a silence.
        Self { model: model.map(String::from), http: Http::new(Duration::MAX) }
    }

    fn model(&self, agent: &Agent) -> String {
        let from_variable = || {
            let variable = agent.kernel().service::<dyn Credentials>().ok()?.get(MODEL)?;
            Some(variable.value.expose_secret().to_owned())
        };
        self.model.clone().or_else(from_variable).unwrap_or_else(|| DEFAULT_MODEL.into())
    }
}

#[async_trait]
impl Backend for SystemOne {
    fn name(&self, agent: &Agent) -> String {
        format!("{PROVIDER}/{}", self.model(agent))
    }

    fn patience(&self) -> Duration {
        Duration::from_secs(10)
    }

    fn capacity(&self, _: &Agent) -> Capacity {
        Capacity { questions: 200, tokens: 30_000, at_once: 4 }
    }

    async fn answer(
        &self,
        agent: &Agent,
        state: &Value,
        questions: &[Question],
        bill: &mut Bill,
    ) -> Result<Vec<Odds>, Failure> {
        let (url, headers) = endpoint(agent).map_err(Failure::Refused)?;
        let model = self.model(agent);
        let asked: Value = (0..).map(label).zip(questions.iter().map(encode)).collect();
        let body = json!({"model": model, "state": state, "questions": asked}).to_string();
        let estimate = tokens::estimate(&body) + TOKENS_OF_OVERHEAD;
        // No text has more tokens than bytes.
        let worst = (body.len() as u64 + TOKENS_OF_OVERHEAD) as f64 * DOLLARS_PER_INPUT_TOKEN;
        let allowance = agent.kernel().service::<dyn Allowance>().ok();
        let reservation = allowance.map(|allowance| allowance.reserve(agent, worst));
        let _reservation = reservation.transpose().map_err(Failure::Refused)?;

        let mut response = self.http.post(&url, headers, vec![body.into()]).await?;
        let body = read(&mut response).await?;
        if !(200..300).contains(&response.status()) {
            return Err(refusal(agent, &response, &body));
        }
        let reply: Value = serde_json::from_slice(&body).unwrap_or_default();
        let counted = reply["usage"]["input_tokens"].as_u64();
        // A wild count must not use up the run's budget.
        let cost = (counted.unwrap_or(estimate) as f64 * DOLLARS_PER_INPUT_TOKEN).min(worst);
        let count = |tokens: u64| tokens.min(u32::MAX.into());
        let usage = Usage {
            input_tokens: count(counted.unwrap_or(estimate)),
            output_tokens: count(reply["usage"]["output_tokens"].as_u64().unwrap_or_default()),
            cost: Some(cost),
            ..Usage::default()
        };
        let model = reply["model"].as_str().map_or(model, |named| quoted(agent, named));
        *bill = Bill { model: Some(format!("{PROVIDER}/{model}")), cost };
        let usage = RequestUsage {
            provider: PROVIDER.into(),
            model,
            usage,
            estimated: counted.is_none(),
            cache_break: None,
            aside: Some(PURPOSE.into()),
        };
        agent.emit(&usage).map_err(Failure::Refused)?;
        let answers = questions.iter().enumerate();
        let odds =
            answers.map(|(index, question)| decode(question, &reply["answers"][label(index)]));
        odds.collect::<Option<_>>()
            .ok_or_else(|| Failure::nonsense("an answer is missing or invalid"))
    }
}

fn endpoint(agent: &Agent) -> Result<(Url, HeaderMap)> {
    let credentials = agent.kernel().service::<dyn Credentials>()?;
    let key = credentials.get(KEY).ok_or_else(|| {
        Fault::new(CODE, format!("{KEY} is not set"))
            .hint("Set it, or give the row `judge` a chat model as its `model`.")
    })?;
    let base = credentials.endpoint(BASE_URL, KEY);
    let url = Url::parse(base.as_ref().map_or(DEFAULT_BASE_URL, |base| base.value.expose_secret()));
    // The value is not quoted: it may hold a password, or be a key put in the wrong variable.
    let mut url =
        url.ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
            Fault::new(CODE, format!("{BASE_URL} is not an HTTP URL"))
                .hint("Write it in full, starting with https:// or http://.")
        })?;
    let path = url.path().trim_end_matches('/').trim_end_matches("/systemone");
    url.set_path(&format!("{}/v1/systemone", path.trim_end_matches("/v1")));
    let bearer = HeaderValue::try_from(format!("Bearer {}", key.value.expose_secret()));
    let mut bearer = bearer.map_err(|_| {
        Fault::new(CODE, format!("{KEY} has a line break or control character"))
            .hint("Copy it again.")
    })?;
    bearer.set_sensitive(true);
    Ok((url, HeaderMap::from_iter([(AUTHORIZATION, bearer)])))
}

fn label(index: usize) -> String {
    format!("q{index}")
}

fn encode(question: &Question) -> Value {
    match question {
        Question::YesNo(instructions) => json!({"type": "noul", "instructions": instructions}),
        Question::Choice { instructions, options } => {
            let described = |about: &String| (!about.is_empty()).then(|| about.clone());
            let criteria: Value = options.iter().map(|(name, it)| (name, described(it))).collect();
            json!({"type": "choice", "instructions": instructions, "criteria": criteria})
        }
    }
}

fn decode(question: &Question, answer: &Value) -> Option<Odds> {
    let probability = |value: &Value| value.as_f64().filter(|p| (0.0..=1.0).contains(p));
    match (question, answer["type"].as_str()?) {
        (Question::YesNo(_), "noul") => probability(&answer["noul"]).map(|p| vec![p, 1.0 - p]),
        (Question::Choice { options, .. }, "choice") => {
            let given = answer["probabilities"].as_object()?;
            let odds =
                options.iter().map(|(name, _)| given.get(name).map_or(Some(0.0), probability));
            let odds: Odds = odds.collect::<Option<_>>()?;
            let is_option = options.iter().any(|(name, _)| answer["choice"] == *name);
            (is_option && (odds.iter().sum::<f64>() - 1.0).abs() <= SUM_TOLERANCE).then_some(odds)
        }
        _ => None,
    }
}

async fn read(response: &mut Response) -> Result<Vec<u8>, Failure> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_REPLY_BYTES {
            return Err(Failure::nonsense("it is over 2 MB"));
        }
    }
    Ok(body)
}

fn refusal(agent: &Agent, response: &Response, body: &[u8]) -> Failure {
    let status = response.status();
    let json: Value = serde_json::from_slice(body).unwrap_or_default();
    let detail = &json["detail"];
    let said = [detail, &detail["message"], &detail["error_type"], &detail[0]["msg"]];
    let whole = String::from_utf8_lossy(body);
    let said = said.into_iter().find_map(Value::as_str).unwrap_or(&whole);
    let fault = Fault::new(CODE, format!("HTTP {status}: {}", quoted(agent, said)));
    match status {
        400 if detail["error_type"] == "max_tokens_exceeded" => Failure::TooLarge(fault),
        413 => Failure::TooLarge(fault),
        408 | 429 | 500.. => Failure::Passing(fault, response.retry_after()),
        400 | 422 => Failure::Unusable(fault.hint("Check the name of the judge's model.")),
        401..=403 => Failure::Refused(fault.hint(format!("Check {KEY} and its account."))),
        _ => Failure::Refused(fault.hint(format!("Check {BASE_URL}. Redirects are not followed."))),
    }
}

/// A server's words, which may repeat the key. They are masked before they are cut.
fn quoted(agent: &Agent, said: &str) -> String {
    let masked = agent.kernel().redact(said);
    let text = masked.as_deref().unwrap_or(said).chars().take(MAX_QUOTED_CHARS);
    text.map(|c| if c.is_control() { ' ' } else { c }).collect()
}
