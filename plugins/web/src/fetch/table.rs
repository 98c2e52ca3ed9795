//! A table as Markdown rows. The converter's own tables drop cells, such as a row's heading.

use htmd::Element;
use htmd::element_handler::Handlers;
use htmd::node::Node;

use crate::one_line;

/// A table that holds one of these lays out a page, and its cells do not fit on a line.
const LAYOUT: &[&str] = &["table", "pre", "h1", "h2", "h3"];

/// HTML's own limit for `colspan`.
const MAX_COLUMN_SPAN: usize = 1000;

/// `None` once `spend` refuses the bytes of a row's borders.
pub(super) fn write(
    handlers: &dyn Handlers,
    table: &Element,
    spend: impl Fn(usize) -> bool,
) -> Option<String> {
    let text_of = |node: &Node| handlers.walk_children_content(node, table.context);
    let sections = table.node.children();
    let is_layout = sections.iter().any(|it| it.find(|node| is_among(node, LAYOUT)).is_some());
    let (mut text, mut is_first) = (String::new(), true);
    for section in sections.iter() {
        if is_among(&section, &["caption"]) {
            text += &format!("\n{}\n\n", text_of(&section).trim());
            continue;
        }
        // For each column, how many more rows a cell above reaches into.
        let mut covered = Vec::new();
        for row in section.children().iter().filter(|row| is_among(row, &["tr"])) {
            let children = row.children();
            let cells = children.iter().filter(|cell| is_among(cell, &["td", "th"]));
            if is_layout {
                text.extend(cells.map(|cell| format!("{}\n\n", text_of(&cell).trim())));
                continue;
            }
            let mut columns = Vec::new();
            for cell in cells {
                while covered.get(columns.len()).is_some_and(|rows| *rows > 0) {
                    columns.push(String::new());
                }
                let start = columns.len();
                let end = start + span(&cell, "colspan").min(MAX_COLUMN_SPAN);
                spend(size_of::<String>() * (end - start)).then_some(())?;
                columns.push(one_line(&text_of(&cell)).replace('|', "\\|"));
                columns.resize(end, String::new());
                covered.resize(covered.len().max(end), 0);
                covered[start..end].fill(span(&cell, "rowspan"));
            }
            spend(3 * covered.len()).then_some(())?;
            covered.iter_mut().for_each(|rows: &mut usize| *rows = rows.saturating_sub(1));
            if !columns.is_empty() {
                text += &format!("| {} |\n", columns.join(" | "));
                if std::mem::take(&mut is_first) {
                    text += &format!("|{}\n", " - |".repeat(columns.len()));
                }
            }
        }
    }
    Some(format!("\n\n{}\n\n", text.trim()))
}

fn is_among(node: &Node, tags: &[&str]) -> bool {
    node.tag_name().is_some_and(|tag| tags.contains(&tag))
}

fn span(cell: &Node, attribute: &str) -> usize {
    cell.attr(attribute).and_then(|count| count.trim().parse().ok()).unwrap_or(1).max(1)
}
