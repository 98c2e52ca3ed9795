//! `assertion-check`: this call removed, skipped or loosened a test.

use kernel::{Result, ToolContext, async_trait};
use services::{ChangeKind, Checks};
use syntax::{TestChange, TestChangeKind};

use super::edit::{Edit, Written, extension};
use super::{Finding, Inspector, problem};
use crate::gate::{Concern, Gate};
use crate::phrase::{Phrase, phrase};

#[derive(Default)]
pub(super) struct AssertionCheck;

#[async_trait]
impl Inspector for AssertionCheck {
    const NAME: &str = "assertion-check";

    async fn inspect(&self, _: &Gate, cx: &ToolContext, edit: &Edit) -> Result<Option<Finding>> {
        // In a sample of the files, a test that moved would look removed.
        if edit.is_sweep || !may_touch_tests(edit) {
            return Ok(None);
        }
        let mut weakened = weakenings(edit);
        if let Ok(checks) = cx.agent.kernel().service::<dyn Checks>() {
            weakened.retain(|it| !checks.permits_change(&cx.agent, it.test.as_deref(), &it.path));
        }
        if weakened.is_empty() {
            return Ok(None);
        }
        // The model may drop a test that it wrote itself, or finish moving one.
        let work = edit.snapshots.work(&cx.agent, 0).await?;
        let session = Edit::between(&edit.snapshots, work.start, work.now)?;
        if !session.is_sweep {
            let overall = weakenings(&session);
            weakened
                .retain(|it| overall.iter().any(|all| all.path == it.path && all.test == it.test));
        }
        let lines: Vec<_> = weakened.iter().map(placed).collect();
        Ok(problem::summary(&lines).map(|summary| Finding {
            topic: lines.iter().map(Phrase::to_string).collect(),
            concern: Concern::new("TESTS_WEAKENED", summary)
                .hint("Put that back and fix the code, or say in your answer why it had to go."),
        }))
    }
}

fn placed(change: &TestChange) -> Phrase {
    let key = match change.kind {
        TestChangeKind::Removed => "assertions.removed",
        TestChangeKind::Skipped => "assertions.skipped",
        TestChangeKind::Loosened => "assertions.loosened",
        _ => "assertions.weakened",
    };
    phrase!(key, path = change.path.display(), detail = &change.detail)
}

fn weakenings(edit: &Edit) -> Vec<TestChange> {
    let mut changes = syntax::review(&edit.both_sides(), edit, &[]).tests;
    changes.retain(|change| change.kind.weakens());
    changes
}

/// Most edits are to plain source, and need no parse.
fn may_touch_tests(edit: &Edit) -> bool {
    let is_suspect = |path, kind| {
        let is_plain = syntax::is_source(path) && !matches!(extension(path), "sh" | "bash");
        syntax::is_for_tests(path)
            || (syntax::can_matter(path) && (!is_plain || kind == ChangeKind::Deleted))
    };
    edit.changes().any(|change| is_suspect(&change.path, change.kind))
        || edit.written(|path| extension(path) == "rs").any(|file| {
            file.old.is_some_and(|old| old.contains("test")) && changes_inline_tests(file)
        })
}

/// Whether a Rust file changed at or after the first sign of its tests.
pub(super) fn changes_inline_tests(file: Written) -> bool {
    fn tests(text: &str) -> &str {
        let signs = ["cfg(test", "test]", "::test("].iter().filter_map(|sign| text.find(sign));
        signs.min().map_or("", |at| &text[at..])
    }
    let (old, new) = (tests(file.old.unwrap_or_default()), tests(file.new));
    // `#[cfg(test)] mod tests;` may stand at the top, far above what changed.
    if [old, new].iter().any(|tests| tests.contains("test]") || tests.contains("::test(")) {
        return old != new;
    }
    let frame = |line: &&str| line.contains("mod ") || line.contains("cfg");
    !old.lines().filter(frame).eq(new.lines().filter(frame))
}
