//! Memory over a long session, the time to resume it, and the time to list many.
//!
//! It drives the built program against the scripted server, prints what it measured, and fails
//! if a goal is missed. Linux only: memory is read from `/proc`.

#![allow(clippy::expect_used, clippy::print_stdout, clippy::unwrap_used)]

mod common;

use std::fs;
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Instant;

use serde_json::{Value, json};
use testkit::{FakeModel, Project, Reply, Request, Run};

use self::common::{judge, median, peak_mb, project};

const STEPS: usize = 10_000;
const SESSIONS: usize = 10_000;
const WINDOWS: [u64; 2] = [65_536, 1_048_576];
const LINES_PER_READ: usize = 25;
const FILES: usize = 500;
const READS_PER_FILE: usize = STEPS / FILES;
const REPEATS: usize = 11;

const MEMORY_GOAL_MB: f64 = 60.0;
const TIME_GOAL_MS: f64 = 100.0;

fn main() -> ExitCode {
    common::run(|| {
        WINDOWS.into_iter().fold(many_sessions(), |is_met, window| is_met & long_session(window))
    })
}

fn many_sessions() -> bool {
    println!("{SESSIONS} sessions of 10 steps");
    let project = project();
    write_sources(&project);
    let model = FakeModel::serve((0..10).map(step).chain([Reply::text("Done.")]));
    project.run(&model, &["Find out why the totals are off by one, and fix it"]).assert_exit(0);
    let log = project.logs().remove(0);
    let (text, id) = (project.read(&log), log.file_stem().unwrap().to_str().unwrap());
    for number in 1..SESSIONS {
        let copy = format!("session-{number:016x}");
        fs::write(log.with_file_name(format!("{copy}.jsonl")), text.replace(id, &copy)).unwrap();
    }
    // Otherwise the system is still writing them out while the listing is timed.
    project.sh("sync -f .");

    let time = |args: &[&str], lines: usize| {
        median_ms(|| {
            let run = Run::of(project.jackline().arg("sessions").args(args));
            assert_eq!(run.assert_exit(0).stdout.lines().count(), lines);
        })
    };
    let started = Instant::now();
    Run::of(project.jackline().args(["sessions", "list", "--all"])).assert_exit(0);
    println!("  the very first list: {:.1} ms", started.elapsed().as_secs_f64() * 1000.0);
    let is_met = judge("list", time(&["list", "--all"], SESSIONS), TIME_GOAL_MS, "ms");
    let megabytes = text.len() * SESSIONS / 1_000_000;
    println!("  search of {megabytes} MB: {:.1} ms", time(&["search", "--all", "rounding"], 0));
    is_met
}

fn long_session(window: u64) -> bool {
    println!("{STEPS} steps in a window of {window} tokens");
    let project = project();
    write_sources(&project);
    project.configure(&format!(
        "- {{id: llm-deepseek, config: {{defaultContextWindow: {window}}}}}\n\
         - {{id: budget, config: {{maxCost: 1000000}}}}\n"
    ));
    let (pid, (report, peaks)) = (Arc::new(AtomicU32::new(0)), mpsc::channel());
    let (watched, mut steps) = (pid.clone(), 0);
    let model = FakeModel::respond(move |request| {
        if asks_for_summary(request) {
            return Reply::text(format!("Done: {steps} steps. {}", "Learned a thing. ".repeat(80)));
        }
        if steps > 0 && steps % (STEPS / 5) == 0 {
            report.send(peak_mb(watched.load(Ordering::Relaxed))).unwrap();
        }
        steps += 1;
        if steps > STEPS { Reply::text("Done.") } else { step(steps - 1) }
    })
    .unrecorded();
    let run = project.command(&model).arg("Go through every module").spawn().unwrap();
    pid.store(run.id(), Ordering::Relaxed);
    Run::from(run.wait_with_output().unwrap()).assert_exit(0);

    let log = project.logs().remove(0);
    let (id, megabytes) = (log.file_stem().unwrap(), log.metadata().unwrap().len() / 1_000_000);
    let compacted_after = steps_before_checkpoints(&project.read(&log));
    let peaks: Vec<f64> = peaks.try_iter().collect();
    println!("  {} compactions, a log of {megabytes} MB", compacted_after.len());
    println!("  peak memory after each fifth of the steps: {peaks:.1?} MB");
    let is_small = judge("peak memory", peaks[4], MEMORY_GOAL_MB, "MB");

    // The most that a resume ever has to read and send.
    let fullest = format!("1.{}", compacted_after.last().unwrap() - 5);
    let fork = Run::of(project.jackline().args(["sessions", "fork", "--at", &fullest]).arg(id));
    let at_end = resume_ms(|model| project.command(model), id.to_str().unwrap());
    let at_fullest = resume_ms(|model| project.command(model), fork.assert_exit(0).stdout.trim());
    is_small
        & judge("resume at the end", at_end, TIME_GOAL_MS, "ms")
        & judge("resume just before a compaction", at_fullest, TIME_GOAL_MS, "ms")
}

fn write_sources(project: &Project) {
    for file in 0..FILES {
        let line = |line| format!("let total_{file}_{line} = sum(&orders[{line}..], \"net\")?;\n");
        let text: String = (0..READS_PER_FILE * LINES_PER_READ).map(line).collect();
        project.write(format!("src/module_{file}.rs"), text);
    }
}

/// Of ten steps, eight read, one edits and one runs a command. Each reasons first.
fn step(number: usize) -> Reply {
    let (file, line) = (number / READS_PER_FILE, number % READS_PER_FILE * LINES_PER_READ);
    let file_path = format!("src/module_{file}.rs");
    let (tool, arguments) = match number % 10 {
        8 => {
            let (old, new) = (format!("let total_{file}_{line} "), format!("let sum_{number} "));
            ("edit", json!({"file_path": file_path, "old_string": old, "new_string": new}))
        }
        9 => ("bash", json!({"command": format!("tail -n +{line} {file_path} | head -n 20")})),
        _ => ("read", json!({"file_path": file_path, "offset": line + 1, "limit": LINES_PER_READ})),
    };
    Reply::call(tool, arguments).thinking(format!("Step {number}: the next part of module {file}."))
}

fn asks_for_summary(request: &Request) -> bool {
    request.messages().last().unwrap().to_string().contains("Your context is nearly full")
}

fn steps_before_checkpoints(log: &str) -> Vec<u64> {
    let (mut step, mut steps) = (0, Vec::new());
    for record in log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        assert!(record["type"] != "tool/result" || record["data"]["error"].is_null(), "{record}");
        match record["type"].as_str().unwrap() {
            "step/end" => step = record["data"]["step"].as_u64().unwrap(),
            "session/checkpoint" => steps.push(step),
            _ => {}
        }
    }
    steps
}

/// A whole run of one step, with the server's time to check the request.
fn resume_ms(command: impl Fn(&FakeModel) -> Command, id: &str) -> f64 {
    let model = FakeModel::respond(|_| Reply::text("Done.")).unrecorded();
    let time = median_ms(|| {
        Run::of(command(&model).args(["--session-id", id, "Go on"])).assert_exit(0);
    });
    assert_eq!(model.request_count(), REPEATS);
    time
}

fn median_ms(run: impl Fn()) -> f64 {
    let time = |_| {
        let started = Instant::now();
        run();
        started.elapsed().as_secs_f64() * 1000.0
    };
    median((0..REPEATS).map(time).collect())
}
