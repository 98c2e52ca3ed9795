//! What takes the place of a plugin whose text is not trusted. It may have been a guard, so no agent
//! works without it; but `jackline diff` and `jackline undo` still do, and can bring it back.

use std::sync::Arc;

use kernel::message::UserMessage;
use kernel::points::{Guard, PreStep, StepDecision};
use kernel::{Agent, Context, Fault, Result, ToolContext, async_trait};

use super::CODE;

pub(super) struct Untrusted(Fault);

impl Untrusted {
    pub(super) fn stand_in(ctx: &Context, file: &str) -> Result<()> {
        let message = format!("the plugin {file} is not trusted as it is now");
        let hint = format!("Read it and run `jackline trust`, or disable the row `{}`.", ctx.id());
        let refusal = Fault::new(CODE, message).hint(hint);
        // In the middle of a run, failing keeps the trusted version in force.
        if !ctx.kernel().agents().is_empty() {
            return Err(refusal);
        }
        let stand_in = Arc::new(Self(refusal));
        ctx.on::<dyn PreStep>(stand_in.clone());
        ctx.on::<dyn Guard>(stand_in);
        Ok(())
    }
}

#[async_trait]
impl PreStep for Untrusted {
    async fn decide(&self, _: &Agent, _: &[UserMessage]) -> Result<StepDecision> {
        Err(self.0.clone())
    }
}

impl Guard for Untrusted {
    fn check(&self, _: &ToolContext) -> Result<()> {
        Err(self.0.clone())
    }
}
