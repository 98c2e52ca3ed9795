//! Tests that drive the real program. Only the model is fake, and it speaks HTTP on loopback.

#![allow(clippy::expect_used, clippy::unwrap_used)]

mod config;
mod files;
mod processes;
mod protocols;
mod sandbox;
mod search;

use testkit::Project;

fn project() -> Project {
    Project::new(env!("CARGO_BIN_EXE_jackline"), env!("CARGO_TARGET_TMPDIR"))
}
