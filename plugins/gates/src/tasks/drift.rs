//! `task-drift`: a commit or merge off the active task's branch.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernel::points::{Decision, PreExecute};
use kernel::{Context, Plugin, Result, ToolContext, async_trait};
use services::project_root;
use syntax::shell::{self, Args, Command, Host, is_among};

use super::active;
use super::baseline::{branch, git};
use super::place::{Place, analyse_if_it_names};
use crate::edits::Advising;
use crate::gate::{Concern, Gate};
use crate::phrase::{Phrase, phrase};

const COMMITTING: &str = "am cherry-pick commit merge revert";
/// No branch can have this name.
const DETACHED: &str = "HEAD";

pub(crate) struct DriftPlugin;

impl Plugin for DriftPlugin {
    const NAME: &str = "task-drift";
    type Config = Advising;

    async fn apply(&self, ctx: &Context, config: Advising) -> Result<()> {
        if let Some(gate) = Gate::open(ctx, Self::NAME, config.level) {
            ctx.on::<dyn PreExecute>(Arc::new(Drift(gate)));
        }
        Ok(())
    }
}

struct Drift(Gate);

#[async_trait]
impl PreExecute for Drift {
    async fn decide(&self, cx: &ToolContext) -> Result<Decision> {
        if let Some(task) = active(&cx.agent)?
            && let Some(own) = &task.branch
            && let Some(analysis) = analyse_if_it_names(cx, "git")
            && let Some(other) = strays_to(&analysis.commands, &Place::of(&cx.agent).root, own)
        {
            let target =
                if other == DETACHED { phrase!("task.detached") } else { Phrase::from(&other) };
            let message = phrase!("task.drift", other = target, id = task.id, own = own);
            let finding = Concern::new("TASK_DRIFT", message)
                .hint(format!("Commit on {own}, or complete the task first."));
            return self.0.before(&cx.agent, &other, finding);
        }
        Ok(Decision::Allow)
    }
}

/// The first branch other than `own` that the commands would commit to. Git is asked only if one
/// of them commits.
fn strays_to(commands: &[Command], root: &Path, own: &str) -> Option<String> {
    let calls: Vec<_> = commands.iter().filter_map(|command| git_call(command, root)).collect();
    let last = calls.iter().rposition(|(verb, args)| commits(verb, args))?;
    let mut current = branch(root).unwrap_or_else(|| DETACHED.into());
    let mut previous = None;
    for (verb, args) in &calls[..=last] {
        if commits(verb, args) && current != own && !current.contains(shell::UNKNOWN) {
            return Some(current);
        }
        let next = match switches_to(verb, args, root) {
            Some("-") => previous.take().unwrap_or_else(|| shell::UNKNOWN.into()),
            Some(next) => next.to_owned(),
            None => continue,
        };
        previous = Some(std::mem::replace(&mut current, next));
    }
    None
}

/// Its subcommand and that one's arguments, if it is git in this project.
pub(crate) fn git_call<'a>(command: &'a Command, root: &Path) -> Option<(&'a str, Args<'a>)> {
    if command.program() != "git" || command.host != Host::Local {
        return None;
    }
    let (global, words) = Args::leading(command.arguments(), "C c git-dir work-tree");
    let folder = global.values("C").fold(command.folder.clone(), |from, to| shell::join(&from, to));
    let (verb, rest) = words.split_first()?;
    (project_root(&PathBuf::from(folder)) == root && !global.has("git-dir"))
        .then(|| (&**verb, Args::parse(rest, "b B c C m F orphan create force-create message")))
}

fn commits(verb: &str, args: &Args) -> bool {
    is_among(verb, COMMITTING) && !args.has("abort dry-run help quit")
}

fn switches_to<'a>(verb: &str, args: &Args<'a>, root: &Path) -> Option<&'a str> {
    if !is_among(verb, "checkout switch") {
        return None;
    }
    // `checkout` takes files too.
    let is_branch = |name: &str| {
        verb == "switch"
            || name == "-"
            || name.contains(shell::UNKNOWN)
            || git(root, &["rev-parse", "--quiet", "--verify", &format!("{name}^{{commit}}")])
                .is_some()
    };
    args.value("b B c C orphan create force-create").or_else(|| match args.operands[..] {
        _ if args.has("detach") => Some(DETACHED),
        [name] if args.before_dashes != Some(0) && is_branch(name) => Some(name),
        _ => None,
    })
}
