//! The model's view of its background jobs.

use std::time::Duration;

use kernel::{Context, Effect, Fault, Job, NoConfig, Output, Plugin, Result, Tool, ToolContext};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::unread::Unread;

const DEFAULT_WAIT_MS: f64 = 30_000.0;
const MAX_WAIT_MS: f64 = 600_000.0;
const MAX_LABEL_CHARS: usize = 200;

pub(crate) struct JobsPlugin;

impl Plugin for JobsPlugin {
    const NAME: &str = "tool-jobs";
    type Config = NoConfig;

    async fn apply(&self, ctx: &Context, _: NoConfig) -> Result<()> {
        ctx.tool(JobOutput)?;
        ctx.tool(JobList)?;
        ctx.tool(JobKill)
    }
}

struct JobOutput;

#[derive(Deserialize, JsonSchema)]
struct OutputArgs {
    job_id: String,
    /// Wait for the job to end first.
    wait: Option<bool>,
    /// The longest wait; 30000 by default.
    timeout_ms: Option<f64>,
}

impl Tool for JobOutput {
    const NAME: &str = "job_output";
    const DESCRIPTION: &str = "Get a background job's new output and its status.";
    type Args = OutputArgs;

    fn effect(&self, _: &OutputArgs) -> Effect {
        Effect::Session
    }

    async fn call(&self, cx: &ToolContext, args: OutputArgs) -> Result<Output> {
        let job = find(cx, &args.job_id)?;
        if args.wait.unwrap_or_default() {
            let limit = args.timeout_ms.unwrap_or(DEFAULT_WAIT_MS).clamp(0.0, MAX_WAIT_MS);
            let wait = tokio::time::timeout(Duration::from_millis(limit as u64), job.finished());
            cx.cancel.run_until_cancelled(wait).await;
        }
        let (text, dropped) = job.take_output();
        // The job may end while a judge is asked, with output that is not in this read.
        let (status, described) = (job.summary(), describe(&job));
        let admitted = Unread::admit(cx, &job).await;
        let gap = if dropped > 0 && admitted.is_none() {
            format!("[… {dropped} bytes omitted …]\n")
        } else {
            String::new()
        };
        let shown = if let Some(admitted) = &admitted {
            admitted
        } else if text.is_empty() {
            "(no new output)"
        } else {
            text.strip_suffix('\n').unwrap_or(&text)
        };
        let output = Output::text(format!("{gap}{shown}\n[status: {status}]"));
        Ok(output.with_value(json!({"text": text, "job": described})))
    }
}

struct JobList;

#[derive(Deserialize, JsonSchema)]
struct ListArgs {}

impl Tool for JobList {
    const NAME: &str = "job_list";
    const DESCRIPTION: &str = "List background jobs.";
    type Args = ListArgs;

    fn effect(&self, _: &ListArgs) -> Effect {
        Effect::Read
    }

    async fn call(&self, cx: &ToolContext, _: ListArgs) -> Result<Output> {
        let jobs = cx.agent.jobs();
        let line = |job: &Job| {
            format!("{} [{}] {} — {}", job.id(), job.spec().kind, job.status(), label(job))
        };
        let text = jobs.iter().map(line).collect::<Vec<_>>().join("\n");
        let output =
            Output::text(if jobs.is_empty() { "(no background jobs)".into() } else { text });
        Ok(output.with_value(jobs.iter().map(describe).collect::<Value>()))
    }
}

struct JobKill;

#[derive(Deserialize, JsonSchema)]
struct KillArgs {
    job_id: String,
    #[expect(dead_code, reason = "it is for whoever reads the log")]
    reason: Option<String>,
}

impl Tool for JobKill {
    const NAME: &str = "job_kill";
    const DESCRIPTION: &str = "Stop a background job and all that it started.";
    type Args = KillArgs;

    fn effect(&self, _: &KillArgs) -> Effect {
        Effect::Session
    }

    async fn call(&self, cx: &ToolContext, args: KillArgs) -> Result<Output> {
        let job = find(cx, &args.job_id)?;
        let (outcome, text) = if job.is_live() {
            job.cancellation().cancel();
            ("cancellation-requested", format!("requested cancellation of job {}", job.id()))
        } else {
            (
                "already-finished",
                format!("job {} had already finished [status: {}]", job.id(), job.summary()),
            )
        };
        Ok(Output::text(text).with_value(json!({"outcome": outcome, "job": describe(&job)})))
    }
}

fn find(cx: &ToolContext, id: &str) -> Result<Job> {
    cx.agent.jobs().into_iter().find(|job| job.id() == id).ok_or_else(|| {
        Fault::new("UNKNOWN_JOB", format!("unknown job {id:?}"))
            .hint("job_list shows your jobs. They do not outlive the run that started them.")
    })
}

pub(crate) fn label(job: &Job) -> String {
    job.spec().label.chars().take(MAX_LABEL_CHARS).collect::<String>().replace('\n', " ")
}

fn describe(job: &Job) -> Value {
    json!({"id": job.id(), "kind": job.spec().kind, "label": label(job), "status": job.status().to_string()})
}
