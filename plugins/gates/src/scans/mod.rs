//! Scans of what others wrote for the agent to follow or start. They speak to the person.

mod mcp;
mod patterns;
mod skills;
#[cfg(test)]
mod tests;

use kernel::{Agent, Catalog, Result};

use crate::gate::Gate;

/// From one scan in one session.
const MAX_WARNINGS: usize = 20;

pub(crate) fn install(catalog: &mut Catalog) {
    catalog.add(mcp::McpScan).add(skills::SkillScan);
}

/// Tells the person, once in a session. `message` words it in a locale, since the log is English.
fn warn(gate: &Gate, agent: &Agent, blocked: bool, message: impl Fn(&str) -> String) -> Result<()> {
    let english = message("en");
    let topic = blake3::hash(english.as_bytes()).to_hex()[..8].to_owned();
    let mut warned: Vec<String> = agent.root().recall(gate.name, "warned").unwrap_or_default();
    if warned.len() >= MAX_WARNINGS || warned.contains(&topic) {
        return Ok(());
    }
    warned.push(topic);
    agent.root().remember(gate.name, "warned", &warned)?;
    agent.kernel().notice(&message(&rust_i18n::locale()));
    gate.record(agent, &english, blocked)
}
