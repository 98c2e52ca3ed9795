//! The `worktrees` row: git worktrees in the cache, and merging them back.

mod baseline;
mod by_products;
mod checkout;
mod git;
mod landing;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use kernel::message::text_of;
use kernel::points::{SessionEnd, SessionStart, Start};
use kernel::{Agent, Context, Fault, NoConfig, OrFault, Plugin, Result, Terms, async_trait, need};
use serde_json::json;
use services::{Change, Launch, Sandbox, Snapshots, Worktrees, is_in_worktree};
use tokio::sync::Mutex;

use self::checkout::Checkout;
use self::landing::Landing;

const CODE: &str = "WORKTREE";

pub(crate) struct WorktreesPlugin;

impl Plugin for WorktreesPlugin {
    const NAME: &str = "worktrees";
    const NEEDS: &[&str] = &[need::<Launch>()];
    type Config = NoConfig;

    async fn apply(&self, ctx: &Context, _: NoConfig) -> Result<()> {
        let shelf = Arc::new(Shelf { launch: ctx.service()?, turnstile: Mutex::default() });
        ctx.on_terms::<dyn SessionStart>(Terms::ADVISORY, shelf.clone());
        ctx.on::<dyn SessionEnd>(shelf.clone());
        ctx.provide::<dyn Worktrees>(shelf)
    }
}

struct Shelf {
    launch: Arc<Launch>,
    /// No merge meets another, and no worktree starts from half of one.
    turnstile: Mutex<()>,
}

/// On an agent whose worktree goes when it closes. Until then, other rows still look at it.
#[derive(Default)]
struct Doomed(OnceLock<Checkout>);

#[async_trait]
impl Worktrees for Shelf {
    async fn create(&self, owner: &Agent) -> Result<PathBuf> {
        self.make(owner, true).await
    }

    async fn copy(&self, owner: &Agent) -> Result<PathBuf> {
        self.make(owner, false).await
    }

    async fn merge(&self, owner: &Agent, folder: &Path) -> Result<Vec<Change>> {
        let checkout = self.examine(owner, folder).await?;
        match self.land(owner, &checkout).await {
            Ok(changes) => {
                // The work is in, and the sweep will get what is left.
                if let Err(fault) = self.remove(owner, folder).await {
                    owner.kernel().notice(&format!("{fault}."));
                }
                Ok(changes)
            }
            Err(fault) => Err(match save_patch(checkout).await {
                Ok(patch) => fault.hint(format!("Its changes are also in {}.", patch.display())),
                Err(_) => fault,
            }),
        }
    }

    async fn patch(&self, owner: &Agent, folder: &Path) -> Result<PathBuf> {
        let checkout = self.examine(owner, folder).await?;
        compare(checkout.clone(), |it| it.baseline().changes()).await?;
        save_patch(checkout).await
    }

    async fn remove(&self, owner: &Agent, folder: &Path) -> Result<()> {
        let checkout = self.find(folder)?;
        let Some(worker) = worker_in(owner, folder) else {
            let _turn = self.turnstile.lock().await;
            return discard(checkout).await;
        };
        worker.local::<Doomed>().0.get_or_init(|| checkout);
        Ok(())
    }
}

impl Shelf {
    async fn make(&self, owner: &Agent, needs_commit: bool) -> Result<PathBuf> {
        let (shelf, workspace) = (self.launch.worktrees(), owner.cwd().to_owned());
        let (turn, swept) = (self.turnstile.lock().await, shelf.clone());
        let _ = tokio::task::spawn_blocking(move || Checkout::sweep(&swept)).await;
        drop(turn);
        let reserved = blocking("cannot make a worktree", move || {
            let is_below_top = services::project_root(&workspace) != workspace;
            let repository = match Checkout::repository_of(&workspace) {
                Err(_) if !needs_commit => None,
                Ok(_) if !needs_commit && is_below_top && Checkout::is_ignored(&workspace) => None,
                found => Some(found?),
            };
            Checkout::reserve(&shelf, &workspace, repository)
        });
        let (checkout, scaffold) = reserved.await.map_err(|fault| {
            fault.hint("It takes a git repository with a commit. Go on without isolation.")
        })?;
        let filled = (self.fill(owner, &checkout).await)
            .and_then(|()| scaffold.take_down().or_fault(CODE, || "cannot make a worktree".into()));
        if filled.is_err() {
            let _ = discard(checkout.clone()).await;
        }
        filled.map(|()| checkout.folder)
    }

    fn find(&self, folder: &Path) -> Result<Checkout> {
        Checkout::find(&self.launch.worktrees(), folder)
            .or_fault(CODE, || format!("cannot use {}", folder.display()))
    }

    async fn fill(&self, owner: &Agent, checkout: &Checkout) -> Result<()> {
        let snapshots = owner.kernel().service::<dyn Snapshots>()?;
        let (new, workspace) = (checkout.clone(), owner.cwd().to_owned());
        let turn = self.turnstile.lock().await;
        let work = if owner.is_stored() {
            snapshots.work(owner, u64::MAX).await?
        } else {
            // It only stands in the directory, so no remote world has newer files.
            snapshots.on_host(owner).await?
        };
        if !work.is_complete {
            return Err(Fault::new(CODE, "the workspace has too many files for a worktree")
                .hint("Go on without isolation."));
        }
        // Git trips over a registration that is half written.
        blocking("cannot make a worktree", move || new.register(&workspace)).await?;
        let linked = snapshots.export(&work.now, &checkout.folder).await?;
        drop(turn);
        let (new, workspace) = (checkout.clone(), owner.cwd().to_owned());
        blocking("cannot make a worktree", move || new.baseline().record(&workspace, &linked)).await
    }

    /// Works out what has changed in it.
    async fn examine(&self, owner: &Agent, folder: &Path) -> Result<Checkout> {
        let checkout = self.find(folder)?;
        let added = compare(checkout.clone(), |it| it.baseline().look()).await?;
        if let Some(worker) = worker_in(owner, folder).filter(|_| !added.is_empty()) {
            let left_behind = by_products::among(added, &worker).await?;
            compare(checkout.clone(), |it| it.baseline().leave_out(left_behind)).await?;
        }
        Ok(checkout)
    }

    async fn land(&self, owner: &Agent, checkout: &Checkout) -> Result<Vec<Change>> {
        let edits = compare(checkout.clone(), |it| it.baseline().edits()).await?;
        if edits.is_empty() {
            return Ok(Vec::new());
        }
        let _turn = self.turnstile.lock().await;
        let world = owner.kernel().service::<dyn kernel::World>()?;
        let destination = ::landing::Destination {
            is_here: matches!(world.mirror(owner.cwd()).await, Ok(None)),
            world,
            policy: owner.kernel().service::<dyn Sandbox>()?.policy(owner),
            root: owner.cwd().into(),
        };
        let landing = Landing { destination, edits };
        let arguments = json!({"worktree": checkout.folder.to_string_lossy()});
        let call = owner.call_own_tool(WorktreesPlugin::NAME, Arc::new(landing), &arguments);
        let (call_id, output) = call.await?;
        let text = text_of(&output.content);
        match (output.value::<Vec<Change>>(), output.error.clone()) {
            (Some(changes), _) => Ok(changes.clone()),
            // A gate that objects afterwards leaves the changes in place.
            (None, Some(code)) if code == "BLOCKED" => {
                let snapshots = owner.kernel().service::<dyn Snapshots>()?;
                let around = snapshots.around(owner, &call_id);
                let changes = around.map(|(before, after)| snapshots.changes(&before, &after));
                let changes = changes.transpose()?.filter(|changes| !changes.is_empty());
                let changes = changes.ok_or_else(|| Fault::new(code, as_message(&text)))?;
                let news = format!("On merging a worktree: {}", as_message(&text));
                owner.inject(kernel::message::UserMessage::news(WorktreesPlugin::NAME, news))?;
                Ok(changes)
            }
            (None, code) => Err(Fault::new(code.unwrap_or(CODE.into()), as_message(&text))),
        }
    }
}

/// A call's error, without its labels.
fn as_message(report: &str) -> String {
    report.trim_start_matches("Error: ").replace("\nHint: ", ". ")
}

/// The topmost open agent that works in `folder`.
fn worker_in(owner: &Agent, folder: &Path) -> Option<Agent> {
    let is_there = |agent: &Agent| agent.cwd() == folder;
    owner
        .kernel()
        .agents()
        .into_iter()
        .find(|it| is_there(it) && !it.parent().is_some_and(is_there))
}

async fn save_patch(checkout: Checkout) -> Result<PathBuf> {
    compare(checkout, |it| it.baseline().save_patch()).await
}

async fn compare<T: Send + 'static>(
    checkout: Checkout,
    work: impl FnOnce(&Checkout) -> io::Result<T> + Send + 'static,
) -> Result<T> {
    blocking("cannot collect the worktree's changes", move || work(&checkout)).await
}

async fn discard(checkout: Checkout) -> Result<()> {
    blocking(&format!("cannot remove {}", checkout.place.display()), move || checkout.remove())
        .await
}

async fn blocking<T: Send + 'static>(
    attempt: &str,
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.unwrap_or_else(|error| Err(error.into())).or_fault(CODE, || attempt.into())
}

#[async_trait]
impl SessionStart for Shelf {
    async fn started(&self, agent: &Agent, _: Start) -> Result<()> {
        if !is_in_worktree(agent) {
            return Ok(());
        }
        self.find(agent.cwd())?.touch().or_fault(CODE, || "cannot mark it as in use".into())
    }
}

#[async_trait]
impl SessionEnd for Shelf {
    async fn ending(&self, agent: &Agent) -> Result<()> {
        let Some(checkout) = agent.local::<Doomed>().0.get().cloned() else { return Ok(()) };
        let _turn = self.turnstile.lock().await;
        discard(checkout).await
    }
}
