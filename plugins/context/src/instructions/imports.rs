//! Finding `@path` in Markdown.

/// Each word that opens with `@`, outside code, without the punctuation after it.
pub(super) fn mentioned(text: &str) -> impl Iterator<Item = &str> {
    let mut is_fenced = false;
    let prose = text.lines().filter(move |line| {
        let is_fence = ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence));
        is_fenced ^= is_fence;
        !is_fenced && !is_fence
    });
    (prose.flat_map(|line| line.split('`').step_by(2)).flat_map(str::split_whitespace))
        .filter_map(|word| word.trim_start_matches('(').strip_prefix('@'))
        .map(|path| path.trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '。', '，']))
        .filter(|path| !path.is_empty())
}
