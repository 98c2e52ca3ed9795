//! `web_search`, against a stand-in that refuses any other request than the expected one.

use serde_json::{Value, json};
use testkit::{API_KEY, FakeModel, FakeSite, Page, Project, Reply, Run, Visit, assert_contains};

use super::{framed, results_under};
use crate::{done, project};

const BASE_URL: &str = "DEEPSEEK_SEARCH_BASE_URL";

fn answer(visit: &Visit) -> Page {
    let reply = |status, body: Value| Page::new(status, "application/json", body.to_string());
    let body: Value = serde_json::from_slice(&visit.body).unwrap();
    let text = body["messages"][0]["content"][0]["text"].as_str().unwrap();
    let expected = json!({
        "model": "deepseek-v4-flash",
        "max_tokens": 4096,
        "messages": [{"role": "user", "content": [{"type": "text", "text": text}]}],
        "tools": [{"type": "web_search_20250305", "name": "web_search", "max_uses": 5}],
        "thinking": {"type": "disabled"},
    });
    assert_eq!((&*visit.path, &body), ("/anthropic/v1/messages", &expected));
    assert_eq!(visit.headers["x-api-key"], API_KEY);
    assert_eq!(visit.headers["anthropic-version"], "2023-06-01");
    assert_eq!(visit.headers["content-type"], "application/json");

    let query = text.rsplit(' ').next().unwrap();
    let own = format!("https://example.org/{query}");
    let found = |content| json!({"type": "web_search_tool_result", "content": content});
    let content = match query {
        "refused" => return reply(401, json!({"error": {"message": format!("bad {API_KEY}")}})),
        "slow" => return reply(200, json!({})).stalling(),
        "prose" => json!([{"type": "text", "text": "I recall https://example.org/made-up"}]),
        "busy" => json!([found(json!({"error_code": "too_many_requests"}))]),
        _ => json!([
            found(json!([
                {"type": "web_search_result", "url": own, "title": query, "page_age": "May"},
                {"type": "web_search_result", "url": "https://example.org/", "snippet": "Both"},
            ])),
            {"type": "text", "text": "So.", "citations": [{"url": own, "cited_text": "One\ntwo"}]},
        ]),
    };
    reply(200, json!({"content": content, "usage": {"input_tokens": 9000, "output_tokens": 50}}))
}

fn search(queries: &[&str]) -> Reply {
    Reply::call("web_search", json!({"queries": queries}))
}

fn results(project: &Project, flags: &[&str], replies: Vec<Reply>) -> (Vec<String>, usize) {
    let server = FakeSite::serve(answer);
    let results = results_under(project, (BASE_URL, server.url("/anthropic/v1/")), flags, replies);
    (results, server.visits().len())
}

fn bills(project: &Project) -> Vec<Value> {
    project.events("request/usage").into_iter().filter(|it| it["aside"] == "web-search").collect()
}

#[test]
fn queries_share_one_list_of_sources_and_each_is_billed() {
    let project = project();

    let (results, _) = results(&project, &[], vec![search(&["oak", "elm", "oak", "busy"])]);

    assert_eq!(
        framed(&results[0]),
        "Sources:\n- [oak](https://example.org/oak) (May)\n  One two\n\
         - [elm](https://example.org/elm) (May)\n  One two\n\
         - [https://example.org/](https://example.org/)\n  Both"
    );
    assert_contains!(results[0], "The query \"busy\" failed");
    let bills = bills(&project);
    assert_eq!(bills.len(), 3);
    assert_eq!(bills[0]["usage"]["inputTokens"], 9000);
    assert!(bills[0]["usage"]["cost"].as_f64().unwrap() > 0.001);
}

#[test]
fn a_refusal_or_an_answer_from_memory_is_an_error() {
    let project = project();

    let (results, _) = results(&project, &[], vec![search(&["refused"]), search(&["prose"])]);

    assert!(results[0].contains("HTTP 401") && !results[0].contains(API_KEY), "{}", results[0]);
    assert_eq!(framed(&results[1]), "the server answered without searching");
    assert_eq!(bills(&project).len(), 1);
}

#[test]
fn a_search_that_is_given_up_is_billed_by_a_guess() {
    let project = project();
    project.configure("- { id: tool-web, config: { searchTimeoutMs: 200 } }");

    let (results, _) = results(&project, &[], vec![search(&["slow"])]);

    assert_contains!(results[0], "gave up after 200ms");
    assert_eq!(bills(&project)[0]["estimated"], true);
}

#[test]
fn nothing_is_sent_for_bad_queries_or_beyond_the_budget_or_without_the_network() {
    for (flags, queries, cause) in [
        (&[][..], &[][..], "1 to 4 queries"),
        (&[], &["a", "b", "c", "d", "e"], "1 to 4 queries"),
        (&[], &["oak", API_KEY], "holds a secret"),
        (&["--max-cost", "0.015"], &["oak"], "0.015"),
        (&["--network", "off"], &["oak"], "unknown tool"),
    ] {
        let (results, sent) = results(&project(), flags, vec![search(queries)]);

        assert_contains!(results[0], cause);
        assert_eq!(sent, 0);
    }
}

#[test]
fn behind_a_gateway_search_is_offered_only_where_the_user_points_it() {
    let server = FakeSite::serve(answer);
    let setting = format!("{BASE_URL}={}", server.url(""));
    for (file, is_offered) in [(".env", false), ("../home/.jackline/.env", true)] {
        let project = project().with_files([(file, &*setting)]);
        let model = FakeModel::serve([done()]);

        Run::of(project.command(&model).arg("look it up")).assert_exit(0);

        assert_contains!(model.request(0).system(), "web_fetch");
        assert_eq!(model.request(0).system().contains("web_search"), is_offered, "{file}");
    }
}
