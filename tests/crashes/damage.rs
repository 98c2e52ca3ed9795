//! Logs as crashes, disks and editors leave them.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::json;
use testkit::{FakeModel, Project, Request, Run, assert_contains};

use crate::{bash, done, project};

/// A finished session of two commands, and its log.
struct Victim {
    project: Project,
    log: PathBuf,
    text: String,
}

impl Victim {
    fn new() -> Self {
        let project = project();
        let step = |name| bash(&format!("echo {name} | tee -a effects"));
        let model = FakeModel::serve([step("alpha"), step("omega"), done()]);
        project.run(&model, &["the task"]).assert_exit(0);
        let log = project.logs().remove(0);
        Self { text: project.read(&log), project, log }
    }

    /// The line of the last record of a type.
    fn last(&self, kind: &str) -> &str {
        let mark = format!(r#""type":"{kind}""#);
        self.text.split_inclusive('\n').rfind(|line| line.contains(&mark)).unwrap()
    }

    fn next_seq(&self) -> usize {
        self.text.lines().count() - 1
    }

    /// Resumes from `content`, twice: what was mended must stay mended.
    fn resume(&self, content: impl AsRef<[u8]>) -> (Run, Request) {
        self.project.write(&self.log, content);
        let model = FakeModel::serve([done(), done()]);
        let first = self.project.run(&model, &["--continue", "go on"]);
        first.assert_exit(0);
        let second = self.project.run(&model, &["--continue", "and on"]);
        assert!(!second.assert_exit(0).stderr.contains("damaged"), "{}", second.stderr);
        assert!(model.request(1).messages().starts_with(model.request(0).messages()));
        assert_eq!(self.project.read("effects"), "alpha\nomega\n");
        (first, model.request(0))
    }

    fn assert_loads_whole(&self, content: impl AsRef<[u8]>) {
        let (_, request) = self.resume(content);
        assert_eq!(request.tool_results().concat().split_whitespace().count(), 2);
        assert_eq!(request.user_texts(), ["the task", "go on"]);
    }

    fn set_aside(&self) -> Option<Vec<u8>> {
        let files = fs::read_dir(self.log.parent().unwrap()).unwrap();
        let file = files.map(|file| file.unwrap().path()).find(|file| *file != self.log)?;
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        Some(fs::read(file).unwrap())
    }
}

fn record(seq: usize, kind: &str, data: serde_json::Value) -> String {
    format!("{}\n", json!({"seq": seq, "time": 1, "type": kind, "data": data}))
}

fn checkpoint(seq: usize, text: &str) -> String {
    let history = json!([{"user": {"source": "user", "content": [{"text": text}]}}]);
    record(seq, "session/checkpoint", json!({"reason": "a test", "state": {"history": history}}))
}

#[test]
fn a_torn_last_line_is_set_aside_and_its_call_is_closed_as_unknown() {
    let victim = Victim::new();
    let result = victim.text.find(victim.last("tool/result")).unwrap();

    let (run, request) = victim.resume(&victim.text[..result + 30]);

    run.assert_stderr("torn or damaged");
    assert_contains!(request.last_tool_result(), "outcome unknown");
    assert_eq!(request.user_texts(), ["the task", "go on"]);
    assert_eq!(victim.set_aside().unwrap(), victim.text.as_bytes()[result..][..30]);
}

#[test]
fn after_damage_in_the_middle_the_model_learns_that_the_lost_steps_may_have_run() {
    for garbage in [&b"{\"seq\":\xff\xfe\n"[..], b"", &[0; 4096]] {
        let victim = Victim::new();
        let (before, after) = victim.text.split_once(victim.last("tool/call")).unwrap();
        let rest = [garbage, after.as_bytes()].concat();

        let (_, request) = victim.resume([before.as_bytes(), &rest].concat());

        assert_contains!(request.tool_results()[0], "alpha");
        assert_contains!(request.last_tool_result(), "outcome unknown");
        assert_contains!(request.user_texts()[1], "later steps are missing");
        assert_eq!(victim.set_aside().unwrap(), rest);
    }
}

#[test]
fn zeros_after_the_last_line_cost_no_step() {
    let victim = Victim::new();

    let (_, request) = victim.resume(victim.text.clone() + &"\0".repeat(300_000));

    assert_contains!(request.last_tool_result(), "omega");
    assert_eq!(victim.set_aside().unwrap(), vec![0; 300_000]);
}

#[test]
fn a_damaged_checkpoint_gives_way_to_the_one_before() {
    let victim = Victim::new();
    let seq = victim.next_seq();
    // Longer than the pieces in which a log is read backwards.
    let damaged = checkpoint(seq + 1, &"newer ".repeat(100_000)).replace("}]}}]", "}]");

    let (_, request) = victim.resume(victim.text.clone() + &checkpoint(seq, "older") + &damaged);

    assert_eq!(request.user_texts()[0], "older");
    assert_eq!(victim.set_aside().unwrap(), damaged.as_bytes());
}

#[test]
fn damage_before_the_last_checkpoint_does_not_matter() {
    let victim = Victim::new();
    let damaged = victim.text.replace(victim.last("tool/call"), "garbage\n");

    let (_, request) = victim.resume(damaged + &checkpoint(victim.next_seq(), "so far"));

    assert_eq!(request.user_texts(), ["so far", "go on"]);
    assert_eq!(victim.set_aside(), None);
}

#[test]
fn a_log_whose_header_is_damaged_or_gone_loads_whole() {
    for header in ["{\"type\":\"sess\0\0\0\n", ""] {
        let victim = Victim::new();
        victim.assert_loads_whole(victim.text.replace(victim.last("session"), header));
        assert_eq!(victim.set_aside(), None);
    }
}

#[test]
fn a_log_that_an_editor_saved_loads_whole() {
    let edits: [fn(&str) -> String; 3] = [
        |text| format!("\u{FEFF}{}", text.replace('\n', "\r\n")),
        |text| text.trim_end().into(),
        |text| text.replace('\n', "\n\n"),
    ];
    for edit in edits {
        let victim = Victim::new();
        victim.assert_loads_whole(edit(&victim.text));
        assert_eq!(victim.set_aside(), None);
    }
}

#[test]
fn unknown_types_and_fields_are_passed_over_and_kept() {
    let victim = Victim::new();
    let unknown = record(victim.next_seq(), "weather/changed", json!({"to": ["rain"]}));
    let text = victim.text.replace(r#""callId""#, r#""mood":1,"callId""#) + &unknown;

    victim.assert_loads_whole(&text);

    assert!(victim.project.read(&victim.log).starts_with(&text));
}

#[test]
fn continue_refuses_a_newest_log_that_it_cannot_read_and_leaves_it_alone() {
    let victim = Victim::new();
    let newest = victim.log.with_file_name("session-later.jsonl");
    for (content, advice) in [
        ("{\"type\":\"session\",\"version\":2,\"name\":{}}\nnew things\n", "Upgrade jackline"),
        ("garbage\nmore garbage\n", "jackline sessions rm session-later"),
    ] {
        victim.project.write(&newest, content);

        let run = victim.project.run(&FakeModel::serve([]), &["--continue", "go on"]);

        run.assert_exit(1).assert_stderr(advice);
        assert_eq!(victim.project.read(&newest), content);
    }
}

#[test]
fn a_run_killed_before_its_header_was_whole_leaves_no_session() {
    for written in ["", r#"{"type":"session","vers"#] {
        let victim = Victim::new();
        victim.project.write(victim.log.with_file_name("session-unborn.jsonl"), written);
        let model = FakeModel::serve([done()]);

        let listed = victim.project.run(&model, &["sessions", "list"]);
        victim.project.run(&model, &["--continue", "go on"]).assert_exit(0);

        assert_eq!((listed.stdout.lines().count(), &*listed.stderr), (1, ""));
        assert_eq!(model.request(0).user_texts(), ["the task", "go on"]);
    }
}
