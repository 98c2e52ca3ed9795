//! Keeps the model from changing the files that hooks are read from, by whatever tool.
//!
//! Only a change made during a call is put back, because the host that owns these files may be
//! running too. Any other change to a project's file voids its trust.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernel::message::Part;
use kernel::points::{AroundExecute, NextExecute};
use kernel::world::{Mode, Policy};
use kernel::{Context, Fault, OrFault, Output, Result, ToolContext, World, async_trait};
use rust_i18n::t;
use services::Sandbox;

use crate::runner::Runner;

const CODE: &str = "PROTECTED_FILE";

struct Protector {
    world: Arc<dyn World>,
    sandbox: Arc<dyn Sandbox>,
    files: Vec<PathBuf>,
}

pub(super) fn register(ctx: &Context, runner: &Runner, files: Vec<PathBuf>) {
    let (world, sandbox) = (runner.world.clone(), runner.sandbox.clone());
    let protector = Arc::new(Protector { world, sandbox, files });
    ctx.register::<dyn services::Protection>(protector.clone());
    ctx.on::<dyn AroundExecute>(protector);
}

pub(super) fn how_to_permit(cx: &ToolContext) -> String {
    let flag = services::allow_flag(&cx.subject());
    format!("The user can permit it with `{flag}`. Go on without it, or say that you need it.")
}

impl Protector {
    async fn read(&self, policy: &Policy, path: &Path) -> Option<Vec<u8>> {
        // Settings are refused beyond 1 MiB.
        Some(self.world.read(policy, path, 0, 2 << 20).await.ok()?.bytes)
    }
}

#[async_trait]
impl services::Protection for Protector {
    async fn places(&self, _: &kernel::Agent) -> Vec<PathBuf> {
        self.files.clone()
    }
}

#[async_trait]
impl AroundExecute for Protector {
    async fn execute(&self, cx: &ToolContext, next: NextExecute<'_>) -> Result<Output> {
        if !cx.call.effect.is_external() {
            return next.run(cx).await;
        }
        let policy = self.sandbox.policy(&cx.agent);
        let policy = Policy { mode: policy.mode.max(Mode::WorkspaceWrite), ..policy };
        let mut watched = Vec::new();
        for path in &self.files {
            // What tools cannot write, only the user changes.
            if self.world.may_write(&policy, path.parent().unwrap_or(path)).await {
                watched.push((path, self.read(&policy, path).await));
            }
        }
        let mut outcome = next.run(cx).await;
        for (path, before) in watched {
            if self.read(&policy, path).await == before {
                continue;
            }
            let file = path.display();
            let concern = Fault::new(CODE, format!("this call changed {file}, which sets hooks"));
            let Err(refusal) = cx.ask(concern.hint(how_to_permit(cx))).await else { continue };
            let restored = match before {
                Some(bytes) => self.world.write(&policy, path, bytes).await.map(drop),
                None => self.world.put(&policy, path, None).await,
            };
            restored
                .or_fault(CODE, || format!("{file} was changed, and cannot be put back"))
                .inspect_err(|fault| cx.agent.root().stop(&fault.message))?;
            cx.agent.kernel().notice(&t!("hook.put_back", file = file));
            let Fault { message, hint, .. } = refusal;
            let mut output = outcome.unwrap_or_else(Output::from);
            output.content.push(Part::Text(format!(
                "[protected: {message} That change was put back. {}]",
                hint.unwrap_or_default()
            )));
            outcome = Ok(output);
        }
        outcome
    }
}
