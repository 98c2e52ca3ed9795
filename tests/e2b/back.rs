//! How changes come back to the host.

use std::sync::Arc;

use rustix::process::{Pid, Signal, kill_process};
use testkit::{FakeE2b, FakeModel, Reply, Run, assert_contains, wait_until};

use super::*;
use crate::{bash, project, unguarded};

const CHECK: [&str; 2] = ["--check", "grep -q 1 poem.txt"];

fn kept(project: &Project, name: &str) -> String {
    project.sh(&format!("cat {:?}/*/{name}", project.home().join("kept")))
}

#[test]
fn a_turn_comes_back_as_one_step_that_diff_and_undo_see_without_e2b() {
    let (project, e2b) = (poet(), FakeE2b::start());
    let script =
        "rm old.txt; mkdir old.txt; echo x > 'old.txt/a b'; ln -s poem.txt link; chmod +x poem.txt
        echo out/ > .gitignore; mkdir out __pycache__; touch out/o __pycache__/p";
    play(&project, &e2b, &[], [read("poem.txt"), edit("one", "1"), bash(script)]).0.assert_exit(0);
    let found =
        project.sh("cat 'old.txt/a b'; head -1 link; test -x poem.txt && LC_ALL=C ls -A | xargs");
    assert_eq!(found, "x\n1\n.git .gitignore link old.txt poem.txt\n");
    let requests = e2b.requests().len();
    // As with E2B chosen for good, and no key.
    project.configure(include_str!("../../profiles/e2b.yml"));

    assert_contains!(Run::of(project.jackline().arg("diff")).assert_exit(0).stdout, "-one\n+1\n");
    Run::of(project.jackline().arg("undo")).assert_exit(0);

    assert_eq!(project.sh("git status --porcelain"), "");
    assert_eq!(e2b.requests().len(), requests);
}

#[test]
fn the_users_newer_edit_is_merged_and_the_result_is_not_called_verified() {
    let (project, e2b) = (poet(), FakeE2b::start());
    let late = meanwhile(&project, "sed -i s/seven/7/ poem.txt", bash("sed -i s/one/1/ poem.txt"));

    let (run, _) = play(&project, &e2b, &CHECK, [read("poem.txt"), late]);

    run.assert_exit(0).assert_stderr("verdict: unverified (files were changed here");
    assert_eq!(project.read("poem.txt"), POEM.replace("one", "1").replace("seven", "7"));
    Run::of(project.jackline().arg("undo")).assert_exit(0);
    assert_eq!(project.read("poem.txt"), POEM.replace("seven", "7"));
}

#[test]
fn a_conflict_is_kept_aside_and_needs_review() {
    let (project, e2b) = (poet(), FakeE2b::start());
    project.write(".env", "MINE=1\n");
    let theirs = bash("sed -i s/one/1/ poem.txt; echo THEIRS=1 >> .env; touch new");
    let late = meanwhile(&project, "sed -i s/one/uno/ poem.txt", theirs);

    let (run, _) = play(&project, &e2b, &CHECK, [read("poem.txt"), late]);

    run.assert_exit(4).assert_stderr("poem.txt: it conflicts with what is here");
    assert_eq!(
        [project.read("poem.txt"), project.read(".env")],
        [&*POEM.replace("one", "uno"), "MINE=1\n"]
    );
    assert_eq!(kept(&project, "poem.txt"), POEM.replace("one", "1"));
    assert!(project.path("new").exists());
    let receipt = project.events("verify/receipt").pop().unwrap();
    assert_eq!(
        (&receipt["verdict"], receipt["notMerged"].as_array().unwrap().len()),
        (&json!("needs-review"), 2)
    );
}

#[test]
fn nothing_lands_outside_the_workspace_or_where_it_would_run() {
    let (project, e2b) = (unguarded(poet()), FakeE2b::start());
    project.sh("mkdir ../outside; ln -s ../outside out; echo out > .git/info/exclude
        git config core.hooksPath .husky; cp .git/config ../config");
    let script = "mkdir -p .husky .jackline .git/hooks sub/.git; rm -f out
        for f in .husky/pre-commit .jackline/cordis.patch.yml .git/hooks/pre-push .git/config \
            sub/.git/config fine; do echo '#' >> $f; done
        ln -s ../outside up; ln -s /etc/passwd absolute; ln -s .git/config alias";

    let (run, _) = play(&project, &e2b, &[], [bash(script), write("out/file", "x")]);

    run.assert_exit(4).assert_stderr("did not come back from the sandbox (6)");
    assert_eq!(
        project.sh("git status --porcelain; ls -A ../outside; cmp .git/config ../config"),
        "?? fine\n"
    );
    assert!(!project.path(".git/hooks/pre-push").exists() && !project.path("sub").exists());
}

#[test]
fn a_file_past_the_limit_is_named_and_the_rest_comes_back() {
    let (project, e2b) = (poet(), FakeE2b::start());
    project.configure("- { id: e2b, config: { maxBytes: 1000 } }");

    let (run, _) = play(&project, &e2b, &[], [bash("seq 1000 > large; touch small")]);

    run.assert_exit(4).assert_stderr("large: it is past the limit");
    assert_eq!(project.sh("git status --porcelain"), "?? small\n");
}

#[test]
fn after_a_signal_the_work_comes_back_and_the_sandbox_is_deleted() {
    let (project, e2b) = (poet(), FakeE2b::start());
    let model = FakeModel::serve([bash("touch started; sleep 100")]);
    let child = command(&project, &e2b, &model, &[]).spawn().unwrap();
    let has_started = || e2b.sandboxes().iter().any(|it| it.path(project.path("started")).exists());
    wait_until("the command runs", has_started);

    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();

    Run::from(child.wait_with_output().unwrap()).assert_exit(130);
    assert!(project.path("started").exists());
    assert_all_deleted(&e2b, 1);
}

#[test]
fn after_a_broken_stream_the_run_goes_on_and_the_sandbox_is_deleted() {
    let (project, e2b) = (poet(), FakeE2b::start());
    let model = FakeModel::serve([bash("touch started; sleep 100"), bash("touch later"), done()]);
    let child = command(&project, &e2b, &model, &[]).spawn().unwrap();
    let has_started = || e2b.sandboxes().iter().any(|it| it.path(project.path("started")).exists());
    wait_until("the command runs", has_started);

    e2b.break_streams();

    Run::from(child.wait_with_output().unwrap()).assert_exit(0);
    assert_eq!(project.sh("git status --porcelain"), "?? later\n?? started\n");
    assert_all_deleted(&e2b, 1);
}

#[test]
fn when_the_sandbox_is_lost_the_work_so_far_comes_back_and_the_run_fails() {
    let (project, e2b) = (poet(), Arc::new(FakeE2b::start()));
    let service = e2b.clone();
    let lose = Reply::with(move |_| {
        service.expire(&service.sandboxes()[0].id);
        bash("touch never")
    });

    let (run, _) = play(&project, &e2b, &CHECK, [bash("sed -i s/one/1/ poem.txt"), lose]);

    assert!(run.code != Some(0) && !run.stderr.contains("verdict: verified"), "{run:?}");
    assert_eq!(project.sh("git status --porcelain"), " M poem.txt\n");
}

#[test]
fn a_stopped_run_comes_back_and_its_resume_starts_from_the_hosts_files() {
    let (project, e2b) = (poet(), FakeE2b::start());
    let model = FakeModel::serve([bash("sed -i s/one/1/ poem.txt")]);
    Run::of(&mut command(&project, &e2b, &model, &["--max-steps", "1"])).assert_exit(5);
    project.write("old.txt", "mine\n");

    let (run, results) =
        play(&project, &e2b, &["--continue", CHECK[0], CHECK[1]], [bash("head -qn1 *.txt")]);

    run.assert_exit(0).assert_stderr("verdict: verified");
    assert_contains!(results.last().unwrap(), "mine\n1");
    assert_eq!(
        project.events("verify/receipt").pop().unwrap()["files"],
        json!([{"path": "poem.txt", "kind": "modified"}])
    );
    assert_all_deleted(&e2b, 2);
}

#[test]
fn the_next_turn_of_a_run_starts_from_the_hosts_files() {
    let (project, e2b) = (poet(), FakeE2b::start());
    let late = meanwhile(&project, "sed -i s/seven/7/ poem.txt; rm old.txt", done());
    let model = FakeModel::serve([
        bash("sed -i s/one/1/ poem.txt"),
        late,
        bash("ls; cat poem.txt | xargs"),
        done(),
    ]);
    let mut command = project.command(&model);
    e2b.attach(&mut command).args(["--sandbox", "e2b", "--max-steps", "4", "/goal tidy the poem"]);

    Run::of(&mut command).assert_exit(5);

    assert_eq!(model.request(3).last_tool_result().trim(), "poem.txt\n1 two three four five six 7");
    assert_all_deleted(&e2b, 1);
}

#[test]
fn the_next_run_saves_what_a_killed_run_had_changed_and_says_where() {
    let (project, e2b) = (poet(), FakeE2b::start());
    let waiting = bash("touch /tmp/started; sleep 100");
    let model = FakeModel::serve([
        bash("sed -i s/one/1/ poem.txt; rm old.txt"),
        write("a/b", "b"),
        waiting,
    ]);
    let mut child = command(&project, &e2b, &model, &[]).spawn().unwrap();
    wait_until("it waits", || e2b.sandboxes().iter().any(|it| it.path("/tmp/started").exists()));
    child.kill().unwrap();
    child.wait().unwrap();
    let model = FakeModel::serve([bash("touch later"), done()]);

    let run = Run::of(&mut command(&project, &e2b, &model, &["--continue"]));

    run.assert_exit(0).assert_stderr("a/b, poem.txt came back. They are saved in");
    run.assert_stderr("removed old.txt in its sandbox");
    assert_eq!(
        [kept(&project, "poem.txt"), kept(&project, "a/b")],
        [&*POEM.replace("one", "1"), "b"]
    );
    assert_contains!(model.request(0).text(), "not in the workspace: a/b, poem.txt, old.txt");
    assert_eq!(project.sh("git status --porcelain"), "?? later\n");
    assert!(!play(&project, &e2b, &[], []).0.stderr.contains("killed"));
}

#[test]
fn the_runs_own_output_in_the_workspace_is_no_edit_of_the_users() {
    let (project, e2b) = (poet(), FakeE2b::start());
    let model = FakeModel::serve([bash("sed -i s/one/1/ poem.txt"), done()]);
    let file = |name| std::fs::File::create(project.path(name)).unwrap();

    Run::of(command(&project, &e2b, &model, &CHECK).stdout(file("out")).stderr(file("err")))
        .assert_exit(0);

    assert_contains!(project.read("err"), "verdict: verified");
}

#[test]
fn a_folder_that_the_user_removes_or_replaces_between_turns_goes_from_the_sandbox() {
    let files = [("gone/deep/a", ""), ("swapped/deep/a", ""), ("kept/a", "a")];
    let (project, e2b) = (project().with_files(files).committed(), FakeE2b::start());
    let late = meanwhile(&project, "rm -r gone swapped; ln -s kept swapped", done());
    let model =
        FakeModel::serve([bash("mkdir swapped/empty"), late, bash("ls; cat swapped/a"), done()]);
    let mut command = project.command(&model);
    e2b.attach(&mut command).args(["--sandbox", "e2b", "--max-steps", "4", "/goal tidy up"]);

    Run::of(&mut command).assert_exit(5);

    assert_eq!(model.request(3).last_tool_result().trim(), "kept\nswapped\na");
}

#[test]
fn odd_names_binary_files_renames_and_changes_of_kind_come_back_as_they_are_there() {
    let setup = r#"mkdir -p many folder/deep real; touch folder/deep/f real/r file
        (cd many; seq 2000 | xargs touch); seq 1500000 | gzip -1 > big.gz; echo x > run; chmod +x run
        for n in 'a b' -rf 'b\n' "$(printf 'new\nline')" 文件 '*' "$(printf %0200d 1)"; do echo 1 > "./$n"; done
        ln -s real link"#;
    let script = r#"for n in 'a b' -rf 'b\n' "$(printf 'new\nline')" 文件 '*' 000*; do echo 2 >> "./$n"; done
        mv many moved; printf '\0\377' >> big.gz; chmod -x run; ln real/r hard; mv run Run
        rm -r folder; ln -s real folder; rm link file; mkdir link file; touch link/l file/f"#;
    let look = "find . -name .git -prune -o -type f -exec cksum {} + -perm -100 -print \
        -o -printf '%y %p %l\\n' | LC_ALL=C sort | cksum";
    let (project, e2b) = (unguarded(project()), FakeE2b::start());
    project.sh(setup);
    let project = project.committed();
    let before = project.sh(look);

    let (run, results) = play(&project, &e2b, &[], [bash(look), bash(script), bash(look)]);

    run.assert_exit(0);
    assert_ne!(results[0], results[2]);
    assert_eq!([results[0].trim(), results[2].trim()], [before.trim(), project.sh(look).trim()]);
    Run::of(project.jackline().arg("undo")).assert_exit(0);
    assert_eq!(project.sh("git status --porcelain"), "");
}

#[test]
fn what_a_background_job_wrote_comes_back() {
    let (project, e2b) = (poet(), FakeE2b::start());
    let job = json!({"command": "echo late > job; sleep 100", "run_in_background": true});
    let steps = [Reply::call("bash", job), bash("until [ -s job ]; do sleep 0.02; done")];

    play(&project, &e2b, &[], steps.into_iter().chain([done()])).0.assert_exit(0);

    assert_eq!(project.read("job"), "late\n");
    assert_all_deleted(&e2b, 1);
}
