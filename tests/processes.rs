//! How commands start, what they inherit, and that nothing they start outlives the run.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::json;
use testkit::{API_KEY, FakeModel, Project, Reply, Run, assert_contains, wait_until};

use crate::project;

pub fn bash(command: &str) -> Reply {
    Reply::call("bash", json!({"command": command}))
}

/// Plays one call a step, and returns what the model was told of each. `set_up` adds flags and
/// variables.
pub fn results<const N: usize>(
    project: &Project,
    set_up: impl FnOnce(&mut Command) -> &mut Command,
    calls: [Reply; N],
) -> [String; N] {
    let model = FakeModel::serve(calls.into_iter().chain([Reply::text("Done.")]));
    Run::of(set_up(&mut project.command(&model)).arg("do the chore")).assert_exit(0);
    std::array::from_fn(|step| model.request(step + 1).last_tool_result())
}

/// Like [`results`], but the program is started by `launcher`, which gets it as its arguments.
pub fn results_under<const N: usize>(
    project: &Project,
    launcher: &[&str],
    calls: [Reply; N],
) -> [String; N] {
    results(
        project,
        |command| {
            let mut outer = Command::new(launcher[0]);
            outer.args(&launcher[1..]).arg(command.get_program()).env_clear();
            outer.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
            outer.current_dir(project.workspace()).stdin(Stdio::null());
            *command = outer;
            command
        },
        calls,
    )
}

pub fn as_is(command: &mut Command) -> &mut Command {
    command
}

/// Starts three processes that are hard to end, each in its own way, and lists them in `pids`.
const SCATTER: &str = r#"
    linger='echo $$ >> pids; exec sleep 600'
    : > pids
    sh -c "$linger" &
    (setsid env -i sh -c "$linger" > /dev/null 2>&1 &)
    setsid sh -c "trap '' TERM; $linger" &
    until [ "$(wc -l < pids)" = 3 ]; do sleep 0.01; done
    touch scattered
"#;

const QUICK_GRACE: &str = "- id: subprocess\n  config:\n    graceMs: 50\n";

fn survivors(pids: &Path) -> usize {
    let is_running = |pid: &&str| {
        std::fs::read_to_string(format!("/proc/{pid}/stat"))
            .is_ok_and(|stat| !stat.contains(") Z "))
    };
    std::fs::read_to_string(pids).unwrap().lines().filter(is_running).count()
}

#[test]
fn a_command_that_would_wait_for_a_person_returns() {
    let project = project().with_files([("a.txt", "a\n")]).committed();
    let [stdin, terminal, editor, pager] = results(
        &project,
        |command| command.env("GIT_EDITOR", "sleep 600;").env("GIT_PAGER", "sleep 600"),
        [
            bash("read answer; echo status $?; cat"),
            bash("cat /dev/tty"),
            bash("git commit --allow-empty"),
            bash("git --paginate log"),
        ],
    );

    assert_contains!(stdin, "status 1");
    assert_contains!(terminal, "/dev/tty: No such device");
    assert_contains!(editor, "empty commit message");
    assert_contains!(pager, "start");
}

#[test]
fn secrets_stay_out_of_the_environment_and_settings_stay_in() {
    let project = project();
    project.configure(
        "- id: subprocess\n  config:\n    passEnv: [NPM_TOKEN]\n    scrubEnv: [GATEWAY]\n",
    );
    let secret = ["github_token", "Db_Password", "MYSQL_PWD", "DSH_ANY", "JACKLINE_ANY", "GATEWAY"];
    let [environment, setting] = results(
        &project,
        |command| {
            command.envs(secret.map(|name| (name, "withheld"))).envs([
                ("NPM_TOKEN", "passed"),
                ("RUST_LOG", "debug"),
                ("GIT_CONFIG_COUNT", "1"),
                ("GIT_CONFIG_KEY_0", "core.abbrev"),
                ("GIT_CONFIG_VALUE_0", "17"),
            ])
        },
        [bash("compgen -e"), bash("git config core.abbrev")],
    );

    let names: Vec<_> = environment.lines().collect();
    for name in secret.into_iter().chain(["DEEPSEEK_API_KEY"]) {
        assert!(!names.contains(&name), "{name} reached the command");
    }
    for name in ["NPM_TOKEN", "RUST_LOG", "PATH", "NO_COLOR"] {
        assert!(names.contains(&name), "{name} did not reach the command");
    }
    assert_eq!(setting.trim(), "17");
}

#[test]
fn an_exit_code_a_signal_and_bytes_that_are_not_text_are_all_reported() {
    let [code, signal, bytes, missing] = results(
        &project(),
        as_is,
        [
            bash("echo out; echo err >&2; exit 7"),
            bash("kill -KILL $$"),
            bash(r"printf 'a\xffb \xe4'; printf '\xb8\xad'"),
            Reply::call("bash", json!({"command": "true", "workdir": "nowhere"})),
        ],
    );

    assert_eq!(code, "out\n[stderr]\nerr\n[exit code: 7]");
    assert_contains!(signal, "SIGKILL");
    assert_contains!(bytes, "a\u{fffd}b 中");
    assert_contains!(missing, "nowhere");
}

#[test]
fn the_end_of_a_flood_is_not_lost() {
    let [flood] = results(&project(), as_is, [bash("seq 2000000; echo last >&2")]);

    assert_contains!(flood, "1999999\n2000000\n");
    assert_contains!(flood, "last");
}

#[test]
fn a_background_child_that_never_stops_writing_does_not_hold_up_its_command() {
    let [started] = results(&project(), as_is, [bash("yes >&2 & echo started")]);

    assert_contains!(started, "started");
}

#[test]
fn a_server_lives_on_for_later_commands_which_can_stop_it() {
    let server = "mkfifo ask answer
        while read word < ask; do echo logged; echo \"got $word\" > answer; done &
        echo $! > server";
    let project = project();
    let home = project.user_home();
    let [_, first, second, stopped] = results(
        &project,
        as_is,
        [
            bash(server),
            bash("echo one > ask; cat answer"),
            Reply::with(move |_| {
                // This makes the sandbox build its rules again.
                std::fs::write(home.join("new.txt"), "new\n").unwrap();
                bash("cat ~/new.txt; echo two > ask; cat answer")
            }),
            bash("kill $(cat server) && echo stopped"),
        ],
    );

    assert_contains!(first, "got one");
    assert_contains!(second, "new\ngot two");
    assert_contains!(stopped, "stopped");
}

#[cfg(target_os = "linux")]
mod linux {
    use super::*;

    #[test]
    fn a_command_inherits_no_descriptor_and_no_ignored_signal() {
        let launcher = ["sh", "-c", r#"trap '' HUP INT; exec "$@" 7> ../leaked"#, "sh"];
        let [descriptors, signals] = results_under(
            &project(),
            &launcher,
            [bash("ls /proc/$$/fd; true"), bash("trap -p; yes | head -1; echo ${PIPESTATUS[0]}")],
        );

        assert_eq!(descriptors.trim(), "0\n1\n2");
        assert_eq!(signals.trim(), "y\n141");
    }

    #[test]
    fn the_key_cannot_be_read_from_any_process_of_the_run() {
        let project = project();
        let search = format!(
            "harness=$(cut -d' ' -f4 /proc/$PPID/stat)
            for process in $harness $PPID; do
                cat /proc/$process/cmdline /proc/$process/task/*/environ
            done 2> /dev/null | grep -ac {}
            (: < /proc/$harness/mem) 2> /dev/null || echo closed",
            &API_KEY[3..12],
        );
        let [command, read, grep, memory] = results(
            &project,
            as_is,
            [
                bash(&search),
                Reply::call("read", json!({"file_path": "/proc/self/environ"})),
                Reply::call("grep", json!({"pattern": "KEY", "path": "/proc/thread-self"})),
                Reply::call("read", json!({"file_path": "/proc/self/root/proc/self/mem"})),
            ],
        );

        assert_eq!(command.trim(), "0\nclosed");
        for refusal in [read, grep, memory] {
            assert_contains!(refusal, "do not open a process's entries");
        }
    }

    #[test]
    fn what_commands_left_running_is_gone_when_the_run_ends() {
        let project = project();
        project.configure(QUICK_GRACE);
        let pids = project.path("pids");
        let still_there = Reply::with(move |_| bash(&format!("echo {}", survivors(&pids))));

        let [_, during] = results(&project, as_is, [bash(SCATTER), still_there]);

        assert_eq!(during.trim(), "3");
        assert_eq!(survivors(&project.path("pids")), 0);
    }

    #[test]
    fn a_process_is_asked_to_end_before_it_is_forced() {
        let project = project();
        project.configure("- id: subprocess\n  config:\n    graceMs: 60000\n");
        let tidy = "mkfifo ready
            (trap 'touch tidied; exit' TERM; : > ready; while :; do sleep 0.01; done) > /dev/null 2>&1 &
            cat ready";

        results(&project, as_is, [bash(tidy)]);

        assert!(project.path("tidied").exists());
    }

    #[test]
    fn killing_a_job_ends_all_that_it_started_and_nothing_else() {
        let project = project();
        project.configure(QUICK_GRACE);
        let workspace = project.workspace();
        let job = json!({"command": format!("{SCATTER} wait"), "run_in_background": true});
        let kill = Reply::with({
            let workspace = workspace.clone();
            move |request| {
                wait_until("the job has scattered", || workspace.join("scattered").exists());
                let started = request.last_tool_result();
                let id = started.split("job ").nth(1).unwrap().split([' ', '.', '\n']).next();
                Reply::call("job_kill", json!({"job_id": id}))
            }
        });
        let check = Reply::with(move |_| {
            wait_until("the job's processes end", || survivors(&workspace.join("pids")) == 0);
            bash("kill -0 $(cat bystander) && echo spared")
        });

        let bystander = bash("(setsid sleep 600 & echo $! > bystander)");
        let [.., bystander] =
            results(&project, as_is, [bystander, Reply::call("bash", job), kill, check]);

        assert_contains!(bystander, "spared");
    }

    #[test]
    fn nothing_survives_kill_9_of_the_harness_or_of_its_group() {
        for group in ["", "-"] {
            let project = project();
            let model = FakeModel::serve([bash(&format!("{SCATTER} echo $PPID >> pids; wait"))]);
            let mut command = project.command(&model);
            command.arg("do the chore").process_group(0).stderr(Stdio::null());
            let mut harness = command.spawn().unwrap();
            let pids = project.path("pids");
            wait_until("all have started", || pids.exists() && survivors(&pids) == 4);

            project.sh(&format!("kill -9 {group}{}", harness.id()));
            harness.wait().unwrap();

            wait_until("all have ended, and the keeper too", || survivors(&pids) == 0);
        }
    }

    #[test]
    fn the_run_goes_on_and_leaves_nothing_when_the_keeper_is_killed() {
        let project = project();
        let [killed, next] = results(
            &project,
            |command| command.args(["--permission-mode", "danger-full-access"]),
            [bash(&format!("{SCATTER} kill -9 $PPID; wait")), bash("echo again")],
        );

        assert_contains!(killed, "SIGKILL");
        assert_eq!(next.trim(), "again");
        assert_eq!(survivors(&project.path("pids")), 0);
    }
}
