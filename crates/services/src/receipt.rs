//! What the harness observed of an agent's work, and the service that observes it.

use std::fmt;
use std::path::{Path, PathBuf};

use kernel::{Agent, PluginEvent, Result, Service, async_trait};
use rust_i18n::t;
use serde::{Deserialize, Serialize};

use crate::{Change, ChangeKind, Snapshot, Verdict, Work};

#[async_trait]
pub trait Checks: Send + Sync {
    /// The receipt of the last turn. If that was cut short, it lists changes but runs no check.
    async fn receipt(&self, agent: &Agent) -> Result<Receipt>;

    /// Gives a resumed agent back the receipt that its log ends with.
    fn restore(&self, agent: &Agent, receipt: Receipt);

    /// Runs the checks now, because the work is said to be complete. If they do not agree, it
    /// returns what to tell the model. `account` is held against them as an answer would be.
    async fn objection(&self, agent: &Agent, account: &str) -> Result<Option<String>>;

    /// Judges what has changed since a git revision, whoever changed it.
    async fn verify_since(&self, agent: &Agent, revision: &str) -> Result<Receipt>;

    /// Judges `work`. `requests` are the user's words about it, beside those in the session.
    async fn verify_work(&self, agent: &Agent, work: Work, requests: &[String]) -> Result<Receipt>;

    /// Whether a command line is one of the checks that the project has in `files`. `folder` is
    /// relative to the workspace.
    fn is_check(&self, agent: &Agent, files: &Snapshot, line: &str, folder: &Path) -> Result<bool>;

    /// Whether the user's words or flags allow this test, or this file of tests, to be weakened.
    fn permits_change(&self, agent: &Agent, test: Option<&str>, path: &Path) -> bool;

    /// The work that is under examination. A child has no requests here.
    fn assignment(&self, agent: &Agent) -> Assignment;

    /// Adds notes to the receipt of the stop that is being heard. The verdict stays as it is.
    /// Returns whether there is such a receipt: a child that shares its workspace has none.
    fn annotate(&self, agent: &Agent, notes: &[Finding]) -> Result<bool>;

    /// The user accepts the workspace as it is, which closes all findings.
    fn accept(&self, agent: &Agent) -> Result<()>;
}

impl Service for dyn Checks {
    const NAME: &str = "checks";
}

/// All that was asked for since the last clean verdict. It outlasts compaction and resume.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Assignment {
    /// Its first turn.
    pub since: u64,
    /// Oldest first.
    pub requests: Vec<String>,
}

/// Adds checks to the project's own. Register one with `ctx.register::<dyn Requirements>(…)`.
pub trait Requirements: Send + Sync {
    /// It is asked after every command, so it must be quick.
    fn required(&self, agent: &Agent) -> Result<Vec<Requirement>>;
}

/// A command that has to pass, even if it failed at the start.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Requirement {
    pub command: String,
    /// Absolute.
    pub folder: PathBuf,
    /// Text that its output has to contain.
    pub expected: Option<String>,
    pub by_user: bool,
}

/// Every line in it is something that the harness observed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    pub verdict: Verdict,
    pub reason: String,
    pub exit_code: u8,
    pub files: Vec<Change>,
    pub checks: Vec<CheckLine>,
    pub test_changes: Vec<Finding>,
    pub refuted_claims: Vec<Refutation>,
    /// What the change added that a reviewer should see. These do not affect the verdict.
    pub notes: Vec<Finding>,
    pub blocked: Vec<String>,
    pub not_covered: Vec<String>,
    /// Jobs that were still running at the end.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stopped_jobs: Vec<String>,
    /// Children's worktrees whose work is not in the files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_merged: Vec<String>,
}

impl PluginEvent for Receipt {
    const KIND: &str = "verify/receipt";
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckLine {
    /// As it would be typed at the workspace's root.
    pub command: String,
    pub result: CheckResult,
    /// Such as `3 passed, 1 failed`, or the exit code.
    pub summary: String,
    pub failing_tests: Vec<String>,
    /// The few lines of output that say why it did not pass.
    pub explanation: String,
    pub seconds: f64,
    /// Whether the model's own run was the evidence.
    pub by_model: bool,
    /// Whether the code under test did not compile.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub build_failed: bool,
    /// Whether it ran only as a [`Requirement`], and is none of the project's checks.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_extra: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CheckResult {
    Passed,
    /// It failed, and then passed on the same files.
    Flaky,
    Failed,
    TimedOut,
    /// It fails exactly as it did at the start.
    OldFailures,
    NoTests,
    CannotStart,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// Such as `skipped` or `swallowed-error`.
    pub kind: String,
    pub path: String,
    pub detail: String,
    /// Whether it weakens a test or check without the user's permission.
    pub weakens: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refutation {
    pub claim: String,
    pub evidence: String,
}

/// One topic of a receipt, in the person's language, and in plain text that each front lays out and escapes in its own way.
pub struct Topic {
    pub title: String,
    pub lines: Vec<String>,
}

impl Receipt {
    pub fn new(verdict: Verdict, reason: impl Into<String>) -> Self {
        Self {
            verdict,
            reason: reason.into(),
            exit_code: verdict.exit_code(),
            files: Vec::new(),
            checks: Vec::new(),
            test_changes: Vec::new(),
            refuted_claims: Vec::new(),
            notes: Vec::new(),
            blocked: Vec::new(),
            not_covered: Vec::new(),
            stopped_jobs: Vec::new(),
            not_merged: Vec::new(),
        }
    }

    /// The verdict and its reason, in the person's language.
    pub fn conclusion(&self) -> String {
        format!("{} ({})", t!(self.verdict.to_string()), t!(&self.reason))
    }

    /// Those with something to say, each cut to `most` lines.
    pub fn topics(&self, most: usize) -> impl Iterator<Item = Topic> {
        fn lines(items: &[impl ToString]) -> Vec<String> {
            items.iter().map(ToString::to_string).collect()
        }
        let topics = [
            ("changed", self.files.iter().map(|file| file.line(|kind| t!(kind).into())).collect()),
            (
                "checks",
                self.checks.iter().map(|check| check.line(&t!(check.result.phrase()))).collect(),
            ),
            ("tests", lines(&self.test_changes)),
            ("refuted", lines(&self.refuted_claims)),
            ("notes", lines(&self.notes)),
            ("blocked", lines(&self.blocked)),
            ("not merged", lines(&self.not_merged)),
            ("stopped jobs", lines(&self.stopped_jobs)),
            ("not covered", lines(&self.not_covered)),
        ];
        topics.into_iter().filter(|(_, lines)| !lines.is_empty()).map(move |(title, mut lines)| {
            if lines.len() > most + 1 {
                lines[most] = t!("and %{count} more", count = lines.len() - most).into();
                lines.truncate(most + 1);
            }
            Topic { title: t!(title).into(), lines }
        })
    }
}

impl Change {
    fn line(&self, word: impl Fn(&'static str) -> String) -> String {
        let path = self.path.display();
        match self.kind {
            ChangeKind::Added => format!("{path} ({})", word("new")),
            ChangeKind::Modified => path.to_string(),
            ChangeKind::Deleted => format!("{path} ({})", word("deleted")),
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.line(String::from))
    }
}

impl CheckResult {
    fn phrase(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Flaky => "passed on a second try, so it is flaky",
            Self::Failed => "FAILED",
            Self::TimedOut => "TIMED OUT",
            Self::OldFailures => "fails as it did at the start",
            Self::NoTests => "ran no tests",
            Self::CannotStart => "cannot start",
        }
    }
}

impl CheckLine {
    fn line(&self, result: &str) -> String {
        let tests = match &self.failing_tests[..] {
            [] => String::new(),
            [first, second, third, _, ..] => format!(": {first}, {second}, {third}, …"),
            few => format!(": {}", few.join(", ")),
        };
        format!("{}: {result} ({}){tests}", self.command, self.summary)
    }
}

impl fmt::Display for CheckLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.line(self.result.phrase()))
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}: {}", if self.weakens { "WEAKENED " } else { "" }, self.path, self.detail)
    }
}

impl fmt::Display for Refutation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\", but {}", self.claim, self.evidence)
    }
}
