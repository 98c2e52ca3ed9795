use serde_json::{Value, json};
use testkit::{FakeE2b, FakeModel, Project, Reply, Run, assert_contains};

use super::{lsp, lsp_at};
use crate::{bash, done, project, results_of, results_with};

const WORDS: &str = "pid\ncrash\nbabble\nask\nreach\nhang\n";

/// The row's patch, with the scripted server for `.toy` files.
fn patch(mut config: Value) -> String {
    config["servers"] = json!({
        "absent": {"command": "no-such-server", "extensionToLanguage": {".toy": "toy", ".odd": "odd"}},
        "toy": {
            "command": "python3",
            "args": ["server.py"],
            "extensionToLanguage": {".toy": "toy"},
            "configuration": {"toy": {"depth": 3}},
        },
    });
    json!([{"id": "lsp", "config": config}]).to_string()
}

fn files() -> Project {
    project().with_files([("server.py", include_str!("server.py")), ("a.toy", WORDS)])
}

fn toy(config: Value) -> Project {
    let project = files();
    project.configure(&patch(config));
    project
}

fn hover(word: &str) -> Reply {
    Reply::call("lsp", hovering(word))
}

fn hovering(word: &str) -> Value {
    json!({"operation": "hover", "file_path": "a.toy", "symbol": word})
}

fn pid(result: &str) -> rustix::process::Pid {
    rustix::process::Pid::from_raw(result.parse().expect(result)).unwrap()
}

#[test]
fn calls_side_by_side_share_one_server_which_ends_with_the_run() {
    let both = Reply::calls([("lsp", hovering("pid")), ("lsp", hovering("pid"))]);

    let results = results_of(&toy(json!({})), [both]);

    assert_eq!(results[0], results[1]);
    assert!(rustix::process::test_kill_process(pid(&results[0])).is_err());
}

#[test]
fn a_child_uses_its_parents_server_and_leaves_it_running() {
    let child = Reply::call(
        "subagent",
        json!({"description": "Look", "prompt": "Look at a.toy.", "run_in_background": false}),
    );
    let tell = Reply::with(|request| Reply::text(format!("It is {}.", request.last_tool_result())));

    let results =
        results_of(&toy(json!({})), [hover("pid"), child, hover("pid"), tell, hover("pid")]);

    assert_contains!(results[1], format!("It is {}.", results[0]));
    assert_eq!(pid(&results[0]), pid(&results[2]));
}

#[test]
fn a_server_that_dies_or_babbles_is_reported_and_then_started_again() {
    let calls = ["pid", "crash", "babble", "pid"].map(hover);

    let results = results_of(&toy(json!({})), calls);

    assert_eq!(results[1], "Error: toy exited with code 1\nout of cheese");
    assert_contains!(results[2], "toy wrote something that is not LSP: \"Welcome to the server!");
    assert_ne!(pid(&results[0]), pid(&results[3]));
}

#[test]
fn a_silent_server_times_out_and_is_replaced_the_second_time() {
    let calls = ["pid", "hang", "hang", "pid"].map(hover);

    let results = results_of(&toy(json!({"timeoutMs": 4000})), calls);

    assert_contains!(results[1], "toy gave no answer in 4s");
    assert_ne!(pid(&results[0]), pid(&results[3]));
}

#[test]
fn a_servers_requests_are_answered_and_its_edits_refused() {
    let results = results_of(&toy(json!({})), [hover("ask")]);

    assert_eq!(results, [r#"[[3, null], {"applied": false}, -32601]"#]);
}

#[test]
fn in_every_mode_a_server_writes_only_its_cache_and_has_no_network() {
    for flags in [&[][..], &["--plan"], &["--permission-mode", "danger-full-access"]] {
        let results = results_with(&toy(json!({})), flags, [hover("reach")]);

        let reach = r#"{"workspace": "refused", "cache": "allowed", "network": "refused"}"#;
        assert_eq!(results, [reach], "{flags:?}");
    }
}

#[test]
fn an_edit_starts_no_server_but_a_running_one_reports_on_it() {
    let project = toy(json!({"editTimeoutMs": 60000}));
    let results = results_of(
        &project,
        [bash("echo bad >> a.toy"), lsp("diagnostics", "a.toy"), bash("echo too bad >> a.toy")],
    );

    assert!(!results[0].contains("New errors"), "{}", results[0]);
    assert_eq!(results[1], "a.toy:7:1: error: bad\n    bad");
    let added = "\nNew errors, from toy:\na.toy:8:1: error: bad\n    too bad";
    assert!(results[2].ends_with(added), "{}", results[2]);
}

#[test]
fn in_an_e2b_sandbox_a_server_is_as_confined_and_reports_on_edits_too() {
    let (project, e2b) = (toy(json!({"editTimeoutMs": 60000})), FakeE2b::start());
    let model = FakeModel::serve([hover("reach"), bash("echo bad >> a.toy"), done()]);

    Run::of(e2b.attach(&mut project.command(&model)).args(["--sandbox", "e2b", "do the chores"]))
        .assert_exit(0);

    let reach = model.request(1).last_tool_result();
    assert_contains!(reach, r#""workspace": "refused", "cache": "allowed""#);
    assert_contains!(model.request(2).last_tool_result(), "a.toy:7:1: error: bad");
}

#[test]
fn an_edit_goes_through_when_the_server_says_nothing_of_it() {
    let project = toy(json!({"editTimeoutMs": 1000}));

    let results = results_of(&project, [hover("pid"), bash("echo mute bad | tee a.toy")]);

    assert_eq!(results[1].trim(), "mute bad");
}

#[test]
fn a_long_answer_is_cut_and_what_cannot_be_answered_says_why() {
    let project = toy(json!({})).with_files([("b.odd", ""), ("c.txt", "")]);
    project.write("big.toy", vec![b'\n'; 5 << 20]);

    let results = results_of(
        &project,
        [
            lsp_at("findReferences", "a.toy", 1, "pid"),
            lsp("documentSymbol", "a.toy"),
            lsp("diagnostics", "b.odd"),
            lsp("diagnostics", "c.txt"),
            lsp("diagnostics", "big.toy"),
            lsp("hover", "a.toy"),
        ],
    );

    assert_eq!(results[0].lines().nth(100), Some("(4900 more not shown)"));
    assert_contains!(results[1], "toy does not offer textDocument/documentSymbol");
    assert_contains!(results[2], ".odd files need `no-such-server`, which is not installed");
    assert_contains!(results[3], "no language server is known for .txt files");
    assert_contains!(results[4], "it is over 4 MB");
    assert_contains!(results[5], "give `line`, and `symbol` or `character`");
}

#[test]
fn an_untrusted_project_cannot_name_a_server() {
    let project = files();
    project.write(".jackline/cordis.patch.yml", patch(json!({})));

    let results = results_of(&project, [hover("pid")]);

    assert_contains!(results[0], "no language server is known for .toy files");
}
