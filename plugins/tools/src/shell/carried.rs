//! The directory and variables that carry over between `bash` calls, when the row is `persistent`.
//!
//! Each call still has a bash of its own, under that call's policy, which starts from the state
//! and reports it at its end. So a timeout, an `exit` or a kill leaves the state as it was.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernel::world::{Process, ProcessEvent, Program};
use kernel::{Agent, async_trait};
use memchr::memmem;
use parking_lot::Mutex;
use services::quoted;

use crate::terminal::{mentions, words};

/// It takes the command as `$1`, a tag as `$2` and the variables on stdin.
const SCRIPT: &str = include_str!("carried.sh");

const MAX_REPORT_BYTES: usize = 1 << 20;

#[derive(Clone, PartialEq)]
struct Variable {
    value: String,
    is_exported: bool,
}

#[derive(Clone, Default)]
pub(super) struct State {
    pub(super) folder: Option<PathBuf>,
    /// How they differ from a new shell's. `None` is unset.
    variables: BTreeMap<String, Option<Variable>>,
}

impl State {
    pub(super) fn of(agent: &Agent) -> Self {
        agent.local::<Mutex<Self>>().lock().clone()
    }

    pub(super) fn keep(self, agent: &Agent) {
        *agent.local::<Mutex<Self>>().lock() = self;
    }

    pub(super) fn workdir(&self, asked: Option<&Path>) -> Option<PathBuf> {
        match (&self.folder, asked) {
            (Some(folder), Some(asked)) if !asked.starts_with("~") => Some(folder.join(asked)),
            (folder, asked) => asked.map(PathBuf::from).or_else(|| folder.clone()),
        }
    }

    /// Lines that set the variables which `command` expands, for gates and approvers to see.
    pub(super) fn named_by(&self, agent: &Agent, command: &str) -> String {
        let expanded: Vec<_> = (command.split('$').skip(1))
            .filter_map(|rest| words(rest.trim_start_matches(['{', '#', '!'])).next())
            .chain(command.contains("cd -").then_some("OLDPWD"))
            .collect();
        let is_named = |name: &str| expanded.contains(&name);
        let lines = self.variables.iter().filter(|(name, _)| is_named(name)).map(setting);
        lines.filter(|line| agent.kernel().redact(line).is_none()).collect()
    }

    pub(super) fn settings(&self) -> String {
        self.variables.iter().map(setting).collect()
    }

    /// The fields are the folder, then the variables before and those after. Each of the two has
    /// the exported names, pairs of a name and a value, and an empty field.
    fn parse(report: &[u8]) -> Option<Self> {
        let mut fields = report.split(|byte| *byte == 0).map(String::from_utf8_lossy);
        let folder = PathBuf::from(&*fields.next()?);
        let mut section = || {
            let (exported, mut variables) = (fields.next()?, BTreeMap::new());
            while let Some(name) = Some(fields.next()?).filter(|name| !name.is_empty()) {
                let (value, is_exported) = (fields.next()?.into(), mentions(&exported, &name));
                // A background program may have written into the report.
                mentions(&name, &name).then_some(())?;
                variables.insert(name.into_owned(), Variable { value, is_exported });
            }
            Some(variables)
        };
        let (before, after) = (section()?, section()?);
        let names = before.keys().chain(after.keys());
        let changed = names.filter(|name| before.get(*name) != after.get(*name));
        let variables = changed.map(|name| (name.clone(), after.get(name).cloned())).collect();
        folder.is_absolute().then_some(Self { folder: Some(folder), variables })
    }

    /// For a call that was given only some of the variables.
    pub(super) fn over(mut self, earlier: Self) -> Self {
        self.variables = earlier.variables.into_iter().chain(self.variables).collect();
        self
    }
}

fn setting((name, variable): (&String, &Option<Variable>)) -> String {
    match variable {
        Some(Variable { value, is_exported: true }) => format!("export {name}={}\n", quoted(value)),
        Some(Variable { value, .. }) => format!("{name}={}\n", quoted(value)),
        None => format!("unset {name}\n"),
    }
}

/// One call's way to its shell's report.
#[derive(Clone)]
pub(super) struct Carrier {
    tag: String,
    settings: String,
    reported: Arc<Mutex<Option<State>>>,
}

impl Carrier {
    pub(super) fn new(settings: String) -> Self {
        Self { tag: format!("{:016x}", fastrand::u64(..)), settings, reported: Arc::default() }
    }

    pub(super) fn prepare(&self, program: &mut Program, command: &str) {
        // On one line, so that errors give the command's own line numbers.
        let lines = SCRIPT.lines().filter(|line| !line.starts_with('#'));
        let script = lines.collect::<Vec<_>>().join(" ");
        program.argv = ["bash", "-c", &script, "bash", command, &self.tag].map(String::from).into();
        program.stdin = self.settings.clone().into();
    }

    /// Takes the report out of the process's errors.
    pub(super) fn listen(&self, process: Box<dyn Process>) -> Box<dyn Process> {
        let (mark, reported) = (format!("\0{}\0", self.tag).into(), self.reported.clone());
        let (held, passed) = Default::default();
        Box::new(Listening { process, mark, held, passed, is_inside: false, reported })
    }

    pub(super) fn take(&self) -> Option<State> {
        self.reported.lock().take()
    }
}

struct Listening {
    process: Box<dyn Process>,
    /// Stands before and after the report.
    mark: Vec<u8>,
    /// The report so far, or what may be the start of a mark.
    held: Vec<u8>,
    passed: Vec<u8>,
    is_inside: bool,
    reported: Arc<Mutex<Option<State>>>,
}

impl Listening {
    fn sift(&mut self) {
        while let Some(at) = memmem::find(&self.held, &self.mark) {
            if self.is_inside {
                *self.reported.lock() = State::parse(&self.held[..at]);
            } else {
                self.passed.extend(&self.held[..at]);
            }
            self.held.drain(..at + self.mark.len());
            self.is_inside = !self.is_inside;
        }
        let is_start = |length: &usize| self.held.ends_with(&self.mark[..*length]);
        let sure = self.held.len() - (0..self.mark.len()).rfind(is_start).unwrap_or_default();
        if !self.is_inside {
            self.passed.extend(self.held.drain(..sure));
        } else if sure > MAX_REPORT_BYTES {
            self.held.drain(..sure);
        }
    }
}

#[async_trait]
impl Process for Listening {
    async fn next(&mut self) -> ProcessEvent<'_> {
        self.passed.clear();
        match self.process.next().await {
            ProcessEvent::Stdout(bytes) => {
                self.passed.extend(bytes);
                ProcessEvent::Stdout(&self.passed)
            }
            ProcessEvent::Stderr(bytes) => {
                self.held.extend(bytes);
                self.sift();
                ProcessEvent::Stderr(&self.passed)
            }
            ProcessEvent::Exited { exit, output_open } => {
                ProcessEvent::Exited { exit, output_open }
            }
            ProcessEvent::Closed => ProcessEvent::Closed,
        }
    }

    fn kill(&mut self) {
        self.process.kill();
    }
}
