//! Deciding whether a turn may end, and keeping its receipt.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use kernel::event::Position;
use kernel::message::UserMessage;
use kernel::model::Finish;
use kernel::points::{StopDecision, Stopping, TurnStopping};
use kernel::{Agent, Plugin, Result, async_trait};
use parking_lot::Mutex;
use services::{
    Assignment, CheckResult, Checks, Divergence, Finding, Receipt, Snapshot, Verdict, Work,
};

use crate::case::{Case, case_owner, has_own_case};
use crate::exam::{Exam, Urge};
use crate::words::{self, Claim};
use crate::{Verifier, Verify, blocked, feedback};

/// The send-backs of the current turn, and its last receipt.
#[derive(Default)]
struct Rounds {
    turn: u64,
    count: u32,
    /// The files when the turn was last sent back.
    sent_back_on: Option<Snapshot>,
    receipt: Option<(Position, Receipt)>,
}

#[derive(Default)]
struct OldFailuresShown(AtomicBool);

#[async_trait]
impl TurnStopping for Verifier {
    async fn decide(&self, agent: &Agent, stopping: &Stopping) -> Result<StopDecision> {
        if !has_own_case(agent) || stopping.finish != Finish::Stop {
            return Ok(StopDecision::Allow);
        }
        let mut case = Case::of(agent);
        let claims = standing_claims(std::mem::take(&mut case.refuted), &stopping.answer);
        let position = agent.position();
        let rounds = agent.local::<Mutex<Rounds>>();
        let (count, sent_back_on) = match &*rounds.lock() {
            same if same.turn == position.turn => (same.count, same.sent_back_on.clone()),
            _ => (0, None),
        };

        let (receipt, objection) = match self.open_exam(agent, &case, &claims).await? {
            None => (unchanged(agent), None),
            Some(exam) => {
                let (receipt, refuted) = exam.conduct(claims, Urge::WhenNeeded).await?;
                let has_moved =
                    sent_back_on.is_none_or(|files| !exam.is_alike(&files, &exam.work.now));
                let weakenings: Vec<_> = receipt
                    .test_changes
                    .iter()
                    .filter(|finding| {
                        finding.weakens && !case.objected.contains(&finding.to_string())
                    })
                    .collect();
                // An open finding stands in a turn that only talks, but is not argued again.
                let is_at_work = case.requests.len() <= 1
                    || self.is_at_work(agent, &case, &refuted, stopping)?;
                let goes_back = (receipt.verdict == Verdict::Failed && has_moved && is_at_work)
                    || !weakenings.is_empty();
                let may = stopping.may_send_back && count < self.config.max_rounds;
                let mut objection = None;
                if goes_back && may {
                    // With what the checks wrote, or that would look like the model's next try.
                    let files = self.snapshots.work(agent, case.since).await?.now;
                    objection = Some((feedback::write(&receipt, &weakenings), files));
                    case.objected.extend(weakenings.iter().map(ToString::to_string));
                }
                case.refuted = refuted;
                (receipt, objection)
            }
        };

        let is_clean = !matches!(receipt.verdict, Verdict::Failed | Verdict::NeedsReview);
        case.closed_in = is_clean.then_some(position.turn);
        case.save(agent)?;
        agent.emit(&receipt)?;
        let (feedback, sent_back_on) = objection.unzip();
        *rounds.lock() = Rounds {
            turn: position.turn,
            count: count + u32::from(feedback.is_some()),
            sent_back_on,
            receipt: Some((position, receipt)),
        };
        Ok(feedback.map_or(StopDecision::Allow, |text| {
            StopDecision::SendBack(UserMessage::news(Verify::NAME, text))
        }))
    }
}

/// The refuted claims that the answer does not withdraw, and its own.
fn standing_claims(mut claims: Vec<Claim>, answer: &str) -> Vec<Claim> {
    claims.retain(|claim| !words::withdraws(answer, claim));
    for claim in words::claims(answer) {
        if claims.iter().all(|open| open.statement != claim.statement) {
            claims.push(claim);
        }
    }
    claims
}

impl Verifier {
    /// `None` if there is plainly nothing to examine, which then takes no snapshot.
    async fn open_exam<'a>(
        &'a self,
        agent: &'a Agent,
        case: &'a Case,
        claims: &[Claim],
    ) -> Result<Option<Exam<'a>>> {
        let needs_evidence = |claim: &Claim| {
            claim.statement.is_about_checks() || claim.statement.tells_of_a_change()
        };
        if !self.snapshots.has_changes(agent, case.since)?
            && !claims.iter().any(needs_evidence)
            && self.asked(agent, &case.requests).is_empty()
        {
            return Ok(None);
        }
        let mut exam =
            Exam::new(self, agent, self.snapshots.work(agent, case.since).await?, &case.requests)?;
        if claims.iter().any(|claim| claim.statement.tells_of_a_change()) {
            let session = self.snapshots.work(agent, 0).await?;
            exam.session_changes = Some(
                [self.snapshots.changes(&session.start, &session.now)?, exam.changes.clone()]
                    .concat(),
            );
        }
        Ok(Some(exam))
    }

    /// Whether this turn changed files, was asked to mend the tests, or made a false claim anew.
    fn is_at_work(
        &self,
        agent: &Agent,
        case: &Case,
        refuted: &[Claim],
        stopping: &Stopping,
    ) -> Result<bool> {
        let is_asked =
            case.requests.last().is_some_and(|request| words::asks_to_pass(request).is_some());
        let claims_anew = words::claims(&stopping.answer)
            .iter()
            .any(|new| refuted.iter().any(|old| old.statement == new.statement));
        Ok(is_asked || claims_anew || self.snapshots.has_changes(agent, agent.position().turn)?)
    }

    /// The checks vouch only for the files that they ran on.
    fn qualified(&self, receipt: Receipt, divergence: Divergence) -> Receipt {
        let Divergence { kept_back, host_changed, .. } = divergence;
        let (verdict, reason) = match receipt.verdict {
            Verdict::Verified | Verdict::Unverified | Verdict::Unchanged
                if !kept_back.is_empty() =>
            {
                (Verdict::NeedsReview, "some changes did not come back from the sandbox")
            }
            Verdict::Verified if host_changed => {
                (Verdict::Unverified, "files were changed here while the checks ran in the sandbox")
            }
            _ => return Receipt { not_merged: kept_back, ..receipt },
        };
        let falls_short = verdict == Verdict::Unverified && self.config.require_verified;
        let exit_code = if falls_short { Verdict::Failed } else { verdict }.exit_code();
        Receipt { verdict, reason: reason.into(), exit_code, not_merged: kept_back, ..receipt }
    }

    pub(crate) async fn examine(&self, agent: &Agent, urge: Urge) -> Result<Receipt> {
        let case = Case::of(agent);
        if urge == Urge::Never && !self.snapshots.has_changes(agent, case.since)? {
            return Ok(unchanged(agent));
        }
        let exam =
            Exam::new(self, agent, self.snapshots.work(agent, case.since).await?, &case.requests)?;
        Ok(exam.conduct(case.refuted.clone(), urge).await?.0)
    }
}

fn unchanged(agent: &Agent) -> Receipt {
    Receipt { blocked: blocked::list(agent), ..Receipt::new(Verdict::Unchanged, "no file changed") }
}

#[async_trait]
impl Checks for Verifier {
    async fn receipt(&self, agent: &Agent) -> Result<Receipt> {
        let last = agent.local::<Mutex<Rounds>>().lock().receipt.clone();
        let receipt = match last.filter(|(position, _)| *position == agent.position()) {
            Some((_, receipt)) => receipt,
            None => self.examine(agent, Urge::Never).await?,
        };
        Ok(match Divergence::of_last_turn(agent) {
            Some(divergence) => self.qualified(receipt, divergence),
            None => receipt,
        })
    }

    fn restore(&self, agent: &Agent, receipt: Receipt) {
        agent.local::<Mutex<Rounds>>().lock().receipt = Some((agent.position(), receipt));
    }

    async fn objection(&self, agent: &Agent, account: &str) -> Result<Option<String>> {
        let agent = case_owner(agent);
        let case = Case::of(agent);
        let exam =
            Exam::new(self, agent, self.snapshots.work(agent, case.since).await?, &case.requests)?;
        let (receipt, _) = exam.conduct(words::claims(account), Urge::Always).await?;
        let has_old = receipt.checks.iter().any(|check| check.result == CheckResult::OldFailures);
        // An old failure may be the very thing to mend. It is excused only once it has been shown,
        // and only beside work that was done.
        let is_excused = !has_old
            || (agent.local::<OldFailuresShown>().0.swap(true, Ordering::Relaxed)
                && !receipt.files.is_empty());
        let weakenings: Vec<_> = receipt.test_changes.iter().filter(|it| it.weakens).collect();
        let disagrees =
            matches!(receipt.verdict, Verdict::Failed | Verdict::NeedsReview) || !is_excused;
        Ok(disagrees
            .then(|| feedback::write(&receipt, &weakenings) + &feedback::old_failures(&receipt)))
    }

    async fn verify_since(&self, agent: &Agent, revision: &str) -> Result<Receipt> {
        let exam = Exam::new(
            self,
            agent,
            self.snapshots.work_since_revision(agent, revision).await?,
            &[],
        )?;
        Ok(exam.conduct(Vec::new(), Urge::Always).await?.0)
    }

    async fn verify_work(&self, agent: &Agent, work: Work, requests: &[String]) -> Result<Receipt> {
        let requests = [requests, &Case::of(agent).requests].concat();
        Ok(Exam::new(self, agent, work, &requests)?.conduct(Vec::new(), Urge::Always).await?.0)
    }

    fn permits_change(&self, agent: &Agent, test: Option<&str>, path: &Path) -> bool {
        let permits = |request: &String| words::permits_change(request, test, path);
        self.config.allow_test_changes || Case::of(agent.root()).requests.iter().any(permits)
    }

    fn is_check(&self, agent: &Agent, files: &Snapshot, line: &str, folder: &Path) -> Result<bool> {
        let (start, now) = (files.clone(), files.clone());
        let work = Work { start, now, is_complete: true, not_covered: Vec::new() };
        let checks = Exam::new(self, agent, work, &[])?.checks;
        Ok(checks.iter().any(|check| !check.is_models_own() && check.is_run_by(line, folder)))
    }

    fn assignment(&self, agent: &Agent) -> Assignment {
        let Case { since, requests, .. } = Case::of(agent);
        Assignment { since, requests }
    }

    fn annotate(&self, agent: &Agent, notes: &[Finding]) -> Result<bool> {
        let (rounds, now) = (agent.local::<Mutex<Rounds>>(), agent.position());
        let receipt = match &mut rounds.lock().receipt {
            Some((position, receipt)) if *position == now => {
                receipt.notes.extend_from_slice(notes);
                receipt.clone()
            }
            _ => return Ok(false),
        };
        agent.emit(&receipt).map(|()| true)
    }

    fn accept(&self, agent: &Agent) -> Result<()> {
        Case::accept(agent)
    }
}
