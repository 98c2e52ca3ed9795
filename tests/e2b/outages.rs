//! A connection that fails for a moment costs no work.

use std::sync::Arc;

use super::*;
use crate::{bash, project};

/// The next `failures` scripts and commands fail, from when `reply` is sent.
fn outage(e2b: &Arc<FakeE2b>, failures: usize, reply: Reply) -> Reply {
    let e2b = e2b.clone();
    Reply::with(move |_| {
        (0..failures).for_each(|_| e2b.fail_next("/Start", 500));
        reply
    })
}

#[test]
fn failures_never_look_like_removals() {
    let files = [("poem.txt", POEM), ("AGENTS.md", "Rhyme."), (".husky/pre-commit", "true")];
    for failures in [3, 7] {
        let (project, e2b) = (project().with_files(files).committed(), Arc::new(FakeE2b::start()));
        project.sh("git config core.hooksPath .husky");
        let steps = [bash("touch new"), outage(&e2b, failures, bash("true")), bash("true")];

        let (run, _) = play(&project, &e2b, &[], steps);

        assert_eq!(project.sh("git status --porcelain"), "?? new\n", "{run:?}");
    }
}

#[test]
fn the_last_fetch_is_tried_again() {
    let (project, e2b) = (poet(), Arc::new(FakeE2b::start()));
    let (service, late) = (e2b.clone(), project.path("late"));
    let last = Reply::with(move |_| {
        std::fs::write(service.sandboxes()[0].path(late), "").unwrap();
        (0..2).for_each(|_| service.fail_next("/Start", 500));
        done()
    });

    let (run, _) = play(&project, &e2b, &[], [bash("touch new"), last]);

    assert_eq!(project.sh("git status --porcelain"), "?? late\n?? new\n", "{run:?}");
    run.assert_exit(0);
}

#[test]
fn a_merge_does_not_take_a_file_that_cannot_be_looked_at_for_removed() {
    let (project, e2b) = (poet(), Arc::new(FakeE2b::start()));
    let child = json!({"prompt": "the end", "isolation": "worktree", "run_in_background": false});
    let model = FakeModel::cast([
        ("the end", vec![read("poem.txt"), edit("one", "1"), outage(&e2b, 3, done())]),
        (TASK, vec![read("old.txt"), Reply::call("subagent", child), done()]),
    ]);

    let run = Run::of(&mut command(&project, &e2b, &model, &[]));

    assert_eq!(project.read("poem.txt"), POEM.replace("one", "1"), "{run:?}");
}
