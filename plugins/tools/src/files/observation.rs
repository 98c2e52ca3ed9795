//! Read before edit: a file is changed only if the model has seen what it holds now.
//!
//! Versions are hashes of content, so a `touch` or a checkout that restores the same bytes is no
//! change. The records are session state, and outlive compaction and resume.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use kernel::points::{AroundExecute, NextExecute};
use kernel::world::Content;
use kernel::{Agent, Context, Effect, NoConfig, Output, Plugin, Result, ToolContext};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::access::{Files, cannot};
use super::cat;
use super::change::{BeforeChange, Changed, Extent};
use super::read::Page;

const SPACE: &str = "fs-seen";
/// Every checkpoint holds the records. A file that has lost its own must be read again.
const MAX_RECORDS: usize = 1000;
/// Past this many gaps in a record, the last ones are joined.
const MAX_GAPS: usize = 16;
const EVERY_LINE: (u64, u64) = (1, u32::MAX as u64);

pub struct ObservationPolicy;

impl Plugin for ObservationPolicy {
    const NAME: &str = "fs-observation-policy";
    const NEEDS: &[&str] = super::NEEDS;
    type Config = NoConfig;

    async fn apply(&self, ctx: &Context, _: NoConfig) -> Result<()> {
        let witness = Arc::new(Witness(Files::new(ctx)?));
        ctx.on::<dyn AroundExecute>(witness.clone());
        ctx.register::<dyn BeforeChange>(witness);
        Ok(())
    }
}

/// What the model knows of one file.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Seen {
    version: String,
    /// The first and last line of each stretch that it has not been shown in full.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    gaps: Vec<(u64, u64)>,
}

impl Seen {
    fn all_of(bytes: &[u8]) -> Self {
        Self { version: version(blake3::hash(bytes)), gaps: Vec::new() }
    }

    fn recall(agent: &Agent, path: &Path) -> Option<Self> {
        agent.recall(SPACE, &path.to_string_lossy())
    }

    fn remember(self, agent: &Agent, path: &Path) -> Result<()> {
        if Self::recall(agent, path).as_ref() == Some(&self) {
            return Ok(());
        }
        let key = path.to_string_lossy();
        if let Some(oldest) = Recency::touch(agent, &key) {
            agent.remember(SPACE, &oldest, &())?;
        }
        agent.remember(SPACE, &key, &self)
    }

    fn fill(&mut self, (first, last): (u64, u64)) {
        let around =
            |&(start, end): &(u64, u64)| [(start, end.min(first - 1)), (start.max(last + 1), end)];
        self.gaps = self.gaps.iter().flat_map(around).filter(|(start, end)| start <= end).collect();
        if let Some([.., (_, end)]) = self.gaps.get(MAX_GAPS..) {
            self.gaps[MAX_GAPS - 1].1 = *end;
            self.gaps.truncate(MAX_GAPS);
        }
    }
}

/// The files that have a record, oldest first. A resumed session starts with them in name order.
#[derive(Default)]
struct Recency(Mutex<VecDeque<String>>);

impl Recency {
    /// Returns the file whose record has to make room.
    fn touch(agent: &Agent, key: &str) -> Option<String> {
        let recency = agent.local::<Self>();
        let mut files = recency.0.lock();
        if files.is_empty() {
            agent.state(|state| {
                files.extend(state.values.get(SPACE).into_iter().flat_map(|it| it.keys().cloned()));
            });
        }
        files.retain(|file| file != key);
        files.push_back(key.into());
        if files.len() > MAX_RECORDS { files.pop_front() } else { None }
    }
}

/// 128 bits are plenty, and keep the log small.
fn version(hash: blake3::Hash) -> String {
    hash.to_hex()[..32].to_owned()
}

struct Witness(Files);

#[async_trait]
impl AroundExecute for Witness {
    async fn execute(&self, cx: &ToolContext, next: NextExecute<'_>) -> Result<Output> {
        let output = next.run(cx).await?;
        if let Some(page) = output.value::<Page>() {
            note_page(&cx.agent, page)?;
        } else if let Some(changed) = output.value::<Changed>() {
            note_change(&cx.agent, changed)?;
        } else if let Effect::Shell { command, workdir } = &cx.call.effect {
            for file in cat::shown(&self.0, &cx.agent, command, workdir.as_deref(), &output).await {
                Seen::all_of(&file.bytes).remember(&cx.agent, &file.path)?;
            }
        }
        Ok(output)
    }
}

fn note_page(agent: &Agent, page: &Page) -> Result<()> {
    let (Some((path, hash)), Some(total)) = (&page.version, page.total_lines) else {
        return Ok(());
    };
    let version = version(*hash);
    let mut seen = Seen::recall(agent, path)
        .filter(|seen| seen.version == version)
        .unwrap_or(Seen { version, gaps: vec![EVERY_LINE] });
    seen.fill((total + 1, EVERY_LINE.1));
    for run in page.lines.split(|line| line.is_cut) {
        if let (Some(first), Some(last)) = (run.first(), run.last()) {
            seen.fill((first.number, last.number));
        }
    }
    seen.remember(agent, path)
}

fn note_change(agent: &Agent, changed: &Changed) -> Result<()> {
    let mut seen = Seen::all_of(&changed.after);
    let knew_all =
        || Seen::recall(agent, &changed.resolved).is_some_and(|seen| seen.gaps.is_empty());
    // An edit moves lines, so which of them were seen is no longer known.
    if changed.extent == Extent::Part && !knew_all() {
        seen.gaps.push(EVERY_LINE);
    }
    seen.remember(agent, &changed.resolved)
}

impl BeforeChange for Witness {
    fn check(&self, agent: &Agent, current: &Content, extent: Extent) -> Result<()> {
        let Content { path, bytes, .. } = current;
        if bytes.is_empty() {
            return Ok(());
        }
        let Some(seen) = Seen::recall(agent, path) else {
            let unread = cannot("FS_NOT_OBSERVED", "modify", path, "file has not been read");
            return Err(unread.hint("Read it, then try again."));
        };
        if seen.version != version(blake3::hash(bytes)) {
            let verb = if extent == Extent::Part { "edit" } else { "write" };
            let stale = cannot("FS_STALE_VERSION", verb, path, "file changed since it was read");
            return Err(stale.hint("Read it again, then try again."));
        }
        match seen.gaps.first() {
            Some((line, _)) if extent == Extent::Whole => {
                Err(cannot("FS_NOT_OBSERVED", "modify", path, "file has not been read in full").hint(format!(
                    "Use edit, or read on from offset={line}. Truncated lines count only if `cat` shows the whole file."
                )))
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_stays_small_and_never_forgets_a_gap() {
        let mut seen = Seen { version: String::new(), gaps: vec![(1, 200)] };
        (1..=100).for_each(|half| seen.fill((half * 2, half * 2)));
        assert!(seen.gaps.len() <= MAX_GAPS);
        for unseen in (1..200).step_by(2) {
            assert!(seen.gaps.iter().any(|(start, end)| (*start..=*end).contains(&unseen)));
        }
        seen.fill((1, 200));
        assert_eq!(seen.gaps, []);
    }
}
