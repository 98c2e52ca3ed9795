//! A realm's thread. It takes one message at a time, and runs JavaScript until no job is left.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use kernel::{Fault, Result};
use rquickjs::{CaughtError, Context, Ctx, Function, Module, Object, Persistent, Promise, Runtime};
use serde_json::{Value, json};

use crate::Limits;
use crate::bridge::{Bridge, Requests, decode};
use crate::meter::{BusySince, Meter, overdue};

pub(crate) type Reply = Box<dyn FnOnce(Result<Value>) + Send>;

pub(crate) enum Message {
    Call { function: String, arguments: Vec<Value>, reply: Reply },
    Settle { id: u32, result: Result<Value> },
    End,
}

struct Call {
    promise: Option<Persistent<Promise<'static>>>,
    time_left: Duration,
    reply: Reply,
}

/// JavaScript's values come first, as they have to be dropped before their context.
struct Engine {
    calls: BTreeMap<u64, Call>,
    /// What `realm.mjs` gives.
    glue: Persistent<Object<'static>>,
    context: Context,
    requests: Rc<Requests>,
    meter: Rc<Meter>,
    limits: Limits,
}

pub(crate) fn serve(
    prelude: &str,
    bridge: Bridge,
    messages: &mpsc::Receiver<Message>,
    busy: &BusySince,
) {
    let ended = bridge.ended.clone();
    let mut engine = Engine::new(prelude, bridge);
    for (number, message) in (1..).zip(messages).take_while(|_| !ended.is_cancelled()) {
        *busy.lock() = Some(Instant::now());
        match (&mut engine, message) {
            (Ok(engine), Message::Call { function, arguments, reply }) => {
                engine.begin(number, &function, arguments, reply);
            }
            (Ok(engine), Message::Settle { id, result }) => engine.settle(id, &result),
            (Err(fault), Message::Call { reply, .. }) => reply(Err(fault.clone())),
            (Err(_), Message::Settle { .. }) | (_, Message::End) => {}
        }
        *busy.lock() = None;
    }
}

impl Engine {
    fn new(prelude: &str, bridge: Bridge) -> Result<Self> {
        let unavailable =
            |why| Fault::new("JS_UNAVAILABLE", format!("cannot start JavaScript: {why}"));
        let context = Runtime::new().and_then(|runtime| Context::full(&runtime));
        let context = context.map_err(|error| unavailable(error.to_string()))?;
        let limits = bridge.limits;
        context.runtime().set_memory_limit(limits.memory_bytes);
        context.runtime().set_max_stack_size(limits.stack_bytes);
        let meter = Meter::attach(&context, bridge.ended.clone());
        let requests = Rc::new(Requests::default());
        let glue = context.with(|ctx| {
            let join = || {
                let natives = bridge.natives(&ctx, requests.clone())?;
                let prelude = default_export(&ctx, "jackline:prelude", prelude)?;
                let glue = default_export(&ctx, "jackline:realm", include_str!("realm.mjs"))?;
                Ok(Persistent::save(&ctx, glue.call::<_, Object>((natives, prelude))?))
            };
            CaughtError::catch(&ctx, join()).map_err(|error| unavailable(error.to_string()))
        })?;
        Ok(Self { calls: BTreeMap::new(), glue, context, requests, meter, limits })
    }

    fn begin(&mut self, number: u64, function: &str, arguments: Vec<Value>, reply: Reply) {
        self.calls.insert(number, Call { promise: None, time_left: self.limits.compute, reply });
        self.run(number, |ctx, glue| {
            let invoke: Function = glue.get("invoke")?;
            let promise: Promise = invoke.call((function, Value::from(arguments).to_string()))?;
            Ok(Some(Persistent::save(ctx, promise)))
        });
    }

    fn settle(&mut self, id: u32, result: &Result<Value>) {
        self.run(self.requests.close(id), |_, glue| {
            let settle: Function = glue.get("settle")?;
            settle.call((id, json!(result).to_string())).map(|()| None)
        });
    }

    /// Runs `enter` and all the jobs that follow from it, at the cost of the call that caused them.
    fn run(
        &mut self,
        cause: u64,
        enter: impl for<'js> FnOnce(
            &Ctx<'js>,
            Object<'js>,
        ) -> rquickjs::Result<Option<Persistent<Promise<'static>>>>,
    ) {
        let start = Instant::now();
        self.requests.cause.set(cause);
        self.allow(self.calls.get(&cause).map_or(self.limits.compute, |call| call.time_left));
        let entered = self.context.with(|ctx| enter(&ctx, self.glue.clone().restore(&ctx)?));
        // Our own code fails, or a job is lost, only for want of time or memory.
        let mut is_broken = entered.is_err();
        self.context.with(|ctx| {
            drop(ctx.catch());
            while ctx.drain_jobs().is_err() {
                is_broken = true;
            }
        });
        let mut is_overdue = self.meter.has_tripped();
        if let Some(call) = self.calls.get_mut(&cause) {
            call.promise = entered.ok().flatten().or(call.promise.take());
            call.time_left = call.time_left.saturating_sub(start.elapsed());
            is_overdue |= call.time_left.is_zero();
        }
        if is_overdue {
            self.answer(cause, Err(overdue(self.limits.compute)));
        } else if is_broken {
            self.answer(cause, Err(self.out_of_memory()));
        }
        let outcomes = self.calls.iter().filter_map(|(at, call)| Some((*at, self.outcome(call)?)));
        for (number, outcome) in outcomes.collect::<Vec<_>>() {
            self.answer(number, outcome);
        }
    }

    fn allow(&self, time: Duration) {
        self.meter.allow(time);
        self.context.runtime().set_max_stack_size(self.limits.stack_bytes);
    }

    fn answer(&mut self, number: u64, result: Result<Value>) {
        if let Some(call) = self.calls.remove(&number) {
            (call.reply)(result);
        }
    }

    fn outcome(&self, call: &Call) -> Option<Result<Value>> {
        let promise = call.promise.clone()?;
        let settled = self.context.with(|ctx| {
            let settled = promise.restore(&ctx).ok()?.result::<String>()?;
            Some(settled.map_err(|_| drop(ctx.catch())))
        });
        match settled {
            Some(Ok(json)) => Some(decode(&json).and_then(|envelope| self.open(envelope))),
            // `invoke` catches all that it has the memory to describe.
            Some(Err(())) => Some(Err(self.out_of_memory())),
            None if !self.requests.is_empty() => None,
            // With no memory left for its job, a rejection is lost on the way.
            None if self.is_nearly_full() => Some(Err(self.out_of_memory())),
            None => Some(Err(stalled())),
        }
    }

    fn is_nearly_full(&self) -> bool {
        let used = self.context.runtime().memory_usage().malloc_size;
        usize::try_from(used).is_ok_and(|used| used > self.limits.memory_bytes / 16 * 15)
    }

    fn open(&self, mut envelope: Value) -> Result<Value> {
        let Some(fault) = envelope.get_mut("Err") else {
            return Ok(envelope.get_mut("Ok").map(Value::take).unwrap_or_default());
        };
        match serde_json::from_value::<Fault>(fault.take()) {
            Ok(fault) if fault.code == "JS_MEMORY" && fault.message.is_empty() => {
                Err(self.out_of_memory())
            }
            Ok(fault) => Err(fault),
            Err(error) => Err(Fault::new("JS_INVALID_OUTPUT", error.to_string())),
        }
    }

    fn out_of_memory(&self) -> Fault {
        let limit = self.limits.memory_bytes >> 20;
        Fault::new(
            "JS_MEMORY",
            format!("the script ran out of memory, of which it has {limit} MiB"),
        )
        .hint("Look for something that grows without end, or work in smaller pieces.")
    }
}

fn stalled() -> Fault {
    Fault::new("JS_STALLED", "the script waits for a promise that nothing can settle")
        .hint("There are no timers or events here. Await only what the given functions return.")
}

fn default_export<'js>(
    ctx: &Ctx<'js>,
    name: &str,
    source: &str,
) -> rquickjs::Result<Function<'js>> {
    let (module, evaluated) = Module::declare(ctx.clone(), name, source)?.eval()?;
    evaluated.finish::<()>()?;
    module.get("default")
}
