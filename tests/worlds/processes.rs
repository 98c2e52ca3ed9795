//! `spawn` and `end_processes`.

use kernel::world::{Exit, Program};

use crate::SECRET;
use crate::place::{Followed, ODD_NAMES, Place, noise, signal};

crate::cases![
    output_and_exit_codes_are_exact,
    death_by_a_signal_is_told_from_an_exit_code,
    so_is_death_by_a_signal_that_shells_do_not_remark_on,
    arguments_folder_and_variables_arrive_as_given,
    a_program_that_cannot_start_is_an_error,
    stdin_is_all_there_and_then_ends,
    a_program_need_not_read_its_stdin,
    a_command_has_no_secrets_and_no_terminal,
    the_exit_is_reported_while_a_background_child_holds_the_output,
    waiting_for_an_event_can_be_cancelled_without_loss,
    kill_asks_first,
    kill_forces_the_program_and_its_descendants,
    a_program_can_be_killed_as_soon_as_it_starts,
    dropping_a_running_process_kills_it,
    what_a_command_leaves_running_lasts_until_all_processes_are_ended,
    exit_codes_that_look_like_signals_stay_codes,
    a_relative_program_is_found_from_the_folder_that_it_starts_in,
    a_program_that_closes_its_output_is_still_waited_for,
    a_command_that_signals_its_own_group_harms_no_other,
    a_daemon_with_an_empty_environment_is_ended_too,
];

/// Makes the rest of a script, and all that it starts, hold a lock until they end.
pub const HOLD_LOCK: &str = "exec 9>lock; flock 9";

pub async fn until_the_lock_is_free(place: &Place) {
    place.sh("flock lock true").await;
}

async fn output_and_exit_codes_are_exact(place: &Place) {
    for code in [0, 1, 127, 137, 255] {
        let script = format!(r"printf 'out\0\r\n\377'; printf err >&2; exit {code}");
        let mut process = place.spawn(place.script(&script)).await;

        assert_eq!(process.until_it_exits().await, (Exit::Code(code), false));
        process.finish().await;
        assert_eq!((process.stdout, process.stderr), (b"out\0\r\n\xff".into(), b"err".into()));
    }
}

async fn death_by_a_signal_is_told_from_an_exit_code(place: &Place) {
    assert_dies_of(place, &["SIGKILL", "SIGTERM", "SIGSEGV", "SIGUSR1"]).await;
}

async fn so_is_death_by_a_signal_that_shells_do_not_remark_on(place: &Place) {
    assert_dies_of(place, &["SIGINT", "SIGPIPE"]).await;
}

async fn assert_dies_of(place: &Place, names: &[&str]) {
    for name in names {
        let mut process =
            place.spawn(place.script(&format!("ulimit -c 0; kill -s {name} $$"))).await;

        assert_eq!(process.finish().await, signal(name));
        assert_eq!(String::from_utf8_lossy(&process.stderr), "");
    }
}

async fn arguments_folder_and_variables_arrive_as_given(place: &Place) {
    place.sh("mkdir 'a folder'").await;
    let script = r#"printf '%s|' "$PWD" "$ODD" "${EMPTY-unset}" "$@""#;
    let program = Program {
        cwd: place.path("a folder"),
        env: vec![("ODD".into(), ODD_NAMES.concat()), ("EMPTY".into(), String::new())],
        ..place.program(&[&["sh", "-c", script, "sh", ""][..], &ODD_NAMES].concat())
    };
    let wanted =
        format!("{}|{}|||{}|", program.cwd.display(), ODD_NAMES.concat(), ODD_NAMES.join("|"));

    let mut process = place.spawn(program).await;

    process.finish().await;
    assert_eq!(process.text(), wanted);
}

async fn a_program_that_cannot_start_is_an_error(place: &Place) {
    let elsewhere = Program { cwd: place.path("no-such-folder"), ..place.program(&["true"]) };

    for (program, cause) in
        [(place.program(&["no-such-program"]), "no-such-program"), (elsewhere, "no-such-folder")]
    {
        let error = place.world.spawn(&place.policy, program).await.err().expect(cause);
        testkit::assert_contains!(error.to_string(), cause);
    }
}

async fn stdin_is_all_there_and_then_ends(place: &Place) {
    for length in [0, 3, 3 << 20] {
        let program = Program { stdin: noise(length), ..place.program(&["cat"]) };

        let mut process = place.spawn(program).await;

        assert_eq!(process.until_it_exits().await.0, Exit::Code(0));
        assert!(process.stdout == noise(length), "{} of {length} bytes", process.stdout.len());
    }
}

async fn a_program_need_not_read_its_stdin(place: &Place) {
    let mut process =
        place.spawn(Program { stdin: noise(1 << 20), ..place.script("echo hi") }).await;

    assert_eq!((process.finish().await, process.text()), (Exit::Code(0), "hi\n".into()));
}

async fn a_command_has_no_secrets_and_no_terminal(place: &Place) {
    let variables = place.sh("env; if test -t 0 -o -t 1 || (: </dev/tty); then exit 1; fi").await;

    for secret in [SECRET, testkit::E2B_KEY, "E2B_API_KEY"] {
        assert!(!variables.contains(secret), "{secret} is in the environment");
    }
    for unattended in ["TERM=dumb", "GIT_PAGER=cat", "GIT_TERMINAL_PROMPT=0"] {
        assert!(variables.lines().any(|line| line == unattended), "{unattended} is not set");
    }
}

async fn the_exit_is_reported_while_a_background_child_holds_the_output(place: &Place) {
    place.sh("mkfifo go").await;
    let script = "(read <go; echo late) & echo early; echo warning >&2; exit 3";
    let mut process = place.spawn(place.script(script)).await;

    assert_eq!(process.until_it_exits().await, (Exit::Code(3), true));
    assert_eq!((&process.stdout[..], &process.stderr[..]), (&b"early\n"[..], &b"warning\n"[..]));

    place.sh("echo >go").await;
    process.finish().await;
    assert_eq!(process.text(), "early\nlate\n");
}

async fn waiting_for_an_event_can_be_cancelled_without_loss(place: &Place) {
    let mut process = place.spawn(place.program(&["seq", "50000"])).await;

    while !process.stdout.ends_with(b"\n50000\n") {
        tokio::select! {
            biased;
            () = process.step() => {}
            () = tokio::task::yield_now() => {}
        }
    }

    assert_eq!(process.finish().await, Exit::Code(0));
    assert!(process.text() == (1..=50_000).map(|line| format!("{line}\n")).collect::<String>());
}

async fn started(place: &Place, script: &str) -> Followed {
    let mut process = place.spawn(place.script(&format!("{HOLD_LOCK}; {script}"))).await;
    process.until_it_prints("ready").await;
    process
}

async fn kill_asks_first(place: &Place) {
    let script = "trap 'echo bye; exit 7' TERM; (echo ready; exec sleep 600) & wait";
    let mut process = started(place, script).await;

    process.process.kill();

    assert_eq!((process.finish().await, process.text()), (Exit::Code(7), "ready\nbye\n".into()));
}

async fn kill_forces_the_program_and_its_descendants(place: &Place) {
    let script = "trap '' TERM; sleep 600 & setsid sh -c 'echo ready; exec sleep 600' & wait";
    let mut process = started(place, script).await;

    process.process.kill();

    assert_eq!(process.finish().await, signal("SIGKILL"));
    until_the_lock_is_free(place).await;
}

async fn a_program_can_be_killed_as_soon_as_it_starts(place: &Place) {
    let mut process = place.spawn(place.program(&["sleep", "600"])).await;

    process.process.kill();

    assert_eq!(process.finish().await, signal("SIGTERM"));
}

async fn dropping_a_running_process_kills_it(place: &Place) {
    drop(started(place, "trap '' TERM; sleep 600 & echo ready; wait").await);

    until_the_lock_is_free(place).await;
}

async fn what_a_command_leaves_running_lasts_until_all_processes_are_ended(place: &Place) {
    let script = "(setsid sh -c 'echo ready; exec sleep 600' &); sleep 600 >/dev/null 2>&1 &";
    started(place, script).await.until_it_exits().await;
    let state = "flock -n lock echo free || echo held";
    assert_eq!(place.sh(state).await, "held\n");

    place.world.end_processes().await;

    assert_eq!(place.sh(state).await, "free\n");
}

async fn exit_codes_that_look_like_signals_stay_codes(place: &Place) {
    for code in [130, 141, 143] {
        let mut process = place.spawn(place.script(&format!("exit {code}"))).await;

        assert_eq!(process.finish().await, Exit::Code(code));
    }
}

async fn a_relative_program_is_found_from_the_folder_that_it_starts_in(place: &Place) {
    place.sh(r"mkdir bin; printf '#!/bin/sh\necho ran' >bin/tool; chmod +x bin/tool").await;

    let mut process = place.spawn(place.program(&["./bin/tool"])).await;

    assert_eq!((process.finish().await, process.text()), (Exit::Code(0), "ran\n".into()));
}

async fn a_program_that_closes_its_output_is_still_waited_for(place: &Place) {
    let mut process = place.spawn(place.script("exec >&- 2>&-; seq 99999 >file; exit 9")).await;

    assert_eq!(process.finish().await, Exit::Code(9));
}

async fn a_command_that_signals_its_own_group_harms_no_other(place: &Place) {
    let mut other = started(place, "mkfifo go; echo ready; read <go").await;

    for name in ["SIGINT", "SIGTERM", "SIGKILL"] {
        let mut process = place.spawn(place.script(&format!("kill -s {name} 0"))).await;
        assert_eq!(process.finish().await, signal(name));
    }

    place.sh("echo >go").await;
    assert_eq!(other.finish().await, Exit::Code(0));
}

async fn a_daemon_with_an_empty_environment_is_ended_too(place: &Place) {
    let script = "(env -i setsid sh -c 'echo ready; exec sleep 600 >&- 2>&-' &)";
    started(place, script).await.finish().await;

    place.world.end_processes().await;

    place.sh("flock -n lock true").await;
}
