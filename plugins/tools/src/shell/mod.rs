//! The `bash` tool. A command that is slow, or leaves something running, goes on as a job.

mod carried;
mod denial;
mod persistent;
mod unfinished;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use kernel::points::TurnStopping;
use kernel::tool::invalid_arguments;
use kernel::world::{Exit, Policy, Program, WorldError};
use kernel::{
    Agent, Context, Effect, Fault, Job, JobSpec, Output, Plugin, Result, Tool, ToolContext, World,
    need,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use services::{Escalation, Running, Sandbox, ShellResult, Spill, Stream};

use self::carried::Carrier;
use self::denial::Denials;
use crate::unread::Unread;

/// Linux refuses a longer argument.
const MAX_COMMAND_BYTES: usize = 128 * 1024 - 1;

pub(crate) struct ShellPlugin;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    /// How long a command runs before it becomes a background job.
    timeout_ms: u64,
    /// The longest that the model may ask for instead.
    max_timeout_ms: u64,
    /// How much of each output stream the model is shown.
    max_output_bytes: usize,
    /// Turn it off where the model has no job tools: a slow command is then killed.
    jobs: bool,
    /// Whether the directory and variables carry over between calls.
    persistent: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            timeout_ms: 60_000,
            max_timeout_ms: 600_000,
            max_output_bytes: 24_000,
            jobs: true,
            persistent: false,
        }
    }
}

impl Plugin for ShellPlugin {
    const NAME: &str = "bash-sandbox";
    const NEEDS: &[&str] = &[need::<dyn World>(), need::<dyn Sandbox>(), need::<dyn Spill>()];
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        let (world, sandbox, spill) = (ctx.service()?, ctx.service()?, ctx.service()?);
        ctx.on::<dyn TurnStopping>(Arc::new(unfinished::Reminder));
        let bash = Bash { ctx: ctx.clone(), world, sandbox, spill, config };
        if bash.config.persistent {
            ctx.tool(persistent::PersistentBash(bash))
        } else {
            ctx.tool(bash)
        }
    }
}

struct Bash {
    ctx: Context,
    world: Arc<dyn World>,
    sandbox: Arc<dyn Sandbox>,
    spill: Arc<dyn Spill>,
    config: Config,
}

#[derive(Deserialize, JsonSchema)]
struct BashArgs {
    command: String,
    /// A few words on what it is for.
    #[expect(dead_code, reason = "fronts read it from the log")]
    description: Option<String>,
    /// How long to wait before it becomes a background job.
    #[serde(rename = "timeoutMs")]
    timeout_ms: Option<f64>,
    workdir: Option<PathBuf>,
    /// Start it as a job and return at once.
    run_in_background: Option<bool>,
    #[serde(flatten)]
    escalation: Escalation,
}

impl Tool for Bash {
    const NAME: &str = "bash";
    const DESCRIPTION: &str =
        "Run a command in a new bash, with no stdin. Directory and variables do not carry over.";
    type Args = BashArgs;

    fn effect(&self, args: &BashArgs) -> Effect {
        Effect::Shell { command: args.command.clone(), workdir: args.workdir.clone() }
    }

    async fn call(&self, cx: &ToolContext, args: BashArgs) -> Result<Output> {
        self.run(cx, args, None).await
    }
}

impl Bash {
    async fn run(
        &self,
        cx: &ToolContext,
        args: BashArgs,
        carrier: Option<&Carrier>,
    ) -> Result<Output> {
        check_command(&args.command)?;
        let policy = self.sandbox.policy_for(cx, &args.escalation).await?;
        let cwd = cx.agent.resolve(&args.workdir.unwrap_or_default());
        let in_background = self.config.jobs && args.run_in_background.unwrap_or_default();
        if in_background {
            cx.agent.check_room_for_job()?;
        }
        let mut running = self.start(cx, &policy, &args.command, cwd.clone(), carrier).await?;
        let (world, sandbox) = (self.world.clone(), self.sandbox.clone());
        let denials =
            Denials { world, sandbox, cx: cx.clone(), policy, cwd, command: args.command };
        if in_background {
            let job = self.adopt(running, denials)?;
            return Ok(as_job(format!("started background job {}", job.id()), &job));
        }

        let asked = args.timeout_ms.filter(|ms| *ms >= 1.0).map(|ms| ms as u64);
        let timeout_ms = asked.unwrap_or(self.config.timeout_ms).min(self.config.max_timeout_ms);
        let waited = tokio::time::timeout(Duration::from_millis(timeout_ms), running.exit());
        let timed_out =
            cx.cancel.run_until_cancelled(waited).await.is_some_and(|exit| exit.is_err());
        if timed_out && self.config.jobs && cx.agent.check_room_for_job().is_ok() {
            let result = running.result();
            let shown = render(&result, running.admit(cx, &denials.command).await, []);
            let job = self.adopt(running, denials)?;
            unfinished::note(&cx.agent, &job);
            let moved = format!(
                "[still running after {timeout_ms}ms; moved to background job {}]",
                job.id()
            );
            return Ok(as_job(format!("{shown}\n{moved}"), &job));
        }
        if timed_out || cx.cancel.is_cancelled() {
            running.kill();
        }
        let exit = running.exit().await;
        let lingers = running.lingers().await;
        let mut result =
            ShellResult { timed_out, aborted: cx.cancel.is_cancelled(), ..running.result() };

        let admitted = running.admit(cx, &denials.command).await;
        let mut notes = denials.notes(&mut result).await;
        if lingers
            && let Ok(job) = self.adopt(running, denials)
            && self.config.jobs
        {
            notes.push(format!(
                "[it left something running; later output goes to job {}]",
                job.id()
            ));
        }
        notes.extend(timed_out.then(|| format!("[timed out after {timeout_ms}ms]")));
        notes.extend(match exit {
            Exit::Code(0) => None,
            Exit::Code(code) => Some(format!("[exit code: {code}]")),
            Exit::Signal(signal) => Some(format!("[killed by signal: {signal}]")),
        });
        Ok(Output::text(render(&result, admitted, notes)).with_value(result))
    }

    async fn start(
        &self,
        cx: &ToolContext,
        policy: &Policy,
        command: &str,
        cwd: PathBuf,
        carrier: Option<&Carrier>,
    ) -> Result<Running> {
        let mut program = Program {
            argv: vec!["bash".into(), "-c".into(), command.into()],
            cwd: cwd.clone(),
            env: environment(&cx.agent).collect(),
            stdin: Vec::new(),
        };
        if let Some(carrier) = carrier {
            carrier.prepare(&mut program, command);
        }
        let shown = services::Window::bound(&cx.agent, self.config.max_output_bytes);
        match self.world.spawn(policy, program).await {
            Ok(mut process) => {
                if let Some(carrier) = carrier {
                    process = carrier.listen(process);
                }
                let running = Running::new(process, &self.spill, shown);
                Ok(if services::admission(cx).is_some() { running.sifting() } else { running })
            }
            Err(WorldError::Unavailable(fault)) => Err(fault),
            Err(error) => Err(Fault::new(
                "SPAWN_FAILED",
                format!("cannot start bash in {}: {error}", cwd.display()),
            )),
        }
    }

    fn adopt(&self, running: Running, denials: Denials) -> Result<Job> {
        let agent = denials.cx.agent.clone();
        let owner = Some(agent.clone());
        let unread = services::admission(&denials.cx).map(|_| Unread::new(self.spill.clone()));
        let copy = unread.clone();
        let spec = JobSpec { kind: Self::NAME, label: denials.command.clone(), owner };
        let job = self.ctx.start_job(spec, async move |job| {
            let write = |bytes: &[u8]| {
                job.write(bytes);
                copy.iter().for_each(|unread| unread.write(bytes));
            };
            let (end, mut result) = running.serve(&job, &write).await;
            let markers = result.stdout.marker().into_iter().chain(result.stderr.marker());
            markers
                .chain(denials.notes(&mut result).await)
                .for_each(|note| write(format!("\n{note}").as_bytes()));
            Ok(end)
        })?;
        if let Some(unread) = unread {
            Unread::follow(&agent, &job, unread);
        }
        Ok(job)
    }
}

/// What the model's commands get besides the world's own variables.
pub(crate) fn environment(agent: &Agent) -> impl Iterator<Item = (String, String)> {
    let env =
        [("DSH_SHELL", "1"), ("DSH_SESSION_ID", agent.id()), ("JACKLINE_SESSION_ID", agent.id())];
    env.map(|(name, value)| (name.into(), value.into()))
        .into_iter()
        .chain(services::worktree_env(agent))
}

pub(crate) fn check_command(command: &str) -> Result<()> {
    if command.trim().is_empty() || command.contains('\0') {
        return Err(invalid_arguments("`command` must be text, and not blank"));
    }
    if command.len() > MAX_COMMAND_BYTES {
        return Err(invalid_arguments("`command` is longer than 128 KiB")
            .hint("Write it to a file and run that."));
    }
    Ok(())
}

fn as_job(text: String, job: &Job) -> Output {
    Output::text(text).with_value(json!({"kind": "background", "jobId": job.id()}))
}

fn render(
    result: &ShellResult,
    admitted: [Option<String>; 2],
    notes: impl IntoIterator<Item = String>,
) -> String {
    let [stdout, stderr] =
        admitted.map(|text| text.map(|text| Stream { text, ..Stream::default() }));
    let stdout = stdout.as_ref().unwrap_or(&result.stdout);
    let stderr = stderr.as_ref().unwrap_or(&result.stderr);
    let mut text = stdout.text.clone();
    let mut add_line = |line: &str| {
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        text.push_str(line);
    };
    if !stderr.text.is_empty() {
        add_line("[stderr]");
        add_line(&stderr.text);
    } else if stdout.text.is_empty() {
        add_line("(no output)");
    }
    stdout
        .marker()
        .into_iter()
        .chain(stderr.marker())
        .chain(notes)
        .for_each(|note| add_line(&note));
    text
}
