//! What every `World` must do. Each case runs on this machine and in a sandbox of the E2B stand-in.
//!
//! With `E2B_API_KEY` set, `cargo test --test worlds live:: -- --ignored` runs them on E2B itself.
//! It has its own `main` because the local world starts this program again as its keeper.

#![allow(clippy::expect_used, clippy::unwrap_used)]

mod entries;
mod files;
mod place;
mod policy;
mod processes;
mod search;
mod talking;

use std::pin::Pin;
use std::process::ExitCode;
use std::time::Duration;

use libtest_mimic::{Arguments, Trial};

use crate::place::{Place, Site};

/// The harness has this in its environment, under the names of keys.
const SECRET: &str = "hush-0f1e2d3c4b5a6978";

/// It only keeps a failure from hanging.
const PATIENCE: Duration = Duration::from_secs(60);

/// Where a sandbox is known to differ from this machine. `docs/e2b.md` states each.
const KNOWN_GAPS: &[&str] = &["so_is_death_by_a_signal_that_shells_do_not_remark_on"];

type Case = fn(&Place) -> Pin<Box<dyn Future<Output = ()> + '_>>;

/// Lists the cases of a module. One that is left out is reported as dead code.
#[macro_export]
macro_rules! cases {
    ($($name:ident),* $(,)?) => {
        pub const CASES: &[(&str, $crate::Case)] =
            &[$((stringify!($name), |place| Box::pin($name(place)))),*];
    };
}

#[macro_export]
macro_rules! assert_fails {
    ($outcome:expr, $error:pat) => {
        match $outcome {
            Err($error) => {}
            Err(other) => panic!("{other:?} is not {}", stringify!($error)),
            Ok(_) => panic!("it succeeded, and should give {}", stringify!($error)),
        }
    };
}

fn main() -> ExitCode {
    local::run_keeper_if_asked();
    for name in ["DEEPSEEK_API_KEY", "GITHUB_TOKEN"] {
        #[allow(unsafe_code)]
        // SAFETY: there is no other thread yet.
        unsafe {
            std::env::set_var(name, SECRET);
        }
    }
    let groups = [
        ("entries", entries::CASES),
        ("files", files::CASES),
        ("policy", policy::CASES),
        ("processes", processes::CASES),
        ("search", search::CASES),
        ("talking", talking::CASES),
    ];
    let mut trials = Vec::new();
    for (prefix, site) in [("local", Site::Local), ("e2b", Site::StandIn), ("live", Site::Live)] {
        for (group, cases) in groups {
            for &(name, case) in cases {
                let is_gap = site != Site::Local && KNOWN_GAPS.contains(&name);
                let trial = Trial::test(format!("{prefix}::{group}::{name}"), move || {
                    run(site, case);
                    Ok(())
                });
                if !(is_gap && site == Site::Live) {
                    trials.push(trial.with_ignored_flag(is_gap || site == Site::Live));
                }
            }
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn run(site: Site, case: Case) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let place = runtime.block_on(Place::new(site));
    let steps = async {
        // The scratch folder may be inside another repository, whose rules must not apply.
        place.sh("git init -q --template= .").await;
        case(&place).await;
    };
    let work = async { tokio::time::timeout(PATIENCE, steps).await.expect("it hangs") };
    // A real sandbox costs money until it is deleted, so a failure must not skip that.
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| runtime.block_on(work)));
    runtime.block_on(place.close());
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
}
