//! What plugins have registered: any number of entries per type, and one provider per service.
//!
//! The set of types is open. A crate defines a new extension point by defining a trait.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};

use crate::Terms;

/// Something that one plugin provides and others name in [`crate::Plugin::NEEDS`].
pub trait Service: Send + Sync + 'static {
    const NAME: &str;
}

/// The name of a service, for [`crate::Plugin::NEEDS`].
pub const fn need<S: Service + ?Sized>() -> &'static str {
    S::NAME
}

/// One registration.
pub struct Entry<T: ?Sized> {
    /// The id of the row that registered it.
    pub owner: Arc<str>,
    pub(crate) rank: usize,
    pub(crate) terms: Terms,
    pub(crate) tally: Mutex<Tally>,
    pub(crate) item: Arc<T>,
}

/// How a listener has fared so far.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tally {
    pub calls: u64,
    pub time: Duration,
    pub failures: u64,
    pub last_failure: Option<String>,
}

impl<T: ?Sized> Entry<T> {
    pub fn tally(&self) -> Tally {
        self.tally.lock().clone()
    }
}

impl<T: ?Sized> Deref for Entry<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.item
    }
}

/// A snapshot in row order, which later registrations do not change.
pub(crate) type Entries<T> = Arc<Vec<Arc<Entry<T>>>>;

type Erased = Box<dyn Any + Send + Sync>;

#[derive(Default)]
pub(crate) struct Registry {
    lists: RwLock<HashMap<TypeId, Erased>>,
    services: RwLock<HashMap<&'static str, (Arc<str>, Erased)>>,
}

impl Registry {
    pub(crate) fn all<T: ?Sized + Send + Sync + 'static>(&self) -> Entries<T> {
        let lists = self.lists.read();
        lists
            .get(&TypeId::of::<T>())
            .and_then(|list| list.downcast_ref())
            .cloned()
            .unwrap_or_default()
    }

    pub(crate) fn edit<T: ?Sized + Send + Sync + 'static>(
        &self,
        change: impl FnOnce(&mut Vec<Arc<Entry<T>>>),
    ) {
        let mut lists = self.lists.write();
        let list =
            lists.entry(TypeId::of::<T>()).or_insert_with(|| Box::new(Entries::<T>::default()));
        if let Some(list) = list.downcast_mut::<Entries<T>>() {
            change(Arc::make_mut(list));
        }
    }

    pub(crate) fn service<S: Service + ?Sized>(&self) -> Option<Arc<S>> {
        self.services.read().get(S::NAME)?.1.downcast_ref().cloned()
    }

    pub(crate) fn provider(&self, service: &str) -> Option<Arc<str>> {
        Some(self.services.read().get(service)?.0.clone())
    }

    pub(crate) fn provide<S: Service + ?Sized>(&self, owner: Arc<str>, service: Arc<S>) {
        self.services.write().insert(S::NAME, (owner, Box::new(service)));
    }

    pub(crate) fn withdraw(&self, service: &str) {
        let withdrawn = self.services.write().remove(service);
        // Dropped outside the lock: a service's destructor may look up another.
        drop(withdrawn);
    }
}
