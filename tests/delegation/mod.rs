//! Child agents, and the loops that keep agents at an objective.

mod children;
mod goals;
mod limits;
mod messages;
mod races;
mod ralph;
mod review;
mod worktrees;

use std::path::PathBuf;

use serde_json::{Value, json};
use testkit::{FakeModel, Project, Reply, Request, wait_until};

use crate::project;

/// The root's task, and so its cue.
const TASK: &str = "share out the work";

/// A project whose one check passes while `answer.txt` holds 42.
fn quiz(answer: &str) -> Project {
    let makefile = "test:\n\t@grep -qx 42 answer.txt || { echo 'the answer is wrong'; exit 1; }\n";
    project().with_files([("Makefile", makefile), ("answer.txt", answer)]).committed()
}

fn in_background(prompt: &str) -> Reply {
    Reply::call("subagent", json!({"description": "a chore", "prompt": prompt}))
}

fn waited_for(prompt: &str, mut more: Value) -> Reply {
    more["prompt"] = prompt.into();
    more["run_in_background"] = false.into();
    Reply::call("subagent", more)
}

/// The id in the last `started subagent ID`.
fn started_id(request: &Request) -> String {
    let results = request.tool_results();
    results.iter().rev().find_map(|text| text.strip_prefix("started subagent ")).unwrap().into()
}

fn last_request(model: &FakeModel, cue: &str) -> Request {
    model.requests_told(cue).pop().unwrap()
}

/// A signal between two agents' scripts.
#[derive(Clone)]
pub(crate) struct Flag(PathBuf);

impl Flag {
    pub(crate) fn new(project: &Project, name: &str) -> Self {
        Self(project.path("../tmp").join(name))
    }

    pub(crate) fn raise(&self, reply: Reply) -> Reply {
        let path = self.0.clone();
        Reply::with(move |_| std::fs::write(path, "").map(|()| reply).unwrap())
    }

    pub(crate) fn wait(&self) {
        wait_until("the flag is raised", || self.0.exists());
    }

    pub(crate) fn then(&self, reply: Reply) -> Reply {
        self.then_with(|_| reply)
    }

    pub(crate) fn then_with(
        &self,
        reply: impl FnOnce(&Request) -> Reply + Send + 'static,
    ) -> Reply {
        let flag = self.clone();
        Reply::with(move |request| {
            flag.wait();
            reply(request)
        })
    }
}
