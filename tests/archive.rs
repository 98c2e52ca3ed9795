//! `jackline sessions`.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use testkit::{FakeModel, Project, Reply, Run, assert_contains};

use crate::{bash, done, project};

/// Needs no key and no endpoint.
pub fn sessions(project: &Project, args: &[&str]) -> Run {
    Run::of(project.jackline().arg("sessions").args(args))
}

fn printed(project: &Project, args: &[&str]) -> String {
    sessions(project, args).assert_exit(0).stdout.clone()
}

fn column(project: &Project, args: &[&str], key: &str) -> Vec<Value> {
    let lines = sessions(project, &[args, &["--json"]].concat()).assert_exit(0).json();
    lines.iter().map(|line| line[key].clone()).collect()
}

/// Runs a task that ends well, and returns its session's id.
fn record(project: &Project, args: &[&str], replies: impl IntoIterator<Item = Reply>) -> String {
    let model = FakeModel::serve(replies.into_iter().chain([done()]));
    let lines = project.run(&model, &[&["--json"], args].concat()).assert_exit(0).json();
    lines[0]["sessionId"].as_str().unwrap().into()
}

/// Stores the oldest log again under another id, as a child if it has a parent.
fn copy_as(project: &Project, id: &str, parent: Option<&str>) -> PathBuf {
    let source = &project.logs()[0];
    let text = project.read(source);
    let (header, records) = text.split_once('\n').unwrap();
    let mut header: Value = serde_json::from_str(header).unwrap();
    (header["id"], header["parentSession"]) = (json!(id), json!(parent));
    let copy = source.with_file_name(format!("{id}.jsonl"));
    project.write(&copy, format!("{header}\n{records}"));
    copy
}

fn resume(project: &Project, id: &str) -> testkit::Request {
    let model = FakeModel::serve([done()]);
    project.run(&model, &["--session-id", id.trim(), "go on"]).assert_exit(0);
    model.request(0)
}

#[test]
fn list_shows_this_directorys_sessions_with_the_last_used_first() {
    let project = project().with_files([("sub/file", ""), ("piped", "piped words")]);
    sessions(&project, &["list"]).assert_exit(0).assert_stderr("Try --all");
    let first = record(&project, &["the first\n  task"], []);
    let model = FakeModel::serve([done(), done()]);
    let piped = fs::File::open(project.path("piped")).unwrap();
    Run::of(project.command(&model).stdin(piped).arg("长".repeat(200))).assert_exit(0);
    Run::of(project.command(&model).current_dir(project.path("sub")).arg("a task elsewhere"));
    copy_as(&project, "session-child", Some(&first));
    resume(&project, &first);

    let long = "长".repeat(80) + "…";
    assert_eq!(column(&project, &["list"], "title"), ["the first task", &long]);
    let everywhere = column(&project, &["list", "--all"], "title");
    assert_eq!(everywhere, ["the first task", "a task elsewhere", &long]);
    assert_eq!(column(&project, &["list", "--children"], "parentSession")[1], first);
    let table = printed(&project, &["list"]);
    assert!(table.starts_with(&format!("{first}  20")), "{table}");
    assert_contains!(table, format!(" UTC  {}  the first task\n", project.workspace().display()));
}

#[test]
fn the_cache_of_a_long_listing_is_never_stale_and_keeps_nothing_of_a_removed_session() {
    let project = project();
    let id = record(&project, &["the task"], []);
    let copies: Vec<_> = (0..40).map(|it| copy_as(&project, &format!("copy-{it}"), None)).collect();
    project.write(&copies[0], project.read(&copies[0]).replace("the task", "a private task"));
    let cache = copies[0].with_file_name("listing-1.cache");
    let sorted = || {
        let mut lines = sessions(&project, &["list", "--json"]).assert_exit(0).json();
        lines.sort_by_key(|line| line["id"].to_string());
        lines
    };

    let fresh = sorted();
    assert_contains!(project.read(&cache), "a private task");
    assert_eq!(sorted(), fresh);
    project.write(&cache, "garbage");
    assert_eq!(sorted(), fresh);

    project.write(&copies[1], project.read(&copies[1]).replace("the task", "an edited task"));
    fs::remove_file(&copies[2]).unwrap();
    resume(&project, &id);
    let titles = column(&project, &["list"], "title");
    assert_eq!((titles.len(), &titles[1]), (40, &json!("an edited task")));
    assert_eq!(column(&project, &["list"], "id")[0], id);

    sessions(&project, &["rm", "copy-0"]).assert_exit(0);
    assert_eq!(project.sh("grep -rl 'a private task' ~/.jackline || true"), "");
}

#[test]
fn a_patch_that_moves_the_logs_is_honoured() {
    let patch = "- id: session-persistence-jsonl\n  config: {root: elsewhere}\n";
    let project = project().with_files([("moved.yml", patch)]);
    let id = record(&project, &["--patch", "moved.yml", "the task"], []);

    assert_eq!(column(&project, &["list", "--patch", "moved.yml"], "id"), [id]);
    assert_eq!(printed(&project, &["list", "--profile", "minimal"]), "");
}

#[test]
fn a_unique_start_of_an_id_is_enough() {
    let project = project();
    record(&project, &["the task"], []);
    for id in ["session-xy1", "session-xy12", "session-xy2"] {
        copy_as(&project, id, None);
    }

    for (given, id) in [("xy2", "xy2"), ("session-xy1", "xy1"), ("xy12", "xy12")] {
        assert_eq!(column(&project, &["show", given], "id")[0], format!("session-{id}"));
    }
    assert_eq!(resume(&project, "xy2").user_texts(), ["the task", "go on"]);
    sessions(&project, &["rm", "xy"]).assert_exit(1).assert_stderr("3 sessions start with");
    for nothing in ["", "session-", "../x"] {
        sessions(&project, &["rm", nothing]).assert_exit(1).assert_stderr("sessions list");
    }
    assert_eq!(project.logs().len(), 4);
}

#[test]
fn show_numbers_the_steps_and_shortens_long_results() {
    let project = project();
    let id = record(&project, &["the task"], [bash("seq 10").saying("Counting.")]);

    let shown = printed(&project, &["show", &id]);

    let numbers: String = (1..=8).map(|number| format!("    {number}\n")).collect();
    let expected = format!(
        "1.1 user\n    the task\n\n1.1 assistant\n    Counting.\n\n\
         1.1 call bash\n    command: seq 10\n\n\
         1.1 result\n{numbers}    … 2 more; --full shows all lines\n\n1.2 assistant\n    Done.\n"
    );
    assert_eq!(shown.split_once("\n\n").unwrap().1, expected);
    assert_contains!(printed(&project, &["show", &id, "--full"]), "    9\n    10\n");
}

#[test]
fn search_finds_what_was_said_called_and_returned_in_any_case_and_language() {
    let project = project().with_files([("notes", "Новогодняя ЁЛКА\n修复登录页面的错误\n")]);
    let escaped = r#"{"command": "echo \u4e16\u754c 'say \"C:\\Temp\"' > /dev/null"}"#;
    let replies = [bash("cat notes").thinking("Perhaps a Race."), Reply::raw_call("bash", escaped)];
    let id = record(&project, &["Fix the\nLogin (a+b)"], replies);
    record(&project, &["another task"], []);

    for (phrase, voice, step) in [
        ("THE login (A+B)", "user", 1),
        ("race", "reasoning", 1),
        ("cat NOTES", "call", 1),
        ("новогодняя елка", "result", 1),
        ("登录", "result", 1),
        ("世界", "call", 2),
        (r#""c:\temp""#, "call", 2),
    ] {
        let found = sessions(&project, &["search", phrase, "--json"]).assert_exit(0).json();
        assert_eq!(found.len(), 1, "{phrase}");
        let first = &found[0]["matches"][0];
        assert_eq!(
            json!([found[0]["id"], first["voice"], first["step"]]),
            json!([id, voice, step])
        );
    }
    assert_contains!(printed(&project, &["search", "a", "race"]), "1.1 reasoning: Perhaps a Race.");
    for of_the_format in ["command", "callId", "seq", "step/start", "deepseek", "u4e16", "nLogin"] {
        assert_eq!(printed(&project, &["search", of_the_format]), "", "{of_the_format}");
    }
    sessions(&project, &["search", " "]).assert_exit(2);
}

#[test]
fn logged_text_drives_no_terminal_and_breaks_out_of_no_fence() {
    let project = project();
    let hostile = "<b>needle</b> \u{1b}[2J \u{9b}1m \u{7} \r\n```\n# Heading\n````";
    let id = record(&project, &[hostile], [Reply::raw_call("\u{1b}]0;`\n# x", hostile)]);

    for args in [&["list"][..], &["show", &id], &["search", "needle"], &["export", &id]] {
        for text in [printed(&project, args), printed(&project, &[args, &["--json"]].concat())] {
            assert_contains!(text, "needle");
            assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{args:?}: {text:?}");
        }
    }
    let markdown = printed(&project, &["export", &id]);
    let is_ours = |line: &&str| !line.is_empty();
    let outside = markdown.split("\n`````").step_by(2).flat_map(str::lines).filter(is_ours);
    let headings: Vec<_> = outside.filter(|line| line.starts_with("# ")).collect();
    assert!(matches!(headings[..], [title] if title.starts_with("# ````` <b>")), "{markdown}");
    assert_eq!(column(&project, &["show", &id], "text")[1], hostile);
}

#[test]
fn export_as_jsonl_is_the_log_and_a_closed_pipe_ends_it_quietly() {
    let project = project();
    let id = record(&project, &[&"a long task ".repeat(9000)], []);

    let exported = printed(&project, &["export", &id, "--format", "jsonl"]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let cut = Run::of(project.jackline().args(["sessions", "export", &id]).stdout(writer));

    assert_eq!(exported, project.read(&project.logs()[0]));
    assert_eq!(cut.assert_exit(0).stderr, "");
}

#[test]
fn a_fork_goes_on_from_the_end_a_turn_or_a_step_and_leaves_its_source_alone() {
    let project = project();
    let id = record(&project, &["first task"], [bash("echo good"), bash("echo bad")]);
    record(&project, &["--continue", "second task"], []);
    let source = project.read(&project.logs()[0]);
    let fork = |at: &[&str]| resume(&project, &printed(&project, &[&["fork", &id], at].concat()));

    let (whole, turn, step) = (fork(&[]), fork(&["--at", "1"]), fork(&["--at", "1.1"]));

    assert_eq!(whole.user_texts(), ["first task", "second task", "go on"]);
    assert_eq!(turn.user_texts(), ["first task", "go on"]);
    assert_contains!(turn.last_tool_result(), "bad");
    assert_eq!(step.user_texts(), ["first task", "go on"]);
    assert_eq!(step.tool_results(), turn.tool_results()[..1]);
    assert_eq!(project.read(&project.logs()[0]), source);
    sessions(&project, &["fork", &id, "--at", "1.9"]).assert_exit(1).assert_stderr("sessions show");
    sessions(&project, &["fork", &id, "--at", "last"]).assert_exit(2);
    assert_eq!(fs::read_dir(project.logs()[0].parent().unwrap()).unwrap().count(), 4);
}

#[test]
fn a_fork_drops_messages_that_were_waiting_for_a_later_turn() {
    let project = project();
    record(&project, &["first task"], []);
    record(&project, &["--continue", "second task"], []);
    // A replay queues all its tasks at the start.
    let id = record(&project, &["--replay", project.logs()[0].to_str().unwrap()], []);

    let fork = printed(&project, &["fork", &id, "--at", "1"]);

    assert_eq!(resume(&project, &fork).user_texts(), ["first task", "go on"]);
}

#[test]
fn rm_takes_descendants_and_set_aside_files_along_unless_one_is_in_use() {
    let project = project();
    let kept = record(&project, &["the task"], []);
    let parent = copy_as(&project, "session-parent", None);
    copy_as(&project, "session-child", Some("session-parent"));
    let grandchild = copy_as(&project, "session-grandchild", Some("session-child"));
    project.write(grandchild.with_extension("damaged-1"), "torn");
    let files = || fs::read_dir(parent.parent().unwrap()).unwrap().count();

    let writer = fs::File::open(&grandchild).unwrap();
    writer.lock().unwrap();
    sessions(&project, &["rm", "parent"]).assert_exit(1).assert_stderr("grandchild is in use");
    assert_eq!(files(), 5);
    writer.unlock().unwrap();

    let removed = column(&project, &["rm", "parent"], "removed");
    assert_eq!(removed, ["session-parent", "session-child", "session-grandchild"]);
    assert_eq!((files(), column(&project, &["list"], "id")), (1, vec![json!(kept)]));
}

#[test]
fn a_damaged_or_future_log_is_named_and_blocks_no_other() {
    let project = project();
    let id = record(&project, &["the task"], [bash("echo needle")]);
    let log = project.logs().remove(0);
    project.write(&log, project.read(&log).replacen(r#""tool/call""#, "garbage", 1));
    project.write(log.with_file_name("future.jsonl"), "{\"version\":9}\n");
    project.write(log.with_file_name("junk.jsonl"), b"\xff\n\xfe\n");
    project.sh(&format!("mkfifo '{}'", log.with_file_name("fifo.jsonl").display()));

    for args in [&["list"][..], &["search", "done"]] {
        let run = sessions(&project, args);
        run.assert_exit(0).assert_stderr("future.jsonl has format 9").assert_stderr("junk.jsonl");
        assert_contains!(run.stdout, id);
    }
    let shown = sessions(&project, &["show", &id]);
    assert_contains!(shown.assert_stderr("left out: 1").stdout, "1.1 result\n    needle");
    assert_eq!(column(&project, &["rm", "future", "junk"], "removed"), ["future", "junk"]);
}

#[test]
fn list_reads_only_the_start_of_a_huge_log() {
    let project = project();
    let id = record(&project, &["the task"], []);
    let log = project.logs().remove(0);
    for sparse in [log.clone(), log.with_file_name("zeros.jsonl")] {
        let file = fs::File::options().append(true).create(true).open(sparse).unwrap();
        file.set_len(1 << 40).unwrap();
    }

    assert_eq!(column(&project, &["list"], "id"), [id]);
}
