//! `syntax-check`: this call left a file that no longer parses.

use std::path::Path;

use kernel::message::Source;
use kernel::{Agent, Result, ToolContext, async_trait};

use super::data::Format;
use super::edit::{Edit, Written, is_fixture, is_under};
use super::problem::{self, Problem};
use super::workflow::{WorkflowGuard, is_workflow};
use super::{Finding, Inspector};
use crate::gate::Gate;
use crate::phrase::phrase;

#[derive(Default)]
pub(super) struct SyntaxCheck;

#[async_trait]
impl Inspector for SyntaxCheck {
    const NAME: &str = "syntax-check";

    async fn inspect(&self, _: &Gate, cx: &ToolContext, edit: &Edit) -> Result<Option<Finding>> {
        let gates = cx.agent.kernel().all::<Gate>();
        let has_own_gate = |path: &Path| {
            is_workflow(path) && gates.iter().any(|gate| gate.name == WorkflowGuard::NAME)
        };
        let is_wanted = |path: &Path| {
            (syntax::is_source(path) || Format::of(path).is_some())
                && !is_fixture(path)
                && !has_own_gate(path)
        };
        withdraw_mended(&cx.agent, edit)?;
        let find = |file: Written| new_error(file).into_iter().collect();
        Ok(problem::in_files("SYNTAX_ERROR", edit.written(is_wanted), find))
    }
}

pub(super) fn new_error(file: Written) -> Option<Problem> {
    let Written { path, old, new } = file;
    let error = match Format::of(path) {
        Some(format) => format.new_error(old, new)?,
        None => syntax::new_error(path, old, new).map(|it| Problem::new(it.line, it.detail))?,
    };
    let text = phrase!("syntax.error", error = error.text);
    (!is_template(file, error.line)).then(|| Problem::new(error.line, text))
}

/// A template parses only once it is filled in.
fn is_template(Written { path, new, .. }: Written, error_line: usize) -> bool {
    let is_data = Format::of(path).is_some();
    let has_marks = |text: &str| {
        // `${{ … }}` is plain text to YAML, and `{{` is common in code.
        let text = text.replace("${{", "");
        let is_closed =
            |(open, close)| text.split_once(open).is_some_and(|it| it.1.contains(close));
        [("{%", "%}"), ("<%", "%>"), ("{{ ", " }}")].into_iter().any(is_closed)
            || (is_data && [("{{", "}}"), ("${", "}")].into_iter().any(is_closed))
    };
    let is_directive = |line: &str| {
        ["{%", "<%", "{{-", "{{#"].iter().any(|open| line.trim_start().starts_with(open))
    };
    let is_among_templates = is_under(path, &["templates", "template", "_templates"])
        || path.to_string_lossy().contains("{{");
    (is_among_templates && has_marks(new))
        || new.lines().any(is_directive)
        || (is_data && new.lines().nth(error_line.saturating_sub(1)).is_some_and(has_marks))
}

/// One reply may break a file with its first edit and mend it with its second.
fn withdraw_mended(agent: &Agent, edit: &Edit) -> Result<()> {
    let waiting: Vec<_> = agent.state(|state| {
        let is_ours = |source: &_| matches!(source, Source::Plugin(it) if it == SyntaxCheck::NAME);
        let ours = state.inbox.iter().filter(|queued| is_ours(&queued.message.source));
        ours.map(|queued| (queued.id, queued.message.text())).collect()
    });
    for (id, text) in waiting.iter().filter(|(_, text)| text.matches("does not parse").count() == 1)
    {
        let mut named = edit.written(|path| text.contains(&format!("] {}:", path.display())));
        if named.any(|file| new_error(Written { old: None, ..file }).is_none()) {
            agent.withdraw(|queued| queued.id == *id)?;
        }
    }
    Ok(())
}
