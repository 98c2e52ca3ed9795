//! Delegation: child agents, and the loops that keep agents at an objective until the checks agree.

mod children;
mod headway;
mod ralph;
mod tools;

use kernel::Catalog;

pub fn install(catalog: &mut Catalog) {
    catalog.add(children::Subagents);
    catalog.add(tools::SubagentTool).add(tools::ForkTool).add(tools::ControlTools);
    catalog.add(ralph::RalphPlugin);
}
