//! Plugins in JavaScript: files that a row names, and those that the model defines.

mod api;
mod cordis;
mod loading;
mod misbehaving;

use testkit::Project;

use crate::project;

const ROW: &str = "- insert: [{ id: mine, name: ./mine.js }]";

/// A user whose home holds a plugin with this `apply`.
fn with_plugin(body: &str) -> Project {
    let project = project();
    project.configure(ROW);
    write_plugin(&project, body);
    project
}

fn write_plugin(project: &Project, body: &str) {
    project.write(project.home().join("mine.js"), module(body));
}

fn module(body: &str) -> String {
    format!("export async function apply(ctx, config) {{ {body} }}")
}

fn tool(name: &str, execute: &str) -> String {
    format!("ctx.tools.register({{ name: '{name}', description: 'Test.', execute: {execute} }});")
}

fn call(name: &str) -> testkit::Reply {
    testkit::Reply::call(name, serde_json::json!({}))
}
