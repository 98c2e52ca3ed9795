//! A receipt as lines for a terminal, and as Markdown for a pull request.

use std::fmt::Write;

use services::Receipt;

const TERMINAL_LINES: usize = 8;
const MARKDOWN_LINES: usize = 100;

pub(crate) fn lines(receipt: &Receipt) -> impl Iterator<Item = String> {
    receipt.topics(TERMINAL_LINES).flat_map(|topic| {
        let indent = " ".repeat(
            topic.title.chars().map(|c| if c.is_ascii() { 1 } else { 2 }).sum::<usize>() + 1,
        );
        let leads = std::iter::once(format!("{}:", topic.title)).chain(std::iter::repeat(indent));
        leads.zip(topic.lines).map(|(lead, line)| format!("{lead} {line}"))
    })
}

/// Text from the model or the project goes only into code, where it cannot link, mention or render.
pub(crate) fn markdown(headline: &str, receipt: Option<&Receipt>, footer: &[String]) -> String {
    let mut page = format!("## Jackline\n\n**{}**\n", span(headline));
    for topic in receipt.iter().flat_map(|receipt| receipt.topics(MARKDOWN_LINES)) {
        let (first, rest) = topic.title.split_at(topic.title.ceil_char_boundary(1));
        let _ = write!(page, "\n### {}{rest}\n\n", first.to_uppercase());
        topic.lines.iter().for_each(|line| _ = writeln!(page, "- {}", span(line)));
    }
    for check in receipt
        .iter()
        .flat_map(|receipt| &receipt.checks)
        .filter(|check| !check.explanation.is_empty())
    {
        let _ = write!(
            page,
            "\n### Output of {}\n\n{}",
            span(&check.command),
            block(&check.explanation)
        );
    }
    if !footer.is_empty() {
        let _ = write!(page, "\n{}", block(&footer.join("\n")));
    }
    page
}

fn span(text: &str) -> String {
    let (fence, pad) = (fence_for(text, 1), if text.contains('`') { " " } else { "" });
    format!("{fence}{pad}{}{pad}{fence}", text.replace(['\n', '\r'], " "))
}

fn block(text: &str) -> String {
    let fence = fence_for(text, 3);
    format!("{fence}text\n{}\n{fence}\n", text.trim_end())
}

/// Longer than any run of backquotes in `text`.
fn fence_for(text: &str, shortest: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    "`".repeat(shortest.max(longest + 1))
}
