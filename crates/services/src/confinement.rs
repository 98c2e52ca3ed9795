//! Taking rights away from an agent for a time.

use kernel::world::{Mode, Policy};
use kernel::{Agent, Fault};

/// Register one with `ctx.register::<dyn Confinement>(…)`.
pub trait Confinement: Send + Sync {
    fn ceiling(&self, agent: &Agent) -> Option<Ceiling>;
}

/// The most that a policy may grant. No flag, extra folder or escalation goes above it.
#[derive(Debug, Clone)]
pub struct Ceiling {
    pub mode: Mode,
    pub network: bool,
    /// What a call that wants more is told.
    pub refusal: Fault,
}

impl Ceiling {
    /// All that now hold for `agent`.
    pub fn over(agent: &Agent) -> Vec<Self> {
        let confinements = agent.kernel().all::<dyn Confinement>();
        confinements.iter().filter_map(|confinement| confinement.ceiling(agent)).collect()
    }

    pub fn lower(&self, policy: &mut Policy) {
        policy.mode = policy.mode.min(self.mode);
        policy.network &= self.network;
        policy.writable.clear();
    }
}
