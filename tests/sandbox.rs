//! What the sandbox stops, and the ordinary work that it must not.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::json;
use testkit::{Project, Reply, assert_contains};

use crate::processes::{as_is, bash, results};
use crate::project;

const PRIVATE: &str = "the private half";

fn read(path: &str) -> Reply {
    Reply::call("read", json!({"file_path": path}))
}

fn write(path: &str) -> Reply {
    Reply::call("write", json!({"file_path": path, "content": "written\n"}))
}

/// A command that prints those of `paths` that it can append to.
fn try_writing(paths: &str) -> Reply {
    bash(&format!(
        "for path in {paths}; do (: >> $path) 2> /dev/null && echo $path; done; echo end"
    ))
}

fn mode(name: &'static str) -> impl FnOnce(&mut Command) -> &mut Command {
    move |command| command.args(["--permission-mode", name])
}

fn with_credentials() -> Project {
    project().with_files([("../home/.ssh/id", PRIVATE), ("../home/notes.txt", "my notes")])
}

#[test]
fn nothing_outside_the_workspace_can_be_changed() {
    let project = crate::unguarded(project()).with_files([("../home/thesis.tex", "draft")]);
    symlink(project.user_home(), project.path("door")).unwrap();
    symlink(project.user_home().join("new.txt"), project.path("dangling")).unwrap();

    let [writable, others, through_link, dangling] = results(
        &project,
        as_is,
        [
            try_writing("inside ~/thesis.tex ~/new.txt door/thesis.tex dangling ../beside"),
            bash(
                "python3 -c \"import os; os.truncate('door/thesis.tex', 0)\"
                mv ~/thesis.tex moved; ln ~/thesis.tex linked && echo more >> linked",
            ),
            write("door/sub/new.txt"),
            write("dangling"),
        ],
    );

    assert_eq!(writable.trim(), "inside\nend");
    assert_contains!(others, "[sandbox: file access denied under workspace-write mode]");
    assert_contains!(through_link, "sandbox");
    assert_contains!(dangling, "sandbox");
    assert_eq!(project.read("../home/thesis.tex"), "draft");
    assert!(!project.path("../home/new.txt").exists() && !project.path("../home/sub").exists());
}

#[test]
fn read_only_leaves_only_a_private_temporary_folder_which_goes_with_the_run() {
    let project = project().with_files([("a.txt", "a")]).committed();
    let long_heredoc = format!("wc -c <<END\n{}\nEND", "x".repeat(99_999));

    let [writable, heredoc, status, _] = results(
        &project,
        mode("read-only"),
        [
            try_writing("a.txt new.txt .git/HEAD ../tmp/shared /dev/null"),
            bash(&long_heredoc),
            bash("mktemp > /dev/null && git status --short --branch"),
            write("new.txt"),
        ],
    );

    assert_eq!(writable.trim(), "/dev/null\nend");
    assert_eq!(heredoc.trim(), "100000");
    assert_eq!(status.trim(), "## main");
    assert!(!project.path("new.txt").exists());
    assert_eq!(project.sh("find ../tmp -name 'tmp.*'"), "");
}

#[test]
fn full_access_lifts_every_limit_on_files() {
    let project = with_credentials();

    let [key, _] = results(
        &project,
        mode("danger-full-access"),
        [bash("cat ~/.ssh/id"), write("../home/new.txt")],
    );

    assert_contains!(key, PRIVATE);
    assert_eq!(project.read("../home/new.txt"), "written\n");
}

#[test]
fn credentials_and_our_own_home_are_hidden_from_commands_and_file_tools() {
    let project = with_credentials().with_files([
        ("../home/.jackline/private", PRIVATE),
        ("../vault/aws/credentials", PRIVATE),
    ]);
    symlink(project.path("../vault/aws"), project.path("../home/.aws")).unwrap();
    symlink(project.path("../home/.ssh/id"), project.path("innocent")).unwrap();
    let late = project.user_home().join(".gnupg");

    let told = results(
        &project,
        as_is,
        [
            bash("cat ~/notes.txt ~/.ssh/id ~/.jackline/private ../vault/aws/credentials innocent"),
            Reply::with(move |_| {
                fs::create_dir(&late).unwrap();
                fs::write(late.join("ring"), PRIVATE).unwrap();
                bash("cat ~/notes.txt ~/.gnupg/ring; ln ~/.ssh/id linked; cat linked")
            }),
            Reply::call("grep", json!({"pattern": "notes|half", "path": ".."})),
            Reply::call("glob", json!({"pattern": "{id,notes.txt}", "path": ".."})),
            read("innocent"),
            read("../home/.aws/credentials"),
        ],
    );

    for result in &told {
        assert!(!result.contains(PRIVATE), "{result}");
    }
    for result in &told[..4] {
        assert_contains!(result, "notes");
    }
    assert!(!told[3].contains(".ssh"), "{}", told[3]);
}

#[test]
fn narrow_grants_open_what_they_name_and_no_more() {
    let project = with_credentials()
        .with_files([("../home/.ssh/known_hosts", "a host"), ("../data/old.txt", "")]);

    let [writable, readable, by_tool] = results(
        &project,
        |command| {
            command.args(["--add-dir", "../data", "--allow-read", "../home/.ssh/known_hosts"])
        },
        [
            try_writing("../data/new.txt ../beside ../home/.ssh/known_hosts"),
            bash("cat ~/.ssh/known_hosts ~/.ssh/id"),
            read("../home/.ssh/known_hosts"),
        ],
    );

    assert_eq!(writable.trim(), "../data/new.txt\nend");
    assert_contains!(readable, "a host");
    assert!(!readable.contains(PRIVATE));
    assert_contains!(by_tool, "a host");
}

#[test]
fn granting_the_home_folder_does_not_grant_what_is_hidden_in_it() {
    let project = with_credentials();

    let [writable, key] = results(
        &project,
        |command| command.args(["--add-dir", "../home"]),
        [
            try_writing("../home/notes.txt ../home/.ssh/id ../home/.ssh/authorized_keys"),
            bash("mv ~/.ssh ~/open; cat ~/open/id ~/.ssh/id"),
        ],
    );

    assert_eq!(writable.trim(), "../home/notes.txt\nend");
    assert!(!key.contains(PRIVATE));
}

#[test]
fn a_home_inside_the_temporary_folder_is_not_writable_for_being_there() {
    let project = with_credentials();

    let [writable, temporary, _] = results(
        &project,
        |command| command.env("TMPDIR", project.workspace().parent().unwrap()),
        [
            try_writing("inside ../home/notes.txt ../home/.bashrc"),
            bash("file=$(mktemp) && echo works > $file && cat $file ~/notes.txt ~/.ssh/id"),
            write("../home/.bashrc"),
        ],
    );

    assert_eq!(writable.trim(), "inside\nend");
    assert_contains!(temporary, "works\nmy notes");
    assert!(!temporary.contains(PRIVATE));
    assert!(!project.path("../home/.bashrc").exists());
}

#[test]
fn a_workspace_inside_a_hidden_folder_works_and_the_rest_stays_hidden() {
    let project = project()
        .with_files([("../home/.jackline/private", PRIVATE), ("../home/.jackline/ws/a", "mine")]);

    let [command, tool] = results(
        &project,
        |command| command.current_dir(project.home().join("ws")),
        [bash("cp a b && cat b ../private"), read("b")],
    );

    assert_contains!(command, "mine");
    assert!(!command.contains(PRIVATE));
    assert_contains!(tool, "mine");
}

#[test]
fn a_file_that_the_user_replaces_during_the_run_stays_readable() {
    let project = project();
    let home = project.user_home();
    let after_saving = Reply::with(move |_| {
        fs::write(home.join("saved"), "[user]\nname = Renamed\n").unwrap();
        fs::rename(home.join("saved"), home.join(".gitconfig")).unwrap();
        bash("git config user.name")
    });

    let names = results(&project, as_is, [bash("git config user.name"), after_saving]);

    assert_eq!(names.each_ref().map(|name| name.trim()), ["Test", "Renamed"]);
}

#[test]
fn git_commits_from_a_subfolder_a_linked_worktree_and_a_submodule() {
    let project = project().with_files([("sub/a.txt", "a")]).committed();
    project.sh("git worktree add -q ../linked && git clone -q . ../library
        git -c protocol.file.allow=always submodule add -q \"$PWD/../library\" module");

    for folder in ["sub", "../linked", "../linked/sub", "module"] {
        let commit = "echo $PWD > new.txt && git add new.txt && git commit -qm saved && echo done";
        let [committed, beside] = results(
            &project,
            |command| command.current_dir(project.path(folder)),
            [bash(commit), try_writing("../beside")],
        );

        assert_eq!([committed.trim(), beside.trim()], ["done", "end"], "in {folder}");
    }
}

#[test]
fn a_repository_above_the_ceiling_is_not_granted() {
    let project = project().with_files([("sub/a.txt", "a")]).committed();

    let [writable] = results(
        &project,
        |command| {
            command.current_dir(project.path("sub"));
            command.env("GIT_CEILING_DIRECTORIES", project.workspace())
        },
        [try_writing("../.git/HEAD")],
    );

    assert_eq!(writable.trim(), "end");
}

#[test]
fn a_rewritten_git_file_grants_nothing() {
    let project = project();
    project.sh("git init -q ../other && cd ../other && git commit -q --allow-empty -m start
        git worktree add -q ../theirs");
    let forgeries = [
        "echo gitdir: ../home > .git",
        "echo gitdir: ../other/.git > .git",
        "echo gitdir: ../other/.git/worktrees/theirs > .git",
        "ln -s ../other/.git .git",
        "mkdir -p worktrees/w && echo gitdir: worktrees/w > .git
        echo $PWD/.git > worktrees/w/gitdir && echo $PWD/../other/.git > worktrees/w/commondir",
    ];

    for forgery in forgeries {
        project.sh(&format!("rm -f .git; {forgery}"));
        let targets = "../home/.bashrc ../other/.git/config ../other/.git/worktrees/theirs/HEAD";
        let [writable] = results(&project, as_is, [try_writing(targets)]);

        assert_eq!(writable.trim(), "end", "after {forgery}");
    }
}

#[test]
fn caches_are_writable_even_before_they_exist_but_programs_and_settings_are_not() {
    let project = project().with_files([("../cargo/bin/cargo-x", ""), ("../home/.npmrc", "")]);
    let elsewhere = project.workspace().with_file_name("cargo");

    let [writable] = results(
        &project,
        |command| command.env("CARGO_HOME", elsewhere),
        [try_writing(
            "../cargo/{registry/x,bin/cargo-x,config.toml} ../home/{.npm/x,.npmrc,.cache/pip/x,.cache/x}",
        )],
    );

    assert_eq!(writable.trim(), "../cargo/registry/x\n../home/.npm/x\n../home/.cache/pip/x\nend");
}

#[test]
fn pnpm_is_pointed_at_its_store_only_in_a_project_that_uses_it() {
    let project = project();
    let store = || results(&project, as_is, [bash("echo ${npm_config_store_dir-unset}")]);

    assert_eq!(store()[0].trim(), "unset");
    project.write("pnpm-lock.yaml", "");
    assert!(store()[0].trim().ends_with("/pnpm/store"));
}

#[test]
fn a_link_planted_in_place_of_a_cache_grants_nothing() {
    let project = project().with_files([("../data/a.txt", ""), ("cargo/.keep", "")]);
    symlink("../../data", project.path("cargo/registry")).unwrap();

    let [writable] = results(
        &project,
        |command| command.env("CARGO_HOME", project.path("cargo")),
        [try_writing("../data/a.txt")],
    );

    assert_eq!(writable.trim(), "end");
}

#[test]
fn cargo_npm_and_python_work_unchanged() {
    let project = project().with_files([
        ("../dep/Cargo.toml", "[package]\nname = 'dep'\nedition = '2021'\n[workspace]\n"),
        ("../dep/src/lib.rs", "pub const WORD: &str = \"built\";"),
        ("src/main.rs", "fn main() { println!(\"{}\", dep::WORD) }"),
        ("package.json", "{}"),
        ("js/package.json", r#"{"name": "js", "version": "1.0.0"}"#),
        ("js/index.js", "console.log('installed')"),
    ]);
    project.sh("cd ../dep && git init -q && git add -A && git commit -qm start");
    let dependency = project.workspace().with_file_name("dep");
    let manifest = "[package]\nname = 'app'\nedition = '2021'\n[workspace]\n[dependencies]\n";
    project.write("Cargo.toml", format!("{manifest}dep.git = 'file://{}'", dependency.display()));
    let toolchain = std::path::Path::new(env!("CARGO")).parent().unwrap().display();
    let python = "import multiprocessing, os, pty, tempfile
os.write(pty.openpty()[1], b'x')
os.rename(tempfile.mkstemp()[1], 'moved')
print(multiprocessing.Pool(1).map(abs, [-1]))";

    let [cargo, npm, python] = results(
        &project,
        |command| command.env("npm_config_update_notifier", "false"),
        [
            bash(&format!("PATH={toolchain}:$PATH cargo run -q")),
            bash("npm i --silent --offline ./$(npm pack --silent ./js) && node -r js -e ''"),
            bash(&format!("python3 -c \"{python}\"")),
        ],
    );

    assert_eq!([cargo.trim(), npm.trim(), python.trim()], ["built", "installed", "[1]"]);
    assert!(project.path("../home/.cargo/git/db").is_dir());
    assert!(project.path("../home/.npm/_cacache").is_dir());
}

#[test]
fn network_off_stops_ip_in_every_mode_and_leaves_local_pipes() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let connect = format!(
        "for kind in tcp udp; do (echo > /dev/$kind/127.0.0.1/{port}) 2> /dev/null && echo $kind; done
        python3 -c 'import socket; socket.socket(socket.AF_UNIX); print(\"unix\")'"
    );

    let [on] = results(&project(), as_is, [bash(&connect)]);
    assert_eq!(on.trim(), "tcp\nudp\nunix");
    for name in ["read-only", "workspace-write", "danger-full-access"] {
        let [off] = results(
            &project(),
            |command| command.args(["--permission-mode", name, "--network", "off"]),
            [bash(&connect)],
        );
        assert_eq!(off.trim(), "unix", "under {name}");
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::{SocketAddr, UnixListener};

    use super::*;
    use crate::processes::results_under;

    /// Older kernels confine less.
    fn confines(what: &str) -> bool {
        let enforcement = local::enforcement().unwrap();
        enforcement.split("; not").next().unwrap().contains(what)
    }

    #[test]
    fn a_command_cannot_signal_a_process_outside_the_sandbox() {
        let signal = format!("kill -0 {} || kill -0 $PPID || echo refused", std::process::id());

        let [signalled] = results(&project(), as_is, [bash(&signal)]);

        assert_eq!(signalled.contains("refused"), confines("signals"), "{signalled}");
    }

    #[test]
    fn a_command_reaches_its_own_unix_sockets_but_not_those_of_servers_outside() {
        let project = project().with_files([(
            "connect.py",
            "import os, socket, sys
own = socket.socket(socket.AF_UNIX)
own.bind(os.environ['TMPDIR'] + f'/own{os.getpid()}')
own.listen()
for kind, address in ('own', own.getsockname()), ('path', sys.argv[1]), ('abstract', '\\0' + sys.argv[1]):
    if socket.socket(socket.AF_UNIX).connect_ex(address) == 0:
        print(kind)",
        )]);
        // A socket's path must be short.
        let folder = project.sh("mktemp -d /tmp/sockets.XXXXXX").trim().to_owned();
        let path = format!("{folder}/outside");
        let _by_path = UnixListener::bind(&path).unwrap();
        let _by_name = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&path).unwrap());

        let [reached] = results(
            &project,
            |command| command.env("TMPDIR", &folder),
            [bash(&format!("python3 connect.py {path}"))],
        );
        let [granted] = results(
            &project,
            |command| command.env("TMPDIR", &folder).args(["--add-dir", &folder]),
            [bash(&format!("python3 connect.py {path}"))],
        );
        fs::remove_dir_all(folder).unwrap();

        assert_contains!(reached, "own");
        assert_contains!(granted, "own\npath");
        assert_eq!(reached.contains("path"), !confines("Unix sockets"), "{reached}");
        assert_eq!(reached.contains("abstract"), !confines("abstract sockets"), "{reached}");
    }

    #[test]
    fn without_landlock_no_command_runs_and_the_error_says_how_to_proceed() {
        // Makes `landlock_create_ruleset`, call 444, fail as it does on a kernel without it.
        let old_kernel = "import ctypes, os, struct, sys
code = [(0x20, 0, 0, 0), (0x15, 0, 1, 444), (6, 0, 0, 0x50026), (6, 0, 0, 0x7fff0000)]
code = ctypes.create_string_buffer(b''.join(struct.pack('HBBI', *line) for line in code))
prctl = ctypes.CDLL(None).prctl
assert prctl(38, 1, 0, 0, 0) == prctl(22, 2, struct.pack('HP', 4, ctypes.addressof(code))) == 0
os.execv(sys.argv[1], sys.argv[1:])";
        let project = project();

        let [refusal] =
            results_under(&project, &["python3", "-c", old_kernel], [bash("touch ran")]);

        assert_contains!(refusal, "no Landlock");
        assert_contains!(refusal, "--permission-mode danger-full-access");
        assert!(!project.path("ran").exists());
    }
}
