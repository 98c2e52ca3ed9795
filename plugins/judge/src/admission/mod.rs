//! Row `log-admission`: a long log reaches the model as the lines that explain its outcome.
//!
//! `reports::log` chooses the lines. This decides whether to use it, saves the original, and keeps
//! the ledger. Whenever a step of that fails, the output is shown as if the row were off.

mod asked;
mod refine;

use std::path::PathBuf;
use std::sync::Arc;

use kernel::points::OnResult;
use kernel::{Context, Effect, Output, Plugin, Result, ToolContext, async_trait};
use parking_lot::Mutex;
use reports::log::Excerpt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use services::{Admission, Capture, Offer, Window};

use crate::ledger::{Fact, new_id, record};
use crate::switch::judge;

const ROW: &str = "log-admission";
/// Left for the line that names the original, and for the exit status.
const FOOTER_BYTES: usize = 200;
/// The originals whose reading is still noticed.
const MAX_ORIGINALS: usize = 256;

pub(crate) struct AdmissionPlugin;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    /// Shorter output is left alone.
    min_bytes: u64,
    /// What a log is cut to. Reports of failures may take half as much again.
    max_bytes: usize,
    /// Whether a judge, if one is on, may drop blocks that are kept only because there is room.
    judged: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self { min_bytes: 4096, max_bytes: 8000, judged: true }
    }
}

impl Plugin for AdmissionPlugin {
    const NAME: &str = ROW;
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        let gate = Arc::new(Gate { config, unread: Mutex::default() });
        ctx.on::<dyn OnResult>(gate.clone());
        ctx.provide::<dyn Admission>(gate)
    }
}

struct Gate {
    config: Config,
    unread: Mutex<Vec<Original>>,
}

struct Original {
    /// Of its reduction in the ledger.
    id: String,
    /// Random, so a call that holds it means this file, from whatever folder.
    file_name: String,
}

#[async_trait]
impl Admission for Gate {
    fn least_bytes(&self) -> u64 {
        self.config.min_bytes
    }

    async fn admit(&self, cx: &ToolContext, offer: Offer<'_>) -> Vec<Option<String>> {
        let request = asked::request(&cx.agent);
        if offer.command.is_some_and(asked::shows_content) || asked::wants_it_whole(&request) {
            return Vec::new();
        }
        let budget = Window::bound(&cx.agent, self.config.max_bytes);
        // A stream that is short beside the other is shown whole. The rest share what is left.
        let is_short = |bytes: u64| bytes < self.config.min_bytes.min(budget as u64) / 4;
        let sizes = offer.streams.iter().map(|stream| stream.total());
        let mut left = budget
            - sizes.clone().filter(|it| is_short(*it)).sum::<u64>().min(budget as u64) as usize;
        let mut long_streams = sizes.filter(|bytes| !is_short(*bytes)).count();

        let mut streams: Vec<_> = offer.streams.into_iter().enumerate().collect();
        let mut texts = vec![None; streams.len()];
        streams.retain(|(_, stream)| !is_short(stream.total()));
        streams.sort_by_key(|(_, stream)| stream.total());
        for (at, stream) in streams {
            let share = (left / long_streams).saturating_sub(FOOTER_BYTES);
            if let Some(mut excerpt) = excerpt(stream, share, offer.command, offer.has_failed) {
                let mut id = None;
                if let Some(judge) = judge(&cx.agent, self.config.judged) {
                    id = refine::refine(&*judge, cx, &request, offer.command, &mut excerpt).await;
                }
                texts[at] = self.publish(cx, id.unwrap_or_else(new_id), stream, &excerpt);
            }
            let shown = texts[at].as_ref().map_or(stream.total() as usize, String::len);
            left -= shown.min(left / long_streams);
            long_streams -= 1;
        }
        texts
    }
}

/// `None` unless it is a log, and enough of it would go to be worth a `read` for the rest.
fn excerpt(
    stream: &mut Capture,
    budget: usize,
    command: Option<&str>,
    has_failed: bool,
) -> Option<Excerpt> {
    let (bytes, is_cut) = (stream.total(), stream.is_truncated());
    let log = stream.log()?;
    // A pipe or a script may hide a failure's exit code, and a cut must not hide its report too.
    let hides_failure = is_cut && command.is_some() && log.reports_failure();
    // What a program printed before it failed on its other stream is still its answer.
    let explains = has_failed && (is_cut || log.reports_failure());
    let is_log = (explains || hides_failure || log.is_routine()) && !log.is_content();
    let excerpt = is_log.then(|| log.excerpt(budget, has_failed || hides_failure))?;
    let after = (excerpt.to_string().len() + FOOTER_BYTES) as u64;
    (is_cut || after <= bytes - bytes / 8).then_some(excerpt)
}

impl Gate {
    fn publish(
        &self,
        cx: &ToolContext,
        id: String,
        stream: &mut Capture,
        excerpt: &Excerpt,
    ) -> Option<String> {
        let bytes_before = stream.total();
        let file = stream.save()?;
        let path = PathBuf::from(file.path());
        let text = match file.cut_at() {
            None => format!("{excerpt}[full output: {}]", path.display()),
            Some(kept) => format!("{excerpt}[first {kept} bytes: {}]", path.display()),
        };
        let file_name = path.file_name()?.to_string_lossy().into_owned();
        let (feature, bytes_after) = (ROW.into(), text.len() as u64);
        let reduction =
            Fact::Reduction { feature, bytes_before, bytes_after, original: Some(path) };
        record(&cx.agent, &id, reduction).ok()?;
        let mut unread = self.unread.lock();
        if unread.len() == MAX_ORIGINALS {
            unread.remove(0);
        }
        unread.push(Original { id, file_name });
        Some(text)
    }
}

#[async_trait]
impl OnResult for Gate {
    async fn observe(&self, cx: &ToolContext, output: &Output) -> Result<()> {
        let can_read = matches!(cx.call.effect, Effect::Read | Effect::Shell { .. });
        let arguments =
            cx.call.arguments.as_object().filter(|_| can_read && output.error.is_none());
        let is_named = |original: &mut Original| {
            let mut texts = arguments.into_iter().flatten().filter_map(|(_, value)| value.as_str());
            texts.any(|text| text.contains(&original.file_name))
        };
        let read: Vec<Original> = self.unread.lock().extract_if(.., is_named).collect();
        read.iter().try_for_each(|original| record(&cx.agent, &original.id, Fact::ReadBack))
    }
}
