//! Sessions and plugins' data on disk.
//!
//! A session is `<root>/<workspace>/<id>.jsonl`: a header line, then one event a line. Lines are
//! only ever appended, so a crash can tear only the last one.

mod archive;
mod folder;
mod fork;
mod format;
mod index;
mod lines;
mod recovery;
mod search;
mod storage;
mod stored;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernel::store::{Header, Log};
use kernel::{Catalog, Context, Kernel, Plugin, Record, Result, Store, need};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use services::{Archive, Launch};

use crate::folder::Folder;
use crate::storage::Storage;
use crate::stored::Stored;
use crate::writer::Writer;

pub fn install(catalog: &mut Catalog) {
    catalog.add(Persistence);
}

struct Persistence;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Config {
    /// The folder for session logs, relative to the home. By default `sessions`.
    root: Option<PathBuf>,
}

impl Plugin for Persistence {
    const NAME: &str = "session-persistence-jsonl";
    const NEEDS: &[&str] = &[need::<Launch>()];
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        let Launch { home, workspace, .. } = &*ctx.service::<Launch>()?;
        let root = home.join(config.root.unwrap_or_else(|| "sessions".into()));
        let sessions = Arc::new(Folder::new(root, workspace.clone()));
        ctx.provide::<dyn Archive>(sessions.clone())?;
        let storage = Storage::new(home.join("storages"));
        ctx.provide::<dyn Store>(Arc::new(Disk { kernel: ctx.kernel().clone(), sessions, storage }))
    }
}

struct Disk {
    kernel: Kernel,
    sessions: Arc<Folder>,
    storage: Storage,
}

impl Store for Disk {
    fn create(&self, header: &Header) -> Result<Box<dyn Log>> {
        Ok(Box::new(Writer::create(self.sessions.path_for(header), header)?))
    }

    fn resume(&self, id: &str, replay: &mut dyn FnMut(Record)) -> Result<(Header, Box<dyn Log>)> {
        let Stored { summary, body, .. } = Stored::named(&self.sessions, id)?;
        let mut writer = Writer::open(summary.path)?;
        if let Some(aside) = recovery::load(&mut writer, body, replay)? {
            let (id, aside) = (&summary.header.id, aside.display());
            self.kernel
                .notice(&format!("The end of {id} was torn or damaged. It is kept in {aside}."));
        }
        Ok((summary.header, Box::new(writer)))
    }

    fn newest(&self, cwd: &Path) -> Result<Option<String>> {
        self.sessions.newest(cwd)
    }

    fn get(&self, plugin: &str, key: &str) -> Result<Option<Value>> {
        self.storage.get(plugin, key)
    }

    fn put(&self, plugin: &str, key: &str, value: Option<&Value>) -> Result<()> {
        self.storage.put(plugin, key, value)
    }

    fn jot(&self, plugin: &str, key: &str, value: &Value) -> Result<()> {
        self.storage.jot(plugin, key, value)
    }

    fn lock(&self, plugin: &str) -> Result<Box<dyn Send>> {
        Ok(Box::new(self.storage.lock(plugin)?))
    }

    fn keys(&self, plugin: &str) -> Result<Vec<String>> {
        self.storage.keys(plugin)
    }
}

fn create_private_folder(path: &Path) -> std::io::Result<()> {
    std::os::unix::fs::DirBuilderExt::mode(std::fs::DirBuilder::new().recursive(true), 0o700)
        .create(path)
}
