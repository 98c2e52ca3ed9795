//! What a script has used, and stopping one that has had its time or whose realm is dropped.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kernel::{CancellationToken, Fault};
use parking_lot::Mutex;
use rquickjs::{Context, Ctx, qjs};

#[derive(Default)]
pub(crate) struct Meter {
    deadline: Cell<Option<Instant>>,
    has_tripped: Cell<bool>,
}

impl Meter {
    /// An interrupt alone is not enough: `new Promise` swallows it, and queued jobs outlive it. So
    /// the stack is taken away too, and no function can be entered until the limit is set again.
    #[expect(unsafe_code, reason = "the safe setter takes a lock that a running script holds")]
    pub(crate) fn attach(context: &Context, ended: CancellationToken) -> Rc<Self> {
        let meter = Rc::new(Self::default());
        // SAFETY: the context is alive.
        let runtime = context.with(|ctx| unsafe { qjs::JS_GetRuntime(ctx.as_raw().as_ptr()) });
        let watched = meter.clone();
        context.runtime().set_interrupt_handler(Some(Box::new(move || {
            let is_late = watched.deadline.get().is_some_and(|deadline| Instant::now() >= deadline);
            if is_late || ended.is_cancelled() {
                watched.has_tripped.set(true);
                // SAFETY: it is the runtime that calls this, on its own thread.
                unsafe { qjs::JS_SetMaxStackSize(runtime, 1) };
            }
            watched.has_tripped.get()
        })));
        meter
    }

    pub(crate) fn allow(&self, time: Duration) {
        self.deadline.set(Instant::now().checked_add(time));
        self.has_tripped.set(false);
    }

    pub(crate) fn has_tripped(&self) -> bool {
        self.has_tripped.get()
    }
}

/// Since when the realm's thread has been at one message. Some built-ins never ask the meter, so
/// only a caller can notice that it is stuck in one.
pub(crate) type BusySince = Arc<Mutex<Option<Instant>>>;

/// Whether over half of `limit` was in use at the last collection. Unlike the present use, that
/// still shows once a script has unwound: the next collection is set for 1.5 times as much.
#[expect(unsafe_code, reason = "rquickjs has no getter")]
pub(crate) fn was_short_of_memory(ctx: &Ctx, limit: usize) -> bool {
    // SAFETY: the context is alive, and this is its thread.
    let next = unsafe { qjs::JS_GetGCThreshold(qjs::JS_GetRuntime(ctx.as_raw().as_ptr())) };
    usize::try_from(next).is_ok_and(|next| next > limit / 4 * 3)
}

pub(crate) fn overdue(limit: Duration) -> Fault {
    Fault::new("JS_TIMEOUT", format!("the script computed for more than {limit:?}"))
        .hint("Look for a loop that never ends, or a regular expression that backtracks.")
}
