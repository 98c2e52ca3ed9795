//! Finds the protected files of a workspace: those of its repository, submodules and worktrees.
//!
//! Links, includes and `core.hooksPath` are followed only as they stood in the accepted state. A
//! new one is itself the change, and what it points at may be the user's own.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Component, Path, PathBuf};

use bstr::ByteSlice;
use kernel::World;
use kernel::world::{Kind, Node, Policy, Stat};
use serde::{Deserialize, Serialize};
use services::{PROJECT_FILES, project_root};

use super::git_config;
use crate::watch::Watched;

const MAX_FILE_BYTES: u64 = 8 << 20;

/// Links can make a tree endless.
const MAX_PATH_DEPTH: usize = 64;

const HOOK_NAMES: &str = "applypatch-msg commit-msg fsmonitor-watchman p4-changelist \
    p4-post-changelist p4-pre-submit p4-prepare-changelist post-applypatch post-checkout \
    post-commit post-index-change post-merge post-receive post-rewrite post-update pre-applypatch \
    pre-auto-gc pre-commit pre-merge-commit pre-push pre-rebase pre-receive prepare-commit-msg \
    proc-receive push-to-checkout reference-transaction sendemail-validate update";

pub(super) type Files = BTreeMap<PathBuf, File>;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct File {
    pub role: Role,
    /// The git directory that it belongs to.
    pub owner: Option<PathBuf>,
    /// For what cannot be copied, such as a FIFO, only its version.
    pub node: Result<Node, u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Role {
    Hook,
    GitConfig,
    /// It sends git to another repository, with other hooks and config.
    Pointer,
    ProjectConfig,
}

#[derive(Default)]
pub(super) struct Survey {
    pub files: Files,
    pub git_dirs: BTreeSet<PathBuf>,
    /// Each place where a protected file is, or would be.
    pub places: BTreeSet<PathBuf>,
    pub watched: Watched,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Repository {
    git_dir: PathBuf,
    checkout: PathBuf,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    Checkout(PathBuf),
    GitDir(Repository),
    /// A folder of git directories, whose names may have slashes in them.
    GitDirs(PathBuf),
    /// A folder in the checkout, where only files with the names of hooks count.
    HooksPath(PathBuf, Repository),
    File(PathBuf, Role, Option<Repository>),
}

struct Surveyor<'a> {
    world: &'a dyn World,
    policy: &'a Policy,
    /// `None` if all that is there now is accepted.
    accepted: Option<&'a Files>,
    steps: VecDeque<Step>,
    survey: Survey,
}

pub(super) async fn survey(world: &dyn World, policy: &Policy, accepted: Option<&Files>) -> Survey {
    let mut surveyor =
        Surveyor { world, policy, accepted, steps: VecDeque::new(), survey: Survey::default() };
    // `git init` in the workspace would make that the project's root.
    for root in [project_root(&policy.workspace), &policy.workspace] {
        surveyor.steps.push_back(Step::Checkout(root.into()));
        let names = PROJECT_FILES.iter().flat_map(|name| Path::new(name).ancestors());
        for name in names.filter(|name| *name != "") {
            surveyor.steps.push_back(Step::File(root.join(name), Role::ProjectConfig, None));
        }
    }
    let mut taken = BTreeSet::new();
    while let Some(step) = surveyor.steps.pop_front() {
        if taken.insert(step.clone()) {
            surveyor.take(step).await;
        }
    }
    surveyor.survey
}

impl Surveyor<'_> {
    async fn take(&mut self, step: Step) {
        match step {
            Step::Checkout(checkout) => self.checkout(checkout).await,
            Step::GitDir(repository) => self.git_dir(repository).await,
            Step::GitDirs(folder) => self.git_dirs(folder).await,
            Step::HooksPath(folder, repository) => {
                self.stat(&folder).await;
                self.survey.places.extend(hook_names().map(|name| folder.join(name)));
                for name in self.hooks_in(&folder).await {
                    if hook_names().any(|hook| hook == name) {
                        let file =
                            Step::File(folder.join(name), Role::Hook, Some(repository.clone()));
                        self.steps.push_back(file);
                    }
                }
            }
            Step::File(path, role, repository) => self.file(path, role, repository).await,
        }
    }

    async fn checkout(&mut self, checkout: PathBuf) {
        let dot_git = checkout.join(".git");
        let Some(stat) = self.stat(&dot_git).await else { return };
        if stat.kind == Kind::Folder {
            self.steps.push_back(Step::GitDir(Repository {
                git_dir: dot_git,
                checkout: checkout.clone(),
            }));
        } else {
            self.pointer(dot_git, stat, &checkout).await;
        }
        let modules = self.text(&checkout.join(".gitmodules")).await;
        let settings = git_config::parse(&modules).unwrap_or_default();
        for line in settings.iter().filter(|line| line.setting.is_among("submodule.path")) {
            let submodule = joined(&checkout, &line.setting.value);
            if submodule.starts_with(&checkout) {
                self.steps.push_back(Step::Checkout(submodule));
            }
        }
    }

    async fn git_dir(&mut self, repository: Repository) {
        let Repository { git_dir, checkout } = &repository;
        if self.stat(git_dir).await.is_none() {
            return;
        }
        self.survey.git_dirs.insert(git_dir.clone());
        let common = git_dir.join("commondir");
        if let Some(stat) = self.stat(&common).await {
            self.pointer(common, stat, checkout).await;
        }
        let file = |name, role| Step::File(git_dir.join(name), role, Some(repository.clone()));
        self.steps.extend([
            file("config", Role::GitConfig),
            file("config.worktree", Role::GitConfig),
            file("hooks", Role::Hook),
            Step::GitDirs(git_dir.join("modules")),
            Step::GitDirs(git_dir.join("worktrees")),
        ]);
    }

    async fn git_dirs(&mut self, folder: PathBuf) {
        if self.stat(&folder).await.is_none_or(|stat| stat.kind != Kind::Folder) {
            return;
        }
        let names = self.world.list(self.policy, &folder).await.unwrap_or_default();
        if !names.iter().any(|name| name == "HEAD") {
            return self.steps.extend(names.iter().map(|name| Step::GitDirs(folder.join(name))));
        }
        // A worktree's git directory names its checkout. A submodule's is found from `.gitmodules`.
        let dot_git = joined(&folder, self.text(&folder.join("gitdir")).await.trim());
        let checkout = dot_git.parent().filter(|_| dot_git.ends_with(".git")).map(Path::to_owned);
        self.steps.extend(checkout.clone().map(Step::Checkout));
        let checkout = checkout.unwrap_or_else(|| folder.clone());
        self.steps.push_back(Step::GitDir(Repository { git_dir: folder, checkout }));
    }

    /// One that leads into a git directory which is surveyed anyway is git's ordinary work.
    async fn pointer(&mut self, path: PathBuf, stat: Stat, checkout: &Path) {
        let target = |node: &Result<Node, u64>| {
            let to = match node.as_ref().ok()? {
                Node::File { bytes, .. } => bytes.strip_prefix(b"gitdir: ").unwrap_or(bytes),
                Node::Link(to) => to.as_os_str().as_encoded_bytes(),
            };
            let to = to.trim_end_with(|c| matches!(c, '\r' | '\n'));
            // After a name, which may be a link, `..` could lead anywhere.
            let mut after_name = to.split_str("/").skip_while(|part| *part == b"..");
            after_name.all(|part| part != b"..").then_some(joined(path.parent()?, to))
        };
        let node = self.node(&path, stat).await;
        let is_known = |to: &PathBuf| self.survey.git_dirs.iter().any(|dir| to.starts_with(dir));
        let git_dir = target(&node).filter(is_known).or_else(|| {
            let file = File { role: Role::Pointer, owner: None, node };
            target(&self.record(&path, Some(file))?.node)
        });
        let repository = |git_dir| Repository { git_dir, checkout: checkout.into() };
        self.steps.extend(git_dir.map(repository).map(Step::GitDir));
    }

    async fn file(&mut self, path: PathBuf, role: Role, repository: Option<Repository>) {
        self.survey.places.insert(path.clone());
        if self.is_behind_new_link(&path) {
            return;
        }
        let step = |path| Step::File(path, role, repository.clone());
        let file = match self.stat(&path).await {
            Some(Stat { kind: Kind::Folder, .. }) if role == Role::Hook => {
                let names = self.hooks_in(&path).await;
                return self.steps.extend(names.iter().map(|name| step(path.join(name))));
            }
            Some(Stat { kind: Kind::Folder, .. }) | None => None,
            Some(stat) => {
                let owner = repository.as_ref().map(|repository| repository.git_dir.clone());
                Some(File { role, owner, node: self.node(&path, stat).await })
            }
        };
        let folder = path.parent().unwrap_or(&path);
        match (self.record(&path, file).map(|file| file.node), &repository) {
            (Some(Ok(Node::Link(to))), _) => {
                self.steps.push_back(step(joined(folder, to.as_os_str().as_encoded_bytes())));
            }
            (Some(Ok(Node::File { bytes, .. })), Some(repository)) if role == Role::GitConfig => {
                for line in git_config::parse(&bytes).unwrap_or_default() {
                    let setting = line.setting;
                    if setting.is_among("include.path includeif.path") {
                        self.steps.push_back(step(joined(folder, &setting.value)));
                    } else if setting.is_among("core.hookspath") {
                        let hooks = joined(&repository.checkout, &setting.value);
                        // Husky's hooks in `_` run their namesakes in the folder above.
                        let depth = if hooks.ends_with("_") { 2 } else { 1 };
                        let folders = hooks.ancestors().take(depth);
                        let steps =
                            folders.map(|it| Step::HooksPath(it.into(), repository.clone()));
                        self.steps.extend(steps);
                    }
                }
            }
            _ => {}
        }
    }

    /// Notes what is at `path` now, and returns what is accepted there.
    fn record(&mut self, path: &Path, file: Option<File>) -> Option<File> {
        self.survey.files.extend(file.map(|file| (path.to_owned(), file)));
        self.accepted.unwrap_or(&self.survey.files).get(path).cloned()
    }

    fn is_behind_new_link(&self, path: &Path) -> bool {
        let folder = path.parent().unwrap_or(path);
        let now = self.survey.files.get(folder);
        now.is_some() && self.accepted.is_some_and(|accepted| accepted.get(folder) != now)
    }

    /// Git runs hooks from a folder that nobody may list.
    async fn hooks_in(&self, folder: &Path) -> Vec<PathBuf> {
        let listed = self.world.list(self.policy, folder).await;
        let mut names = listed.unwrap_or_else(|_| hook_names().collect());
        names.retain(|name| !is_sample(name));
        names
    }

    async fn stat(&mut self, path: &Path) -> Option<Stat> {
        if path.iter().count() > MAX_PATH_DEPTH {
            return None;
        }
        self.survey.watched.add(self.world, path).await
    }

    async fn node(&self, path: &Path, stat: Stat) -> Result<Node, u64> {
        match stat.kind {
            Kind::Link(target) => Ok(Node::Link(target)),
            Kind::File { mode } => {
                match self.world.read(self.policy, path, 0, MAX_FILE_BYTES).await {
                    Ok(file) if file.at_end => Ok(Node::File { bytes: file.bytes, mode }),
                    _ => Err(stat.version),
                }
            }
            Kind::Folder | Kind::Other => Err(stat.version),
        }
    }

    async fn text(&mut self, path: &Path) -> Vec<u8> {
        if self.stat(path).await.is_none() {
            return Vec::new();
        }
        let file = self.world.read(self.policy, path, 0, MAX_FILE_BYTES).await;
        file.map(|file| file.bytes).unwrap_or_default()
    }
}

fn hook_names() -> impl Iterator<Item = PathBuf> {
    HOOK_NAMES.split_ascii_whitespace().map(PathBuf::from)
}

pub(super) fn is_sample(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "sample")
}

/// Resolves `..` by name alone.
pub(super) fn joined(folder: &Path, path: &[u8]) -> PathBuf {
    let mut joined = folder.to_owned();
    for component in path.to_path_lossy().components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = joined.pop(),
            name => joined.push(name),
        }
    }
    joined
}
