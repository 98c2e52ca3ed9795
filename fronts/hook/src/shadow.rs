//! The agent that shadows a host's session: each of the host's events moves it on.

use std::path::PathBuf;
use std::sync::Arc;

use kernel::message::UserMessage;
use kernel::points::{Approver, Observer};
use kernel::{Agent, AgentOptions, Context, Effect, Event, Hosted, Output, Record, Result};
use parking_lot::Mutex;
use rust_i18n::t;
use services::{Receipt, Verdict};

use crate::calls::{HostApprover, OpenCall};
use crate::dialect::{Answer, Host, Ruling};
use crate::event::HookEvent;

const MAX_OPEN_CALLS: usize = 64;
const RECEIPT_LINES: usize = 3;
const REMEMBERED_TEXTS: usize = 8;

pub(crate) struct Shadow {
    hosted: Hosted,
    host: Option<Host>,
    heard: Arc<Heard>,
    open: Mutex<Vec<Open>>,
    /// The last things that the model was told.
    said: Mutex<Vec<String>>,
}

struct Open {
    key: String,
    /// The host's subagent that made it.
    caller: Option<String>,
    is_external: bool,
    call: OpenCall,
}

/// What plugins have said since the last answer.
#[derive(Default)]
pub struct Heard {
    for_model: Mutex<Vec<String>>,
    for_person: Mutex<Vec<String>>,
    receipt: Mutex<Option<Receipt>>,
}

impl Observer for Heard {
    fn event(&self, _: &Agent, Record { event, .. }: &Record) {
        match event {
            Event::User(said) if !said.message.is_human() => {
                self.for_model.lock().push(said.message.text())
            }
            _ => _ = event.read().map(|receipt| self.receipt.lock().replace(receipt)),
        }
    }

    fn notice(&self, text: &str) {
        self.for_person.lock().push(text.into());
    }
}

impl Shadow {
    /// Goes on with the session that an earlier server kept for `key`, if there is one.
    pub(crate) async fn open(
        ctx: &Context,
        heard: Arc<Heard>,
        cwd: PathBuf,
        key: &str,
        host: Option<Host>,
    ) -> Result<Self> {
        ctx.on::<dyn Approver>(Arc::new(HostApprover));
        let (storage, key) = (ctx.storage()?, format!("hook-{key}"));
        let start = |resume| {
            Hosted::start(ctx.kernel(), AgentOptions { cwd: cwd.clone(), resume, parent: None })
        };
        let hosted = match start(storage.get(&key)?).await {
            Err(fault) if fault.code == "NO_SESSION" => start(None).await?,
            started => started?,
        };
        storage.set(&key, &hosted.agent().id())?;
        Ok(Self { hosted, host, heard, open: Mutex::default(), said: Mutex::default() })
    }

    pub(crate) async fn answer(&self, event: &HookEvent) -> Result<Answer> {
        let mut takes_context = true;
        let ruling = match event.hook_event_name.as_str() {
            "SessionStart" => {
                // The host's model has forgotten what it was told, so standing news is due again.
                if matches!(event.source.as_deref(), Some("compact" | "clear")) {
                    self.hosted.agent().rewrite_history("the host compacted", Vec::new())?;
                }
                self.hosted.catch_up().await?
            }
            "UserPromptSubmit" => {
                // dsh's bridge reports our own feedback as if the user had typed it.
                let prompt = event.prompt.clone().unwrap_or_default();
                let own = self
                    .said
                    .lock()
                    .iter()
                    .fold(prompt.clone(), |rest, said| rest.replace(said, ""));
                if own != prompt && own.trim().is_empty() {
                    return Ok(Answer::default());
                }
                self.abandon(|_| true).await?;
                self.hosted.open_turn(Some(UserMessage::human(own))).await?
            }
            "PostToolUse" | "PostToolUseFailure" => self.after_call(event).await?,
            "Stop" => {
                takes_context = false;
                self.stop(event).await?
            }
            "PreToolUse" => {
                let ruling = self.before_call(event).await?;
                return Ok(Answer {
                    ruling,
                    for_person: take(&self.heard.for_person),
                    ..Answer::default()
                });
            }
            "SubagentStop" => {
                let report = services::Report {
                    id: event.agent_id.clone().unwrap_or_default(),
                    label: event.agent_type.clone().unwrap_or_default(),
                    text: event.last_assistant_message.clone().unwrap_or_default(),
                    ..Default::default()
                };
                return self.hosted.agent().emit(&report).map(|()| Answer::default());
            }
            _ => return Ok(Answer::default()),
        };
        let for_model = if takes_context { take(&self.heard.for_model) } else { Vec::new() };
        let mut said = self.said.lock();
        said.extend(ruling.iter().chain(&for_model).cloned());
        let excess = said.len().saturating_sub(REMEMBERED_TEXTS);
        said.drain(..excess);
        Ok(Answer {
            ruling: ruling.map_or(Ruling::Pass, Ruling::Block),
            for_model,
            for_person: take(&self.heard.for_person),
        })
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.open.lock().iter().any(|open| !open.call.is_over())
    }

    pub(crate) async fn close(&self) -> Result<()> {
        self.abandon(|_| true).await?;
        self.hosted.close().await
    }

    async fn before_call(&self, event: &HookEvent) -> Result<Ruling> {
        let effects = event.effects();
        // Calls with ids may run side by side. Without them, the last one was refused or is over.
        let is_serial = event.tool_use_id.is_none() && effects.iter().any(Effect::is_external);
        let oldest = self.open.lock().iter().rev().nth(MAX_OPEN_CALLS).map(|open| open.key.clone());
        self.abandon(|open| {
            let is_superseded = is_serial && open.is_external && open.caller == event.agent_id;
            is_superseded || open.call.is_over() || Some(&open.key) == oldest.as_ref()
        })
        .await?;
        self.hosted.ensure_turn().await?;
        let (key, mut concerns) = (event.call_key(), Vec::new());
        for effect in effects {
            let arguments = event.arguments(&effect);
            let is_external = effect.is_external();
            match OpenCall::start(
                self.hosted.agent(),
                event.tool(),
                effect,
                arguments,
                event.can_ask(self.host),
            )
            .await?
            {
                Ok(mut call) => {
                    concerns.append(&mut call.concerns);
                    self.open.lock().push(Open {
                        key: key.clone(),
                        caller: event.agent_id.clone(),
                        is_external,
                        call,
                    });
                }
                Err(denial) => {
                    return self
                        .abandon(|open| open.key == key)
                        .await
                        .map(|()| Ruling::Block(denial));
                }
            }
        }
        Ok(Ruling::unless(&concerns))
    }

    async fn after_call(&self, event: &HookEvent) -> Result<Option<String>> {
        let key = event.call_key();
        let objection = self.finish(|open| open.key == key, Some(event.output())).await?;
        Ok(self.hosted.next_step().await?.or(objection))
    }

    async fn stop(&self, event: &HookEvent) -> Result<Option<String>> {
        self.abandon(|open| open.caller.is_none()).await?;
        if self.hosted.try_stop(event.last_assistant_message.clone().unwrap_or_default()).await? {
            let receipt = self.heard.receipt.lock().take();
            if let Some(receipt) = receipt.filter(|receipt| receipt.verdict != Verdict::Unchanged) {
                let lines = receipt
                    .topics(RECEIPT_LINES)
                    .map(|topic| format!("\n{}: {}", topic.title, topic.lines.join("; ")));
                let summary = t!("hook.verdict", conclusion = receipt.conclusion());
                self.heard.notice(&(summary.into_owned() + &lines.collect::<String>()));
            }
            return Ok(None);
        }
        Ok(Some(take(&self.heard.for_model).join("\n\n")))
    }

    /// Ends calls whose results will not come.
    async fn abandon(&self, chosen: impl Fn(&Open) -> bool) -> Result<()> {
        let objection = self.finish(chosen, None).await?;
        self.heard.for_model.lock().extend(objection);
        Ok(())
    }

    async fn finish(
        &self,
        chosen: impl Fn(&Open) -> bool,
        output: Option<Output>,
    ) -> Result<Option<String>> {
        let ending: Vec<_> = self.open.lock().extract_if(.., |open| chosen(open)).collect();
        let mut objections = Vec::new();
        for open in ending {
            objections.extend(open.call.finish(output.clone()).await?);
        }
        Ok((!objections.is_empty()).then(|| objections.join("\n")))
    }
}

fn take(texts: &Mutex<Vec<String>>) -> Vec<String> {
    std::mem::take(&mut texts.lock())
}
