//! `grep` and `glob`. The world searches; this decides how much of it the model is shown.

use std::fmt::Write;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use kernel::world::{Access, Found, Match, Outcome, Search, WorldError};
use kernel::{Context, Effect, Fault, Output, Plugin, Result, Tool, ToolContext, World, need};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use services::{FileRanker, Sandbox, Spill};

use super::access::{Files, cannot};
use super::nonzero;

/// The most results that are kept for the spill file. The rest are only counted.
const MAX_KEPT: usize = 10_000;
/// The most paths that are kept when they are to be ranked. It bounds memory.
const MAX_RANKED: usize = 250_000;
const MAX_INLINE_BYTES: usize = 40_000;

pub struct SearchTools;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    /// Paths that `glob` shows.
    glob_max_results: NonZeroUsize,
    /// Lines that `grep` shows.
    grep_max_matches: NonZeroUsize,
    /// How long one search may take.
    timeout_ms: NonZeroU64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            glob_max_results: nonzero!(100),
            grep_max_matches: nonzero!(250),
            timeout_ms: nonzero!(30_000),
        }
    }
}

impl Plugin for SearchTools {
    const NAME: &str = "tool-fs-search";
    const NEEDS: &[&str] = &[need::<dyn World>(), need::<dyn Sandbox>(), need::<dyn Spill>()];
    type Config = Settings;

    async fn apply(&self, ctx: &Context, settings: Settings) -> Result<()> {
        let searcher =
            Arc::new(Searcher { files: Files::new(ctx)?, spill: ctx.service()?, settings });
        ctx.tool(Grep(searcher.clone()))?;
        ctx.tool(Glob(searcher))
    }
}

struct Grep(Arc<Searcher>);

#[derive(Deserialize, JsonSchema)]
struct GrepArgs {
    pattern: String,
    /// File or folder to search.
    path: Option<PathBuf>,
    /// Only files that match this glob.
    include: Option<String>,
}

#[derive(Serialize)]
struct Matches {
    matches: Vec<Match>,
}

impl Tool for Grep {
    const NAME: &str = "grep";
    const DESCRIPTION: &str = "Search file contents with a ripgrep regex.";
    type Args = GrepArgs;

    fn effect(&self, _: &GrepArgs) -> Effect {
        Effect::Read
    }

    async fn call(&self, cx: &ToolContext, args: GrepArgs) -> Result<Output> {
        let Self(searcher) = self;
        let Files { world, sandbox } = &searcher.files;
        let (policy, root) = (sandbox.policy(&cx.agent), root(cx, args.path));
        let include = args
            .include
            .filter(|glob| !glob.is_empty())
            .map(|glob| as_one_glob(glob, root.strip_prefix(cx.agent.cwd()).ok()));
        let search = Search { include, ..new_search(cx, root, args.pattern) };
        let mut found = searcher.run(cx, &search, world.grep(&policy, search.clone())).await?;
        found.items.iter_mut().for_each(|found| make_relative(cx, &mut found.path));

        let list = || searcher.list(&found, searcher.settings.grep_max_matches, write_match);
        let text = match found.total {
            0 => "No matches found".to_owned(),
            1 => format!("Found 1 match\n{}", list()),
            total => format!("Found {total} matches\n{}", list()),
        };
        Ok(Output::text(text).with_value(Matches { matches: found.items }))
    }
}

fn write_match(text: &mut String, found: &Match, previous: Option<&Match>) {
    if previous.is_none_or(|previous| previous.path != found.path) {
        let _ = writeln!(text, "\n{}", found.path.display());
    }
    let _ = writeln!(text, "Line {}: {}", found.line_number, found.line);
}

struct Glob(Arc<Searcher>);

#[derive(Deserialize, JsonSchema)]
struct GlobArgs {
    /// Without a / it matches at any depth.
    pattern: String,
    /// Folder to search.
    path: Option<PathBuf>,
}

#[derive(Serialize)]
struct Paths {
    root: PathBuf,
    paths: Vec<PathBuf>,
}

impl Tool for Glob {
    const NAME: &str = "glob";
    const DESCRIPTION: &str = "Find files by name, newest first.";
    type Args = GlobArgs;

    fn effect(&self, _: &GlobArgs) -> Effect {
        Effect::Read
    }

    async fn call(&self, cx: &ToolContext, args: GlobArgs) -> Result<Output> {
        let Self(searcher) = self;
        let Files { world, sandbox } = &searcher.files;
        let (policy, root) = (sandbox.policy(&cx.agent), root(cx, args.path));
        if !root.join(&args.pattern).starts_with(&root) || args.pattern.starts_with("../") {
            return Err(cannot(
                "SEARCH_INVALID_PATTERN",
                "search",
                &root,
                "the pattern leads outside it",
            )
            .hint("Give the folder as `path`, and a pattern relative to it."));
        }
        // A script gets every path, in an order that does not depend on the conversation.
        let ranker = cx.agent.kernel().service::<dyn FileRanker>().ok();
        let ranker = ranker.filter(|_| cx.call.parent.is_none());
        let limit = if ranker.is_some() { MAX_RANKED } else { MAX_KEPT };
        let search = Search { limit, ..new_search(cx, root, args.pattern) };
        let mut found = searcher.run(cx, &search, world.glob(&policy, search.clone())).await?;
        found.items.iter_mut().for_each(|path| make_relative(cx, path));
        let mut is_ranked = false;
        if let Some(ranker) = ranker {
            let ranking = ranker.rank(&cx.agent, &search.pattern, &mut found.items);
            is_ranked = cx.cancel.run_until_cancelled(ranking).await.unwrap_or_default();
        }

        let mut text = match found.total {
            0 => "No files found".to_owned(),
            _ => searcher.list(&found, searcher.settings.glob_max_results, |text, path, _| {
                text.extend([&path.to_string_lossy(), "\n"]);
            }),
        };
        if is_ranked {
            let which = match found.items.len() {
                kept if kept < found.total => format!("The newest {kept} are ranked"),
                _ => "Ranked".to_owned(),
            };
            text.insert_str(
                0,
                &format!("({which} by relevance to the task, then newest first.)\n"),
            );
        }
        Ok(Output::text(text).with_value(Paths { root: search.root, paths: found.items }))
    }
}

struct Searcher {
    files: Files,
    spill: Arc<dyn Spill>,
    settings: Settings,
}

impl Searcher {
    async fn run<T>(
        &self,
        cx: &ToolContext,
        search: &Search,
        work: impl Future<Output = Outcome<T>>,
    ) -> Result<T> {
        // Dropping the future would leave the search's threads running.
        let _stop = search.cancel.drop_guard_ref();
        let limit = self.settings.timeout_ms.get();
        let outcome =
            tokio::time::timeout(Duration::from_millis(limit), work).await.map_err(|_| {
                Fault::new("TOOL_TIMEOUT", format!("the search timed out after {limit}ms"))
                    .hint("Narrow `path`.")
            })?;
        outcome.map_err(|error| match error {
            WorldError::InvalidPattern(_) => {
                Fault::new("SEARCH_INVALID_PATTERN", error.to_string())
            }
            WorldError::Cancelled => cannot("SEARCH_ABORTED", "search", &search.root, error),
            WorldError::NotFound | WorldError::NotAFile { .. } | WorldError::Io(_) => {
                cannot("SEARCH_FAILED", "search", &search.root, error)
            }
            WorldError::Denied { .. } | WorldError::Unavailable(_) => {
                self.files.fault(cx, Access::Read, &search.root, error)
            }
        })
    }

    /// The first results, and where to find the rest. `write` is also given the item before.
    fn list<T>(
        &self,
        found: &Found<T>,
        most: NonZeroUsize,
        write: impl Fn(&mut String, &T, Option<&T>),
    ) -> String {
        let (mut text, mut previous) = (String::new(), None);
        let (mut shown, mut shown_bytes) = (0, 0);
        for item in &found.items {
            write(&mut text, item, previous.replace(item));
            if shown < most.get() && text.len() <= MAX_INLINE_BYTES {
                (shown, shown_bytes) = (shown + 1, text.len());
            }
        }
        if shown == found.total {
            text.pop();
            return text;
        }
        let rest = match self.spill.create() {
            Ok(mut file) => {
                file.write(text.as_bytes());
                let is_whole = found.items.len() == found.total && file.cut_at().is_none();
                let which = if is_whole { "Full list" } else { "A longer, still partial list" };
                format!("{which}: {}", file.path().display())
            }
            Err(fault) => format!("The rest could not be saved: {fault}"),
        };
        format!("{}\n(Showing {shown} of {}. {rest})", &text[..shown_bytes], found.total)
    }
}

fn root(cx: &ToolContext, path: Option<PathBuf>) -> PathBuf {
    cx.agent.resolve(&path.unwrap_or_default())
}

fn new_search(cx: &ToolContext, root: PathBuf, pattern: String) -> Search {
    Search { pattern, root, include: None, limit: MAX_KEPT, cancel: cx.cancel.child_token() }
}

fn make_relative(cx: &ToolContext, path: &mut PathBuf) {
    if let Ok(relative) = path.strip_prefix(cx.agent.cwd()) {
        *path = relative.to_owned();
    }
}

/// Models also write `*.js,*.ts`, and repeat the folder that they search, as in `src/**/*.js`.
fn as_one_glob(include: String, folder: Option<&Path>) -> String {
    let globs = if include.contains(['{', '[']) {
        vec![&*include]
    } else {
        include.split(',').map(str::trim).collect()
    };
    let within =
        |glob| Path::new(glob).strip_prefix(folder?).ok()?.to_str().filter(|rest| !rest.is_empty());
    match globs.into_iter().map(|glob| within(glob).unwrap_or(glob)).collect::<Vec<_>>()[..] {
        [one] => one.into(),
        ref several => format!("{{{}}}", several.join(",")),
    }
}
