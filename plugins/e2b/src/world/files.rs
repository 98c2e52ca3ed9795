//! Reading and saving files.

use std::path::{Path, PathBuf};

use kernel::world::{Access, Content, Node, Outcome, Policy, WorldError};

use super::known::Survey;
use super::script::{Level, call, fields, first, to_path};
use crate::Sandbox;
use crate::sandbox::text;

/// Beyond any file, and within what `dd` can count.
const FAR: u64 = 1 << 42;

pub async fn read(
    sandbox: &Sandbox,
    policy: &Policy,
    path: &Path,
    offset: u64,
    limit: u64,
) -> Outcome<Content> {
    // One byte more tells whether the end was reached.
    let limit = limit.min(FAR);
    let range = [&offset.min(FAR).to_string()[..], &(limit + 1).to_string()];
    let output = call(sandbox, policy, "read_file", path, &range, &[]).await?;
    let (path, bytes) = first(&output);
    let kept = &bytes[..bytes.len().min(limit as usize)];
    Ok(Content { path: to_path(path), bytes: kept.into(), at_end: kept.len() == bytes.len() })
}

/// The same round trip refreshes what is known, as the harness will soon ask what changed.
pub async fn write(
    sandbox: &Sandbox,
    policy: &Policy,
    path: &Path,
    bytes: &[u8],
) -> Outcome<PathBuf> {
    let survey = Survey::after_change(sandbox);
    let size = bytes.len().to_string();
    let more = [vec![&size[..]], survey.arguments()].concat();
    let output = call(sandbox, policy, "write_file", path, &more, bytes).await?;
    let (path, report) = first(&output);
    survey.learn(report);
    Ok(to_path(path))
}

pub async fn list(sandbox: &Sandbox, policy: &Policy, folder: &Path) -> Outcome<Vec<PathBuf>> {
    let output = call(sandbox, policy, "list", folder, &[], &[]).await?;
    Ok(fields(&output).skip(1).map(to_path).collect())
}

pub async fn put(
    sandbox: &Sandbox,
    policy: &Policy,
    path: &Path,
    node: Option<&Node>,
) -> Outcome<()> {
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(WorldError::NotFound)?;
    let (path, _change) = (folder.join(name), Survey::after_change(sandbox));
    let put = match node {
        Some(Node::File { bytes, mode }) => {
            let more = ["file", &bytes.len().to_string(), &format!("{:05o}", mode & 0o7777)];
            call(sandbox, policy, "put", &path, &more, bytes).await
        }
        Some(Node::Link(target)) => {
            call(sandbox, policy, "put", &path, &["link", text(target)?], &[]).await
        }
        None => call(sandbox, policy, "put", &path, &["nothing"], &[]).await,
    };
    put.map(drop)
}

pub async fn allows(sandbox: &Sandbox, policy: &Policy, path: &Path, access: Access) -> bool {
    let level = if access == Access::Read { Level::Read } else { Level::Write };
    call(sandbox, policy, "allow", path, &[&(level as u8).to_string()], &[]).await.is_ok()
}
