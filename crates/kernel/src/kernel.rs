//! The handle through which everything finds everything else.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::points::Observer;
use crate::registry::{Entries, Registry};
use crate::{Agent, Command, Fault, Job, Result, Service, closest};

/// A handle that is free to clone. A [`crate::Host`] makes one.
#[derive(Clone)]
pub struct Kernel(pub(crate) Arc<Shared>);

#[derive(Default)]
pub(crate) struct Shared {
    pub(crate) registry: Registry,
    pub(crate) agents: Mutex<Vec<Agent>>,
    pub(crate) jobs: Mutex<Vec<Job>>,
    /// Held for writing while rows change, so that no call slips past a half-loaded guard.
    pub(crate) reloading: tokio::sync::RwLock<()>,
}

impl Kernel {
    /// All that is registered as a `T`, in row order.
    pub fn all<T: ?Sized + Send + Sync + 'static>(&self) -> Entries<T> {
        self.0.registry.all()
    }

    pub fn service<S: Service + ?Sized>(&self) -> Result<Arc<S>> {
        self.0.registry.service().ok_or_else(|| {
            Fault::new("NO_SERVICE", format!("no row provides the service `{}`", S::NAME))
                .hint("See which rows are disabled with --dump-config.")
        })
    }

    /// The agents that are open, oldest first.
    pub fn agents(&self) -> Vec<Agent> {
        self.0.agents.lock().clone()
    }

    /// Tells the person something. The model does not see it.
    pub fn notice(&self, text: &str) {
        let redacted = self.redact(text);
        let text = redacted.as_deref().unwrap_or(text);
        self.all::<dyn Observer>().iter().for_each(|observer| observer.notice(text));
    }

    /// Runs `/name arguments` and returns what to show the person.
    pub async fn run_command(&self, agent: &Agent, name: &str, arguments: &str) -> Result<String> {
        let commands = self.all::<dyn Command>();
        if let Some(command) = commands.iter().find(|command| command.name() == name) {
            return command.run(agent, arguments).await;
        }
        let unknown = Fault::new("UNKNOWN_COMMAND", format!("there is no command /{name}"));
        Err(match closest(name, commands.iter().map(|command| command.name())) {
            Some(meant) => unknown.hint(format!("Did you mean /{meant}?")),
            None => unknown,
        })
    }

    pub(crate) async fn settled(&self) {
        drop(self.0.reloading.read().await);
    }
}
