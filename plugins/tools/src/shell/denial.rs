//! Telling from a command's output which path the sandbox refused it.
//!
//! The kernel does not report denials, so the output only nominates paths. The policy decides.

use std::path::{Path, PathBuf};

use kernel::World;
use kernel::world::{Access, Mode, Policy};
use services::ShellResult;

/// Without their first letter, which programs write in either case.
const REFUSALS: [&str; 3] = ["ermission denied", "peration not permitted", "ead-only file system"];

const MAX_CANDIDATES: usize = 8;

pub(super) async fn find(
    world: &dyn World,
    policy: &Policy,
    cwd: &Path,
    result: &ShellResult,
) -> Option<(PathBuf, Access)> {
    if policy.mode == Mode::DangerFullAccess {
        return None;
    }
    // The stdout of a command that succeeded is content, such as a log that mentions a refusal.
    let stdout = if result.exit_code == Some(0) { "" } else { &result.stdout.text };
    let named: Vec<_> =
        refused(&result.stderr.text).chain(refused(stdout)).take(MAX_CANDIDATES).collect();
    for path in named.into_iter().map(|name| cwd.join(name)) {
        if !world.may_read(policy, &path).await {
            return Some((path, Access::Read));
        }
        if !world.may_write(policy, &path).await {
            return Some((path, Access::Write));
        }
    }
    None
}

fn refused(output: &str) -> impl Iterator<Item = &str> {
    let starts = REFUSALS.into_iter().flat_map(|refusal| output.match_indices(refusal));
    starts.filter_map(|(at, _)| {
        let line_start = output[..at].rfind('\n').map_or(0, |newline| newline + 1);
        let line = output[line_start..].lines().next()?;
        // `open /a/b: permission denied`
        let before_colon = || output[line_start..at].rsplit_once(": ")?.0.rsplit(' ').next();
        // Rust programs put the path some lines above the cause.
        let above = || output[..line_start].lines().rev().take(3).find_map(last_quoted);
        last_quoted(line).or_else(before_colon).or_else(above)
    })
}

fn last_quoted(line: &str) -> Option<&str> {
    let mut pieces = line.rsplit(['\'', '"', '`', '‘', '’']);
    let quoted = pieces.nth(1)?;
    pieces.next().map(|_| quoted).filter(|quoted| !quoted.is_empty())
}
