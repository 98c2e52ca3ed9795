//! Rows that name a JavaScript file, and which of those files need the user's trust.

use std::path::{Path, PathBuf};

use kernel::{Result, Row};
use serde_json::{Value, json};
use services::{Launch, PROJECT_PATCH, project_root};

use crate::node::Origin;
use crate::{Project, text};

/// The plugin that runs them.
const PLUGIN: &str = "javascript";

pub(crate) fn is_script(path: impl AsRef<Path>) -> bool {
    path.as_ref().extension().is_some_and(|extension| extension == "js" || extension == "mjs")
}

/// The file that a row's `name` stands for, if it is one. It is relative to its patch file.
pub(crate) fn file_named(name: &str, origin: &Origin) -> Option<PathBuf> {
    let folder = Path::new(&*origin.source).parent()?;
    is_script(name).then(|| folder.join(name).components().collect())
}

/// Whether a file came with the project, or is one that tools can edit while its patch is not.
/// Whoever passes a patch from inside the project vouches for its files, as for the patch itself.
pub(crate) fn needs_trust(file: &Path, origin: &Origin, launch: &Launch) -> bool {
    let (root, patch) = (project_root(&launch.workspace), Path::new(&*origin.source));
    let is_inside = |path: &Path| path.starts_with(root) && !path.starts_with(&launch.home);
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
    // A link on the way can be swapped, wherever it leads now.
    let folders = || file.ancestors().skip(1).take_while(|_| !file.starts_with(&launch.home));
    let is_in_reach = || is_inside(&real(file)) || folders().any(|path| is_inside(&real(path)));
    launch.user_home.as_deref() != Some(root)
        && (patch == root.join(PROJECT_PATCH) || (!is_inside(&real(patch)) && is_in_reach()))
}

/// The text to run, unless the file lacks the trust that it needs.
pub(crate) fn read(file: &Path, origin: &Origin, launch: &Launch) -> Result<Option<String>> {
    let source = text::read(file).map_err(|error| {
        let fault =
            origin.fault(format_args!("cannot read the plugin {}: {error}", file.display()));
        fault.hint("A plugin's path is relative to the patch file that names it.")
    })?;
    let may_run = !needs_trust(file, origin, launch) || Project::trusts(launch, file, &source);
    Ok(may_run.then_some(source))
}

pub(crate) fn row(id: &str, file: &str, source: Option<&str>, config: Value) -> Row {
    let config = json!({"file": file, "source": source, "config": config});
    Row { id: id.into(), name: PLUGIN.into(), config }
}
