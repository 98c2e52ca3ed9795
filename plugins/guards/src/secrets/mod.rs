//! `secrets`: masks known secrets and recognisable tokens before they are logged or sent.
//!
//! It stops accidents, not a command that encodes a secret on purpose. The row needs no service,
//! so that no reload of another can take it away or make it forget.

mod fields;
mod known;
mod mask;
mod pem;
mod shapes;
mod sources;
mod words;

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use kernel::message::UserMessage;
use kernel::points::{
    Guard, PostExecute, PreStep, Redact, Review, SessionStart, Start, StepDecision,
};
use kernel::{
    Agent, Context, Effect, Fault, NoConfig, Output, Plugin, Result, ToolContext, async_trait,
};
use parking_lot::Mutex;
use services::Masks;

use self::known::Known;
use self::mask::{Mask, Minter};
use self::sources::Sources;

/// How much of a job's output is kept, to recognise a token that the next read completes.
const SEAM_BYTES: usize = 512;

pub(crate) struct SecretsPlugin;

impl Plugin for SecretsPlugin {
    const NAME: &str = "secrets";
    type Config = NoConfig;

    async fn apply(&self, ctx: &Context, _: NoConfig) -> Result<()> {
        let secrets = Arc::new(Secrets {
            known: Mutex::default(),
            minter: Minter::new(ctx.service().ok()),
            sources: Sources::default(),
        });
        ctx.on::<dyn Redact>(secrets.clone());
        ctx.on::<dyn SessionStart>(secrets.clone());
        ctx.on::<dyn PreStep>(secrets.clone());
        ctx.on::<dyn Guard>(secrets.clone());
        ctx.on::<dyn PostExecute>(secrets.clone());
        ctx.provide::<dyn Masks>(secrets)
    }
}

struct Secrets {
    known: Mutex<Known>,
    minter: Minter,
    sources: Sources,
}

/// A secret in a text. Its range lies on the edges of characters.
struct Found {
    range: Range<usize>,
    /// What it is: a variable's name, or a kind of token.
    label: Cow<'static, str>,
}

impl Secrets {
    /// In order, and apart from each other and from any mask.
    fn find(&self, text: &str) -> Vec<Found> {
        let mut found = self.known.lock().find(text);
        shapes::find(text, &mut found);
        if found.is_empty() {
            return found;
        }
        let masks: Vec<_> = mask::find(text).map(|mask| mask.range).collect();
        found.retain(|Found { range, .. }| {
            let next = masks.partition_point(|mask| mask.end <= range.start);
            masks.get(next).is_none_or(|mask| mask.start >= range.end)
        });
        // The sort is stable, so a known name wins over a kind, and a kind over a guess.
        found.sort_by_key(|found| (found.range.start, std::cmp::Reverse(found.range.end)));
        found.dedup_by(|later, first| {
            let overlaps = later.range.start < first.range.end;
            if overlaps {
                first.range.end = first.range.end.max(later.range.end);
            }
            overlaps
        });
        found
    }

    async fn refresh(&self, agent: &Agent) {
        self.learn(&self.sources.fresh(agent).await);
    }

    fn learn(&self, secrets: &[sources::Secret]) {
        let mut known = self.known.lock();
        secrets.iter().for_each(|(name, value)| known.learn(name, value));
    }

    /// Learns a token that began in a job's last output and ends in this one.
    fn join_reads(&self, cx: &ToolContext, output: &Output) {
        #[derive(Default)]
        struct Tails(Mutex<HashMap<String, String>>);

        let Some(job) = cx.call.arguments["job_id"].as_str() else { return };
        let read = output.to_json();
        let Some(text) = read["text"].as_str() else { return };
        let tails = cx.agent.local::<Tails>();
        let tail = tails.0.lock().remove(job).unwrap_or_default();
        let joined = tail.clone() + text;
        for Found { range, label } in self.find(&joined) {
            if range.start < tail.len() && tail.len() < range.end {
                let label = label.trim_start_matches(known::PART);
                self.known.lock().learn(label, &joined[range.clone()]);
                self.known.lock().learn(label, &joined[tail.len()..range.end]);
            }
        }
        let line = joined.rsplit('\n').next().unwrap_or_default();
        let line = &line[line.ceil_char_boundary(line.len().saturating_sub(SEAM_BYTES))..];
        if !line.is_empty() {
            tails.0.lock().insert(job.into(), line.into());
        }
    }
}

fn splice<'a>(text: &str, edits: impl IntoIterator<Item = (Range<usize>, Cow<'a, str>)>) -> String {
    let (mut spliced, mut copied) = (String::with_capacity(text.len()), 0);
    for (range, replacement) in edits {
        spliced.extend([&text[copied..range.start], &replacement]);
        copied = range.end;
    }
    spliced + &text[copied..]
}

impl Redact for Secrets {
    fn redact(&self, text: &str) -> Option<String> {
        let found = self.find(text);
        let masked = |Found { range, label }: &Found| {
            (range.clone(), self.minter.mask(label, &text[range.clone()]).into())
        };
        (!found.is_empty()).then(|| splice(text, found.iter().map(masked)))
    }
}

impl Masks for Secrets {
    fn restore(&self, text: String, path: &Path, current: &[u8]) -> Result<String> {
        let masks: Vec<Mask<'_>> = mask::find(&text).collect();
        if masks.is_empty() {
            return Ok(text);
        }
        let current = String::from_utf8_lossy(current);
        let found = self.find(&current);
        let own: HashMap<String, &Found> =
            found.iter().map(|it| (self.minter.id(&current[it.range.clone()]), it)).collect();
        let mut edits = Vec::new();
        for Mask { range, label, id } in masks {
            let mask = &text[range.clone()];
            if let Some(secret) = own.get(id) {
                let value = &current[secret.range.clone()];
                // The edit may take away the name that gave it away.
                self.known.lock().learn(&secret.label, value);
                edits.push((range, value.into()));
            } else if current.contains(mask) {
                // The file talks about masks.
            } else if self.minter.has_issued(id) || found.iter().any(|it| it.label == label) {
                let message = format!(
                    "{mask} stands for a secret that is not in \"{}\", so nothing was written",
                    path.display()
                );
                return Err(Fault::new("SECRET_MASK", message).hint(
                    "A secret is never copied between files. Have the code read it from the \
                     environment, or leave a placeholder for the user. If it is in this file, \
                     read the file again and copy its mask exactly.",
                ));
            }
        }
        Ok(splice(&text, edits))
    }

    fn is_in(&self, text: &str) -> bool {
        mask::find(text).any(|mask| self.minter.has_issued(mask.id))
    }
}

impl Guard for Secrets {
    /// What a command does with a mask cannot be known, and is never what was meant.
    fn check(&self, cx: &ToolContext) -> Result<()> {
        let text = match &cx.call.effect {
            Effect::Shell { command, .. } => Cow::from(command),
            Effect::Unknown => cx.call.arguments.to_string().into(),
            Effect::Read | Effect::Session | Effect::Write { .. } => return Ok(()),
        };
        let Some(mask) = mask::find(&text).find(|mask| self.minter.has_issued(mask.id)) else {
            return Ok(());
        };
        let mask = &text[mask.range];
        Err(Fault::new("SECRET_MASK", format!("{mask} is a mask, not the secret; nothing was run"))
            .hint(
                "Let the command read the secret where it is kept, as with `. ./.env`, and change \
                 a file around it by naming only the other text.",
            ))
    }
}

#[async_trait]
impl SessionStart for Secrets {
    async fn started(&self, agent: &Agent, _: Start) -> Result<()> {
        self.refresh(agent).await;
        Ok(())
    }
}

#[async_trait]
impl PreStep for Secrets {
    async fn decide(&self, agent: &Agent, incoming: &[UserMessage]) -> Result<StepDecision> {
        if !incoming.is_empty() {
            self.refresh(agent).await;
        }
        Ok(StepDecision::Enter)
    }
}

#[async_trait]
impl PostExecute for Secrets {
    /// The call that makes a secret may be the one that prints it.
    async fn review(&self, cx: &ToolContext, output: &mut Output) -> Result<Review> {
        self.refresh(&cx.agent).await;
        self.learn(&sources::named_by(cx).await.unwrap_or_default());
        self.join_reads(cx, output);
        Ok(Review::Accept)
    }
}

#[cfg(test)]
mod tests;
