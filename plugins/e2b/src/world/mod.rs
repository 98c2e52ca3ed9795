//! [`World`] in one sandbox.
//!
//! Each operation is one script, which resolves its path, applies the policy and does the work, so
//! that it costs one round trip. envd's own file calls run as root, and could do none of that.

mod files;
mod follower;
mod ignores;
mod input;
mod known;
mod marker;
mod pcre;
mod process;
mod script;
mod search;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use kernel::world::{
    Access, Content, Found, Input, Match, Node, Outcome, Policy, Process, Program, Search, Size,
    Stat, Watch, World, WorldError,
};

pub(crate) use self::known::Known;
use self::process::Talk;
use crate::Sandbox;

#[derive(Clone)]
pub struct Remote(pub Arc<Sandbox>);

#[async_trait]
impl World for Remote {
    async fn read(
        &self,
        policy: &Policy,
        path: &Path,
        offset: u64,
        limit: u64,
    ) -> Outcome<Content> {
        files::read(&self.0, policy, path, offset, limit).await
    }

    async fn write(&self, policy: &Policy, path: &Path, bytes: Vec<u8>) -> Outcome<PathBuf> {
        files::write(&self.0, policy, path, &bytes).await
    }

    async fn stat(&self, paths: &[PathBuf]) -> Vec<Option<Stat>> {
        known::stat(&self.0, paths).await
    }

    async fn list(&self, policy: &Policy, folder: &Path) -> Outcome<Vec<PathBuf>> {
        files::list(&self.0, policy, folder).await
    }

    async fn put(&self, policy: &Policy, path: &Path, node: Option<&Node>) -> Outcome<()> {
        files::put(&self.0, policy, path, node).await
    }

    fn watch(&self) -> Option<Box<dyn Watch>> {
        None
    }

    async fn end_processes(&self) {
        process::end_all(&self.0).await;
    }

    async fn glob(&self, policy: &Policy, search: Search) -> Outcome<Found<PathBuf>> {
        let found = search.cancel.run_until_cancelled(search::glob(&self.0, policy, &search));
        found.await.ok_or(WorldError::Cancelled)?
    }

    async fn grep(&self, policy: &Policy, search: Search) -> Outcome<Found<Match>> {
        let found = search.cancel.run_until_cancelled(search::grep(&self.0, policy, &search));
        found.await.ok_or(WorldError::Cancelled)?
    }

    async fn spawn(&self, policy: &Policy, mut program: Program) -> Outcome<Box<dyn Process>> {
        let stdin = std::mem::take(&mut program.stdin);
        let talk = if stdin.is_empty() { Talk::Never } else { Talk::Pipes };
        let (process, input) = process::start(&self.0, policy, program, talk).await?;
        if !stdin.is_empty() {
            // It need not read any, so a failure is no error.
            tokio::spawn(async move { (input.write(&stdin).await, input.close().await) });
        }
        Ok(Box::new(process))
    }

    async fn open(
        &self,
        policy: &Policy,
        program: Program,
        terminal: Option<Size>,
    ) -> Outcome<(Box<dyn Process>, Box<dyn Input>)> {
        let talk = terminal.map_or(Talk::Pipes, Talk::Terminal);
        let (process, input) = process::start(&self.0, policy, program, talk).await?;
        Ok((Box::new(process), Box::new(input)))
    }

    async fn may_write(&self, policy: &Policy, path: &Path) -> bool {
        files::allows(&self.0, policy, path, Access::Write).await
    }

    async fn may_read(&self, policy: &Policy, path: &Path) -> bool {
        files::allows(&self.0, policy, path, Access::Read).await
    }
}
