//! Cutting what a person wrote into pieces that can be quoted.

const MAX_REQUIREMENTS: usize = 48;

/// Paragraphs and list items, each on one line. Headings, quotations and fenced code are left
/// out: they are material, and ask for nothing.
pub(crate) fn paragraphs(text: &str) -> Vec<String> {
    led_paragraphs(text).into_iter().map(|(_, paragraph)| paragraph).collect()
}

/// [`paragraphs`], each after the line that leads in its list, if there is one.
pub(crate) fn led_paragraphs(text: &str) -> Vec<(&str, String)> {
    let (mut paragraphs, mut is_open, mut is_code) = (Vec::<(_, String)>::new(), false, false);
    let mut lead = "";
    for line in text.lines().map(str::trim) {
        let is_fence = line.starts_with("```") || line.starts_with("~~~");
        is_code ^= is_fence;
        let is_heading = line.starts_with('#') && line.trim_start_matches('#').starts_with(' ');
        if is_heading || (!is_open && !line.is_empty() && item(line).is_none()) {
            lead = "";
        }
        if is_fence || is_code || is_heading || line.is_empty() || line.starts_with('>') {
            is_open = false;
            continue;
        }
        match (item(line), paragraphs.last_mut()) {
            (None, Some((_, last))) if is_open => last.extend([" ", line]),
            (item, _) => paragraphs.push((lead, item.unwrap_or(line).into())),
        }
        if item(line).is_none() && line.trim_end_matches('*').ends_with([':', '：']) {
            lead = line;
        }
        is_open = true;
    }
    paragraphs
}

fn item(line: &str) -> Option<&str> {
    let rest = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let marks = if rest.len() < line.len() { [". ", ") ", "、"] } else { ["- ", "* ", "+ "] };
    marks.iter().find_map(|mark| rest.strip_prefix(mark)).map(str::trim_start)
}

pub(crate) fn sentences(paragraph: &str) -> Vec<&str> {
    let (mut sentences, mut start, mut is_code) = (Vec::new(), 0, false);
    for (at, c) in paragraph.char_indices() {
        is_code ^= c == '`';
        let (said, rest) = paragraph.split_at(at + c.len_utf8());
        let is_short_form = || ["e.g.", "i.e.", " vs."].iter().any(|it| said.ends_with(it));
        let ends = matches!(c, '。' | '！' | '？')
            || (matches!(c, '.' | '!' | '?') && rest.starts_with(' ') && !is_short_form());
        if rest.is_empty() || (ends && !is_code) {
            sentences.push(said[start..].trim());
            start = said.len();
        }
    }
    sentences
}

/// A sentence each. When they are many, neighbours are joined, so that none is dropped.
pub(crate) fn requirements(requests: &[String]) -> Vec<String> {
    let paragraphs: Vec<_> = requests.iter().flat_map(|request| paragraphs(request)).collect();
    let mut sentences: Vec<_> = paragraphs.iter().flat_map(|it| sentences(it)).collect();
    sentences.retain(|sentence| sentence.chars().any(char::is_alphanumeric));
    let together = sentences.len().div_ceil(MAX_REQUIREMENTS).max(1);
    sentences.chunks(together).map(|group| group.join(" ")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_falls_into_sentences_and_items_without_its_code() {
        let request = "# Task\nFix `a. b` in\nlib.rs, e.g. with a map. Test it!\n\n```\nx. y\n```\n\
                       1. 加一个参数。更新文档。\n- Keep v1.2";
        assert_eq!(
            requirements(&[request.into()]),
            [
                "Fix `a. b` in lib.rs, e.g. with a map.",
                "Test it!",
                "加一个参数。",
                "更新文档。",
                "Keep v1.2"
            ]
        );
    }

    #[test]
    fn no_sentence_of_a_long_request_is_dropped() {
        let request: String = (0..500).map(|number| format!("Do {number}. ")).collect();
        let requirements = requirements(std::slice::from_ref(&request));
        assert!(requirements.len() <= MAX_REQUIREMENTS);
        assert_eq!(requirements.join(" "), request.trim());
    }
}
