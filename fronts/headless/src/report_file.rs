//! Where `--report` goes. The path is settled before the model runs, which could otherwise swap it
//! for a link and have the harness write outside the sandbox.

use std::io;
use std::path::{Path, PathBuf};

use kernel::{Fault, OrFault, Result};

pub struct ReportFile {
    path: PathBuf,
    target: PathBuf,
}

impl ReportFile {
    pub fn new(path: &Path) -> Result<Self> {
        let attempt = || format!("cannot write the report {}", path.display());
        let path = std::path::absolute(path).or_fault("REPORT", attempt)?;
        let target = resolve(&path)
            .or_fault("REPORT", attempt)
            .map_err(|fault| fault.hint("Create its folder first."))?;
        Ok(Self { path, target })
    }

    pub(crate) fn write(&self, page: &str) -> Result<()> {
        let attempt = || format!("cannot write the report {}", self.path.display());
        if resolve(&self.path).or_fault("REPORT", attempt)? != self.target {
            return Err(Fault::new("REPORT", format!("{}: it has become a link", attempt())));
        }
        std::fs::write(&self.path, page).or_fault("REPORT", attempt)
    }
}

fn resolve(path: &Path) -> io::Result<PathBuf> {
    let folder = path.parent().unwrap_or(path).canonicalize()?;
    Ok(folder
        .join(path.read_link().unwrap_or_else(|_| path.file_name().unwrap_or_default().into())))
}
