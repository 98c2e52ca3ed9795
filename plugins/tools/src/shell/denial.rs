//! Telling from a command's output which path the sandbox refused it.
//!
//! The kernel does not report denials, so the output only nominates paths. The policy decides.

use std::path::PathBuf;
use std::sync::Arc;

use kernel::world::{Access, Mode, Policy};
use kernel::{ToolContext, World};
use services::{Sandbox, ShellResult};

/// Without their first letter, which programs write in either case.
const REFUSALS: [&str; 3] = ["ermission denied", "peration not permitted", "ead-only file system"];

const MAX_CANDIDATES: usize = 8;

/// What is needed to explain one command's denials.
pub(super) struct Denials {
    pub(super) world: Arc<dyn World>,
    pub(super) sandbox: Arc<dyn Sandbox>,
    pub(super) cx: ToolContext,
    pub(super) policy: Policy,
    pub(super) cwd: PathBuf,
    pub(super) command: String,
}

impl Denials {
    /// The marker and the way out, if the sandbox refused something.
    pub(super) async fn notes(&self, result: &mut ShellResult) -> Vec<String> {
        let Some((path, access)) = self.find(result).await else { return Vec::new() };
        result.denied = Some(path.clone());
        let marker = format!("[sandbox: file access denied under {} mode]", self.policy.mode);
        vec![marker, self.sandbox.denied(&self.cx, &path, access)]
    }

    async fn find(&self, result: &ShellResult) -> Option<(PathBuf, Access)> {
        if self.policy.mode == Mode::DangerFullAccess {
            return None;
        }
        // Otherwise stdout is content, such as a log that mentions a refusal.
        let has_errors = result.exit_code != Some(0) || self.command.contains("2>&1");
        let stdout = if has_errors { &result.stdout.text } else { "" };
        let named: Vec<_> =
            refused(&result.stderr.text).chain(refused(stdout)).take(MAX_CANDIDATES).collect();
        for path in named.into_iter().map(|name| self.folder().join(name)) {
            if !self.world.may_read(&self.policy, &path).await {
                return Some((path, Access::Read));
            }
            if !self.world.may_write(&self.policy, &path).await {
                return Some((path, Access::Write));
            }
        }
        None
    }

    /// Where the command's relative paths start, after a `cd` that opens it.
    fn folder(&self) -> PathBuf {
        let first =
            self.command.split([';', '&', '\n']).next().and_then(shlex::split).unwrap_or_default();
        match &first[..] {
            [cd, home] if cd == "cd" && home.starts_with('~') => {
                self.cx.agent.resolve(home.as_ref())
            }
            [cd, folder] if cd == "cd" => self.cwd.join(folder),
            _ => self.cwd.clone(),
        }
    }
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
