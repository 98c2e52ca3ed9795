//! Delegation: child agents, and the loops that keep agents at an objective until the checks agree.

mod children;
mod goal;
mod headway;
mod ralph;
mod tools;
mod worktree;

use kernel::Catalog;

rust_i18n::i18n!("locales", fallback = "en");

pub fn install(catalog: &mut Catalog) {
    catalog.add(children::Subagents);
    catalog.add(tools::SubagentTool).add(tools::ForkTool).add(tools::ControlTools);
    catalog.add(worktree::WorktreesPlugin);
    catalog.add(ralph::RalphPlugin);
    catalog.add(goal::GoalPlugin);
}
