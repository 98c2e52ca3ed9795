//! Stopping a script that has had its time, or whose realm is dropped.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use kernel::{CancellationToken, Fault};
use rquickjs::{Context, qjs};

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

pub(crate) fn overdue(limit: Duration) -> Fault {
    Fault::new("JS_TIMEOUT", format!("the script computed for more than {limit:?}"))
        .hint("Look for a loop that never ends, or a regular expression that backtracks.")
}
