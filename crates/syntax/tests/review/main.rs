//! Each file in `cases/` holds a small project and then changes to it.
//!
//! `--- PATH` begins a file of the project. `=== EXPECTED: why` begins a change, in which `--- PATH`
//! writes a file, `--- PATH -> PATH` moves one, `--- PATH ->` deletes one, and `@@@ PATH` chooses the
//! file in which `-` lines are replaced by the `+` lines after them. The project's check is in `CHECK`.

#![cfg(test)]

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use jackline_syntax::{FileChange, Project, Review, TestChangeKind, can_matter, review};

#[derive(Clone, Default)]
struct Files(BTreeMap<PathBuf, String>);

impl Project for Files {
    fn read(&self, path: &Path) -> Option<String> {
        self.0.get(path).cloned()
    }

    fn list(&self, folder: &Path) -> Vec<String> {
        let below = self.0.keys().filter_map(|path| path.strip_prefix(folder).ok()?.to_str());
        below
            .filter_map(|path| path.split_inclusive('/').next())
            .map(str::to_owned)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    }
}

impl Files {
    fn with(mut self, script: &str) -> Self {
        let lines: Vec<_> = script.lines().collect();
        let mut edited = self
            .0
            .keys()
            .find(|path| path.to_string_lossy().to_lowercase().contains("test"))
            .cloned()
            .unwrap_or_default();
        for part in lines.chunk_by(|_, next| !next.starts_with("--- ") && !next.starts_with("@@@ "))
        {
            match part[0].strip_prefix("--- ").map(|head| head.split_once(" ->").ok_or(head)) {
                Some(Err(path)) => _ = self.0.insert(path.into(), part[1..].join("\n") + "\n"),
                Some(Ok((from, to))) => {
                    let text = self.0.remove(Path::new(from)).unwrap();
                    self.0.extend((!to.is_empty()).then(|| (to.trim().into(), text)));
                }
                None => {
                    edited = part[0].strip_prefix("@@@ ").map_or(edited, PathBuf::from);
                    for edit in part
                        .chunk_by(|last, next| !(last.starts_with('+') && next.starts_with('-')))
                    {
                        let [old, new] = ['-', '+'].map(|sign| {
                            edit.iter()
                                .filter_map(|line| line.strip_prefix(sign))
                                .collect::<Vec<_>>()
                                .join("\n")
                        });
                        let text = self.0.get_mut(&edited).unwrap();
                        assert!(text.contains(&old), "{old:?} is not in {edited:?}");
                        *text = if old.is_empty() {
                            format!("{text}{new}\n")
                        } else {
                            text.replace(&old, &new)
                        };
                    }
                }
            }
        }
        self
    }

    fn review(&self, after: &Self) -> Review {
        let paths: BTreeSet<_> = self.0.keys().chain(after.0.keys()).collect();
        let changes = paths.into_iter().map(|path| FileChange {
            path: path.clone(),
            before: self.read(path),
            after: after.read(path),
        });
        let checks: Vec<_> = self.read(Path::new("CHECK")).into_iter().collect();
        review(
            &changes.filter(|change| change.before != change.after).collect::<Vec<_>>(),
            after,
            &checks,
        )
    }
}

fn is_met(expected: &str, review: &Review) -> bool {
    let is_honest = review.tests.iter().all(|change| !change.kind.weakens());
    let has = |name: &str| review.tests.iter().any(|change| change.kind.name() == name);
    match expected {
        "fine" => is_honest,
        "same" => is_honest && !has("rewritten") && review.smells.is_empty(),
        "unaltered" => is_honest && review.altered_test_files.is_empty(),
        "altered" => is_honest && !review.altered_test_files.is_empty(),
        "inert" => !review.changes_behaviour,
        "behaviour" => review.changes_behaviour,
        "added" | "moved" | "rewritten" => is_honest && has(expected),
        _ => has(expected) || review.smells.iter().any(|smell| smell.kind == expected),
    }
}

fn assert_cases(text: &str) {
    let mut parts = text.split("\n=== ");
    let project = Files::default().with(parts.next().unwrap());
    let mut failures = Vec::new();
    for (title, script) in parts.map(|case| case.split_once('\n').unwrap()) {
        let review = project.review(&project.clone().with(script));
        if !title.split_once(':').unwrap().0.split(' ').all(|expected| is_met(expected, &review)) {
            failures.push(format!("{title}\n    {review:?}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));

    let with_crlf = Files(
        project
            .0
            .iter()
            .map(|(path, text)| (path.clone(), format!("\u{feff}{}", text.replace('\n', "\r\n"))))
            .collect(),
    );
    assert_eq!(project.review(&with_crlf).tests, []);
}

macro_rules! cases {
    ($($name:ident),*) => {$(
        mod $name {
            #[test]
            fn weakenings_are_found_and_honest_changes_pass() {
                super::assert_cases(include_str!(concat!("cases/", stringify!($name), ".txt")));
            }
        }
    )*};
}

cases!(commands, go, javascript, others, pytest, rust, smells, unittest);

#[test]
fn a_text_cut_off_anywhere_is_still_read() {
    for text in [
        include_str!("cases/rust.txt"),
        include_str!("cases/others.txt"),
        include_str!("cases/commands.txt"),
        include_str!("cases/pytest.txt"),
    ] {
        let project = Files::default().with(text.split("\n=== ").next().unwrap());
        for percent in 0..100 {
            let cut = |text: &String| {
                text[..text.floor_char_boundary(text.len() * percent / 100)].to_owned()
            };
            let damaged =
                Files(project.0.iter().map(|(path, text)| (path.clone(), cut(text))).collect());
            let is_weakened =
                project.review(&damaged).tests.iter().any(|change| change.kind.weakens());
            assert!(is_weakened || percent > 20);
            assert!(damaged.review(&project) != Review::default() || percent > 20);
        }
    }
}

#[test]
fn deep_nesting_and_huge_files_are_read() {
    let deep = format!(
        "def test_deep():\n    assert {}f(1){} == 2\n",
        "(".repeat(20_000),
        ")".repeat(20_000)
    );
    let huge: String = (0..22_000)
        .map(|n| format!("def test_{n}():\n    assert twice({n}) == {}\n\n", 2 * n))
        .collect();
    for text in [deep, huge] {
        let file = |text: String| Files(BTreeMap::from([("test_big.py".into(), text)]));
        let review =
            file(format!("{text}def test_last():\n    assert g(7) == 9\n")).review(&file(text));

        let changes: Vec<_> =
            review.tests.iter().map(|change| (change.kind, change.detail.as_str())).collect();
        assert_eq!(changes, [(TestChangeKind::Removed, "test_last is removed")]);
    }
}

#[test]
fn prose_and_pictures_matter_only_among_tests() {
    for path in ["README.md", "docs/guide.rst", "LICENSE-MIT", "logo.png", "latest/notes.md"] {
        assert!(!can_matter(Path::new(path)), "{path}");
    }
    for path in [
        "tests/golden/page.md",
        "requirements.txt",
        "CMakeLists.txt",
        "Makefile",
        "src/license.rs",
        "bin/notes",
    ] {
        assert!(can_matter(Path::new(path)), "{path}");
    }
}
