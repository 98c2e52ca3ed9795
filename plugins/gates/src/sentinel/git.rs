//! Git commands that have to be refused beforehand. Putting files back afterwards would leave them
//! at odds with the branch, the index or the stash, which git has changed along with them.

use std::path::Path;

use kernel::{Agent, ToolContext};
use syntax::shell::{Args, Command, UNKNOWN, is_among};

use super::Bounds;
use super::strays::is_reader;
use crate::gate::Concern;
use crate::tasks::baseline::git;
use crate::tasks::drift::git_call;
use crate::tasks::place::{Place, analyse_if_it_names, listed};

/// These leave the working files alone.
const KEEP_FILES: &str = "add branch commit diff fetch log rev-parse show status tag";

pub(crate) fn objection(cx: &ToolContext, bounds: &dyn Bounds) -> Option<Concern> {
    let commands = analyse_if_it_names(cx, "git")?.commands;
    let root = Place::of(&cx.agent).root;
    let judge = Judge { agent: &cx.agent, root: &root, bounds };
    if !bounds.forbid(&cx.agent, &root) {
        return None;
    }
    let mut may_have_written = false;
    commands.iter().find_map(|command| {
        let Some((verb, args)) = git_call(command, &root) else {
            may_have_written |= !is_reader(command);
            return None;
        };
        let finding = judge.staging(command, verb, &args, may_have_written);
        let only_branches = is_among(verb, "checkout switch") && args.operands.is_empty();
        may_have_written |= !(is_among(verb, KEEP_FILES) || only_branches);
        finding.or_else(|| judge.replacing(verb, &args))
    })
}

struct Judge<'a> {
    agent: &'a Agent,
    root: &'a Path,
    bounds: &'a dyn Bounds,
}

impl Judge<'_> {
    /// Whether it could stage or commit a change that is then put back.
    fn staging(
        &self,
        command: &Command,
        verb: &str,
        args: &Args,
        is_late: bool,
    ) -> Option<Concern> {
        let paths = args.operands.iter().map(|path| command.resolve(path));
        let is_out = |path: &String| self.bounds.forbid(self.agent, path.as_ref());
        let named: Vec<_> = paths.filter(is_out).collect();
        let takes_all = match verb {
            "mv" | "rm" if !named.is_empty() && !args.has("n dry-run") => {
                let inside = |path| Path::new(path).strip_prefix(self.root).ok();
                let named = listed(named.iter().filter_map(inside));
                return Some(self.bounds.finding(self.agent, &named));
            }
            "add" => args.operands.is_empty(),
            "commit" => args.has("a all"),
            _ => return None,
        };
        (is_late && (takes_all || !named.is_empty())).then(|| {
            let hint = format!(
                "`git {verb}` could record what the commands before it change there. \
                 Run it in a call of its own, or name only paths that may change."
            );
            self.doubt(hint)
        })
    }

    /// Whether it would replace files with those of another commit.
    fn replacing(&self, verb: &str, args: &Args) -> Option<Concern> {
        if args.has("abort continue help quit skip") {
            return None;
        }
        let each = |range: fn(&str) -> String| {
            let previous = |name| if name == "-" { "@{-1}" } else { name };
            let changed = args.operands.iter().map(|name| self.differing(&range(previous(*name))));
            changed.collect::<Option<Vec<_>>>().map(|paths| paths.concat())
        };
        let checked_out = || each(|name| format!("HEAD..{name}"));
        let changed = match (verb, &args.operands[..]) {
            ("switch", _) if args.has("orphan") => None,
            ("checkout" | "switch", [name]) if args.before_dashes != Some(0) => checked_out()
                .or_else(|| self.differing(&format!("HEAD..origin/{name}")))
                // `checkout` takes files too.
                .or_else(|| (verb == "checkout" && !name.contains(UNKNOWN)).then(Vec::new)),
            ("reset", _) if args.has("hard keep merge") => checked_out(),
            ("merge" | "rebase", []) => self.differing("HEAD...@{upstream}"),
            ("rebase", _) if args.has("onto") => None,
            ("merge" | "rebase", _) => each(|name| format!("HEAD...{name}")),
            ("cherry-pick" | "revert", _) => each(|name| format!("{name}^!")),
            ("stash", [] | ["push"] | ["save", ..]) => self.differing("HEAD"),
            ("am" | "pull", _) => None,
            _ => return None,
        };
        let Some(mut changed) = changed else {
            let hint = format!(
                "What this `git {verb}` would change cannot be told beforehand. \
                 Fetch first, and name commits that exist already."
            );
            return Some(self.doubt(hint));
        };
        changed.retain(|path| self.bounds.forbid(self.agent, &self.root.join(path)));
        (!changed.is_empty()).then(|| {
            let hint = format!("This `git {verb}` would change that. Leave it to the user.");
            self.bounds.finding(self.agent, &listed(&changed)).hint(hint)
        })
    }

    /// For when the files at stake are not known.
    fn doubt(&self, hint: String) -> Concern {
        self.bounds.finding(self.agent, &self.root.to_string_lossy()).hint(hint)
    }

    /// `None` if git does not know the revisions.
    fn differing(&self, range: &str) -> Option<Vec<String>> {
        let diff = ["diff", "--name-only", "--no-renames", "-z", "--end-of-options", range, "--"];
        Some(git(self.root, &diff)?.split_terminator('\0').map(Into::into).collect())
    }
}
