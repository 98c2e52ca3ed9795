//! Talking to children: steering, continuing, interrupting and listing.

use serde_json::json;
use testkit::{FakeModel, Reply, Request, assert_contains};

use super::{Flag, TASK, in_background, last_request, started_id};
use crate::{bash, done, project};

fn send(key: &'static str, message: &'static str) -> impl FnOnce(&Request) -> Reply {
    move |request| {
        Reply::call("send_message", json!({key: started_id(request), "message": message}))
    }
}

#[test]
fn a_message_steers_a_child_at_work_and_continues_a_settled_one() {
    let project = project();
    let (asked, sent) = (Flag::new(&project, "asked"), Flag::new(&project, "sent"));
    let model = FakeModel::cast([
        (
            "paint",
            vec![
                asked.raise(bash("until [ -e ../tmp/sent ]; do sleep 0.01; done")),
                Reply::text("It is red."),
                Reply::text("It is dry."),
            ],
        ),
        (
            TASK,
            vec![
                in_background("paint"),
                asked.then_with(send("agent_id", "make it red")),
                sent.raise(Reply::text("Sent.")),
                Reply::with(send("subagent_id", "now dry it")),
                Reply::text("Sent."),
                done(),
            ],
        ),
    ]);

    project.run(&model, &[TASK]).assert_exit(0);

    let child = model.requests_told("paint");
    assert!(child[1].was_told("make it red"));
    assert!(child[2].was_told("now dry it") && child[2].text().contains("It is red."));
    assert!(last_request(&model, TASK).was_told("has finished.\nIt is dry."));
    assert_eq!(project.logs().len(), 2);
}

#[test]
fn a_child_can_tell_its_parent_but_no_stranger() {
    let tell = |id: &str| {
        Reply::call("send_message", json!({"agent_id": id, "message": "the cache is stale"}))
    };
    let tell_parent = Reply::with(move |request| {
        let role =
            request.user_texts().into_iter().find(|text| text.contains("subagent of")).unwrap();
        tell(role.split(['.', ' ']).find(|word| word.starts_with("session-")).unwrap())
    });
    let model = FakeModel::cast([
        ("scout", vec![tell_parent, tell("session-0"), done()]),
        (TASK, vec![super::waited_for("scout", json!({})), done()]),
    ]);

    project().run(&model, &[TASK]).assert_exit(0);

    assert!(last_request(&model, TASK).was_told("says:\nthe cache is stale"));
    assert_contains!(last_request(&model, "scout").last_tool_result(), "you have no subagent");
}

#[test]
fn children_are_listed_and_interrupted_whether_at_work_or_waiting() {
    let project = project();
    project.configure("- { id: subagent, config: { maxActiveSubagents: 1 } }");
    let at_work = Flag::new(&project, "at-work");
    let mut step = 0;
    let model = FakeModel::respond(move |request| {
        if !request.was_told(TASK) {
            return at_work.raise(Reply::silence());
        }
        step += 1;
        let results = request.tool_results();
        let interrupt = |index: usize| {
            (
                "interrupt_agent",
                json!({"agent_id": results[index].strip_prefix("started subagent ")}),
            )
        };
        let reports =
            request.user_texts().iter().filter(|it| it.contains("did not finish")).count();
        match step {
            1 => {
                Reply::calls(["first", "second"].map(|name| ("subagent", json!({"prompt": name}))))
            }
            2 => {
                at_work.then(Reply::calls([("list_agents", json!({})), interrupt(1), interrupt(0)]))
            }
            _ if reports == 2 && results.len() == 5 => {
                Reply::call("list_agents", json!({"scope": "descendants"}))
            }
            _ => done(),
        }
    });

    project.run(&model, &[TASK]).assert_exit(0);

    let results = last_request(&model, TASK).tool_results();
    assert_eq!(results[2].matches("[running] — ").count(), 2);
    assert_eq!(results[5].matches("[inactive] — ").count(), 2);
    assert_eq!(model.request_count() - model.requests_told(TASK).len(), 1);
}

#[test]
fn after_a_crash_the_parent_is_told_and_the_child_goes_on_from_its_own_log() {
    let project = project();
    let at_work = Flag::new(&project, "at-work");
    let model = FakeModel::cast([
        (
            "survey",
            vec![bash("echo north"), at_work.raise(Reply::silence()), Reply::text("All of it.")],
        ),
        (
            TASK,
            vec![
                in_background("survey"),
                Reply::text("Started."),
                Reply::with(send("agent_id", "go on")),
                done(),
                done(),
            ],
        ),
    ]);
    let mut run = project.command(&model).arg(TASK).spawn().unwrap();
    at_work.wait();
    testkit::wait_until("the parent has stopped", || model.request_count() == 4);
    run.kill().and_then(|()| run.wait()).unwrap();

    project.run(&model, &["--continue"]).assert_exit(0);

    let parent = last_request(&model, TASK);
    assert!(parent.was_told("was cut off with the last run") && parent.was_told("All of it."));
    assert_eq!(last_request(&model, "survey").tool_results(), ["north\n"]);
}
