//! `open`: programs that are talked to, over pipes or in a terminal.

use kernel::world::{Exit, Input, Size};

use crate::place::{Followed, Place, noise, signal};
use crate::processes::{HOLD_LOCK, until_the_lock_is_free};

crate::cases![
    a_piped_program_answers_until_its_input_is_closed,
    writes_arrive_whole_and_in_the_order_of_the_calls,
    a_signal_reaches_the_group_of_a_piped_program,
    writing_to_a_program_that_has_ended_fails,
    a_terminal_has_its_size_and_can_be_resized,
    a_terminal_echoes_merges_its_output_and_ends_input_with_control_d,
    control_c_and_signals_reach_only_the_foreground_job,
    killing_a_terminal_ends_its_jobs,
];

const TERMINAL: Option<Size> = Some(Size { columns: 90, rows: 30 });
const SHELL: &str = "exec bash --norc --noprofile --noediting +o history -i";

async fn open(place: &Place, script: &str, terminal: Option<Size>) -> (Followed, Box<dyn Input>) {
    let opened = place.world.open(&place.policy, place.script(script), terminal).await;
    let (process, input) = opened.unwrap();
    (Followed::new(process), input)
}

async fn a_piped_program_answers_until_its_input_is_closed(place: &Place) {
    let script = r#"while read -r line; do echo "<$line>"; done; echo closed >&2; exit 4"#;
    let (mut process, input) = open(place, script, None).await;

    for word in ["one", "two"] {
        input.write(format!("{word}\n").as_bytes()).await.unwrap();
        process.until_it_prints(word).await;
    }
    input.resize(TERMINAL.unwrap()).await.unwrap();
    input.close().await.unwrap();

    assert_eq!(process.finish().await, Exit::Code(4));
    assert_eq!((process.text(), process.stderr), ("<one>\n<two>\n".into(), b"closed\n".into()));
}

async fn writes_arrive_whole_and_in_the_order_of_the_calls(place: &Place) {
    let (mut process, input) = open(place, "exec cat", None).await;
    let big = noise(2 << 20);

    let (first, second, closed, exit) = tokio::join!(biased; input.write(&big), input.write(b"tail"), input.close(), process.finish());

    first.and(second).and(closed).unwrap();
    assert_eq!(exit, Exit::Code(0));
    assert!(process.stdout == [&big[..], b"tail"].concat());
}

async fn a_signal_reaches_the_group_of_a_piped_program(place: &Place) {
    let (mut process, input) = open(place, "sleep 600 & echo ready; wait", None).await;
    process.until_it_prints("ready").await;

    assert!(input.signal("SIGNOTHING").await.is_err());
    input.signal("SIGUSR1").await.unwrap();

    assert_eq!(process.finish().await, signal("SIGUSR1"));
}

async fn writing_to_a_program_that_has_ended_fails(place: &Place) {
    let (mut process, input) = open(place, "true", None).await;
    process.finish().await;

    assert!(input.write(b"anyone?").await.is_err());
}

async fn a_terminal_has_its_size_and_can_be_resized(place: &Place) {
    let (mut process, input) = open(place, "stty size </dev/tty; read; stty size", TERMINAL).await;
    process.until_it_prints("30 90\r\n").await;

    input.resize(Size { columns: 120, rows: 45 }).await.unwrap();
    input.write(b"\r").await.unwrap();

    assert_eq!(process.finish().await, Exit::Code(0));
    assert_eq!(process.text(), "30 90\r\n\r\n45 120\r\n");
}

async fn a_terminal_echoes_merges_its_output_and_ends_input_with_control_d(place: &Place) {
    let (mut process, input) = open(place, "echo ready; tr a-z A-Z >&2; exit 5", TERMINAL).await;
    process.until_it_prints("ready\r\n").await;

    input.write(b"typed\r").await.unwrap();
    process.until_it_prints("TYPED").await;
    input.close().await.unwrap();

    assert_eq!(process.finish().await, Exit::Code(5));
    assert_eq!(
        (process.text(), process.stderr),
        ("ready\r\ntyped\r\nTYPED\r\n".into(), Vec::new())
    );
}

async fn control_c_and_signals_reach_only_the_foreground_job(place: &Place) {
    let (mut shell, input) = open(place, &format!("export PS1='[$?]'; {SHELL}"), TERMINAL).await;
    let start_job = async |shell: &mut Followed| {
        shell.stdout.clear();
        input.write(b"perl -e '$| = 1; print 6 * 7; sleep 600'\r").await.unwrap();
        shell.until_it_prints("42").await;
    };
    shell.until_it_prints("[0]").await;

    start_job(&mut shell).await;
    input.write(b"\x03").await.unwrap();
    shell.until_it_prints("[130]").await;
    start_job(&mut shell).await;
    input.signal("SIGKILL").await.unwrap();
    shell.until_it_prints("[137]").await;

    input.write(b"exit 6\r").await.unwrap();
    assert_eq!(shell.finish().await, Exit::Code(6));
}

async fn killing_a_terminal_ends_its_jobs(place: &Place) {
    let (mut shell, input) = open(place, &format!("{HOLD_LOCK}; {SHELL}"), TERMINAL).await;
    input.write(b"(trap '' HUP; echo re''ady; exec sleep 600) &\r").await.unwrap();
    shell.until_it_prints("ready").await;

    shell.process.kill();

    shell.finish().await;
    until_the_lock_is_free(place).await;
}
