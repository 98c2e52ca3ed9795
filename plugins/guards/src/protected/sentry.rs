//! Compares one workspace's protected files with their accepted state, and puts them back.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernel::world::{Node, Policy};
use kernel::{Fault, OrFault, Result, World};
use services::{Launch, project_root};

use super::ledger::Ledger;
use super::survey::{File, Files, Role, Survey, survey};
use super::{CODE, git_config};

pub(super) struct Sentry {
    pub world: Arc<dyn World>,
    pub policy: Policy,
    worktrees: PathBuf,
    ledger: Ledger,
    accepted: Files,
    /// The last survey, if it found nothing amiss.
    clean: Option<Survey>,
}

pub(super) struct Change {
    pub role: Role,
    path: PathBuf,
    /// Within the workspace, if it is in there.
    name: PathBuf,
    /// For a git config, the settings that differ.
    settings: Vec<String>,
    found: Option<Node>,
    wanted: Option<Node>,
}

impl std::fmt::Display for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.settings[..] {
            [] => self.name.display().fmt(f),
            settings => write!(f, "{} ({})", self.name.display(), settings.join(", ")),
        }
    }
}

impl Sentry {
    /// Takes what is there now as the user's, unless another run has left a ledger.
    pub async fn post(world: Arc<dyn World>, policy: Policy, launch: &Launch) -> Result<Self> {
        let ledger = Ledger::join(&launch.home, &policy.workspace).or_fault(CODE, no_ledger)?;
        let inherited = ledger.load().or_fault(CODE, no_ledger)?;
        let (worktrees, accepted) = (launch.worktrees(), Files::new());
        let mut sentry = Self { world, policy, worktrees, ledger, accepted, clean: None };
        match inherited {
            Some(accepted) => sentry.accepted = accepted,
            None => sentry.accept().await?,
        }
        Ok(sentry)
    }

    pub fn guards(&self, path: &Path) -> bool {
        self.clean.as_ref().is_some_and(|survey| survey.places.contains(path))
    }

    /// Takes what is there now as the accepted state.
    pub async fn accept(&mut self) -> Result<()> {
        let mut survey = survey(&*self.world, &self.policy, None).await;
        self.accepted = std::mem::take(&mut survey.files);
        self.clean = Some(survey);
        self.ledger.save(&self.accepted).or_fault(CODE, no_ledger)
    }

    /// What has changed and would run a program. While nothing has, this costs a few stats.
    pub async fn changes(&mut self) -> Result<Vec<Change>> {
        if let Some(clean) = &self.clean
            && clean.watched.is_unchanged(&*self.world).await
        {
            return Ok(Vec::new());
        }
        let mut now = survey(&*self.world, &self.policy, Some(&self.accepted)).await;
        if now.files != self.accepted
            && let Some(shared) = self.ledger.load().or_fault(CODE, no_ledger)?
            && shared != self.accepted
        {
            // Another run in this workspace has had a change approved.
            self.accepted = shared;
            now = survey(&*self.world, &self.policy, Some(&self.accepted)).await;
        }
        let paths: BTreeSet<PathBuf> =
            self.accepted.keys().chain(now.files.keys()).cloned().collect();
        let (mut changes, mut accepted) = (Vec::new(), self.accepted.clone());
        for path in paths {
            let (old, new) = (self.accepted.get(&path), now.files.remove(&path));
            let is_same = old.map(|old| &old.node) == new.as_ref().map(|new| &new.node);
            if is_same || new.is_none() && old.is_some_and(|old| is_dormant(&path, old, &now)) {
                continue;
            }
            // What tools cannot write, the user has.
            let is_ours = changes.iter().any(|above: &Change| path.starts_with(&above.path))
                || !self.is_in_other_worktree(&path)
                    && self.world.may_write(&self.policy, path.parent().unwrap_or(&path)).await;
            match (self.judge(&path, old, new.as_ref()).filter(|_| is_ours), new) {
                (Some(change), _) => changes.push(change),
                (None, Some(new)) => _ = accepted.insert(path, new),
                (None, None) => _ = accepted.remove(&path),
            }
        }
        if accepted != self.accepted {
            self.ledger.save(&accepted).or_fault(CODE, no_ledger)?;
            self.accepted = accepted;
        }
        self.clean = changes.is_empty().then_some(now);
        Ok(changes)
    }

    /// Returns the folder in which the changed files are kept, if any was more than removed.
    pub async fn put_back(&self, changes: &[Change]) -> Result<Option<PathBuf>> {
        let found = changes.iter().filter_map(|it| Some((&*it.name, it.found.as_ref()?)));
        // A full disk must not leave a hook in place.
        let kept = self.ledger.keep(found).unwrap_or_default();
        let mut outcome = Ok(kept);
        for change in changes {
            if let Err(error) =
                self.world.put(&self.policy, &change.path, change.wanted.as_ref()).await
            {
                let message = format!("{change} was changed, and cannot be put back: {error}");
                outcome =
                    Err(Fault::new(CODE, message).hint("Look at it before you run git here."));
            }
        }
        outcome
    }

    pub fn leave(self) -> Result<()> {
        self.ledger.leave().or_fault(CODE, no_ledger)
    }

    /// A child's worktree comes and goes with all its files, and has a sentry of its own.
    fn is_in_other_worktree(&self, path: &Path) -> bool {
        self.worktrees.canonicalize().is_ok_and(|shelf| path.starts_with(shelf))
            && !path.starts_with(project_root(&self.policy.workspace))
    }

    /// `None` if the change is ordinary work.
    fn judge(&self, path: &Path, old: Option<&File>, new: Option<&File>) -> Option<Change> {
        let node = |file: Option<&File>| file?.node.clone().ok();
        let mut change = Change {
            role: old.or(new)?.role,
            path: path.into(),
            name: path.strip_prefix(&self.policy.workspace).unwrap_or(path).into(),
            settings: Vec::new(),
            found: node(new),
            wanted: node(old),
        };
        if change.role == Role::GitConfig
            && let (Some((before, _)), Some((after, mode))) = (plain(old), plain(new))
            && let Some(difference) = git_config::compare(before, after)
        {
            if difference.names.is_empty() {
                return None;
            }
            change.settings = difference.names;
            change.wanted = Some(Node::File { bytes: difference.mended, mode });
        }
        Some(change)
    }
}

/// The bytes and mode of a plain file. A missing one is as good as empty.
fn plain(file: Option<&File>) -> Option<(&[u8], u32)> {
    match file.map(|file| &file.node) {
        None => Some((&[], 0o644)),
        Some(Ok(Node::File { bytes, mode })) => Some((bytes, *mode)),
        Some(_) => None,
    }
}

/// A file that went with its whole repository, or a hook that went with its branch, runs nothing.
/// It stays accepted, in case it returns.
fn is_dormant(path: &Path, file: &File, now: &Survey) -> bool {
    file.role == Role::Pointer
        || file.role == Role::Hook && !now.git_dirs.iter().any(|dir| path.starts_with(dir))
        || file.owner.as_ref().is_some_and(|owner| !now.git_dirs.contains(owner))
}

fn no_ledger() -> String {
    "cannot keep track of git's hooks and config in the home's folder `protected`".into()
}
