//! Where toolchains keep what they download and build. Their `bin` folders and settings are not
//! here, since those would run outside the sandbox later.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::path_in;

const PNPM_STORE: [&str; 2] = ["pnpm_config_store_dir", "npm_config_store_dir"];

pub struct Cache {
    /// The program whose presence makes the cache worth creating.
    pub tool: &'static str,
    pub path: PathBuf,
    pub is_file: bool,
}

impl Cache {
    pub fn create(&self) -> io::Result<()> {
        match self.path.parent().filter(|_| self.is_file) {
            Some(folder) => {
                fs::create_dir_all(folder).and(fs::File::create_new(&self.path).map(drop))
            }
            None => fs::create_dir_all(&self.path),
        }
    }
}

/// Unless told where its store is, pnpm tries to write in its `bin` folder, and on failing starts a
/// new store in the project. Other projects are spared the variables, about which npm warns.
pub fn settings(granted: &[Cache], workspace: &Path) -> Vec<(String, PathBuf)> {
    let uses_pnpm = workspace.ancestors().any(|folder| folder.join("pnpm-lock.yaml").exists());
    let store = granted.iter().find(|cache| cache.tool == "pnpm" && cache.path.ends_with("store"));
    let variables = |store: &Cache| PNPM_STORE.map(|name| (name.into(), store.path.clone()));
    store.filter(|_| uses_pnpm).into_iter().flat_map(variables).collect()
}

pub fn all(home: Option<&Path>) -> Vec<Cache> {
    let under = |base: &Option<PathBuf>, name: &str| base.as_ref().map(|base| base.join(name));
    let home = home.map(Path::to_owned);
    let xdg_cache = path_in("XDG_CACHE_HOME").or(under(&home, ".cache"));
    let (cache, data) = if cfg!(target_os = "macos") {
        (under(&home, "Library/Caches"), under(&home, "Library"))
    } else {
        (xdg_cache.clone(), path_in("XDG_DATA_HOME").or(under(&home, ".local/share")))
    };
    let cargo = path_in("CARGO_HOME").or(under(&home, ".cargo"));
    let npm = path_in("npm_config_cache").or(path_in("NPM_CONFIG_CACHE"));
    let pnpm = path_in("PNPM_HOME").or(under(&data, "pnpm"));
    let go = path_in("GOPATH").or(under(&home, "go"));
    let gradle = path_in("GRADLE_USER_HOME").or(under(&home, ".gradle"));

    let folders = [
        ("cargo", under(&cargo, "registry")),
        ("cargo", under(&cargo, "git")),
        ("cargo", path_in("CARGO_TARGET_DIR")),
        ("npm", npm.or(under(&home, ".npm"))),
        ("npm", under(&cache, "node-gyp")),
        ("pnpm", PNPM_STORE.into_iter().find_map(path_in).or(under(&pnpm, "store"))),
        ("pnpm", under(&cache, "pnpm")),
        ("yarn", path_in("YARN_CACHE_FOLDER").or(under(&cache, "yarn"))),
        ("yarn", under(&home, ".yarn/berry")),
        ("python3", path_in("PIP_CACHE_DIR").or(under(&cache, "pip"))),
        ("uv", path_in("UV_CACHE_DIR").or(under(&xdg_cache, "uv"))),
        ("go", path_in("GOCACHE").or(under(&cache, "go-build"))),
        ("go", path_in("GOMODCACHE").or(under(&go, "pkg/mod"))),
        ("go", under(&go, "pkg/sumdb")),
        ("mvn", under(&home, ".m2/repository")),
        ("mvn", under(&home, ".m2/wrapper")),
    ];
    let gradle = ["caches", "wrapper", "daemon", "native", "notifications", "workers", ".tmp"]
        .map(|name| ("gradle", under(&gradle, name)));
    let locks =
        [".package-cache", ".package-cache-mutate"].map(|name| ("cargo", under(&cargo, name)));

    let cache =
        |is_file| move |(tool, path): (_, Option<_>)| Some(Cache { tool, path: path?, is_file });
    let folders = folders.into_iter().chain(gradle).filter_map(cache(false));
    folders.chain(locks.into_iter().filter_map(cache(true))).collect()
}
