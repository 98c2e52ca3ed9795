//! The repository itself: history, refs, the index and the stash.

use testkit::{Project, Run, assert_contains};

use super::{POEM, assert_tree, jackline, record, tree, turn, turn_in};
use crate::{bash, project};

/// All that git would say about the repository. It fails if an object is missing.
const STATE: &str = "git fsck --no-dangling >&2 && git symbolic-ref HEAD && git for-each-ref && git stash list \
    && git log --all --format=%H && git ls-files --stage && git status --porcelain && git config --local --list";

fn busy_repository() -> Project {
    let project = project().with_files([("a.txt", POEM), ("sub/b.txt", "b\n")]).committed();
    project.sh("git checkout -qb side && echo side > side && git add side && git commit -qm side && git tag -a v1 -m v1
        git checkout -q main && git gc -q && echo stashed >> a.txt && git stash -q && echo staged >> a.txt && git add a.txt");
    project
}

#[test]
fn taking_snapshots_leaves_the_repository_alone_and_runs_nothing_of_it() {
    let project = busy_repository();
    project.sh("echo '* filter=f' > .gitattributes; git config filter.f.clean 'touch ../ran'; git config core.fsmonitor 'touch ../ran'");
    let before = tree(&project.workspace());

    turn(&project, [bash("echo x > x")]);
    jackline(&project, &["undo"]).assert_exit(0);

    assert_tree(&project.workspace(), &before, "");
    assert!(!project.path("../ran").exists());
}

#[test]
fn a_removed_repository_comes_back_exactly() {
    let project = busy_repository();
    let before = tree(&project.workspace());
    turn(&project, [bash("rm -rf .git")]);

    jackline(&project, &["undo"]).assert_exit(0);
    assert_tree(&project.workspace(), &before, "");
    jackline(&project, &["redo"]).assert_exit(0);
    assert!(!project.path(".git").exists());
}

#[test]
fn whatever_git_did_is_undone_and_redone() {
    for command in [
        "git commit -qm work && git checkout -qb next && git tag v2",
        "git reset -q --hard && git branch -qD side && git tag -d v1 && git stash clear && git reflog expire --expire=now --all && git gc -q --prune=now",
        "git stash -q && git merge -q side && git config user.name Other",
        "rm -rf .git && git init -q -b main && git add -A && git commit -qm anew",
    ] {
        let project = busy_repository();
        let before = project.sh(STATE);
        turn(&project, [bash(command)]);
        let after = project.sh(STATE);

        jackline(&project, &["undo"]).assert_exit(0);
        assert_eq!(project.sh(STATE), before, "{command}");
        jackline(&project, &["redo"]).assert_exit(0);
        assert_eq!(project.sh(STATE), after, "{command}");
    }
}

#[test]
fn a_new_repository_goes_unless_the_user_has_worked_in_it() {
    let project = project().with_files([("a.txt", POEM)]);
    turn(&project, [bash("git init -q"), bash("git add -A && git commit -qm first")]);
    jackline(&project, &["undo"]).assert_exit(0);
    assert!(!project.path(".git").exists());

    jackline(&project, &["redo"]).assert_exit(0);
    project.sh("git commit -q --allow-empty -m mine");
    jackline(&project, &["undo"]).assert_exit(4).assert_stderr("Left .git as it is");
    assert_eq!(
        project.sh("git fsck >&2 && git status --porcelain && git log --format=%s"),
        "mine\nfirst\n"
    );
}

#[test]
fn a_branch_is_not_moved_back_over_the_users_commits() {
    for afterwards in ["true", "git gc -q"] {
        let project = project().with_files([("a.txt", POEM)]).committed();
        turn(
            &project,
            [bash(
                "git checkout -qb work && echo x >> a.txt && git commit -qam theirs && git tag t && git pack-refs --all",
            )],
        );
        project.sh(&format!(
            "echo mine > mine && git add mine && git commit -qm mine && {afterwards}"
        ));

        jackline(&project, &["undo"])
            .assert_exit(4)
            .assert_stderr("Left .git/refs/heads/work as it is");

        let state = project
            .sh("git fsck --no-dangling >&2 && git log --format=%s && git tag && git status -sb");
        assert_eq!(state, "mine\ntheirs\nstart\n## work\n M a.txt\n");
    }
}

#[test]
fn refs_and_the_index_are_undone_after_the_user_has_packed_and_staged() {
    let project = busy_repository();
    let before = project.sh(STATE);
    turn(
        &project,
        [bash(
            "git commit -qm work && git branch -qD side && git tag -d v1 && git branch extra && git rm -q sub/b.txt",
        )],
    );
    project.sh("git reflog expire --expire=now HEAD && git gc -q --prune=now && echo mine > mine && git add mine");

    jackline(&project, &["undo"]).assert_exit(0);

    assert_eq!(project.sh("git status --porcelain"), "M  a.txt\nA  mine\n");
    assert_eq!(project.sh(&format!("git rm -qf mine && {STATE}")), before);
}

#[test]
fn commits_are_undone_from_a_subfolder_and_a_linked_worktree() {
    for folder in ["sub", "../linked"] {
        let project = busy_repository();
        project.sh("git worktree add -q ../linked side");
        let state = || project.sh(&format!("{STATE} && cd ../linked && {STATE}"));
        let before = state();
        turn_in(
            &project,
            folder,
            [bash("echo new > new && git add new && git commit -qm work new")],
        );
        assert_ne!(state(), before);

        Run::of(project.jackline().arg("undo").current_dir(project.path(folder))).assert_exit(0);

        assert_eq!(state(), before, "{folder}");
    }
}

#[test]
fn a_commit_in_another_worktree_during_a_call_is_not_the_agents() {
    let project = project().with_files([("a.txt", POEM)]).committed();
    project.sh("git worktree add -q ../linked -b side");
    record(
        &project,
        1,
        "bash",
        "git commit -q --allow-empty -m ours && cd ../linked && echo x >> a.txt && git commit -qam theirs",
    );

    jackline(&project, &["undo"]).assert_exit(0);

    assert_eq!(
        project.sh("git log --format=%s; cd ../linked; git log --format=%s; git status -s"),
        "start\ntheirs\nstart\n"
    );
}

#[test]
fn a_submodule_is_covered_with_its_history() {
    let project =
        project().with_files([("a.txt", POEM), ("../library/code", "code\n")]).committed();
    project.sh("(cd ../library && git init -q -b main && git add -A && git commit -qm code)
        git -c protocol.file.allow=always submodule -q add ../library vendor/library && git commit -qm library && echo draft >> vendor/library/code");
    let state = || project.sh(&format!("{STATE} && cd vendor/library && cat code && {STATE}"));
    let before = state();

    for command in ["cd vendor/library && git commit -qam work", "rm -rf vendor .git/modules"] {
        turn(&project, [bash(command)]);
        assert_contains!(jackline(&project, &["undo"]).assert_exit(0).stdout, "restored .git\n");
        assert_eq!(state(), before, "{command}");
    }
}

#[test]
fn content_is_taken_from_packs_only_where_it_is_the_files() {
    let project = project().with_files([(".gitattributes", "*.dos eol=crlf\n*.rot filter=rot\n")]);
    (0..600).for_each(|n| project.write(format!("a/{n}.txt"), format!("plain content {n}\n")));
    project.sh(r"git init -q -b main && git config filter.rot.clean 'tr a-z n-za-m' && mkdir z && printf 'a\r\n' > z/1.dos && echo abc > z/2.rot
        echo old > z/assumed && echo old > z/dated && git add -A && git commit -qm start && git gc -q && git update-index --assume-unchanged z/assumed
        echo new > z/assumed && touch -r z/dated ../time && echo new > z/dated && touch -r ../time z/dated");
    let before = tree(&project.workspace());

    turn(&project, [bash("rm -rf a z .git")]);
    let log = std::fs::read(super::log_of(&project)).unwrap();
    let copied = String::from_utf8_lossy(&log).matches("plain content").count();
    assert!(copied < 400, "{copied} files were copied");
    jackline(&project, &["undo"]).assert_exit(0);

    assert_tree(&project.workspace(), &before, "");
}
