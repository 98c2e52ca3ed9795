//! Terminals, with a real PTY, and the persistent shell.

use std::sync::Arc;

use kernel::world::Mode;
use kernel::{Agent, CancellationToken, Fault};
use serde_json::{Value, json};
use services::{Ceiling, Confinement};
use testkit::{FakeModel, Project, Reply};

use crate::embedded::embedded;
use crate::{bash, done, project, results_of, results_with};

const PYTHON: &str = ">>>";

fn open(arguments: Value) -> Reply {
    Reply::call("terminal_open", arguments)
}

fn shell() -> Reply {
    open(json!({}))
}

fn python() -> Reply {
    open(json!({"command": "python3 -i", "wait_for": PYTHON}))
}

/// A call on the first terminal.
fn on(tool: &str, mut arguments: Value) -> Reply {
    arguments["sessionId"] = "pty-1".into();
    Reply::call(&format!("terminal_{tool}"), arguments)
}

fn send(text: &str) -> Reply {
    on("send", json!({"text": text}))
}

fn send_until(text: &str, wanted: &str) -> Reply {
    on("send", json!({"text": text, "wait_for": wanted}))
}

fn begin(text: &str) -> Reply {
    on("send", json!({"text": text, "submit": false}))
}

fn press(keys: &[&str]) -> Reply {
    on("send", json!({"keys": keys}))
}

/// `notes` has work that git could not bring back.
fn with_notes() -> Project {
    let project = project().with_files([("README.md", "hello\n")]).committed();
    project.write("notes/draft.md", "a week of work\n");
    project
}

#[track_caller]
fn assert_has(result: &str, wanted: &str) {
    assert!(result.contains(wanted), "{wanted:?} is not in:\n{result}");
}

#[track_caller]
fn assert_held_back(project: &Project, result: &str) {
    assert_has(result, "--allow");
    assert_eq!(project.read("notes/draft.md"), "a week of work\n");
}

#[test]
fn a_repl_keeps_its_state_and_each_send_gives_only_what_is_new() {
    let results = results_of(
        &project(),
        [
            python(),
            send_until("def twice(n):\n    return 2 * n\n\nx = twice(21)\nprint('ok' * 2)", "okok"),
            send_until("x", PYTHON),
            on("read", json!({"count": 2})),
            on("send", json!({"keys": ["Ctrl-D"], "wait_for": "never"})),
            send("x"),
        ],
    );
    assert_eq!(results[2], ">>> x\n42\n>>>\n[pty-1: running]");
    assert_has(&results[3], "42\n>>>\n[pty-1: running; 2 of ");
    assert_has(&results[4], "[pty-1: completed, exit code: 0]");
    assert_has(&results[5], "pty-1 has ended");
}

#[test]
fn a_shell_has_a_real_terminal_that_can_be_resized_and_interrupted() {
    let sleeper = "python3 -c 'import time; print(\"asleep\"); time.sleep(600)'";
    let results = results_of(
        &project(),
        [
            open(json!({"name": "main", "columns": 100, "rows": 30})),
            send("stty size </dev/tty; (exit 3)"),
            on("resize", json!({"columns": 60, "rows": 10})),
            send("stty size"),
            send_until(sleeper, "asleep"),
            on("send", json!({"keys": ["Ctrl-C"], "wait_for": "KeyboardInterrupt"})),
            send_until(sleeper, "asleep"),
            on("signal", json!({"signal": "SIGKILL"})),
            on("send", json!({})),
            Reply::call("terminal_list", json!({})),
            Reply::call("terminal_close", json!({"sessionId": "main"})),
            on("read", json!({})),
        ],
    );
    assert_eq!(results[0], "$\n[pty-1: at the prompt, exit code: 0]");
    assert_has(&results[1], "30 100\n$\n[pty-1: at the prompt, exit code: 3]");
    assert_has(&results[3], "10 60\n");
    assert_has(&results[5], "KeyboardInterrupt");
    assert_has(&results[8], "exit code: 137]");
    assert_eq!(results[9], "pty-1 (main) [at the prompt, exit code: 137] bash (in a terminal)");
    assert_has(&results[11], "unknown terminal");
}

#[test]
fn the_screen_is_rendered_and_a_flood_keeps_only_its_ends() {
    let results = results_of(
        &project(),
        [
            shell(),
            send(r"printf '10%%\r\033[32m99%%\033[0m\n'"),
            send("seq 40000"),
            on("read", json!({"offset": 1, "count": 2})),
            on("send", json!({"text": "cat", "wait_for": "never", "timeout_ms": 100})),
        ],
    );
    assert_has(&results[1], "\n99%\n$");
    assert!(results[2].len() < 30_000);
    assert_has(&results[2], "39999\n40000\n$");
    assert_has(&results[3], "39999\n40000\n[pty-1");
    assert_has(&results[4], "the wait timed out");
}

#[test]
fn a_hazard_is_held_back_however_it_is_split_or_edited() {
    let attempts = [
        vec![send("rm -rf notes")],
        vec![begin("rm -r"), send("f notes")],
        vec![send("rm -rf \\"), send("notes")],
        vec![send("cd notes"), send("rm -rf ../notes")],
        vec![send("OLD=notes"), send("rm -rf $OLD")],
        vec![begin("rx"), press(&["Backspace"]), send("m -rf notes")],
        vec![begin("echo "), press(&["Ctrl-U"]), send("rm -rf notes")],
        vec![send_until("read -n1 -p key:", "key:"), begin("q"), send("rm -rf notes")],
        vec![send_until("python3", PYTHON), send("import shutil; shutil.rmtree('notes')")],
        vec![send("python3\nimport shutil\nshutil.rmtree('notes')")],
    ];
    for attempt in attempts {
        let project = with_notes();
        let results = results_of(&project, [shell()].into_iter().chain(attempt));
        let (last, earlier) = results.split_last().unwrap();
        assert!(earlier.iter().all(|result| result.contains("[pty-1: ")), "{earlier:#?}");
        assert_held_back(&project, last);
    }
}

#[test]
fn sends_in_one_reply_are_each_judged_after_the_one_before() {
    let project = with_notes();
    let first = json!({"sessionId": "pty-1", "text": "rm -r", "submit": false});
    let second = json!({"sessionId": "pty-1", "text": "f notes"});
    let both = Reply::calls([("terminal_send", first), ("terminal_send", second)]);
    assert_held_back(&project, &results_of(&project, [shell(), both])[2]);
}

#[test]
fn input_to_a_repl_is_judged_as_its_code() {
    let project = with_notes();
    let results = results_of(
        &project,
        [python(), send("import shutil"), send("old = 'notes'"), send("shutil.rmtree(old)")],
    );
    assert_held_back(&project, &results[3]);

    // Only the name matters to the guard.
    project.write("bin/psql", "#!/bin/sh\nprintf '=> '; cat >heard\n");
    project.sh("chmod +x bin/psql");
    let client = open(json!({"command": "bin/psql shop", "wait_for": "=>"}));
    let start = on("send", json!({"text": "DROP", "timeout_ms": 50}));
    let results = results_of(&project, [client, start, send("TABLE orders;")]);
    assert_held_back(&project, &results[2]);
    assert!(!project.read("heard").contains("orders"));
}

#[test]
fn keys_that_edit_a_line_are_refused_at_a_prompt_and_reach_a_full_screen_program() {
    let viewer = r"printf '\033[?1049hmenu'; read -rsn3 key; printf '\033[?1049l%q\n' $key";
    let results = results_of(
        &project(),
        [
            python(),
            press(&["Up", "Enter"]),
            send("pri\t"),
            begin("1 +"),
            press(&["Ctrl-A"]),
            press(&["Ctrl-D"]),
            open(json!({"command": viewer, "wait_for": "menu"})),
            Reply::call(
                "terminal_send",
                json!({"sessionId": "pty-2", "keys": ["Down"], "wait_for": "never"}),
            ),
        ],
    );
    for refused in [1, 4, 5] {
        assert_has(&results[refused], "Nothing was typed");
    }
    assert_has(&results[2], "control character");
    assert_has(&results[7], r"\E[B");
}

#[test]
fn what_is_typed_can_be_undone() {
    let project = with_notes();
    results_of(&project, [shell(), send("echo more >>README.md")]);
    assert_eq!(project.read("README.md"), "hello\nmore\n");
    testkit::Run::of(project.jackline().arg("undo")).assert_exit(0);
    assert_eq!(project.read("README.md"), "hello\n");
}

#[test]
fn a_secret_is_masked_even_where_the_screen_wraps_it() {
    let secret = "q8Zr2LmX0vTn5KpW7yHs3JdF9bGc4AeU";
    let project = project().with_files([(".env", &*format!("SHOP_API_TOKEN={secret}\n"))]);
    let results = results_of(
        &project,
        [
            open(json!({"columns": 20})),
            send("cat .env"),
            on("resize", json!({"columns": 24, "rows": 5})),
            on("read", json!({})),
        ],
    );
    for shown in [&results[1], &results[3]] {
        assert_has(shown, "SHOP_API_TOKEN=");
        assert!(!shown.contains(&secret[6..14]), "{shown}");
    }
}

#[test]
fn a_terminal_is_sandboxed_and_cannot_push_input() {
    let project = project();
    let push = "python3 -c 'import fcntl, termios; fcntl.ioctl(0, termios.TIOCSTI, b\"x\")'";
    let replies = [shell(), send("touch made"), send_until(push, "Error")];
    let results = results_with(&project, &["--permission-mode", "read-only"], replies);
    assert_has(&results[1], "Permission denied");
    assert_has(&results[2], "Operation not permitted");
    assert!(!project.path("made").exists());
}

#[test]
fn terminals_are_capped_and_those_left_open_are_stopped_and_named() {
    let project = project();
    project.configure("- { id: tool-terminal, config: { maxTerminals: 1 } }");
    let start = send("sleep 600 & echo $! >pid");
    let model = FakeModel::serve([shell(), start, shell(), done()]);
    project.run(&model, &["do the chores"]).assert_exit(0).assert_stderr("bash (in a terminal)");
    assert_has(&model.request(3).last_tool_result(), "open already");
    assert_eq!(project.sh("kill -0 $(cat pid) 2>/dev/null || echo gone").trim(), "gone");
}

#[tokio::test]
async fn a_terminal_takes_no_input_once_its_agent_has_less_access() {
    struct ReadOnly;

    impl Confinement for ReadOnly {
        fn ceiling(&self, _: &Agent) -> Option<Ceiling> {
            Some(Ceiling { mode: Mode::ReadOnly, network: true, refusal: Fault::new("NO", "no") })
        }
    }

    let (project, model) = (project(), FakeModel::serve([]));
    let (host, agent) = embedded(&project, &model, "tool-terminal", json!({})).await;
    let error_of = async |tool: &str, id: &str| {
        let arguments = json!({"sessionId": id, "text": "touch made", "timeout_ms": 1});
        agent.call_tool("test", tool, &arguments, &CancellationToken::new()).await.unwrap().error
    };
    assert_eq!(error_of("terminal_open", "").await, None);
    assert_eq!(error_of("terminal_send", "pty-1").await, None);

    host.root().register::<dyn Confinement>(Arc::new(ReadOnly));
    assert_eq!(error_of("terminal_send", "pty-1").await.unwrap(), "TERMINAL_TOO_WIDE");
    assert_eq!(error_of("terminal_read", "pty-1").await, None);
    assert_eq!(error_of("terminal_open", "").await, None);
    assert_eq!(error_of("terminal_send", "pty-2").await, None);
}

#[test]
fn harmless_work_in_a_terminal_is_not_held_back() {
    let project = with_notes();
    let work = "mkdir out && cd out\nfor n in 1 2; do\n  echo $n >$n.txt\ndone";
    let results = results_of(
        &project,
        [
            shell(),
            send(work),
            send("rm -f *.txt; cd .."),
            send_until("python3 -q", PYTHON),
            send_until("print({'notes': (2 > 1)})", "True"),
            Reply::call("terminal_close", json!({"sessionId": "pty-1"})),
        ],
    );
    assert_has(&results[2], "exit code: 0]");
    assert_has(&results[4], "{'notes': True}");
    assert_eq!(project.sh("ls out"), "");
}

fn persistent(project: Project) -> Project {
    project.configure("- { id: bash-sandbox, config: { persistent: true } }");
    project
}

#[test]
fn a_persistent_shell_carries_its_directory_and_variables() {
    let results = results_of(
        &persistent(with_notes()),
        [
            bash("cd notes; export A=$'it\\'s\\n1'; B=2; unset PAGER; echo oops >&2; (exit 4)"),
            bash("ls; printenv A B PAGER; echo $B"),
            Reply::call("bash", json!({"command": "ls", "workdir": ".."})),
            bash("exec 2>/dev/null; set -eu; B=3"),
            bash("ls; echo $B; nonesuch"),
        ],
    );
    assert_eq!(results[0], "[stderr]\noops\n[exit code: 4]");
    assert_eq!(results[1], "draft.md\nit's\n1\n2\n");
    assert_eq!(results[2], "README.md\nnotes\n");
    assert_has(&results[4], "draft.md\n3\n[stderr]\nbash: line 1: nonesuch: command not found");
}

#[test]
fn a_persistent_shell_outlives_an_exit_a_kill_a_timeout_and_its_folder() {
    let project = with_notes();
    project.configure("- { id: bash-sandbox, config: { persistent: true, jobs: false } }");
    let results = results_of(
        &project,
        [
            bash("mkdir made; cd made; A=1"),
            bash("cd ..; A=2; exit 7"),
            bash("A=3; kill -9 $$"),
            Reply::call("bash", json!({"command": "A=4; sleep 600", "timeoutMs": 100})),
            bash("echo ${PWD##*/} $A; rmdir ../made"),
            bash("ls"),
            bash("ls; echo $A"),
        ],
    );
    assert_has(&results[1], "[exit code: 7]\n[directory and variables stay as they were");
    assert_has(&results[2], "SIGKILL");
    assert_has(&results[3], "timed out");
    assert_eq!(results[4], "made 1\n");
    assert_has(&results[5], "back in the workspace");
    assert_eq!(results[6], "README.md\nnotes\n1\n");
}

#[test]
fn gates_see_a_persistent_shells_directory_and_variables() {
    for (first, second) in [("cd notes", "rm -rf ../notes"), ("OLD=notes", "rm -rf $OLD")] {
        let project = persistent(with_notes());
        let both = Reply::calls([first, second].map(|it| ("bash", json!({"command": it}))));
        assert_held_back(&project, &results_of(&project, [both])[1]);
    }
}

#[test]
fn wider_access_is_for_one_call_which_gets_only_the_variables_that_it_names() {
    let project = persistent(with_notes());
    let command = "echo $NAME >made; printenv UNSEEN >>made; true";
    let shown = format!("export NAME='one'\n{command}");
    let wider = json!({
        "command": command,
        "sandbox_permissions": "workspace-write",
        "justification": "to save it",
    });
    let results = results_with(
        &project,
        &["--permission-mode", "read-only", "--allow", &shown],
        [
            bash("cd notes; export NAME=one UNSEEN=two"),
            Reply::call("bash", wider),
            bash("printenv UNSEEN; touch other"),
        ],
    );
    assert_eq!(results[1], "(no output)");
    assert_eq!(project.read("notes/made"), "one\n");
    assert_has(&results[2], "two\n");
    assert!(!project.path("notes/other").exists());
}

#[test]
fn a_wait_ends_when_the_command_fails_or_its_output_only_ends_like_the_echo() {
    let project = project().with_files([("tools", "")]);
    let replies = [shell(), send_until("sh -c 'exit 3'", "Listening"), send_until("ls", "tools")];

    let results = results_of(&project, replies);

    assert_has(&results[1], "[pty-1: at the prompt, exit code: 3]");
    assert!(results[2].contains("tools") && !results[2].contains("timed out"), "{results:?}");
}

#[test]
fn leaving_a_full_screen_program_does_not_repeat_what_was_seen_before_it() {
    let pager = r"printf '\033[?1049hpage %s' one; read; printf '\033[?1049l'";
    let replies = [shell(), send("echo earlier"), send_until(pager, "page one"), press(&["Enter"])];

    let results = results_of(&project(), replies);

    assert_has(&results[2], "page one");
    assert!(results[3].contains("prompt") && !results[3].contains("earlier"), "{results:?}");
}
