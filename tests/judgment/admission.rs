//! Log admission: what the model is shown of long output.

use serde_json::{Value, json};
use testkit::{FakeJudge, FakeModel, JUDGE_FAULTS, Project, Reply, Request, Stance};

use super::{ledger, run_judged};
use crate::{bash, done, project, results_of};

const CAUSE: &str = "oven.c:7:2: error: 'timer' undeclared";

fn steps(count: usize) -> String {
    (0..count).map(|n| format!("Compiling part_{n}.c\n")).collect()
}

/// `sh build.sh` fails, with the cause on line 5001 of 10,002.
fn broken() -> Project {
    let log = format!("{0}{CAUSE}\n{0}gave up\n", steps(5000));
    project().with_files([("build.log", &*log), ("build.sh", "cat build.log; exit 2")])
}

fn original(result: &str) -> &str {
    result.split_once("[full output: ").unwrap().1.split_once(']').unwrap().0
}

fn facts(project: &Project, kind: &str) -> Vec<Value> {
    ledger(project).into_iter().filter(|line| line["fact"] == kind).collect()
}

#[test]
fn a_buried_failure_is_shown_and_the_original_is_one_read_away() {
    let project = broken();
    let read_back = Reply::with(|request: &Request| {
        let result = request.last_tool_result();
        let gap = result.strip_prefix("[… lines 1-").unwrap().split_once(' ').unwrap().0;
        let offset = gap.parse::<u64>().unwrap() + 1;
        Reply::call("read", json!({"file_path": original(&result), "offset": offset, "limit": 1}))
    });
    let results = results_of(&project, [bash("sh build.sh"), read_back]);
    let shown = &results[0];
    assert!(shown.contains(CAUSE) && shown.ends_with("\n[exit code: 2]"), "{shown}");
    assert!(shown.len() < 2000, "{shown}");
    assert!(results[1].contains(shown.lines().nth(1).unwrap()), "{results:?}");
    assert_eq!(project.read(original(shown)), project.read("build.log"));

    let (reduction, read) = (&facts(&project, "reduction")[0], &facts(&project, "read-back")[0]);
    assert_eq!(reduction["bytesBefore"], project.read("build.log").len());
    assert_eq!(reduction["id"], read["id"]);
}

#[test]
fn errors_pipes_and_the_minimal_profile_are_covered() {
    let project = broken();
    let commands = ["sh build.sh >&2", "sh build.sh 2>&1 | tee copy"].map(bash);
    let mut results = results_of(&project, commands);
    results.extend(crate::results_with(&project, &["--profile", "minimal"], [bash("sh build.sh")]));
    for shown in results {
        assert!(shown.contains(CAUSE) && shown.len() < 2000, "{shown}");
    }
}

#[test]
fn a_green_run_shrinks_to_its_summary_and_is_saved_though_it_would_have_fitted() {
    let tests: String =
        (0..180).map(|n| format!("test oven::handles_error_{n} ... ok\n")).collect();
    let summary = "test result: ok. 180 passed; 0 failed; 0 ignored";
    let log = format!("running 180 tests\n{tests}\n{summary}\n");
    let project = project().with_files([("log", &*log), ("test.sh", "cat log")]);
    let shown = &results_of(&project, [bash("sh test.sh")])[0];
    assert!(shown.contains(summary) && shown.len() * 10 < log.len(), "{shown}");
    assert_eq!(project.read(original(shown)), log);
}

#[test]
fn what_was_asked_for_and_what_is_short_is_untouched() {
    let (log, table) = (steps(400), (0..900).map(|n| format!("row {n} 7\n")).collect::<String>());
    let json = format!("{{\n{}\"end\": 0\n}}\n", "\"Compiling\": \"50%\",\n".repeat(400));
    let project = project().with_files([("log", &*log), ("table", &table), ("json", &json)]);
    project.write("show.sh", "cat $1; exit $2");
    project.write("short", steps(100));
    let commands = ["cat log", "sh show.sh table 0", "sh show.sh json 1", "sh show.sh short 1"];
    let results = results_of(&project, commands.map(bash));
    for (shown, whole) in results.iter().zip([&log, &table, &json, &steps(100)]) {
        assert!(shown.starts_with(whole), "{shown}");
    }

    let model = FakeModel::serve([bash("sh show.sh log 0"), done()]);
    project.run(&model, &["Show me the full output of the build."]).assert_exit(0);
    assert_eq!(model.request(1).last_tool_result(), log);
    assert!(facts(&project, "reduction").is_empty());
}

#[test]
fn results_printed_before_a_failure_are_untouched() {
    let table: String = (0..900).map(|n| format!("row {n} 7\n")).collect();
    let script = "cat table; echo 'error: no row 900' >&2; exit 1";
    let project = project().with_files([("table", &*table), ("rows.sh", script)]);
    let shown = &results_of(&project, [bash("sh rows.sh")])[0];
    assert!(shown.starts_with(&table), "{shown}");
}

#[test]
fn a_job_is_read_whole_however_much_it_printed() {
    let start = Reply::call("bash", json!({"command": "sh build.sh", "run_in_background": true}));
    let wait = Reply::with(|request: &Request| {
        let started = request.last_tool_result();
        Reply::call("job_output", json!({"job_id": started.rsplit(' ').next(), "wait": true}))
    });
    let shown = &results_of(&broken(), [start, wait])[1];
    assert!(shown.contains(CAUSE) && shown.len() < 2500, "{shown}");
    assert!(shown.ends_with("[status: completed, exit code: 2]"), "{shown}");
}

#[test]
fn a_command_that_moves_to_a_job_is_shortened_after_the_move() {
    let command = "until [ -e go ]; do sleep 0.01; done; sh build.sh";
    let project = broken();
    let go = project.path("go");
    let wait = Reply::with(move |request: &Request| {
        std::fs::write(&go, "").unwrap();
        let moved = request.last_tool_result();
        let id = moved.trim_end_matches(']').rsplit(' ').next();
        Reply::call("job_output", json!({"job_id": id, "wait": true}))
    });
    let start = Reply::call("bash", json!({"command": command, "timeoutMs": 1}));
    let shown = &results_of(&project, [start, wait])[1];
    assert!(shown.contains(CAUSE) && shown.len() < 2500, "{shown}");
}

#[test]
fn a_script_gets_the_unfiltered_text_and_its_own_log_is_shortened() {
    let project = project().with_files([("log", &*steps(400)), ("build.sh", "cat log")]);
    project.configure("- { id: tools, config: { mode: both } }");
    let code = "const { stdout } = await tools.bash({command: 'sh build.sh'});\
        console.log(stdout.text); return stdout.text.length;";
    let shown = &results_of(&project, [Reply::call("run_code", json!({"code": code}))])[0];
    assert!(shown.starts_with("[… lines 1-398 omitted …]"), "{shown}");
    assert!(shown.ends_with(&format!("\n{}", steps(400).len())), "{shown}");
}

#[test]
fn secrets_in_kept_lines_are_masked() {
    let token = format!("ghp_{}", "q7W3".repeat(9));
    let log = format!("{}error: \x1b[1m{token}\x1b[0m was refused\n", steps(400));
    let project = project().with_files([("log", &*log), ("build.sh", "cat log; exit 1")]);
    let shown = &results_of(&project, [bash("sh build.sh")])[0];
    assert!(shown.contains("was refused") && !shown.contains(&token), "{shown}");
}

const ASIDE: &str = "the kitchen was last painted in spring";

/// The project, and what was shown of a log with a doubtful block well before its failure.
fn judged(judge: &FakeJudge) -> (Project, String) {
    let aside: String = ('a'..='h').map(|letter| format!("{letter}: {ASIDE}\n")).collect();
    let log = format!("{aside}{}{CAUSE}\n1 failed, 3 passed in 0.1s\n", steps(4000));
    let project = project().with_files([("log", &*log), ("build.sh", "cat log; exit 1")]);
    project.configure("- { id: completion-review, disabled: true }");
    let model = FakeModel::serve([bash("sh build.sh"), done()]);
    run_judged(&project, &model, judge, &["Why does it fail?"]).assert_exit(0);
    let shown = model.request(1).tool_results().remove(0);
    assert!(shown.contains(CAUSE) && shown.contains("1 failed, 3 passed"), "{shown}");
    (project, shown)
}

#[test]
fn a_judge_may_drop_a_doubtful_block_but_never_the_failure() {
    for (usefulness, is_dropped) in [(0.0, true), (0.4, false), (0.95, false)] {
        let (project, shown) = judged(&FakeJudge::answering(move |_, _| Stance::yes(usefulness)));
        assert_eq!(shown.contains(ASIDE), !is_dropped, "{shown}");
        let id = &facts(&project, "reduction")[0]["id"];
        let adoption = facts(&project, "adoption").into_iter().find(|it| it["id"] == *id).unwrap();
        assert_eq!(adoption["isAdopted"], is_dropped);
    }
}

#[test]
fn the_rules_stand_when_the_judge_fails() {
    for fault in JUDGE_FAULTS {
        let (_, shown) = judged(&FakeJudge::faulty(fault));
        assert!(shown.contains(ASIDE) && shown.len() < 2000, "{fault:?}: {shown}");
    }
}

#[test]
fn a_log_is_admitted_through_more_tools_too() {
    let arguments = json!({"command": "sh build.sh", "wait_for": "never"});
    let relayed = json!({"name": "terminal_open", "arguments": arguments});
    let shown = &results_of(&broken(), [Reply::call("more_tools", relayed)])[0];
    assert!(shown.contains(CAUSE) && shown.contains("[full output: "), "{shown}");
}
