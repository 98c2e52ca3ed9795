//! The project's folders, as discovery looks at them: listed once, and never walked whole.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use syntax::Project;

const MAX_FOLDERS_WALKED: usize = 500;
const MAX_LEVELS_ABOVE: usize = 6;

pub(super) struct Tree<'a> {
    project: &'a dyn Project,
    pub(super) installed: &'a dyn Fn(&Path) -> bool,
    listings: RefCell<HashMap<PathBuf, Rc<BTreeSet<String>>>>,
}

impl<'a> Tree<'a> {
    pub(super) fn new(project: &'a dyn Project, installed: &'a dyn Fn(&Path) -> bool) -> Self {
        Self { project, installed, listings: RefCell::default() }
    }

    /// With a `/` after the names of folders.
    pub(super) fn names(&self, folder: &Path) -> Rc<BTreeSet<String>> {
        let list = || Rc::new(self.project.list(folder).into_iter().collect());
        self.listings.borrow_mut().entry(folder.into()).or_insert_with(list).clone()
    }

    pub(super) fn has(&self, folder: &Path, name: &str) -> bool {
        self.names(folder).contains(name)
    }

    /// A file that is there but cannot be read is empty.
    pub(super) fn read(&self, folder: &Path, name: &str) -> Option<String> {
        let text = self
            .has(folder, name)
            .then(|| self.project.read(&folder.join(name)).unwrap_or_default())?;
        Some(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
    }

    /// `top` and the folders under it that `enters` accepts, the shallowest first, up to a limit.
    pub(super) fn walk(&self, top: &Path, enters: impl Fn(&Path) -> bool) -> Walk {
        let (mut queue, mut folders) = (VecDeque::from([top.to_owned()]), Vec::new());
        for _ in 0..MAX_FOLDERS_WALKED {
            let Some(folder) = queue.pop_front() else { break };
            if folder == top || enters(&folder) {
                let names = self.names(&folder);
                let children = names
                    .iter()
                    .filter_map(|name| name.strip_suffix('/'))
                    .filter(|name| !is_foreign(name));
                queue.extend(children.take(MAX_FOLDERS_WALKED).map(|name| folder.join(name)));
                folders.push(folder);
            }
        }
        Walk { folders, is_whole: queue.is_empty() }
    }

    /// The path from `folder` to the nearest of `names` in it or above it. It may leave the
    /// workspace, but not its repository.
    pub(super) fn nearest(&self, folder: &Path, names: &[&str]) -> Option<PathBuf> {
        let inside = folder.ancestors().map(Path::to_owned);
        let mut candidates = inside.chain(self.folders_above()).zip((0..).map(up));
        candidates.find_map(|(above, way)| {
            names.iter().find(|name| (self.installed)(&above.join(name))).map(|name| way.join(name))
        })
    }

    /// From the workspace's parent to its repository's root.
    fn folders_above(&self) -> impl Iterator<Item = PathBuf> {
        let root =
            (0..=MAX_LEVELS_ABOVE).find(|levels| (self.installed)(&up(*levels).join(".git")));
        (1..=root.unwrap_or(0)).map(up)
    }
}

pub(super) struct Walk {
    pub(super) folders: Vec<PathBuf>,
    pub(super) is_whole: bool,
}

fn up(levels: usize) -> PathBuf {
    std::iter::repeat_n("..", levels).collect()
}

/// Whether a folder holds others' code, products or samples, so that a manifest in it is no package's.
pub(super) fn is_foreign(name: &str) -> bool {
    let names = "node_modules vendor vendored third_party third-party 3rdparty target dist build venv site-packages __pycache__ \
                 fixture fixtures __fixtures__ test-fixtures testdata test_data test-data example examples sample samples templates";
    name.starts_with('.') || names.split(' ').any(|foreign| foreign == name)
}

pub(super) fn is_test_folder(folder: &Path) -> bool {
    folder.iter().any(|name| {
        ["test", "tests", "__tests__", "testing", "spec"].iter().any(|test| name == *test)
    })
}

pub(super) fn quoted(text: &str) -> String {
    shlex::try_quote(text).unwrap_or_default().into_owned()
}
