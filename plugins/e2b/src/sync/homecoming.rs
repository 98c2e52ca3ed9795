//! Bringing a turn's changes from the mirror into the host's files.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use kernel::world::Node;
use kernel::{Agent, Result};
use landing::{Conflict, Destination, Edit};
use services::{Checks, Divergence, PROJECT_FILES, Protection, Sandbox, Undo};

use super::Sandboxes;
use super::kept::Kept;
use super::place::Place;

/// The name of the step that undo records.
const STEP: &str = "e2b";

/// A change that stays out, and why.
type Refusal = (Edit, String);

impl Sandboxes {
    pub(super) async fn bring_back(&self, agent: &Agent, place: &Place) -> Result<()> {
        let mut divergence = Divergence { turn: agent.position().turn, ..Divergence::default() };
        if let Err(fault) = place.refresh().await {
            divergence.kept_back.push(format!("whatever a command changed last: {fault}"));
            place.delete_sandbox().await;
        }
        let edits = take_edits(place).await?;
        let looked = place.with(|it| {
            let missed =
                it.seen.missed.iter().map(|(path, why)| format!("{}: {why}", path.display()));
            Ok((
                missed.collect::<Vec<_>>(),
                it.survey().map_or(true, |now| now.files != it.on_host),
            ))
        });
        let missed;
        (missed, divergence.host_changed) = looked.await?;
        divergence.kept_back.extend(missed);
        place.end_turn().await;

        let refused = self.land(agent, place, edits).await?;
        divergence.kept_back.extend(self.keep_aside(refused));
        self.tell_of(&divergence.kept_back);
        place.with(|it| it.slot.settle()).await?;
        if divergence.kept_back.is_empty() && !divergence.host_changed {
            return Ok(());
        }
        divergence.remember(agent)?;
        match self.kernel.service::<dyn Checks>() {
            Ok(checks) => agent.emit(&checks.receipt(agent).await?),
            Err(_) => Ok(()),
        }
    }

    async fn land(
        &self,
        agent: &Agent,
        place: &Place,
        mut edits: Vec<Edit>,
    ) -> Result<Vec<Refusal>> {
        let mut refused = Vec::new();
        if edits.is_empty() {
            return Ok(refused);
        }
        let (world, root) = (self.host.clone(), place.workspace().to_owned());
        let policy = self.kernel.service::<dyn Sandbox>()?.policy(agent);
        let mut protected: Vec<_> = PROJECT_FILES.iter().map(|name| root.join(name)).collect();
        for protection in self.kernel.all::<dyn Protection>().iter() {
            protected.extend(protection.places(agent).await);
        }
        let destination = Destination { world, policy, root, is_here: true };
        let change = Box::pin(async {
            for edit in edits.drain(..) {
                if let Err(why) = land_one(&destination, &protected, &edit).await {
                    refused.push((edit, why));
                }
            }
        });
        let recorded = match self.kernel.service::<dyn Undo>() {
            Ok(undo) => undo.record(agent, STEP, change).await,
            Err(_) => {
                change.await;
                Ok(())
            }
        };
        if let Err(fault) = recorded {
            self.kernel.notice(&format!("{fault}."));
        }
        refused
            .extend(edits.into_iter().map(|edit| (edit, "it could not have been undone".into())));
        Ok(refused)
    }

    /// Saves the sandbox's side of each, and returns a line about it.
    pub(super) fn keep_aside(&self, refused: Vec<Refusal>) -> Vec<String> {
        let kept = Kept::new(&self.launch.home);
        let line = |(Edit { path, new, .. }, why): Refusal| {
            let Some(node) = new else {
                return format!("{}: it was not removed, since {why}", path.display());
            };
            match kept.save(&path, node) {
                Ok(()) => format!(
                    "{}: {why}; the sandbox's is in {}",
                    path.display(),
                    kept.folder.join(&path).display()
                ),
                Err(error) => {
                    format!("{}: {why}, and no copy could be kept: {error}", path.display())
                }
            }
        };
        refused.into_iter().map(line).collect()
    }
}

/// What the sandbox has changed since this was last asked. Removals come first, to make way.
pub(super) async fn take_edits(place: &Place) -> Result<Vec<Edit>> {
    let taken = place.with(|mirror| {
        let mut edits = Vec::new();
        for (path, old) in std::mem::take(&mut mirror.base) {
            let new = mirror.get(&path)?;
            mirror.stale.insert(path.clone());
            edits.extend((new != old).then_some(Edit { path, old, new }));
        }
        edits.sort_by_key(|edit| edit.new.is_some());
        Ok(edits)
    });
    taken.await
}

/// The way to it is checked only now, since an earlier one may have put a link there.
async fn land_one(
    destination: &Destination,
    protected: &[PathBuf],
    edit: &Edit,
) -> Result<(), String> {
    // On macOS, names are the same in any case.
    let lower = |path: &Path| PathBuf::from(path.as_os_str().to_ascii_lowercase());
    let whole = lower(&destination.root.join(&edit.path));
    if protected.iter().map(|it| lower(it)).any(|it| it == whole || it.starts_with(&whole)) {
        return Err("it can make programs run on this machine".into());
    }
    if matches!(&edit.new, Some(Node::Link(to)) if leaves(&destination.root, &edit.path, to)) {
        return Err("it is a link that leads out of the workspace".into());
    }
    match destination.rebase(edit, &BTreeSet::new()).await.map_err(|fault| fault.message)? {
        Err(Conflict) => Err("it conflicts with what is here".into()),
        Ok(None) => Ok(()),
        Ok(Some(Edit { path, new, .. })) => {
            destination.put(&path, new.as_ref(), |_| false).await.map_err(|fault| fault.message)
        }
    }
}

/// A `..` after a name could climb out of another link, so it counts as leaving.
fn leaves(root: &Path, link: &Path, target: &Path) -> bool {
    let (depth, target) = match target.strip_prefix(root) {
        Ok(inside) => (0, inside),
        Err(_) => (link.components().count() - 1, target),
    };
    let mut steps = target.components().filter(|it| *it != Component::CurDir).peekable();
    let climbs = std::iter::from_fn(|| steps.next_if_eq(&Component::ParentDir)).count();
    let rest: PathBuf = steps.collect();
    climbs > depth || !(rest == Path::new("") || super::rules::is_plain(&rest))
}
