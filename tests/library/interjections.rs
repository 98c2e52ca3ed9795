//! Messages that are typed during a run.

use std::sync::mpsc;

use kernel::TurnEnding;
use kernel::message::UserMessage;
use serde_json::json;
use services::{Course, Interjections};
use testkit::{API_KEY, FakeJudge, JUDGE_FAULTS, JUDGE_KEY, Reply, Stance};

use super::{Bench, probe, row};

/// Types `messages` while the model is at its first reply. Returns their courses, and for each the
/// number of the first request that has it. Request 1 is the turn's second step.
async fn type_during_a_reply(judge: Option<&FakeJudge>, messages: &[&str]) -> Vec<(Course, usize)> {
    let ((began, has_begun), (release, is_released)) =
        (tokio::sync::oneshot::channel(), mpsc::channel());
    let first = Reply::with(move |_| {
        began.send(()).unwrap();
        if is_released.recv().unwrap() { probe("one") } else { Reply::silence() }
    });
    let bench = Bench::new([first].into_iter().chain((0..4).map(|_| Reply::text("Done.")))).await;
    let mut rows = vec![row("interjection-routing", json!({}))];
    if let Some(judge) = judge {
        let keys = format!(
            "JACKLINE_TEST_KEY={API_KEY}\nTYPESAFE_API_KEY={JUDGE_KEY}\nTYPESAFE_BASE_URL={}\n",
            judge.url()
        );
        bench.project.write(bench.project.home().join(".env"), keys);
        let timeout = if judge.is_slow() { 200 } else { 60_000 };
        rows.push(row("judge", json!({"enabled": true, "timeoutMs": timeout})));
    }
    bench.load(rows).await.unwrap();
    let agent = bench.agent().await;
    agent.followup(UserMessage::human("Rename the module.")).unwrap();
    has_begun.await.unwrap();

    let service = bench.host.kernel().service::<dyn Interjections>().unwrap();
    let submit = |text: &&str| service.submit(&agent, UserMessage::human(*text)).unwrap();
    let submitted: Vec<_> = messages.iter().map(submit).collect();
    assert_eq!(agent.state(|state| state.inbox.len()), messages.len());
    let mut courses = Vec::new();
    for interjection in submitted {
        courses.push(interjection.settled().await);
    }
    // An interrupted reply never comes.
    release.send(!courses.contains(&Course::Interrupt)).unwrap();
    assert_eq!(agent.idle().await, Some(TurnEnding::Completed));

    let requests = bench.model.requests();
    let heard = messages.iter().map(|message| {
        let last = requests.last().unwrap().user_texts();
        assert_eq!(last.iter().filter(|text| text == message).count(), 1, "{message}");
        requests.iter().position(|request| request.was_told(message)).unwrap()
    });
    courses.into_iter().zip(heard).collect()
}

#[tokio::test]
async fn by_rule_a_message_steers_unless_it_asks_to_wait_or_to_stop() {
    let typed = ["After that, tag it", "Use snake case", "When you're done, push"];
    let expected = [(Course::Queue, 2), (Course::Steer, 1), (Course::Queue, 3)];
    assert_eq!(type_during_a_reply(None, &typed).await, expected);
    assert_eq!(type_during_a_reply(None, &["Stop! Wrong one"]).await, [(Course::Interrupt, 1)]);
}

#[tokio::test]
async fn a_judge_can_change_the_course_of_a_message_with_no_cue() {
    for (choice, expected) in [
        ("queue", (Course::Queue, 2)),
        ("steer", (Course::Steer, 1)),
        ("interrupt", (Course::Interrupt, 1)),
    ] {
        let judge = FakeJudge::answering(move |_, _| Stance::choice(choice, 0.95));
        assert_eq!(type_during_a_reply(Some(&judge), &["Write a changelog"]).await, [expected]);
        assert_eq!(judge.requests()[0]["state"]["message"], "Write a changelog");
    }
}

#[tokio::test]
async fn no_fault_of_the_judge_loses_a_message() {
    for judge in JUDGE_FAULTS.map(FakeJudge::faulty) {
        let heard =
            type_during_a_reply(Some(&judge), &["Write a changelog", "Keep it short"]).await;
        assert_eq!(heard, [(Course::Steer, 1); 2]);
    }
}
