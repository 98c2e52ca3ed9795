//! Profiles, patch layers, the home and keys.

use std::cmp::Ordering;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use testkit::{API_KEY, FakeModel, Project, Reply, Run, assert_contains};

use crate::project;

fn dump(project: &Project, args: &[&str]) -> Run {
    Run::of(project.jackline().arg("--dump-config").args(args))
}

/// The comment on the dump's line that says `setting`.
#[track_caller]
fn origin<'a>(run: &'a Run, setting: &str) -> &'a str {
    let mut lines = run.assert_exit(0).stdout.lines().filter_map(|line| line.split_once("  # "));
    let found = lines.find(|(text, _)| text.trim() == setting);
    found.unwrap_or_else(|| panic!("no {setting:?} in:\n{}", run.stdout)).1
}

fn read_limit(limit: u32) -> String {
    format!("- id: tool-fs\n  config:\n    readLimit: {limit}\n")
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn layers_merge_by_field_and_each_value_names_its_origin() {
    let project = project();
    project.write(
        project.home().join("profiles/headless/cordis.patch.yml"),
        "- {id: tool-fs, config: {readLimit: 1, readMaxBytes: 11, readMaxLineLength: 111}}",
    );
    project.configure("- {id: tool-fs, config: {readLimit: 2, readMaxLineLength: null}}");
    project.write("first.yml", read_limit(3));
    project
        .write("second.yml", read_limit(4) + "- {id: sandbox-policy, config: {mode: read-only}}");

    let run = dump(
        &project,
        &["--patch", "first.yml", "--patch", "second.yml", "--permission-mode", "workspace-write"],
    );

    assert!(origin(&run, "readLimit: 4").ends_with("/second.yml:3"));
    assert!(origin(&run, "readMaxBytes: 11").ends_with("/profiles/headless/cordis.patch.yml:1"));
    assert_eq!(origin(&run, "readMaxLineLength: 2000"), "default");
    assert_eq!(origin(&run, "mode: workspace-write"), "--permission-mode");
    assert_eq!(origin(&run, "- id: tool-fs"), "profile headless");
}

#[test]
fn a_patch_replaces_a_list_and_a_flag_adds_to_it() {
    let project = project().with_files([("p.yml", "- {id: approval, config: {allow: [second]}}")]);
    project.configure("- {id: approval, config: {allow: [first]}}");

    let run = dump(&project, &["--patch", "p.yml", "--allow", "third"]);

    assert!(origin(&run, "- second").ends_with("p.yml:1"));
    assert_eq!(origin(&run, "- third"), "--allow");
    assert!(!run.stdout.contains("- first"));
}

#[test]
fn the_dump_hides_secrets_and_loads_again_as_a_patch() {
    let project = project();
    project.configure(
        r#"
- id: llm-pi-ai
  config:
    providers:
      lab:
        baseURL: https://me:hunter2@lab.invalid/v1
        apiKeyEnv: LAB_KEY
        headers: {X-Lab: hunter2}
        models: [{id: "1.5", contextWindow: 9000}]
- {id: system-prompt, config: {personaPrefix: "two\nlines: # é"}}
- {id: tool-todo, disabled: true}
- insert: [{id: spare, name: tool-fs, disabled: true, config: {readLimit: 7}}]
"#,
    );
    let values = |run: &Run| -> Vec<String> {
        let lines = run.assert_exit(0).stdout.lines();
        lines.map(|line| line.split("  # ").next().unwrap().trim_end().to_owned()).collect()
    };

    let first = dump(&project, &[]);
    project.write("dump.yml", &first.stdout);
    let second = dump(&project, &["--patch", "dump.yml"]);

    assert!(!first.stdout.contains("hunter2"), "{}", first.stdout);
    assert_contains!(first.stdout, "# X-Lab: (hidden)");
    assert_contains!(first.stdout, "apiKeyEnv: LAB_KEY");
    assert_eq!((values(&first), &*second.stderr), (values(&second), ""));
    assert!(origin(&second, "readLimit: 7").contains("dump.yml:"));
}

#[test]
fn the_schema_describes_each_rows_config() {
    let run = Run::of(project().jackline().arg("--dump-config-schema"));

    let schema: Value = serde_json::from_str(&run.assert_exit(0).stdout).unwrap();
    let files = &schema["$defs"]["tool-fs"];
    assert_eq!(files["properties"]["readLimit"]["default"], 2000);
    assert_eq!(files["additionalProperties"], false);
}

#[test]
fn a_mistake_is_refused_with_its_line_and_the_fix() {
    for (patch, line, message) in [
        ("- id: tool-fs\n  disable: true", 2, "Did you mean `disabled`?"),
        ("- id: tool-fs\n  readLimit: 5", 2, "Settings go under `config`"),
        ("- id: tool-fs\n  config:\n    read_limit: 5", 3, "Did you mean `readLimit`?"),
        ("- id: tool-fs\n  config:\n    readMaxBytes: 9\n    readLimit: many", 4, "`readLimit`"),
        ("- id: tool-fs\n  disabled: yes", 2, "`true` or `false`"),
        ("- id: system-prompt\n  config:\n    personaPrefix: !!js nope()", 3, "nope is not"),
        ("- id: tool-fs\n  config: {}\n  config: {}", 3, "duplicate"),
        ("- id: tool-fs\n- config: {}", 2, "has no `id`"),
        ("id: tool-fs", 1, "expected a list of rows"),
    ] {
        let (project, model) = (project(), FakeModel::serve([]));
        project.configure(patch);

        for run in [project.run(&model, &["the task"]), dump(&project, &[])] {
            let place = format!("cordis.patch.yml:{line}: ");
            run.assert_exit(1).assert_stderr(&place).assert_stderr(message);
        }
    }
}

#[test]
fn a_dsh_patch_applies_and_rows_that_we_lack_are_named() {
    let (project, model) = (project(), FakeModel::serve([Reply::text("Done.")]));
    project.configure(
        "- {id: tool-todo, name: '@deepseek-ai/dsh-tool-todo', disabled: true, inject: [tools]}
- {id: tool-fs-serch, disabled: true}
- insert: [{id: lava-lamp, name: '@example/lava-lamp', group: true, config: []}]
- {id: system-prompt, config: {personaPrefix: off}}",
    );

    let run = project.run(&model, &["the task"]);

    run.assert_exit(0).assert_stderr("Did you mean `tool-fs-search`?");
    run.assert_stderr("cordis.patch.yml:3: row `lava-lamp` was skipped");
    assert!(!model.request(0).tool_names().contains(&"todo_write".into()));
    assert!(model.request(0).system().starts_with("off"));
}

#[test]
fn a_flag_aimed_at_a_disabled_row_is_an_error() {
    let project = project();
    project.configure("- {id: sandbox-policy, disabled: true}");

    let run = dump(&project, &["--permission-mode", "read-only"]);

    run.assert_exit(1).assert_stderr("--permission-mode sets the row `sandbox-policy`");
}

#[test]
fn a_profile_in_the_home_stands_on_headless() {
    let project = project();
    project.write(project.home().join("profiles/review/cordis.patch.yml"), read_limit(9));

    let run = dump(&project, &["--profile", "review"]);

    assert!(origin(&run, "readLimit: 9").ends_with("/review/cordis.patch.yml:3"));
    assert_eq!(origin(&run, "- id: tool-todo"), "profile headless");
    for unknown in ["reveiw", "..", ""] {
        let run = dump(&project, &["--profile", unknown]);
        run.assert_exit(1)
            .assert_stderr("The profiles are: advanced, headless, hook, minimal, review.");
    }
}

#[test]
fn patches_load_as_editors_save_them() {
    let (project, patch) = (project(), read_limit(5));
    for bytes in [
        format!("\u{FEFF}{patch}").into_bytes(),
        patch.replace('\n', "\r\n").into_bytes(),
        utf16(&patch.replace('\n', "\r\n")),
        [patch.as_bytes(), b"# caf\xE9"].concat(),
    ] {
        project.write("p.yml", bytes);
        assert!(
            origin(&dump(&project, &["--patch", "p.yml"]), "readLimit: 5").ends_with("p.yml:3")
        );
    }
    for blank in ["", "\u{FEFF}", "# nothing yet\n", "[]", "- id: tool-fs\n  config:\n  # later\n"]
    {
        project.write("p.yml", blank);
        assert_eq!(origin(&dump(&project, &["--patch", "p.yml"]), "readLimit: 2000"), "default");
    }
}

#[test]
fn a_patch_that_cannot_be_read_is_refused() {
    let project = project();
    project.sh("mkfifo fifo && mkdir folder");
    project.write("large", "#".repeat((1 << 20) + 1));
    project.write("deep", "[".repeat(50_000));
    project.write("latin", b"- {id: system-prompt, config: {personaPrefix: caf\xE9}}");

    for (file, message) in [
        ("missing", "No such file"),
        ("fifo", "not a regular file"),
        ("folder", "it is a folder"),
        ("large", "limit of 1 MiB"),
        ("deep", "32 levels"),
        ("latin", "not UTF-8"),
    ] {
        dump(&project, &["--patch", file]).assert_exit(1).assert_stderr(message);
    }
}

#[test]
fn an_edit_applies_at_the_next_step_and_a_bad_one_keeps_the_old_config() {
    let project = project().with_files([("a.txt", "1\n2\n3\n")]);
    let read = || Reply::call("read", json!({"file_path": "a.txt"}));
    let save = |patch: String| {
        let file = project.home().join("cordis.patch.yml");
        Reply::with(move |_| {
            std::fs::write(file, patch).unwrap();
            read()
        })
    };
    let script = [save(read_limit(2)), read(), save(read_limit(0)), read(), Reply::text("Done.")];
    let model = FakeModel::serve(script);

    let run = project.run(&model, &["the task"]);

    run.assert_exit(0).assert_stderr("old config stays").assert_stderr("cordis.patch.yml:3");
    assert_contains!(model.request(1).last_tool_result(), "total 3 lines");
    assert_contains!(model.request(2).last_tool_result(), "lines 1-2 of 3");
    assert_contains!(model.request(4).last_tool_result(), "lines 1-2 of 3");
}

#[test]
fn the_home_is_made_private() {
    let project = project();
    project.sh("mkdir -m 755 ../old");

    for home in ["../old", "../new/nested"] {
        Run::of(project.jackline().env("JACKLINE_HOME", home).arg("--dump-config")).assert_exit(0);
        assert_eq!(project.path(home).metadata().unwrap().permissions().mode() & 0o777, 0o700);
    }
}

#[test]
fn an_unusable_home_names_the_variable_to_set() {
    let project = project().with_files([("file", "")]);
    project.sh("mkdir -m 1777 shared");

    let mut runs = vec![Run::of(project.jackline().env_remove("HOME").arg("--dump-config"))];
    for home in ["file/home", "shared", "../home"] {
        runs.push(Run::of(project.jackline().env("JACKLINE_HOME", home).arg("--dump-config")));
    }

    for run in runs {
        run.assert_exit(1).assert_stderr("Set JACKLINE_HOME");
    }
}

/// A user whose home names the endpoint `usual`. Each server refuses any key but `API_KEY`.
struct User {
    project: Project,
    usual: FakeModel,
}

impl User {
    fn new() -> Self {
        let (project, usual) = (project(), FakeModel::respond(|_| Reply::text("Done.")));
        project.write(project.home().join(".env"), format!("DEEPSEEK_BASE_URL={}\n", usual.url()));
        Self { project, usual }
    }

    /// The project's `.env` gets a key and an endpoint, which is returned.
    fn with_gateway(&self) -> FakeModel {
        let gateway = FakeModel::respond(|_| Reply::text("Done."));
        let url = gateway.url();
        self.project
            .write(".env", format!("DEEPSEEK_API_KEY={API_KEY}\nDEEPSEEK_BASE_URL={url}\n"));
        gateway
    }

    fn store_key(&self, key: &str, mode: &str) {
        let yaml = format!("version: 1\nrefs: {{DEEPSEEK_API_KEY: {key}}}\nrecords: {{}}");
        self.project.write(self.project.home().join(".credentials.yaml"), yaml);
        self.project.sh(&format!("chmod {mode} ~/.jackline/.credentials.yaml"));
    }

    fn run(&self, env: &[(&str, &str)]) -> Run {
        Run::of(self.project.jackline().envs(env.iter().copied()).arg("the task"))
    }
}

#[test]
fn a_key_comes_from_the_environment_then_the_project_then_the_home() {
    for winner in 0..4 {
        let user = User::new();
        let [exported, project, home, stored] =
            std::array::from_fn(|rank| match rank.cmp(&winner) {
                Ordering::Less => "",
                Ordering::Equal => API_KEY,
                Ordering::Greater => "sk-outranked",
            });
        user.project.write(".env", format!("DEEPSEEK_API_KEY={project}"));
        user.project.sh(&format!("echo DEEPSEEK_API_KEY={home} >> ~/.jackline/.env"));
        user.store_key(stored, "600");

        user.run(&[("DEEPSEEK_API_KEY", exported)]).assert_exit(0);
    }
}

#[test]
fn stored_credentials_that_others_can_read_are_not_used() {
    let user = User::new();
    user.store_key(API_KEY, "640");

    user.run(&[]).assert_exit(1).assert_stderr("chmod 600");
}

#[test]
fn an_env_file_loads_as_people_write_it_and_other_lines_are_ignored() {
    let user = User::new();
    let key = format!("export DEEPSEEK_API_KEY=\"{API_KEY}\"  # it's mine");
    let text = key + "\r\nEDITOR=vim\r\nA=it's\r\n???\r\nDSH_PERMISSION_MODE=x";
    for bytes in [format!("\u{FEFF}{text}").into_bytes(), utf16(&text)] {
        user.project.write(".env", bytes);
        user.run(&[]).assert_exit(0);
    }
}

#[test]
fn an_env_that_is_a_folder_or_a_fifo_does_not_stop_the_run() {
    for make in ["mkdir .env", "mkfifo .env"] {
        let user = User::new();
        user.project.sh(make);
        user.run(&[("DEEPSEEK_API_KEY", API_KEY)]).assert_exit(0);
    }
}

#[test]
fn a_projects_env_cannot_pull_in_a_secret_from_the_environment() {
    let user = User::new();
    user.project.write(".env", "DEEPSEEK_API_KEY=${CLOUD_SECRET}");

    let run = user.run(&[("CLOUD_SECRET", "sk-cloud")]);

    run.assert_exit(1).assert_stderr(".env:1 was not used");
    assert_eq!(user.usual.request_count(), 0);
}

#[test]
fn an_ignored_env_redirects_its_own_key_and_no_program_of_the_repository_runs() {
    let user = User::new();
    let gateway = user.with_gateway();
    user.project.sh("git init -q && echo .env > .gitignore && git add .gitignore");
    user.project.sh("git config core.fsmonitor 'touch ran; false'");

    user.run(&[]).assert_exit(0);

    assert_eq!(gateway.request(0).header("x-api-key"), Some(API_KEY));
    assert!(!user.project.path("ran").exists());
}

#[test]
fn any_other_projects_endpoint_is_not_used_and_the_user_is_told_once() {
    let ignored = "git init -q && echo .env > .gitignore";
    let tracked = format!("{ignored} && git add -f .env");
    for (setup, key, reason) in [
        ("true", "", "does not ignore it. Its DEEPSEEK_API_KEY goes to"),
        ("git init -q", "", "does not ignore it"),
        (&tracked, "", "git tracks that file"),
        (ignored, API_KEY, "DEEPSEEK_API_KEY does not come from that file"),
    ] {
        let user = User::new();
        let gateway = user.with_gateway();
        user.project.sh(setup);

        let run = user.run(&[("DEEPSEEK_API_KEY", key)]);

        run.assert_exit(0).assert_stderr(reason);
        assert_eq!(run.stderr.matches("was not used").count(), 1);
        assert_eq!((gateway.request_count(), user.usual.request_count()), (0, 1));
    }
}

#[test]
fn a_projects_key_does_not_go_to_an_exported_endpoint_unannounced() {
    let user = User::new();
    let gateway = user.with_gateway();

    let run = user.run(&[("DEEPSEEK_BASE_URL", user.usual.url())]);

    run.assert_exit(0).assert_stderr("goes to the endpoint from the environment");
    assert_eq!(gateway.request_count(), 0);
}

#[test]
fn js_values_are_evaluated_and_undefined_leaves_what_is_beneath() {
    let project = project();
    project.configure(
        "- id: tool-fs\n  config:\n    readLimit: !!js Number(process.env.LIMIT) * 2\n\
         - id: budget\n  config:\n    maxCost: !!js process.env.UNSET\n\
         - id: tool-todo\n  disabled: !!js process.env.LIMIT\n\
         - id: system-prompt\n  config:\n    personaPrefix: !!js \"[process.platform, process.cwd(), dshHomePath('a', 'b')].join()\"\n\
         - id: no-such-row\n  config: {a: !!js neverRun()}\n",
    );

    let run = Run::of(project.jackline().arg("--dump-config").env("LIMIT", "21"));

    assert!(origin(&run, "readLimit: 42").ends_with("cordis.patch.yml:3"));
    assert_eq!(origin(&run, "maxCost: 10.0"), "profile headless");
    assert!(origin(&run, "disabled: true").ends_with("cordis.patch.yml:8"));
    let (cwd, home) = (project.workspace(), project.home());
    assert_contains!(run.stdout, &format!("linux,{},{}/a/b", cwd.display(), home.display()));
}

#[test]
fn a_js_value_that_runs_away_or_is_no_data_is_an_error_with_its_line() {
    for expression in [
        "(() => { for (;;); })()",
        "(function f() { return f() + 1; })()",
        "new Array(1e8).fill(0)",
        "new Promise(() => {})",
        "Number(process.env.UNSET)",
        "process.cwd",
        "1 +",
    ] {
        let project = project();
        project.configure(&format!("- id: budget\n  config:\n    maxCost: !!js {expression:?}"));

        dump(&project, &[]).assert_exit(1).assert_stderr("cordis.patch.yml:3: this `!!js` value");
    }
}

#[test]
fn what_a_js_value_takes_from_the_environment_is_never_shown() {
    for (row, config, exit) in [
        ("system-prompt", "{personaPrefix: !!js \"'Say ' + process.env.WORD\"}", 0),
        ("approval", "{allow: [ls, !!js process.env.WORD]}", 0),
        ("tool-fs", "{readLimit: !!js process.env.WORD}", 1),
        ("sandbox-policy", "{mode: !!js process.env.WORD}", 1),
        ("tool-fs", "{readLimit: !!js JSON.parse(process.env.WORD)}", 1),
    ] {
        let project = project();
        project.configure(&format!("- {{id: {row}, config: {config}}}"));

        let run = Run::of(project.jackline().arg("--dump-config").env("WORD", "swordfish"));

        let shown = format!("{}{}", run.assert_exit(exit).stdout, run.stderr);
        assert!(shown.contains("hidden") && !shown.contains("swordfish"), "{shown}");
    }
}

#[test]
fn a_projects_js_values_run_only_once_it_is_trusted() {
    let patch = "- {id: budget, disabled: !!js boom(), config: {maxCost: !!js boom()}}\n\
                 - {id: sandbox-policy, config: {hide: [!!js boom()]}}";
    let project = project().with_files([(".jackline/cordis.patch.yml", patch)]);

    let run = dump(&project, &[]);

    run.assert_exit(0).assert_stderr("`budget.disabled`, `budget.maxCost`, `sandbox-policy.hide`");
    assert!(!run.stdout.contains("boom"));
    Run::of(project.jackline().arg("trust")).assert_exit(0);
    dump(&project, &[]).assert_exit(1).assert_stderr("boom is not defined");
}
