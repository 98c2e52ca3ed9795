//! The project that an agent works in, and how paths lie in it.

use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use kernel::{Agent, Effect, ToolContext};
use services::project_root;
use syntax::shell::{self, Analysis, Start};

#[derive(Clone)]
pub(crate) struct Place {
    pub(crate) root: PathBuf,
    /// Names the project in the home.
    pub(crate) key: String,
}

impl Place {
    pub(crate) fn of(agent: &Agent) -> Self {
        let find = || {
            let root = project_root(agent.cwd());
            // A worktree is the same project, under the same freeze and task.
            let original = services::original_cwd(agent);
            let original = project_root(&original).as_os_str();
            let key = blake3::hash(original.as_encoded_bytes()).to_hex()[..16].to_owned();
            Self { root: root.into(), key }
        };
        agent.local::<OnceLock<Self>>().get_or_init(find).clone()
    }
}

/// Where a write to `path` would land, with links and `..` followed. It need not exist.
pub(crate) fn landing(agent: &Agent, path: &Path) -> PathBuf {
    let path = agent.resolve(path);
    let existing = path.ancestors().find_map(|above| Some((above, above.canonicalize().ok()?)));
    let Some((above, mut landing)) = existing else { return path };
    for part in path.components().skip(above.components().count()) {
        match part {
            Component::ParentDir => drop(landing.pop()),
            name => landing.push(name),
        }
    }
    landing
}

/// What a call's command line would run. Looking for `word` first spares most lines the parsing.
pub(crate) fn analyse_if_it_names(cx: &ToolContext, word: &str) -> Option<Analysis> {
    let Effect::Shell { command, workdir } = &cx.call.effect else { return None };
    command.contains(word).then(|| {
        let folder = cx.agent.resolve(workdir.as_deref().unwrap_or(Path::new("")));
        let root = Place::of(&cx.agent).root;
        let (folder, root) = (&*folder.to_string_lossy(), &*root.to_string_lossy());
        shell::analyse(command, Start { folder, home: None, root, variable: &|_| None })
    })
}

/// The arguments of each `jackline` that a call would run with this subcommand.
pub(crate) fn own_commands(cx: &ToolContext, subcommand: &str) -> Vec<Vec<String>> {
    let commands = analyse_if_it_names(cx, "jackline").unwrap_or_default().commands;
    let ours = commands.iter().filter(|command| command.program() == "jackline");
    let calls = ours.filter_map(|command| command.arguments().split_first());
    calls.filter(|(first, _)| *first == subcommand).map(|(_, rest)| rest.to_vec()).collect()
}

/// A few paths in a line.
pub(crate) fn listed(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> String {
    const MOST: usize = 8;
    let mut paths = paths.into_iter().map(|path| path.as_ref().display().to_string());
    let shown = paths.by_ref().take(MOST).collect::<Vec<_>>().join(", ");
    match paths.count() {
        0 => shown,
        more => format!("{shown} (+{more})"),
    }
}
