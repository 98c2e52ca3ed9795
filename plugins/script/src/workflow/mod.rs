//! `workflow`: a script that hands work to many agents.
//!
//! To resume one is to run its script again from the top. Agents that finished answer from the
//! session's journal.

mod events;
mod flow;
mod saved;

use std::collections::HashSet;
use std::sync::Arc;

use kernel::message::UserMessage;
use kernel::points::SessionStart;
use kernel::tool::invalid_arguments;
use kernel::{
    Agent, CancellationToken, Context, Effect, Fault, JobEnd, JobSpec, JobStatus, Output, Plugin,
    Result, Tool, ToolContext, need,
};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use services::{Agents, Answer};

use self::flow::Flow;
use self::saved::{Saved, how_to_go_on};

const MAX_SCRIPT_BYTES: usize = 1 << 20;
const MAX_NAME_BYTES: usize = 255;

pub(crate) struct WorkflowPlugin;

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    /// How many of a workflow's agents work at a time, within `subagent`'s own limit.
    max_concurrent_agents: u16,
    /// How often a script may call `agent`.
    max_total_agents: usize,
    /// How many items `parallel` and `pipeline` take.
    max_items_per_call: usize,
    /// How much of the returned value the model is shown.
    max_result_chars: usize,
    memory_mb: usize,
    stack_kb: usize,
    /// The script's own running time. Waiting for agents is free.
    compute_ms: u64,
    /// The time for a whole run.
    max_wall_ms: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            max_concurrent_agents: 8,
            max_total_agents: 1000,
            max_items_per_call: 4096,
            max_result_chars: 50_000,
            memory_mb: 128,
            stack_kb: 2048,
            compute_ms: 30_000,
            max_wall_ms: 24 * 3_600_000,
        }
    }
}

impl Plugin for WorkflowPlugin {
    const NAME: &str = "tool-workflow";
    const NEEDS: &[&str] = &[need::<dyn Agents>()];
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        ctx.on::<dyn SessionStart>(Arc::new(Self));
        ctx.tool(Workflow { ctx: ctx.clone(), agents: ctx.service()?, config })
    }
}

struct Workflow {
    ctx: Context,
    agents: Arc<dyn Agents>,
    config: Config,
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// Leave it out to go on with the unfinished workflow of this name.
    script: Option<String>,
    meta: Meta,
    #[serde(default)]
    #[schemars(with = "Option<Map<String, Value>>")]
    args: Value,
    /// Its result comes later, as a message.
    run_in_background: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
struct Meta {
    name: String,
    description: Option<String>,
}

impl Tool for Workflow {
    const NAME: &str = "workflow";
    const DESCRIPTION: &str = "Run a script that hands work to many agents.\n\
        It is the body of an async JavaScript function that returns JSON, with no files, network or timers. It has:\n\
        - agent(prompt, {label, phase, schema, provider, model, isolation: 'worktree'}): a fresh agent's last text, \
        or an object that fits the JSON Schema, or null if it failed\n\
        - parallel([() => …]) and pipeline(items, ...stages), a stage being (previous, item, index) => …: \
        both give an array, with null for an item that threw\n\
        - phase(title), log(message) and args";
    type Args = Args;

    fn effect(&self, _: &Args) -> Effect {
        Effect::Session
    }

    fn is_available(&self, agent: &Agent) -> bool {
        self.agents.may_delegate(agent)
    }

    async fn call(&self, cx: &ToolContext, args: Args) -> Result<Output> {
        let saved = open(&cx.agent, &args)?;
        let (name, claim) = (saved.name.clone(), Claim::new(&cx.agent, &saved.name)?);
        let (cancel, config, is_order) = (cx.cancel.child_token(), self.config, cx.call.is_order());
        let (id, agents) = (cx.call.id.clone(), self.agents.clone());
        let flow = Flow::new(id, saved, cx.agent.clone(), agents, config, &cancel);
        let work = async move {
            let _claim = claim;
            flow.play().await.map_err(|fault| failure(fault, &name, is_order))
        };
        if args.run_in_background.unwrap_or_default() {
            return self.start_job(cx, args.meta, cancel, work);
        }
        let finished = work.await?;
        if is_order {
            let value = &finished.value;
            let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
            cx.agent.emit(&Answer { text })?;
        }
        let output = Output::text(finished.render(config.max_result_chars));
        let Finished { agents, value, .. } = finished;
        Ok(output
            .with_value(json!({"runId": cx.call.id, "agentsStarted": agents, "result": value})))
    }
}

impl Workflow {
    fn start_job(
        &self,
        cx: &ToolContext,
        meta: Meta,
        cancel: CancellationToken,
        work: impl Future<Output = Result<Finished>> + Send + 'static,
    ) -> Result<Output> {
        let (owner, hold, max_chars) =
            (cx.agent.clone(), cx.agent.hold(), self.config.max_result_chars);
        let label = meta.description.unwrap_or(meta.name);
        let spec = JobSpec { kind: Self::NAME, label, owner: Some(owner.clone()) };
        let job = self.ctx.start_job(spec, |job| async move {
            let _hold = hold;
            let mut work = std::pin::pin!(work);
            let result = match job.cancellation().run_until_cancelled(&mut work).await {
                Some(result) => result,
                None => {
                    cancel.cancel();
                    work.await
                }
            };
            let (status, text) = match result {
                Ok(finished) => (JobStatus::Completed, finished.render(max_chars)),
                Err(fault) if cancel.is_cancelled() => (JobStatus::Killed, fault.report()),
                Err(fault) => (JobStatus::Failed, fault.report()),
            };
            job.write(text.as_bytes());
            if !cancel.is_cancelled() {
                owner.steer(UserMessage::news(WorkflowPlugin::NAME, text))?;
            }
            // The owner needs no second notice.
            job.cancellation().cancel();
            Ok(JobEnd { status, detail: None })
        })?;
        let value = json!({"kind": "background", "jobId": job.id()});
        Ok(Output::text(format!("started background job {}", job.id())).with_value(value))
    }
}

/// What is given, and for the rest what an unfinished workflow of that name had.
fn open(agent: &Agent, Args { script, meta, args, .. }: &Args) -> Result<Saved> {
    let name = meta.name.trim().to_owned();
    if name.is_empty() || name.len() > MAX_NAME_BYTES {
        return Err(invalid_arguments("`meta.name` must be a short name"));
    }
    let (old_script, old_args) = Saved::of(agent, &name).map(|it| (it.script, it.args)).unzip();
    let script = script.clone().filter(|script| !script.trim().is_empty()).or(old_script);
    let script = script.ok_or_else(|| {
        invalid_arguments(format_args!("there is no script, and no unfinished workflow {name:?}"))
    })?;
    if script.len() > MAX_SCRIPT_BYTES {
        return Err(
            invalid_arguments("the script is larger than 1 MiB").hint("Pass data as `args`.")
        );
    }
    let args = if args.is_null() { old_args.unwrap_or_default() } else { args.clone() };
    Ok(Saved { name, script, args })
}

fn failure(fault: Fault, name: &str, is_order: bool) -> Fault {
    let way_on = if is_order {
        "With --continue, no agent that finished is rerun.".into()
    } else {
        how_to_go_on(name)
    };
    let hint = fault.hint.map_or(way_on.clone(), |hint| format!("{hint} {way_on}"));
    Fault::new(fault.code, format!("workflow run failed: {}", fault.message)).hint(hint)
}

/// Two runs of one name would share a journal.
struct Claim(Arc<Claims>, String);

#[derive(Default)]
struct Claims(Mutex<HashSet<String>>);

impl Claim {
    fn new(agent: &Agent, name: &str) -> Result<Self> {
        let claims = agent.local::<Claims>();
        if !claims.0.lock().insert(name.into()) {
            return Err(Fault::new("BUSY", format!("workflow {name:?} is running already"))
                .hint("Wait for it, or give this one another name."));
        }
        Ok(Self(claims, name.into()))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.0.lock().remove(&self.1);
    }
}

struct Finished {
    name: String,
    agents: usize,
    /// Why the first few nulls are null.
    troubles: Vec<String>,
    value: Value,
}

impl Finished {
    fn render(&self, max_chars: usize) -> String {
        let Self { name, agents, troubles, value } = self;
        // Indenting could make a deep value many times larger.
        let mut json = value.to_string();
        if json.len() <= max_chars {
            json = Some(format!("{value:#}")).filter(|it| it.len() <= max_chars).unwrap_or(json);
        }
        if let Some((cut, _)) = json.char_indices().nth(max_chars) {
            json = format!("{}\n… [truncated: {} more bytes]", &json[..cut], json.len() - cut);
        }
        let plural = if *agents == 1 { "" } else { "s" };
        let text =
            format!("workflow {name:?} completed ({agents} agent{plural}).\nReturn value:\n{json}");
        troubles.iter().fold(text, |text, trouble| format!("{text}\n[{trouble}]"))
    }
}
