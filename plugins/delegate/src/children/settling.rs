//! Running an open child until it settles, and making a report of what it leaves.

use std::sync::atomic::{AtomicBool, Ordering};

use kernel::message::{Message, UserMessage};
use kernel::{Agent, CancellationToken, Fault, Plugin, Result, TurnEnding};
use services::{Change, Checks, LeftoverJob, Report, Verdict, Worktrees};

use super::opening::Place;
use super::{Children, Subagents, is_assignment, label_of, structured};

/// Set while a child's last words are those of a turn that did not complete.
const WAS_CUT: &str = "cut";

/// An open child's way from waiting to closed.
#[derive(Default)]
pub(crate) struct Life {
    has_begun: AtomicBool,
    /// Ends its work, begun or not.
    pub(crate) interrupt: CancellationToken,
    pub(crate) closed: CancellationToken,
}

impl Life {
    /// Gives an open child a message, unless it is past hearing any.
    pub(crate) fn deliver(child: &Agent, message: UserMessage) -> Result<bool> {
        let life = child.local::<Self>();
        if life.interrupt.is_cancelled() {
            return Ok(false);
        } else if child.is_running() {
            child.steer(message)?;
        } else if life.has_begun.load(Ordering::Relaxed) {
            return Ok(false);
        } else {
            child.inject(message)?;
        }
        Ok(true)
    }
}

impl Children {
    /// Runs a child that was opened before it had a place, and closes it.
    pub(crate) async fn see_through(&self, child: Agent, cancel: &CancellationToken) -> Report {
        let (interrupt, parent) = (child.local::<Life>().interrupt.clone(), child.parent());
        let place = self.place(parent.unwrap_or(&child), cancel);
        match interrupt.run_until_cancelled(place).await {
            Some(Ok(place)) => see_through(child, place, cancel).await,
            Some(Err(_)) | None => settle(&child, Ok(TurnEnding::Aborted)).await,
        }
    }
}

/// It is a task of its own, so that a caller who stops waiting leaves no child half closed.
pub(super) async fn see_through(child: Agent, place: Place, cancel: &CancellationToken) -> Report {
    let (id, stop) = (child.id().to_owned(), cancel.child_token());
    let _stop_on_drop = stop.clone().drop_guard();
    let hold = child.parent().map(Agent::hold);
    let task = tokio::spawn(async move {
        let _kept = (hold, place);
        settle(&child, work(&child, &stop).await).await
    });
    let broken = |error| Report { id, trouble: Some(format!("{error}")), ..Report::default() };
    task.await.unwrap_or_else(broken)
}

async fn work(child: &Agent, stop: &CancellationToken) -> Result<TurnEnding> {
    let life = child.local::<Life>();
    life.has_begun.store(true, Ordering::Relaxed);
    if child.state(|state| state.inbox.is_empty()) {
        // A crash came between its answer and its report.
        if has_answered(child) {
            return Ok(TurnEnding::Completed);
        }
        let go_on = "Your work was cut off. Check what is done already, and go on.";
        child.inject(UserMessage::news(Subagents::NAME, go_on))?;
    }
    structured::forget_answer(child)?;
    child.wake();
    tokio::select! {
        biased;
        () = stop.cancelled() => child.cancel(),
        () = life.interrupt.cancelled() => child.cancel(),
        _ = child.idle() => {}
    }
    Ok(child.idle().await.unwrap_or(TurnEnding::Aborted))
}

fn has_answered(child: &Agent) -> bool {
    if structured::schema_of(child).is_some() {
        return structured::answer_of(child).is_some();
    }
    child.state(|state| {
        let last = state.history.transcript().last().map(|message| &**message);
        matches!(last, Some(Message::Assistant(reply)) if reply.calls().next().is_none())
    }) && child.recall(Subagents::NAME, WAS_CUT) != Some(true)
}

async fn settle(child: &Agent, ending: Result<TurnEnding>) -> Report {
    let mut report = Report { id: child.id().into(), label: label_of(child), ..Report::default() };
    // Otherwise all that it has said was reported the last time.
    if child.local::<Life>().has_begun.load(Ordering::Relaxed) {
        (report.text, report.value) = (last_words(child), structured::answer_of(child));
    }
    let concluded = conclude(child, ending).await;
    match concluded.and_then(|merged| child.sync().map(|()| merged)) {
        Ok(merged) => report.merged = merged,
        Err(fault) => {
            let is_apart = child.parent().is_some_and(|parent| parent.cwd() != child.cwd());
            report.unmerged = is_apart.then(|| child.cwd().to_string_lossy().into());
            report.trouble = Some(describe(&fault, report.unmerged.as_deref()));
        }
    }
    let closed = child.close().await;
    report.trouble = report.trouble.or(closed.err().map(|fault| fault.message));
    child.local::<Life>().closed.cancel();
    // If the log has failed, the parent finds out at its own next write.
    let _ = child.parent().map(|parent| parent.emit(&report));
    report
}

/// Returns what was merged from its worktree, if it has one.
async fn conclude(child: &Agent, ending: Result<TurnEnding>) -> Result<Vec<Change>> {
    LeftoverJob::stop_all(child).await?;
    let outcome = ending.and_then(as_outcome);
    if outcome.is_err() || child.recall(Subagents::NAME, WAS_CUT) == Some(true) {
        child.remember(Subagents::NAME, WAS_CUT, &outcome.is_err())?;
    }
    outcome?;
    if structured::schema_of(child).is_some() && structured::answer_of(child).is_none() {
        return Err(unfinished("it did not call structured_output"));
    }
    let Some(parent) = child.parent().filter(|parent| parent.cwd() != child.cwd()) else {
        return Ok(Vec::new());
    };
    if let Ok(checks) = child.kernel().service::<dyn Checks>() {
        let receipt = checks.receipt(child).await?;
        if receipt.verdict == Verdict::Failed {
            let checks = receipt.checks.iter().map(|check| format!("; {check}"));
            return Err(unfinished(receipt.reason.clone() + &checks.collect::<String>()));
        }
    }
    child.kernel().service::<dyn Worktrees>()?.merge(parent, child.cwd()).await
}

fn as_outcome(ending: TurnEnding) -> Result<()> {
    Err(match ending {
        TurnEnding::Completed => return Ok(()),
        TurnEnding::Blocked { reason } | TurnEnding::Stopped { reason } => unfinished(reason),
        TurnEnding::MaxTokens => unfinished("its answer was cut off at the output limit"),
        TurnEnding::Aborted | TurnEnding::Interrupted => unfinished("it was interrupted"),
        TurnEnding::Error { error } => Fault { hint: None, ..error },
    })
}

fn unfinished(why: impl Into<String>) -> Fault {
    Fault::new("SUBAGENT_FAILED", why)
}

fn describe(fault: &Fault, unmerged: Option<&str>) -> String {
    let mut text = format!("{}.", fault.message.trim_end_matches('.'));
    if let Some(folder) = unmerged {
        text += &format!(" Nothing was merged; its work is in {folder}.");
    }
    fault.hint.iter().fold(text, |text, hint| format!("{text} {hint}"))
}

/// Never what a fork's parent said, or the answer to an earlier message.
fn last_words(child: &Agent) -> String {
    child.state(|state| {
        let mut since = state.history.transcript().iter().rev().take_while(
            |message| !matches!(&***message, Message::User(user) if is_assignment(user)),
        );
        let said = since.find_map(|message| match &**message {
            Message::Assistant(reply) => Some(reply.text()).filter(|text| !text.trim().is_empty()),
            Message::User(_) | Message::Tool(_) => None,
        });
        said.filter(|_| state.position.step > 0).unwrap_or_default()
    })
}
