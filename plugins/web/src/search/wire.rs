//! A search is a Messages request with a tool that the server runs itself.

use serde_json::{Value, json};

pub(super) const MODEL: &str = "deepseek-v4-flash";
pub(super) const MAX_TOKENS: u64 = 4096;
const MAX_USES: u64 = 5;

pub(super) struct Source {
    pub url: String,
    pub title: String,
    pub date: String,
    pub excerpt: String,
}

pub(super) fn request(query: &str) -> String {
    let text = format!("Search the web for: {query}");
    json!({
        "model": MODEL,
        "max_tokens": MAX_TOKENS,
        "messages": [{"role": "user", "content": [{"type": "text", "text": text}]}],
        "tools": [{"type": "web_search_20250305", "name": "web_search", "max_uses": MAX_USES}],
        "thinking": {"type": "disabled"},
    })
    .to_string()
}

/// What the search found, or why there was none. The model's prose is never taken for a result.
pub(super) fn sources(reply: &Value) -> Result<Vec<Source>, String> {
    let blocks = items(&reply["content"]);
    let searches = blocks.iter().filter(|block| block["type"] == "web_search_tool_result");
    let outcomes: Vec<_> = searches.map(|block| &block["content"]).collect();
    if !outcomes.iter().any(|outcome| outcome.is_array()) {
        let code = outcomes.iter().find_map(|outcome| outcome["error_code"].as_str());
        return Err(code.unwrap_or("the server answered without searching").into());
    }
    let cited = |url: &Value| {
        let mut citations = blocks.iter().flat_map(|block| items(&block["citations"]));
        citations.find(|it| it["url"] == *url).map(|it| line(&it["cited_text"]))
    };
    let source = |item: &Value| {
        let snippet = Some(line(&item["snippet"])).filter(|snippet| !snippet.is_empty());
        Source {
            url: line(&item["url"]),
            title: line(&item["title"]),
            date: line(&item["page_age"]),
            excerpt: snippet.or_else(|| cited(&item["url"])).unwrap_or_default(),
        }
    };
    let found = outcomes.into_iter().flat_map(items).filter(|it| it["type"] == "web_search_result");
    Ok(found.map(source).filter(|source| !source.url.is_empty()).collect())
}

pub(super) fn complaint(reply: &Value) -> String {
    let places = [&reply["error"]["message"], &reply["error"], &reply["message"]];
    places.into_iter().find(|place| place.is_string()).map(line).unwrap_or_default()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn line(text: &Value) -> String {
    crate::one_line(text.as_str().unwrap_or_default())
}
