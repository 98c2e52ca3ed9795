//! `kill -9` at random moments.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use serde_json::{Value, json};
use testkit::{FakeModel, Project, Reply, wait_until};

use crate::{bash, done, project};

const KILLS: u64 = 200;
const AT_ONCE: usize = 4;

/// A little more than `--json` prints in one round of [`worker`].
const MAX_LINES: usize = 26;

const RESUME: &str = "where were we?";

/// Works for ever, until it is asked where it was. Each effect leaves a mark of its own.
fn worker() -> FakeModel {
    let mut step = 0;
    FakeModel::respond(move |request| {
        if request.user_texts().iter().any(|text| text == RESUME) {
            return done();
        }
        step += 1;
        let mark = |name: &str| format!("echo mark-{step}{name}. >> effects");
        let edit = json!({
            "file_path": "notes", "old_string": "END", "new_string": format!("mark-{step}.\nEND"),
        });
        match step % 4 {
            1 => Reply::calls([
                ("read", json!({"file_path": "notes"})),
                ("glob", json!({"pattern": "*"})),
            ]),
            2 => Reply::calls([("edit", edit), ("bash", json!({"command": mark("a")}))])
                .thinking("Both at once."),
            3 => {
                let command = format!("{}; exec sleep 600", mark(""));
                Reply::call("bash", json!({"command": command, "run_in_background": true}))
            }
            _ => bash(&format!("(setsid sleep 600 > /dev/null 2>&1 &); {}", mark("")))
                .saying("One that leaves its group."),
        }
    })
}

/// Returns the whole lines that the run printed before it died.
fn run_and_kill(project: &Project, model: &FakeModel, seed: u64) -> Vec<Value> {
    let mut random = fastrand::Rng::with_seed(seed);
    let lines = random.usize(..MAX_LINES + 3).saturating_sub(3);
    let delay = Duration::from_micros(random.u64(..if lines == 0 { 30_000 } else { 3000 }));
    let mut run = project.command(model).args(["--json", "the task"]).spawn().unwrap();
    let (mut stdout, mut printed) = (BufReader::new(run.stdout.take().unwrap()), Vec::new());
    for _ in 0..lines {
        stdout.read_until(b'\n', &mut printed).unwrap();
    }
    // This picks the moment. It waits for nothing.
    thread::sleep(delay);
    run.kill().unwrap();
    assert_eq!(run.wait().unwrap().code(), None, "seed {seed}: the run ended by itself");
    stdout.read_to_end(&mut printed).unwrap();
    let whole = printed.split_inclusive(|byte| *byte == b'\n').filter(|it| it.ends_with(b"\n"));
    whole.map(|line| serde_json::from_slice(line).unwrap()).collect()
}

fn is_logged(line: &Value, log: &[Value]) -> bool {
    log.iter().any(|record| {
        let (kind, data) = (record["type"].as_str().unwrap(), &record["data"]);
        match line["type"].as_str().unwrap() {
            "session" => record["id"] == line["sessionId"],
            "status" => {
                line["phase"] == kind.replace('/', "_")
                    && (&data["turn"], &data["step"]) == (&line["turn"], &line["step"])
            }
            "text" | "thinking" => {
                kind == "assistant/message" && data.to_string().contains(&line["text"].to_string())
            }
            "tool_call" => kind == "tool/call" && data["callId"] == line["callId"],
            "tool_result" => {
                (&data["callId"], &data["content"][0]["text"]) == (&line["callId"], &line["result"])
            }
            other => panic!("unexpected line {other}"),
        }
    })
}

fn has_processes(workspace: &Path) -> bool {
    let works_there = |process: fs::DirEntry| {
        fs::read_link(process.path().join("cwd")).is_ok_and(|cwd| cwd == workspace)
    };
    fs::read_dir("/proc").unwrap().flatten().any(works_there)
}

/// Returns the error codes with which the resume closed calls.
fn survive(seed: u64) -> Vec<String> {
    let project = project().with_files([("notes", "END\n"), ("effects", "")]);
    let model = worker();
    let printed = run_and_kill(&project, &model, seed);

    // At once, while what the dead run started may still be ending.
    let resumed = project.run(&model, &["--json", "--continue", RESUME]);
    wait_until("its processes are gone", || !has_processes(&project.workspace()));
    if printed.is_empty() && resumed.stderr.contains("no session to continue") {
        assert_eq!(model.request_count(), 0, "seed {seed}");
        return Vec::new();
    }
    assert_eq!(resumed.code, Some(0), "seed {seed}: {}", resumed.stderr);

    let log = project.read(&project.logs()[0]);
    let log: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for line in &printed {
        assert!(is_logged(line, &log), "seed {seed}: lost {line}");
    }
    let (calls, results) = (project.events("tool/call"), project.events("tool/result"));
    let marks = project.read("effects") + &project.read("notes");
    let mut seen = HashSet::new();
    for mark in marks.lines().filter(|line| *line != "END") {
        assert!(seen.insert(mark), "seed {seed}: {mark} ran twice");
        let mut causes = calls.iter().filter(|call| call.to_string().contains(mark));
        let call = causes.next().unwrap_or_else(|| panic!("seed {seed}: {mark} was not logged"));
        assert_eq!(causes.next(), None, "seed {seed}");
        let result = results.iter().find(|result| result["callId"] == call["callId"]).unwrap();
        assert_ne!(result["error"], "TOOL_NOT_STARTED", "seed {seed}: {mark} did start");
    }
    results.iter().filter_map(|result| Some(result["error"].as_str()?.to_owned())).collect()
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it looks for processes in /proc")]
fn a_run_killed_at_any_moment_resumes_with_nothing_lost_repeated_or_left_running() {
    let closed: HashSet<String> = thread::scope(|scope| {
        let share = |first| move || (first..KILLS).step_by(AT_ONCE).flat_map(survive).collect();
        let shares: Vec<_> = (0..AT_ONCE as u64).map(|first| scope.spawn(share(first))).collect();
        shares.into_iter().flat_map(|share| -> Vec<String> { share.join().unwrap() }).collect()
    });

    // So kills did land within calls and between them, and no call failed for another reason.
    assert_eq!(closed, ["TOOL_NOT_STARTED", "TOOL_OUTCOME_UNKNOWN"].map(String::from).into());
}
