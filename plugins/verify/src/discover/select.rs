//! Choosing the checks that cover a change.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::toolchains::{Package, Toolchain};
use super::tree::{Tree, is_foreign, is_test_folder};
use super::{Check, recipes};

const MAX_PACKAGE_DEPTH: usize = 4;

pub(super) fn checks(tree: &Tree, changed: &[PathBuf]) -> Vec<Check> {
    let mut choice = Choice {
        survey: Survey { tree, offers: RefCell::default(), all: OnceCell::new() },
        chosen: BTreeSet::new(),
    };
    let changes: BTreeSet<_> =
        changed.iter().map(|path| (own_folder(path), Toolchain::of(path))).collect();
    let mut is_whole = changes.is_empty();
    for (folder, toolchain) in &changes {
        // A file outside every package may matter to any of them.
        is_whole |= !choice.cover(folder, *toolchain) && toolchain.is_none();
    }
    if is_whole {
        choice.cover_all();
    }
    let mut checks = choice.into_checks();
    if checks.is_empty() {
        let names = tree.names(Path::new(""));
        let files = changed
            .iter()
            .map(PathBuf::as_path)
            .chain(names.iter().map(Path::new).filter(|_| is_whole));
        let toolchains: BTreeSet<_> = files.filter_map(Toolchain::of).collect();
        checks.extend(
            toolchains.into_iter().filter_map(|toolchain| toolchain.check_from_inside(tree)),
        );
    }
    checks
}

/// The file's folder, short of any that cannot hold a package.
fn own_folder(file: &Path) -> PathBuf {
    file.parent()
        .into_iter()
        .flatten()
        .take_while(|name| !is_foreign(&name.to_string_lossy()))
        .collect()
}

/// What one folder offers.
struct Offer {
    recipe: Option<recipes::Recipe>,
    packages: Vec<Rc<Package>>,
    build: Option<Check>,
}

/// One of the things in an `Offer`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Pick {
    Recipe,
    Package(Toolchain),
    Build,
}

type Search = fn(&Offer, Option<Toolchain>) -> Vec<Pick>;

impl Offer {
    fn package(&self, toolchain: Toolchain) -> Option<&Rc<Package>> {
        self.packages.iter().find(|package| package.toolchain == toolchain)
    }

    /// The tests here for files of one toolchain, or of any.
    fn tests(&self, wanted: Option<Toolchain>) -> Vec<Pick> {
        let is_replaced =
            |toolchain| self.recipe.as_ref().is_some_and(|recipe| recipe.replaces(toolchain));
        let own = self
            .packages
            .iter()
            .filter(|package| package.has_tests)
            .map(|package| package.toolchain);
        let own = own.filter(|toolchain| {
            wanted.is_none_or(|wanted| wanted == *toolchain) && !is_replaced(*toolchain)
        });
        let recipe =
            (self.recipe.is_some() && wanted.is_none_or(is_replaced)).then_some(Pick::Recipe);
        recipe.into_iter().chain(own.map(Pick::Package)).collect()
    }

    fn builds(&self, wanted: Option<Toolchain>) -> Vec<Pick> {
        let built =
            self.packages.iter().filter(|package| !package.has_tests && !package.checks.is_empty());
        let built = built
            .map(|package| package.toolchain)
            .filter(|toolchain| wanted.is_none_or(|wanted| wanted == *toolchain));
        built
            .map(Pick::Package)
            .chain((self.build.is_some() && wanted.is_none()).then_some(Pick::Build))
            .collect()
    }
}

struct Survey<'a> {
    tree: &'a Tree<'a>,
    offers: RefCell<BTreeMap<PathBuf, Rc<Offer>>>,
    /// The folders that may be packages, and whether that is all of them.
    all: OnceCell<(Vec<PathBuf>, bool)>,
}

impl Survey<'_> {
    fn offer(&self, folder: &Path) -> Rc<Offer> {
        let look = || {
            let is_own = !is_test_folder(folder)
                && !folder.ends_with("docs")
                && !folder.ends_with("scripts");
            Rc::new(Offer {
                recipe: is_own.then(|| recipes::tests(self.tree, folder)).flatten(),
                packages: Toolchain::ALL
                    .iter()
                    .filter_map(|toolchain| toolchain.package(self.tree, folder))
                    .map(Rc::new)
                    .collect(),
                build: is_own.then(|| recipes::build(self.tree, folder)).flatten(),
            })
        };
        self.offers.borrow_mut().entry(folder.into()).or_insert_with(look).clone()
    }

    fn all(&self) -> &(Vec<PathBuf>, bool) {
        self.all.get_or_init(|| {
            let enters = |folder: &Path| {
                folder.iter().count() <= MAX_PACKAGE_DEPTH && !is_test_folder(folder)
            };
            let walk = self.tree.walk(Path::new(""), enters);
            (walk.folders, walk.is_whole)
        })
    }

    /// The packages above this one whose checks include its own, the nearest first.
    fn covering(&self, member: &Package) -> impl Iterator<Item = Rc<Package>> {
        member
            .folder
            .ancestors()
            .filter_map(|above| self.offer(above).package(member.toolchain).cloned())
            .filter(|above| above.covers(member))
    }

    /// The packages that use this one, however indirectly.
    fn dependents(&self, package: &Rc<Package>) -> Vec<Rc<Package>> {
        let mut others: Vec<_> = self
            .all()
            .0
            .iter()
            .filter_map(|folder| self.offer(folder).package(package.toolchain).cloned())
            .collect();
        others.retain(|other| other.folder != package.folder);
        let (mut found, mut next) = (vec![package.clone()], 0);
        while let Some(used) = found.get(next).cloned() {
            found.extend(others.extract_if(.., |other| other.depends_on(&used)));
            next += 1;
        }
        found.split_off(1)
    }
}

struct Choice<'a> {
    survey: Survey<'a>,
    chosen: BTreeSet<(PathBuf, Pick)>,
}

impl Choice<'_> {
    /// Chooses the nearest tests for the file's toolchain, else its build, else anything that is
    /// there. Returns whether there was something.
    fn cover(&mut self, folder: &Path, toolchain: Option<Toolchain>) -> bool {
        let searches: [Search; 2] = [Offer::tests, Offer::builds];
        let offers: Vec<_> =
            folder.ancestors().map(|above| (above, self.survey.offer(above))).collect();
        let holder = offers.iter().find_map(|(_, offer)| offer.package(toolchain?));
        let has_users =
            holder.is_some_and(|package| !package.has_tests && self.cover_users(package));
        let mut tries = [toolchain, None]
            .into_iter()
            .flat_map(|wanted| searches.map(|search| (search, wanted)));
        let found = tries.find_map(|(search, wanted)| {
            offers
                .iter()
                .map(|(above, offer)| (above, offer, search(offer, wanted)))
                .find(|(.., picks)| !picks.is_empty())
        });
        let Some((above, offer, picks)) = found else { return has_users };
        if self.choose(above, picks) {
            for package in offer
                .packages
                .iter()
                .filter(|package| toolchain.is_none_or(|wanted| wanted == package.toolchain))
            {
                self.cover_users(package);
            }
        }
        true
    }

    /// Returns whether any of them is new.
    fn choose(&mut self, folder: &Path, picks: Vec<Pick>) -> bool {
        let before = self.chosen.len();
        self.chosen.extend(picks.into_iter().map(|pick| (folder.into(), pick)));
        self.chosen.len() > before
    }

    /// Adds the tests of what depends on a package, through their root where it runs them all.
    fn cover_users(&mut self, package: &Rc<Package>) -> bool {
        if package.folder == Path::new("") {
            return false;
        }
        let mut users = self.survey.dependents(package);
        // A Maven or Gradle module builds only with its siblings.
        let may_be_used =
            !users.is_empty() || !self.survey.all().1 || package.toolchain == Toolchain::Jvm;
        users.extend(self.survey.covering(package).last().filter(|_| may_be_used));
        for user in &users {
            self.choose(&user.folder, self.survey.offer(&user.folder).tests(Some(user.toolchain)));
        }
        users.iter().any(|user| user.has_tests)
    }

    fn cover_all(&mut self) {
        let root = self.survey.offer(Path::new(""));
        self.choose(Path::new(""), root.tests(None));
        for folder in self.survey.all().0.clone() {
            let offer = self.survey.offer(&folder);
            let is_spoken_for =
                |toolchain| root.recipe.as_ref().is_some_and(|recipe| recipe.replaces(toolchain));
            for package in offer.packages.iter().filter(|package| !is_spoken_for(package.toolchain))
            {
                self.choose(&folder, offer.tests(Some(package.toolchain)));
            }
        }
        if self.chosen.is_empty() {
            self.choose(Path::new(""), root.builds(None));
        }
    }

    fn into_checks(self) -> Vec<Check> {
        let is_chosen = |package: &Package| {
            let is_replaced = || {
                self.survey.offer(&package.folder).tests(Some(package.toolchain)) == [Pick::Recipe]
            };
            let has = |pick| self.chosen.contains(&(package.folder.clone(), pick));
            has(Pick::Package(package.toolchain))
                || (package.toolchain == Toolchain::Jvm && has(Pick::Recipe) && is_replaced())
        };
        let mut checks = Vec::new();
        for (folder, pick) in &self.chosen {
            let offer = self.survey.offer(folder);
            match *pick {
                Pick::Recipe => {
                    checks.extend(offer.recipe.as_ref().map(|recipe| recipe.check.clone()))
                }
                Pick::Build => checks.extend(offer.build.clone()),
                Pick::Package(toolchain) => {
                    let package = offer.package(toolchain).filter(|package| {
                        !self.survey.covering(package).any(|above| is_chosen(&above))
                    });
                    checks.extend(package.into_iter().flat_map(|package| package.checks.clone()));
                }
            }
        }
        checks
    }
}
