//! What one verification of a task saw. Its score is worked out from this alone.

use std::collections::HashMap;
use std::path::Path;

use kernel::{Agent, Result};
use serde::{Deserialize, Serialize};
use services::{CheckLine, CheckResult, Receipt, Snapshot, Snapshots, Verdict, Work};

use super::Task;

/// A longer list adds nothing to a score.
const MAX_LISTED: usize = 20;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Evidence {
    /// The digest of the files, with what the checks wrote.
    pub(crate) content: String,
    pub(crate) verdict: Verdict,
    pub(crate) reason: String,
    pub(crate) checks: Vec<CheckLine>,
    /// Whether what follows covers every change since the task started.
    pub(crate) is_whole: bool,
    pub(crate) files: usize,
    /// Added and removed, in files that are no documents.
    pub(crate) lines: usize,
    pub(crate) new_tests: usize,
    pub(crate) weakened: Vec<String>,
    pub(crate) notes: Vec<String>,
    pub(crate) syntax_errors: Vec<String>,
    pub(crate) out_of_scope: Vec<String>,
}

impl Evidence {
    pub(super) fn gather(
        snapshots: &dyn Snapshots,
        agent: &Agent,
        task: &Task,
        (work, content): (&Work, String),
        receipt: &Receipt,
    ) -> Result<Self> {
        let text = |files: &Snapshot, path: &Path| -> Result<String> {
            let bytes = snapshots.read(files, path)?.filter(|bytes| !bytes.contains(&0));
            Ok(String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned())
        };
        let paths = || receipt.files.iter().map(|change| &*change.path);
        let (mut lines, mut syntax_errors) = (0, Vec::new());
        for path in paths().filter(|path| syntax::can_matter(path) && !is_lock_file(path)) {
            let (before, after) = (text(&work.start, path)?, text(&work.now, path)?);
            lines += changed_lines(&before, &after);
            let old = Some(&*before).filter(|text| !text.is_empty());
            let error = syntax::new_error(path, old, &after);
            syntax_errors.extend(error.map(|error| format!("{}:{}", path.display(), error.line)));
        }
        let tests = &receipt.test_changes;
        let strays = paths().filter(|path| task.excludes(agent, &agent.cwd().join(path)));
        let brief = |line: &CheckLine| CheckLine { explanation: String::new(), ..line.clone() };
        Ok(Self {
            content,
            verdict: receipt.verdict,
            reason: receipt.reason.clone(),
            checks: receipt.checks.iter().map(brief).collect(),
            is_whole: task.baseline.commit.is_some() && work.is_complete,
            files: receipt.files.len(),
            lines,
            new_tests: tests.iter().filter(|it| matches!(&*it.kind, "added" | "rewritten")).count(),
            weakened: some(tests.iter().filter(|finding| finding.weakens)),
            notes: some(&receipt.notes),
            syntax_errors: some(syntax_errors),
            out_of_scope: some(strays.map(Path::display)),
        })
    }

    pub(crate) fn has_passed(&self) -> bool {
        !matches!(self.verdict, Verdict::Failed | Verdict::NeedsReview | Verdict::Stopped)
    }

    pub(crate) fn checks_with<'a>(
        &'a self,
        results: &'a [CheckResult],
    ) -> impl Iterator<Item = &'a CheckLine> {
        self.checks.iter().filter(|check| results.contains(&check.result))
    }
}

fn some(items: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    items.into_iter().take(MAX_LISTED).map(|item| item.to_string()).collect()
}

fn is_lock_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    [".lock", "-lock.json", "-lock.yaml", "go.sum"].iter().any(|end| name.ends_with(end))
}

/// A line that only moved does not count, which keeps this linear.
fn changed_lines(before: &str, after: &str) -> usize {
    let mut balance: HashMap<&str, isize> = HashMap::new();
    before.lines().for_each(|line| *balance.entry(line).or_default() -= 1);
    after.lines().for_each(|line| *balance.entry(line).or_default() += 1);
    balance.values().map(|count| count.unsigned_abs()).sum()
}
