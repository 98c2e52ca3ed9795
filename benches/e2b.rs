//! Round trips to E2B for each kind of tool call, with all that the shipped plugins add to it.
//!
//! It counts the stand-in's requests between two of the model's, and fails if a goal is missed.

#![allow(clippy::expect_used, clippy::print_stdout, clippy::unwrap_used)]

mod common;

use std::process::ExitCode;
use std::sync::{Arc, mpsc};

use serde_json::json;
use testkit::{FakeE2b, FakeModel, Reply, Run};

const ROUNDS: usize = 6;

/// With the most round trips that each may take.
const CALLS: [(&str, Option<usize>); 5] =
    [("read", Some(1)), ("edit", Some(3)), ("glob", None), ("grep", None), ("bash", None)];

fn main() -> ExitCode {
    common::run(|| {
        let trips = round_trips();
        println!("Round trips for one call: the first of a run, and the most of any later one");
        let judge = |(index, (tool, goal)): (usize, (&str, Option<usize>))| {
            let most = *trips[index..].iter().step_by(CALLS.len()).skip(1).max().unwrap();
            let goal_text = goal.map(|goal| format!(" (goal: {goal})")).unwrap_or_default();
            println!("  {tool}: {}, {most}{goal_text}", trips[index]);
            goal.is_some_and(|goal| most > goal).then_some(())
        };
        CALLS.into_iter().enumerate().filter_map(judge).count() == 0
    })
}

/// For each call, in order.
fn round_trips() -> Vec<usize> {
    let files = [("notes.txt", "round 0\n"), ("src/main.rs", "fn main() {}\n")];
    let project = common::project().with_files(files).committed();
    let (e2b, (record, totals)) = (Arc::new(FakeE2b::start()), mpsc::channel());
    let calls = (0..ROUNDS).flat_map(|round| CALLS.map(|(tool, _)| call(tool, round)));
    let model = FakeModel::serve(calls.chain([Reply::text("Done.")]).map(|reply| {
        let (e2b, record) = (e2b.clone(), record.clone());
        Reply::with(move |_| {
            record.send(e2b.requests().iter().filter(|it| it.is_for_envd()).count()).unwrap();
            reply
        })
    }));

    let mut command = project.command(&model);
    Run::of(e2b.attach(&mut command).args(["--sandbox", "e2b", "count the rounds"])).assert_exit(0);

    assert_eq!(project.read("notes.txt"), format!("round {ROUNDS}\n"));
    let totals: Vec<_> = totals.try_iter().collect();
    totals.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

fn call(tool: &str, round: usize) -> Reply {
    let [old, new] = [round, round + 1].map(|round| format!("round {round}"));
    let arguments = match tool {
        "read" => json!({"file_path": "notes.txt"}),
        "edit" => json!({"file_path": "notes.txt", "old_string": old, "new_string": new}),
        "glob" => json!({"pattern": format!("*.{{rs,{round}}}")}),
        "grep" => json!({"pattern": new}),
        _ => json!({"command": format!("echo {round}")}),
    };
    Reply::call(tool, arguments)
}
