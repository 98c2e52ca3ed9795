//! Sessions on disk, and going on with them.

use std::os::unix::fs::PermissionsExt;

use serde_json::Value;
use testkit::{FakeModel, Protocol, Run, assert_contains};

use crate::{bash, done, project};

const USER_AGENT: &str = concat!("jackline/", env!("CARGO_PKG_VERSION"));

#[test]
fn continue_takes_this_directorys_newest_session_and_extends_its_request() {
    let project = project().with_files([("sub/file", "")]);
    let model = FakeModel::serve([done(), bash("echo 42"), done(), done(), done()]);
    project.run(&model, &["the older task"]).assert_exit(0);
    project.run(&model, &["the newer task"]).assert_exit(0);
    Run::of(project.command(&model).current_dir(project.path("sub")).arg("a task elsewhere"))
        .assert_exit(0);

    project.run(&model, &["--continue", "go on"]).assert_exit(0);

    let (before, resumed) = (model.request(2), model.request(4));
    assert_eq!(resumed.user_texts(), ["the newer task", "go on"]);
    assert!(resumed.messages().starts_with(before.messages()));
    assert_eq!(
        (resumed.system(), &resumed.body["tools"]),
        (before.system(), &before.body["tools"])
    );
}

#[test]
fn a_session_resumes_by_id_but_only_in_its_own_directory() {
    let project = project().with_files([("sub/file", "")]);
    let model = FakeModel::serve([done(), done(), done()]);
    let first = project.run(&model, &["--json", "the first task"]).json();
    let id = first[0]["sessionId"].as_str().unwrap();
    project.run(&model, &["another task"]).assert_exit(0);

    let elsewhere = Run::of(project.command(&model).current_dir(project.path("sub")).args([
        "--session-id",
        id,
        "go on",
    ]));
    project.run(&model, &["--session-id", id, "go on"]).assert_exit(0).assert_stderr(id);

    elsewhere.assert_exit(1).assert_stderr("Resume it from there");
    assert_eq!(model.request(2).user_texts(), ["the first task", "go on"]);
}

#[test]
fn with_nothing_to_resume_the_error_says_what_to_do() {
    let (project, model) = (project(), FakeModel::serve([]));

    project
        .run(&model, &["--continue", "go on"])
        .assert_exit(1)
        .assert_stderr("Leave out --continue");
    project
        .run(&model, &["--session-id", "../x", "go on"])
        .assert_exit(1)
        .assert_stderr("there is no session");
}

#[test]
fn the_log_is_private_versioned_and_only_appended_to() {
    let (project, model) = (project(), FakeModel::serve([done(), done()]));
    project.run(&model, &["the task"]).assert_exit(0);
    let log = &project.logs()[0];
    let before = project.read(log);

    project.run(&model, &["--continue", "go on"]).assert_exit(0);

    let after = project.read(log);
    assert!(after.starts_with(&before));
    assert_contains!(after.lines().next().unwrap(), r#"{"type":"session","version":1,"#);
    for (seq, line) in after.lines().skip(1).enumerate() {
        assert_eq!(serde_json::from_str::<Value>(line).unwrap()["seq"], seq);
    }
    assert_eq!(log.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_task_that_never_started_goes_with_the_next_and_a_mistyped_model_does_not_stick() {
    let (project, model) = (project(), FakeModel::serve([done()]));
    project.run(&model, &["--max-steps", "0", "the old task"]).assert_exit(5);
    project.run(&model, &["--continue", "--model", "nope/x", "the new task"]).assert_exit(1);

    project.run(&model, &["--continue"]).assert_exit(0);

    assert_eq!(model.request(0).user_texts(), ["the old task", "the new task", "Go on."]);
}

#[test]
fn a_run_sends_only_model_requests_with_nothing_of_the_log_or_the_machine() {
    for protocol in Protocol::ALL {
        let (project, model) = (project(), FakeModel::serve([bash("true"), done(), done()]));
        // A request to any other host would go through this, which only counts connections.
        let proxy = FakeModel::serve([]);
        project.configure(&format!("- id: llm-deepseek\n  config: {{api: {}}}\n", protocol.api()));
        for args in [&["the task"][..], &["--continue", "go on"]] {
            let mut command = project.command(&model);
            Run::of(command.env("ALL_PROXY", &proxy).env("NO_PROXY", "127.0.0.1").args(args))
                .assert_exit(0);
        }

        assert_eq!((model.connection_count(), proxy.connection_count()), (2, 0));
        let headers = "host accept content-type content-length user-agent authorization x-api-key \
            anthropic-version";
        let fields = "model system instructions messages input tools stream stream_options store \
            max_tokens max_output_tokens thinking reasoning reasoning_effort output_config";
        let id = project.logs()[0].file_stem().unwrap().to_str().unwrap().to_owned();
        for request in model.requests() {
            let is_in = |list: &str, name: &str| list.split(' ').any(|known| known == name);
            let mut extra = request.header_names();
            extra.retain(|name| !is_in(headers, name));
            let sent = request.body.as_object().unwrap().keys().map(String::as_str);
            extra.extend(sent.filter(|name| !is_in(fields, name)));
            assert_eq!(extra, [""; 0]);
            assert_eq!(request.header("user-agent"), Some(USER_AGENT));
            assert!(!request.text().contains(&id) && !request.text().contains(r#""seq""#));
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn requests_that_were_sent_do_not_stay_in_memory() {
    use std::sync::{Arc, Mutex};

    let project = project();
    let (pid, heaps_kb) = (Arc::new(Mutex::new(0)), Arc::new(Mutex::new(Vec::<u64>::new())));
    let (watched, seen) = (pid.clone(), heaps_kb.clone());
    let model = FakeModel::respond(move |_| {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", watched.lock().unwrap())).unwrap();
        let mut seen = seen.lock().unwrap();
        seen.push(
            status
                .split("RssAnon:")
                .nth(1)
                .unwrap()
                .split_whitespace()
                .next()
                .unwrap()
                .parse()
                .unwrap(),
        );
        if seen.len() <= 70 { bash(&format!("touch file{}", seen.len())) } else { done() }
    })
    .unrecorded();
    project.write("../task", "word ".repeat(100_000));
    let task = std::fs::File::open(project.path("../task")).unwrap();

    let mut starting = pid.lock().unwrap();
    let child = project.command(&model).arg("-").stdin(task).spawn().unwrap();
    *starting = child.id();
    drop(starting);
    Run::from(child.wait_with_output().unwrap()).assert_exit(0);

    // The last 60 requests come to 30 MB.
    let heaps_kb = heaps_kb.lock().unwrap();
    assert!(heaps_kb[70] < heaps_kb[10] + 8000, "{heaps_kb:?}");
}
