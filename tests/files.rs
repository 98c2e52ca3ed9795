//! `read`, `read_image`, `write`, `edit`, and the rule that a file is read before it is changed.

use std::fs;
use std::os::unix::fs::MetadataExt;

use serde_json::{Value, json};
use testkit::{FakeModel, Project, Reply, assert_contains};

use crate::project;

/// Runs a session of these replies, and returns the result of each call.
#[track_caller]
pub fn play(
    project: &Project,
    args: &[&str],
    replies: impl IntoIterator<Item = Reply>,
) -> Vec<String> {
    let model = FakeModel::serve(replies.into_iter().chain([Reply::text("Done.")]));
    project.run(&model, &[args, &["the task"]].concat()).assert_exit(0);
    model.requests().last().unwrap().tool_results()
}

fn read(path: &str) -> Reply {
    Reply::call("read", json!({"file_path": path}))
}

fn read_lines(path: &str, offset: u64, limit: u64) -> Reply {
    Reply::call("read", json!({"file_path": path, "offset": offset, "limit": limit}))
}

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write", json!({"file_path": path, "content": content}))
}

fn edit_args(path: &str, old: &str, new: &str) -> Value {
    json!({"file_path": path, "old_string": old, "new_string": new})
}

fn edit(path: &str, old: &str, new: &str) -> Reply {
    Reply::call("edit", edit_args(path, old, new))
}

fn bash(command: &str) -> Reply {
    Reply::call("bash", json!({"command": command}))
}

/// The user saves a file while the model is thinking of `reply`.
fn after_saving(project: &Project, name: &str, content: &'static str, reply: Reply) -> Reply {
    let path = project.path(name);
    Reply::with(move |_| {
        fs::write(path, content).unwrap();
        reply
    })
}

/// Reads the file `f`, makes a call, and returns both results and the file's bytes.
fn change(before: impl AsRef<[u8]>, call: Reply) -> (Vec<String>, Vec<u8>) {
    let project = project();
    project.write("f", before);
    (play(&project, &[], [read("f"), call]), fs::read(project.path("f")).unwrap())
}

fn error_codes(project: &Project) -> Vec<String> {
    let results = project.events("tool/result");
    results.iter().map(|result| result["error"].as_str().unwrap_or("ok").to_owned()).collect()
}

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{FEFF}{text}").encode_utf16().flat_map(to_bytes).collect()
}

#[test]
fn read_shows_numbered_lines_and_how_to_go_on() {
    let project = project().with_files([("a.txt", "one\r\ntwo\nthree"), ("empty", "")]);

    let calls =
        [read("a.txt"), read_lines("a.txt", 2, 1), read_lines("a.txt", 4, 1), read("empty")];
    let results = play(&project, &[], calls);

    let path = project.path("a.txt");
    let head = format!("<path>{}</path>\n<type>file</type>\n<content>", path.display());
    assert_eq!(
        results[0],
        format!("{head}\n1: one\n2: two\n3: three\n\n(End of file - total 3 lines)\n</content>")
    );
    assert_contains!(
        results[1],
        ">\n2: two\n\n(Showing lines 2-2 of 3. Use offset=3 to continue.)"
    );
    assert_contains!(results[2], "offset 4 is past its end (3 lines)");
    assert_contains!(results[3], "(End of file - total 0 lines)");
}

#[test]
fn read_refuses_what_is_not_text_without_hanging() {
    let project = project().with_files([("binary", "ELF\0\0"), ("folder/a", "")]);
    project.sh("mkfifo fifo");

    let calls = [read("missing"), read("binary"), read("folder"), read("fifo"), write("fifo", "x")];
    let results = play(&project, &[], calls);

    let irregular = "FS_NOT_REGULAR_FILE";
    assert_eq!(
        error_codes(&project),
        ["FS_NOT_FOUND", "FS_NOT_TEXT", irregular, irregular, irregular]
    );
    assert_eq!(results[0], format!("Error: cannot read {:?}: not found", project.path("missing")));
}

#[test]
fn huge_and_minified_files_are_shown_in_bounded_pages() {
    let project = project();
    let padding = "中".repeat(333);
    project.write("huge", (1..=40_000).map(|n| format!("{n}{padding}\n")).collect::<String>());
    project.write("minified", format!("{}\nafter\n", "é".repeat(3_000_000)));

    let calls =
        [read("huge"), read_lines("huge", 39_999, 9), edit("huge", "39999", "x"), read("minified")];
    let results = play(&project, &[], calls);

    assert_contains!(
        results[0],
        "(Showing lines 1-50 of a very large file. Use offset=51 to continue.)"
    );
    assert_contains!(
        results[1],
        format!("40000: 40000{padding}\n\n(End of file - total 40000 lines)")
    );
    assert_contains!(results[2], "over 32 MiB");
    assert_contains!(
        results[3],
        format!("1: {}... (line truncated to 2000 chars)\n2: after\n", "é".repeat(2000))
    );
}

#[test]
fn an_edit_matches_either_line_ending_and_writes_the_local_one() {
    let (_, crlf) = change("a\r\nb\r\nc", edit("f", "a\nb", "a\nnew\nB"));
    let (_, mixed) = change("a\nb\r\nc\nd\r\n", edit("f", "a\r\nb\nc", "a\nb1\nb2\nc"));

    assert_eq!(crlf, b"a\r\nnew\r\nB\r\nc");
    assert_eq!(mixed, b"a\nb1\r\nb2\r\nc\nd\r\n");
}

#[test]
fn a_byte_order_mark_is_hidden_and_kept() {
    let forms: [fn(&str) -> Vec<u8>; 3] = [
        |text| format!("\u{FEFF}{text}").into_bytes(),
        |text| utf16(text, u16::to_le_bytes),
        |text| utf16(text, u16::to_be_bytes),
    ];
    for stored in forms {
        for call in [edit("f", "old", "né😀\nw"), write("f", "né😀\nw\n中\n")] {
            let (results, after) = change(stored("old\r\n中\r\n"), call);

            assert_contains!(results[0], "\n1: old\n2: 中\n");
            assert_eq!(after, stored("né😀\r\nw\r\n中\r\n"));
        }
    }
}

#[test]
fn an_edit_keeps_the_bytes_of_a_legacy_encoding() {
    let (results, after) = change(b"\xD6\xD0\xCE\xC4\nsize=1\n", edit("f", "size=1", "size=2"));

    assert_contains!(results[0], "Not valid UTF-8");
    assert_eq!(after, b"\xD6\xD0\xCE\xC4\nsize=2\n");
}

#[test]
fn text_that_a_legacy_file_may_not_hold_is_refused() {
    // The first line is one Shift JIS character, whose second byte is a backslash.
    let before = b"\x95\\\nname=x\n";
    for (call, message) in [
        (edit("f", "name=x", "name=é"), "not ASCII"),
        (edit("f", "\u{FFFD}\\\nname", "y"), "matches nothing"),
        (edit("f", "\\", "/"), "inside a character"),
        (write("f", "\u{FFFD}\\\nname=y\n"), "not ASCII"),
    ] {
        let (results, after) = change(before, call);

        assert_contains!(results[1], message);
        assert_eq!(after, before);
    }
}

#[test]
fn a_near_miss_changes_nothing_and_shows_the_whitespace() {
    let before = "top\nif ready {\n\tlaunch(now); \n}\n";
    for (old, shown) in [
        ("if ready {\n    launch(now);\n}", "2: if·ready·{\n3: →launch(now);·\n4: }"),
        ("lanch(now);", "3: →launch(now);·"),
    ] {
        let (results, after) = change(before, edit("f", old, "x"));

        assert_contains!(results[1], "old_string was not found");
        assert!(results[1].ends_with(shown), "{}", results[1]);
        assert_eq!(after, before.as_bytes());
    }
}

#[test]
fn an_edit_needs_one_match_unless_it_replaces_all() {
    let project = project().with_files([("f", "x\nx\nx\n")]);
    let all = json!({"file_path": "f", "old_string": "x", "new_string": "y", "replace_all": true});

    let refused =
        [edit("f", "x", "y"), edit("f", "x\nx", "y"), edit("f", "", "y"), edit("f", "x", "x")];
    let results = play(
        &project,
        &[],
        [read("f")].into_iter().chain(refused).chain([Reply::call("edit", all)]),
    );

    let (ambiguous, invalid) = ("FS_AMBIGUOUS_EDIT", "INVALID_ARGS");
    assert_eq!(error_codes(&project), ["ok", ambiguous, ambiguous, invalid, invalid, "ok"]);
    assert_contains!(results[1], "old_string matched 3 times");
    assert_contains!(results[1], "lines 1, 2, 3");
    assert_eq!(project.read("f"), "y\ny\ny\n");
}

#[test]
fn saving_keeps_the_mode_and_hard_links() {
    let project = project().with_files([("script", "old\n"), ("linked", "old\n")]);
    project.sh("chmod 750 script && ln linked twin");

    play(
        &project,
        &[],
        [read("script"), edit("script", "old", "new"), read("linked"), write("linked", "new\n")],
    );

    assert_eq!([project.read("script"), project.read("twin")], ["new\n", "new\n"]);
    assert_eq!(project.path("script").metadata().unwrap().mode() & 0o777, 0o750);
}

#[test]
fn a_link_is_kept_and_its_target_is_what_counts() {
    let project = project().with_files([("real", "old\n"), ("../home/notes", "old\n")]);
    project.sh("ln -s real inside && ln -s ../home/notes outside");

    let calls = [
        read("real"),
        edit("inside", "old", "new"),
        read("outside"),
        edit("outside", "old", "new"),
    ];
    let results = play(&project, &[], calls);

    assert_eq!(error_codes(&project), ["ok", "ok", "ok", "FS_SANDBOX_DENIED"]);
    assert_contains!(results[3], "--add-dir");
    assert!(project.path("inside").is_symlink());
    assert_eq!([project.read("real"), project.read("../home/notes")], ["new\n", "old\n"]);
}

#[test]
fn asking_for_the_mode_already_held_just_writes() {
    let project = project();
    let args = json!({"file_path": "f", "content": "x", "sandbox_permissions": "workspace-write", "justification": "To save."});

    play(&project, &[], [Reply::call("write", args)]);

    assert_eq!(project.read("f"), "x");
}

#[test]
fn an_unread_file_is_not_changed_but_new_files_and_own_writes_need_no_read() {
    let project = project().with_files([("theirs", "precious\n")]);

    let unread = [write("theirs", "x"), edit("theirs", "precious", "x")];
    let own = [write("a/b", "1\n"), edit("a/b", "1", "2"), write("a/b", "3\n")];
    let results = play(&project, &[], unread.into_iter().chain(own));

    assert_eq!(error_codes(&project), ["FS_NOT_OBSERVED", "FS_NOT_OBSERVED", "ok", "ok", "ok"]);
    assert_contains!(results[2], "Created file");
    assert_contains!(results[4], "Updated file");
    assert_eq!([project.read("theirs"), project.read("a/b")], ["precious\n", "3\n"]);
}

#[test]
fn only_a_change_of_content_makes_a_read_stale() {
    let project = project().with_files([("f", "a=1\nb=1\n")]);

    let same = after_saving(&project, "f", "a=1\nb=1\n", edit("f", "a=1", "a=2"));
    let changed = after_saving(&project, "f", "a=2\nb=9\n", edit("f", "a=2", "a=3"));
    play(&project, &[], [read("f"), same, changed, write("f", "x")]);

    assert_eq!(error_codes(&project), ["ok", "ok", "FS_STALE_VERSION", "FS_STALE_VERSION"]);
    assert_eq!(project.read("f"), "a=2\nb=9\n");
}

#[test]
fn edits_in_one_reply_run_in_order() {
    let steps = [("1", "2"), ("2", "3"), ("3", "4")];

    let (_, after) =
        change("1\n", Reply::calls(steps.map(|(old, new)| ("edit", edit_args("f", old, new)))));

    assert_eq!(after, b"4\n");
}

#[test]
fn overwriting_needs_every_line_to_have_been_shown() {
    let project = project().with_files([("f", "1\n2\n3\n"), ("wide", &"x".repeat(2001))]);

    let partly = [read_lines("f", 1, 1), edit("f", "1", "0"), write("f", "new")];
    let in_pieces = [read_lines("f", 3, 1), read_lines("f", 1, 1), write("f", "new")];
    let rest = [read_lines("f", 2, 1), write("f", "new"), read("wide"), write("wide", "new")];
    let results = play(&project, &[], partly.into_iter().chain(in_pieces).chain(rest));

    let unseen = "FS_NOT_OBSERVED";
    assert_eq!(
        error_codes(&project),
        ["ok", "ok", unseen, "ok", "ok", unseen, "ok", "ok", "ok", unseen]
    );
    assert_contains!(results[5], "offset=2");
    assert_eq!(project.read("f"), "new");
}

#[test]
fn a_cat_counts_as_a_read_only_if_it_showed_the_whole_file() {
    let long = "a line\n".repeat(20_000);
    for (command, content, counts) in [
        ("cat 'my file'", "old\r\n", true),
        ("cat other \"my file\" missing", "old", true),
        ("cat other && cat ./my\\ file", "old\n", true),
        ("cat 'my file' > /dev/null", "old\n", false),
        ("cat 'my file' | head -1", "old\nmore\n", false),
        ("cat missing && cat 'my file'", "old\n", false),
        ("cat 'my file'", &long, false),
    ] {
        let project = project().with_files([("my file", content), ("other", "other\n")]);

        play(&project, &[], [bash(command), write("my file", "new")]);

        assert_eq!(project.read("my file") == "new", counts, "{command}");
    }
}

#[test]
fn what_was_read_survives_a_resume() {
    let project = project().with_files([("kept", "old"), ("changed", "old")]);
    play(&project, &[], [read("kept"), read("changed")]);
    project.write("changed", "old, and more");

    play(&project, &["--continue"], [write("kept", "new"), write("changed", "new")]);

    assert_eq!([project.read("kept"), project.read("changed")], ["new", "old, and more"]);
}

#[test]
fn disabling_the_policy_allows_blind_writes() {
    let project = project().with_files([("f", "old")]);
    project.configure("- {id: fs-observation-policy, disabled: true}");

    play(&project, &[], [write("f", "new")]);

    assert_eq!(project.read("f"), "new");
}

pub(crate) fn gif(width: u16) -> Vec<u8> {
    let (width, height) = (width.to_le_bytes(), [1, 0]);
    let screen = [&b"GIF89a"[..], &width, &height, b"\x80\0\0\0\0\0\xFF\xFF\xFF"].concat();
    [&screen[..], b",\0\0\0\0", &width, &height, b"\0\x02\x02\x44\x01\0;"].concat()
}

pub(crate) fn with_modalities(modalities: &str) -> Project {
    let project = project();
    project.configure(&format!(
        "- {{id: llm-deepseek, config: {{models: [{{id: '*', inputModalities: [{modalities}]}}]}}}}"
    ));
    project
}

#[test]
fn an_image_is_known_by_its_content_and_sent_only_within_the_limits() {
    let project = with_modalities("text, image");
    project.write("dot.png", gif(1));
    project.write("wide.gif", gif(8001));
    project.write("heavy.gif", [gif(1), vec![0; 4_000_000]].concat());
    project.write("text.png", "this is not an image");
    let names = ["dot.png", "wide.gif", "heavy.gif", "text.png"];
    let calls = Reply::calls(names.map(|name| ("read_image", json!({"file_path": name}))));
    let model = FakeModel::serve([calls, Reply::text("Done.")]);

    project.run(&model, &["the task"]).assert_exit(0);

    assert_eq!(error_codes(&project), ["ok", "FS_TOO_LARGE", "FS_TOO_LARGE", "FS_NOT_IMAGE"]);
    assert_contains!(model.request(1).tool_results()[0], "image/gif image, 1x1 px, 35 bytes");
    assert_eq!(model.request(1).images().len(), 1);
}

#[test]
fn a_text_only_model_is_not_offered_read_image() {
    let model = FakeModel::serve([Reply::text("Done.")]);

    with_modalities("text").run(&model, &["the task"]).assert_exit(0);

    let tools = model.request(0).tool_names();
    assert!(tools.contains(&"read".into()) && !tools.contains(&"read_image".into()), "{tools:?}");
}
