//! Reading prose for signs that the model meant to act.

/// How the model families spell a call, after the `<` and without bars and spaces.
const CALL_TAGS: &[&str] = &[
    "DSML",
    "tool▁call",
    "tool_call>",
    "tool_calls>",
    "tool_call_begin",
    "tool_calls_section",
    "function_calls>",
    "invokename=",
    "function=",
    "python_tag",
];

const OPENINGS: &[&str] =
    &["now", "next", "first", "then", "so", "ok", "okay", "alright", "great", "finally"];
const INTENTIONS: &[&str] =
    &["let me ", "let's ", "i'll ", "i will ", "i'm going to ", "i am going to "];
const ACTIONS: &[&str] = &[
    "add",
    "apply",
    "begin",
    "build",
    "change",
    "check",
    "create",
    "edit",
    "examine",
    "explore",
    "find",
    "fix",
    "implement",
    "inspect",
    "investigate",
    "look",
    "open",
    "proceed",
    "read",
    "remove",
    "rerun",
    "run",
    "search",
    "see",
    "start",
    "take",
    "test",
    "try",
    "update",
    "verify",
    "write",
];
const INTENTIONS_ELSEWHERE: &[&str] = &[
    "让我",
    "现在让我",
    "接下来我",
    "现在我来",
    "我来",
    "сейчас я ",
    "давайте ",
    "теперь давайте ",
];

/// An offer or a plan for later is a fine way to end.
const CONDITIONS: &[&str] = &[
    " if ",
    " once ",
    " when ",
    " after you",
    " unless ",
    " as soon as ",
    " later",
    " next time",
    "如果",
    "если ",
    "когда ",
];

/// Whether it has a tool call's tags outside code, where they would merely be quoted.
pub(super) fn has_call_markup(text: &str) -> bool {
    let mut prose = text.split("```").step_by(2).flat_map(|outside| outside.split('`').step_by(2));
    prose.any(|piece| {
        let opens_call = |(at, _): (usize, &str)| {
            // In the middle of a sentence, an ASCII tag is being talked about.
            let before = piece[..at].trim_end_matches([' ', '\t']);
            let stands_apart =
                before.is_empty() || before.ends_with(['\n', '.', ':', '!', '>', '。', '：']);
            let tag: String = piece[at + 1..]
                .chars()
                .take(32)
                .filter(|c| !matches!(c, '｜' | '|' | ' '))
                .collect();
            (stands_apart || piece[at + 1..].starts_with('｜'))
                && CALL_TAGS.iter().any(|call| tag.starts_with(call))
        };
        piece.match_indices('<').any(opens_call) || piece.trim_start().starts_with("[TOOL_CALLS]")
    })
}

/// The tool's name, if the whole text is a call in JSON, as local models write one.
pub(super) fn bare_call(text: &str) -> Option<String> {
    let text = Some(text.trim()).filter(|text| text.starts_with('{'))?;
    let call: serde_json::Value = serde_json::from_str(text).ok()?;
    call.get("arguments").or(call.get("parameters")).filter(|it| it.get("properties").is_none())?;
    Some(call["name"].as_str()?.into())
}

/// Without the reasoning that some servers leave at the start of the text.
pub(super) fn after_thinking(text: &str) -> &str {
    let thinking = text.trim_start().strip_prefix("<think>");
    thinking.and_then(|rest| rest.split_once("</think>")).map_or(text, |(_, answer)| answer)
}

/// Whether its last sentence says what the model is about to do.
pub(super) fn ends_in_announcement(answer: &str) -> bool {
    let last_line = answer.trim_end().rsplit('\n').next().unwrap_or_default();
    let ending = &last_line[last_line.ceil_char_boundary(last_line.len().saturating_sub(400))..];
    let ending = ending.trim_end_matches(['.', '。', '…']).to_lowercase().replace('’', "'");
    let sentence = [". ", "! ", "。", "！"]
        .iter()
        .fold(&*ending, |rest, stop| rest.rsplit(stop).next().unwrap_or(rest));
    if sentence.ends_with(['?', '？'])
        || CONDITIONS.iter().any(|condition| sentence.contains(condition))
    {
        return false;
    }
    let first_word = skip_openings(sentence).split(' ').next().unwrap_or_default();
    if sentence.ends_with(':') && first_word.ends_with("ing") {
        return true;
    }
    let intended =
        INTENTIONS.iter().find_map(|intention| skip_openings(sentence).strip_prefix(intention));
    let action = intended.and_then(|rest| skip_openings(rest).split([' ', ':']).next());
    action.is_some_and(|action| ACTIONS.contains(&action))
        || INTENTIONS_ELSEWHERE.iter().any(|intention| sentence.starts_with(intention))
}

fn skip_openings(mut sentence: &str) -> &str {
    while let Some((word, rest)) = sentence.split_once(' ')
        && OPENINGS.contains(&word.trim_end_matches(','))
    {
        sentence = rest;
    }
    sentence
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_counts_unless_it_is_quoted() {
        for text in [
            "Listing it <｜DSML｜tool_calls>\n<｜DSML｜invoke name=\"bash\">",
            "<｜｜DSML｜｜ invoke name=\"read\">",
            "I'll look.\n<tool_call>\n{\"name\": \"bash\"}\n</tool_call>",
            "<function=bash>\n<parameter=command>ls",
            "[TOOL_CALLS] [{\"name\": \"bash\"}]",
        ] {
            assert!(has_call_markup(text), "{text}");
        }
        for text in [
            "The parser now accepts `<tool_call>` tags.",
            "The parser now accepts <tool_call> tags.",
            "For example:\n```\n<｜DSML｜tool_calls>\n```\nThat is all.",
            "a < b, and <functional> is included",
        ] {
            assert!(!has_call_markup(text), "{text}");
        }
    }

    #[test]
    fn announcements_are_told_from_endings() {
        for text in [
            "Let me check the tests:",
            "The bug is in parse(). Now I’ll fix it.",
            "Running the tests now:",
            "Okay, I will now run the suite...",
            "找到问题了。让我修改这个文件。",
            "Сейчас я запущу тесты.",
        ] {
            assert!(ends_in_announcement(text), "{text}");
        }
        for text in [
            "Let me know if you want more.",
            "I'll add the rest once you confirm.",
            "I'll leave the naming to you.",
            "Let me check: yes, all four pass. Done.",
            "Shall I fix it? I'll fix it if you like.",
            "",
        ] {
            assert!(!ends_in_announcement(text), "{text}");
        }
    }
}
