//! The plugin host: it makes what is loaded match a list of rows.

use std::sync::Arc;

use serde_json::Value;
use tokio::sync::Mutex;

use crate::catalog::Prepared;
use crate::listener::contain;
use crate::{Catalog, ConfigError, Context, Fault, Kernel, Result, closest};

/// One plugin to load, with its config.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Row {
    pub id: String,
    /// The plugin's name in the catalog.
    pub name: String,
    /// An object.
    pub config: Value,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum LoadError {
    Config { row: String, error: ConfigError },
    Failed { row: String, fault: Fault },
}

impl From<LoadError> for Fault {
    fn from(error: LoadError) -> Self {
        match error {
            LoadError::Config { row, error } => Self {
                code: "CONFIG".into(),
                message: format!("row `{row}`: {error}"),
                hint: error.hint,
            },
            LoadError::Failed { row, fault } => {
                Self { message: format!("row `{row}`: {fault}"), ..fault }
            }
        }
    }
}

pub struct Host {
    catalog: Catalog,
    root: Context,
    /// In the order of loading, so providers come before those that need them.
    loaded: Mutex<Vec<Loaded>>,
}

struct Loaded {
    row: Row,
    rank: usize,
    needs: &'static [&'static str],
    ctx: Context,
}

struct Pending {
    row: Row,
    rank: usize,
    needs: &'static [&'static str],
    apply: Prepared,
}

impl Host {
    pub fn new(catalog: Catalog) -> Self {
        let root = Context::new(Kernel(Arc::default()), "jackline", usize::MAX);
        Self { catalog, root, loaded: Mutex::default() }
    }

    pub fn kernel(&self) -> &Kernel {
        self.root.kernel()
    }

    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// The scope of the program itself. It outlives every row, and its listeners come last.
    pub fn root(&self) -> &Context {
        &self.root
    }

    /// Loads new rows, unloads missing ones, and reloads changed ones with all that needs them.
    /// If any of that fails, the rows from before are put back.
    pub async fn apply(&self, rows: &[Row]) -> Result<(), LoadError> {
        let mut loaded = self.loaded.lock().await;
        let pending = self.prepare(rows.iter().enumerate())?;
        let _reloading = self.kernel().0.reloading.write().await;
        let before: Vec<_> = loaded.iter().map(|old| (old.rank, old.row.clone())).collect();
        let outcome = self.reconcile(&mut loaded, pending).await;
        if outcome.is_err() {
            let before = self.prepare(before.iter().map(|(rank, row)| (*rank, row)))?;
            if let Err(error) = self.reconcile(&mut loaded, before).await {
                // Some guard may be missing now, so nothing may run.
                unload(&mut loaded, |_| true).await;
                return Err(error);
            }
        }
        outcome
    }

    /// Closes every agent, then unloads every row, last first.
    pub async fn shutdown(&self) -> Result<()> {
        let mut outcome = Ok(());
        for agent in self.kernel().agents() {
            outcome = outcome.and(agent.close().await);
        }
        unload(&mut *self.loaded.lock().await, |_| true).await;
        self.root.unwind().await;
        outcome
    }

    fn prepare<'a>(
        &self,
        rows: impl Iterator<Item = (usize, &'a Row)>,
    ) -> Result<Vec<Pending>, LoadError> {
        rows.map(|(rank, row)| {
            let plugin = self.catalog.get(&row.name).ok_or_else(|| self.unknown_plugin(row))?;
            let needs = plugin.needs();
            let apply = plugin.prepare(&row.config);
            let apply = apply.map_err(|error| LoadError::Config { row: row.id.clone(), error })?;
            Ok(Pending { row: row.clone(), rank, needs, apply })
        })
        .collect()
    }

    async fn reconcile(
        &self,
        loaded: &mut Vec<Loaded>,
        mut pending: Vec<Pending>,
    ) -> Result<(), LoadError> {
        let registry = &self.kernel().0.registry;
        let mut stale: Vec<Arc<str>> = Vec::new();
        for old in loaded.iter() {
            let loses_service = old
                .needs
                .iter()
                .any(|need| registry.provider(need).is_none_or(|row| stale.contains(&row)));
            if loses_service || !pending.iter().any(|new| new.row == old.row) {
                stale.push(old.row.id.as_str().into());
            }
        }
        unload(loaded, |old| stale.iter().any(|id| **id == old.row.id)).await;
        pending.retain(|new| !loaded.iter().any(|kept| kept.row == new.row));

        let missing = |row: &Pending| {
            row.needs.iter().copied().find(|need| registry.provider(need).is_none())
        };
        while let Some(ready) = pending.iter().position(|row| missing(row).is_none()) {
            let Pending { row, rank, needs, apply } = pending.remove(ready);
            let ctx = Context::new(self.kernel().clone(), &row.id, rank);
            if let Err(fault) = contain(apply(ctx.clone())).await {
                ctx.unwind().await;
                return Err(LoadError::Failed { row: row.id, fault });
            }
            loaded.push(Loaded { row, rank, needs, ctx });
        }
        let Some((stuck, need)) = pending.iter().find_map(|row| Some((&row.row.id, missing(row)?)))
        else {
            return Ok(());
        };
        let fault = Fault::new(
            "NO_SERVICE",
            format!("it needs the service `{need}`, which no row provides"),
        )
        .hint(format!("Enable the row that provides it, or disable `{stuck}` too."));
        Err(LoadError::Failed { row: stuck.clone(), fault })
    }

    fn unknown_plugin(&self, row: &Row) -> LoadError {
        let mut fault = Fault::new("CONFIG", format!("there is no plugin called `{}`", row.name));
        fault.hint = closest(&row.name, self.catalog.names())
            .map(|meant| format!("Did you mean `{meant}`?"));
        LoadError::Failed { row: row.id.clone(), fault }
    }
}

async fn unload(loaded: &mut Vec<Loaded>, chosen: impl Fn(&Loaded) -> bool) {
    let leaving: Vec<Loaded> = loaded.extract_if(.., |old| chosen(old)).collect();
    for old in leaving.into_iter().rev() {
        old.ctx.unwind().await;
    }
}
