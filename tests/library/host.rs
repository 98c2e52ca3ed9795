use std::sync::Arc;

use kernel::{
    Agent, Command, Context, Fault, JobEnd, JobSpec, JobStatus, NoConfig, Plugin, Result, Service,
    Store, async_trait, need,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use testkit::assert_contains;

use super::{Bench, Trace, row};

struct Greeting(String);

impl Service for Greeting {
    const NAME: &str = "greeting";
}

struct Provider(Trace);

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct ProviderConfig {
    greeting_text: String,
}

impl Plugin for Provider {
    const NAME: &str = "provider";
    type Config = ProviderConfig;

    async fn apply(
        &self,
        ctx: &Context,
        ProviderConfig { greeting_text: text }: ProviderConfig,
    ) -> Result<()> {
        for part in ["a", "b"] {
            let (trace, text) = (self.0.clone(), text.clone());
            ctx.effect(async move { trace.push(format!("undo {text} {part}")) });
        }
        ctx.provide(Arc::new(Greeting(text.clone())))?;
        if text == "bad" { Err(Fault::new("BAD", "cannot say that")) } else { Ok(()) }
    }
}

/// Needs the greeting, and has a command, a job and a stored count of its loads.
struct Consumer(Trace);

impl Plugin for Consumer {
    const NAME: &str = "consumer";
    const NEEDS: &[&str] = &[need::<Greeting>(), need::<dyn Store>()];
    type Config = NoConfig;

    async fn apply(&self, ctx: &Context, _: NoConfig) -> Result<()> {
        let storage = ctx.storage()?;
        let loads = storage.get::<u32>("../loads")?.unwrap_or_default() + 1;
        storage.set("../loads", &loads)?;
        ctx.command(Greet(format!(
            "{} #{loads} {:?}",
            ctx.service::<Greeting>()?.0,
            storage.keys()?
        )));
        let trace = self.0.clone();
        ctx.start_job(
            JobSpec { kind: "poll", label: "polling".into(), owner: None },
            |job| async move {
                job.cancellation().cancelled().await;
                trace.push("job ends");
                Ok(JobEnd { status: JobStatus::Killed, detail: None })
            },
        )?;
        Ok(())
    }
}

struct Greet(String);

#[async_trait]
impl Command for Greet {
    fn name(&self) -> &str {
        "greet"
    }

    fn description(&self) -> &str {
        "Say the greeting."
    }

    async fn run(&self, _: &Agent, _: &str) -> Result<String> {
        Ok(self.0.clone())
    }
}

async fn loaded() -> Bench {
    let bench = Bench::with([], |catalog, trace| {
        _ = catalog.add(Provider(trace.clone())).add(Consumer(trace.clone()))
    })
    .await;
    set(&bench, "hi").await.unwrap();
    bench
}

/// The consumer's row comes first, yet it has to start second.
async fn set(bench: &Bench, greeting: &str) -> Result<()> {
    bench
        .load([row("consumer", json!({})), row("provider", json!({"greetingText": greeting}))])
        .await
}

async fn greet(bench: &Bench) -> Result<String> {
    bench.host.kernel().run_command(&bench.agent().await, "greet", "").await
}

#[tokio::test]
async fn a_config_edit_unwinds_dependents_first_and_effects_in_reverse() {
    let bench = loaded().await;

    set(&bench, "hello").await.unwrap();

    assert_eq!(bench.trace.take(), ["job ends", "undo hi b", "undo hi a"]);
    assert_eq!(greet(&bench).await.unwrap(), r#"hello #2 ["../loads"]"#);
}

#[tokio::test]
async fn unchanged_rows_stay_loaded() {
    let bench = loaded().await;

    set(&bench, "hi").await.unwrap();

    assert_eq!(bench.trace.take(), [""; 0]);
    assert_contains!(greet(&bench).await.unwrap(), "hi #1");
}

#[tokio::test]
async fn a_failed_load_is_undone_and_the_old_rows_come_back() {
    let bench = loaded().await;

    let fault = set(&bench, "bad").await.unwrap_err();

    assert_eq!(fault.message, "row `provider`: cannot say that");
    assert_eq!(bench.trace.take()[3..], ["undo bad b", "undo bad a"]);
    assert_contains!(greet(&bench).await.unwrap(), "hi #2");
}

#[tokio::test]
async fn a_bad_config_is_refused_before_anything_unloads() {
    let bench = loaded().await;

    let fault = bench.load([row("provider", json!({"greting_text": "x"}))]).await.unwrap_err();

    assert_eq!(
        fault.report(),
        "Error: row `provider`: unknown key `greting_text`\nHint: Did you mean `greetingText`?"
    );
    assert_eq!(bench.trace.take(), [""; 0]);
}

#[tokio::test]
async fn a_missing_service_is_named() {
    let bench = loaded().await;

    let fault = bench.load([row("consumer", json!({}))]).await.unwrap_err();

    assert_contains!(fault.message, "needs the service `greeting`");
}

#[tokio::test]
async fn an_unloaded_plugin_leaves_nothing_registered() {
    let bench = loaded().await;

    bench.load([]).await.unwrap();

    assert_eq!(greet(&bench).await.unwrap_err().code, "UNKNOWN_COMMAND");
    assert!(bench.host.kernel().service::<Greeting>().is_err());
}
