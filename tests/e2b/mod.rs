//! The whole product with `--sandbox e2b`, against the stand-in.

mod back;
mod life;
mod outages;
mod there;

use std::path::Path;
use std::process::Command;

use serde_json::json;
use testkit::{FakeE2b, FakeModel, Project, Reply, Run};

use crate::done;

const POEM: &str = "one\ntwo\nthree\nfour\nfive\nsix\nseven\n";
const TASK: &str = "do the chores";

fn poet() -> Project {
    crate::project().with_files([("poem.txt", POEM), ("old.txt", "old\n")]).committed()
}

fn command(project: &Project, e2b: &FakeE2b, model: &FakeModel, flags: &[&str]) -> Command {
    let mut command = project.command(model);
    e2b.attach(&mut command).args(["--sandbox", "e2b"]).args(flags).arg(TASK);
    command
}

/// Plays `replies` and an answer, and returns the run and its tool results.
fn play(
    project: &Project,
    e2b: &FakeE2b,
    flags: &[&str],
    replies: impl IntoIterator<Item = Reply>,
) -> (Run, Vec<String>) {
    let model = FakeModel::serve(replies.into_iter().chain([done()]));
    let run = Run::of(&mut command(project, e2b, &model, flags));
    (run, model.requests().last().map(|last| last.tool_results()).unwrap_or_default())
}

/// The user runs `script` on the host before `reply` is sent.
fn meanwhile(project: &Project, script: &'static str, reply: Reply) -> Reply {
    let workspace = project.workspace();
    Reply::with(move |_| {
        Run::of(Command::new("sh").args(["-ec", script]).current_dir(workspace)).assert_exit(0);
        reply
    })
}

fn read(path: impl AsRef<Path>) -> Reply {
    Reply::call("read", json!({"file_path": path.as_ref()}))
}

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write", json!({"file_path": path, "content": content}))
}

fn edit(old: &str, new: &str) -> Reply {
    Reply::call("edit", json!({"file_path": "poem.txt", "old_string": old, "new_string": new}))
}

#[track_caller]
fn assert_all_deleted(e2b: &FakeE2b, count: usize) {
    let deleted: Vec<_> = e2b.sandboxes().iter().map(|it| it.is_deleted).collect();
    assert_eq!(deleted, vec![true; count]);
}
