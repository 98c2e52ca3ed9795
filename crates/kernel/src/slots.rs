//! One value of each type, made on first use.

use std::any::Any;
use std::sync::Arc;

use parking_lot::Mutex;

#[derive(Default, Debug)]
pub(crate) struct Slots(Mutex<Vec<Arc<dyn Any + Send + Sync>>>);

impl Slots {
    pub(crate) fn get<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let mut slots = self.0.lock();
        slots.iter().find_map(|slot| slot.clone().downcast().ok()).unwrap_or_else(|| {
            let fresh = Arc::new(T::default());
            slots.push(fresh.clone());
            fresh
        })
    }
}
