//! Git commands that discard working files. Whether anything is lost depends on the checkout.

use std::path::Path;

use syntax::shell::{Args, Command, Host, UNKNOWN, is_among};

use super::Hazard;
use super::judge::Judge;
use super::places::Place;
use super::survey::{Reach, Selection};

const INSTEAD: &str =
    "Set it aside with `git stash push --include-untracked`, or name only files that you changed.";

impl Judge<'_> {
    pub(super) fn git(&mut self, command: &Command) {
        let (global, words) = Args::leading(command.arguments(), "C c git-dir work-tree namespace");
        let Some((verb, words)) = words.split_first() else { return };
        let args = Args::parse(words, "b B c C e s m source exclude orphan message");
        let (mut paths, mut reach) = (&args.operands[..], Reach::Changes);
        let folder = global
            .values("C work-tree")
            .fold(command.folder.clone(), |at, to| syntax::shell::join(&at, to));
        match verb.as_str() {
            "reset" if args.has("hard") => paths = &[],
            "read-tree" if args.has("reset") && args.has("u") => paths = &[],
            "switch" if args.has("f force discard-changes") => paths = &[],
            "checkout-index" if args.has("f force") && !args.has("prefix") => {}
            "restore"
                if !args.has("p patch") && (args.has("W worktree") || !args.has("S staged")) => {}
            "checkout" if args.has("p patch ours theirs") => return,
            "checkout" => {
                let is_path =
                    |word: &&str| word.contains('*') || Path::new(&folder).join(word).exists();
                paths = match (args.before_dashes, paths) {
                    (Some(revisions), _) => &paths[revisions..],
                    (None, [first, ..]) if is_path(first) && !args.has("b B") => paths,
                    (None, [_, rest @ ..]) if !args.has("b B t track") => rest,
                    (None, _) => &[],
                };
                if paths.is_empty() && !args.has("f force") {
                    return;
                }
            }
            "rm" if args.has("f force")
                && !args.has("n cached")
                && (args.has("r") || paths.iter().any(|it| it.contains('*'))) => {}
            "clean" if !args.has("n i interactive") => {
                reach = Reach::Clean { untracked: !args.has("X"), ignored: args.has("x X") };
            }
            "clone" => return self.note_made(command, paths.get(1..).unwrap_or_default()),
            "stash" => {
                let action =
                    paths.first().filter(|_| args.before_dashes != Some(0)).unwrap_or(&"push");
                let is_whole = (*action == "save" || *action == "push" && paths.len() <= 1)
                    && !args.has("S staged p patch");
                self.stashed =
                    is_whole.then(|| (folder.to_string(), args.has("u include-untracked a all")));
                self.has_applied |= *action == "apply";
                return;
            }
            _ => return,
        }
        let is_stashed = |(place, untracked_too): &(String, bool)| {
            *place == folder && (reach == Reach::Changes || *untracked_too && !args.has("x X"))
        };
        if self.stashed.as_ref().is_some_and(is_stashed) {
            return;
        }
        let what = if reach == Reach::Changes { "uncommitted changes" } else { "untracked files" };
        let (folder, place) = self.place(command, &folder, true);
        if place == Place::Disposable {
            return;
        }
        let hazard = |path: &str| Hazard::new("git", &format!("{what} in {path}"), INSTEAD);
        if command.host != Host::Local || folder.contains(UNKNOWN) || !Path::new(&folder).is_dir() {
            return self.report(hazard(&self.places.show(&folder)));
        }
        let root = services::project_root(folder.as_ref());
        let whole = [if is_among(verb, "clean") { "." } else { ":/" }];
        for path in if paths.is_empty() { &whole } else { paths } {
            let path = match path.strip_prefix(":/") {
                Some(path) => syntax::shell::join(&root.to_string_lossy(), path),
                None if path.starts_with([':', UNKNOWN]) => folder.clone(),
                // In a pathspec, a star matches across folders.
                None if path.starts_with('*') => {
                    syntax::shell::join(&folder, &format!("**/{path}"))
                }
                None => syntax::shell::join(&folder, path),
            };
            if self.has_room() {
                self.suspect(hazard(&self.places.show(&path)), Selection::new(root, &path, reach));
            }
        }
    }
}
