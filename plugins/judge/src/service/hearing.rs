//! One judgment on its way: batches, retries and the deadline.

use std::time::Duration;

use futures_util::future::{BoxFuture, try_join_all};
use kernel::{Agent, Fault, tokens};
use parking_lot::Mutex;
use serde_json::{Value, json};
use services::Question;
use tokio::time::{Instant, sleep, timeout};

use super::backend::{Backend, Bill, CODE, Capacity, Failure, Odds};
use crate::ledger::Answer;

const RETRIES: u32 = 2;
const FIRST_WAIT: Duration = Duration::from_millis(500);
const MAX_JITTER: f64 = 0.25;

pub(super) struct Hearing<'a> {
    pub(super) agent: &'a Agent,
    backend: &'a dyn Backend,
    state: &'a Value,
    limit: Duration,
    started: Instant,
    account: Mutex<Answer>,
}

impl<'a> Hearing<'a> {
    pub(super) fn new(
        agent: &'a Agent,
        backend: &'a dyn Backend,
        state: &'a Value,
        limit: Duration,
    ) -> Self {
        Self { agent, backend, state, limit, started: Instant::now(), account: Mutex::default() }
    }

    /// What it has taken so far.
    pub(super) fn account(&self) -> Answer {
        let latency_ms = self.started.elapsed().as_millis() as u64;
        Answer { latency_ms, ..self.account.lock().clone() }
    }

    pub(super) async fn hold(&self, questions: &[Question]) -> Result<Vec<Odds>, Failure> {
        let capacity = self.backend.capacity(self.agent);
        let batches = batches(tokens::estimate(&self.state.to_string()), questions, &capacity);
        let all = async {
            let mut odds = Vec::with_capacity(questions.len());
            for round in batches.chunks(capacity.at_once) {
                let round: Vec<_> = round.iter().map(|batch| self.batch(batch)).collect();
                odds.extend(try_join_all(round).await?.into_iter().flatten());
            }
            Ok(odds)
        };
        timeout(self.limit, all).await.unwrap_or_else(|_| {
            let fault = Fault::new(CODE, format!("no answer came within {:?}", self.limit));
            Err(Failure::Late(
                fault.hint("If it is only slow, raise `timeoutMs` in the row `judge`."),
            ))
        })
    }

    /// A batch that proves too large is sent as two halves.
    fn batch<'b>(&'b self, questions: &'b [Question]) -> BoxFuture<'b, Result<Vec<Odds>, Failure>> {
        Box::pin(async move {
            match self.persist(questions).await {
                Err(Failure::TooLarge(_)) if questions.len() > 1 => {
                    let (first, second) = questions.split_at(questions.len() / 2);
                    Ok([self.batch(first).await?, self.batch(second).await?].concat())
                }
                outcome => outcome,
            }
        })
    }

    async fn persist(&self, questions: &[Question]) -> Result<Vec<Odds>, Failure> {
        let mut retries = 0;
        loop {
            let outcome = self.attempt(questions).await;
            let Err(Failure::Passing(_, asked)) = &outcome else { return outcome };
            let usual = (FIRST_WAIT * (1 << retries)).mul_f64(1.0 - MAX_JITTER * fastrand::f64());
            let wait = asked.unwrap_or(usual);
            if retries == RETRIES || wait >= self.limit.saturating_sub(self.started.elapsed()) {
                return outcome;
            }
            retries += 1;
            sleep(wait).await;
        }
    }

    async fn attempt(&self, questions: &[Question]) -> Result<Vec<Odds>, Failure> {
        self.account.lock().requests += 1;
        let mut bill = Bill::default();
        let outcome = self.backend.answer(self.agent, self.state, questions, &mut bill).await;
        let mut account = self.account.lock();
        account.cost += bill.cost;
        account.model = bill.model.or(account.model.take());
        outcome
    }
}

fn estimated_tokens(question: &Question) -> u64 {
    tokens::estimate(&json!(question).to_string())
}

/// A question that does not fit goes alone, and the back end has the last word on it.
fn batches<'q>(state: u64, mut rest: &'q [Question], capacity: &Capacity) -> Vec<&'q [Question]> {
    let mut batches = Vec::new();
    while !rest.is_empty() {
        let mut total = state;
        let fitting = rest.iter().take(capacity.questions).take_while(|question| {
            total += estimated_tokens(question);
            total <= capacity.tokens
        });
        let (batch, after) = rest.split_at(fitting.count().max(1));
        batches.push(batch);
        rest = after;
    }
    batches
}
