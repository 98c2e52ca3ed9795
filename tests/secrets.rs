//! Secrets reach neither the model, nor the log, nor the screen, and masks never reach a file.

use serde_json::json;
use testkit::{API_KEY, FakeModel, Project, Reply, Request, Run, assert_contains};

use crate::{bash, done, project, results_of};

/// Put together here, so that no scanner takes this file for a leak.
fn token() -> String {
    ["gh", "p_", "Zq8Lm2Xw9Rt4", "Vb7Nc1Ks5Hd3", "Jf6Gp0Ya2Ue8"].concat()
}

/// It has no shape to be recognised by.
const PASSWORD: &str = "plum-tractor-velvet-moon";

fn with_env_file() -> Project {
    project().with_files([(".env", &*format!("PORT=3000\nDB_PASSWORD={PASSWORD}\n"))])
}

#[track_caller]
fn mask_in(text: &str) -> String {
    let start = text.find("[secret:").unwrap_or_else(|| panic!("no mask in:\n{text}"));
    text[start..=start + text[start..].find(']').unwrap()].to_owned()
}

/// A reply that uses the first mask that the model has been shown.
fn using_mask(reply: impl FnOnce(String) -> Reply + Send + 'static) -> Reply {
    Reply::with(|request: &Request| reply(mask_in(&request.tool_results().concat())))
}

fn read(path: &str) -> Reply {
    Reply::call("read", json!({"file_path": path}))
}

fn write(path: &str, content: String) -> Reply {
    Reply::call("write", json!({"file_path": path, "content": content}))
}

#[track_caller]
fn assert_nowhere(secret: &str, project: &Project, model: &FakeModel, run: &Run) {
    let requests = model.requests();
    let sent = requests.iter().map(|request| request.text().to_owned());
    let logs = project.logs().into_iter().map(|log| project.read(log));
    for text in sent.chain(logs).chain([run.stdout.clone(), run.stderr.clone()]) {
        assert!(!text.contains(secret), "{secret} is in:\n{text}");
    }
}

#[test]
fn secrets_are_masked_in_results_errors_the_task_stdin_and_the_models_own_words() {
    for profile in ["headless", "minimal"] {
        let project = with_env_file().with_files([("piped", &*format!("log: {}", token()))]);
        let model = FakeModel::serve([
            bash("cat .env; cat piped >&2; exit 1"),
            read(&format!("missing-{PASSWORD}")),
            bash(&format!("echo {} > made", token())),
            Reply::text(format!("It is {PASSWORD}.")),
        ]);
        let piped = std::fs::File::open(project.path("piped")).unwrap();
        let args = ["--json", "--profile", profile, &format!("log in with {PASSWORD}")];

        let run = Run::of(project.command(&model).args(args).stdin(piped));

        run.assert_exit(0);
        assert_nowhere(PASSWORD, &project, &model, &run);
        assert_nowhere(&token(), &project, &model, &run);
        assert_contains!(
            model.request(1).last_tool_result(),
            "PORT=3000\nDB_PASSWORD=[secret:DB_PASSWORD:"
        );
        assert_eq!(project.read("made").trim(), token(), "a call runs as it was written");
    }
}

#[test]
fn a_providers_error_is_masked() {
    let project = with_env_file();
    let model = FakeModel::serve([Reply::error(403, &format!("no access for {PASSWORD}"))]);

    let run = project.run(&model, &["--json", "the task"]);

    run.assert_exit(1).assert_stderr("no access for [secret:DB_PASSWORD:");
    assert_nowhere(PASSWORD, &project, &model, &run);
}

#[test]
fn signed_reasoning_is_sent_back_as_it_came() {
    let model = FakeModel::serve([bash("true").thinking(format!("Say {}.", token())), done()]);

    project().run(&model, &["the task"]).assert_exit(0);

    assert_contains!(model.request(1).text().to_owned(), token());
}

#[test]
fn our_key_is_kept_from_commands_under_any_name_and_masked_where_it_turns_up() {
    let project = project().with_files([("copy", API_KEY)]);
    project.configure("- {id: llm-deepseek, config: {apiKeyEnv: GATEWAY}}");
    let model = FakeModel::serve([bash("echo \"<$GATEWAY$NOTE> $COLOUR\"; cat copy"), done()]);
    let env = [("GATEWAY", API_KEY), ("NOTE", &format!("use {API_KEY}")), ("COLOUR", "green")];

    Run::of(project.command(&model).envs(env).arg("the task")).assert_exit(0);

    assert_contains!(model.request(1).last_tool_result(), "<> green\n[secret:GATEWAY:");
}

#[test]
fn values_from_the_environment_the_home_and_a_file_made_during_the_run_are_known() {
    let project = project().with_files([("words", "lilac-engine-north ochre-ladder-south")]);
    project.write(project.home().join(".env.work"), "SMTP_PASS='ochre-ladder-south' # mail\r\n");
    let make = "v=$(echo tsae-tekcub-eloiv | rev); echo APP_SECRET=$v > .env.local; echo $v";
    let model = FakeModel::serve([bash("cat words"), bash(make), done()]);

    Run::of(project.command(&model).env("CI_TOKEN", "lilac-engine-north").arg("the task"))
        .assert_exit(0);

    let results = model.request(2).tool_results().concat();
    for name in ["CI_TOKEN", "SMTP_PASS", "APP_SECRET"] {
        assert_contains!(results, format!("[secret:{name}:"));
    }
}

#[test]
fn ordinary_values_and_hashes_are_shown() {
    let env = "USE_AUTH=true\nDB_PASSWORD=changeme\nREDIS_PASS=postgres\nTOKEN_HOST=localhost\n\
        SSL_KEY=/etc/ssl/site.pem\nAPI_KEY=your-api-key-here\nAPP_NAME=plum-tractor-velvet\n";
    let project = project().with_files([(".env", env)]).committed();

    let results = results_of(&project, [bash("cat .env"), bash("git log; sha256sum .env")]);

    assert_eq!(results[0].trim(), env.trim());
    assert!(!results[1].contains("[secret:"), "{}", results[1]);
}

#[test]
fn a_mask_is_the_same_after_a_resume_and_differs_between_secrets() {
    let other = token().replace('Z', "Y");
    let project = project().with_files([("a", &*token()), ("b", &*other)]);
    let first = results_of(&project, [bash("cat a"), bash("cat b")]);
    let model = FakeModel::serve([bash("cat a"), using_mask(|mask| write("c", mask)), done()]);

    project.run(&model, &["--continue", "again"]).assert_exit(0);

    assert_eq!(model.request(1).last_tool_result(), first[0]);
    assert_ne!(mask_in(&first[0]), mask_in(&first[1]));
    assert!(!project.path("c").exists());
}

#[test]
fn a_file_is_edited_and_rewritten_around_its_own_secret() {
    let project = with_env_file();
    let edit = |mask| {
        let (old, new) = (format!("DB_PASSWORD={mask}"), format!("PG_LOGIN={mask}"));
        Reply::call("edit", json!({"file_path": ".env", "old_string": old, "new_string": new}))
    };
    let rewrite = |mask| write(".env", format!("PG_LOGIN={mask}\nPORT=4000\n"));

    let results = results_of(
        &project,
        [bash("cat .env"), using_mask(edit), using_mask(rewrite), read(".env")],
    );

    assert_contains!(results[1], "updated successfully");
    assert_eq!(project.read(".env"), format!("PG_LOGIN={PASSWORD}\nPORT=4000\n"));
    assert_contains!(results[3], "PG_LOGIN=[secret:DB_PASSWORD:");
}

#[test]
fn a_mask_is_refused_for_another_file_in_a_command_and_when_miscopied() {
    let project = with_env_file();
    let before = project.read(".env");

    let results = results_of(
        &project,
        [
            read(".env"),
            using_mask(|mask| write("settings.py", format!("password = '{mask}'"))),
            using_mask(|mask| bash(&format!("echo '{mask}' > copy"))),
            write(".env", "DB_PASSWORD=[secret:DB_PASSWORD:0123456789ab]\n".into()),
        ],
    );

    assert_contains!(results[1], "never copied between files");
    assert_contains!(results[2], "is a mask, not the secret; nothing was run");
    assert_contains!(results[3], "copy its mask exactly");
    assert!(!project.path("settings.py").exists() && !project.path("copy").exists());
    assert_eq!(project.read(".env"), before);
}

#[test]
fn source_code_can_talk_about_masks() {
    let project = with_env_file();
    let code = "assert hide(x) == '[secret:A_KEY:0123456789ab]'  # [secret:NAME:ID]\n";

    let results = results_of(
        &project,
        [write("masks.py", code.into()), bash("grep -F '[secret:A_KEY:' masks.py")],
    );

    assert_eq!(project.read("masks.py"), code);
    assert_eq!(results[1].trim(), code.trim());
}

#[test]
fn a_spill_file_is_private_and_masked_when_read() {
    let project = with_env_file();
    let read_spill = Reply::with(|request| {
        let result = request.last_tool_result();
        let path = result.split("full output: ").nth(1).unwrap().split(']').next().unwrap();
        bash(&format!("ls -l {path}; grep -A1 PORT {path}"))
    });

    let results = results_of(&project, [bash("seq 50000; cat .env; seq 50000"), read_spill]);

    assert_contains!(results[1], "-rw-------");
    assert_contains!(results[1], "DB_PASSWORD=[secret:");
}

#[test]
fn a_token_that_is_split_between_two_reads_of_a_job_is_masked() {
    let project = project().with_files([("key", &*token())]);
    project.sh("mkfifo begun go");
    let job = "head -c 9 key; echo >> begun; cat go; tail -c +10 key";
    let output = |wait| {
        Reply::with(move |request| {
            let started = request.tool_results().remove(0);
            let id = started.split_whitespace().next_back().unwrap();
            Reply::call("job_output", json!({"job_id": id, "wait": wait}))
        })
    };

    let results = results_of(
        &project,
        [
            Reply::call("bash", json!({"command": job, "run_in_background": true})),
            bash("cat begun"),
            output(false),
            bash(": >> go"),
            output(true),
        ],
    );

    assert_contains!(results[2], token()[..9]);
    assert!(results[4].starts_with("[secret:github-token:"), "{}", results[4]);
}

#[test]
fn an_env_file_in_another_folder_is_known_once_a_call_names_it() {
    let project = project().with_files([
        ("api/.env", "DB_PASSWORD=correct-horse-battery\n"),
        ("web/.env.local", "SMTP_PASS='plum fig lime date'\n"),
    ]);
    let read = Reply::call("read", json!({"file_path": "web/.env.local"}));
    let model = FakeModel::serve([bash("cat api/.env"), read, done()]);

    project.run(&model, &["the task"]).assert_exit(0);

    let results = model.request(2).tool_results();
    assert_contains!(results[0], "DB_PASSWORD=[secret:DB_PASSWORD:");
    assert_contains!(results[1], "SMTP_PASS='[secret:SMTP_PASS:");
}
