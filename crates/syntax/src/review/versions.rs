//! The project before and after the change, read on demand.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::files::{self, Language};
use super::tokens::{self, Bag, Kind};
use crate::{FileChange, Project};

const MAX_NEARBY_TESTS: usize = 64;
const MAX_NEARBY_FOLDERS: usize = 32;

pub(super) struct Versions<'a> {
    pub(super) changes: &'a [FileChange],
    by_path: HashMap<&'a Path, &'a FileChange>,
    project: &'a dyn Project,
    listings: RefCell<HashMap<PathBuf, Rc<Vec<String>>>>,
    nearby: RefCell<HashMap<PathBuf, Rc<Mentions>>>,
}

/// What some tests mention.
#[derive(Default)]
pub(super) struct Mentions {
    /// The values in each statement.
    pub(super) statements: Vec<Bag>,
    /// The last part of each name or path that is imported.
    pub(super) imports: HashSet<String>,
}

impl<'a> Versions<'a> {
    pub(super) fn new(changes: &'a [FileChange], project: &'a dyn Project) -> Self {
        let by_path = changes.iter().map(|change| (&*change.path, change)).collect();
        Self { changes, by_path, project, listings: RefCell::default(), nearby: RefCell::default() }
    }

    pub(super) fn is_changed(&self, path: &Path) -> bool {
        self.by_path.contains_key(path)
    }

    pub(super) fn before(&self, path: &Path) -> Option<String> {
        self.by_path
            .get(path)
            .map_or_else(|| self.project.read(path), |change| change.before.clone())
    }

    pub(super) fn after(&self, path: &Path) -> Option<String> {
        self.by_path
            .get(path)
            .map_or_else(|| self.project.read(path), |change| change.after.clone())
    }

    pub(super) fn list(&self, folder: &Path) -> Rc<Vec<String>> {
        self.listings
            .borrow_mut()
            .entry(folder.to_owned())
            .or_insert_with(|| Rc::new(self.project.list(folder)))
            .clone()
    }

    pub(super) fn exists(&self, path: &Path) -> bool {
        self.list(files::folder(path))
            .iter()
            .any(|name| name.trim_end_matches('/') == files::name(path))
    }

    /// The tests beside a file, and in the test folders above it.
    pub(super) fn tests_near(&self, path: &Path) -> Rc<Mentions> {
        let folder = files::folder(path);
        self.nearby
            .borrow_mut()
            .entry(folder.to_owned())
            .or_insert_with(|| Rc::new(self.read_tests_near(folder)))
            .clone()
    }

    fn read_tests_near(&self, home: &Path) -> Mentions {
        let (mut folders, mut found): (VecDeque<_>, _) =
            (home.ancestors().map(Path::to_owned).collect(), Vec::new());
        for _ in 0..MAX_NEARBY_FOLDERS {
            let Some(folder) = folders.pop_front() else { break };
            for name in self.list(&folder).iter() {
                let path = folder.join(name);
                if name.ends_with('/') {
                    folders.extend(files::is_for_tests(&path.join("_")).then_some(path));
                } else if files::is_for_tests(&path) || (folder == home && name.ends_with(".rs")) {
                    found.extend(Language::of(&path).map(|language| (path, language)));
                }
            }
        }
        let mut mentions = Mentions::default();
        for (path, language) in found.into_iter().take(MAX_NEARBY_TESTS) {
            let text = self.after(&path).unwrap_or_default();
            let start = if files::is_for_tests(&path) {
                0
            } else {
                text.find("test]").unwrap_or(text.len())
            };
            for statement in
                tokens::lex(&text[start..], language).split(|token| token.kind == Kind::End)
            {
                mentions.statements.push(Bag::values(statement));
                if tokens::has(statement, "import|require") {
                    mentions.imports.extend(
                        statement.iter().map(|token| files::stem(Path::new(token.text)).to_owned()),
                    );
                }
            }
        }
        mentions
    }
}
