//! `bash` with a directory and variables that carry over.

use kernel::{Agent, Effect, Fault, Output, Result, Tool, ToolContext};
use services::ShellResult;

use super::carried::{Carrier, State};
use super::{Bash, BashArgs};

pub(super) struct PersistentBash(pub(super) Bash);

impl Tool for PersistentBash {
    const NAME: &str = Bash::NAME;
    const DESCRIPTION: &str = "Run a command in bash, with no stdin. The directory and variables carry over between calls.";
    type Args = BashArgs;

    fn effect_for(&self, agent: &Agent, args: &BashArgs) -> Effect {
        let state = State::of(agent);
        let command = state.named_by(agent, &args.command) + &args.command;
        Effect::Shell { command, workdir: state.workdir(args.workdir.as_deref()) }
    }

    async fn call(&self, cx: &ToolContext, mut args: BashArgs) -> Result<Output> {
        if self.effect_for(&cx.agent, &args) != cx.call.effect {
            return Err(Fault::new("SHELL_MOVED", "the shell changed while this was checked")
                .hint("Nothing was run. Run it again."));
        }
        let (agent, before) = (&cx.agent, State::of(&cx.agent));
        let asked = args.workdir.take().filter(|folder| !folder.as_os_str().is_empty());
        args.workdir = before.workdir(asked.as_deref());
        // Whoever approves wider access sees only these. `PATH` could make the command another.
        let held = self.0.sandbox.policy(agent).mode;
        let is_escalated = args.escalation.sandbox_permissions.is_some_and(|mode| mode > held);
        let settings =
            if is_escalated { before.named_by(agent, &args.command) } else { before.settings() };

        let carrier = Carrier::new(settings);
        let mut output = match self.0.run(cx, args, Some(&carrier)).await {
            Err(fault) if fault.code.starts_with("SPAWN") && before.folder.is_some() => {
                let mut state = before;
                state.folder = None;
                state.keep(agent);
                return Err(fault.hint("Nothing was run. The shell is back in the workspace."));
            }
            output => output?,
        };
        let has_ended = output.value::<ShellResult>().is_some();
        match carrier.take().filter(|_| has_ended) {
            Some(mut after) => {
                if asked.is_some() {
                    after.folder.clone_from(&before.folder);
                }
                if is_escalated { after.over(before) } else { after }.keep(agent);
            }
            None => {
                if let Some(kernel::message::Part::Text(text)) = output.content.last_mut() {
                    text.push_str("\n[directory and variables stay as they were before this call]");
                }
            }
        }
        Ok(output)
    }
}
