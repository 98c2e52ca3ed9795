//! The web tools. Every URL here leads to a server that its test has started.

mod fetch;
mod reach;
mod search;

use serde_json::json;
use testkit::{FakeModel, FakeSite, Project, Reply, Run};

use crate::{done, project};

fn fetch(url: impl AsRef<str>) -> Reply {
    Reply::call("web_fetch", json!({"url": url.as_ref()}))
}

/// A project whose user allows `site`, with more `settings` of the row.
fn allowing(site: &FakeSite, settings: &str) -> Project {
    let (project, port) = (project(), site.port);
    let hosts = format!("allowPrivateHosts: ['127.0.0.1:{port}', 'localhost:{port}']");
    project.configure(&format!("- id: tool-web\n  config: {{{hosts}, {settings}}}"));
    project
}

/// The tool results of a run with one more variable.
fn results_under(
    project: &Project,
    (name, value): (&str, String),
    flags: &[&str],
    replies: impl IntoIterator<Item = Reply>,
) -> Vec<String> {
    let model = FakeModel::serve(replies.into_iter().chain([done()]));
    Run::of(project.command(&model).env(name, value).args(flags).arg("look it up")).assert_exit(0);
    model.requests().last().unwrap().tool_results()
}

/// What is inside the frame, whose two tags must match.
#[track_caller]
fn framed(result: &str) -> &str {
    let (_, rest) = result.split_once("\n<untrusted-web-text ").expect(result);
    let (id, rest) = rest.split_once(">\n").unwrap();
    rest.split_once(&format!("\n</untrusted-web-text {id}>")).expect(result).0
}
