//! `instruction-guidance`: each call that can change something, against the user's words and the
//! instruction files. A rule catches plain prohibitions, and a judge looks at the rest.

use std::sync::Arc;

use kernel::message::UserMessage;
use kernel::points::{Decision, OnResult, PreExecute};
use kernel::{
    Agent, Context, Effect, Fault, Output, Plugin, Result, Terms, Tool, ToolContext, async_trait,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use services::{CheckTool, Inquiry, Judge, Question, Snapshots};

use super::reminders::{Reminder, Reminders, Told};
use super::rulebook::{Deed, Rulebook};
use super::{LIKELY, adopt};
use crate::evidence::{self, excerpt, listed};
use crate::{ledger, switch};

const NAME: &str = "instruction-guidance";
const MAX_PARAGRAPHS: usize = 200;
const MAX_CALL_BYTES: usize = 4096;
const MAX_SUBJECT_BYTES: usize = 200;
const QUESTION: &str = "Does `call`, with what it does to `paths`, break this instruction? A step \
    towards following it does not, nor does what the user has since asked for in `request`.";

pub(super) struct InstructionGuidance;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Config {
    /// Whether the judge is asked about what the rule cannot read.
    judged: bool,
    level: Level,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Level {
    /// The call runs, and the model is reminded.
    Advise,
    /// The call waits for approval.
    Ask,
}

impl Default for Config {
    fn default() -> Self {
        Self { judged: true, level: Level::Advise }
    }
}

impl Plugin for InstructionGuidance {
    const NAME: &str = NAME;
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        let guide = Arc::new(Guide { config, reminders: Reminders::open(ctx, NAME) });
        if guide.config.level == Level::Ask {
            // The judge keeps its own deadline, and its faults never get this far.
            ctx.on_terms::<dyn PreExecute>(Terms::SAFETY.without_deadline(), guide.clone());
        }
        ctx.on::<dyn OnResult>(guide);
        Ok(())
    }
}

struct Guide {
    config: Config,
    reminders: Arc<Reminders>,
}

/// The harness's own checks are not the model's doing.
fn is_watched(ToolContext { call, .. }: &ToolContext) -> bool {
    call.effect.is_external() && !(call.parent.is_some() && call.name == CheckTool::NAME)
}

#[async_trait]
impl PreExecute for Guide {
    async fn decide(&self, cx: &ToolContext) -> Result<Decision> {
        if !is_watched(cx) {
            return Ok(Decision::Allow);
        }
        let (agent, book) = (&cx.agent, Rulebook::of(&cx.agent).await);
        let deed = Deed::foreseen(agent, &cx.call);
        let (id, quotes) = match book.broken_by(&deed).into_iter().next() {
            Some((quote, _)) => (ledger::new_id(), vec![quote]),
            None => {
                let Some(judge) = switch::judge(agent, self.config.judged) else {
                    return Ok(Decision::Allow);
                };
                let quotes = applicable(&book, &deed, |_| true);
                match conflicts(judge, cx.clone(), deed, quotes).await {
                    Some(Reminder { id, quotes, .. }) => (id, quotes),
                    None => return Ok(Decision::Allow),
                }
            }
        };
        let Some(quote) = quotes.first() else {
            return adopt(agent, &id, false, "no conflict").map(|()| Decision::Allow);
        };
        adopt(agent, &id, true, "asked for approval")?;
        // Whoever approves it knows, so no reminder follows.
        Told::of(agent, NAME).add(agent, NAME, &quotes[..1])?;
        let concern = Fault::new("AGAINST_INSTRUCTIONS", format!("this call goes against {quote}"));
        Ok(Decision::Ask(concern.hint("Find a way that keeps to it, or tell the user why not.")))
    }
}

#[async_trait]
impl OnResult for Guide {
    async fn observe(&self, cx: &ToolContext, output: &Output) -> Result<()> {
        if !is_watched(cx) || output.was_denied {
            return Ok(());
        }
        let (agent, book) = (&cx.agent, Rulebook::of(&cx.agent).await);
        let judge = switch::judge(agent, self.config.judged);
        if judge.is_none() && !book.has_bans() {
            return Ok(());
        }
        let deed = done(cx, output, Deed::foreseen(agent, &cx.call))?;
        remind_by_rule(agent, book.broken_by(&deed))?;
        // At `ask` the judge has seen the call, and only what it changed unannounced is new.
        let is_new = self.config.level == Level::Advise
            || deed.changes.iter().any(|change| !deed.named.contains(&change.path));
        let Some(judge) = judge.filter(|_| is_new) else { return Ok(()) };
        let told = Told::of(agent, NAME);
        let quotes = applicable(&book, &deed, |quote| !told.has(quote));
        let work = conflicts(judge, cx.clone(), deed, quotes);
        self.reminders.start(agent, async { Ok(work.await) })
    }
}

/// What the call really changed, where snapshots can tell.
fn done(cx: &ToolContext, output: &Output, mut deed: Deed) -> Result<Deed> {
    if matches!(cx.call.effect, Effect::Write { .. }) {
        deed.changes.retain(|_| output.error.is_none());
        return Ok(deed);
    }
    let Ok(snapshots) = cx.agent.kernel().service::<dyn Snapshots>() else { return Ok(deed) };
    let around = snapshots.around(&cx.agent, &cx.call.id);
    let Some((before, after)) = around else { return Ok(deed) };
    Ok(deed.with_changes(&cx.agent, snapshots.changes(&before, &after)?))
}

fn remind_by_rule(agent: &Agent, broken: Vec<(String, String)>) -> Result<()> {
    for (quote, what) in broken {
        let told = Told::of(agent, NAME);
        if told.has(&quote) {
            continue;
        }
        let what = excerpt(agent, &what, MAX_SUBJECT_BYTES);
        let news = format!(
            "[{NAME}] What your last call did (`{what}`) goes against {quote}. Put it right if \
             you can, and tell the user if you cannot."
        );
        adopt(agent, &ledger::new_id(), true, "reminded of a prohibition, by rule")?;
        told.add(agent, NAME, &[quote])?;
        agent.inject(UserMessage::news(NAME, news))?;
    }
    Ok(())
}

fn applicable(book: &Rulebook, deed: &Deed, is_open: impl Fn(&str) -> bool) -> Vec<String> {
    let paragraphs = book.paragraphs.iter().filter(|it| it.applies_to(deed) && is_open(&it.quote));
    paragraphs.take(MAX_PARAGRAPHS).map(|it| it.quote.clone()).collect()
}

/// Those of `quotes` that the judge thinks the call breaks.
async fn conflicts(
    judge: Arc<dyn Judge>,
    cx: ToolContext,
    deed: Deed,
    quotes: Vec<String>,
) -> Option<Reminder> {
    if quotes.is_empty() {
        return None;
    }
    let ToolContext { agent, call, .. } = &cx;
    let arguments = match &call.effect {
        Effect::Write { path } if evidence::is_private(path) => String::new(),
        _ => excerpt(agent, &call.arguments.to_string(), MAX_CALL_BYTES),
    };
    let state = json!({
        "request": evidence::shown_request(agent, &evidence::requests(agent)),
        "workspace": agent.cwd().to_string_lossy(),
        "call": {"tool": call.name, "arguments": arguments},
        "paths": listed(agent, &deed.changes),
    });
    let questions = quotes.iter().map(|it| Question::YesNo(format!("{QUESTION}\n{it}"))).collect();
    let inquiry = Inquiry { feature: NAME, state, questions, deadline: None };
    let judgment = judge.ask(agent, inquiry).await?;
    let judged = quotes.into_iter().zip(&judgment.opinions);
    let quotes = judged.filter(|(_, it)| it.probability("yes") >= LIKELY).map(|(quote, _)| quote);
    let lead = format!(
        "Your call `{}` may go against this. It is a judge's opinion: put right what needs it.",
        excerpt(agent, &cx.subject(), MAX_SUBJECT_BYTES)
    );
    Some(Reminder { quotes: quotes.collect(), id: judgment.id, lead })
}
