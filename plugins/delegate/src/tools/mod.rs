//! The model's tools for starting children and talking to them.

mod control;
mod roster;
mod start;

pub(crate) use self::control::ControlTools;
pub(crate) use self::start::{ForkTool, SubagentTool};
