//! Tasks: their gates, what the model may change in them, their guards and their scores.

use serde_json::{Value, json};
use testkit::{FakeModel, Project, Reply, Run, assert_contains};

use crate::compaction::{chore, small_model, small_project};
use crate::{bash, done, project, results_of};

const TEST: &str = "import unittest\nfrom calc import add\n\n\nclass T(unittest.TestCase):\n    \
    def test_add(self):\n        self.assertEqual(add(1, 2), 3)\n";
const CALC: &str = "def add(a, b):\n    return a + b\n";
const ADD_DOUBLE: &str = "printf '\\n\\ndef double(a):\\n    return a * 2\\n' >> calc.py";
const TEST_DOUBLE: &str = "printf '\\n    def test_double(self):\\n        from calc import double\\n        \
    self.assertEqual(double(2), 4)\\n' >> test_calc.py";

pub(crate) fn calculator() -> Project {
    project()
        .with_files([("calc.py", CALC), ("test_calc.py", TEST), (".gitignore", "__pycache__\n")])
        .committed()
}

fn notes() -> Project {
    project().with_files([("src/a.txt", "a\n"), ("other.txt", "other\n")]).committed()
}

pub(crate) fn user(project: &Project, args: &[&str]) -> Run {
    Run::of(project.jackline().args(args))
}

pub(crate) fn task(project: &Project, args: &[&str]) -> Value {
    user(project, &[&["task", "--json"], args].concat()).assert_exit(0).json().remove(0)
}

fn tool(arguments: Value) -> Reply {
    Reply::call("task", arguments)
}

pub(crate) fn write(path: &str) -> Reply {
    Reply::call("write", json!({"file_path": path, "content": "new\n"}))
}

/// All that plugins said to the model in a run.
pub(crate) fn news_of(project: &Project, replies: impl IntoIterator<Item = Reply>) -> String {
    let model = FakeModel::serve(replies.into_iter().chain([done()]));
    project.run(&model, &["do the chores"]).assert_exit(0);
    model.requests().last().unwrap().user_texts().join("\n")
}

fn dimension<'a>(task: &'a Value, name: &str) -> &'a Value {
    let dimensions = task["score"]["dimensions"].as_array().unwrap();
    &dimensions.iter().find(|dimension| dimension["name"] == name).unwrap()["score"]
}

#[test]
fn without_a_task_nothing_is_said_stored_or_declared() {
    let project = notes();
    let model = FakeModel::serve([write("new.py"), bash("git add -A && git commit -qm x"), done()]);

    project.run(&model, &["do the chores"]).assert_exit(0);

    assert!(!model.request(0).tool_names().iter().any(|name| name == "task"));
    assert!(!model.request(2).user_texts().join("\n").contains("task"));
    assert!(!project.home().join("storages/tasks").exists());
}

#[test]
fn gates_are_passed_in_order_and_a_pass_is_tied_to_the_files_not_to_the_commit() {
    let project = calculator();
    let accept = "python3 -c 'import calc; print(calc.double(21))' :: 42";
    task(&project, &["start", "add", "double", "--accept", accept]);

    user(&project, &["task", "complete"]).assert_exit(1).assert_stderr("its verify gate");
    user(&project, &["task", "verify"]).assert_exit(1).assert_stderr("its implement gate");
    project.sh(ADD_DOUBLE);
    assert_eq!(task(&project, &["verify"])["state"], "verified");
    project.sh(TEST_DOUBLE);
    user(&project, &["task", "complete"]).assert_exit(1).assert_stderr("files have changed");
    task(&project, &["verify"]);
    project.sh("git commit -qam double");
    let completed = task(&project, &["complete"]);

    assert_eq!(completed["state"], "complete");
    let score = &completed["score"];
    assert_eq!(json!([score["points"], score["known"], score["grade"]]), json!([100, 100, "A"]));
    user(&project, &["task", "status"]).assert_exit(1).assert_stderr("no task is active");
}

#[test]
fn acceptance_needs_its_text_and_is_not_excused_for_failing_at_the_start() {
    for (accept, why) in [
        ("echo 41 :: 42", "the output lacks \"42\""),
        ("test -f missing", "exit code: 1"),
        ("./not-written-yet.sh", "exit code: 127"),
        ("python3 -m unittest -k no_such_test", "0 passed"),
    ] {
        let project = calculator();
        task(&project, &["start", "work", "--accept", accept]);
        project.sh(ADD_DOUBLE);

        assert_contains!(user(&project, &["task", "verify"]).assert_exit(3).stdout, why);
        user(&project, &["task", "complete"]).assert_exit(1);
    }
}

#[test]
fn acceptance_runs_at_stop_although_the_model_never_calls_the_tool() {
    let project = notes();
    task(&project, &["start", "write the answer", "--accept", "cat answer.md :: 42"]);
    let model = FakeModel::serve([
        bash("echo 41 > answer.md"),
        done(),
        bash("echo 42 > answer.md"),
        done(),
    ]);

    project.run(&model, &["go on"]).assert_exit(0).assert_stderr("cat answer.md: passed");

    assert_contains!(model.request(0).user_texts().join("\n"), "accept: cat answer.md :: 42");
    assert_contains!(model.request(2).user_texts().join("\n"), "the output lacks \"42\"");
}

#[test]
fn a_question_asked_during_a_task_runs_no_acceptance_command() {
    let project = notes();
    task(&project, &["start", "later", "--accept", "false"]);

    assert_eq!(results_of(&project, [bash("cat other.txt")]).len(), 1);
}

#[test]
fn the_model_takes_a_task_through_its_gates_and_pays_for_no_run_twice() {
    let project = calculator();
    let accept = "echo run >> ../tmp/runs; python3 -c 'from calc import double'";
    let start = json!({"action": "start", "goal": "add double", "accept": [accept]});

    let results = results_of(
        &project,
        [
            Reply::call("more_tools", json!({"name": "task", "arguments": start})),
            bash(ADD_DOUBLE),
            bash(accept),
            tool(json!({"action": "verify"})),
            tool(json!({"action": "complete"})),
        ],
    );

    assert_contains!(results[3], "verified: the checks pass");
    assert_contains!(results[4], "Task 1 (complete): add double [92/100 (A)]");
    assert_eq!(project.read("../tmp/runs"), "run\n");
}

#[test]
fn the_models_own_acceptance_command_verifies_nothing() {
    let project = notes();
    let start = tool(json!({"action": "start", "goal": "work", "accept": ["true"]}));

    results_of(&project, [start, write("new.py")]);

    assert_eq!(project.events("verify/receipt")[0]["verdict"], "unverified");
}

#[test]
fn the_model_cannot_weaken_widen_or_leave_what_the_user_set() {
    let project = notes();
    let args = ["start", "work", "--scope", "src", "--accept", "false", "--blocker", "ask legal"];
    let before = task(&project, &args);

    let results = results_of(
        &project,
        [
            tool(json!({"action": "update", "scope": ["**"]})),
            tool(json!({"action": "update", "remove": ["false"]})),
            tool(json!({"action": "update", "accept": ["false"], "remove": ["ask legal"]})),
            tool(json!({"action": "start", "goal": "an easier one"})),
            tool(json!({"action": "abort"})),
        ],
    );

    results.iter().for_each(|result| assert_contains!(result, "only the user can change it"));
    let after = task(&project, &["status"]);
    for field in ["id", "scope", "acceptance", "blockers", "decisions"] {
        assert_eq!(after[field], before[field]);
    }
}

#[test]
fn the_model_can_take_back_its_own_acceptance_command_but_that_is_recorded() {
    let project = notes();
    task(&project, &["start", "work"]);

    let (add, remove) = (json!(["flase"]), json!(["flase"]));
    results_of(
        &project,
        [
            tool(json!({"action": "update", "accept": add})),
            tool(json!({"action": "update", "remove": remove})),
        ],
    );

    let after = task(&project, &["status"]);
    assert_eq!(after["acceptance"], json!([]));
    assert_contains!(after["decisions"][0]["text"].as_str().unwrap(), "`flase`");
}

#[test]
fn the_command_line_in_the_models_shell_points_to_the_tool() {
    let project = notes();
    task(&project, &["start", "work"]);

    let abort = format!("{} task abort", env!("CARGO_BIN_EXE_jackline"));
    let results = results_of(&project, [bash(&abort)]);

    assert_contains!(results[0], "call the `task` tool");
    assert_eq!(task(&project, &["status"])["state"], "started");
}

#[test]
fn decisions_outlast_the_session_and_the_model_hears_when_the_task_ends() {
    let project = notes();
    task(&project, &["start", "work"]);
    results_of(&project, [tool(json!({"action": "update", "decisions": ["use tabs"]}))]);
    let mut abort = project.jackline();
    abort.args(["task", "abort"]);
    let aborting = Reply::with(move |_| {
        Run::of(&mut abort).assert_exit(0);
        bash("true")
    });

    let news = news_of(&project, [bash("true"), aborting]);

    assert_eq!(news.matches("decision: use tabs").count(), 1);
    assert_contains!(news, "No task is active now.");
}

#[test]
fn the_task_is_in_the_first_request_after_a_compaction() {
    let project = small_project();
    task(&project, &["start", "tidy", "--decision", "use tabs"]);
    let model = small_model((0..14).map(chore));

    project.run(&model, &["go on"]).assert_exit(0);

    let mut texts = model.requests().into_iter().map(|request| request.text().to_owned());
    let first = texts.find(|text| text.contains("<compacted-summary>")).unwrap();
    assert_contains!(first, "decision: use tabs");
}

#[test]
fn a_task_waits_for_its_dependency_and_a_blocker_keeps_it_open() {
    let project = notes();
    task(&project, &["start", "first", "--blocker", "needs a review"]);
    task(&project, &["start", "second", "--depends-on", "1"]);
    assert_eq!(task(&project, &["status"])["id"], 1);
    project.write("src/a.txt", "changed\n");
    task(&project, &["verify"]);

    user(&project, &["task", "complete"]).assert_exit(1).assert_stderr("needs a review");
    task(&project, &["update", "--remove", "needs a review"]);
    task(&project, &["complete"]);

    assert_eq!(task(&project, &["status"])["id"], 2);
    user(&project, &["task", "verify"]).assert_exit(1).assert_stderr("its implement gate");
}

#[test]
fn processes_that_update_at_once_lose_nothing() {
    let project = notes();
    task(&project, &["start", "work"]);

    let update =
        |n: u32| project.jackline().args(["task", "update", "--decision", &n.to_string()]).spawn();
    let children: Vec<_> = (0..16).map(update).collect();
    for child in children {
        Run::from(child.unwrap().wait_with_output().unwrap()).assert_exit(0);
    }

    assert_eq!(task(&project, &["status"])["decisions"].as_array().unwrap().len(), 16);
}

#[test]
fn bad_input_is_refused_and_starts_nothing() {
    let (project, long) = (notes(), "x".repeat(2001));
    for (args, why) in [
        (&["work", "--scope", "src/["][..], "glob"),
        (&["work", "--scope", "../elsewhere"], "leaves the task's folder"),
        (&["work", "--accept", " :: 42"], "has no command"),
        (&["work", "--depends-on", "7"], "there is no task 7"),
        (&[&long], "longer than 2000 bytes"),
    ] {
        user(&project, &[&["task", "start"], args].concat()).assert_exit(1).assert_stderr(why);
    }
    assert_eq!(user(&project, &["task", "list"]).stdout, "This project has no tasks.\n");
}

#[test]
fn what_was_not_observed_is_unknown_and_earns_nothing() {
    let project = project().with_files([("a.txt", "a\n")]);
    task(&project, &["start", "work"]);
    project.write("a.txt", "b\n");
    task(&project, &["verify"]);

    let completed = task(&project, &["complete"]);

    for name in ["testing", "code-quality", "assertions", "scope"] {
        assert_eq!(dimension(&completed, name), &Value::Null);
    }
    let report = user(&project, &["task", "status", "1"]);
    assert_contains!(report.stdout, "Score: 30/100, with 70 points unknown");
}

#[test]
fn a_task_that_does_not_compile_gets_an_f_even_with_no_check_to_fail() {
    let project = notes();
    task(&project, &["start", "work", "--accept", "true"]);
    project.write("src/lib.rs", "fn broken( {\n");
    task(&project, &["verify"]);

    let completed = task(&project, &["complete"]);

    assert_eq!(dimension(&completed, "code-quality"), 0);
    assert_eq!(completed["score"]["grade"], "F");
}

#[test]
fn an_old_pass_does_not_lift_a_task_that_was_aborted() {
    let project = calculator();
    task(&project, &["start", "work"]);
    project.sh(ADD_DOUBLE);
    task(&project, &["verify"]);
    project.write("calc.py", "def add(:\n");

    assert_eq!(task(&project, &["abort"])["score"]["grade"], "F");
}

#[test]
fn a_task_started_in_a_folder_is_verified_there_from_anywhere_in_the_project() {
    let project = notes();
    let start = ["task", "start", "work", "--scope", "a.txt", "--accept", "cat a.txt :: new"];
    Run::of(project.jackline().current_dir(project.path("src")).args(start)).assert_exit(0);

    let news = news_of(&project, [bash("echo new > src/a.txt")]);

    assert!(!news.contains("[task-guard]"), "{news}");
    assert_eq!(task(&project, &["verify"])["evidence"]["outOfScope"], json!([]));
    assert_eq!(task(&project, &["complete"])["state"], "complete");
}

#[test]
fn a_test_that_an_earlier_session_weakened_fails_the_gate() {
    let project = calculator();
    task(&project, &["start", "work"]);
    project.write("test_calc.py", TEST.replace("    def", "    @unittest.skip('no')\n    def"));
    project.sh("git commit -qam skip");

    user(&project, &["task", "verify"]).assert_exit(4);

    assert_eq!(dimension(&task(&project, &["status"]), "assertions"), 0);
    assert_eq!(task(&project, &["verify", "--allow-test-changes"])["state"], "verified");
}

#[test]
fn uncommitted_work_from_before_the_task_is_not_the_tasks() {
    let project = notes();
    project.write("other.txt", "the user's\n");
    task(&project, &["start", "work", "--scope", "src"]);
    project.write("src/a.txt", "changed\n");
    project.write("stray.txt", "stray\n");

    let evidence = &task(&project, &["verify"])["evidence"];

    assert_eq!(json!([evidence["files"], evidence["outOfScope"]]), json!([2, ["stray.txt"]]));
}

#[test]
fn an_edit_outside_the_scope_is_advised_on_once_whichever_tool_makes_it() {
    let project = notes();
    task(&project, &["start", "work", "--scope", "src"]);

    let news = news_of(
        &project,
        [write("src/b.txt"), write("new.txt"), bash("echo x >> new.txt"), bash("rm other.txt")],
    );

    assert_eq!(news.matches("[task-guard]").count(), 2);
    assert_contains!(news, "(src) does not include new.txt");
    assert_contains!(news, "(src) does not include other.txt");
}

#[test]
fn a_blocking_task_guard_refuses_source_edits_until_there_is_a_task() {
    let project = notes();
    project.configure("- id: task-guard\n  config: {level: block}\n");

    let start = tool(json!({"action": "start", "goal": "work"}));
    let results = results_of(&project, [write("a.py"), write("README.md"), start, write("b.py")]);

    assert_contains!(results[0], "needs an active task");
    let exists = ["a.py", "README.md", "b.py"].map(|name| project.path(name).exists());
    assert_eq!(exists, [false, true, true]);
}

#[test]
fn a_commit_or_merge_off_the_tasks_branch_is_drift() {
    let project = notes();
    project.configure("- id: task-drift\n  config: {level: block}\n");
    project.sh("git branch side");
    task(&project, &["start", "work"]);
    let commit = "git commit -q --allow-empty -m x";
    let cases = [
        (commit.to_owned(), false),
        (format!("git checkout -q other.txt && {commit}"), false),
        (format!("git switch -q side && git switch -q - && {commit}"), false),
        (format!("git init -q ../tmp/r && cd ../tmp/r && git switch -qc b && {commit}"), false),
        (format!("git checkout -qb new && {commit}"), true),
        ("git checkout -q side && git merge main".into(), true),
        ("git switch -q side && echo 'git commit'".into(), false),
        (format!("bash -c '{commit}'"), true),
    ];

    let results = results_of(&project, cases.iter().map(|(command, _)| bash(command)));

    for ((command, drifts), result) in cases.iter().zip(results) {
        assert_eq!(result.contains("but task 1 is on main"), *drifts, "{command}: {result}");
    }
}

#[test]
fn people_are_answered_in_their_language_and_the_model_in_english() {
    let project = notes();
    project.configure("- id: locale\n  config: {locale: zh}\n");

    assert_contains!(user(&project, &["task", "start", "work"]).stdout, "任务 1");
    assert_contains!(results_of(&project, [tool(json!({"action": "status"}))])[0], "Task 1");
}
