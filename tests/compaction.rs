//! A session that outgrows its model's window.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use testkit::{FakeModel, Project, Protocol, Reply, Request, assert_contains};

use crate::{bash, done, project};

pub(crate) const WINDOW: u64 = 8192;
const TASK: &str = "Tidy the parser, and never touch vendor/.";
const NOTES: &str = "Done: surveyed the parser. Next: tidy it.";

pub(crate) fn small_project() -> Project {
    let project = project();
    project.configure(&format!(
        "- {{id: llm-deepseek, config: {{defaultContextWindow: {WINDOW}}}}}\n\
         - {{id: llm-retry, config: {{initialDelayMs: 1}}}}"
    ));
    project
}

fn asks_for_summary(request: &Request) -> bool {
    request.user_texts().last().is_some_and(|text| text.starts_with("Your context is nearly full"))
}

fn is_compacted(request: &Request) -> bool {
    request.text().contains("<compacted-summary>")
}

fn tokens(request: &Request) -> (u64, u64) {
    let limits = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
    let output = limits.iter().find_map(|key| request.body[key].as_u64()).unwrap();
    (request.text().len() as u64 / 4, output)
}

/// A step that brings some 700 tokens that no other step does.
pub(crate) fn chore(number: usize) -> Reply {
    bash(&format!("seq -f 'chore {number} line %g' 130"))
}

/// Takes `steps` and answers. It refuses what does not fit in [`WINDOW`], as DeepSeek words it.
fn server(
    steps: impl IntoIterator<Item = Reply>,
    mut summarise: impl FnMut() -> Reply + Send + 'static,
) -> FakeModel {
    let mut steps = Vec::from_iter(steps).into_iter();
    FakeModel::respond(move |request| match tokens(request) {
        (prompt, output) if prompt + output > WINDOW => Reply::error(
            400,
            &format!(
                "This model's maximum context length is {WINDOW} tokens. However, you requested \
                 {} tokens ({prompt} in the messages, {output} in the completion).",
                prompt + output
            ),
        ),
        _ if asks_for_summary(request) => summarise(),
        _ => steps.next().unwrap_or_else(done),
    })
}

pub(crate) fn small_model(steps: impl IntoIterator<Item = Reply>) -> FakeModel {
    server(steps, || Reply::text(NOTES))
}

fn refused(model: &FakeModel) -> usize {
    model.requests().iter().map(tokens).filter(|(prompt, output)| prompt + output > WINDOW).count()
}

pub(crate) fn last_request(model: &FakeModel) -> Request {
    model.requests().pop().unwrap()
}

/// Content blocks in order, since messages of one role are merged on the wire.
fn blocks(request: &Request) -> Vec<Value> {
    request.messages().iter().flat_map(|it| it["content"].as_array().unwrap().clone()).collect()
}

fn extends(later: &Request, earlier: &Request) -> bool {
    let head = ["model", "system", "tools", "thinking", "output_config"];
    head.iter().all(|key| later.body[key] == earlier.body[key])
        && blocks(later).starts_with(&blocks(earlier))
}

#[test]
fn a_long_run_never_sends_more_than_prompt_and_output_leave_room_for() {
    let (project, model) = (small_project(), small_model((0..40).map(chore)));

    let run = project.run(&model, &[TASK]);

    assert_eq!(run.assert_exit(0).stdout, "Done.\n");
    assert_eq!(refused(&model), 0);
    let compactions = project.events("compaction/end");
    assert!((4..=14).contains(&compactions.len()), "{compactions:?}");
    assert!(compactions.iter().all(|it| it["fallback"].is_null()), "{compactions:?}");
    assert_contains!(last_request(&model).user_texts()[1], NOTES);
    assert_contains!(last_request(&model).last_tool_result(), "chore 39 line 65\n");
}

#[test]
fn every_request_extends_the_one_before_but_for_a_named_compaction() {
    let project = small_project();
    let (first, second) = (small_model((0..12).map(chore)), small_model((12..14).map(chore)));

    let run = project.run(&first, &[TASK]);
    project.run(&second, &["-c", "--permission-mode", "read-only", "go on"]).assert_exit(0);

    let requests = [first.requests(), second.requests()].concat();
    for pair in requests.windows(2) {
        assert_eq!(extends(&pair[1], &pair[0]), !asks_for_summary(&pair[0]), "{}", pair[1].text());
    }
    let summaries = first.requests().iter().filter(|it| asks_for_summary(it)).count();
    run.assert_exit(0).assert_stderr(&format!("cache breaks: compaction ({summaries})"));
}

#[test]
fn the_users_words_outlast_every_compaction_and_the_notes_get_none_of_their_authority() {
    let project = small_project();
    let correction = "Correction: tabs, not spaces. 不要改测试。";
    project.run(&small_model((0..10).map(chore)), &[TASK]).assert_exit(0);
    let model = small_model((10..30).map(chore));

    project.run(&model, &["-c", correction]).assert_exit(0);

    assert_eq!(last_request(&model).user_texts()[..2], [TASK, correction]);
    let checkpoint = project.events("session/checkpoint").pop().unwrap();
    let sources = [0, 1, 2].map(|at| checkpoint["state"]["history"][at]["user"]["source"].clone());
    assert_eq!(sources, [json!("user"), json!("user"), json!({"plugin": "compaction-basic"})]);
}

#[test]
fn the_notes_record_the_todo_list_and_the_files_changed() {
    let todos = json!({"todos": [
        {"content": "survey", "status": "completed"}, {"content": "tidy", "status": "pending"},
    ]});
    let write = |path| Reply::call("write", json!({"file_path": path, "content": "x"}));
    let opening = [Reply::call("todo_write", todos), write("src/a.rs"), write("../denied.rs")];
    let model = small_model(opening.into_iter().chain((0..20).map(chore)));

    small_project().run(&model, &[TASK]).assert_exit(0);

    let notes = &last_request(&model).user_texts()[1];
    assert_contains!(notes, "[done] survey\n[ ] tidy");
    assert!(notes.ends_with("latest last: src/a.rs"), "{notes}");
}

#[test]
fn a_summary_that_cannot_be_used_gives_way_to_a_list_of_steps() {
    type Case = (fn() -> Reply, &'static str);
    let cases: [Case; 5] = [
        (|| bash("touch summarised"), "called a tool"),
        (|| Reply::text(""), "empty"),
        (|| Reply::text("word ".repeat(2000)), "too long"),
        (|| Reply::text("Done: half a").max_tokens(), "too long"),
        (|| Reply::error(400, "Content Exists Risk"), "Content Exists Risk"),
    ];
    for (summary, problem) in cases {
        let (project, model) = (small_project(), server((0..8).map(chore), summary));

        let run = project.run(&model, &[TASK]);

        run.assert_exit(0).assert_stderr("Compacted without a summary").assert_stderr(problem);
        assert_contains!(last_request(&model).user_texts()[1], "line %g' 130\"} → chore ");
        assert!(refused(&model) == 0 && !project.path("summarised").exists());
    }
}

#[test]
fn an_outage_puts_compaction_off_and_costs_no_context() {
    let (mut steps, mut failures) = ((0..10).map(chore), 0);
    let model = FakeModel::respond(move |request| {
        let is_down = (failures > 0 || asks_for_summary(request)) && failures < 12;
        failures += usize::from(is_down);
        match is_down {
            true => Reply::error(503, "overloaded"),
            false if asks_for_summary(request) => Reply::text(NOTES),
            false => steps.next().unwrap_or_else(done),
        }
    });
    let project = small_project();

    project.run(&model, &[TASK]).assert_exit(0).assert_stderr("overloaded");

    let compactions = project.events("compaction/end");
    assert!(!compactions.is_empty() && compactions.iter().all(|it| it["fallback"].is_null()));
}

#[test]
fn a_provider_that_fails_only_on_summaries_does_not_end_the_run() {
    let model = server((0..14).map(chore), || Reply::error(500, "no slot"));

    small_project().run(&model, &[TASK]).assert_exit(0).assert_stderr("without a summary");
}

#[test]
fn a_refusal_teaches_the_real_window_for_the_rest_of_the_session() {
    let (project, first) = (project(), small_model((0..12).map(chore)));

    project.run(&first, &[TASK]).assert_exit(0).assert_stderr("This session keeps to 8192");
    let second = small_model((12..24).map(chore));
    project.run(&second, &["-c", "go on"]).assert_exit(0);

    assert_eq!(first.request(1).messages(), first.request(0).messages());
    assert_eq!([tokens(&first.request(0)).1, tokens(&first.request(1)).1], [256_000, WINDOW / 4]);
    assert_eq!([refused(&first), refused(&second)], [1, 0]);
}

#[test]
fn a_window_that_the_server_does_not_name_is_found_by_trying() {
    let mut steps = (0..25).map(chore);
    let model = FakeModel::respond(move |request| match tokens(request) {
        (prompt, output) if prompt + output > WINDOW => Reply::error(400, "over the context size"),
        _ if asks_for_summary(request) => Reply::text(NOTES),
        _ => steps.next().unwrap_or_else(done),
    });

    project().run(&model, &[TASK]).assert_exit(0);

    assert!(refused(&model) <= 6, "{}", refused(&model));
    assert_contains!(last_request(&model).last_tool_result(), "chore 24");
}

#[test]
fn a_server_that_refuses_every_size_ends_the_run_with_advice() {
    let model = FakeModel::respond(|_| Reply::error(400, "over the context size"));

    project().run(&model, &[TASK]).assert_exit(1).assert_stderr("cannot be made small enough");

    assert!(model.request_count() <= 5);
}

#[test]
fn one_huge_message_is_cut_and_saved_whole() {
    let task = format!("Opening words.\n{}Closing words.", "a line of a pasted log\n".repeat(4000));
    let (project, model) = (small_project(), small_model([]));

    project.run(&model, &[&task]).assert_exit(0);

    let said = last_request(&model).user_texts().remove(0);
    assert!(said.starts_with("Opening words.") && said.contains("Closing words."), "{said}");
    let path = said.rsplit_once("full output: ").unwrap().1.trim_end_matches(']');
    assert_eq!(project.read(path), task);
}

#[test]
fn a_huge_reply_or_many_results_at_once_still_shrink() {
    let write = Reply::call("write", json!({"file_path": "big", "content": "row\n".repeat(9000)}));
    let many = (0..12).map(|n| ("bash", json!({"command": format!("seq -f 'r{n} %g' 400")})));
    let model = small_model([chore(0), write, chore(1), Reply::calls(many)]);

    small_project().run(&model, &[TASK]).assert_exit(0);

    assert_eq!(refused(&model), 0);
    assert_eq!(last_request(&model).tool_results().len(), 12);
}

#[test]
fn when_the_users_words_alone_do_not_fit_the_first_and_newest_stay_and_the_rest_is_saved() {
    let project = small_project();
    let words = |turn: usize| format!("Request {turn}: {}", "mind the details; ".repeat(70));
    project.run(&small_model([]), &[&words(0)]).assert_exit(0);
    let model = small_model([]);
    for turn in 1..16 {
        project.run(&model, &["-c", &words(turn)]).assert_exit(0);
    }

    let texts = last_request(&model).user_texts();
    assert_eq!([&texts[0], texts.last().unwrap()], [&words(0), &words(15)]);
    let files = texts.iter().find_map(|text| text.split_once("no longer fit: ")).unwrap().1;
    assert_contains!(project.read(files.split(", ").next().unwrap()), words(1));
    assert_eq!(refused(&model), 0);
}

#[test]
fn filling_the_context_with_the_same_reads_stops_the_run() {
    let model = small_model((0..200).map(|step| chore(step % 7)));

    let run = small_project().run(&model, &[TASK]);

    run.assert_exit(5).assert_stderr("the context filled up 3 times with nothing new");
    assert!(model.request_count() < 40);
}

#[test]
fn a_turn_that_ends_with_a_full_context_stays_ended() {
    let project = small_project();
    let answer = Reply::text("All tidy.").usage(WINDOW - 100, 0, 5);
    let first = FakeModel::serve([chore(0), chore(1), chore(2), answer]);
    project.run(&first, &[TASK]).assert_exit(0);

    let second = small_model([]);
    project.run(&second, &["-c", "Now the lexer."]).assert_exit(0);

    assert!(asks_for_summary(&second.request(0)) && second.request_count() == 2);
    assert!(second.request(1).text().contains("All tidy."));
    assert_eq!(second.request(1).user_texts().last().unwrap(), "Now the lexer.");
}

#[test]
fn a_server_that_counts_far_too_few_tokens_is_reported_and_not_believed() {
    let mut steps = (0..14).map(chore);
    let model = FakeModel::respond(move |request| {
        let reply = match asks_for_summary(request) {
            true => Reply::text(NOTES),
            false => steps.next().unwrap_or_else(done),
        };
        reply.usage(tokens(request).0.min(1024), 0, 20)
    });

    let run = small_project().run(&model, &[TASK]);

    assert_eq!(run.assert_exit(0).stderr.matches("The server counted 1024 tokens").count(), 1);
    assert!(is_compacted(&last_request(&model)) && refused(&model) == 0);
}

#[test]
fn text_that_takes_more_tokens_than_estimated_is_compacted_by_the_servers_count() {
    let (mut steps, most) = ((0..20).map(chore), Arc::new(Mutex::new(0)));
    let seen = most.clone();
    let model = FakeModel::respond(move |request| {
        let (prompt, output) = tokens(request);
        let mut most = seen.lock().unwrap();
        *most = (prompt * 3 / 2 + output).max(*most);
        let reply = match asks_for_summary(request) {
            true => Reply::text(NOTES),
            false => steps.next().unwrap_or_else(done),
        };
        reply.usage(prompt * 3 / 2, 0, 20)
    });

    small_project().run(&model, &[TASK]).assert_exit(0);

    assert!(*most.lock().unwrap() <= WINDOW, "{most:?}");
}

#[test]
fn a_compacted_history_suits_each_protocol_and_carries_no_void_signature() {
    for protocol in Protocol::ALL {
        for name in ["claude-test", "gpt-test", "deepseek-test"] {
            let thought = |step| chore(step).thinking(format!("thought {step}"));
            let (project, model) = (project(), small_model((0..7).map(thought)));
            project.configure(&format!(
                "- {{id: llm-pi-ai, config: {{providers: {{lab: {{api: {}, baseURL: '{}/v1', \
                 apiKeyEnv: DEEPSEEK_API_KEY, defaultContextWindow: {WINDOW}}}}}}}}}",
                protocol.api(),
                model.url()
            ));

            project.run(&model, &["--model", &format!("lab/{name}"), TASK]).assert_exit(0);

            let first = model.requests().into_iter().find(is_compacted).unwrap();
            assert_eq!(first.text().contains("sig-"), name != "claude-test", "{}", first.text());
        }
    }
}

#[test]
fn a_compacted_session_replays() {
    let project = small_project();
    let steps = (0..12).map(|n| bash(&format!("echo {n} >> trail; seq -f 'step {n} row %g' 150")));
    project.run(&small_model(steps), &[TASK]).assert_exit(0);
    assert!(!project.events("compaction/end").is_empty());

    let elsewhere = small_project();
    let log = project.logs().remove(0);
    let run = elsewhere.run("", &["--replay", log.to_str().unwrap()]);

    assert_eq!(run.assert_exit(0).stdout, "Done.\n");
    assert_eq!(elsewhere.read("trail"), project.read("trail"));
}

#[test]
fn checkpoints_do_not_grow_with_the_number_of_files_read() {
    let project = project();
    project.configure("- {id: llm-deepseek, config: {defaultContextWindow: 32768}}");
    (0..1500).for_each(|file| project.write(format!("{file}.txt"), format!("file {file}\n")));
    let read = |file| ("read", json!({"file_path": format!("{file}.txt")}));
    let mut steps = (0..50).map(move |step| Reply::calls((step * 30..step * 30 + 30).map(read)));
    let model = FakeModel::respond(move |request| match asks_for_summary(request) {
        true => Reply::text(NOTES),
        false => steps.next().unwrap_or_else(done),
    });

    project.run(&model.unrecorded(), &[TASK]).assert_exit(0);

    let checkpoint = project.events("session/checkpoint").pop().unwrap();
    assert_eq!(checkpoint["state"]["values"]["fs-seen"].as_object().unwrap().len(), 1000);
}

#[test]
fn an_oversized_result_goes_to_a_spill_file_but_no_page_or_command_is_cut_twice() {
    let project = project();
    project.configure("- {id: spill-policy, config: {maxInlineTokens: 300}}");
    project.write("rows", (0..200).map(|n| format!("row {n} of the table\n")).collect::<String>());
    let grep = Reply::call("grep", json!({"pattern": "row"}));
    let read = Reply::call("read", json!({"file_path": "rows"}));

    let results = crate::results_of(&project, [grep, read, bash("seq 20000")]);

    assert!(results[0].len() < 1100, "{}", results[0]);
    let path = results[0].rsplit_once("full output: ").unwrap().1.trim_end_matches(']');
    assert_contains!(project.read(path), "row 100 of");
    assert_contains!(results[1], "row 100 of");
    assert!(results[2].len() > 20_000 && results[2].matches("omitted").count() == 1);
}

#[test]
fn no_result_takes_much_more_than_an_eighth_of_a_small_window() {
    let project = small_project();
    project.write("rows", (0..900).map(|n| format!("row {n} of the table\n")).collect::<String>());
    let grep = Reply::call("grep", json!({"pattern": "row"}));
    let read = Reply::call("read", json!({"file_path": "rows"}));

    let results = crate::results_of(&project, [grep, read, bash("cat rows")]);

    assert!(results.len() == 3 && results.iter().all(|text| text.len() < 3700), "{results:?}");
    assert_contains!(results[1], "Use offset=");
}
