//! Dependencies point one way: the program → fronts and plugins → crates → the kernel.

use std::path::Path;
use std::process::Command;

use serde_json::Value;
use testkit::Run;

#[test]
fn no_package_depends_on_a_plugin_or_a_front_and_the_kernel_depends_on_none() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let arguments = ["metadata", "--no-deps", "--offline", "--format-version", "1"];
    let metadata = Run::of(Command::new(env!("CARGO")).current_dir(root).args(arguments))
        .assert_exit(0)
        .json();
    let folder =
        |path: &Value| Path::new(path.as_str().unwrap()).strip_prefix(root).unwrap().to_owned();

    let mut arrows = Vec::new();
    for package in metadata[0]["packages"].as_array().unwrap() {
        let ours =
            package["dependencies"].as_array().unwrap().iter().filter(|on| on["path"].is_string());
        let built_in = ours.filter(|on| on["kind"] != "dev");
        arrows.extend(built_in.map(|on| (folder(&package["manifest_path"]), folder(&on["path"]))));
    }

    assert!(arrows.len() > 10, "the arrows were not found");
    arrows.retain(|(from, to)| {
        from != Path::new("Cargo.toml")
            && !from.starts_with("examples")
            && (!to.starts_with("crates") || from.starts_with("crates/kernel"))
    });
    assert_eq!(arrows, []);
}
