//! How much log admission removes from a green test run, and how fast it reads.

#![allow(clippy::expect_used, clippy::print_stdout, clippy::unwrap_used)]

mod common;

use std::process::ExitCode;
use std::time::Instant;

use reports::log::Sieve;
use serde_json::json;
use testkit::{FakeModel, Reply};

use self::common::{judge, median, project};

const STREAM_BYTES: usize = 64_000_000;
const CAUSE: &str = "oven.c:7:2: error: 'timer' undeclared\n";

fn main() -> ExitCode {
    common::run(|| {
        green_run()
            & speed("numbers", |n| format!("{n}\n"))
            & speed("build steps", |n| format!("[{n}/900000] Compiling src/parts/part_{n}.c\n"))
            & speed("passing tests that speak of errors", passing_test)
    })
}

fn passing_test(number: usize) -> String {
    format!("test kitchen::oven::reports_error_{number} ... ok\n")
}

fn green_run() -> bool {
    println!("A green run of 180 tests");
    let tests: String = (0..180).map(passing_test).collect();
    let log = format!("running 180 tests\n{tests}\ntest result: ok. 180 passed; 0 failed\n");
    let project = project().with_files([("log", &*log), ("test.sh", "cat log")]);
    let run = Reply::call("bash", json!({"command": "sh test.sh"}));
    let model = FakeModel::serve([run, Reply::text("Done.")]);
    project.run(&model, &["Run the tests."]).assert_exit(0);
    let shown = model.request(1).last_tool_result();
    judge("left", 100.0 * shown.len() as f64 / log.len() as f64, 10.0, "%")
}

/// From the first byte to the excerpt, with a failure in the middle.
fn speed(name: &str, line: impl Fn(usize) -> String) -> bool {
    let (mut half, mut numbers) = (String::new(), 0..);
    while half.len() < STREAM_BYTES / 2 {
        half.extend(numbers.next().map(&line));
    }
    let stream = [&half, CAUSE, &half].concat();
    let seconds = (0..5).map(|_| {
        let (started, mut sieve) = (Instant::now(), Sieve::default());
        stream.as_bytes().chunks(1 << 16).for_each(|chunk| sieve.write(chunk));
        assert!(sieve.log().excerpt(8000, true).to_string().contains(CAUSE));
        started.elapsed().as_secs_f64()
    });
    let rate = stream.len() as f64 / 1e6 / median(seconds.collect());
    println!("{name}: {rate:.0} MB/s");
    judge("time for 200 MB", 200.0 / rate * 1000.0, 1000.0, "ms")
}
