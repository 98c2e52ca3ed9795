//! The running servers: one for each workspace and kind, whichever agents work there.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use kernel::points::SessionEnd;
use kernel::world::{Mode, Policy, Program, WorldError};
use kernel::{Agent, Fault, Result, World, async_trait};
use parking_lot::Mutex;
use serde_json::json;
use services::{ChangeKind, Sandbox, Snapshot, Snapshots};

use crate::client::{Client, NOT_INSTALLED};
use crate::config::{Config, Spec};
use crate::protocol::introduction;
use crate::session::{MAX_OPEN, Session};
use crate::source::Source;

/// Finds the server wherever the world is, and moves its caches to the one folder that it may
/// write. The shell exits with 127 if there is no such program.
const LAUNCHER: &str = r#"
cache="${TMPDIR:-/tmp}/jackline-lsp"
export XDG_CACHE_HOME="$cache" GOCACHE="$cache/go" CARGO_TARGET_DIR="$cache/cargo"
# Under pylsp, a search fails if this is missing: the sandbox lets nothing set a file's times.
mkdir -p "$cache/jedi" && echo > "$cache/jedi/PARSO-CACHE-LOCK"
PATH="$PWD/node_modules/.bin:$PWD/.venv/bin:$PATH:$HOME/.local/bin:$HOME/.cargo/bin:$HOME/go/bin"
exec env "$@"
"#;

pub(crate) struct Pool {
    pub config: Config,
    pub world: Arc<dyn World>,
    sandbox: Arc<dyn Sandbox>,
    servers: Mutex<BTreeMap<(PathBuf, String), Server>>,
    /// Held while one starts, so that calls side by side do not start two.
    starting: Mutex<BTreeMap<PathBuf, Arc<tokio::sync::Mutex<()>>>>,
}

#[derive(Clone)]
pub(crate) struct Server {
    pub client: Arc<Client>,
    pub session: Arc<tokio::sync::Mutex<Session>>,
}

/// Kills a server that does not get through its start.
struct Starting(Option<Arc<Client>>);

impl Drop for Starting {
    fn drop(&mut self) {
        self.0.iter().for_each(|client| client.kill());
    }
}

impl Pool {
    pub fn new(config: Config, world: Arc<dyn World>, sandbox: Arc<dyn Sandbox>) -> Self {
        Self { config, world, sandbox, servers: Mutex::default(), starting: Mutex::default() }
    }

    /// It is below every ceiling, so a server can outlive a change of mode and serve any child.
    pub fn policy(&self, agent: &Agent) -> Policy {
        let own = self.sandbox.policy(agent);
        Policy { mode: Mode::ReadOnly, writable: Vec::new(), network: false, ..own }
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_millis(self.config.timeout_ms)
    }

    pub fn running(&self, agent: &Agent) -> Vec<Server> {
        let mut servers: Vec<_> = self.servers.lock().values().cloned().collect();
        servers.retain(|Server { client, .. }| {
            client.is_alive() && client.root == self.sandbox.policy(agent).workspace
        });
        servers
    }

    /// The running server for a file, or else the first that starts.
    pub async fn server_for(&self, agent: &Agent, path: &Path) -> Result<Server> {
        let serves = |server: &Server| server.client.spec.language(path).is_some();
        let running = || self.running(agent).into_iter().find(serves);
        if let Some(server) = running() {
            return Ok(server);
        }
        let policy = self.policy(agent);
        let turn = self.starting.lock().entry(policy.workspace.clone()).or_default().clone();
        let _turn = turn.lock().await;
        if let Some(server) = running() {
            return Ok(server);
        }
        let (mut missing, mut failure) = (Vec::new(), None);
        for (name, spec) in self.config.specs() {
            if spec.language(path).is_none() {
                continue;
            }
            let command = format!("`{}`", spec.command);
            match self.start(&policy, name, spec).await {
                Ok(server) => return Ok(server),
                Err(fault) if fault.code == NOT_INSTALLED => missing.push(command),
                Err(fault) => failure = failure.or(Some(fault)),
            }
        }
        let files = path.extension().map_or("such".into(), |it| format!(".{}", it.display()));
        let message = match &missing[..] {
            [] => format!("no language server is known for {files} files"),
            _ => format!("{files} files need {}, which is not installed", missing.join(" or ")),
        };
        Err(failure.unwrap_or(Fault::new(NOT_INSTALLED, message).hint("Use grep and read.")))
    }

    async fn start(&self, policy: &Policy, name: String, spec: Spec) -> Result<Server> {
        let root = policy.workspace.clone();
        let mut argv = Vec::from(["sh", "-c", LAUNCHER, "sh"].map(String::from));
        argv.extend(spec.env.iter().map(|(name, value)| format!("{name}={value}")));
        argv.extend([&spec.command].into_iter().chain(&spec.args).cloned());
        let program = Program { argv, cwd: root.clone(), env: Vec::new(), stdin: Vec::new() };
        let opened = self.world.open(policy, program, None).await.map_err(|error| {
            let fault = Fault::new("LSP_FAILED", format!("cannot start {name}: {error}"));
            match error {
                WorldError::Unavailable(_) => {
                    fault.hint("A language server runs only in a sandbox. Use grep and read.")
                }
                _ => fault,
            }
        })?;
        let client = Client::attach(name.clone(), spec, root.clone(), opened);
        let mut starting = Starting(Some(client.clone()));
        let greeting = client.request("initialize", introduction(&root, &client.spec));
        let reply = tokio::time::timeout(self.timeout(), greeting).await.map_err(|_| {
            client.fault("LSP_TIMEOUT", format!("did not start in {:?}", self.timeout()))
        })??;
        client.update(|it| it.is_pulled |= reply["capabilities"]["diagnosticProvider"].is_object());
        client.notify("initialized", json!({}));
        let settings = client.spec.configuration.as_object().cloned().unwrap_or_default();
        client.notify("workspace/didChangeConfiguration", json!({"settings": settings}));
        starting.0 = None;

        let session = Session::new(client.clone());
        let server = Server { client, session: Arc::new(session.into()) };
        self.servers.lock().insert((root, name), server.clone());
        Ok(server)
    }

    /// Tells a server all that changed since it was last told, whoever changed it.
    pub async fn catch_up(&self, agent: &Agent, session: &mut Session, now: Option<Snapshot>) {
        let snapshots = agent.kernel().service::<dyn Snapshots>().ok();
        let changes = match (snapshots, &session.seen, &now) {
            (Some(snapshots), Some(seen), Some(now)) => snapshots.changes(seen, now).ok(),
            _ => None,
        };
        let changes: Vec<_> = match changes {
            Some(known) => known.iter().map(|it| (agent.resolve(&it.path), it.kind)).collect(),
            None => {
                session.open_files().map(|it| (it.path.clone(), ChangeKind::Modified)).collect()
            }
        };
        // A server may take its time to notice a file on disk, but not one that is opened.
        let are_few = changes.len() <= MAX_OPEN / 2;
        let is_wanted = |path: &&PathBuf| {
            session.is_open(path) || are_few && session.client.spec.language(path).is_some()
        };
        let paths: Vec<_> = changes.iter().map(|(path, _)| path).filter(is_wanted).collect();
        let policy = self.policy(agent);
        let sources = join_all(paths.iter().map(|path| Source::read(&*self.world, &policy, path)));
        let sources = sources.await;
        session.announce(&changes);
        for (path, source) in paths.into_iter().zip(sources) {
            match source {
                Ok(source) if source.path == *path => session.show(&source),
                _ => session.close(path),
            }
        }
        session.seen = now;
    }

    pub async fn stop(&self, is_over: impl Fn(&Path) -> bool) {
        self.starting.lock().retain(|root, _| !is_over(root));
        let servers: Vec<_> =
            self.servers.lock().extract_if(.., |(root, _), _| is_over(root)).collect();
        servers.iter().for_each(|(_, server)| server.client.kill());
        join_all(servers.iter().map(|(_, server)| server.client.ended())).await;
    }
}

/// A workspace's servers end with the last agent in it.
#[async_trait]
impl SessionEnd for Pool {
    async fn ending(&self, agent: &Agent) -> Result<()> {
        if self.servers.lock().is_empty() {
            return Ok(());
        }
        let workspace = |agent: &Agent| self.sandbox.policy(agent).workspace;
        let (own, agents) = (workspace(agent), agent.kernel().agents());
        if !agents.iter().any(|other| other.id() != agent.id() && workspace(other) == own) {
            self.stop(|root| root == own).await;
        }
        Ok(())
    }
}
