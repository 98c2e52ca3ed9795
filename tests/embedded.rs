//! One row in this process, for what the headless front cannot reach.

use std::collections::VecDeque;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use kernel::world::{
    Content, Exit, Found, Input, Match, Node, Outcome, Policy, Process, ProcessEvent, Program,
    Search, Size, Stat, Watch, WorldError,
};
use kernel::{Agent, AgentOptions, Host, Row, World, async_trait};
use serde_json::{Value, json};
use services::{Credentials, Launch};
use testkit::{API_KEY, FakeModel, Project};

pub(crate) async fn embedded(
    project: &Project,
    model: &FakeModel,
    row: &str,
    config: Value,
) -> (Host, Agent) {
    let host = Host::new(jackline::catalog());
    project.write(project.home().join(".env"), format!("JACKLINE_TEST_KEY={API_KEY}"));
    let launch = Launch {
        home: project.home(),
        user_home: Some(project.user_home()),
        workspace: project.workspace(),
    };
    host.root().provide::<dyn Credentials>(Arc::new(config::Keys::new(&launch, |_| {}))).unwrap();
    host.root().provide(Arc::new(launch)).unwrap();
    host.root().provide::<dyn World>(Arc::new(Keeperless)).unwrap();
    let rows = [
        ("session-persistence-jsonl", json!({})),
        ("llm-deepseek", json!({"baseURL": model.url(), "apiKeyEnv": "JACKLINE_TEST_KEY"})),
        ("agent-default-model", json!({})),
        ("spill-local", json!({})),
        ("sandbox-policy", json!({})),
        (row, config),
    ];
    host.apply(&rows.map(|(name, config)| Row { id: name.into(), name: name.into(), config }))
        .await
        .unwrap();
    let options = AgentOptions { cwd: project.workspace(), resume: None, parent: None };
    let agent = Agent::start(host.kernel(), options).await.unwrap();
    (host, agent)
}

/// A world that only runs programs, since a test binary cannot serve as the real one's keeper.
struct Keeperless;

#[async_trait]
impl World for Keeperless {
    async fn spawn(&self, _: &Policy, program: Program) -> Outcome<Box<dyn Process>> {
        let mut command = Command::new(&program.argv[0]);
        command.args(&program.argv[1..]).current_dir(program.cwd).envs(program.env);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        child.stdin.take().unwrap().write_all(&program.stdin)?;
        let output = child.wait_with_output()?;
        let exit = Exit::Code(output.status.code().unwrap());
        Ok(Box::new(Ended(output.stdout, [None, Some(exit)].into())))
    }

    async fn open(
        &self,
        _: &Policy,
        _: Program,
        _: Option<Size>,
    ) -> Outcome<(Box<dyn Process>, Box<dyn Input>)> {
        Ok((Box::new(Silent), Box::new(Silent)))
    }

    async fn read(&self, _: &Policy, _: &Path, _: u64, _: u64) -> Outcome<Content> {
        Err(WorldError::NotFound)
    }

    async fn write(&self, _: &Policy, _: &Path, _: Vec<u8>) -> Outcome<PathBuf> {
        Err(WorldError::NotFound)
    }

    async fn stat(&self, paths: &[PathBuf]) -> Vec<Option<Stat>> {
        vec![None; paths.len()]
    }

    async fn list(&self, _: &Policy, _: &Path) -> Outcome<Vec<PathBuf>> {
        Err(WorldError::NotFound)
    }

    async fn put(&self, _: &Policy, _: &Path, _: Option<&Node>) -> Outcome<()> {
        Err(WorldError::NotFound)
    }

    fn watch(&self) -> Option<Box<dyn Watch>> {
        None
    }

    async fn end_processes(&self) {}

    async fn glob(&self, _: &Policy, _: Search) -> Outcome<Found<PathBuf>> {
        Err(WorldError::NotFound)
    }

    async fn grep(&self, _: &Policy, _: Search) -> Outcome<Found<Match>> {
        Err(WorldError::NotFound)
    }

    async fn may_write(&self, _: &Policy, _: &Path) -> bool {
        false
    }

    async fn may_read(&self, _: &Policy, _: &Path) -> bool {
        false
    }
}

/// Its stdout, then its exit.
struct Ended(Vec<u8>, VecDeque<Option<Exit>>);

#[async_trait]
impl Process for Ended {
    async fn next(&mut self) -> ProcessEvent<'_> {
        match self.1.pop_front() {
            Some(None) => ProcessEvent::Stdout(&self.0),
            Some(Some(exit)) => ProcessEvent::Exited { exit, output_open: false },
            None => ProcessEvent::Closed,
        }
    }

    fn kill(&mut self) {}
}

/// An opened program that takes all input, and never writes or ends.
struct Silent;

#[async_trait]
impl Process for Silent {
    async fn next(&mut self) -> ProcessEvent<'_> {
        std::future::pending().await
    }

    fn kill(&mut self) {}
}

#[async_trait]
impl Input for Silent {
    async fn write(&self, _: &[u8]) -> Outcome<()> {
        Ok(())
    }

    async fn close(&self) -> Outcome<()> {
        Ok(())
    }

    async fn resize(&self, _: Size) -> Outcome<()> {
        Ok(())
    }

    async fn signal(&self, _: &str) -> Outcome<()> {
        Ok(())
    }
}
