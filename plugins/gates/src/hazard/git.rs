//! Git commands that discard working files. Whether anything is lost depends on the checkout.

use std::path::Path;

use syntax::shell::{Args, Command, Host, Mode, UNKNOWN, is_among};

use super::Hazard;
use super::judge::Judge;
use super::places::Place;
use super::survey::{Reach, Selection};
use super::wording::naming;
use crate::phrase::phrase;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Saving {
    Staged,
    Committed,
}

impl Judge<'_> {
    pub(super) fn git(&mut self, command: &Command) {
        let (global, words) = Args::leading(command.arguments(), "C c git-dir work-tree namespace");
        let Some((verb, words)) = words.split_first() else { return };
        let args = Args::parse(words, "b B c C e s m source exclude orphan message");
        let (mut paths, mut reach) = (&args.operands[..], Reach::Changes);
        let folder = global
            .values("C work-tree")
            .fold(command.folder.clone(), |at, to| syntax::shell::join(&at, to));
        let is_committed = self.follow_saving(command, verb, words, &folder);
        match verb.as_str() {
            "diff" => return self.note_diff(command, &args, folder),
            "apply" if args.has("R reverse") && !args.has("cached check stat numstat summary") => {
                return self.reverse_diff(command, paths.first().copied());
            }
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
            "clone" => return self.note_clone(command, words, &folder),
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
        if self.stashed.as_ref().is_some_and(is_stashed) || is_committed && reach == Reach::Changes
        {
            return;
        }
        self.discard(command, &folder, paths, reach);
    }

    /// Whether all changes are committed by now. A commit can fail, so only `&&` makes that sure.
    fn follow_saving(
        &mut self,
        command: &Command,
        verb: &str,
        words: &[String],
        folder: &str,
    ) -> bool {
        let before = self.saving.take().filter(|it| Some(it.0) == command.chain && it.1 == folder);
        let before = before.map(|(.., saving)| saving);
        let args = Args::parse(words, "m F C c message file author date");
        let is_whole = match args.operands[..] {
            _ if args.has("n N intent-to-add") && verb == "add" => false,
            _ if args
                .has("p patch i interactive o only short porcelain long pathspec-from-file") =>
            {
                false
            }
            [] => verb != "add" || args.has("A all u update"),
            ["."] => Path::new(folder) == self.places.root,
            _ => false,
        };
        let after = match verb {
            "add" if is_whole => Some(Saving::Staged),
            "commit" if is_whole && (before.is_some() || args.has("a all")) => {
                Some(Saving::Committed)
            }
            _ => before.filter(|_| is_among(verb, "status log diff show fetch push tag")),
        };
        self.saving =
            command.chain.zip(after).map(|(chain, saving)| (chain, folder.into(), saving));
        before == Some(Saving::Committed)
    }

    fn note_clone(&mut self, command: &Command, words: &[String], folder: &str) {
        let valued = "b c j o u branch config depth filter jobs origin reference template \
            separate-git-dir shallow-since shallow-exclude upload-pack";
        let args = Args::parse(words, valued);
        let name = match args.operands[..] {
            [_, name] => name.to_owned(),
            [url] => {
                let url = url.trim_end_matches('/').trim_end_matches(".git").trim_end_matches('/');
                let name = url.rsplit(['/', ':']).next().unwrap_or(url);
                format!("{name}{}", if args.has("bare mirror") { ".git" } else { "" })
            }
            _ => return,
        };
        self.note_made(command, &[&syntax::shell::join(folder, &name)]);
    }

    fn note_diff(&mut self, command: &Command, args: &Args<'_>, folder: String) {
        let is_path = |word: &&str| word.contains('*') || Path::new(&folder).join(word).exists();
        let first_path = args.before_dashes.or_else(|| args.operands.iter().position(is_path));
        let (revisions, paths) = args.operands.split_at(first_path.unwrap_or(args.operands.len()));
        let is_of_commits = revisions.len() > 1 || revisions.iter().any(|it| it.contains(".."));
        let is_saved = command.redirections.iter().any(|it| it.path != "/dev/null");
        let paths = paths.iter().map(|path| (*path).into()).collect();
        self.diffed = (!is_of_commits && !is_saved).then_some((folder, paths));
    }

    /// Undoing a diff that no file keeps discards the changes in it.
    pub(super) fn reverse_diff(&mut self, command: &Command, file: Option<&str>) {
        let is_stream =
            |path: &str| path == "-" || path.starts_with("/dev/") || path.contains(UNKNOWN);
        let redirected = command.redirections.iter().find(|it| it.mode == Mode::Read);
        if file.or(redirected.map(|it| &*it.path)).is_none_or(is_stream)
            && let Some((folder, paths)) = self.diffed.take()
        {
            let paths: Vec<&str> = paths.iter().map(String::as_str).collect();
            self.discard(command, &folder, &paths, Reach::Changes);
        }
    }

    fn discard(&mut self, command: &Command, folder: &str, paths: &[&str], reach: Reach) {
        let what =
            if reach == Reach::Changes { "hazard.loss.changes" } else { "hazard.loss.untracked" };
        let (folder, place) = self.place(command, folder, true);
        if place == Place::Disposable {
            return;
        }
        let hazard =
            |path: &str| Hazard::new("git", naming(what, path), phrase!("hazard.safer.stash"));
        if command.host != Host::Local || folder.contains(UNKNOWN) || !Path::new(&folder).is_dir() {
            return self.report(hazard(&self.places.show(&folder)));
        }
        let root = services::project_root(folder.as_ref());
        let whole = [if reach == Reach::Changes { ":/" } else { "." }];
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
