//! The example, through its own binary.

use serde_json::json;
use testkit::{FakeModel, Project, Reply, assert_contains};

#[test]
fn the_tool_and_the_guard_work_without_a_patch() {
    let program = env!("CARGO_BIN_EXE_jackline-with-plugin");
    let project = Project::new(program, env!("CARGO_TARGET_TMPDIR"));
    let write = |path| Reply::call("write", json!({"file_path": path, "content": "hello\n"}));
    let model = FakeModel::serve([
        Reply::call("more_tools", json!({"name": "who_owns", "arguments": {"path": "vendor/a"}})),
        write("vendor/a"),
        write("mine/a"),
        Reply::text("Done."),
    ]);

    project.run(&model, &["say hello in both"]).assert_exit(0);

    assert_contains!(model.request(0).system(), "who_owns");
    assert_eq!(model.request(1).last_tool_result(), "its upstream project");
    assert_contains!(model.request(2).last_tool_result(), "belongs to its upstream project");
    assert!(!project.path("vendor/a").exists());
    assert_eq!(project.read("mine/a"), "hello\n");
}
