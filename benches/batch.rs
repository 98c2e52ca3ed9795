//! A batch of small tasks: memory for each that runs at once, leaks, and surviving `kill -9`.

#![allow(clippy::expect_used, clippy::print_stdout, clippy::unwrap_used)]

mod common;

use std::collections::HashSet;
use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, ExitCode};
use std::time::Instant;

use serde_json::{Value, json};
use testkit::{FakeModel, Project, Reply, Request, Run, wait_until};

use self::common::{judge, peak_mb, project};

const TASKS: usize = 200;
const FEW: usize = 4;
const MANY: usize = 64;

fn main() -> ExitCode {
    common::run(|| memory() & crash())
}

fn prepare() -> Project {
    let project = project().with_files([("README.md", "A project.\n")]).committed();
    let line = |n| format!("{}\n", json!({"id": format!("t{n}"), "task": format!("Do part {n}.")}));
    project.write("../tasks.jsonl", (0..TASKS).map(line).collect::<String>());
    project
}

fn reply(request: &Request) -> Reply {
    if request.tool_results().is_empty() {
        return Reply::call("bash", json!({"command": "echo more >> README.md"}));
    }
    Reply::text("Done.")
}

fn start(project: &Project, model: &FakeModel, jobs: usize) -> Child {
    let args = ["batch", "../tasks.jsonl", "--max-cost", "1000", "--jobs", &jobs.to_string()];
    project.command(model).args(args).spawn().unwrap()
}

fn lines(child: &mut Child) -> impl Iterator<Item = Value> + use<> {
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap())
}

fn memory() -> bool {
    println!("{TASKS} tasks of one shell step");
    let (project, model) = (prepare(), FakeModel::respond(reply).unrecorded());
    let (started, mut child) = (Instant::now(), start(&project, &model, FEW));
    let pid = child.id();
    let count = |what| fs::read_dir(format!("/proc/{pid}/{what}")).unwrap().count();
    for (done, line) in (1..).zip(lines(&mut child)) {
        assert_eq!(line["verdict"], "unverified", "{line}");
        if [TASKS / 10, TASKS / 2, TASKS * 9 / 10].contains(&done) {
            let (peak, files, threads) = (peak_mb(pid), count("fd"), count("task"));
            println!("  after {done}: {peak:.1} MB, {files} descriptors, {threads} threads");
        }
    }
    assert!(child.wait().unwrap().success());
    println!("  whole run, {FEW} at once: {:.1} s", started.elapsed().as_secs_f64());
    let left = |folder| project.sh(&format!("ls ~/{folder}")).lines().count();
    let (worktrees, stores) = (left(".cache/jackline/worktrees"), left(".jackline/snapshots/v1"));
    println!("  left: {worktrees} worktrees, {stores} snapshot stores (the checkout has one)");
    let extra = (held_at_once(MANY) - held_at_once(FEW)) / (MANY - FEW) as f64;
    judge("memory for each further task at once", extra * 1000.0, 1000.0, "kB")
}

/// The peak of memory, once `jobs` tasks have each run their step and wait for the model.
fn held_at_once(jobs: usize) -> f64 {
    let model = FakeModel::respond(|request| {
        if request.tool_results().is_empty() { reply(request) } else { Reply::silence() }
    });
    let project = prepare();
    let mut child = start(&project, &model, jobs);
    for requests in 1..=2 * jobs {
        wait_until("all wait for the model", || model.request_count() >= requests);
    }
    let peak = peak_mb(child.id());
    child.kill().unwrap();
    child.wait().unwrap();
    println!("  {jobs} at once: {peak:.1} MB");
    peak
}

fn crash() -> bool {
    const KILLS: usize = 3;
    println!("the same, killed {KILLS} times");
    let (project, model) = (prepare(), FakeModel::respond(reply));
    let mut printed = Vec::new();
    for kill in 1..=KILLS {
        let mut child = start(&project, &model, FEW);
        let mut lines = lines(&mut child);
        printed.extend(lines.by_ref().take(kill * TASKS / (KILLS + 1)));
        child.kill().unwrap();
        child.wait().unwrap();
    }
    let last = Run::from(start(&project, &model, FEW).wait_with_output().unwrap());
    let last = last.assert_exit(0).json();
    let ids: HashSet<_> = last.iter().map(|line| line["id"].as_str()).collect();
    assert_eq!((last.len(), ids.len()), (TASKS, TASKS));
    assert!(printed.iter().all(|line| last.contains(line)), "a result was lost or made again");
    // Only a request that was under way at a kill may be sent again.
    let again = model.request_count() - 2 * TASKS;
    judge("requests sent again", again as f64, (KILLS * FEW + 1) as f64, "requests")
}
