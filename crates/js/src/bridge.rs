//! The native functions behind `host`. Values cross as JSON text, and results as `{Ok}` or `{Err}`.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::{Arc, mpsc};

use futures_util::FutureExt;
use kernel::{CancellationToken, Fault, OrFault, Result};
use rquickjs::context::EvalOptions;
use rquickjs::{Array, Ctx, Function, Module, Object};
use serde_json::{Value, json};

use crate::engine::Message;
use crate::meter::was_short_of_memory;
use crate::{Host, Limits};

const MAX_VALUE_BYTES: usize = 64 << 20;
/// About what a host call holds beside its arguments.
const REQUEST_BYTES: usize = 4096;

pub(crate) struct Bridge {
    pub(crate) host: Arc<dyn Host>,
    pub(crate) runtime: Option<tokio::runtime::Handle>,
    pub(crate) inbox: mpsc::Sender<Message>,
    pub(crate) ended: CancellationToken,
    pub(crate) limits: Limits,
}

/// The host calls that are under way. They count against the memory limit, on their own.
#[derive(Default)]
pub(crate) struct Requests {
    /// The call for which JavaScript is running now.
    pub(crate) cause: Cell<u64>,
    /// The cause and the weight of each.
    open: RefCell<HashMap<u32, (u64, usize)>>,
    weight: Cell<usize>,
}

impl Requests {
    /// Returns its cause.
    pub(crate) fn close(&self, id: u32) -> u64 {
        let (cause, weight) = self.open.borrow_mut().remove(&id).unwrap_or_default();
        self.weight.set(self.weight.get() - weight);
        cause
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.open.borrow().is_empty()
    }
}

impl Bridge {
    pub(crate) fn natives<'js>(
        self,
        ctx: &Ctx<'js>,
        requests: Rc<Requests>,
    ) -> rquickjs::Result<Object<'js>> {
        let (host, memory) = (self.host.clone(), self.limits.memory_bytes);
        let was_short = move |ctx: Ctx<'js>| was_short_of_memory(&ctx, memory);
        let now = move |name: String, arguments: String| {
            json!(decode_list(&arguments).and_then(|it| host.now(&name, it))).to_string()
        };
        let begin = move |id: u32, name: String, arguments: String| {
            json!(self.begin(&requests, id, &name, &arguments)).to_string()
        };
        let natives = Object::new(ctx.clone())?;
        natives.set("now", Function::new(ctx.clone(), now)?)?;
        natives.set("begin", Function::new(ctx.clone(), begin)?)?;
        natives.set("load", Function::new(ctx.clone(), load)?)?;
        natives.set("evaluate", Function::new(ctx.clone(), evaluate)?)?;
        natives.set("wasShortOfMemory", Function::new(ctx.clone(), was_short)?)?;
        Ok(natives)
    }

    fn begin(&self, requests: &Requests, id: u32, name: &str, arguments: &str) -> Result<()> {
        let runtime = self.runtime.as_ref();
        let runtime = runtime.ok_or(Fault::new("JS_UNAVAILABLE", "nothing can be awaited here"))?;
        let weight = weigh(arguments) + REQUEST_BYTES;
        if requests.weight.get() + weight > self.limits.memory_bytes {
            return Err(Fault::new("JS_MEMORY", "too many calls are under way")
                .hint("Await some before starting more."));
        }
        let work = self.host.call(name, decode_list(arguments)?);
        requests.open.borrow_mut().insert(id, (requests.cause.get(), weight));
        requests.weight.set(requests.weight.get() + weight);
        let (inbox, ended) = (self.inbox.clone(), self.ended.clone());
        runtime.spawn(ended.run_until_cancelled_owned(async move {
            let result = std::panic::AssertUnwindSafe(work).catch_unwind().await;
            let result = result.unwrap_or_else(|_| Err(Fault::new("PANIC", "the host failed")));
            let _ = inbox.send(Message::Settle { id, result });
        }));
        Ok(())
    }
}

/// Gives the module's namespace, and a promise that it has been evaluated.
fn load<'js>(ctx: Ctx<'js>, name: String, source: String) -> rquickjs::Result<Array<'js>> {
    let (module, evaluated) = Module::declare(ctx.clone(), name, source)?.eval()?;
    let pair = Array::new(ctx)?;
    pair.set(0, module.namespace()?)?;
    pair.set(1, evaluated)?;
    Ok(pair)
}

fn evaluate<'js>(ctx: Ctx<'js>, name: String, source: String) -> rquickjs::Result<Function<'js>> {
    let mut options = EvalOptions::default();
    (options.strict, options.filename) = (false, Some(name));
    ctx.eval_with_options(source, options)
}

/// About how much memory the text takes once it is parsed.
fn weigh(json: &str) -> usize {
    json.len() + json.bytes().filter(|byte| b",[{".contains(byte)).count() * size_of::<Value>()
}

pub(crate) fn decode(json: &str) -> Result<Value> {
    if weigh(json) > MAX_VALUE_BYTES {
        let message = format!("the value takes more than {} MiB", MAX_VALUE_BYTES >> 20);
        return Err(Fault::new("JS_INVALID_OUTPUT", message).hint("Pass on only what is needed."));
    }
    serde_json::from_str(json).or_fault("JS_INVALID_OUTPUT", || "the value cannot be read".into())
}

fn decode_list(json: &str) -> Result<Vec<Value>> {
    match decode(json)? {
        Value::Array(values) => Ok(values),
        _ => Err(Fault::new("JS_INVALID_OUTPUT", "the arguments are not a list")),
    }
}
