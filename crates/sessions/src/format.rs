//! The header line, and the format's version.

use std::io::{BufRead, Read};
use std::path::Path;

use kernel::store::Header;
use kernel::{Fault, OrFault, Result};
use serde::{Deserialize, Serialize};

/// Raise it for any change that an earlier release would misread, and migrate older logs.
const VERSION: u32 = 1;

const MAX_HEADER_BYTES: u64 = 64 * 1024;

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename = "session")]
struct HeaderLine {
    version: u32,
    #[serde(flatten)]
    header: Header,
}

pub(crate) fn header_line(header: &Header) -> impl Serialize {
    // JSON cannot hold a path that is not UTF-8. The header only shows it; the folder identifies it.
    let cwd = header.cwd.to_string_lossy().into_owned().into();
    HeaderLine { version: VERSION, header: Header { cwd, ..header.clone() } }
}

/// The header, and the length of its line.
pub(crate) fn read_header(log: &mut impl BufRead, path: &Path) -> Result<(Header, u64)> {
    let unreadable = || format!("{} is not a readable session log", path.display());
    let mut line = Vec::new();
    log.take(MAX_HEADER_BYTES).read_until(b'\n', &mut line).or_fault("SESSION", unreadable)?;
    let HeaderLine { version, header } =
        serde_json::from_slice(&line).or_fault("SESSION", unreadable)?;
    if version > VERSION {
        let message = format!(
            "{} has format {version}, and this release reads up to {VERSION}",
            path.display()
        );
        return Err(Fault::new("SESSION", message).hint("Upgrade jackline."));
    }
    Ok((header, line.len() as u64))
}
