//! What an escalation asks for, in a form that an approver can check.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use kernel::{Agent, Approval, Call, Fault, Result, ToolContext};
use parking_lot::Mutex;

/// A call's request to write in named places, and for nothing else: no wider mode, no hidden path.
pub struct WritePlea {
    pub call: Arc<Call>,
    pub paths: Vec<PathBuf>,
    /// The model's own words.
    pub justification: String,
}

/// By call id, for as long as the question is open.
#[derive(Default)]
struct Open(Mutex<HashMap<String, Weak<WritePlea>>>);

impl WritePlea {
    /// Like [`ToolContext::ask`], and approvers can look this plea up.
    pub async fn ask(self, cx: &ToolContext, concern: Fault) -> Result<()> {
        let (open, plea) = (cx.agent.local::<Open>(), Arc::new(self));
        open.0.lock().insert(cx.call.id.clone(), Arc::downgrade(&plea));
        let outcome = cx.ask(concern).await;
        open.0.lock().remove(&cx.call.id);
        outcome
    }

    /// `None` for every other kind of question.
    pub fn behind(agent: &Agent, approval: &Approval) -> Option<Arc<Self>> {
        agent.local::<Open>().0.lock().get(&approval.call_id)?.upgrade()
    }
}
