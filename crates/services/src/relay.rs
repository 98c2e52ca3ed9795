//! Calls that hand another call's result to the model as it is, as `more_tools` does.

use std::collections::HashSet;

use kernel::{Output, Result, ToolContext};
use parking_lot::Mutex;
use serde_json::Value;

/// The ids of the model's own calls that are relaying one now.
#[derive(Default)]
struct Relays(Mutex<HashSet<String>>);

/// Calls a tool whose result will be that of `cx`'s call.
pub async fn relay(cx: &ToolContext, name: &str, arguments: &Value) -> Result<Output> {
    let relays = cx.agent.local::<Relays>();
    if is_shown(cx) {
        relays.0.lock().insert(cx.call.id.clone());
    }
    let output = cx.agent.call_tool(&cx.call.id, name, arguments, &cx.cancel).await;
    relays.0.lock().remove(&cx.call.id);
    output
}

/// Whether the model will see this call's result, which otherwise goes to a script or a plugin.
pub(crate) fn is_shown(cx: &ToolContext) -> bool {
    let is_relay = |parent: &String| cx.agent.local::<Relays>().0.lock().contains(parent);
    cx.call.parent.as_ref().is_none_or(is_relay)
}
