//! A throw-away user: a home folder, a temporary folder and a workspace.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub const API_KEY: &str = "sk-test0f1e2d3c4b5a69788796a5b4c3d2e1f0";

pub struct Project {
    program: PathBuf,
    root: PathBuf,
    _cleanup: TempDir,
}

impl Project {
    /// `scratch` must be outside the system's temporary folder, which the sandbox leaves writable.
    pub fn new(program: impl Into<PathBuf>, scratch: impl AsRef<Path>) -> Self {
        let folder = TempDir::new_in(scratch).unwrap();
        let root = folder.path().canonicalize().unwrap();
        let project = Self { program: program.into(), root, _cleanup: folder };
        for folder in [project.workspace(), project.user_home(), project.root.join("tmp")] {
            fs::create_dir(folder).unwrap();
        }
        project.write("../home/.gitconfig", "[user]\nname = Test\nemail = test@example.org\n");
        project
    }

    #[must_use]
    pub fn with_files<'a>(self, files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        files.into_iter().for_each(|(name, content)| self.write(name, content));
        self
    }

    /// Makes the workspace a git repository with everything committed.
    #[must_use]
    pub fn committed(self) -> Self {
        self.sh("git init -q -b main && git add -A && git commit -q --allow-empty -m start");
        self
    }

    pub fn workspace(&self) -> PathBuf {
        self.root.join("workspace")
    }

    pub fn user_home(&self) -> PathBuf {
        self.root.join("home")
    }

    /// Jackline's home.
    pub fn home(&self) -> PathBuf {
        self.user_home().join(".jackline")
    }

    /// A path in the workspace. An absolute one is left as it is.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.workspace().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, name: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Sets the home's patch layer.
    pub fn configure(&self, yaml: &str) {
        self.write(self.home().join("cordis.patch.yml"), yaml);
    }

    /// Runs a script as the user, outside Jackline, and returns its stdout. It must succeed.
    pub fn sh(&self, script: &str) -> String {
        let run = Run::of(self.as_user("sh").args(["-c", script]));
        run.assert_exit(0);
        run.stdout
    }

    /// The program, with no key and no endpoint.
    pub fn jackline(&self) -> Command {
        self.as_user(&self.program)
    }

    /// The program, pointed at a model server.
    pub fn command(&self, base_url: &(impl AsRef<OsStr> + ?Sized)) -> Command {
        let mut command = self.jackline();
        command.env("DEEPSEEK_API_KEY", API_KEY).env("DEEPSEEK_BASE_URL", base_url);
        command
    }

    pub fn run(&self, base_url: &(impl AsRef<OsStr> + ?Sized), args: &[&str]) -> Run {
        Run::of(self.command(base_url).args(args))
    }

    /// The logs of all sessions, oldest first.
    pub fn logs(&self) -> Vec<PathBuf> {
        let children = |folder: PathBuf| {
            fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path())
        };
        let mut logs: Vec<_> = children(self.home().join("sessions")).flat_map(children).collect();
        logs.retain(|path| path.extension() == Some("jsonl".as_ref()));
        logs.sort_by_key(|log| {
            json_lines(&fs::read_to_string(log).unwrap())[0]["createdAt"].as_u64()
        });
        logs
    }

    /// The `data` of each event of one type in the oldest session.
    pub fn events(&self, kind: &str) -> Vec<Value> {
        let records = json_lines(&self.read(&self.logs()[0]));
        records
            .iter()
            .filter(|record| record["type"] == kind)
            .map(|record| record["data"].clone())
            .collect()
    }

    fn as_user(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.workspace()).env_clear();
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("LANG", "C.UTF-8");
        command.env("HOME", self.user_home()).env("TMPDIR", self.root.join("tmp"));
        // The scratch folder may be inside this project's own repository.
        command.env("GIT_CEILING_DIRECTORIES", &self.root);
        command
    }
}

/// A finished process.
#[derive(Debug)]
pub struct Run {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn assert_exit(&self, code: i32) -> &Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn assert_stderr(&self, wanted: &str) -> &Self {
        assert!(self.stderr.contains(wanted), "{wanted:?} is not in stderr:\n{}", self.stderr);
        self
    }

    /// The lines that `--json` printed.
    pub fn json(&self) -> Vec<Value> {
        json_lines(&self.stdout)
    }
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

/// Waits for something that another process does. The limit only keeps a failure from hanging.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
}

/// Asserts that a text contains another, and shows both if it does not.
#[macro_export]
macro_rules! assert_contains {
    ($text:expr, $wanted:expr $(,)?) => {
        // A `match` keeps temporaries alive.
        match (&$text, &$wanted) {
            (text, wanted) => assert!(text.contains(&wanted[..]), "{wanted:?} is not in:\n{text}"),
        }
    };
}
