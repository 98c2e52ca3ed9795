//! The row `forge-quality`, against a script that stands in for Forge.

use kernel::message::UserMessage;
use serde_json::{Value, json};
use testkit::{FakeModel, Project, Reply, assert_contains};

use crate::compaction::{WINDOW, chore, small_model};
use crate::embedded::embedded;
use crate::hooks::{heard, play, write};
use crate::{bash, done, project, results_of};

/// It refuses what Forge would not understand, notes each call, and then does as `cases` say.
const STAND_IN: &str = r#"#!/bin/bash
[ "$*" = --version ] && { echo 'forge version 9.9.9 (stand-in)'; exit; }
input=$(cat)
[[ $1 = hook && $input = '{"session_id":"'*'"forge_agent":"dsh"'*'}' ]] || exit 64
[[ $# = 2 || $3 = --event && $input = *"\"hook_event_name\":\"$4\""* && ${5---matcher} = --matcher ]] || exit 64
echo "${*:2}" >> ../tmp/calls
echo "$input" >> ../tmp/heard
advise() { echo "{\"hookSpecificOutput\":{\"additionalContext\":\"$1\"}}"; }
block() { echo "{\"decision\":\"block\",\"reason\":\"$1\"}"; exit 2; }
case "${*:2}" in
CASES
esac
"#;

const PRE_BASH: &str = "batch --event PreToolUse --matcher Bash";

fn forge(config: &str, cases: &str) -> Project {
    let project = project();
    project.write("../home/forge", STAND_IN.replace("CASES", cases));
    project.sh("chmod +x ~/forge");
    project.configure(&format!(
        "- insert: [{{id: forge-quality, name: '@agent_forge/forge-dsh', \
         config: {{forgeBin: ~/forge, startWaitMs: 60000, {config}}}}}]"
    ));
    project
}

fn calls(project: &Project) -> Vec<String> {
    project.read("../tmp/calls").lines().map(Into::into).collect()
}

fn count(project: &Project, call: &str) -> usize {
    calls(project).iter().filter(|it| *it == call).count()
}

fn echoes(count: usize) -> impl Iterator<Item = Reply> {
    (0..count).map(|number| bash(&format!("echo ran {number}")))
}

#[test]
fn each_point_runs_its_group_with_translated_names() {
    let project = forge("batchVersion: 9.9.9", "");
    let (read, glob) = (json!({"file_path": "a.txt"}), json!({"pattern": "*"}));

    results_of(
        &project,
        [write("a.txt", "x"), Reply::call("read", read), Reply::call("glob", glob), bash("false")],
    );

    let groups = [
        "SessionStart",
        "UserPromptSubmit",
        "PreToolUse --matcher Write|Edit",
        "PostToolUse --matcher Write|Edit",
        "PostToolUse --matcher Read|Skill|Agent|Grep|Glob",
        "PreToolUse --matcher Bash",
        "PostToolUse --matcher Bash",
        "PostToolUseFailure --matcher Bash",
        "Stop",
    ];
    assert_eq!(calls(&project), groups.map(|group| format!("batch --event {group}")));
    let heard = heard(&project);
    assert_eq!(
        [&heard[0]["source"], &heard[1]["prompt"], &heard[2]["tool_name"]],
        ["startup", "do the chores", "Write"]
    );
    assert_eq!(heard[2]["tool_input"]["file_path"], json!(project.path("a.txt")));
}

#[test]
fn the_first_block_ends_a_group_and_another_version_is_not_batched() {
    let cases = "bash-guard) advise careful; touch ~/.forge/state ~/other; exit 0;;\n\
                 hazard-guard) block hazardous;; auto-compile) block unbuilt;;";
    let project = forge("batchVersion: 9.9.8", cases);

    let (run, model) = play(&project, [bash("touch ran"), write("a.txt", ""), done()]);

    run.assert_exit(0).assert_stderr("9.9.9").assert_stderr("skills install");
    assert_contains!(model.request(0).text(), "home/forge");
    assert_contains!(model.request(1).last_tool_result(), "denied this call: hazardous");
    assert_contains!(model.request(1).text(), "careful");
    assert_contains!(model.request(2).last_tool_result(), "objects: unbuilt");
    assert_eq!([count(&project, "gate-cmd-form"), count(&project, PRE_BASH)], [0, 0]);
    let exists = |path| project.path(path).exists();
    assert_eq!(["ran", "../home/.forge/state", "../home/other"].map(exists), [false, true, false]);
}

#[test]
fn only_json_blocks_and_three_lost_runs_are_told_once_at_the_end() {
    let cases =
        "bash-guard) echo panic >&2; exit 2;; hazard-guard) echo block;; task-drift) kill -9 $$;;";
    for runs in [2, 4] {
        let (run, model) = play(&forge("", cases), echoes(runs).chain([done()]));

        assert!(model.request(runs).tool_results().iter().all(|it| it.starts_with("ran")));
        let told = run.stderr.matches(&format!("{runs} of Forge's runs failed")).count();
        assert_eq!((told, run.stderr.contains("panic")), (runs / 3, false), "{}", run.stderr);
    }
    play(&forge("debug: true", cases), [bash("true"), done()])
        .0
        .assert_stderr("exited with 2: panic");
}

#[test]
fn a_failed_batch_is_rerun_hook_by_hook_and_three_end_batching() {
    let project =
        forge("batch: true", &format!("'{PRE_BASH}') exit 2;; hazard-guard) block hazardous;;"));

    let (run, model) = play(&project, echoes(4).chain([done()]));

    assert!(model.request(4).tool_results().iter().all(|it| it.contains("hazardous")));
    assert_eq!(
        [PRE_BASH, "batch --event Stop", "task-verify"].map(|it| count(&project, it)),
        [3, 0, 1]
    );
    assert!(!run.stderr.contains("runs failed"));
}

#[test]
fn a_batch_that_times_out_holds_back_its_own_group_alone() {
    let project = forge("batch: true, timeoutMs: 2000", &format!("'{PRE_BASH}') sleep 600;;"));

    results_of(&project, echoes(2));

    assert_eq!(
        [PRE_BASH, "hazard-guard", "batch --event Stop"].map(|it| count(&project, it)),
        [1, 2, 1]
    );
}

#[test]
fn receipts_are_dropped_and_unknown_text_is_not() {
    let notes = r"[skill-scan] all skills SAFE\n\n[init-suggest] Manage it?\n\n[mcp-scan] no .mcp.json here";
    let project = forge("batch: true", &format!("*SessionStart) advise '{notes}';;"));

    let request = play(&project, [done()]).1.request(0);

    assert_contains!(request.text(), "Manage it?");
    assert!(!request.text().contains("-scan]"));
}

#[test]
fn a_slow_start_speaks_in_a_later_step() {
    let project = forge("", "task-resume) cat ../tmp/pipe; advise hand-over;;");
    project.sh("mkfifo ../tmp/pipe");
    project
        .configure("- insert: [{id: forge-quality, config: {forgeBin: ~/forge, startWaitMs: 0}}]");
    let mut steps = 0..;
    let model = FakeModel::respond(move |request| match steps.next().unwrap() {
        0 => bash(": > ../tmp/pipe"),
        _ if request.text().contains("hand-over") => done(),
        step => bash(&format!("echo {step}")),
    });

    project.run(&model, &["do the chores"]).assert_exit(0);

    assert!(!model.request(0).text().contains("hand-over"));
}

#[test]
fn a_block_refuses_a_prompt_or_sends_a_turn_back() {
    play(&forge("", "resume-reinject) block not-now;;"), [])
        .0
        .assert_exit(1)
        .assert_stderr("not-now");

    let once = r#"review-stop) [[ $input = *'"stop_hook_active":true'* ]] || block unreviewed;;"#;
    let (run, model) = play(&forge("", once), [done(), done()]);

    run.assert_exit(0);
    assert_contains!(model.request(1).text(), "unreviewed");
}

#[test]
fn the_task_is_handed_back_straight_after_a_compaction() {
    let cases = "compact-resume) touch ../tmp/flag;; resume-reinject) rm ../tmp/flag && advise the-goal; true;;";
    let project = forge("", cases);
    let patch = project.read(project.home().join("cordis.patch.yml"));
    project.configure(&format!(
        "{patch}\n- {{id: llm-deepseek, config: {{defaultContextWindow: {WINDOW}}}}}"
    ));
    let model = small_model((0..10).map(chore));

    project.run(&model, &["do the chores"]).assert_exit(0);

    let first = |text| model.requests().iter().position(|request| request.text().contains(text));
    assert_eq!(first("the-goal").unwrap(), first("<compacted-summary>").unwrap());
    assert!(heard(&project).iter().any(|input| input["source"] == "compact"));
}

#[test]
fn a_missing_forge_is_named_in_the_chosen_language_and_stops_nothing() {
    for (config, notice) in [("", "gates are off"), ("locale: zh", "门禁未生效")] {
        let project = forge(config, "");
        project.sh("rm ~/forge");

        let (run, model) = play(&project, [bash("echo ran"), done()]);

        run.assert_exit(0).assert_stderr(notice).assert_stderr("forgeBin");
        assert_contains!(model.request(1).last_tool_result(), "ran");
    }
}

#[test]
fn enabled_false_starts_nothing_and_welcome_false_says_nothing() {
    for (config, has_run) in
        [("enabled: false", false), ("welcome: false, checkLatest: false", true)]
    {
        let project = forge(config, "");

        let (run, _) = play(&project, [done()]);

        assert!(!run.assert_exit(0).stderr.contains("Forge"));
        assert_eq!(project.path("../tmp/calls").exists(), has_run);
    }
}

#[tokio::test]
async fn the_status_shows_the_probe_the_groups_and_what_each_run_came_to() {
    let project = forge("", "skill-scan) exit 7;; resume-reinject) block no;;");
    let model = FakeModel::serve([]);
    let config: Value = json!({"forgeBin": "~/forge", "startWaitMs": 60000, "locale": "en"});
    let (host, agent) = embedded(&project, &model, "forge-quality", config).await;
    agent.followup(UserMessage::human("Go.")).unwrap();
    agent.idle().await;

    let status = host.kernel().run_command(&agent, "forge-status", "").await.unwrap();

    for wanted in [
        "Probe: ok (forge version 9.9.9",
        "Dispatch: hook by hook",
        "PreToolUse Bash: bash-guard, hazard-guard",
        "SessionStart: 1, ",
        "skill-scan gave no answer, because it exited with 7",
        "blocked by resume-reinject",
    ] {
        assert_contains!(status, wanted);
    }
}

#[test]
fn the_status_is_a_command_on_the_command_line_and_asks_no_model() {
    let model = FakeModel::serve([]);

    let run = forge("", "").run(&model, &["/forge-status"]);

    assert_contains!(run.assert_exit(0).stdout, "Probe: ok (forge version 9.9.9");
    assert_contains!(run.stdout, "PreToolUse Bash: bash-guard, hazard-guard");
    assert!(model.requests().is_empty());
}

#[test]
fn a_terminal_passes_the_group_for_bash() {
    let project = forge("", "bash-guard) block 'not here';;");

    let results = results_of(&project, [Reply::call("terminal_open", json!({"command": "ls"}))]);

    assert_contains!(results[0], "not here");
}
