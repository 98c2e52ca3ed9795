use std::sync::Arc;

use kernel::message::UserMessage;
use kernel::points::{
    Observer, PreStep, SessionStart, Start, StepDecision, StopDecision, Stopping, TurnStopping,
};
use kernel::{Agent, Record, Result, TurnEnding, async_trait};
use serde_json::json;
use testkit::{Reply, assert_contains};

use super::{Bench, ask, probe};

#[tokio::test]
async fn steer_and_inject_enter_the_next_step_and_a_followup_waits_for_its_own_turn() {
    let calls = ["followup", "inject", "steer"].map(|word| ("probe", json!({"word": word})));
    let bench = Bench::new([Reply::calls(calls), Reply::text("One."), Reply::text("Two.")]).await;

    assert_eq!(bench.run().await, TurnEnding::Completed);

    assert_eq!(bench.model.request(1).user_texts(), ["Go.", "Injected.", "Steered."]);
    assert_eq!(bench.model.request(2).user_texts().last().unwrap(), "Next task.");
    assert_eq!(bench.project.events("turn/start"), [json!({"turn": 1}), json!({"turn": 2})]);
}

#[tokio::test]
async fn an_injected_message_wakes_nobody_and_survives_a_restart() {
    let bench = Bench::new([Reply::text("Done.")]).await;
    let id = {
        let agent = bench.agent().await;
        agent.inject(UserMessage::news("test", "For later.")).unwrap();
        assert_eq!(agent.idle().await, None);
        agent.close().await.unwrap();
        agent.id().to_owned()
    };

    ask(&bench.open(Some(&id), None).await, "Go.").await;

    assert_eq!(bench.model.request(0).user_texts(), ["For later.", "Go."]);
}

#[tokio::test]
async fn cancelling_answers_every_call_and_starts_no_more() {
    let calls = ["cancel", "never"].map(|word| ("probe", json!({"word": word})));
    let bench = Bench::new([Reply::calls(calls), Reply::text("Back.")]).await;
    let agent = bench.agent().await;

    assert_eq!(ask(&agent, "Go.").await, TurnEnding::Aborted);
    assert_eq!(ask(&agent, "Go on.").await, TurnEnding::Completed);

    assert_eq!(bench.trace.take(), ["cancel starts", "cancel ends"]);
    assert_contains!(bench.model.request(1).last_tool_result(), "cancelled before it started");
}

#[tokio::test]
async fn cancelling_a_parent_cancels_its_child() {
    let bench = Bench::new([probe("cancel")]).await;
    let child = bench.open(None, Some(&bench.agent().await)).await;

    assert_eq!(ask(&child, "Go.").await, TurnEnding::Aborted);
}

struct CancelOnText;

impl Observer for CancelOnText {
    fn event(&self, _: &Agent, _: &Record) {}

    fn delta(&self, agent: &Agent, _: kernel::model::Delta<'_>) {
        agent.cancel();
    }
}

#[tokio::test]
async fn text_that_was_streaming_at_a_cancel_is_kept() {
    let bench = Bench::new([Reply::text("Half").then_stall()]).await;
    bench.ctx().on::<dyn Observer>(Arc::new(CancelOnText));

    assert_eq!(bench.run().await, TurnEnding::Aborted);

    let said = &bench.project.events("assistant/message")[0];
    assert_eq!(said["finish"], "interrupted");
    assert_eq!(said["message"]["blocks"], json!([{"text": {"text": "Half"}}]));
}

struct NeverSatisfied {
    steers_itself: bool,
}

#[async_trait]
impl TurnStopping for NeverSatisfied {
    async fn decide(&self, agent: &Agent, _: &Stopping) -> Result<StopDecision> {
        let again = UserMessage::news("test", "Again.");
        if self.steers_itself {
            return agent.steer(again).map(|_| StopDecision::Allow);
        }
        Ok(StopDecision::SendBack(again))
    }
}

#[tokio::test]
async fn a_turn_is_sent_back_eight_times_at_most() {
    for steers_itself in [false, true] {
        let bench = Bench::new((0..9).map(|_| Reply::text("Done."))).await;
        bench.ctx().on::<dyn TurnStopping>(Arc::new(NeverSatisfied { steers_itself }));

        assert_eq!(bench.run().await, TurnEnding::Completed);

        assert_eq!(bench.model.request_count(), 9);
    }
}

struct Doorman;

#[async_trait]
impl PreStep for Doorman {
    async fn decide(&self, _: &Agent, incoming: &[UserMessage]) -> Result<StepDecision> {
        Ok(if incoming.iter().any(|message| message.text() == "Forbidden.") {
            StepDecision::Reject("not that".into())
        } else {
            StepDecision::Add(UserMessage::news("test", "Added."))
        })
    }
}

#[async_trait]
impl SessionStart for Doorman {
    async fn started(&self, agent: &Agent, _: Start) -> Result<()> {
        tokio::task::yield_now().await;
        agent.inject(UserMessage::news("test", "Welcome.")).map(drop)
    }
}

#[tokio::test]
async fn rejected_input_never_reaches_the_model_but_session_start_news_does() {
    let bench = Bench::new([Reply::text("Done.")]).await;
    bench.ctx().on::<dyn PreStep>(Arc::new(Doorman));
    bench.ctx().on::<dyn SessionStart>(Arc::new(Doorman));
    let agent = bench.agent().await;

    assert_eq!(ask(&agent, "Forbidden.").await, TurnEnding::Blocked { reason: "not that".into() });
    ask(&agent, "Go.").await;

    assert_eq!(bench.model.request(0).user_texts(), ["Welcome.", "Go.", "Added."]);
}

#[tokio::test]
async fn the_prompt_is_frozen_for_the_session() {
    let bench = Bench::new([Reply::text("One."), Reply::text("Two."), Reply::text("Three.")]).await;
    bench.ctx().section(5, |_| "Second.".into());
    bench.ctx().section(1, |_| "First.".into());
    let agent = bench.agent().await;
    ask(&agent, "Go.").await;

    bench.ctx().section(9, |_| "Late.".into());
    ask(&agent, "Again.").await;
    bench.run().await;

    assert_eq!(bench.model.request(1).system(), "First.\n\nSecond.");
    assert_eq!(bench.model.request(2).system(), "First.\n\nSecond.\n\nLate.");
}
