//! Running users' Claude Code, Codex and Forge hooks at our points.

pub fn install(_catalog: &mut kernel::Catalog) {}
