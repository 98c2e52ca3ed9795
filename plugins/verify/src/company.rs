//! Whether a command had its workspace to itself. Children and merges write beside their parent,
//! and snapshots cannot tell whose change is whose.

use std::sync::Arc;

use kernel::Agent;
use parking_lot::Mutex;

use crate::case::case_owner;

/// The calls that may write in one workspace.
#[derive(Default)]
struct Traffic {
    under_way: usize,
    begun: u64,
}

/// One such call, for as long as it is under way.
pub(crate) struct Visit {
    traffic: Arc<Mutex<Traffic>>,
    number: u64,
    began_alone: bool,
}

impl Visit {
    pub(crate) fn begin(agent: &Agent) -> Self {
        let traffic = case_owner(agent).local::<Mutex<Traffic>>();
        let (number, began_alone) = {
            let mut traffic = traffic.lock();
            traffic.under_way += 1;
            traffic.begun += 1;
            (traffic.begun, traffic.under_way == 1)
        };
        Self { traffic, number, began_alone }
    }

    pub(crate) fn was_alone(&self) -> bool {
        self.began_alone && self.traffic.lock().begun == self.number
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        self.traffic.lock().under_way -= 1;
    }
}
