//! Language servers: pyright for what they answer, and a scripted one for how they fail.

mod pyright;
mod scripted;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};
use testkit::{Reply, Run};

/// A `PATH` that starts with the pinned pyright, which is installed if `npm ci` has not been run.
pub(crate) fn path_with_pyright() -> OsString {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let programs = Path::new("node_modules/.bin");
        let ours = Path::new(env!("CARGO_MANIFEST_DIR")).join(programs);
        if ours.join("pyright-langserver").exists() {
            return ours;
        }
        let manifest: Value = serde_json::from_str(include_str!("../../package.json")).unwrap();
        let package =
            format!("pyright@{}", manifest["devDependencies"]["pyright"].as_str().unwrap());
        let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let folder = scratch.join(&package);
        if !folder.exists() {
            let draft = tempfile::tempdir_in(scratch).unwrap();
            let install = ["install", "--silent", "--no-audit", "--no-fund", &package, "--prefix"];
            Run::of(Command::new("npm").args(install).arg(draft.path())).assert_exit(0);
            std::fs::rename(draft.path(), &folder).unwrap();
        }
        folder.join(programs)
    });
    let rest = std::env::var_os("PATH").unwrap();
    std::env::join_paths([FOLDER.clone()].into_iter().chain(std::env::split_paths(&rest))).unwrap()
}

/// A question about a whole file.
pub(crate) fn lsp(operation: &str, file: &str) -> Reply {
    Reply::call("lsp", json!({"operation": operation, "file_path": file}))
}

pub(crate) fn lsp_at(operation: &str, file: &str, line: u32, symbol: &str) -> Reply {
    let arguments =
        json!({"operation": operation, "file_path": file, "line": line, "symbol": symbol});
    Reply::call("lsp", arguments)
}
