//! Tests that drive the real program. Only the model is fake, and it speaks HTTP on loopback.

#![allow(clippy::expect_used, clippy::unwrap_used)]

mod architecture;
mod archive;
mod batch;
mod budgets;
mod compaction;
mod config;
mod crashes;
mod delegation;
mod doctor;
mod e2b;
mod embedded;
mod escalation;
mod faults;
mod files;
mod forge;
mod formats;
mod freeze;
mod gates;
mod hazards;
mod headless;
mod hooks;
mod instructions;
mod js_plugins;
mod judgment;
mod library;
mod lsp;
mod other_agents;
mod plan;
mod plugin_command;
mod processes;
mod protected;
mod protocols;
mod sandbox;
mod scripts;
mod search;
mod secrets;
mod sessions;
mod skills;
mod status;
mod tasks;
mod terminals;
mod tools;
mod trust;
mod undo;
mod verify;
mod web;

use serde_json::json;
use testkit::{FakeModel, Project, Reply};

fn project() -> Project {
    Project::new(env!("CARGO_BIN_EXE_jackline"), env!("CARGO_TARGET_TMPDIR"))
}

/// For tests of what stands behind the hazard guard.
fn unguarded(project: Project) -> Project {
    project.configure("- { id: hazard-guard, disabled: true }");
    project
}

fn bash(command: &str) -> Reply {
    Reply::call("bash", json!({"command": command}))
}

fn done() -> Reply {
    Reply::text("Done.")
}

/// Plays `replies` and an answer in a run that must succeed, and returns the tool results.
fn results_of(project: &Project, replies: impl IntoIterator<Item = Reply>) -> Vec<String> {
    results_with(project, &[], replies)
}

fn results_with(
    project: &Project,
    flags: &[&str],
    replies: impl IntoIterator<Item = Reply>,
) -> Vec<String> {
    let model = FakeModel::serve(replies.into_iter().chain([done()]));
    project.run(&model, &[flags, &["do the chores"]].concat()).assert_exit(0);
    model.requests().last().unwrap().tool_results()
}
