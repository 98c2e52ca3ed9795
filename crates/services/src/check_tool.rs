//! Running a command for the harness: in the sandbox, through the tool pipeline, and with a deadline.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use kernel::world::{Policy, Program};
use kernel::{Effect, OrFault, Output, Result, Tool, ToolContext, World};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Running, ShellResult, Spill};

const KEPT_OUTPUT_BYTES: usize = 48_000;

/// For [`kernel::Agent::call_own_tool`]: the model is never offered it. Its value is a
/// [`ShellResult`].
pub struct CheckTool {
    pub world: Arc<dyn World>,
    pub spill: Arc<dyn Spill>,
    pub policy: Policy,
    pub env: Vec<(String, String)>,
    pub deadline: Duration,
}

#[derive(Deserialize, JsonSchema)]
pub struct CheckArgs {
    command: String,
    workdir: PathBuf,
}

impl Tool for CheckTool {
    const NAME: &str = "check";
    const DESCRIPTION: &str = "Run one of the project's checks.";
    type Args = CheckArgs;

    fn effect(&self, args: &CheckArgs) -> Effect {
        Effect::Shell { command: args.command.clone(), workdir: Some(args.workdir.clone()) }
    }

    async fn call(
        &self,
        cx: &ToolContext,
        CheckArgs { command, workdir }: CheckArgs,
    ) -> Result<Output> {
        let argv = vec!["bash".into(), "-c".into(), command];
        let cwd = cx.agent.resolve(&workdir);
        let program = Program { argv, cwd, env: self.env.clone(), stdin: Vec::new() };
        let process = self
            .world
            .spawn(&self.policy, program)
            .await
            .or_fault("SPAWN_FAILED", || "cannot start it".into())?;
        let mut running = Running::new(process, &self.spill, KEPT_OUTPUT_BYTES);
        let timed_out = tokio::time::timeout(self.deadline, running.exit()).await.is_err();
        // What a check leaves running would be in the way of its next run.
        running.kill();
        running.exit().await;
        let shell = ShellResult { timed_out, ..running.result() };
        Ok(Output::text(format!("[{}]", shell.ending())).with_value(shell))
    }
}

impl ShellResult {
    /// How the command ended, in a few words.
    pub fn ending(&self) -> String {
        match (self.exit_code, &self.signal) {
            _ if self.timed_out => "timed out".into(),
            (Some(code), _) => format!("exit code: {code}"),
            (None, Some(signal)) => format!("killed by signal: {signal}"),
            (None, None) => "not started".into(),
        }
    }
}
