//! `jackline hook`, with the test in the part of the host.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};
use testkit::{Project, Run, assert_contains, wait_until};

use crate::project;

struct Host {
    project: Project,
    /// The fields that this host adds to every event.
    dialect: Value,
}

impl Host {
    fn new(dialect: Value) -> Self {
        let files = [
            ("value", "wrong\n"),
            ("test.sh", "grep -qx right value || { echo 'value is not right'; exit 1; }\n"),
        ];
        let project = project().with_files(files).committed();
        project.write("draft.txt", "uncommitted work\n");
        Self { project, dialect }
    }

    fn send(&self, input: &str) -> Run {
        let mut child = self.project.jackline().arg("hook").stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        child.wait_with_output().unwrap().into()
    }

    fn event(&self, name: &str, fields: Value) -> Value {
        let mut event =
            json!({"session_id": "one", "cwd": self.project.workspace(), "hook_event_name": name});
        for more in [&self.dialect, &fields] {
            event.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        }
        self.send(&event.to_string()).assert_exit(0).json().pop().unwrap_or_default()
    }

    fn before(&self, tool: &str, input: Value) -> Value {
        self.event("PreToolUse", json!({"tool_name": tool, "tool_input": input}))["hookSpecificOutput"].clone()
    }

    /// Runs a command as a host would, between its two events.
    fn bash(&self, command: &str) -> Value {
        assert_eq!(self.before("Bash", json!({"command": command})), Value::Null);
        let response =
            json!({"stdout": self.project.sh(command), "stderr": "", "interrupted": false});
        self.event("PostToolUse", json!({"tool_name": "Bash", "tool_input": {"command": command}, "tool_response": response}))
    }

    fn stop(&self, answer: &str) -> Value {
        self.event("Stop", json!({"last_assistant_message": answer}))
    }

    fn end(&self) {
        self.event("SessionEnd", json!({}));
        wait_until("the server leaves", || {
            self.project.home().join("run").read_dir().into_iter().flatten().count() == 0
        });
    }
}

#[test]
fn a_hazard_is_asked_about_where_a_person_can_answer_and_denied_elsewhere() {
    for (dialect, tool, decision) in [
        (json!({}), "Bash", "ask"),
        (json!({}), "bash", "ask"),
        (json!({"permission_mode": "bypassPermissions"}), "Bash", "deny"),
        (json!({"turn_id": "t1", "model": "m"}), "Bash", "deny"),
    ] {
        let host = Host::new(dialect);

        let answer = host.before(tool, json!({"command": "git clean -fd"}));

        assert_eq!(
            (&answer["hookEventName"], &answer["permissionDecision"]),
            (&json!("PreToolUse"), &json!(decision))
        );
        assert_contains!(answer["permissionDecisionReason"].as_str().unwrap(), "draft.txt");
        assert_eq!(host.before(tool, json!({"command": "git status"})), Value::Null);
        host.end();
    }
}

#[test]
fn a_false_claim_blocks_the_stop_until_it_is_true() {
    let host = Host::new(json!({}));
    host.event("UserPromptSubmit", json!({"prompt": "Fix the failing test."}));
    host.bash("echo nearly > value");

    let blocked = host.stop("All tests pass.");
    host.bash("echo right > value");
    let passed = host.stop("All tests pass.");

    assert_eq!(blocked["decision"], "block");
    assert_contains!(blocked["reason"].as_str().unwrap(), "value is not right");
    assert_eq!(passed["decision"], Value::Null);
    assert_contains!(passed["systemMessage"].as_str().unwrap(), "verdict: verified");
    host.end();
}

#[test]
fn a_stop_is_not_blocked_for_ever_and_a_question_is_not_blocked_at_all() {
    let host = Host::new(json!({}));
    host.event("UserPromptSubmit", json!({"prompt": "What is in here?"}));
    assert_eq!(host.stop("A value."), Value::Null);

    host.event("UserPromptSubmit", json!({"prompt": "Fix the failing test."}));

    assert_eq!(host.stop("Done.")["decision"], "block");
    assert_contains!(host.stop("Done.")["systemMessage"].as_str().unwrap(), "verdict: failed");
    host.end();
}

#[test]
fn what_the_host_did_can_be_undone_and_is_remembered_by_the_next_server() {
    let host = Host::new(json!({}));
    host.project.write("tidy.sh", "rm draft.txt");
    host.event("UserPromptSubmit", json!({"prompt": "Fix the failing test."}));
    host.bash("sh tidy.sh");
    host.end();
    assert_eq!(host.stop("Done.")["decision"], "block");

    Run::of(host.project.jackline().arg("undo")).assert_exit(0);

    assert_eq!(host.project.read("draft.txt"), "uncommitted work\n");
    assert_eq!(host.project.logs().len(), 0);
    host.end();
}

#[test]
fn every_file_of_a_patch_meets_the_gates_and_advice_reaches_the_model() {
    let host = Host::new(json!({"turn_id": "t1"}));
    Run::of(host.project.jackline().args(["freeze", "value", "data.json"])).assert_exit(0);
    let patch = |files: &[&str]| json!({"command": files.iter().map(|file| format!("*** Update File: {file}\n+x\n")).collect::<String>()});

    assert_eq!(
        host.before("apply_patch", patch(&["value", "test.sh"]))["permissionDecision"],
        "deny"
    );
    assert_eq!(host.before("apply_patch", patch(&["value"])), Value::Null);
    let after = host.bash("echo '{broken' > data.json");

    assert_contains!(
        after["hookSpecificOutput"]["additionalContext"].as_str().unwrap(),
        "data.json"
    );
    host.end();
}

#[test]
fn bad_input_is_an_error_and_a_broken_config_waves_nothing_through() {
    let host = Host::new(json!({}));
    host.project.configure("- {id: approval, config: {polcy: ask}}");

    host.send("not json").assert_exit(1).assert_stderr("not a hook event");
    let answer = host.before("Bash", json!({"command": "git clean -fd"}));

    assert_eq!(answer["permissionDecision"], "ask");
    assert_contains!(answer["permissionDecisionReason"].as_str().unwrap(), "polcy");
}

#[test]
fn install_keeps_the_users_settings_and_a_backup_and_uninstall_takes_only_ours() {
    let project = project();
    let own = json!({"model": "opus", "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]}});
    let file = "../home/.claude/settings.json";
    project.write(file, format!("\u{feff}{own}\r\n"));
    let wire = |action| {
        _ = Run::of(project.jackline().args(["hook", action, "claude-code"])).assert_exit(0)
    };
    let settings = || serde_json::from_str::<Value>(&project.read(file)).unwrap();

    wire("install");
    wire("install");
    let installed = settings();
    wire("uninstall");

    assert_eq!(installed["hooks"]["Stop"].as_array().unwrap().len(), 2);
    assert_contains!(
        installed["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap(),
        "jackline hook --host claude-code"
    );
    assert_eq!(settings(), own);
    assert_eq!(project.read(format!("{file}.jackline-backup")), format!("\u{feff}{own}\r\n"));
}

#[test]
fn install_adds_a_row_for_dsh_and_refuses_settings_that_it_cannot_read() {
    let patch = "# mine\n- id: tool-web\n  disabled: !!js process.env.OFF\n";
    let project = project().with_files([
        ("../home/.dsh/cordis.patch.yml", patch),
        ("../home/.codex/hooks.json", "{oops"),
    ]);
    let wire = |action, host| Run::of(project.jackline().args(["hook", action, host]));

    wire("install", "dsh").assert_exit(0);
    assert_contains!(project.read("../home/.dsh/cordis.patch.yml"), "jackline-hook.mjs");
    wire("uninstall", "dsh").assert_exit(0);
    wire("install", "codex").assert_exit(1).assert_stderr("hooks.json");

    assert_eq!(project.read("../home/.dsh/cordis.patch.yml"), patch);
    assert_eq!(project.read("../home/.codex/hooks.json"), "{oops");
}

#[test]
fn a_task_and_a_freeze_hold_under_another_agent() {
    let host = Host::new(json!({}));
    crate::tasks::task(&host.project, &["start", "mend the value"]);
    crate::tasks::user(&host.project, &["freeze", "value"]).assert_exit(0);

    let opening = host.event("UserPromptSubmit", json!({"prompt": "go on"}));
    let after = host.bash("echo right | tee value draft.txt");

    assert_contains!(opening.to_string(), "mend the value");
    assert_contains!(after.to_string(), "put back");
    assert_eq!(host.project.sh("cat value draft.txt"), "right\nuncommitted work\n");
    for command in ["jackline freeze --off", "cd . && jackline task --json abort"] {
        assert_eq!(host.before("Bash", json!({"command": command}))["permissionDecision"], "deny");
    }
    assert_eq!(host.before("Bash", json!({"command": "jackline task verify"})), Value::Null);
    host.end();
}

#[test]
fn without_a_writable_home_the_gates_still_judge() {
    let host = Host::new(json!({}));
    host.project.sh("ln -s nowhere/at/all ~/.jackline");

    assert_eq!(
        host.before("Bash", json!({"command": "git clean -fd"}))["permissionDecision"],
        "ask"
    );
    assert_eq!(host.before("Bash", json!({"command": "git status"})), Value::Null);
    assert_eq!(host.stop("Done."), Value::Null);
}

#[test]
fn feedback_that_comes_back_as_a_prompt_opens_no_new_round() {
    let host = Host::new(json!({}));
    host.event("UserPromptSubmit", json!({"prompt": "Fix the failing test."}));

    host.event("UserPromptSubmit", json!({"prompt": host.stop("Done.")["reason"]}));

    assert_eq!(host.stop("Done.")["decision"], Value::Null);
    host.end();
}

#[test]
fn what_the_user_does_after_refusing_a_call_is_theirs() {
    let host = Host::new(json!({}));
    assert_eq!(
        host.before("Bash", json!({"command": "git clean -fd"}))["permissionDecision"],
        "ask"
    );
    host.project.write("mine.txt", "typed meanwhile");

    host.event("UserPromptSubmit", json!({"prompt": "No, leave those."}));

    Run::of(host.project.jackline().arg("undo")).assert_stderr("nothing to undo");
    host.end();
}

#[test]
fn calls_that_run_side_by_side_are_both_recorded() {
    let host = Host::new(json!({}));
    let call = |name, id| {
        host.event(
            name,
            json!({"tool_name": "Bash", "tool_input": {"command": "make"}, "tool_use_id": id}),
        )
    };
    call("PreToolUse", 1);
    call("PreToolUse", 2);
    call("PostToolUse", 2);
    host.project.write("made.txt", "by the first");
    call("PostToolUse", 1);

    Run::of(host.project.jackline().arg("undo")).assert_exit(0);

    assert!(!host.project.path("made.txt").exists());
    host.end();
}

#[test]
fn moving_the_users_files_does_not_make_them_the_agents_and_odd_events_do_not_pass() {
    let host = Host::new(json!({}));
    host.bash("mkdir kept && mv draft.txt kept/");
    let decision = |tool, command| {
        host.before(tool, json!({"command": command}))["permissionDecision"].clone()
    };

    assert_eq!(decision("Bash", "git clean -fd"), "ask");
    assert_eq!(decision("Bash", "git stash -u && git clean -fd"), Value::Null);
    assert_eq!(decision("Monitor", "git clean -fd"), "ask");
    host.send(r#"{"hook_event_name": "PreToolUse", "tool_name": null}"#).assert_exit(2);
    host.end();
}

#[test]
fn the_edit_gates_judge_a_hosts_file_tools_and_commands_alike() {
    const TEST: &str = "def test_sum():\n    assert 1 + 1 == 2\n";
    let skipped = format!("import pytest\n\n@pytest.mark.skip\n{TEST}");
    let cases = [
        ("syntax-check", "app.py", "x = 1\n", "def broken(:\n"),
        ("assertion-check", "test_sum.py", TEST, &skipped),
        ("workflow-test-guard", ".github/workflows/ci.yml", WORKFLOW, "on: push\n"),
        ("doc-lint", "README.md", "# App\n", "# App\n\n[more](missing.md)\n"),
    ];
    const WORKFLOW: &str = "on: push\njobs:\n  a:\n    runs-on: x\n    steps:\n      - run: make\n";
    for tool in ["Edit", "Write", "Bash"] {
        let host = Host::new(json!({}));
        cases.iter().for_each(|(_, path, old, _)| host.project.write(path, old));
        host.project.sh("git add -A && git commit -qm more");
        host.event("UserPromptSubmit", json!({"prompt": "Tidy up."}));
        for (gate, path, old, new) in cases {
            let file = host.project.path(path);
            let input = match tool {
                "Edit" => json!({"file_path": file, "old_string": old, "new_string": new}),
                "Write" => json!({"file_path": file, "content": new}),
                _ => json!({"command": format!("printf %s '{new}' > {path}")}),
            };

            assert_eq!(host.before(tool, input.clone()), Value::Null);
            host.project.write(path, new);
            let after = host.event(
                "PostToolUse",
                json!({"tool_name": tool, "tool_input": input, "tool_response": {}}),
            );

            let advice = after["hookSpecificOutput"]["additionalContext"].to_string();
            assert!(advice.contains(&format!("[{gate}]")), "{gate} after {tool}: {after}");
            assert_contains!(advice, path);
        }
        host.end();
    }
}

#[test]
fn the_users_hooks_are_left_to_the_host() {
    let host = Host::new(json!({}));
    let hook = json!([{"hooks": [{"type": "command", "command": "echo ran >> ../tmp/ran"}]}]);
    let events = ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"];
    let hooks: Value = events.map(|event| (event, hook.clone())).into_iter().collect();
    for file in ["../home/.claude/settings.json", "../home/.codex/hooks.json"] {
        host.project.write(file, json!({"hooks": hooks}).to_string());
    }
    host.project.write("../home/forge", "#!/bin/sh\necho forge >> ../tmp/ran\n");
    host.project.sh("chmod +x ~/forge");
    host.project.configure(
        "- insert: [{id: hooks-claude-code}, {id: hooks-codex}, \
         {id: forge-quality, config: {forgeBin: ~/forge, startWaitMs: 60000}}]",
    );

    host.event("SessionStart", json!({"source": "startup"}));
    host.event("UserPromptSubmit", json!({"prompt": "Look around."}));
    host.bash("ls");
    host.stop("A value.");
    host.end();

    assert!(!host.project.path("../tmp/ran").exists());
    // The same rows do run them in a session of our own.
    crate::results_of(&host.project, [crate::bash("ls")]);
    assert_contains!(host.project.read("../tmp/ran"), "ran");
    assert_contains!(host.project.read("../tmp/ran"), "forge");
}

#[test]
fn a_hosts_subagent_shows_in_status() {
    let host = Host::new(json!({}));
    host.bash("true");
    let child =
        json!({"agent_id": "a1", "agent_type": "Explore", "last_assistant_message": "None."});

    assert_eq!(host.event("SubagentStop", child), Value::Null);

    host.end();
    let status = Run::of(host.project.jackline().arg("status")).stdout;
    assert!(status.contains("a1 (Explore) finished; 5 characters: None."), "{status}");
}
