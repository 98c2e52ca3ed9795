//! What providers refuse.
//!
//! A body is first read into turns, by its protocol's rules of shape; the rules of conversation
//! are then the same for all three. A model's name says whose further rules apply: `deepseek*`
//! wants reasoning on every turn, and `claude*` and `gpt*` take only reasoning that they signed.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use crate::Protocol;
use crate::request::{images, list, string, texts, tool_names};

type Verdict<T = ()> = Result<T, String>;

/// The model and the reasoning behind each call that a server made after thinking, by call id.
pub(crate) type Issued = HashMap<String, (String, String)>;

macro_rules! require {
    ($holds:expr, $($refusal:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($refusal)+));
        }
    };
}

enum Turn<'a> {
    User,
    Assistant(Said<'a>),
    Result(&'a str),
}

#[derive(Default)]
struct Said<'a> {
    has_text: bool,
    /// Text and signature.
    reasoning: Vec<(String, &'a str)>,
    calls: Vec<&'a str>,
}

/// The signature that the scripted `model` puts on its reasoning. No other model accepts it.
pub fn signature(model: &str, reasoning: &str) -> String {
    let mut hasher = DefaultHasher::new();
    (model, reasoning).hash(&mut hasher);
    format!("sig-{:016x}", hasher.finish())
}

/// Why a provider would refuse this request body, if one would.
pub fn check_request(protocol: Protocol, body: &Value) -> Result<(), String> {
    check(protocol, body, &Issued::new())
}

pub(crate) fn check(protocol: Protocol, body: &Value, issued: &Issued) -> Verdict {
    let model = string(&body["model"]);
    require!(!model.is_empty(), "`model` is missing");
    require!(body["stream"] == true, "`stream` is not true");
    require!(body["tools"] != Value::Array(Vec::new()), "`tools` is empty");
    let mut names = HashSet::new();
    for name in tool_names(body) {
        require!(is_name(name, 64) && names.insert(name), "tool name {name:?} is bad or repeated");
    }
    let turns = match protocol {
        Protocol::Messages => messages_turns(body),
        Protocol::Chat => chat_turns(body),
        Protocol::Responses => responses_turns(body),
    }?;
    check_order(&turns)?;
    let thinks = body["thinking"]["type"] != "disabled" && body["reasoning"]["effort"] != "none";
    let wants_reasoning = model.starts_with("deepseek") && thinks && !names.is_empty();
    // Claude's signatures bind all that came before, so a summary voids those of the steps it kept.
    let may_be_void = model.starts_with("claude")
        && ["messages", "input"].iter().flat_map(|key| list(&body[key])).any(|message| {
            texts(&message["content"]).iter().any(|text| text.contains("<compacted-summary>"))
        });
    let issued = if may_be_void { &Issued::new() } else { issued };
    for turn in &turns {
        let Turn::Assistant(said) = turn else { continue };
        require!(
            !wants_reasoning || !said.reasoning.is_empty(),
            "the reasoning in the thinking mode must be passed back"
        );
        check_reasoning(said, model, issued)?;
    }
    Ok(())
}

fn check_order(turns: &[Turn]) -> Verdict {
    require!(matches!(turns.first(), Some(Turn::User)), "the first message is not the user's");
    let (mut seen, mut open) = (HashSet::new(), HashSet::new());
    for turn in turns {
        if let Turn::Result(id) = turn {
            require!(open.remove(id), "result {id:?} answers no open call");
            continue;
        }
        require!(open.is_empty(), "calls {open:?} are not answered");
        let Turn::Assistant(said) = turn else { continue };
        require!(said.has_text || !said.calls.is_empty(), "an assistant message is empty");
        for &id in &said.calls {
            require!(is_name(id, 40) && seen.insert(id), "call id {id:?} is bad or repeated");
            open.insert(id);
        }
    }
    require!(open.is_empty(), "calls {open:?} are not answered");
    require!(!matches!(turns.last(), Some(Turn::Assistant(_))), "the assistant has the last word");
    Ok(())
}

fn check_reasoning(said: &Said, model: &str, issued: &Issued) -> Verdict {
    let takes_unsigned = !model.starts_with("claude") && !model.starts_with("gpt");
    for (text, signed) in &said.reasoning {
        require!(
            (signed.is_empty() && takes_unsigned) || *signed == signature(model, text),
            "the signature {signed:?} is not the one that {model} put on {text:?}"
        );
    }
    let own = said.calls.iter().filter_map(|id| issued.get(*id)).filter(|(by, _)| by == model);
    for (_, thought) in own {
        require!(
            said.reasoning.iter().any(|(text, signed)| text == thought && !signed.is_empty()),
            "the reasoning {thought:?} must be passed back with its signature"
        );
    }
    Ok(())
}

fn messages_turns(body: &Value) -> Verdict<Vec<Turn<'_>>> {
    require!(body["max_tokens"].as_u64() > Some(0), "`max_tokens` is missing");
    require!(texts(&body["system"]).iter().all(|text| !text.is_empty()), "`system` is empty");
    let mut turns = Vec::new();
    for message in list(&body["messages"]) {
        let content = &message["content"];
        check_content(content)?;
        if message["role"] == "assistant" {
            require!(images(message).is_empty(), "an assistant message has an image");
            turns.push(Turn::Assistant(messages_said(content)?));
            continue;
        }
        require!(message["role"] == "user", "the role {} is unknown", message["role"]);
        let is_result = |block: &&Value| block["type"] == "tool_result";
        let results: Vec<_> = list(content).iter().take_while(is_result).collect();
        require!(
            list(content).iter().filter(is_result).count() == results.len(),
            "tool results must come first in their message"
        );
        for result in results {
            check_content(&result["content"])?;
            turns.push(Turn::Result(string(&result["tool_use_id"])));
        }
        // This ends the results: all of them must be in one message.
        turns.push(Turn::User);
    }
    Ok(turns)
}

fn messages_said(content: &Value) -> Verdict<Said<'_>> {
    let mut said = Said { has_text: !texts(content).is_empty(), ..Said::default() };
    for block in list(content) {
        if block["type"] == "thinking" {
            said.reasoning.push((string(&block["thinking"]).into(), string(&block["signature"])));
        } else if block["type"] == "tool_use" {
            require!(block["input"].is_object(), "the input of a call is not an object");
            said.calls.push(check_call(&block["id"], &block["name"])?);
        }
    }
    Ok(said)
}

fn chat_turns(body: &Value) -> Verdict<Vec<Turn<'_>>> {
    let mut turns = Vec::new();
    for (index, message) in list(&body["messages"]).iter().enumerate() {
        let role = string(&message["role"]);
        require!(role == "user" || images(message).is_empty(), "a {role} message has an image");
        if role != "assistant" {
            check_content(&message["content"])?;
        }
        turns.push(match role {
            "system" if index == 0 => continue,
            "user" => Turn::User,
            "tool" => Turn::Result(string(&message["tool_call_id"])),
            "assistant" => Turn::Assistant(chat_said(message)?),
            _ => return Err(format!("message {index} cannot have the role {role:?}")),
        });
    }
    Ok(turns)
}

fn chat_said(message: &Value) -> Verdict<Said<'_>> {
    let content = message["content"].as_str().ok_or("assistant `content` is not a string")?;
    require!(message["tool_calls"] != Value::Array(Vec::new()), "`tool_calls` is empty");
    let mut said = Said { has_text: !content.trim().is_empty(), ..Said::default() };
    let signed = string(&message["reasoning_details"][0]["signature"]);
    let text = message["reasoning_content"].as_str().or(message["reasoning"].as_str());
    if text.is_some() || !signed.is_empty() {
        said.reasoning.push((text.unwrap_or_default().into(), signed));
    }
    for call in list(&message["tool_calls"]) {
        check_arguments(&call["function"]["arguments"])?;
        said.calls.push(check_call(&call["id"], &call["function"]["name"])?);
    }
    Ok(said)
}

fn responses_turns(body: &Value) -> Verdict<Vec<Turn<'_>>> {
    let mut turns = Vec::new();
    for item in list(&body["input"]) {
        let kind = item["type"].as_str().unwrap_or("message");
        if kind == "function_call_output" {
            check_content(&item["output"])?;
            turns.push(Turn::Result(string(&item["call_id"])));
            continue;
        }
        if item["role"] == "user" {
            check_content(&item["content"])?;
            turns.push(Turn::User);
            continue;
        }
        // One reply is a run of items.
        let mut said = match turns.pop_if(|turn| matches!(turn, Turn::Assistant(_))) {
            Some(Turn::Assistant(said)) => said,
            _ => Said::default(),
        };
        match kind {
            "message" if item["role"] == "assistant" => {
                check_content(&item["content"])?;
                require!(images(item).is_empty(), "an assistant message has an image");
                said.has_text = true;
            }
            "reasoning" => {
                require!(item["summary"].is_array(), "a reasoning item has no `summary`");
                let text = [texts(&item["summary"]), texts(&item["content"])].concat().concat();
                said.reasoning.push((text, string(&item["encrypted_content"])));
            }
            "function_call" => {
                check_arguments(&item["arguments"])?;
                said.calls.push(check_call(&item["call_id"], &item["name"])?);
            }
            _ => return Err(format!("the item {item} is unknown")),
        }
        turns.push(Turn::Assistant(said));
    }
    Ok(turns)
}

fn check_content(content: &Value) -> Verdict {
    require!(content.is_string() || !list(content).is_empty(), "a message has no content");
    require!(texts(content).iter().all(|text| !text.trim().is_empty()), "a text is empty");
    Ok(())
}

fn check_arguments(arguments: &Value) -> Verdict {
    let parsed = serde_json::from_str::<Value>(string(arguments));
    require!(parsed.is_ok_and(|value| value.is_object()), "{arguments} is not a JSON object");
    Ok(())
}

fn check_call<'a>(id: &'a Value, name: &Value) -> Verdict<&'a str> {
    require!(is_name(string(name), 64), "a call has the bad name {name}");
    Ok(string(id))
}

fn is_name(name: &str, longest: usize) -> bool {
    (1..=longest).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'))
}
