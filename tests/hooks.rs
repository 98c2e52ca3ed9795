//! Users' Claude Code and Codex command hooks, run at our points.

mod trust;

use std::sync::Arc;

use kernel::message::UserMessage;
use serde_json::{Value, json};
use testkit::{FakeModel, Project, Reply, Run, assert_contains, wait_until};

use crate::compaction::{WINDOW, chore, small_model};
use crate::{bash, done, project, results_of, results_with};

const USER: &str = "../home/.claude/settings.json";
const PROJECT: &str = ".claude/settings.json";
const RECORD: &str = "cat >> ../tmp/heard";

/// Each hook is its event, its matcher and its command.
fn settings(hooks: &[(&str, &str, &str)]) -> Value {
    let mut events = json!({});
    for (event, matcher, command) in hooks {
        let mut groups = events[event].as_array().cloned().unwrap_or_default();
        groups
            .push(json!({"matcher": matcher, "hooks": [{"type": "command", "command": command}]}));
        events[event] = groups.into();
    }
    json!({"hooks": events})
}

fn enabled(row: &str, config: &str) -> Project {
    let project = project();
    project.configure(&format!("- insert: [{{id: {row}, config: {{{config}}}}}]"));
    project
}

fn claude(hooks: &[(&str, &str, &str)]) -> Project {
    claude_with("", &settings(hooks))
}

fn claude_with(config: &str, settings: &Value) -> Project {
    let project = enabled("hooks-claude-code", config);
    project.write(USER, settings.to_string());
    project
}

fn says(json: Value) -> String {
    format!("echo '{json}'")
}

fn specific(fields: Value) -> String {
    says(json!({"hookSpecificOutput": fields}))
}

/// What hooks were given.
pub(crate) fn heard(project: &Project) -> Vec<Value> {
    let lines = std::fs::read_to_string(project.path("../tmp/heard")).unwrap_or_default();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn column(rows: &[Value], key: &str) -> Value {
    rows.iter().map(|row| row[key].clone()).collect()
}

pub(crate) fn play(
    project: &Project,
    replies: impl IntoIterator<Item = Reply>,
) -> (Run, FakeModel) {
    let model = FakeModel::serve(replies);
    (project.run(&model, &["do the chores"]), model)
}

pub(crate) fn write(path: &str, content: &str) -> Reply {
    Reply::call("write", json!({"file_path": path, "content": content}))
}

#[test]
fn no_hook_runs_unless_its_row_is_inserted() {
    let project = project();
    project.write(USER, settings(&[("PreToolUse", "", "exit 2")]).to_string());

    assert_contains!(results_of(&project, [bash("echo ran")])[0], "ran");
    assert_eq!(project.events("hook/invoked").len(), 0);
}

#[test]
fn each_event_is_described_as_claude_code_would() {
    let events =
        "SessionStart UserPromptSubmit PreToolUse PostToolUse PostToolUseFailure Stop SessionEnd";
    let hooks: Vec<_> =
        events.split(' ').map(|event| (event, "", "cat >> ~/state/heard")).collect();
    let project = claude_with("stateDirs: [~/state]", &settings(&hooks));
    project.sh("ln -s ~/state/heard ../tmp/heard");

    results_of(&project, [write("new/../a.txt", "x"), bash("echo hi"), bash("echo no; exit 3")]);

    let heard = heard(&project);
    let (pre, post) = ("PreToolUse", "PostToolUse");
    assert_eq!(
        column(&heard, "hook_event_name"),
        json!([
            "SessionStart",
            "UserPromptSubmit",
            pre,
            post,
            pre,
            post,
            pre,
            "PostToolUseFailure",
            "Stop",
            "SessionEnd"
        ])
    );
    assert_eq!([&heard[0]["source"], &heard[1]["prompt"]], ["startup", "do the chores"]);
    assert_eq!([&heard[2]["tool_name"], &heard[4]["tool_name"]], ["Write", "Bash"]);
    assert_eq!(heard[2]["tool_input"], json!({"file_path": project.path("a.txt"), "content": "x"}));
    assert_eq!(heard[2]["cwd"], json!(project.workspace()));
    assert_eq!(heard[5]["tool_response"]["stdout"], "hi\n");
    assert_contains!(heard[7]["error"].to_string(), "exit code: 3");
    assert_eq!(heard[8]["last_assistant_message"], "Done.");
    let (invoked, results) = (project.events("hook/invoked"), project.events("hook/result"));
    assert_eq!(column(&invoked, "handlerId"), column(&results, "handlerId"));
    assert_eq!(column(&results, "decision"), json!(vec!["pass"; 10]));
}

#[test]
fn exit_codes_and_json_decide_a_call_and_the_strictest_hook_wins() {
    let decides =
        |word| specific(json!({"permissionDecision": word, "permissionDecisionReason": "why"}));
    for (command, result) in [
        ("echo not here >&2; exit 2".to_owned(), "denied this call: not here"),
        (decides("deny"), "denied this call: why"),
        (decides("deny") + "; exit 1", "denied this call: why"),
        (decides("allow") + "; exit 2", "It gave no reason"),
        (says(json!({"decision": "block", "reason": "old style"})), "old style"),
        (decides("ask"), "why. Nobody is here to approve it"),
        (
            specific(json!({"updatedInput": {"command": "echo safer"}})),
            r#"{"command":"echo safer"}"#,
        ),
        (specific(json!({"updatedInput": {"command": "echo 4$((2))"}})), "42"),
        ("echo broken >&2; exit 1".to_owned(), "42"),
        ("echo '{half'".to_owned(), "42"),
        ("./missing".to_owned(), "42"),
    ] {
        let project =
            claude(&[("PreToolUse", "Bash", &command), ("PreToolUse", "bash", &decides("allow"))]);
        assert_contains!(results_of(&project, [bash("echo 4$((2))")])[0], result);
    }
}

#[test]
fn hooks_run_side_by_side_and_a_duplicate_runs_once() {
    let (first, second) = ("echo once > ../tmp/pipe", "cat ../tmp/pipe >> ../tmp/got");
    let project = claude(&[
        ("PreToolUse", "Bash", first),
        ("PreToolUse", "Ba.*", second),
        ("PreToolUse", "*", second),
        ("PreToolUse", "Edit|Write", "exit 2"),
    ]);
    project.sh("mkfifo ../tmp/pipe");

    assert_contains!(results_of(&project, [bash("cat ../tmp/got")])[0], "once");
    assert_eq!(project.events("hook/invoked").len(), 2);
}

#[test]
fn a_large_event_reaches_a_hook_whole_and_holds_up_none_that_ignores_it() {
    let project = claude(&[
        ("PreToolUse", "", RECORD),
        ("PreToolUse", "", "exec 3<&0; sleep 600 <&3 &"),
        ("PreToolUse", "", "head -c 5000000 /dev/zero"),
    ]);
    let content = "a line\n".repeat(40_000);

    results_of(&project, [write("big.txt", &content)]);

    assert!(heard(&project)[0]["tool_input"]["content"] == content);
    assert_eq!(project.read("big.txt").len(), content.len());
}

#[test]
fn a_hook_past_its_timeout_is_killed_with_all_it_started_and_decides_nothing() {
    let command = "sleep 600 & echo $! > ../tmp/pid; trap '' TERM; wait; exit 2";
    let hooks = json!({"PreToolUse": [{"hooks": [{"command": command, "timeout": 1}]}]});
    let project = claude_with("", &json!({"hooks": hooks}));
    let check = "while kill -0 $(cat ../tmp/pid) 2> /dev/null; do :; done; echo gone";

    let (run, model) = play(&project, [bash(check), done()]);

    run.assert_exit(0).assert_stderr("killed after 1000 ms");
    assert_contains!(model.request(1).last_tool_result(), "gone");
}

#[test]
fn context_reaches_the_model_without_the_users_authority_and_messages_reach_the_person() {
    let project = claude(&[
        ("SessionStart", "startup", "echo at-start"),
        ("SessionStart", "resume", "echo at-resume"),
        ("UserPromptSubmit", "", &specific(json!({"additionalContext": "at-prompt"}))),
        ("PreToolUse", "", "echo unseen"),
        ("PostToolUse", "", "echo lint-failed >&2; exit 2"),
        ("PostToolUse", "", &specific(json!({"updatedToolOutput": {"stdout": "replaced"}}))),
        ("PostToolUse", "", &says(json!({"systemMessage": "for-you"}))),
        ("UserPromptSubmit", "", "seq 100000"),
    ]);

    let (run, model) = play(&project, [bash("true"), done()]);

    run.assert_exit(0).assert_stderr("for-you");
    for wanted in ["at-start", "at-prompt", "[output truncated; full output: "] {
        assert_contains!(model.request(0).text(), wanted);
    }
    let last = model.request(1);
    assert_contains!(last.text(), "lint-failed");
    assert_eq!(last.last_tool_result(), "replaced");
    assert!(["at-resume", "unseen", "for-you"].iter().all(|text| !last.text().contains(text)));
    let mut said = project.events("user/message");
    said.retain(|it| it["message"]["source"] == "user");
    assert_eq!(column(&said, "message"), json!([UserMessage::human("do the chores")]));

    let model = FakeModel::serve([done()]);
    project.run(&model, &["--continue", "go on"]).assert_exit(0);
    assert_contains!(model.request(0).text(), "at-resume");
}

#[test]
fn a_refused_prompt_never_reaches_the_model() {
    let (run, model) = play(&claude(&[("UserPromptSubmit", "", "echo has a key >&2; exit 2")]), []);

    run.assert_exit(1).assert_stderr("has a key");
    assert_eq!(model.request_count(), 0);
}

#[test]
fn continue_false_stops_the_run() {
    let halt = says(json!({"continue": false, "stopReason": "enough"}));
    for (event, requests, has_run) in
        [("SessionStart", 0, false), ("PreToolUse", 1, false), ("PostToolUse", 1, true)]
    {
        let project = claude(&[(event, "", &halt)]);

        let (run, model) = play(&project, (0..requests).map(|_| bash("touch ../tmp/ran")));

        run.assert_exit(5).assert_stderr("enough");
        assert_eq!(
            (model.request_count(), project.path("../tmp/ran").exists()),
            (requests, has_run)
        );
    }
}

#[test]
fn a_stop_hook_that_always_blocks_is_overruled_after_eight_rounds() {
    let project = claude(&[("Stop", "", &format!("{RECORD}; echo tests first >&2; exit 2"))]);

    let (run, model) =
        play(&project, (0..9).map(|round| Reply::text(format!("Round {round} is over."))));

    run.assert_exit(0).assert_stderr("although a hook objects");
    assert_contains!(model.request(1).text(), "tests first");
    let active: Value = (0..9).map(|round| round > 0).collect();
    assert_eq!(column(&heard(&project), "stop_hook_active"), active);
}

#[test]
fn files_that_a_stop_hook_changes_are_not_called_verified_unchecked() {
    let project = claude(&[("Stop", "", "echo broken > a.txt")]).committed();
    let mut replies = [write("a.txt", "fine")].into_iter();
    let model = FakeModel::respond(move |_| replies.next().unwrap_or_else(done));

    let run = project.run(&model, &["--check", "! grep -qs broken a.txt", "do the chores"]);

    run.assert_exit(3);
}

#[test]
fn after_a_compaction_its_hooks_and_those_of_session_start_speak_in_the_next_request() {
    let project = claude(&[
        ("PostCompact", "auto", RECORD),
        ("SessionStart", "compact", "echo remember-this"),
    ]);
    project.configure(&format!(
        "- insert: [{{id: hooks-claude-code}}]\n\
         - {{id: llm-deepseek, config: {{defaultContextWindow: {WINDOW}}}}}"
    ));
    let model = small_model((0..10).map(chore));

    project.run(&model, &["do the chores"]).assert_exit(0);

    let first = |text| model.requests().iter().position(|request| request.text().contains(text));
    assert_eq!(first("remember-this").unwrap(), first("<compacted-summary>").unwrap());
    assert_eq!(heard(&project)[0]["trigger"], "auto");
}

#[test]
fn what_cannot_be_honoured_is_said_once_and_our_own_hook_is_skipped() {
    let hooks = json!({
        "Notification": [{"hooks": [{"type": "command", "command": "true"}]}],
        "Stop": [{"hooks": [{"type": "http"}]}],
        "PreToolUse": [
            {"matcher": "Write", "hooks": [{"type": "prompt", "prompt": "Is it safe?"}]},
            {"hooks": [{"type": "command", "command": "'/opt/my tools/jackline' hook --host claude-code"}]},
            {"hooks": [{"type": "command", "command": "exit 2", "if": "Bash(git push *)"}]},
        ],
    });
    let project = claude_with("", &json!({"hooks": hooks}));

    let (run, model) =
        play(&project, [bash("echo ran"), write("a.txt", ""), bash("git push"), done()]);

    for said in ["the event Notification", "`http` hooks", "`prompt` hooks"] {
        assert_eq!(run.stderr.matches(said).count(), 1, "{}", run.stderr);
    }
    for (result, wanted) in
        model.request(3).tool_results().iter().zip(["ran", "Nobody is here", "denied"])
    {
        assert_contains!(result, wanted);
    }
    assert_eq!(column(&project.events("hook/invoked"), "command"), json!(["exit 2"]));
}

#[test]
fn an_async_hook_holds_nothing_up_and_speaks_later() {
    let command =
        format!("cat ../tmp/pipe; {}; exit 2", specific(json!({"additionalContext": "late-news"})));
    let hooks = json!({"PreToolUse": [{"matcher": "Bash", "hooks": [{"command": command, "async": true}]}]});
    let project = Arc::new(claude_with("", &json!({"hooks": hooks})));
    project.sh("mkfifo ../tmp/pipe");
    let watched = project.clone();
    let once_it_spoke = Reply::with(move |_| {
        wait_until("the hook has spoken", || {
            watched.read(&watched.logs()[0]).contains("hook/result")
        });
        write("a.txt", "")
    });

    let (run, model) = play(&project, [bash(": > ../tmp/pipe; echo ran"), once_it_spoke, done()]);

    run.assert_exit(0);
    assert_contains!(model.request(1).last_tool_result(), "ran");
    assert_contains!(model.request(2).text(), "late-news");
}

#[test]
fn dshs_row_reads_a_file_as_windows_saved_it_and_a_broken_one_is_an_error() {
    let project = project();
    project.configure(
        "- insert: [{id: mine, name: '@deepseek-ai/dsh-hooks-claude-code', config: {configPath: ~/h.json}}]",
    );
    let text = format!("\u{FEFF}{:#}\n", settings(&[("PreToolUse", "Bash", "exit 2")]));
    project.write("../home/h.json", text.replace('\n', "\r\n"));

    assert_contains!(results_of(&project, [bash("true")])[0], "denied");

    project.write("../home/h.json", &text[..20]);
    play(&project, []).0.assert_exit(1).assert_stderr("h.json");
}

#[test]
fn codex_sees_edits_as_patches_and_reads_both_of_its_files() {
    let project = enabled("hooks-codex", "");
    let deny = specific(json!({"permissionDecision": "deny", "permissionDecisionReason": "no"}));
    let hooks =
        [("PreToolUse", "^apply_patch$", RECORD), ("PreToolUse", "Bash", &(deny + "; exit 1"))];
    project.write("../home/.codex/hooks.json", settings(&hooks).to_string());
    project.write(
        "../home/.codex/config.toml",
        format!("[[hooks.PostToolUse]]\nmatcher = 'Bash'\n[[hooks.PostToolUse.hooks]]\ntype = 'command'\ncommand = '{RECORD}; echo redo >&2; exit 2'"),
    );
    let edit =
        Reply::call("edit", json!({"file_path": "a.txt", "old_string": "x", "new_string": "y"}));

    let results = results_of(&project, [write("a.txt", "x\n"), edit, bash("echo out; exit 1")]);

    let (heard, path) = (heard(&project), project.path("a.txt"));
    let patch = |kind, body| json!({"command": format!("*** Begin Patch\n*** {kind} File: {}\n{body}*** End Patch\n", path.display())});
    assert_eq!(column(&heard, "tool_name"), json!(["apply_patch", "apply_patch", "Bash"]));
    assert_eq!(
        column(&heard[..2], "tool_input"),
        json!([patch("Add", "+x\n"), patch("Update", "@@\n-x\n+y\n")])
    );
    assert!(
        heard[0]["turn_id"] == "1"
            && heard[0]["model"] != ""
            && heard[0]["transcript_path"].is_null()
    );
    assert_contains!(heard[2]["tool_response"].to_string(), "out");
    assert_contains!(results[2], "objects: redo");
}

#[test]
fn a_child_raises_the_subagent_events_and_not_the_sessions() {
    let events = "SessionStart SubagentStart UserPromptSubmit SubagentStop Stop";
    let project = claude(&events.split(' ').map(|event| (event, "", RECORD)).collect::<Vec<_>>());
    let child = Reply::call("subagent", json!({"prompt": "Help.", "run_in_background": false}));

    results_of(&project, [child, done()]);

    let heard = heard(&project);
    let order = "SessionStart UserPromptSubmit SubagentStart SubagentStop Stop";
    assert_eq!(column(&heard, "hook_event_name"), order.split(' ').collect::<Value>());
    assert_eq!(heard[3]["session_id"], heard[0]["session_id"]);
    assert_eq!(heard[3]["agent_id"], project.events("subagent/settled")[0]["id"]);
}

#[test]
fn a_hook_on_bash_guards_what_a_terminal_runs_and_is_typed() {
    let guard = "if tee -a ../tmp/heard | grep -q touch; then echo not that >&2; exit 2; fi";
    let project = claude(&[("PreToolUse", "Bash", guard)]);
    let open = |arguments| Reply::call("terminal_open", arguments);
    let send = |text| Reply::call("terminal_send", json!({"sessionId": "pty-1", "text": text}));

    let results = results_of(
        &project,
        [open(json!({"command": "touch a"})), open(json!({})), send("cd .."), send("touch tmp/b")],
    );

    assert_contains!(results[0], "not that");
    assert_contains!(results[3], "not that");
    assert!(!project.path("a").exists() && !project.path("../tmp/b").exists());
    let typed = heard(&project).pop().unwrap();
    assert_eq!([&typed["tool_name"], &typed["tool_input"]["command"]], ["Bash", "touch tmp/b"]);
    assert_eq!(typed["cwd"], json!(project.path("..").canonicalize().unwrap()));
}
