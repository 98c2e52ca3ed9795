//! Files, search, processes and the sandbox on this machine.

pub fn install(_catalog: &mut kernel::Catalog) {}
