//! The header line, and the format's version.

use std::path::Path;

use kernel::store::Header;
use kernel::{Fault, Result};
use serde::{Deserialize, Serialize};

/// Raise it for any change that an earlier release would misread, and migrate older logs.
const VERSION: u64 = 1;

/// Bounds the memory that a damaged log can take. No model accepts a history this long.
pub(crate) const MAX_LINE_BYTES: u64 = 256 << 20;

#[derive(Serialize)]
#[serde(tag = "type", rename = "session")]
struct HeaderLine {
    version: u64,
    #[serde(flatten)]
    header: Header,
}

/// The one field that every format has.
#[derive(Deserialize)]
struct Versioned {
    version: u64,
}

pub(crate) fn header_line(header: &Header) -> impl Serialize + use<> {
    // JSON cannot hold a path that is not UTF-8. The header only shows it; the folder identifies it.
    let cwd = header.cwd.to_string_lossy().into_owned().into();
    HeaderLine { version: VERSION, header: Header { cwd, ..header.clone() } }
}

/// `None` if the line is damaged.
pub(crate) fn parse_header(line: &[u8], path: &Path) -> Result<Option<Header>> {
    let line = line.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(line);
    match serde_json::from_slice(line) {
        Ok(Versioned { version }) if version > VERSION => {
            let path = path.display();
            let message =
                format!("{path} has format {version}, and this release reads up to {VERSION}");
            Err(Fault::new("SESSION_TOO_NEW", message).hint("Upgrade jackline."))
        }
        Ok(_) => Ok(serde_json::from_slice(line).ok()),
        Err(_) => Ok(None),
    }
}
