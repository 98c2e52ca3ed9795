//! One run of a script that a model or a user wrote. Nothing that it awaits outlives it.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use js::{BoxFuture, Host, Limits, Realm};
use kernel::{CancellationToken, Fault, OrFault, Result};
use serde_json::Value;
use tokio::runtime::Handle;
use tokio_util::task::TaskTracker;

pub(crate) struct Run {
    /// Fires when the script is over, for whatever reason.
    pub(crate) ended: CancellationToken,
    fatal: OnceLock<Fault>,
    tasks: TaskTracker,
    runtime: Handle,
}

pub(crate) fn limits(memory_mb: usize, stack_kb: usize, compute_ms: u64) -> Limits {
    Limits {
        memory_bytes: memory_mb.saturating_mul(1 << 20),
        stack_bytes: stack_kb.saturating_mul(1 << 10),
        compute: Duration::from_millis(compute_ms),
    }
}

pub(crate) fn aborted() -> Fault {
    Fault::new("ABORTED", "the script was cancelled")
}

impl Run {
    pub(crate) fn new(cancel: &CancellationToken) -> Self {
        Self {
            ended: cancel.child_token(),
            fatal: OnceLock::new(),
            tasks: TaskTracker::new(),
            runtime: Handle::current(),
        }
    }

    /// Ends the script with a fault that it cannot catch.
    pub(crate) fn abort(&self, fault: Fault) -> Fault {
        if !self.ended.is_cancelled() {
            let _ = self.fatal.set(fault.clone());
            self.ended.cancel();
        }
        fault
    }

    /// Starts work from the script's thread. Tasks begin in the order of these calls, and are
    /// awaited even if the script no longer waits for them.
    pub(crate) fn spawn(
        &self,
        work: impl Future<Output = Result<Value>> + Send + 'static,
    ) -> BoxFuture<'static, Result<Value>> {
        let task = self.tasks.spawn_on(work, &self.runtime);
        Box::pin(async { task.await.or_fault("PANIC", || "the call broke".into())? })
    }

    /// Calls the prelude's `run`, and then waits for all that the script started to wind down.
    pub(crate) async fn play(
        &self,
        prelude: &'static str,
        host: Arc<dyn Host>,
        (limits, wall): (Limits, Duration),
        arguments: Vec<Value>,
    ) -> Result<Value> {
        let end = self.ended.clone().drop_guard();
        let realm = Realm::start(prelude, host, limits)?;
        let result = tokio::select! {
            biased;
            () = self.ended.cancelled() => Err(aborted()),
            result = realm.call("run", arguments) => result,
            () = tokio::time::sleep(wall) => {
                Err(Fault::new("JS_TIMEOUT", format!("the script ran for more than {wall:?}")))
            }
        };
        drop((end, realm));
        self.tasks.close();
        self.tasks.wait().await;
        self.fatal.get().cloned().map_or(result, Err)
    }
}
