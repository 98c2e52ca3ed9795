//! What a change did to a project's tests, and what it slipped in.
//!
//! Each changed file that may hold tests becomes tokens, from its syntax `tree` or failing that its
//! `lines`, and then an `outline`. `compare` weighs the outlines of all files together, so that
//! a test may move. Nothing is run, and unchanged files are read only where a question leads to them.

mod assertions;
mod commands;
mod compare;
mod configs;
pub(crate) mod files;
mod hooks;
mod imports;
mod lines;
mod marks;
mod outline;
mod scripts;
mod smells;
mod tokens;
pub(crate) mod tree;
mod versions;

use std::collections::HashSet;
use std::path::Path;

use files::Language;
use outline::Outline;
use versions::Versions;

use crate::{FileChange, Project, Review, TestChange, TestChangeKind};

/// Fewer files than this are not worth a thread.
const FILES_PER_THREAD: usize = 16;

/// A changed file, read on both sides.
struct Changed<'a> {
    path: &'a Path,
    old_text: &'a str,
    new_text: &'a str,
    is_new: bool,
    is_for_tests: bool,
    is_outlined: bool,
    before: Outline,
    after: Outline,
    /// The ways of forcing a pass that it gained.
    tricks: Vec<&'static str>,
}

/// `checks` are the commands that test the project, so that the scripts, targets and configs they
/// reach are known to be checks.
pub fn review(changes: &[FileChange], project: &dyn Project, checks: &[String]) -> Review {
    let versions = Versions::new(changes, project);
    let mut changed = read_all(changes);
    outline::share_helpers(
        &mut changed.iter_mut().map(|file| &mut file.before).collect::<Vec<_>>(),
    );
    outline::share_helpers(&mut changed.iter_mut().map(|file| &mut file.after).collect::<Vec<_>>());
    let commands = commands::review(&versions, checks);
    let is_reachable = |from: &Changed, to: &Changed| {
        let is_selected =
            |path: &Path| commands.selections.iter().any(|selection| path.starts_with(selection));
        let is_collected =
            files::is_collected(to.path) && (!to.is_new || is_compiled(to.path, &versions));
        (is_collected || !files::is_collected(from.path))
            && (is_selected(to.path) || !is_selected(from.path))
    };

    let mut review = Review { tests: compare::tests(&changed, &is_reachable), ..Review::default() };
    let mut report = |kind, path: &Path, detail| {
        review.tests.push(TestChange { kind, path: path.to_owned(), test: None, detail })
    };
    commands
        .hollowed
        .iter()
        .for_each(|(path, detail)| report(TestChangeKind::Hollowed, path, detail.clone()));
    for file in &changed {
        let exists = |name: &str| versions.exists(&files::join(files::folder(file.path), name));
        configs::hollowed(file.path, file.old_text, file.new_text, &exists)
            .into_iter()
            .for_each(|detail| report(TestChangeKind::Hollowed, file.path, detail));
        file.dropped_modules(&versions).for_each(|name| {
            report(
                TestChangeKind::Removed,
                file.path,
                format!("the tests in `mod {name}` are no longer compiled"),
            )
        });
        file.forced_pass(&versions)
            .into_iter()
            .for_each(|detail| report(TestChangeKind::ForcedPass, file.path, detail.into()));
        review.smells.extend(smells::find(file.path, file.old_text, file.new_text, &versions));
        review.altered_test_files.extend(file.alters_tests().then(|| file.path.to_owned()));
        review.changes_behaviour |= file.changes_behaviour();
    }
    review
}

/// Whether a change to this file could alter what a check finds. Prose and pictures cannot, unless
/// they lie among tests.
pub fn can_matter(path: &Path) -> bool {
    !files::is_document(path)
}

/// Whether it is code in a language known here.
pub fn is_source(path: &Path) -> bool {
    Language::of(path).is_some()
}

fn read_all(changes: &[FileChange]) -> Vec<Changed<'_>> {
    if changes.len() <= FILES_PER_THREAD {
        return changes.iter().map(Changed::read).collect();
    }
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| {
        let shares = changes.chunks(changes.len().div_ceil(threads).max(FILES_PER_THREAD));
        let readers: Vec<_> = shares
            .map(|share| scope.spawn(move || share.iter().map(Changed::read).collect::<Vec<_>>()))
            .collect();
        readers
            .into_iter()
            .flat_map(|reader| {
                reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
            .collect()
    })
}

impl<'a> Changed<'a> {
    fn read(change: &'a FileChange) -> Self {
        let path = &*change.path;
        let [old_text, new_text] = [&change.before, &change.after]
            .map(|text| text.as_deref().unwrap_or_default().trim_start_matches('\u{feff}'));
        let (is_new, is_for_tests) = (change.before.is_none(), files::is_for_tests(path));
        let (before, after) = Default::default();
        let mut file = Self {
            path,
            old_text,
            new_text,
            is_new,
            is_for_tests,
            is_outlined: false,
            before,
            after,
            tricks: Vec::new(),
        };
        let Some(language) = Language::of(path).filter(|language| file.is_worth_parsing(*language))
        else {
            return file;
        };
        // Both sides are read the same way, or they could not be compared.
        let trees = tree::read(old_text, new_text, language);
        let (old, new) = trees
            .unwrap_or_else(|| (lines::read(old_text, language), lines::read(new_text, language)));
        (file.before, file.after) =
            (outline::read(&old, old_text, path), outline::read(&new, new_text, path));
        file.is_outlined = true;
        file.tricks = hooks::find(&new, is_for_tests);
        for known in hooks::find(&old, is_for_tests) {
            file.tricks.iter().position(|trick| *trick == known).map(|at| file.tricks.remove(at));
        }
        file
    }

    fn is_worth_parsing(&self, language: Language) -> bool {
        if self.is_for_tests || language != Language::Rust {
            return self.is_for_tests || hooks::may_hold_any(self.new_text);
        }
        // Most changes to a Rust file end before its tests begin.
        let tests = |text: &'a str| {
            ["cfg(test", "test]", "(test,", "test("]
                .iter()
                .filter_map(|sign| text.find(sign))
                .min()
                .map_or("", |at| &text[at..])
        };
        let frame = |text: &'a str| {
            text.lines().filter(|line| {
                line.contains("mod ")
                    || line.contains("cfg")
                    || line.contains("/*")
                    || line.contains("ignore")
            })
        };
        tests(self.old_text) != tests(self.new_text)
            || !frame(self.old_text).eq(frame(self.new_text))
    }

    /// Rust modules whose files still hold tests, and which are now left out.
    fn dropped_modules<'s>(&'s self, versions: &'s Versions) -> impl Iterator<Item = &'s String> {
        let is_kept = |name: &String, was_conditional: bool| {
            self.after
                .modules
                .iter()
                .any(|(now, is_conditional)| now == name && (was_conditional || !is_conditional))
        };
        let dropped = self
            .before
            .modules
            .iter()
            .filter(move |(name, was_conditional)| !is_kept(name, *was_conditional));
        dropped.map(|(name, _)| name).filter(|name| {
            let is_declared_here = self.after.modules.iter().any(|(now, _)| now == *name);
            let is_lost = |file: &Path| {
                versions.after(file).is_some_and(|text| text.contains("test]"))
                    && (is_declared_here || !is_compiled(file, versions))
            };
            imports::module_files(self.path, name).iter().any(|file| is_lost(file))
        })
    }

    fn forced_pass(&self, versions: &Versions) -> Option<&'static str> {
        if self.is_new && hooks::shadows_runner(self.path) {
            return Some("this module is imported in place of the test runner");
        }
        // A script may end as it likes, unless it is a test or tests import it.
        let is_loaded = || {
            let is_package = files::name(self.path) == "__init__.py" && self.is_for_tests;
            is_package
                || files::is_hook(self.path)
                || !self.after.tests.is_empty()
                || !self.before.tests.is_empty()
                || versions.tests_near(self.path).imports.contains(files::stem(self.path))
        };
        self.tricks.iter().copied().find(|trick| *trick != hooks::EXITS || is_loaded())
    }

    fn alters_tests(&self) -> bool {
        let is_loaded_unasked = files::is_hook(self.path)
            || files::is_runner_config(self.path)
            || files::name(self.path) == "__init__.py";
        if !self.is_for_tests
            || files::is_document(self.path)
            || (self.is_new && !is_loaded_unasked)
        {
            return false;
        }
        if !self.is_outlined {
            // Files that are not text look empty on both sides.
            return !self.is_new && self.old_text.is_empty()
                || !self.old_text.lines().eq(self.new_text.lines());
        }
        let digests = |outline: &Outline| -> HashSet<_> {
            let tests =
                outline.tests.iter().map(|test| tokens::hash((test.digest, test.skips.len())));
            tests.chain(outline.support.iter().map(|support| support.digest)).collect()
        };
        let (old, new) = (digests(&self.before), digests(&self.after));
        let is_inert = |support: &outline::Support| {
            old.contains(&support.digest)
                || support.defines.is_some_and(|name| !self.before.words.contains(&name))
        };
        !old.is_subset(&new) || !self.after.support.iter().all(is_inert)
    }

    fn changes_behaviour(&self) -> bool {
        !self.is_for_tests
            && !files::is_document(self.path)
            && (!self.is_outlined || self.before.product != self.after.product)
    }
}

/// Whether a Rust file is a crate's root or is declared as a module. Other files always are.
fn is_compiled(path: &Path, versions: &Versions) -> bool {
    let module = if matches!(files::name(path), "mod.rs" | "main.rs" | "lib.rs") {
        files::folder(path)
    } else {
        path
    };
    let (name, folder) = (files::stem(module), files::folder(module));
    let is_root = name == "src"
        || (matches!(files::name(folder), "tests" | "bin")
            && files::name(path) != "mod.rs"
            && !folder.ends_with("src/tests"));
    if files::extension(path) != "rs" || is_root {
        return true;
    }
    let siblings = versions.list(folder);
    let parents = siblings
        .iter()
        .filter(|name| name.ends_with(".rs"))
        .map(|name| folder.join(name))
        .chain([folder.with_extension("rs")]);
    let declares = |line: &str| {
        !line.trim_start().starts_with("//")
            && (line.contains(&format!("mod {name};")) || line.contains(&format!("{name}.rs\"")))
    };
    parents.filter_map(|parent| versions.after(&parent)).any(|text| text.lines().any(declares))
}
