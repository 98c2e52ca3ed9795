//! Files for output that is too long to show the model.

use std::path::Path;

use kernel::{Result, Service};

pub trait Spill: Send + Sync {
    /// A new private file that tools and commands can read.
    fn create(&self) -> Result<Box<dyn SpillFile>>;
}

impl Service for dyn Spill {
    const NAME: &str = "spill";
}

pub trait SpillFile: Send + Sync {
    fn path(&self) -> &Path;

    /// Appends, until the file's cap is reached or the disk is full. The rest is dropped.
    fn write(&mut self, bytes: &[u8]);

    /// The number of bytes kept, if some were dropped.
    fn cut_at(&self) -> Option<u64>;
}
