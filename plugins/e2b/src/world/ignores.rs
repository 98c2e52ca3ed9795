//! Ignore files that were read elsewhere, applied to paths by name.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::script::{first, to_path};

/// From the strongest to the weakest.
const NAMES: [&str; 3] = [".ignore", ".gitignore", ".git/info/exclude"];

/// For each of [`NAMES`], the rules by the folder that they govern.
pub struct Ignores([HashMap<PathBuf, Gitignore>; 3]);

impl Ignores {
    /// Each line is a file's path, a NUL and one of its lines.
    pub fn parse(lines: &[u8]) -> Self {
        Self(NAMES.map(|name| {
            let mut builders = HashMap::new();
            for (file, line) in lines.split(|byte| *byte == b'\n').map(first) {
                let Some(folder) = file.strip_suffix(name.as_bytes()).map(to_path) else {
                    continue;
                };
                let builder =
                    builders.entry(folder).or_insert_with_key(|it| GitignoreBuilder::new(it));
                // As in git, a line that cannot be parsed matches nothing.
                let _ = builder.add_line(None, &String::from_utf8_lossy(line));
            }
            builders.into_iter().filter_map(|(at, it)| Some((at, it.build().ok()?))).collect()
        }))
    }

    /// Whether a walk from `root` would pass `file` over.
    pub fn cover(&self, root: &Path, file: &Path) -> bool {
        let mut way = file.ancestors().take_while(|path| *path != root);
        way.any(|path| self.ignore(path, path != file))
    }

    fn ignore(&self, path: &Path, is_folder: bool) -> bool {
        let nearest_first = self.0.iter().flat_map(|by_folder| {
            path.ancestors().skip(1).filter_map(|folder| by_folder.get(folder))
        });
        let mut verdicts = nearest_first.map(|rules| rules.matched(path, is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}
