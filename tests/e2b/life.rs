//! A sandbox lives as long as its run, and no longer.

use std::process::{Child, Command};
use std::sync::Arc;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use testkit::{E2B_KEY, FakeE2b, FakeModel, Project, Reply, Run, assert_contains, wait_until};

use crate::{bash, done, project};

const WAIT: &str = "echo begun; touch /tmp/started; until [ -e /tmp/go ]; do sleep 0.02; done";
const SHORT_LIFE: &str = "- { id: e2b, config: { timeout: 5 } }";

fn command(project: &Project, e2b: &FakeE2b, model: &FakeModel) -> Command {
    let mut command = project.command(model);
    e2b.attach(&mut command).args(["--sandbox", "e2b", "do the chores"]);
    command
}

fn greeting() -> FakeModel {
    FakeModel::serve([bash("echo hello"), done()])
}

/// Returns when the model's [`WAIT`] is running in a new sandbox.
fn start(command: &mut Command, e2b: &FakeE2b) -> Child {
    let index = e2b.sandboxes().len();
    let child = command.spawn().unwrap();
    let runs = || e2b.sandboxes().get(index).is_some_and(|it| it.path("/tmp/started").exists());
    wait_until("the command runs", runs);
    child
}

fn release(e2b: &FakeE2b, index: usize) {
    std::fs::write(e2b.sandboxes()[index].path("/tmp/go"), "").unwrap();
}

fn finish(child: Child) -> Run {
    child.wait_with_output().unwrap().into()
}

fn deleted(e2b: &FakeE2b) -> Vec<bool> {
    e2b.sandboxes().iter().map(|sandbox| sandbox.is_deleted).collect()
}

fn count(e2b: &FakeE2b, method: &str, path: &str) -> usize {
    e2b.requests().iter().filter(|it| it.method == method && it.path.ends_with(path)).count()
}

#[test]
fn a_normal_end_deletes_the_sandbox_which_never_saw_the_hosts_variables() {
    let (project, e2b, model) =
        (project(), FakeE2b::start(), FakeModel::serve([bash("env | rev"), done()]));

    Run::of(command(&project, &e2b, &model).env("HOSTS_OWN", "1")).assert_exit(0);

    let variables: String = model.request(1).last_tool_result().chars().rev().collect();
    assert_contains!(variables, "HOME=/home/user");
    assert!(!variables.contains("HOSTS_OWN") && !variables.contains(E2B_KEY), "{variables}");
    assert_eq!(deleted(&e2b), [true]);
    assert_eq!(count(&e2b, "GET", "/v2/sandboxes"), 0);
}

#[test]
fn a_sandbox_has_the_internet_unless_the_network_is_off() {
    let (project, e2b) = (project(), FakeE2b::start());

    for flags in [&[][..], &["--network", "off"]] {
        Run::of(command(&project, &e2b, &greeting()).args(flags)).assert_exit(0);
    }

    assert_eq!(e2b.sandboxes().iter().map(|it| it.has_internet).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn a_broken_stream_ends_its_command_and_the_run_goes_on() {
    let (project, e2b) = (project(), FakeE2b::start());
    let holding = bash(&format!("exec 9>/tmp/lock; flock 9; {WAIT}"));
    let model = FakeModel::serve([holding, bash("flock /tmp/lock echo free"), done()]);
    let child = start(&mut command(&project, &e2b, &model), &e2b);

    e2b.break_streams();

    finish(child).assert_exit(0);
    assert_contains!(model.request(1).last_tool_result(), "output is incomplete");
    assert_contains!(model.request(2).last_tool_result(), "free");
    assert_eq!(deleted(&e2b), [true]);
}

#[test]
fn a_signal_deletes_the_sandbox() {
    for signal in [Signal::TERM, Signal::INT] {
        let (project, e2b, model) = (project(), FakeE2b::start(), FakeModel::serve([bash(WAIT)]));
        let child = start(&mut command(&project, &e2b, &model), &e2b);

        kill_process(Pid::from_child(&child), signal).unwrap();

        assert_ne!(finish(child).code, Some(0));
        assert_eq!(deleted(&e2b), [true]);
    }
}

#[test]
fn a_signal_during_creation_leaves_no_sandbox() {
    let (project, e2b) = (project(), FakeE2b::start());
    let model = FakeModel::respond(|_| bash(WAIT));
    (0..3).for_each(|_| e2b.lose_next_reply("/v2/sandboxes"));
    let child = command(&project, &e2b, &model).spawn().unwrap();
    wait_until("E2B has made it", || !e2b.sandboxes().is_empty());

    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();

    assert_ne!(finish(child).code, Some(0));
    assert_eq!(deleted(&e2b), [true]);
}

#[test]
fn running_out_of_time_deletes_the_sandbox() {
    let (project, e2b, model) = (project(), FakeE2b::start(), FakeModel::respond(|_| bash(WAIT)));

    Run::of(command(&project, &e2b, &model).args(["--max-time", "3"])).assert_exit(5);

    assert_eq!(deleted(&e2b), [true]);
}

#[test]
fn the_heartbeat_outlasts_the_timeout_and_tells_of_the_plans_limit() {
    let (project, e2b) = (project(), FakeE2b::start());
    let model = FakeModel::serve([bash(WAIT), done()]);
    project.configure(SHORT_LIFE);
    let child = start(&mut command(&project, &e2b, &model), &e2b);
    let first_end = e2b.sandboxes()[0].end_at;
    wait_until("the first timeout has passed", || first_end.elapsed().is_ok());
    assert!(!e2b.sandboxes()[0].is_expired);

    release(&e2b, 0);

    assert!(!finish(child).assert_exit(0).stderr.contains("your plan"));

    let (e2b, model) = (FakeE2b::start(), FakeModel::serve([bash(WAIT), done()]));
    e2b.limit_life(std::time::Duration::from_secs(5));
    let child = start(&mut command(&project, &e2b, &model), &e2b);
    wait_until("the sandbox expires", || e2b.sandboxes()[0].is_expired);

    finish(child).assert_stderr("your plan allows it no longer life");
}

#[test]
fn the_next_run_deletes_a_killed_runs_sandbox_but_not_a_live_runs() {
    let (project, e2b) = (project(), FakeE2b::start());
    let models = [[bash(WAIT), done()], [bash(WAIT), done()]].map(FakeModel::serve);
    let [live, mut killed] =
        models.each_ref().map(|model| start(&mut command(&project, &e2b, model), &e2b));
    killed.kill().unwrap();
    killed.wait().unwrap();
    assert_eq!(deleted(&e2b), [false, false]);

    let next = Run::of(&mut command(&project, &e2b, &greeting()));

    next.assert_exit(0).assert_stderr(&format!("Deleted E2B sandbox {}", e2b.sandboxes()[1].id));
    assert_eq!(deleted(&e2b), [false, true, true]);
    release(&e2b, 0);
    finish(live).assert_exit(0);
}

#[test]
fn creation_and_deletion_are_retried_and_a_lost_reply_makes_no_second_sandbox() {
    let (project, e2b) = (project(), Arc::new(FakeE2b::start()));
    e2b.fail_next("/v2/sandboxes", 503);
    e2b.lose_next_reply("/v2/sandboxes");
    let service = e2b.clone();
    let last = Reply::with(move |_| {
        service.fail_next(&service.sandboxes()[0].id, 429);
        done()
    });
    let model = FakeModel::serve([bash("true"), last]);

    Run::of(&mut command(&project, &e2b, &model)).assert_exit(0);

    assert_eq!(deleted(&e2b), [true]);
    assert_eq!((count(&e2b, "POST", "/v2/sandboxes"), count(&e2b, "DELETE", "")), (3, 2));
}

#[test]
fn a_run_that_can_get_no_sandbox_is_stopped_and_not_called_unchanged() {
    let (project, e2b) = (project(), FakeE2b::start());
    (0..4).for_each(|_| e2b.fail_next("/v2/sandboxes", 503));

    Run::of(&mut command(&project, &e2b, &FakeModel::serve([bash("true")]))).assert_exit(5);
}

#[test]
fn a_bad_gateway_is_a_lost_sandbox_only_if_the_control_plane_agrees() {
    let (project, e2b) = (project().with_files([("a.txt", "text\n")]), Arc::new(FakeE2b::start()));
    let read = || Reply::call("read", json!({"file_path": "a.txt"}));
    let after = |trouble: fn(&FakeE2b)| {
        let e2b = e2b.clone();
        Reply::with(move |_| {
            trouble(&e2b);
            read()
        })
    };
    let hiccup = after(|e2b| e2b.fail_next("/Start", 502));
    let loss = after(|e2b| e2b.expire(&e2b.sandboxes()[0].id));
    let model = FakeModel::serve([read(), hiccup, loss, done()]);

    Run::of(&mut command(&project, &e2b, &model));

    assert_contains!(model.request(2).last_tool_result(), "answered 502");
    assert_contains!(model.request(3).last_tool_result(), "is gone");
}

#[test]
fn a_projects_env_file_cannot_redirect_the_users_key() {
    let (project, e2b, other) = (project(), FakeE2b::start(), FakeE2b::start());
    let addresses = |url| format!("E2B_API_URL={url}\nE2B_SANDBOX_URL={url}\n");
    project.write(".env", addresses(other.url()));
    project.write(project.home().join(".env"), addresses(e2b.url()));
    let model = greeting();
    let mut command = command(&project, &e2b, &model);

    let run = Run::of(command.env_remove("E2B_API_URL").env_remove("E2B_SANDBOX_URL"));

    run.assert_exit(0).assert_stderr("E2B_API_URL in");
    assert_eq!((deleted(&e2b), other.requests().len()), (vec![true], 0));
}

#[test]
fn a_command_in_read_only_mode_can_read_but_not_write() {
    let (project, e2b) = (project().with_files([("a.txt", "old\n")]), FakeE2b::start());
    let model = FakeModel::serve([bash("cat a.txt; echo new >a.txt; touch b.txt"), done()]);

    Run::of(command(&project, &e2b, &model).args(["--permission-mode", "read-only"]));

    let inside = e2b.sandboxes()[0].path(project.workspace());
    assert_eq!(std::fs::read_to_string(inside.join("a.txt")).unwrap(), "old\n");
    assert!(!inside.join("b.txt").exists());
    assert_contains!(model.request(1).last_tool_result(), "old\n");
    assert_contains!(model.request(1).last_tool_result(), "Read-only file system");
}
