//! Where a path lies: in the project, somewhere disposable, or elsewhere.

use std::path::{Path, PathBuf};

use syntax::shell::{Host, UNKNOWN};

use super::names;

/// How the project's own folder is shown.
pub(super) const THE_PROJECT: &str = "the project";

const TEMPORARY: [&str; 8] = [
    "/tmp",
    "/var/tmp",
    "/private/tmp",
    "/var/folders",
    "/private/var/folders",
    "/dev/shm",
    "/run/user",
    "/var/lib/apt/lists",
];
/// Under the home folder, what a package manager fetches again.
const DOWNLOADS: [&str; 6] =
    [".cargo/registry", ".cargo/git", "go/pkg", ".rustup/toolchains", ".ivy2", ".nuget/packages"];

pub(super) struct Places {
    /// The top of the checkout, or else the workspace.
    pub(super) root: PathBuf,
    pub(super) home: Option<PathBuf>,
    /// Folders that the user opened to the agent.
    pub(super) granted: Vec<PathBuf>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Place {
    /// With the path from the project's root, which is empty for the root itself.
    Project(String),
    /// A temporary folder, a cache, or a container that was just made.
    Disposable,
    Granted,
    /// A folder that holds the project or the home.
    Above,
    Outside,
    Unknown,
}

impl Places {
    /// `path` is absolute or starts with something unknown, and may be a pattern.
    pub(super) fn of(&self, path: &str, host: Host) -> Place {
        if host == Host::Fresh {
            return Place::Disposable;
        }
        if path.starts_with(UNKNOWN) {
            return Place::Unknown;
        }
        let is_temporary = |path: &Path| TEMPORARY.iter().any(|folder| path.starts_with(folder));
        if host == Host::Remote {
            let is_disposable = is_temporary(path.as_ref()) || names::is_cache(path);
            return if is_disposable { Place::Disposable } else { Place::Outside };
        }
        let path = Path::new(path);
        if let Ok(inside) = path.strip_prefix(&self.root)
            && self.home.as_ref() != Some(&self.root)
        {
            return Place::Project(inside.to_string_lossy().into());
        }
        let holds = |kept: &PathBuf| {
            let mut names = kept.iter();
            let covers = |part: &std::ffi::OsStr| {
                let name = names.next().and_then(|name| name.to_str());
                part.to_str().zip(name).is_some_and(|(part, name)| super::pattern::fits(part, name))
            };
            path.iter().all(covers)
        };
        if holds(&self.root) || self.home.iter().any(holds) {
            return Place::Above;
        }
        let in_home = self.home.as_ref().and_then(|home| path.strip_prefix(home).ok());
        // The names of the folders that hold the project say nothing about its neighbours.
        let shared = self.root.ancestors().find_map(|above| path.strip_prefix(above).ok());
        let own = in_home.into_iter().chain(shared).min_by_key(|own| own.as_os_str().len());
        let is_disposable = own.is_some_and(|own| names::is_cache(&own.to_string_lossy()))
            || in_home.is_some_and(|own| DOWNLOADS.iter().any(|folder| own.starts_with(folder)))
            || in_home.is_none() && is_temporary(path)
            || std::env::var_os("TMPDIR")
                .is_some_and(|folder| folder.len() > 1 && path.starts_with(folder));
        match is_disposable {
            true => Place::Disposable,
            false if self.granted.iter().any(|folder| path.starts_with(folder)) => Place::Granted,
            false => Place::Outside,
        }
    }

    /// Whether nothing is at `path` yet, and it is where downloads belong.
    pub(super) fn is_new_download(&self, path: &str) -> bool {
        self.home.iter().any(|home| Path::new(path).starts_with(home.join("Downloads")))
            && !is_pattern(path)
            && Path::new(path).symlink_metadata().is_err()
    }

    /// The path as a person would write it.
    pub(super) fn show(&self, path: &str) -> String {
        let from =
            |folder: &Path| Some(Path::new(path).strip_prefix(folder).ok()?.to_string_lossy());
        match (from(&self.root), self.home.as_deref().and_then(from)) {
            (Some(inside), _) if inside.is_empty() => THE_PROJECT.into(),
            (Some(inside), _) => inside.into(),
            (None, Some(inside)) => format!("~/{inside}"),
            (None, None) => path.into(),
        }
    }
}

/// `path` with the links among its folders resolved, and its last one too if `follows`.
pub(super) fn real(path: &str, follows: bool) -> String {
    let whole = Path::new(path);
    let folders = whole.ancestors().skip(usize::from(!follows)).take(64);
    let mut resolved = folders.filter(|_| whole.is_absolute()).filter_map(|folder| {
        let (real, rest) = (folder.canonicalize().ok()?, whole.strip_prefix(folder).ok()?);
        Some(real.iter().chain(rest).collect::<PathBuf>())
    });
    resolved.next().map_or_else(|| path.into(), |real| real.to_string_lossy().into())
}

pub(super) fn is_pattern(path: &str) -> bool {
    path.contains(['*', '?', '[', UNKNOWN]) && Path::new(path).symlink_metadata().is_err()
}
