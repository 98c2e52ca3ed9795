//! Telling, with one stat each, whether any of some paths has changed.

use std::path::{Path, PathBuf};

use kernel::World;
use kernel::world::Stat;

#[derive(Default)]
pub(crate) struct Watched {
    paths: Vec<PathBuf>,
    stats: Vec<Option<Stat>>,
}

impl Watched {
    /// Add a path before reading it, so that no change can fall between the two.
    pub(crate) async fn add(&mut self, world: &dyn World, path: &Path) -> Option<Stat> {
        let stat = world.stat(&[path.to_owned()]).await.pop().flatten();
        self.paths.push(path.to_owned());
        self.stats.push(stat.clone());
        stat
    }

    /// Any doubt is a no.
    pub(crate) async fn is_unchanged(&self, world: &dyn World) -> bool {
        self.stats.iter().flatten().all(|stat| stat.is_settled)
            && world.stat(&self.paths).await == self.stats
    }
}
