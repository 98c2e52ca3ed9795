//! A finding that is replaced is corrected for everyone who was given it.

use serde_json::json;
use testkit::{FakeJudge, FakeModel, JUDGE_FAULTS, Project, Reply, Stance};

use super::run_judged;
use crate::delegation::Flag;
use crate::{done, project};

const TASK: &str = "set up the client";
const FINDING: &str = "The staging server listens on port 8080.";

/// A scout reports the finding, which the root hands to a worker and the worker to a helper. While
/// the helper is at work, the scout is asked again and says `later`.
fn relay(project: &Project, later: &'static str) -> FakeModel {
    project.configure(
        "- { id: subagent, config: { maxDepth: 2 } }\n- { id: completion-review, disabled: true }\n\
         - { id: drift-reminder, disabled: true }",
    );
    let (at_work, corrected) = (Flag::new(project, "at-work"), Flag::new(project, "corrected"));
    let start = |prompt: String, waits: bool| {
        Reply::call("subagent", json!({"prompt": prompt, "run_in_background": !waits}))
    };
    let ask_again = at_work.then_with(|request| {
        let id = request.tool_results()[0].replace("started subagent ", "");
        Reply::call("send_message", json!({"agent_id": id, "message": "Sure?"}))
    });
    let look = Reply::call("glob", json!({"pattern": "none"}));
    let mut helper = vec![at_work.raise(look), corrected.then(done()), done()].into_iter();
    let mut worker = vec![start(format!("As helper: {FINDING}"), true), done(), done()].into_iter();
    let mut scout = [FINDING, later].map(Reply::text).into_iter();
    let mut root = vec![start(format!("As worker: {FINDING}"), false), ask_again].into_iter();
    FakeModel::respond(move |request| match request {
        _ if request.was_told(TASK) && request.was_told(later) => corrected.raise(done()),
        _ if request.was_told(TASK) && request.was_told(FINDING) => {
            root.next().unwrap_or_else(done)
        }
        _ if request.was_told(TASK) && request.tool_results().is_empty() => {
            start("As scout".into(), false)
        }
        _ if request.was_told(TASK) => done(),
        _ if request.was_told("As scout") => scout.next().unwrap(),
        _ if request.was_told("As worker") => worker.next().unwrap(),
        _ => helper.next().unwrap(),
    })
}

/// How often the root, the worker and the helper were told `news`.
fn times_told(model: &FakeModel, news: &str) -> [usize; 3] {
    let last = |cue: &str| {
        let is_its = |request: &testkit::Request| cue == TASK || !request.was_told(TASK);
        model.requests_told(cue).into_iter().rfind(is_its).unwrap()
    };
    [TASK, "As worker", "As helper"]
        .map(|cue| last(cue).user_texts().iter().filter(|text| text.contains(news)).count())
}

const REPLACED: &str = "has been replaced";
const OTHER_PORT: &str = "The staging server listens on port 9090.";

#[test]
fn an_authors_correction_reaches_every_holder_once_without_a_judge() {
    let project = project();
    let model = relay(&project, "Correction: the staging server listens on port 9090.");

    project.run(&model, &[TASK]).assert_exit(0);

    assert_eq!(times_told(&model, REPLACED), [1, 1, 1]);
}

#[test]
fn a_judge_finds_an_unannounced_replacement_or_a_conflict() {
    for (relation, news, times) in
        [("replaces", REPLACED, [1, 1, 1]), ("conflicts", "seem to conflict", [1, 0, 0])]
    {
        let project = project();
        let model = relay(&project, OTHER_PORT);
        let judge = FakeJudge::answering(move |_, _| Stance::choice(relation, 0.95));

        run_judged(&project, &model, &judge, &[TASK]).assert_exit(0);

        assert_eq!(times_told(&model, news), times);
        assert_eq!(judge.requests().len(), 1, "three forms of one finding are one");
    }
}

#[test]
fn a_judge_that_disagrees_or_fails_changes_nothing() {
    let disagreeing = FakeJudge::answering(|_, _| Stance::choice("compatible", 0.95));
    for judge in [disagreeing].into_iter().chain(JUDGE_FAULTS.map(FakeJudge::faulty)) {
        let project = project();
        let model = relay(&project, OTHER_PORT);

        run_judged(&project, &model, &judge, &[TASK]).assert_exit(0);

        assert_eq!(times_told(&model, "Earlier (agent"), [0, 0, 0]);
    }
}
