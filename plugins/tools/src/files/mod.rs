pub fn install(_catalog: &mut kernel::Catalog) {}
