//! Finds the home, and makes sure that it is private and writable.

use std::env;
use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use kernel::{Fault, OrFault, Result};
use rustix::fs::Access;
use services::Launch;

use crate::CODE;

const HINT: &str = "Set JACKLINE_HOME to a writable folder that only Jackline uses.";
const STICKY: u32 = 0o1000;

/// The home is `$JACKLINE_HOME`, else `~/.jackline`. It is created if it is missing.
pub fn launch(workspace: &Path) -> Result<Launch> {
    let wanted = locate(workspace)?;
    let home = claim(&wanted.home, wanted.user_home.as_deref())
        .or_fault(CODE, || format!("cannot use {} as the home", wanted.home.display()))
        .map_err(|fault| fault.hint(HINT))?;
    Ok(Launch { home, ..wanted })
}

/// For work that only reads the home, which may then be missing or read-only.
pub fn locate(workspace: &Path) -> Result<Launch> {
    let workspace = workspace
        .canonicalize()
        .or_fault(CODE, || format!("cannot open the workspace {}", workspace.display()))?;
    let user_home = path_in("HOME").and_then(|folder| folder.canonicalize().ok());
    let home = path_in("JACKLINE_HOME")
        .or_else(|| Some(user_home.as_ref()?.join(".jackline")))
        .ok_or_else(|| {
            Fault::new(CODE, "there is no home: HOME is not set, or names no folder").hint(HINT)
        })?;
    Ok(Launch { home, user_home, workspace })
}

fn path_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn claim(folder: &Path, user_home: Option<&Path>) -> io::Result<PathBuf> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let home = folder.canonicalize()?;
    let mode = fs::metadata(&home)?.permissions().mode();
    // Making `/tmp` or `~` private would break other programs.
    if mode & STICKY != 0 || user_home.is_some_and(|user_home| user_home.starts_with(&home)) {
        return Err(io::Error::other("other programs use that folder too"));
    }
    rustix::fs::access(&home, Access::WRITE_OK)?;
    if mode & 0o077 != 0 {
        fs::set_permissions(&home, Permissions::from_mode(0o700))?;
    }
    Ok(home)
}
