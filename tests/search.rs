//! `grep` and `glob`.

use serde_json::{Value, json};
use testkit::{FakeModel, Project, Reply, assert_contains};

use crate::files::play;
use crate::project;

fn search<const N: usize>(project: &Project, tool: &str, calls: [Value; N]) -> Vec<String> {
    play(project, &[], [Reply::calls(calls.map(|arguments| (tool, arguments)))])
}

#[test]
fn grep_lists_lines_under_relative_paths() {
    let project =
        project().with_files([("a.rs", "fn one\nx\nfn two\r\n"), ("src/b.py", "fn three\n")]);

    let results = search(
        &project,
        "grep",
        [
            json!({"pattern": r"fn \w+$"}),
            json!({"pattern": "fn", "include": "*.py"}),
            json!({"pattern": "fn", "path": "src/b.py"}),
            json!({"pattern": "absent"}),
        ],
    );

    let one = "Found 1 match\n\nsrc/b.py\nLine 1: fn three";
    let all =
        "Found 3 matches\n\na.rs\nLine 1: fn one\nLine 3: fn two\n\nsrc/b.py\nLine 1: fn three";
    assert_eq!(results, [all, one, one, "No matches found"]);
}

#[test]
fn glob_lists_files_newest_first_however_the_pattern_is_rooted() {
    let project = project().with_files([("old.rs", ""), ("src/new.rs", ""), ("notes.md", "")]);
    project.sh("touch -t 202001010000 old.rs");

    let results = search(
        &project,
        "glob",
        [
            json!({"pattern": "*.rs"}),
            json!({"pattern": "*.rs", "path": "src"}),
            json!({"pattern": "./src/*.rs"}),
            json!({"pattern": project.path("src/*.rs")}),
            json!({"pattern": "*.go"}),
        ],
    );

    let new = "src/new.rs";
    assert_eq!(results, ["src/new.rs\nold.rs", new, new, new, "No files found"]);
}

#[test]
fn a_search_that_cannot_run_is_an_error_and_not_an_empty_result() {
    let project = project();

    play(
        &project,
        &[],
        [Reply::calls([
            ("grep", json!({"pattern": "("})),
            ("glob", json!({"pattern": "["})),
            ("glob", json!({"pattern": "../*"})),
            ("grep", json!({"pattern": "x", "path": "missing"})),
            ("grep", json!({"pattern": "x", "path": project.home()})),
        ])],
    );

    let codes: Vec<_> =
        project.events("tool/result").iter().map(|result| result["error"].clone()).collect();
    let invalid = "SEARCH_INVALID_PATTERN";
    assert_eq!(codes, [invalid, invalid, invalid, "SEARCH_FAILED", "FS_SANDBOX_DENIED"]);
}

#[test]
fn a_cut_list_can_be_read_in_full_from_its_spill_file() {
    let project = project();
    (0..300).for_each(|number| project.write(format!("{number:03}.txt"), "hit\n"));
    for (tool, pattern, marker, lines) in [
        ("grep", "hit", "(Showing 250 of 300. ", 900),
        ("glob", "*.txt", "(Showing 100 of 300. ", 300),
    ] {
        let read_spill = Reply::with(|request| {
            let result = request.last_tool_result();
            let (_, path) = result.trim_end_matches(')').rsplit_once("Full list: ").unwrap();
            Reply::call("read", json!({"file_path": path}))
        });
        let model = FakeModel::serve([
            Reply::call(tool, json!({"pattern": pattern})),
            read_spill,
            Reply::text("Done."),
        ]);

        project.run(&model, &["the task"]).assert_exit(0);

        assert_contains!(model.request(1).last_tool_result(), marker);
        assert_contains!(model.request(2).last_tool_result(), format!("total {lines} lines"));
    }
}

#[test]
fn long_matching_lines_do_not_flood_the_context() {
    let project = project();
    project.write("bundle.js", format!("{}\n", "hit;".repeat(5000)).repeat(200));

    let results = search(&project, "grep", [json!({"pattern": "hit"})]);

    assert_contains!(results[0], "Found 200 matches");
    assert!(results[0].len() < 41_000, "{} bytes", results[0].len());
}

#[test]
fn include_may_list_globs_or_repeat_the_folder() {
    let project =
        crate::project().with_files([("src/a/x.js", "hit"), ("y.txt", "hit"), ("z.md", "hit")]);
    let grep = |path, include| {
        testkit::Reply::call("grep", json!({"pattern": "hit", "path": path, "include": include}))
    };

    let results =
        crate::results_of(&project, [grep(".", "*.js, *.txt"), grep("src", "src/**/*.js")]);

    assert_contains!(results[0], "Found 2 matches");
    assert_contains!(results[1], "src/a/x.js");
}
