//! Writes `link/startup.ld`, which puts the code that every run starts with in one place.
//!
//! Linux maps a program in large pieces, so code that is scattered costs the memory and the page
//! faults of all that lies between. A list that has aged is slower, never wrong. To renew it, with
//! valgrind and nm installed:
//!
//! ```sh
//! cargo rustc --release --bin jackline -- -C strip=none
//! cargo run --example record-startup target/release/jackline
//! ```

#![allow(clippy::expect_used, clippy::unwrap_used)]

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::json;
use testkit::{FakeModel, Project, Reply, Run};

/// One pattern less is worth this much cold code among the hot. Wide patterns also age well.
const BYTES_PER_PATTERN: u64 = 2000;

struct Function<'a> {
    name: &'a str,
    bytes: u64,
    is_hot: bool,
}

fn main() {
    let program = fs::canonicalize(std::env::args().nth(1).expect("name the program")).unwrap();
    let entered = entered_by(&program);
    let symbols = Run::of(Command::new("nm").arg("--print-size").arg(&program));
    let mut sizes = BTreeMap::<_, u64>::new();
    for line in symbols.assert_exit(0).stdout.lines() {
        if let [_, bytes, "t" | "T", name] = line.split(' ').collect::<Vec<_>>()[..] {
            *sizes.entry(stem(name)).or_default() += u64::from_str_radix(bytes, 16).unwrap();
        }
    }
    let function = |(name, bytes)| Function { name, bytes, is_hot: entered.contains(name) };
    let (prefixes, _) = cover(&sizes.into_iter().map(function).collect::<Vec<_>>());
    assert!(!prefixes.is_empty(), "the program has no symbols");
    // The compiler puts `unlikely.` before the names of Rust functions that it takes for cold.
    let pattern = |prefix: &&str| {
        format!(".text.{}{prefix}*\n", if prefix.starts_with('_') { "*" } else { "" })
    };
    let patterns: String = prefixes.iter().map(pattern).collect();
    let script = format!(
        "/* Written by record.rs. */\nSECTIONS {{ .text.startup : {{ *(\n{patterns}) }} }} INSERT BEFORE .text;\n"
    );
    fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/link/startup.ld"), script).unwrap();
}

/// The functions that a run of one step enters, and the process that takes a hook event.
fn entered_by(program: &Path) -> HashSet<String> {
    let project = Project::new("valgrind", program.parent().unwrap());
    let project = project.with_files([("AGENTS.md", "Be brief.\n")]).committed();
    let event = json!({
        "session_id": "one", "cwd": project.workspace(), "hook_event_name": "PreToolUse",
        "tool_name": "Bash", "tool_input": {"command": "ls"},
    });
    project.write("../tmp/event", event.to_string());
    let model = FakeModel::serve([Reply::text("Hello.")]);
    let profile_of = |argument: &str, stdin: Stdio| {
        let flags = ["--tool=callgrind", "--demangle=no", "--callgrind-out-file=../tmp/profile"];
        Run::of(project.command(&model).args(flags).arg(program).arg(argument).stdin(stdin))
            .assert_exit(0);
        project.read("../tmp/profile")
    };
    let event = fs::File::open(project.path("../tmp/event")).unwrap();
    let profile = profile_of("say hello", Stdio::null()) + &profile_of("hook", event.into());
    let calls = profile.lines().filter(|line| line.starts_with("fn=") || line.starts_with("cfn="));
    calls.filter_map(|line| line.split([' ', '\'']).nth(1)).map(|name| stem(name).into()).collect()
}

/// A mangled name without its hash, which differs from build to build.
fn stem(name: &str) -> &str {
    name.rsplit_once("17h").map_or(name, |(stem, _)| stem)
}

/// The cheapest prefixes that take in every hot one of these sorted functions, and their cost.
fn cover<'a>(functions: &[Function<'a>]) -> (Vec<&'a str>, u64) {
    let ([first, .., last] | [first @ last]) = functions else { return (Vec::new(), 0) };
    if !functions.iter().any(|function| function.is_hot) {
        return (Vec::new(), 0);
    }
    let shared = first.name.bytes().zip(last.name.bytes()).take_while(|(a, b)| a == b).count();
    let cold = functions.iter().filter(|function| !function.is_hot).map(|function| function.bytes);
    let whole = (vec![&first.name[..shared]], cold.sum::<u64>() + BYTES_PER_PATTERN);
    if functions.len() == 1 {
        return whole;
    }
    let groups =
        functions.chunk_by(|a, b| a.name.as_bytes().get(shared) == b.name.as_bytes().get(shared));
    let (parts, costs): (Vec<_>, Vec<u64>) = groups.map(cover).unzip();
    let split = (parts.concat(), costs.iter().sum());
    if whole.1 < split.1 { whole } else { split }
}
