//! The plugin API, as a program that embeds Jackline sees it: real store, real model client.

mod context;
mod host;
mod interjections;
mod pipeline;
mod status;
mod turns;

use std::sync::{Arc, Mutex};

use kernel::message::UserMessage;
use kernel::{
    Agent, AgentOptions, Catalog, Context, Effect, Host, Output, Result, Row, Tool, ToolContext,
    TurnEnding,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use services::Credentials;
use testkit::{API_KEY, FakeModel, Project, Reply};

struct Bench {
    host: Host,
    model: FakeModel,
    project: Project,
    trace: Trace,
}

/// What happened, in order.
#[derive(Clone, Default)]
struct Trace(Arc<Mutex<Vec<String>>>);

impl Trace {
    fn push(&self, what: impl Into<String>) {
        self.0.lock().unwrap().push(what.into());
    }

    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

fn row(name: &str, config: Value) -> Row {
    Row { id: name.into(), name: name.into(), config }
}

impl Bench {
    async fn new(replies: impl IntoIterator<Item = Reply>) -> Self {
        Self::with(replies, |_, _| {}).await
    }

    async fn with(
        replies: impl IntoIterator<Item = Reply>,
        extend: impl FnOnce(&mut Catalog, &Trace),
    ) -> Self {
        let (project, model, trace) =
            (crate::project(), FakeModel::serve(replies), Trace::default());
        let mut catalog = jackline::catalog();
        extend(&mut catalog, &trace);
        let bench = Self { host: Host::new(catalog), model, project, trace };
        let Self { project, .. } = &bench;
        project.write(project.home().join(".env"), format!("JACKLINE_TEST_KEY={API_KEY}"));
        let launch = services::Launch {
            home: project.home(),
            user_home: None,
            workspace: project.workspace(),
        };
        bench
            .ctx()
            .provide::<dyn Credentials>(Arc::new(config::Keys::new(&launch, |_| {})))
            .unwrap();
        bench.ctx().provide(Arc::new(launch)).unwrap();
        bench.ctx().tool(Probe(bench.trace.clone())).unwrap();
        bench.load([]).await.unwrap();
        bench
    }

    async fn load(&self, more: impl IntoIterator<Item = Row>) -> Result<()> {
        let base = [
            row("session-persistence-jsonl", json!({})),
            row(
                "llm-deepseek",
                json!({"baseURL": self.model.url(), "apiKeyEnv": "JACKLINE_TEST_KEY"}),
            ),
            row("agent-default-model", json!({})),
        ];
        Ok(self.host.apply(&base.into_iter().chain(more).collect::<Vec<_>>()).await?)
    }

    fn ctx(&self) -> &Context {
        self.host.root()
    }

    async fn agent(&self) -> Agent {
        self.open(None, None).await
    }

    async fn open(&self, resume: Option<&str>, parent: Option<&Agent>) -> Agent {
        let options = AgentOptions {
            cwd: self.project.workspace(),
            resume: resume.map(Into::into),
            parent: parent.cloned(),
        };
        Agent::start(self.host.kernel(), options).await.unwrap()
    }

    async fn run(&self) -> TurnEnding {
        ask(&self.agent().await, "Go.").await
    }
}

async fn ask(agent: &Agent, task: &str) -> TurnEnding {
    agent.followup(UserMessage::human(task)).unwrap();
    agent.idle().await.unwrap()
}

fn probe(word: &str) -> Reply {
    Reply::call("probe", json!({"word": word}))
}

/// A tool that leaves a trace, and does what its word says.
struct Probe(Trace);

#[derive(Deserialize, JsonSchema)]
struct ProbeArgs {
    word: String,
}

impl Tool for Probe {
    const NAME: &str = "probe";
    const DESCRIPTION: &str = "Echo a word.";
    type Args = ProbeArgs;

    fn effect(&self, args: &ProbeArgs) -> Effect {
        if args.word.starts_with("read") { Effect::Read } else { Effect::Unknown }
    }

    async fn call(&self, cx: &ToolContext, ProbeArgs { word }: ProbeArgs) -> Result<Output> {
        self.0.push(format!("{word} starts"));
        match word.as_str() {
            "panic" => panic!("the probe broke"),
            "steer" => _ = cx.agent.steer(UserMessage::human("Steered."))?,
            "inject" => _ = cx.agent.inject(UserMessage::news("probe", "Injected."))?,
            "followup" => _ = cx.agent.followup(UserMessage::human("Next task."))?,
            "cancel" => {
                cx.agent.root().cancel();
                cx.cancel.cancelled().await;
            }
            "read-slow" => {
                for _ in 0..5 {
                    tokio::task::yield_now().await;
                }
            }
            _ => {}
        }
        self.0.push(format!("{word} ends"));
        Ok(Output::text(word))
    }
}
