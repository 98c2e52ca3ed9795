//! What the benchmarks share. Linux only: memory is read from `/proc`.

#![allow(dead_code, reason = "each benchmark uses a part")]

use std::fs;
use std::process::ExitCode;

use testkit::Project;

/// Runs a benchmark, which says whether it met its goals.
pub fn run(benchmark: impl FnOnce() -> bool) -> ExitCode {
    // `cargo test --all-targets` runs it without the flag.
    let is_wanted = std::env::args().any(|argument| argument == "--bench");
    if !is_wanted || benchmark() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

pub fn project() -> Project {
    Project::new(env!("CARGO_BIN_EXE_jackline"), env!("CARGO_TARGET_TMPDIR"))
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn peak_mb(pid: u32) -> f64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let kibibytes = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
    kibibytes.parse::<f64>().unwrap() * 1024.0 / 1e6
}

pub fn judge(what: &str, value: f64, goal: f64, unit: &str) -> bool {
    let verdict = if value < goal { "under" } else { "OVER" };
    println!("  {what}: {value:.1} {unit}, {verdict} the goal of {goal}");
    value < goal
}
