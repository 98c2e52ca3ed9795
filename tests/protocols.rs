//! The three wire protocols, and the ways in which a model is chosen and reached.

mod conversations;
mod endpoints;
mod failures;
mod live;
mod replay;
mod servers;

use std::process::Command;

use serde_json::json;
use testkit::{API_KEY, FakeModel, Project, Protocol, Reply};

/// A project whose DeepSeek row has these settings, and which makes one attempt at each request.
fn project_with(settings: &str) -> Project {
    let project = crate::project();
    project.configure(&format!(
        "- id: llm-deepseek\n  config: {{{settings}}}\n- id: llm-retry\n  disabled: true\n"
    ));
    project
}

fn speaking(protocol: Protocol) -> Project {
    project_with(&format!("api: {}", protocol.api()))
}

/// The program, with every vendor pointed at one server.
fn with_vendors(project: &Project, model: &FakeModel) -> Command {
    let mut command = project.command(model);
    for vendor in ["ANTHROPIC", "OPENAI", "OPENROUTER"] {
        command.env(format!("{vendor}_API_KEY"), API_KEY).env(format!("{vendor}_BASE_URL"), model);
    }
    command
}

fn bash(command: &str) -> Reply {
    Reply::call("bash", json!({"command": command}))
}
