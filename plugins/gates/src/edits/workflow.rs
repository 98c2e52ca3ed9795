//! `workflow-test-guard`: this call left a GitHub workflow that cannot run, or that lets a
//! stranger's text into a shell.

use std::path::Path;

use kernel::{Result, ToolContext, async_trait};

use super::edit::{Edit, Written, extension, folder};
use super::problem::{self, Problem};
use super::yaml::{self, Node, Shape};
use super::{Finding, Inspector};
use crate::gate::Gate;
use crate::phrase::{Phrase, phrase};

/// The ends of the paths under `github.event` whose text an outsider chooses.
const UNTRUSTED: &[&str] = &[
    ".title",
    ".body",
    ".message",
    ".page_name",
    ".head_branch",
    ".display_title",
    ".head.ref",
    ".head.label",
    ".head.repo.default_branch",
    ".author.name",
    ".author.email",
    ".committer.name",
    ".committer.email",
];

#[derive(Default)]
pub(super) struct WorkflowGuard;

#[async_trait]
impl Inspector for WorkflowGuard {
    const NAME: &str = "workflow-test-guard";

    async fn inspect(&self, _: &Gate, _: &ToolContext, edit: &Edit) -> Result<Option<Finding>> {
        Ok(problem::in_files("BAD_WORKFLOW", edit.written(is_workflow), introduced))
    }
}

pub(super) fn is_workflow(path: &Path) -> bool {
    folder(path).ends_with(".github/workflows") && matches!(extension(path), "yml" | "yaml")
}

fn introduced(file: Written) -> Vec<Problem> {
    problem::introduced(file, lint)
}

pub(super) fn lint(text: &str) -> Vec<Problem> {
    let documents = match yaml::parse(text) {
        Ok(documents) => documents,
        Err(error) => {
            return vec![Problem::new(
                error.line,
                phrase!("workflow.not_yaml", error = error.text),
            )];
        }
    };
    // Commenting all of it out is a usual way to switch one off.
    let Some(workflow) = documents.first() else { return Vec::new() };
    let mut problems = Vec::new();
    if workflow.get("on").is_none() {
        problems.push(Problem::new(workflow.line, phrase!("workflow.no_on")));
    }
    let Some(jobs) = workflow.get("jobs").filter(|jobs| jobs.entries().next().is_some()) else {
        problems.push(Problem::new(workflow.line, phrase!("workflow.no_jobs")));
        return problems;
    };
    for (name, line, job) in jobs.entries().filter(|(.., job)| !job.is_borrowed()) {
        let mut report = |line, text: Phrase| {
            problems.push(Problem::new(line, phrase!("workflow.job", name = name, text = text)));
        };
        match (job.get("uses"), job.get("runs-on"), job.get("steps")) {
            (Some(_), None, None) | (None, Some(_), Some(_)) => {}
            (Some(_), ..) => report(line, phrase!("workflow.uses_beside")),
            (None, None, _) => report(line, phrase!("workflow.no_runner")),
            (None, Some(_), None) => report(line, phrase!("workflow.no_steps")),
        }
        for need in job.get("needs").map(Node::items).unwrap_or_default() {
            match need.text() {
                Some(other) if other == name => report(need.line, phrase!("workflow.needs_itself")),
                Some(other) if jobs.get(other).is_none() => {
                    report(need.line, phrase!("workflow.needs_unknown", other = other));
                }
                _ => {}
            }
        }
        match job.get("steps").map(|steps| (steps.line, &steps.shape)) {
            Some((_, Shape::List(steps))) => lint_steps(text, steps, &mut report),
            Some((_, Shape::Alias)) | None => {}
            Some((line, _)) => report(line, phrase!("workflow.steps_not_list")),
        }
    }
    problems
}

fn lint_steps(text: &str, steps: &[Node], report: &mut impl FnMut(usize, Phrase)) {
    for step in steps.iter().filter(|step| !step.is_borrowed()) {
        match (step.get("run"), step.get("uses")) {
            (Some(_), Some(_)) => report(step.line, phrase!("workflow.step_both")),
            (None, None) => report(step.line, phrase!("workflow.step_neither")),
            (None, Some(_)) => {}
            (Some(run), None) => {
                for value in untrusted(run.text().unwrap_or_default()) {
                    let mut below = text.lines().skip(run.line.saturating_sub(1));
                    let line = run.line + below.position(|it| it.contains(value)).unwrap_or(0);
                    report(line, phrase!("workflow.injection", value = value));
                }
            }
        }
    }
}

/// The untrusted values that a script's `${{ … }}` can expand to.
fn untrusted(script: &str) -> impl Iterator<Item = &str> {
    let expressions = script.split("${{").skip(1).filter_map(|rest| rest.split_once("}}"));
    // A comparison gives only true or false, and so does what stands before `&&`.
    let results = expressions.flat_map(|(expression, _)| expression.split("||"));
    let results = results.filter_map(|choice| choice.rsplit("&&").next()).filter(|result| {
        !["==", "!=", "contains(", "startsWith(", "endsWith("].iter().any(|it| result.contains(it))
    });
    results.flat_map(|result| result.split([' ', '\n', '(', ')', ','])).filter(|value| {
        // Only those who can push write a release, a milestone or the inputs.
        let is_insiders =
            [".release.", ".milestone.", ".inputs."].iter().any(|it| value.contains(it));
        *value == "github.head_ref"
            || (value.starts_with("github.event.")
                && !is_insiders
                && UNTRUSTED.iter().any(|end| value.ends_with(end)))
    })
}
