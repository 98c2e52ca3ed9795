//! Logs that earlier releases wrote. Add one for each new format, and never edit one.

use serde_json::json;
use testkit::{FakeModel, Project, Protocol, assert_contains};

use crate::archive::sessions;
use crate::{done, project};

const FORMAT_1: &str = include_str!("formats/1.jsonl");
const ID: &str = "session-c176c6528de3ae6f";
const LOG: &str = "../home/.jackline/sessions/shop/session-c176c6528de3ae6f.jsonl";

const TASKS: [&str; 4] = [
    "Correct the price of coffee. Цена 价格",
    "Now print the menu.",
    "Try the printer.",
    "What happened?",
];

fn with_format_1() -> Project {
    project().with_files([(LOG, FORMAT_1)])
}

#[test]
fn a_log_of_format_1_lists_shows_searches_and_exports_whole() {
    let project = with_format_1();
    let run = |args: &[&str]| {
        let run = sessions(&project, args);
        assert_eq!(run.assert_exit(0).stderr, "");
        run
    };

    let listed = &run(&["list", "--all", "--json"]).json()[0];
    assert_eq!(json!([listed["id"], listed["title"]]), json!([ID, TASKS[0]]));
    let shown = run(&["show", ID, "--json"]).json();
    let count = |voice: &str| shown.iter().filter(|passage| passage["voice"] == voice).count();
    let voices = ["user", "news", "reasoning", "assistant", "call", "result", "note"];
    assert_eq!(voices.map(count), [4, 3, 2, 3, 9, 9, 3]);
    let compacted_away = run(&["search", "--all", "order 250"]);
    assert_contains!(compacted_away.stdout, "1.3 result: ");
    assert_contains!(run(&["export", ID]).stdout, "`user`\n\n```text\nWhat happened?\n```\n");
    assert_eq!(run(&["export", ID, "--json"]).stdout, FORMAT_1);
}

#[test]
fn a_log_of_format_1_resumes_whole_in_every_protocol() {
    for protocol in Protocol::ALL {
        let (project, model) = (with_format_1(), FakeModel::serve([done()]));
        project.configure(&format!("- id: llm-deepseek\n  config: {{api: {}}}\n", protocol.api()));

        project.run(&model, &["--session-id", ID, "go on"]).assert_exit(0);

        let request = model.request(0);
        let said = request.user_texts().join("\n");
        for text in TASKS.into_iter().chain(["Done: coffee now costs 4."]) {
            assert_contains!(said, text);
        }
        assert!(!request.text().contains("A short plan first."), "the checkpoint was not used");
        assert_eq!(request.images().len(), 1);
        assert_contains!(request.last_tool_result(), "outcome unknown");
        assert_contains!(request.text(), "The printer does not answer.");
        assert!(project.read(LOG).starts_with(FORMAT_1));
    }
}
