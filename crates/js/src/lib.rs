//! Confined JavaScript. This is the one crate that knows QuickJS.
//!
//! A [`Realm`] has a thread of its own, and only JSON crosses to it. It has no files, network,
//! processes, timers or imports: its one way out is its [`Host`].

mod bridge;
mod engine;
mod meter;
#[cfg(test)]
mod tests;

use std::sync::{Arc, mpsc};
use std::time::Duration;

pub use futures_util::future::BoxFuture;
use kernel::{CancellationToken, Fault, OrFault, Result};
use serde_json::Value;

use crate::bridge::Bridge;
use crate::engine::{Message, Reply};
use crate::meter::BusySince;

/// rquickjs takes a much larger limit for none at all.
const MAX_STACK_BYTES: usize = 8 << 20;
/// For the frames that QuickJS does not count.
const SPARE_STACK_BYTES: usize = 2 << 20;
const WATCH_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub memory_bytes: usize,
    /// At most 8 MiB.
    pub stack_bytes: usize,
    /// JavaScript's own running time, for each [`Realm::call`]. Waiting is free.
    pub compute: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory_bytes: 128 << 20, stack_bytes: 2 << 20, compute: Duration::from_secs(60) }
    }
}

pub trait Host: Send + Sync + 'static {
    /// `host.call(name, ...args)`, a promise. This is called on the realm's thread, in the script's
    /// order, and the future runs on the tokio runtime that started the realm. A fault rejects
    /// with an `Error` that has `code`, `message` and `hint`.
    fn call(&self, name: &str, arguments: Vec<Value>) -> BoxFuture<'static, Result<Value>>;

    /// `host.now(name, ...args)`, which returns or throws at once. It runs on the realm's thread,
    /// so it must not wait for the runtime.
    fn now(&self, name: &str, arguments: Vec<Value>) -> Result<Value>;
}

/// Dropping it interrupts the script, drops pending host calls and ends the thread.
pub struct Realm {
    inbox: mpsc::Sender<Message>,
    ended: CancellationToken,
    compute: Duration,
    busy_since: BusySince,
}

impl Realm {
    /// `prelude` is the source of an ES module whose default export is `(host) => ({ name: fn })`:
    /// the functions that [`Realm::call`] reaches. `host.d.ts` describes `host`, which is not a
    /// global. A runtime is needed only for `host.call`.
    pub fn start(prelude: &'static str, host: Arc<dyn Host>, limits: Limits) -> Result<Self> {
        let limits = Limits {
            // To QuickJS, zero means no limit.
            memory_bytes: limits.memory_bytes.max(1 << 20),
            stack_bytes: limits.stack_bytes.clamp(128 << 10, MAX_STACK_BYTES),
            ..limits
        };
        let (inbox, messages) = mpsc::channel();
        let ended = CancellationToken::new();
        let runtime = tokio::runtime::Handle::try_current().ok();
        let bridge = Bridge { host, runtime, inbox: inbox.clone(), ended: ended.clone(), limits };
        let busy_since = BusySince::default();
        let busy = busy_since.clone();
        std::thread::Builder::new()
            .name("javascript".into())
            .stack_size(limits.stack_bytes + SPARE_STACK_BYTES)
            .spawn(move || engine::serve(prelude, bridge, &messages, &busy))
            .or_fault("JS_UNAVAILABLE", || "cannot start JavaScript".into())?;
        Ok(Self { inbox, ended, compute: limits.compute, busy_since })
    }

    /// Calls one of the prelude's functions, and awaits what it returns. Several calls may be under
    /// way, and the realm outlives any that fails.
    ///
    /// The faults are `JS_EXCEPTION`, `JS_TIMEOUT`, `JS_MEMORY`, `JS_STACK`, `JS_INVALID_OUTPUT`
    /// and, as soon as no host call is left that could settle its promise, `JS_STALLED`.
    pub async fn call(&self, function: &str, arguments: Vec<Value>) -> Result<Value> {
        let (reply, mut answer) = tokio::sync::oneshot::channel();
        self.send(function, arguments, Box::new(|result| drop(reply.send(result))))?;
        loop {
            if let Ok(answer) = tokio::time::timeout(WATCH_INTERVAL, &mut answer).await {
                return answer.map_err(|_| gone())?;
            }
            if self.busy_since.lock().is_some_and(|since| since.elapsed() > self.patience()) {
                return Err(meter::overdue(self.compute));
            }
        }
    }

    /// The same, for points that cannot await. Host calls cannot run while the runtime's thread is
    /// blocked, so this gives up after twice the compute limit.
    pub fn call_blocking(&self, function: &str, arguments: Vec<Value>) -> Result<Value> {
        let (reply, answer) = mpsc::channel();
        self.send(function, arguments, Box::new(move |result| drop(reply.send(result))))?;
        answer.recv_timeout(self.patience()).map_err(|error| match error {
            mpsc::RecvTimeoutError::Timeout => meter::overdue(self.compute),
            mpsc::RecvTimeoutError::Disconnected => gone(),
        })?
    }

    fn patience(&self) -> Duration {
        self.compute.saturating_mul(2).max(Duration::from_secs(1))
    }

    fn send(&self, function: &str, arguments: Vec<Value>, reply: Reply) -> Result<()> {
        let call = Message::Call { function: function.into(), arguments, reply };
        self.inbox.send(call).map_err(|_| gone())
    }
}

impl Drop for Realm {
    fn drop(&mut self) {
        self.ended.cancel();
        let _ = self.inbox.send(Message::End);
    }
}

fn gone() -> Fault {
    Fault::new("JS_UNAVAILABLE", "JavaScript has stopped")
}
