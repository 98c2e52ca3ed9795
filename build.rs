//! Orders a release binary's code for start-up: see `link/record.rs`.

use std::env::var;

fn main() {
    let is = |name, value| var(name).is_ok_and(|actual| actual == value);
    // Another linker, such as mold, may not read the script.
    let has_own_linker = var("RUSTC_LINKER").is_ok()
        || var("CARGO_ENCODED_RUSTFLAGS").is_ok_and(|flags| flags.contains("link"));
    if is("PROFILE", "release") && is("CARGO_CFG_TARGET_OS", "linux") && !has_own_linker {
        println!("cargo::rustc-link-arg-bins=-T{}/link/startup.ld", env!("CARGO_MANIFEST_DIR"));
    }
    println!("cargo::rerun-if-changed=link/startup.ld");
}
