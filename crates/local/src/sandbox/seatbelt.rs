//! Seatbelt on macOS: each command runs under `sandbox-exec` with a generated profile.

use std::fmt::Write;
use std::path::Path;

use super::{Grants, Level};

#[cfg(target_os = "macos")]
const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

/// One line on what the sandbox enforces on this machine.
#[cfg(target_os = "macos")]
pub fn enforcement() -> kernel::Result<String> {
    if !Path::new(SANDBOX_EXEC).exists() {
        return Err(super::unavailable(format!("{SANDBOX_EXEC} is missing")));
    }
    Ok("Seatbelt (untested) confines file reads and writes, and the network when it is off".into())
}

/// What goes before a command's own arguments.
#[cfg(target_os = "macos")]
pub fn prefix(grants: &Grants) -> kernel::Result<Vec<String>> {
    if grants.network && !grants.limit_files() {
        return Ok(Vec::new());
    }
    enforcement()?;
    Ok(vec![SANDBOX_EXEC.into(), "-p".into(), profile(grants), "--".into()])
}

/// The last rule that matches wins, and the grants list a folder before what is in it.
fn profile(grants: &Grants) -> String {
    let mut profile = String::from("(version 1)\n(allow default)\n");
    for (path, level) in grants.rules() {
        let place = format!("(subpath {})", quoted(path));
        let _ = match level {
            Level::Hidden => writeln!(profile, "(deny file-read-data file-write* {place})"),
            Level::Read => {
                writeln!(profile, "(allow file-read-data {place})\n(deny file-write* {place})")
            }
            Level::Write => writeln!(profile, "(allow file-read-data file-write* {place})"),
        };
    }
    // Rules go by name, so moving a folder would carry what is hidden in it out from under them.
    for above in grants.hidden_in("/".as_ref()).flat_map(|hidden| hidden.ancestors().skip(1)) {
        if grants.level(above) == Level::Write {
            let _ = writeln!(profile, "(deny file-write-unlink (literal {}))", quoted(above));
        }
    }
    profile.push_str("(allow file-write* (subpath \"/dev/fd\"))\n");
    if grants.level("/dev/ptmx".as_ref()) == Level::Write {
        profile.push_str("(allow file-write* (regex #\"^/dev/ttys[0-9]+$\"))\n");
    }
    if !grants.network {
        profile.push_str("(deny network-outbound (remote ip))\n");
        profile.push_str("(deny network-bind network-inbound (local ip))\n");
    }
    profile
}

fn quoted(path: &Path) -> String {
    format!("\"{}\"", path.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrower_rules_come_later_and_paths_cannot_break_out_of_their_quotes() {
        let mut grants = Grants::new(false);
        grants.set("/w/keys/public".into(), Level::Read);
        grants.set("/w/keys".into(), Level::Hidden);
        grants.set(r#"/x") (allow \"#.into(), Level::Write);
        grants.set("/w".into(), Level::Write);
        grants.set("/".into(), Level::Read);

        assert_eq!(
            profile(&grants),
            r#"(version 1)
(allow default)
(allow file-read-data (subpath "/"))
(deny file-write* (subpath "/"))
(allow file-read-data file-write* (subpath "/w"))
(deny file-read-data file-write* (subpath "/w/keys"))
(allow file-read-data (subpath "/w/keys/public"))
(deny file-write* (subpath "/w/keys/public"))
(allow file-read-data file-write* (subpath "/x\") (allow \\"))
(deny file-write-unlink (literal "/w"))
(allow file-write* (subpath "/dev/fd"))
(deny network-outbound (remote ip))
(deny network-bind network-inbound (local ip))
"#
        );
    }
}
