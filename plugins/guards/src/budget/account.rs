//! What has been spent, and what is set aside for requests that are under way.

use std::sync::Arc;
use std::time::Instant;

use kernel::Agent;
use parking_lot::Mutex;
use services::{Errand, Shortfall};
use tokio::sync::Notify;

/// Kept on the root agent, so that it outlasts an edit of the limits.
pub(super) struct Spent {
    pub(super) cost: f64,
    pub(super) steps: u64,
    pub(super) since: Instant,
    pub(super) is_warned: bool,
    /// The requests that are under way, and the most that they can cost.
    pub(super) pending: u64,
    reserved: f64,
    pub(super) released: Arc<Notify>,
}

impl Default for Spent {
    fn default() -> Self {
        let (cost, steps, is_warned, pending, reserved, released) = Default::default();
        Self { cost, steps, since: Instant::now(), is_warned, pending, reserved, released }
    }
}

pub(super) fn spent(agent: &Agent) -> Arc<Mutex<Spent>> {
    agent.root().local()
}

/// Those that an agent's requests are charged to: its tree's, then its batch's.
pub(super) fn accounts(agent: &Agent) -> impl Iterator<Item = Arc<Mutex<Spent>>> {
    [spent(agent)].into_iter().chain(Errand::of(agent).map(|errand| spent(&errand.batch)))
}

/// A request's share of the budget, for as long as it is under way.
pub(super) struct Reservation {
    accounts: Vec<Arc<Mutex<Spent>>>,
    cost: f64,
}

impl Reservation {
    pub(super) fn new(agent: &Agent, cost: f64) -> Self {
        let accounts: Vec<_> = accounts(agent).collect();
        for mut spent in accounts.iter().map(|account| account.lock()) {
            spent.pending += 1;
            spent.reserved += cost;
        }
        Self { accounts, cost }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        for mut spent in self.accounts.iter().map(|account| account.lock()) {
            spent.pending -= 1;
            spent.reserved = if spent.pending == 0 { 0.0 } else { spent.reserved - self.cost };
            spent.released.notify_waiters();
        }
    }
}

/// How one limit on money stands.
pub(super) struct Purse {
    pub(super) left: f64,
    /// Whether more may be left once the requests under way have ended.
    pub(super) is_in_use: bool,
    flag: &'static str,
    limit: f64,
    so_far: f64,
    /// The batch whose total this is.
    batch: Option<Agent>,
}

impl Purse {
    /// Of the limits that bind the agent, the one with least left.
    pub(super) fn tightest(agent: &Agent, total: Option<f64>, task: Option<f64>) -> Option<Self> {
        let purse = |holder: &Agent, flag, limit: Option<f64>, batch| {
            let limit = limit?;
            let Spent { cost, pending, reserved, .. } = *spent(holder).lock();
            Some(Self {
                left: limit - cost - reserved,
                is_in_use: pending > 0,
                flag,
                limit,
                so_far: cost,
                batch,
            })
        };
        let Some(Errand { batch, .. }) = Errand::of(agent) else {
            return purse(agent, "--max-cost", total, None);
        };
        let both = [
            purse(agent, "--max-task-cost", task, None),
            purse(&batch, "--max-cost", total, Some(batch.clone())),
        ];
        both.into_iter().flatten().min_by(|a, b| a.left.total_cmp(&b.left))
    }

    pub(super) fn refusal(&self) -> String {
        let Self { flag, limit, so_far, .. } = self;
        format!("{flag} {limit} cannot cover another request after ${so_far:.4}")
    }

    /// Tells the batch to start no more tasks, if this is its total. Returns the reason to stop with.
    pub(super) fn exhaust(&self, reason: String) -> String {
        match &self.batch {
            Some(batch) => Shortfall::declare(batch, reason),
            None => reason,
        }
    }
}
