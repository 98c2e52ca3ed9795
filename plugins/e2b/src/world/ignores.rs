//! Ignore files that were read elsewhere, applied to paths by name.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::script::{first, to_path};

/// From the strongest to the weakest.
const NAMES: [&str; 3] = [".ignore", ".gitignore", ".git/info/exclude"];

pub struct Ignores {
    /// For each of [`NAMES`], by the folder that they govern.
    rules: [HashMap<PathBuf, Gitignore>; 3],
    /// Git's rules from above do not reach into these.
    repositories: HashSet<PathBuf>,
}

impl Ignores {
    /// Each line is a file's path, a NUL and one of its lines.
    pub fn parse(lines: &[u8]) -> Self {
        let lines = lines.split(|byte| *byte == b'\n').map(first);
        let rules = NAMES.map(|name| {
            let mut builders = HashMap::new();
            for (file, line) in lines.clone() {
                let Some(folder) = file.strip_suffix(name.as_bytes()).map(to_path) else {
                    continue;
                };
                let builder =
                    builders.entry(folder).or_insert_with_key(|it| GitignoreBuilder::new(it));
                // As in git, a line that cannot be parsed matches nothing.
                let _ = builder.add_line(None, &String::from_utf8_lossy(line));
            }
            builders.into_iter().filter_map(|(at, it)| Some((at, it.build().ok()?))).collect()
        });
        let repositories = lines.filter_map(|(file, _)| file.strip_suffix(b"/.git")).map(to_path);
        Self { rules, repositories: repositories.collect() }
    }

    /// Whether a walk from `root` would pass `file` over.
    pub fn cover(&self, root: &Path, file: &Path) -> bool {
        let mut way = file.ancestors().take_while(|path| *path != root);
        way.any(|path| self.ignore(path, path != file))
    }

    fn ignore(&self, path: &Path, is_folder: bool) -> bool {
        let above = path.ancestors().skip(1);
        let repository = above.clone().position(|folder| self.repositories.contains(folder));
        let in_git = repository.map_or(usize::MAX, |depth| depth + 1);
        let nearest_first =
            self.rules.iter().zip([usize::MAX, in_git, in_git]).flat_map(|(by_folder, reach)| {
                above.clone().take(reach).filter_map(|it| by_folder.get(it))
            });
        let mut verdicts = nearest_first.map(|rules| rules.matched(path, is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}
