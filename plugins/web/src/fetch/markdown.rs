//! HTML as Markdown, with absolute links, in bounded time and memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use htmd::element_handler::{Context, ContextKind, HandlerResult, Handlers};
use htmd::node::Node;
use htmd::options::{BulletListMarker, NestingDepthLimit, Options};
use htmd::{Element, HtmlToMarkdown};
use kernel::{Fault, Result};
use url::Url;

use super::gauge::{self, MAX_DEPTH};
use super::table;
use crate::one_line;

const SKIPPED: &[&str] = &["script", "style", "noscript", "template", "svg", "iframe", "canvas"];

/// These can write far more than they read: a prefix for each line, a base for each link.
const GROWING: &[&str] = &["a", "img", "blockquote", "li", "table"];

/// Without a mark these would change their meaning: 2<sup>31</sup> is not 231.
const MARKED: &[&str] = &["sup", "del", "s", "strike"];

/// What the growing ones may write together. Nested ones count their text again.
const MAX_WRITTEN_BYTES: usize = 64 << 20;

pub(super) fn convert(html: &str, url: Url, deadline: Instant) -> Result<String> {
    let refuse = |why: &str| {
        Fault::new("WEB_CONTENT", format!("the page {why}")).hint("Use another source.")
    };
    if let Some(excess) = gauge::excess(html, deadline) {
        return Err(refuse(&excess));
    }
    let tree = HtmlToMarkdown::new().html_to_tree(html).map_err(|_| refuse("cannot be parsed"))?;
    let declared = tree.root().find(|node| node.tag_name() == Some("base"));
    let base = declared.and_then(|node| url.join(&node.attr("href")?).ok()).unwrap_or(url);
    let writer = Arc::new(Writer { base, deadline, written: AtomicUsize::new(0) });
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        pad_table_cells: false,
        bare_pre_as_code_block: true,
        nesting_depth_limit: NestingDepthLimit::Error(MAX_DEPTH),
        ..Options::default()
    };
    let shared = writer.clone();
    let converter = (HtmlToMarkdown::builder().options(options).skip_tags(SKIPPED.to_vec()))
        .add_handler(
            [GROWING, MARKED].concat(),
            move |handlers: &dyn Handlers, element: &Element| shared.write(handlers, element),
        )
        .build();
    let markdown = converter.convert(&tree).map_err(|_| refuse("is nested too deep"))?;
    if writer.is_spent() { Err(refuse("is too costly to convert")) } else { Ok(markdown) }
}

struct Writer {
    base: Url,
    deadline: Instant,
    written: AtomicUsize,
}

impl Writer {
    fn is_spent(&self) -> bool {
        self.written.load(Relaxed) > MAX_WRITTEN_BYTES || Instant::now() > self.deadline
    }

    /// Whether there was room for `bytes` more.
    fn spend(&self, bytes: usize) -> bool {
        self.written.fetch_add(bytes, Relaxed);
        !self.is_spent()
    }

    fn write(&self, handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
        if self.is_spent() {
            return None;
        }
        let result = match element.tag {
            "a" => self.link(handlers, element),
            "img" => self.image(element.node)?.into(),
            "table" => table::write(handlers, element, |bytes| self.spend(bytes))?.into(),
            tag if MARKED.contains(&tag) => mark(handlers, element).into(),
            _ => handlers.fallback(element)?,
        };
        self.spend(result.content.len()).then_some(result)
    }

    fn link(&self, handlers: &dyn Handlers, element: &Element) -> HandlerResult {
        // Fetching a place in the same page would only bring the page again.
        let leads_away = element.node.attr("href").is_some_and(|href| !href.starts_with('#'));
        let is_wanted = leads_away && !element.context.literal;
        let target = is_wanted.then(|| self.target(element.node, "href")).flatten();
        let Some(target) = target else {
            return handlers.walk_children(element.node, element.context);
        };
        let inline = Context { kind: ContextKind::Inline, ..element.context };
        let text = handlers.walk_children_content(element.node, inline);
        let space = |is_there| if is_there { " " } else { "" };
        let (before, after) = (space(text.starts_with(' ')), space(text.ends_with(' ')));
        match one_line(&text) {
            label if label.is_empty() => before.into(),
            label => format!("{before}[{label}]({target}){after}").into(),
        }
    }

    /// An image without a description tells a reader of text nothing.
    fn image(&self, node: &Node) -> Option<String> {
        let label = one_line(&node.attr("alt")?).replace(['[', ']'], "");
        match self.target(node, "src") {
            _ if label.is_empty() => None,
            Some(target) => Some(format!("![{label}]({target})")),
            None => Some(label),
        }
    }

    fn target(&self, node: &Node, attribute: &str) -> Option<String> {
        let url = self.base.join(&node.attr(attribute)?).ok()?;
        let is_kept =
            self.spend(url.as_str().len()) && !matches!(url.scheme(), "data" | "javascript");
        is_kept.then(|| url.as_str().replace('(', "%28").replace(')', "%29"))
    }
}

fn mark(handlers: &dyn Handlers, element: &Element) -> String {
    let text = handlers.walk_children_content(element.node, element.context);
    match element.tag {
        _ if text.trim().is_empty() => text,
        "sup" if text.chars().all(char::is_alphanumeric) => format!("^{text}"),
        "sup" => format!("^({text})"),
        _ => format!("~~{text}~~"),
    }
}
