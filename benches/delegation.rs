//! Time and memory with many children: subagents that run commands, and a large workflow.

#![allow(clippy::expect_used, clippy::print_stdout, clippy::unwrap_used)]

mod common;

use std::process::ExitCode;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Instant;

use serde_json::json;
use testkit::{FakeModel, Project, Reply, Request, Run};

use self::common::{judge, median, peak_mb, project};

const CHILDREN: usize = 32;
const SHELL_STEPS: usize = 3;
const WORKFLOW_AGENTS: usize = 1000;
const REPEATS: usize = 7;

fn main() -> ExitCode {
    common::run(|| subagents() & workflow())
}

fn subagents() -> bool {
    println!("{CHILDREN} children of {SHELL_STEPS} shell steps");
    let reply = |request: &Request| {
        let steps = request.tool_results().len();
        let start = |n| ("subagent", json!({"prompt": format!("part {n}")}));
        match request.was_told("share it out") {
            true if steps == 0 => Reply::calls((0..CHILDREN).map(start)),
            false if steps < SHELL_STEPS => {
                Reply::call("bash", json!({"command": format!("echo {steps}")}))
            }
            _ => Reply::text("Done."),
        }
    };
    let runs = (0..REPEATS).map(|_| {
        let project = project().with_files([("README.md", "A project.\n")]).committed();
        let measured = measure(&project, &["share it out"], reply);
        let reports = project.events("subagent/settled");
        assert_eq!(reports.iter().filter(|report| report["trouble"].is_null()).count(), CHILDREN);
        measured
    });
    let (times, peaks) = runs.unzip();
    judge("whole run", median(times), 500.0, "ms") & judge("memory", median(peaks), 40.0, "MB")
}

fn workflow() -> bool {
    println!("a workflow of {WORKFLOW_AGENTS} agents");
    let script = format!(
        "const parts = Array.from({{length: {WORKFLOW_AGENTS}}}, (_, n) => () => agent(`part ${{n}}`));\n\
         return (await parallel(parts)).filter(Boolean).length;"
    );
    let project = project().with_files([("flow.js", &*script)]);
    let (time, peak) =
        measure(&project, &["workflow", "flow.js"], |_| Reply::text("A finding. ".repeat(100)));
    assert_eq!(project.events("subagent/settled").len(), WORKFLOW_AGENTS);
    println!("  whole run: {time:.1} ms");
    judge("memory", peak, 150.0, "MB")
}

/// Milliseconds, and the peak of memory up to the last request.
fn measure(project: &Project, args: &[&str], reply: fn(&Request) -> Reply) -> (f64, f64) {
    let (pid, (report, peaks)) = (Arc::new(AtomicU32::new(0)), mpsc::channel());
    let watched = pid.clone();
    let model = FakeModel::respond(move |request| {
        report.send(peak_mb(watched.load(Ordering::Relaxed))).unwrap();
        reply(request)
    });
    let (model, started) = (model.unrecorded(), Instant::now());
    let run = project.command(&model).args(args).spawn().unwrap();
    pid.store(run.id(), Ordering::Relaxed);
    Run::from(run.wait_with_output().unwrap()).assert_exit(0);
    (started.elapsed().as_secs_f64() * 1000.0, peaks.try_iter().last().unwrap())
}
