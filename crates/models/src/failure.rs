//! What a server's error means. Codes are too coarse and differ by vendor, so words count too.

use kernel::model::{ErrorKind, ModelError};
use serde_json::Value;

const OVERFLOW: &[&str] = &[
    "context length",
    "context_length_exceeded",
    "context limit",
    "context size",
    "context window",
    "prompt is too long",
];
const QUOTA: &[&str] = &["insufficient_quota", "insufficient balance", "credit balance"];
const MODERATION: &[&str] =
    &["content exists risk", "content_filter", "content_policy", "moderation"];

/// An error response. Its body need not be JSON.
pub fn of_response(status: u16, body: &[u8]) -> ModelError {
    let body = serde_json::from_slice(body)
        .unwrap_or_else(|_| Value::String(String::from_utf8_lossy(body).into()));
    classify(Some(status).filter(|status| *status != 200), &body)
}

/// An event that reports an error after the status said that all was well.
pub fn in_stream(event: &Value) -> ModelError {
    let mut error = classify(None, event);
    error.message.insert_str(0, "the stream ended in an error: ");
    error
}

fn classify(status: Option<u16>, body: &Value) -> ModelError {
    let body = body.get(0).unwrap_or(body);
    let error = body.get("error").filter(|error| !error.is_null()).unwrap_or(body);
    let message = [&error["message"], &error["detail"], error].into_iter().find_map(Value::as_str);
    let mut message = message.map_or_else(|| error.to_string(), String::from);
    // OpenRouter's own message says only that its upstream failed.
    if let Some(upstream) = error["metadata"]["raw"].as_str() {
        message = format!("{message}: {upstream}");
    }
    let words = format!("{} {} {message}", error["type"], error["code"]).to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
    let kind = match status.map(u64::from).or(error["code"].as_u64()) {
        Some(401) => ErrorKind::Auth,
        Some(402) => ErrorKind::Quota,
        _ if says(QUOTA) => ErrorKind::Quota,
        Some(429) => ErrorKind::RateLimit,
        Some(413) => overflow(error, &words),
        _ if says(OVERFLOW) => overflow(error, &words),
        _ if says(MODERATION) => ErrorKind::ContentFiltered,
        _ if says(&["failed to parse tool call"]) => ErrorKind::MalformedResponse,
        Some(403) => ErrorKind::Auth,
        Some(408) => ErrorKind::Timeout,
        // A lock was held, it came too early, or a gateway dropped it: the request is not at fault.
        Some(409 | 425 | 499) => ErrorKind::Server,
        Some(300..500) => ErrorKind::InvalidRequest,
        Some(500..600) => ErrorKind::Server,
        _ if says(&["rate_limit"]) => ErrorKind::RateLimit,
        _ if says(&["authentication_error", "permission_error"]) => ErrorKind::Auth,
        _ if says(&["invalid_request", "invalid_prompt"]) => ErrorKind::InvalidRequest,
        _ => ErrorKind::Server,
    };
    ModelError::new(kind, message)
}

fn overflow(error: &Value, words: &str) -> ErrorKind {
    let is_no_digit = |c: char| !c.is_ascii_digit();
    let after = |lead| words.split_once(lead)?.1.split(is_no_digit).next()?.parse().ok();
    let before = |rest| words.split_once(rest)?.0.rsplit(is_no_digit).next()?.parse().ok();
    let window = ["context length is ", " > "].into_iter().find_map(after);
    let prompt = ["too long: ", "context limit: ", "resulted in "].into_iter().find_map(after);
    let prompt = prompt.or([" in the messages", " input tokens"].into_iter().find_map(before));
    ErrorKind::ContextWindowExceeded {
        window: error["n_ctx"].as_u64().or(window),
        prompt: error["n_prompt_tokens"].as_u64().or(prompt),
    }
}

#[cfg(test)]
mod tests {
    use kernel::model::ErrorKind::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn errors_are_told_apart_by_status_and_words() {
        let full =
            |window, prompt| ContextWindowExceeded { window: Some(window), prompt: Some(prompt) };
        let said =
            |message| json!({"error": {"code": "invalid_request_error", "message": message}});
        let both = "This model's maximum context length is 900 tokens. However, you requested \
                    1000 tokens (800 in the messages, 200 in the completion).";
        let counted =
            json!({"message": "over the context size", "n_ctx": 64, "n_prompt_tokens": 70});
        for (status, body, kind) in [
            (400, said(both), full(900, 800)),
            (400, said("prompt is too long: 210 tokens > 200 maximum"), full(200, 210)),
            (500, json!({"error": counted}), full(64, 70)),
            (400, said("Content Exists Risk"), ContentFiltered),
            (403, said("This model requires moderation"), ContentFiltered),
            (403, said("No"), Auth),
            (402, said("No"), Quota),
            (429, json!({"error": {"code": "insufficient_quota"}}), Quota),
            (
                429,
                json!([{"error": {"message": "Too many tokens for your context size"}}]),
                RateLimit,
            ),
            (422, json!({"detail": "No"}), InvalidRequest),
            (500, said("Failed to parse tool call arguments as JSON"), MalformedResponse),
            (529, json!("<html>"), Server),
            (200, json!({"error": {"code": 429}}), RateLimit),
            (200, json!({"error": {"type": "overloaded_error"}}), Server),
        ] {
            assert_eq!(of_response(status, body.to_string().as_bytes()).kind, kind, "{body}");
        }
    }
}
