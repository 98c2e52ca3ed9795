//! What all gates together add to a step, by the kernel's own tallies of their listeners.
//!
//! It loads the shipped profile in this process, drives it with the scripted server, prints what
//! it measured, and fails if the goal is missed.

#![allow(clippy::expect_used, clippy::print_stdout, clippy::unwrap_used)]

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use config::{Config, Keys, Override, Sources};
use kernel::message::UserMessage;
use kernel::points::{Guard, OnResult, PostExecute, PreExecute, PreStep};
use kernel::{Agent, AgentOptions, Catalog, Host, Kernel, Point, TurnEnding};
use serde_json::json;
use services::{Credentials, Launch};
use testkit::{API_KEY, FakeModel, Project, Reply};

const STEPS: usize = 300;
const GOAL_MS: f64 = 0.2;

const PROFILES: &[(&str, &str)] = &[("headless", include_str!("../profiles/headless.yml"))];

const COMMANDS: [&str; 5] = [
    "ls -la src",
    "grep -rn total_1 src | head -n 20",
    "cd src && wc -l *.rs 2>&1 | tail -n 3",
    "git status --short",
    "sed -n '10,40p' src/orders.rs",
];

/// By row.
type Times = BTreeMap<String, Duration>;

fn main() -> ExitCode {
    local::run_keeper_if_asked();
    // `cargo test --all-targets` runs this without the flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return ExitCode::SUCCESS;
    }
    let shell = measure("a shell call that changes nothing", |step| {
        let command = format!("{}; echo {step}", COMMANDS[step % COMMANDS.len()]);
        Reply::call("bash", json!({"command": command}))
    });
    measure("an edit to one line of 300 in a Rust file", |step| {
        let (function, round) = (step % 50, step / 50);
        let [old, new] = [round, round + 1].map(|round| format!("rate({function}, {round})"));
        Reply::call(
            "edit",
            json!({"file_path": "src/orders.rs", "old_string": old, "new_string": new}),
        )
    });
    let verdict = if shell < GOAL_MS { "under" } else { "OVER" };
    println!("A shell call is {verdict} the goal of {GOAL_MS} ms");
    if shell < GOAL_MS { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Prints the time of a step in all and by row, and returns the median in milliseconds.
fn measure(what: &str, reply: fn(usize) -> Reply) -> f64 {
    let steps = run(reply);
    let percentile = |share: usize, time: &dyn Fn(&Times) -> Duration| {
        let mut times: Vec<_> = steps.iter().map(time).collect();
        times.sort();
        times[times.len() * share / 100].as_secs_f64() * 1000.0
    };
    let [median, high] = [50, 95].map(|share| percentile(share, &|step| step.values().sum()));
    println!("{what}: median {median:.3} ms, 95th percentile {high:.3} ms");
    for row in steps[0].keys() {
        println!("  {row}: {:.3} ms", percentile(50, &|step| step[row]));
    }
    median
}

fn run(reply: fn(usize) -> Reply) -> Vec<Times> {
    let (project, host) = (project(), Host::new(jackline::catalog()));
    let (kernel, (report, totals), mut step) = (host.kernel().clone(), mpsc::channel(), 0usize);
    // The agent waits for this reply, so its tallies stand still.
    let model = FakeModel::respond(move |request| {
        assert!(step == 0 || !request.last_tool_result().starts_with("Error"));
        report.send(tallies(&kernel)).unwrap();
        step += 1;
        match step {
            1 => Reply::call("read", json!({"file_path": "src/orders.rs"})),
            _ if step > STEPS + 1 => Reply::text("Done."),
            _ => reply(step - 2),
        }
    })
    .unrecorded();

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        load(&host, &project, &model).await;
        let options = AgentOptions { cwd: project.workspace(), resume: None, parent: None };
        let agent = Agent::start(host.kernel(), options).await.unwrap();
        agent.followup(UserMessage::human("Go through the orders")).unwrap();
        assert_eq!(agent.idle().await.unwrap(), TurnEnding::Completed);
        host.shutdown().await.unwrap();
    });
    let totals: Vec<Times> = totals.try_iter().skip(1).collect();
    let between = |[before, after]: &[Times; 2]| {
        after.iter().map(|(row, time)| (row.clone(), *time - before[row])).collect()
    };
    totals.array_windows().map(between).collect()
}

fn project() -> Project {
    let function = |number| {
        format!(
            "pub fn total_{number}(orders: &[Order]) -> u64 {{\n    \
             let net: u64 = orders.iter().map(|order| order.net).sum();\n    \
             let tax = net * rate({number}, 0) / 100;\n    net + tax\n}}\n\n"
        )
    };
    let source: String = (0..50).map(function).collect();
    let files = [("src/orders.rs", &*source), (".editorconfig", "[*]\nindent_style = space\n")];
    Project::new(env!("CARGO_BIN_EXE_jackline"), env!("CARGO_TARGET_TMPDIR"))
        .with_files(files)
        .committed()
}

async fn load(host: &Host, project: &Project, model: &FakeModel) {
    project.write(project.home().join(".env"), format!("BENCH_KEY={API_KEY}"));
    project
        .configure("- {id: budget, disabled: true}\n- {id: repeat-tool-reminder, disabled: true}");
    let launch = Launch { home: project.home(), user_home: None, workspace: project.workspace() };
    let config = json!({"baseURL": model.url(), "apiKeyEnv": "BENCH_KEY"});
    let overrides = vec![Override { origin: "the benchmark".into(), row: "llm-deepseek", config }];
    let sources = Sources {
        profile: "headless".into(),
        shipped: PROFILES,
        patches: Vec::new(),
        overlays: Vec::new(),
        overrides,
    };
    let rows = Config::load(&sources, &launch, host.catalog()).unwrap().rows();
    host.root().provide::<dyn Credentials>(Arc::new(Keys::new(&launch, |_| {}))).unwrap();
    host.root().provide(Arc::new(launch)).unwrap();
    host.apply(&rows).await.unwrap();
}

/// The time so far of the gates' listeners, at each point that a step passes.
fn tallies(kernel: &Kernel) -> Times {
    fn add<P: Point + ?Sized>(kernel: &Kernel, times: &mut Times) {
        for listener in kernel.all::<P>().iter() {
            *times.entry(listener.owner.to_string()).or_default() += listener.tally().time;
        }
    }
    let (mut times, mut gates) = (Times::new(), Catalog::default());
    add::<dyn PreStep>(kernel, &mut times);
    add::<dyn PreExecute>(kernel, &mut times);
    add::<dyn Guard>(kernel, &mut times);
    add::<dyn PostExecute>(kernel, &mut times);
    add::<dyn OnResult>(kernel, &mut times);
    gates::install(&mut gates);
    times.retain(|row, _| gates.contains(row));
    times
}
