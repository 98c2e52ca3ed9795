//! A plugin's view of the kernel. All that it registers here is undone, last first, when its
//! row unloads, fails to load or changes its config.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::prompt::Section;
use crate::tool::DynTool;
use crate::{Agent, Entry, Fault, Kernel, OrFault, Point, Result, Service, Store, Terms};

/// A handle that is free to clone.
#[derive(Clone)]
pub struct Context(Arc<Scope>);

struct Scope {
    kernel: Kernel,
    id: Arc<str>,
    /// The row's place, so that a reloaded plugin keeps its turn among listeners.
    rank: usize,
    undo: Mutex<Vec<BoxFuture<'static, ()>>>,
}

/// Something that a person types as `/name arguments`.
#[async_trait]
pub trait Command: Send + Sync {
    fn name(&self) -> &str;
    fn description(&self) -> &str;
    /// Returns what to show the person.
    async fn run(&self, agent: &Agent, arguments: &str) -> Result<String>;
}

impl Context {
    pub(crate) fn new(kernel: Kernel, id: &str, rank: usize) -> Self {
        Self(Arc::new(Scope { kernel, id: id.into(), rank, undo: Mutex::default() }))
    }

    /// A scope at this row's place, for what comes and goes while the row stays. Its maker must
    /// unwind it. Jobs and storage go by `id`.
    pub fn child(&self, id: &str) -> Self {
        Self::new(self.kernel().clone(), id, self.0.rank)
    }

    /// The row's id.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    pub fn kernel(&self) -> &Kernel {
        &self.0.kernel
    }

    /// A service. One named in [`crate::Plugin::NEEDS`] is there for as long as this plugin is.
    pub fn service<S: Service + ?Sized>(&self) -> Result<Arc<S>> {
        self.kernel().service()
    }

    pub fn provide<S: Service + ?Sized>(&self, service: Arc<S>) -> Result<()> {
        let kernel = self.kernel().clone();
        if let Some(other) = kernel.0.registry.provider(S::NAME) {
            return Err(taken(&format!("the service `{}`", S::NAME), &other));
        }
        kernel.0.registry.provide(self.0.id.clone(), service);
        self.effect(async move { kernel.0.registry.withdraw(S::NAME) });
        Ok(())
    }

    pub fn tool(&self, tool: impl DynTool + 'static) -> Result<()> {
        let tools = self.kernel().all::<dyn DynTool>();
        if let Some(other) = tools.iter().find(|other| other.name() == tool.name()) {
            return Err(taken(&format!("the tool `{}`", tool.name()), &other.owner));
        }
        self.register::<dyn DynTool>(Arc::new(tool));
        Ok(())
    }

    /// Listens at a point, on the point's usual terms.
    pub fn on<P: Point + ?Sized>(&self, listener: Arc<P>) {
        self.add(listener, P::TERMS);
    }

    pub fn on_terms<P: Point + ?Sized>(&self, terms: Terms, listener: Arc<P>) {
        self.add(listener, terms);
    }

    /// Like [`Context::on_terms`], but ahead of the rows above this one. It is for a listener that
    /// changes what those will look at.
    pub fn on_first<P: Point + ?Sized>(&self, terms: Terms, listener: Arc<P>) {
        self.add_at(0, listener, terms);
    }

    /// Adds to the system prompt of sessions that start from now on. Lower orders come first.
    pub fn section(&self, order: i32, render: impl Fn(&Agent) -> String + Send + Sync + 'static) {
        self.register(Arc::new(Section { order, render: Box::new(render) }));
    }

    pub fn command(&self, command: impl Command + 'static) {
        self.register::<dyn Command>(Arc::new(command));
    }

    /// Adds to what [`Kernel::all`] returns for `T`: a model provider, or any crate's own
    /// extension point.
    pub fn register<T: ?Sized + Send + Sync + 'static>(&self, item: Arc<T>) {
        self.add(item, Terms::ADVISORY);
    }

    /// Has `undo` awaited when this plugin unloads.
    pub fn effect(&self, undo: impl Future<Output = ()> + Send + 'static) {
        self.0.undo.lock().push(Box::pin(undo));
    }

    /// This row's own durable values. It needs the [`Store`].
    pub fn storage(&self) -> Result<Storage> {
        Ok(Storage { store: self.service()?, plugin: self.0.id.clone() })
    }

    fn add<T: ?Sized + Send + Sync + 'static>(&self, item: Arc<T>, terms: Terms) {
        self.add_at(self.0.rank, item, terms);
    }

    fn add_at<T: ?Sized + Send + Sync + 'static>(&self, rank: usize, item: Arc<T>, terms: Terms) {
        let Scope { kernel, id, .. } = &*self.0;
        let entry =
            Arc::new(Entry { owner: id.clone(), rank, terms, tally: Mutex::default(), item });
        kernel.0.registry.edit(|list| {
            list.insert(list.partition_point(|other| other.rank <= rank), entry.clone());
        });
        let kernel = kernel.clone();
        self.effect(async move {
            kernel.0.registry.edit(|list| list.retain(|other| !Arc::ptr_eq(other, &entry)));
        });
    }

    /// Jobs go first, because they may be using any of the rest.
    pub async fn unwind(&self) {
        for job in self.kernel().end_jobs(|job| job.belongs_to_row(self.id())).await {
            job.tell_owner("was stopped by a change of config");
        }
        self.undo_effects().await;
    }

    /// Takes back all that was registered, last first, and leaves jobs alone.
    pub async fn undo_effects(&self) {
        let effects = std::mem::take(&mut *self.0.undo.lock());
        for undo in effects.into_iter().rev() {
            undo.await;
        }
    }
}

fn taken(what: &str, owner: &str) -> Fault {
    Fault::new("CONFLICT", format!("{what} is already provided by row `{owner}`"))
        .hint("Disable one of the two rows.")
}

#[derive(Clone)]
pub struct Storage {
    store: Arc<dyn Store>,
    plugin: Arc<str>,
}

impl Storage {
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let value = self.store.get(&self.plugin, key)?.map(serde_json::from_value);
        value.transpose().or_fault("STORAGE", || format!("cannot read {key} of {}", self.plugin))
    }

    pub fn set(&self, key: &str, value: &impl Serialize) -> Result<()> {
        self.store.put(&self.plugin, key, Some(&self.encode(key, value)?))
    }

    /// See [`Store::jot`].
    pub fn jot(&self, key: &str, value: &impl Serialize) -> Result<()> {
        self.store.jot(&self.plugin, key, &self.encode(key, value)?)
    }

    /// Keeps other processes from reading and writing back at the same time. Do not await while
    /// it is held.
    pub fn lock(&self) -> Result<Box<dyn Send>> {
        self.store.lock(&self.plugin)
    }

    fn encode(&self, key: &str, value: &impl Serialize) -> Result<serde_json::Value> {
        serde_json::to_value(value)
            .or_fault("STORAGE", || format!("cannot store {key} of {}", self.plugin))
    }

    pub fn remove(&self, key: &str) -> Result<()> {
        self.store.put(&self.plugin, key, None)
    }

    pub fn keys(&self) -> Result<Vec<String>> {
        self.store.keys(&self.plugin)
    }
}
