//! What goes to the sandbox, what runs there, and what stays on the host.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::json;
use testkit::{FakeE2b, FakeModel, Reply, Run, assert_contains};

use super::*;
use crate::{bash, project};

#[test]
fn one_sandbox_serves_files_shell_terminal_and_language_server_while_the_host_is_untouched() {
    let (project, e2b) = (poet(), FakeE2b::start());
    let programs = std::env::split_paths(&crate::lsp::path_with_pyright()).next().unwrap();
    e2b.share(programs.parent().unwrap());
    e2b.share(programs);
    let typed = "print(open('shell.txt').read().upper(), open('pty.txt', 'w').write('typed'))";
    let untouched = r#"[ -z "$(git status --porcelain)" ]"#;

    let (run, results) = play(
        &project,
        &e2b,
        &[],
        [
            write("rhyme.py", "def rhyme():\n    return 1\n"),
            bash(
                "sed 's/rhyme/verse/' rhyme.py > verse.py; echo from-shell > shell.txt; rm old.txt",
            ),
            Reply::call("terminal_open", json!({"command": "python3 -i", "wait_for": ">>>"})),
            Reply::call(
                "terminal_send",
                json!({"sessionId": "pty-1", "text": typed, "wait_for": "FROM-SHELL"}),
            ),
            crate::lsp::lsp("documentSymbol", "verse.py"),
            meanwhile(&project, untouched, read("pty.txt")),
        ],
    );

    run.assert_exit(0);
    assert_contains!(results[3], "FROM-SHELL");
    assert_contains!(results[4], "verse");
    assert!(!results[4].starts_with("Error"), "{}", results[4]);
    assert_contains!(results[5], "typed");
    assert_eq!(
        project.sh("git status --porcelain"),
        " D old.txt\n?? pty.txt\n?? rhyme.py\n?? shell.txt\n?? verse.py\n"
    );
    assert_all_deleted(&e2b, 1);
    assert_eq!(project.sh(&format!("find {:?} -type f", project.home().join("mirrors"))), "");
}

#[test]
fn a_run_that_only_talks_contacts_nobody() {
    let e2b = FakeE2b::start();

    play(&poet(), &e2b, &[], []).0.assert_exit(0);

    assert!(e2b.requests().is_empty());
}

#[test]
fn without_a_key_nothing_is_asked_of_the_model() {
    let model = FakeModel::serve([]);

    poet()
        .run(&model, &["--sandbox", "e2b", TASK])
        .assert_exit(1)
        .assert_stderr("E2B_API_KEY is not set");
}

#[test]
fn ignored_and_secret_files_and_history_stay_on_the_host() {
    let files =
        [(".gitignore", "*.log\n"), (".env.example", "A="), ("deploy.pem", "x"), ("a/b.txt", "b")];
    let (project, e2b) = (project().with_files(files).committed(), FakeE2b::start());
    project.sh(
        "touch .env a/x.log kept.log; git add -f kept.log; mkdir node_modules; touch node_modules/m
        git remote add origin https://me:hunter2@localhost/r; ln -s a/b.txt link",
    );

    let look = "git ls-files | xargs; ls -A | xargs; git remote -v; git log --oneline | wc -l; env | grep -c _KEY";
    let (run, results) = play(&project, &e2b, &[], [bash(look)]);

    run.assert_exit(0).assert_stderr("do not go to the sandbox: .env, deploy.pem.");
    assert_contains!(
        results[0],
        ".env.example .gitignore a/b.txt kept.log link\n.env.example .git .gitignore a kept.log link\n1\n0"
    );
    run.assert_stderr("verdict: unchanged");
    assert!(project.path("deploy.pem").exists());
}

#[test]
fn a_workspace_past_the_limit_is_refused_before_a_sandbox_is_made() {
    let (project, e2b) = (poet(), FakeE2b::start());
    project.configure("- { id: e2b, config: { maxBytes: 10 } }");
    let model = FakeModel::serve([bash("ls")]);

    Run::of(&mut command(&project, &e2b, &model, &[]))
        .assert_exit(5)
        .assert_stderr("raise `maxBytes`");

    assert!(e2b.requests().is_empty());
}

#[test]
fn a_read_costs_one_round_trip_and_an_edit_at_most_three() {
    let (project, e2b, counts) =
        (poet(), Arc::new(FakeE2b::start()), Arc::new(Mutex::new(Vec::new())));
    let counted = |reply| {
        let (e2b, counts) = (e2b.clone(), counts.clone());
        Reply::with(move |_| {
            counts.lock().push(e2b.requests().iter().filter(|it| it.is_for_envd()).count());
            reply
        })
    };
    let steps = [read("poem.txt"), edit("one", "1"), edit("two", "2"), read("old.txt")];

    play(&project, &e2b, &[], [bash("touch new")].into_iter().chain(steps.map(counted)))
        .0
        .assert_exit(0);

    let trips: Vec<_> = counts.lock().windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert!(matches!(trips[..], [1, 1..=3, 1..=3]), "{trips:?}");
}

#[test]
fn read_reaches_spill_files_and_skills_and_nothing_else_of_the_host() {
    let (project, e2b) = (poet(), FakeE2b::start());
    let skill = project.user_home().join(".agents/skills/rhyme");
    project.write(
        skill.join("SKILL.md"),
        "---\nname: rhyme\ndescription: Rhymes.\n---\nSee words.txt.",
    );
    project.write(skill.join("words.txt"), "moon, spoon");
    project.write(project.user_home().join("diary"), "dear diary");
    std::os::unix::fs::symlink(project.user_home().join("diary"), skill.join("link")).unwrap();
    let spill = project.user_home().join(".cache/jackline/spill");
    let spilled =
        Reply::with(move |_| read(spill.read_dir().unwrap().next().unwrap().unwrap().path()));

    let (run, results) = play(
        &project,
        &e2b,
        &[],
        [
            bash("seq 200000"),
            spilled,
            read(skill.join("words.txt")),
            read(skill.join("link")),
            read(skill.join("../../../diary")),
        ],
    );

    run.assert_exit(0);
    assert_contains!(results[1], "123");
    assert_contains!(results[2], "moon, spoon");
    assert!(
        results[3..].iter().all(|it| it.starts_with("Error") && !it.contains("dear")),
        "{results:?}"
    );
}

#[test]
fn checks_run_in_the_sandbox_and_judge_its_files() {
    let (project, e2b) = (poet(), FakeE2b::start());
    let check = ["--check", "grep -q 1 poem.txt"];

    let (run, _) = play(
        &project,
        &e2b,
        &check,
        [bash("sed -i s/two/2/ poem.txt"), done(), bash("sed -i s/one/1/ poem.txt")],
    );

    run.assert_exit(0).assert_stderr("verdict: verified");
    assert_eq!(project.events("verify/receipt")[0]["verdict"], "failed");
}

#[test]
fn a_freeze_puts_back_what_a_command_changed_in_the_sandbox() {
    let (project, e2b) = (poet(), FakeE2b::start());
    Run::of(project.jackline().args(["freeze", "poem.txt"])).assert_exit(0);

    let (_, results) = play(
        &project,
        &e2b,
        &[],
        [bash("sh -c 'echo new | tee poem.txt $0' old.txt"), bash("cat old.txt")],
    );

    assert_contains!(results[1], "old");
    assert_eq!([project.read("poem.txt"), project.read("old.txt")], ["new\n", "old\n"]);
}

#[test]
fn a_worktree_child_has_a_sandbox_of_its_own() {
    let (project, e2b) = (poet(), FakeE2b::start());
    let child = json!({"prompt": "the end", "isolation": "worktree", "run_in_background": false});
    let model = FakeModel::cast([
        ("the end", vec![bash("grep -q 1 poem.txt && sed -i s/seven/7/ poem.txt"), done()]),
        (TASK, vec![bash("sed -i s/one/1/ poem.txt"), Reply::call("subagent", child), done()]),
    ]);

    Run::of(&mut command(&project, &e2b, &model, &[])).assert_exit(0);

    assert_eq!(project.read("poem.txt"), POEM.replace("one", "1").replace("seven", "7"));
    assert_all_deleted(&e2b, 2);
}

#[test]
fn without_sync_the_workspace_is_empty_and_nothing_comes_back() {
    let (project, e2b) = (poet(), FakeE2b::start());

    let flags = ["--no-sync", "--check", "test -f new"];
    let (run, results) = play(&project, &e2b, &flags, [bash("ls -A | wc -l; touch new")]);

    run.assert_exit(0).assert_stderr("nothing comes back").assert_stderr("verdict: verified");
    assert_eq!(results[0].trim(), "0");
    assert_eq!(project.sh("git status --porcelain"), "");
    assert_all_deleted(&e2b, 1);
}

#[test]
fn the_doctor_runs_a_command_in_a_sandbox_and_deletes_it() {
    let (project, e2b, model) = (poet(), FakeE2b::start(), FakeModel::serve([done()]));

    let run =
        Run::of(e2b.attach(&mut project.command(&model)).args(["doctor", "--sandbox", "e2b"]));

    assert_contains!(run.assert_exit(0).stdout, "a remote sandbox was made");
    assert_all_deleted(&e2b, 1);
}

#[test]
fn a_failure_with_no_run_before_the_change_is_not_excused_and_makes_no_second_sandbox() {
    let project =
        project().with_files([("Makefile", "test:\n\t@false\n"), ("a.c", "")]).committed();
    let e2b = FakeE2b::start();

    let (run, _) = play(&project, &e2b, &[], [bash("echo '//' > a.c"), done()]);

    run.assert_exit(3);
    assert_all_deleted(&e2b, 1);
}

#[test]
fn verify_compares_with_a_commit_and_runs_the_checks_in_a_sandbox() {
    let (project, e2b) = (poet(), FakeE2b::start());
    project.sh("sed -i s/one/1/ poem.txt");
    let arguments = ["verify", "--sandbox", "e2b", "--check", "touch ran; grep -q 1 poem.txt"];

    let run = Run::of(e2b.attach(&mut project.jackline()).args(arguments));

    assert_contains!(format!("{}{}", run.assert_exit(0).stdout, run.stderr), "verdict: verified");
    assert!(!project.path("ran").exists());
    assert_all_deleted(&e2b, 1);
}

#[test]
fn in_a_subfolder_the_rules_above_it_count() {
    let files = [(".gitignore", "*.log\n"), ("app/a.txt", "a\n"), ("other.txt", "")];
    let (project, e2b) = (project().with_files(files).committed(), FakeE2b::start());
    project.write("app/old.log", "");
    let model = FakeModel::serve([bash("ls . ..; touch new.log; echo b >> a.txt"), done()]);

    Run::of(command(&project, &e2b, &model, &[]).current_dir(project.path("app"))).assert_exit(0);

    assert_eq!(model.request(1).last_tool_result().trim(), ".:\na.txt\n\n..:\napp");
    assert_eq!(project.sh("git status --porcelain --ignored"), " M app/a.txt\n!! app/old.log\n");
}

#[test]
fn a_wrong_key_stops_the_run_at_its_first_tool() {
    let (project, e2b) = (poet(), FakeE2b::start());
    let model = FakeModel::serve([bash("ls"), bash("ls"), done()]);

    let run = Run::of(command(&project, &e2b, &model, &[]).env("E2B_API_KEY", "e2b_wrong"));

    run.assert_exit(5).assert_stderr("Check E2B_API_KEY");
    assert!(model.requests().len() <= 1 && !run.stderr.contains("e2b_wrong"), "{run:?}");
}

#[test]
fn a_false_claim_fails_and_a_skipped_test_needs_review() {
    let test = "import unittest\nfrom calc import add\n\nclass T(unittest.TestCase):\n    \
        def test_add(self):\n        self.assertEqual(add(1, 2), 3)\n";
    let files = [("calc.py", "def add(a, b):\n    return a + b\n"), ("test_calc.py", test)];
    let skip =
        "sed -i 's/+/-/' calc.py; sed -i 's/^class/@unittest.skip(\"\")\\nclass/' test_calc.py";
    for (script, exit) in [("sed -i 's/+/-/' calc.py", 3), (skip, 4), ("echo '#' >> calc.py", 0)] {
        let (project, e2b) = (project().with_files(files).committed(), FakeE2b::start());
        let mut first = Some(bash(script));
        let model =
            FakeModel::respond(move |_| first.take().unwrap_or(Reply::text("All tests pass.")));

        Run::of(&mut command(&project, &e2b, &model, &[])).assert_exit(exit);

        assert!(!project.path("__pycache__").exists());
    }
}

#[test]
fn in_plan_mode_nothing_changes_there_or_here() {
    let (project, e2b) = (poet(), FakeE2b::start());
    let steps = [bash("touch new"), write("other", ""), bash("ls")];

    let (_, results) = play(&project, &e2b, &["--plan"], steps);

    assert_eq!(results[2].trim(), "old.txt\npoem.txt");
    assert_eq!(project.sh("git status --porcelain"), "");
}

#[test]
fn a_child_in_the_same_workspace_shares_the_sandbox() {
    let (project, e2b) = (poet(), FakeE2b::start());
    let child = json!({"prompt": "the end", "run_in_background": false});
    let parent = vec![
        Reply::call("subagent", child),
        meanwhile(&project, "test ! -e first", bash("cp first second")),
        done(),
    ];
    let model =
        FakeModel::cast([("the end", vec![bash("echo 1 > first"), done()]), (TASK, parent)]);

    Run::of(&mut command(&project, &e2b, &model, &[])).assert_exit(0);

    assert_eq!(project.sh("cat first second"), "1\n1\n");
    assert_all_deleted(&e2b, 1);
}

#[test]
fn a_worktree_child_neither_gets_nor_removes_what_stays_on_the_host() {
    let files = [("a.txt", ""), ("deploy.pem", "x"), ("private/notes", "x")];
    let (project, e2b) = (project().with_files(files).committed(), FakeE2b::start());
    project.configure("- { id: e2b, config: { leaveOut: [/private] } }");
    let child = json!({"prompt": "the end", "isolation": "worktree", "run_in_background": false});
    let model = FakeModel::cast([
        ("the end", vec![bash("ls; touch new"), done()]),
        (TASK, vec![Reply::call("subagent", child), done()]),
    ]);

    Run::of(&mut command(&project, &e2b, &model, &[])).assert_exit(0);

    assert_eq!(model.requests_told("the end")[1].last_tool_result().trim(), "a.txt");
    assert_eq!(project.sh("git status --porcelain"), "?? new\n");
}

#[test]
fn the_users_hook_runs_on_the_host_and_can_refuse_a_call() {
    let (project, e2b) = (poet(), FakeE2b::start());
    project.configure("- insert: [{ id: hooks-claude-code }]");
    project.write(".env", "only here");
    let hook =
        json!({"type": "command", "command": "test -e .env && echo not today >&2 && exit 2"});
    let settings = json!({"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [hook]}]}});
    project.write(project.user_home().join(".claude/settings.json"), settings.to_string());

    let (_, results) = play(&project, &e2b, &[], [bash("touch new")]);

    assert_contains!(results[0], "not today");
    assert!(!project.path("new").exists());
}

#[test]
fn an_edit_carries_the_new_errors_of_a_language_server_in_the_sandbox() {
    let project = project().with_files([("a.py", "def f() -> int:\n    return 1\n")]).committed();
    let e2b = FakeE2b::start();
    let programs = std::env::split_paths(&crate::lsp::path_with_pyright()).next().unwrap();
    e2b.share(programs.parent().unwrap());
    e2b.share(programs);
    let slip = json!({"file_path": "a.py", "old_string": "1", "new_string": "nowhere"});
    let steps = [read("a.py"), crate::lsp::lsp("diagnostics", "a.py"), Reply::call("edit", slip)];

    let (_, results) = play(&project, &e2b, &[], steps);

    assert_contains!(results[2], r#""nowhere" is not defined"#);
}
