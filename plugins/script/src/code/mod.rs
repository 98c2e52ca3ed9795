//! Code Mode: `run_code`, with which the model calls its tools from a script.
//!
//! Row `tools` says whether it is on, and what else the model may call.

mod calls;
mod declare;

use std::sync::Arc;
use std::time::Duration;

use kernel::message::{Part, UserMessage};
use kernel::points::{AroundExecute, PreStep, StepDecision};
use kernel::tool::DynTool;
use kernel::{
    Agent, Context, Effect, Entry, Fault, Output, Plugin, Result, Tool, ToolContext, async_trait,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use services::{Capture, ToolMode};

use self::calls::{Api, BeforeGates, Calls, Gathered};
use crate::run::limits;

/// After the sections that say how to work.
const SECTION_ORDER: i32 = 1000;

pub(crate) struct CodeRuntime;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    /// The script's own running time. Waiting for tools is free.
    compute_ms: u64,
    /// The time for a whole run.
    max_wall_ms: u64,
    #[serde(alias = "maxOldGenerationSizeMb")]
    memory_mb: usize,
    stack_kb: usize,
    /// For the logs and the returned value together.
    max_output_bytes: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            compute_ms: 60_000,
            max_wall_ms: 600_000,
            memory_mb: 512,
            stack_kb: 2048,
            max_output_bytes: 64 << 20,
        }
    }
}

impl Plugin for CodeRuntime {
    const NAME: &str = "code-runtime";
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        ctx.section(SECTION_ORDER, |agent| match mode(agent) {
            ToolMode::Native => String::new(),
            _ => declare::section(callable(agent).iter().map(|tool| tool.spec())),
        });
        ctx.on::<dyn PreStep>(Arc::new(Self));
        ctx.on::<dyn AroundExecute>(Arc::new(BeforeGates));
        ctx.tool(RunCode(config))
    }
}

/// Declares the tools that arrived after the prompt was frozen.
#[async_trait]
impl PreStep for CodeRuntime {
    async fn decide(&self, agent: &Agent, _: &[UserMessage]) -> Result<StepDecision> {
        if !mode(agent).is_code_only() {
            return Ok(StepDecision::Enter);
        }
        let (prompt, mut tools) = (agent.prompt().await?, callable(agent));
        tools.retain(|tool| !prompt.system.contains(&declare::opening(tool.name())));
        if tools.is_empty() {
            return Ok(StepDecision::Enter);
        }
        let members: String = tools.iter().map(|tool| declare::member(&tool.spec())).collect();
        Ok(agent.keep_informed(Self::NAME, &format!("In run_code, `tools` also has:\n{members}")))
    }
}

fn mode(agent: &Agent) -> ToolMode {
    agent.kernel().service::<ToolMode>().map_or(ToolMode::Native, |mode| *mode)
}

fn callable(agent: &Agent) -> Vec<Arc<Entry<dyn DynTool>>> {
    let mut tools = agent.kernel().all::<dyn DynTool>().to_vec();
    tools.retain(|tool| {
        !ToolMode::is_direct(tool.name()) && tool.name() != "more_tools" && tool.is_available(agent)
    });
    tools.sort_by(|a, b| a.name().cmp(b.name()));
    tools
}

struct RunCode(Config);

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// The body of an async function.
    code: String,
    /// A few words.
    #[serde(rename = "description")]
    _description: Option<String>,
    #[serde(rename = "timeoutMs")]
    timeout_ms: Option<f64>,
}

impl Tool for RunCode {
    const NAME: &str = ToolMode::RUN_CODE;
    const DESCRIPTION: &str = "Run TypeScript that calls tools, as in `await tools.read({file_path})`. \
        You get what it logs and returns.";
    type Args = Args;

    fn effect(&self, _: &Args) -> Effect {
        Effect::Session
    }

    /// A session keeps the tools that it began with.
    fn is_available(&self, agent: &Agent) -> bool {
        mode(agent) != ToolMode::Native
            || agent.state(|state| {
                state.prompt.iter().flat_map(|it| &it.tools).any(|tool| tool.name == Self::NAME)
            })
    }

    async fn call(&self, cx: &ToolContext, args: Args) -> Result<Output> {
        let calls = Calls::new(cx, self.0.max_output_bytes);
        let shows_content = SHOWING_CALLS.iter().any(|call| args.code.contains(call));
        let result = self.play(cx, &calls, args).await;
        let gathered = std::mem::take(&mut *calls.gathered.lock());
        let admitted = if shows_content { None } else { admit(cx, &gathered.logs).await };
        Ok(render(result, gathered, admitted))
    }
}

impl RunCode {
    async fn play(
        &self,
        cx: &ToolContext,
        calls: &Arc<Calls>,
        args: Args,
    ) -> Result<Option<Value>> {
        let Self(config) = self;
        let body = syntax::strip_types(&args.code).map_err(|it| Fault::new("JS_EXCEPTION", it))?;
        let asked = args.timeout_ms.filter(|ms| *ms >= 1.0).map_or(u64::MAX, |ms| ms as u64);
        let bounds = (
            limits(config.memory_mb, config.stack_kb, config.compute_ms),
            Duration::from_millis(asked.min(config.max_wall_ms)),
        );
        let names = callable(&cx.agent).iter().map(|tool| tool.name()).collect();
        let (host, arguments) = (Arc::new(Api(calls.clone())), vec![body.into(), names]);
        let mut ending =
            calls.run.play(include_str!("prelude.mjs"), host, bounds, arguments).await?;
        let result = ending.get_mut("result").map(Value::take);
        calls.count_output(result.as_ref().map_or(0, |value| value.to_string().len()))?;
        Ok(result)
    }
}

/// A script that makes one of these may be logging what it read, which is never filtered.
const SHOWING_CALLS: [&str; 3] = ["tools.read(", "tools.grep(", "tools.glob("];

/// What stands for the logged lines, if they are a long log.
async fn admit(cx: &ToolContext, logs: &[String]) -> Option<String> {
    let text = logs.join("\n");
    let mut capture = Capture::new(cx.agent.kernel().service().ok()?, text.len()).sifting();
    capture.write(text.as_bytes());
    let [admitted] = services::admit(cx, None, false, [&mut capture]).await;
    admitted
}

fn render(result: Result<Option<Value>>, gathered: Gathered, admitted: Option<String>) -> Output {
    let Gathered { logs, mut notes, images, ends_turn, unfinished, .. } = gathered;
    if unfinished > 0 {
        notes.push(format!("[tool calls that were cancelled when the script ended: {unfinished}]"));
    }
    let shown = admitted.as_ref().map_or(&logs[..], std::slice::from_ref);
    let mut output = match result {
        Ok(result) => {
            let returned =
                result.as_ref().map(|it| it.as_str().map_or_else(|| it.to_string(), Into::into));
            let text =
                shown.iter().chain(&returned).map(String::as_str).collect::<Vec<_>>().join("\n");
            Output::text(if text.is_empty() { "(no output)".into() } else { text })
                .with_value(json!({"logs": logs, "result": result}))
        }
        Err(fault) => {
            let message = format!("code run failed ({}): {}", kind(&fault), fault.message);
            if !logs.is_empty() {
                notes.insert(0, format!("Logs:\n{}", shown.join("\n")));
            }
            Fault { code: "CODE_RUN_FAILED".into(), message, ..fault }.into()
        }
    };
    if let Some(Part::Text(text)) = output.content.first_mut() {
        notes.iter().for_each(|note| text.extend(["\n", note]));
    }
    output.content.extend(images);
    output.ends_turn = ends_turn;
    output
}

/// dsh's name for a failure.
fn kind(fault: &Fault) -> &'static str {
    match &*fault.code {
        "JS_EXCEPTION" | "JS_STACK" => "exception",
        "JS_TIMEOUT" | "JS_STALLED" => "timeout",
        "JS_INVALID_OUTPUT" => "invalid-output",
        "OUTPUT_LIMIT" => "output-limit",
        "ABORTED" => "abort",
        _ => "worker-exit",
    }
}
