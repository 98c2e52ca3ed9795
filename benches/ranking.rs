//! What ranking adds to a whole run: with 1,000 skills, and with a `glob` over 50,000 files.

#![allow(clippy::print_stdout, clippy::unwrap_used)]

mod common;

use std::process::ExitCode;
use std::time::Instant;

use serde_json::json;
use testkit::{FakeModel, Project, Reply};

const RUNS: usize = 9;
const TASK: &str = "Find out why the invoice totals are rounded before the tax is added";
const WORDS: [&str; 7] = ["user", "invoice", "session", "report", "cache", "parser", "widget"];

fn main() -> ExitCode {
    common::run(|| {
        let skills = common::project();
        for number in 0..1000 {
            let about =
                format!("Use it when a {} has to be changed. ", WORDS[number % 7]).repeat(6);
            let text = format!("---\ndescription: {about}\n---\nSteps.\n");
            skills.write(format!(".agents/skills/skill-{number}/SKILL.md"), text);
        }
        let files = common::project();
        for number in 0..50_000 {
            let [folder, name] = [number / 7 % 7, number % 7].map(|word| WORDS[word]);
            files.write(
                format!("packages/p{}/src/{folder}/{name}View{number}.ts", number / 500),
                "",
            );
        }
        let glob = || vec![Reply::call("glob", json!({"pattern": "*.ts"}))];
        common::judge("1,000 skills", added(&skills, "skill-selection", Vec::new), 10.0, "ms")
            & common::judge("50,000 files", added(&files, "file-ranking", glob), 60.0, "ms")
    })
}

/// The median run with `row`, less the median run without it.
fn added(project: &Project, row: &str, calls: impl Fn() -> Vec<Reply>) -> f64 {
    let [with, without] = [false, true].map(|is_off| {
        project.configure(&format!("- {{id: {row}, disabled: {is_off}}}"));
        let times = (0..RUNS).map(|_| {
            let model = FakeModel::serve(calls().into_iter().chain([Reply::text("Done.")]));
            let started = Instant::now();
            project.run(&model, &[TASK]).assert_exit(0);
            started.elapsed().as_secs_f64() * 1000.0
        });
        common::median(times.collect())
    });
    println!("{row}: a run takes {with:.1} ms with it, and {without:.1} ms without");
    with - without
}
