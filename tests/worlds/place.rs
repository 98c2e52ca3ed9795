//! A world with an empty workspace. Cases set it up and look at it only through that world.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use kernel::world::{Exit, Mode, Outcome, Policy, Process, ProcessEvent, Program};
use kernel::{Catalog, Host, Row, World};
use secrecy::SecretString;
use serde_json::json;
use services::{Credentials, Origin, Variable};
use tempfile::TempDir;
use testkit::{E2B_KEY, FakeE2b};

/// Between asking a process to end and forcing it.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Site {
    Local,
    StandIn,
    Live,
}

pub struct Place {
    pub world: Arc<dyn World>,
    /// Lets the workspace be written.
    pub policy: Policy,
    pub site: Site,
    owner: Owner,
    _root: TempDir,
}

enum Owner {
    Host(Host),
    E2b(e2b::Settings, Option<FakeE2b>),
}

impl Place {
    pub async fn new(site: Site) -> Self {
        let root = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let workspace = root.path().canonicalize().unwrap().join("workspace");
        let (world, owner) = match site {
            Site::Local => local(&workspace).await,
            Site::StandIn => remote(&workspace, Some(FakeE2b::start())).await,
            Site::Live => remote(&workspace, None).await,
        };
        let policy = Policy {
            mode: Mode::WorkspaceWrite,
            workspace,
            writable: Vec::new(),
            hidden: Vec::new(),
            readable: Vec::new(),
            network: false,
        };
        Self { world, policy, site, owner, _root: root }
    }

    pub async fn close(self) {
        match self.owner {
            Owner::Host(host) => host.shutdown().await.unwrap(),
            Owner::E2b(settings, stand_in) => {
                settings.close().await;
                assert!(stand_in.iter().flat_map(FakeE2b::sandboxes).all(|it| it.is_deleted));
            }
        }
    }

    /// In the workspace.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.policy.workspace.join(name)
    }

    /// Next to the workspace.
    pub fn outside(&self, name: &str) -> PathBuf {
        self.policy.workspace.with_file_name(name)
    }

    pub fn in_mode(&self, mode: Mode) -> Policy {
        Policy { mode, ..self.policy.clone() }
    }

    pub fn program(&self, argv: &[&str]) -> Program {
        let argv = argv.iter().map(|&word| word.to_owned()).collect();
        Program { argv, cwd: self.policy.workspace.clone(), env: Vec::new(), stdin: Vec::new() }
    }

    pub fn script(&self, script: &str) -> Program {
        self.program(&["bash", "-c", script])
    }

    pub async fn spawn(&self, program: Program) -> Followed {
        Followed::new(self.world.spawn(&self.policy, program).await.unwrap())
    }

    /// Runs a script that must succeed, unconfined, and returns its stdout.
    pub async fn sh(&self, script: &str) -> String {
        let program = self.script(&format!("set -e; umask 022; {script}"));
        let process = self.world.spawn(&self.in_mode(Mode::DangerFullAccess), program).await;
        let mut process = Followed::new(process.unwrap());
        let exit = process.finish().await;
        assert_eq!(exit, Exit::Code(0), "{script}: {}", String::from_utf8_lossy(&process.stderr));
        process.text()
    }

    pub async fn read(&self, name: impl AsRef<Path>) -> Outcome<Vec<u8>> {
        Ok(self.world.read(&self.policy, &self.path(name), 0, u64::MAX).await?.bytes)
    }

    pub async fn write(
        &self,
        name: impl AsRef<Path>,
        bytes: impl Into<Vec<u8>>,
    ) -> Outcome<PathBuf> {
        self.world.write(&self.policy, &self.path(name), bytes.into()).await
    }

    /// Sorted, and without `.git`.
    pub async fn names(&self, folder: &str) -> Vec<String> {
        let names = self.world.list(&self.policy, &self.path(folder)).await.unwrap();
        let names = names.iter().map(|name| name.to_str().unwrap().to_owned());
        let mut names: Vec<_> = names.filter(|name| name != ".git").collect();
        names.sort();
        names
    }
}

async fn local(workspace: &Path) -> (Arc<dyn World>, Owner) {
    std::fs::create_dir(workspace).unwrap();
    let mut catalog = Catalog::default();
    local::install(&mut catalog);
    let host = Host::new(catalog);
    let home = workspace.with_file_name("home");
    let launch = services::Launch { home, user_home: None, workspace: workspace.to_owned() };
    host.root().provide(Arc::new(launch)).unwrap();
    let config = json!({"graceMs": GRACE.as_millis()});
    host.apply(&[Row { id: "world".into(), name: "subprocess".into(), config }]).await.unwrap();
    (host.root().service::<dyn World>().unwrap(), Owner::Host(host))
}

async fn remote(workspace: &Path, stand_in: Option<FakeE2b>) -> (Arc<dyn World>, Owner) {
    let access = Access { stand_in: stand_in.as_ref().map(FakeE2b::url) };
    let mut settings = e2b::Settings::new(&access, &workspace.with_file_name("home")).unwrap();
    settings.grace = GRACE;
    let sandbox = e2b::Sandbox::create(&settings, workspace).await.unwrap();
    (Arc::new(e2b::Remote(Arc::new(sandbox))), Owner::E2b(settings, stand_in))
}

/// Only a live run reads the environment, so a real key there is never used by accident.
struct Access {
    stand_in: Option<String>,
}

impl Credentials for Access {
    fn get(&self, name: &str) -> Option<Variable> {
        let value = match (&self.stand_in, name) {
            (None, _) => std::env::var(name).ok()?,
            (Some(_), e2b::KEY) => E2B_KEY.to_owned(),
            (Some(url), "E2B_API_URL" | "E2B_SANDBOX_URL") => url.clone(),
            (Some(_), _) => return None,
        };
        Some(Variable { value: value.into(), origin: Origin::Environment })
    }

    fn endpoint(&self, name: &str, _key_name: &str) -> Option<Variable> {
        self.get(name)
    }

    fn every_value(&self, name: &str) -> Vec<SecretString> {
        self.get(name).into_iter().map(|variable| variable.value).collect()
    }
}

/// A process and all that it has reported. It checks the order of the events.
pub struct Followed {
    pub process: Box<dyn Process>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    exit: Option<(Exit, bool)>,
    is_closed: bool,
}

impl Followed {
    pub fn new(process: Box<dyn Process>) -> Self {
        Self { process, stdout: Vec::new(), stderr: Vec::new(), exit: None, is_closed: false }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }

    pub async fn step(&mut self) {
        assert!(!self.is_closed, "it ended with {:?} after {:?}", self.exit, self.text());
        match self.process.next().await {
            ProcessEvent::Stdout(bytes) => self.stdout.extend(bytes),
            ProcessEvent::Stderr(bytes) => self.stderr.extend(bytes),
            ProcessEvent::Exited { exit, output_open } => {
                assert_eq!(self.exit.replace((exit, output_open)), None, "it exited twice");
            }
            ProcessEvent::Closed => self.is_closed = true,
        }
    }

    pub async fn until_it_prints(&mut self, wanted: &str) {
        while !self.text().contains(wanted) {
            self.step().await;
        }
    }

    /// The exit, and whether the output was open then.
    pub async fn until_it_exits(&mut self) -> (Exit, bool) {
        while self.exit.is_none() {
            self.step().await;
        }
        self.exit.clone().unwrap()
    }

    pub async fn finish(&mut self) -> Exit {
        let (exit, _) = self.until_it_exits().await;
        while !self.is_closed {
            self.step().await;
        }
        exit
    }
}

pub fn signal(name: &str) -> Exit {
    Exit::Signal(name.to_owned())
}

/// Every byte value, in no repeating pattern.
pub fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(7).fill(&mut bytes);
    bytes
}

/// Names that a shell, a URL or a listing could get wrong.
pub const ODD_NAMES: [&str; 10] = [
    "-n",
    "a b ",
    "it's \"so\"",
    "$(x) `y`;",
    "%41+&#?=",
    "*[a]{b}",
    "back\\slash",
    "two\nlines",
    "~",
    "中文:1:",
];
