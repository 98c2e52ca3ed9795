//! `doc-lint`: objective faults that this call put into Markdown.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use kernel::{Result, ToolContext, async_trait};
use percent_encoding::percent_decode_str;
use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};
use syntax::Project;

use super::edit::{Edit, Written, extension, file_name, folder, is_fixture, is_generated};
use super::problem::{self, Lines, Problem};
use super::{Finding, Inspector};
use crate::gate::Gate;
use crate::phrase::{Phrase, phrase};

/// Links to other files that are followed from one page.
const MAX_LINKS: usize = 500;

#[derive(Default)]
pub(super) struct DocLint;

#[async_trait]
impl Inspector for DocLint {
    const NAME: &str = "doc-lint";

    async fn inspect(&self, _: &Gate, _: &ToolContext, edit: &Edit) -> Result<Option<Finding>> {
        // A template's blanks and links are for the place that it is copied to.
        let is_template = |path: &Path| path.to_string_lossy().to_lowercase().contains("template");
        let pages = edit.written(|path| is_page(path) && !is_fixture(path) && !is_template(path));
        let find = |file: Written| problem::introduced(file, |text| lint(edit, file.path, text));
        Ok(problem::in_files("DOC_LINT", pages, find))
    }
}

fn is_page(path: &Path) -> bool {
    matches!(extension(path), "md" | "markdown")
}

pub(super) fn lint(project: &impl Project, path: &Path, text: &str) -> Vec<Problem> {
    let Page { mut problems, anchors, links } = Page::read(text);
    let mut others = HashMap::new();
    for (line, link) in links.iter().take(MAX_LINKS) {
        let decoded = percent_decode_str(link).decode_utf8_lossy();
        let (target, anchor) = decoded.split_once('#').unwrap_or((&decoded, ""));
        let target = target.split('?').next().unwrap_or_default();
        let anchors = if target.is_empty() {
            Some(&anchors)
        } else {
            let Some(target) = resolve(folder(path), target) else { continue };
            if !exists(project, &target) {
                problems.push(Problem::new(*line, phrase!("doc.broken_link", link = link)));
            }
            if anchor.is_empty() || !is_page(&target) {
                continue;
            }
            let read = |page: &PathBuf| project.read(page).map(|text| Page::read(&text).anchors);
            others.entry(target).or_insert_with_key(read).as_ref()
        };
        if anchors.is_some_and(|anchors| !has_anchor(anchors, anchor)) {
            problems.push(Problem::new(*line, phrase!("doc.broken_anchor", link = link)));
        }
    }
    problems.sort_by_key(|problem| problem.line);
    problems
}

/// `None` for what is no file of the project's, or is only a route of some site.
fn resolve(folder: &Path, target: &str) -> Option<PathBuf> {
    if target.contains([':', '{', '$', '<', '@'])
        || matches!(extension(target.as_ref()), "" | "html")
    {
        return None;
    }
    let mut path = folder.to_owned();
    for part in Path::new(target).components() {
        match part {
            Component::Normal(name) => path.push(name),
            Component::CurDir => {}
            Component::ParentDir => path.pop().then_some(())?,
            Component::RootDir | Component::Prefix(_) => return None,
        }
    }
    (!is_generated(&path)).then_some(path)
}

fn exists(project: &impl Project, path: &Path) -> bool {
    project.list(folder(path)).iter().any(|name| name.trim_end_matches('/') == file_name(path))
}

fn has_anchor(anchors: &HashSet<String>, anchor: &str) -> bool {
    // A repeated heading gets a number, and `L12` is a line.
    let unnumbered = anchor.trim_end_matches(|c: char| c.is_ascii_digit());
    matches!(anchor, "" | "top" | "readme")
        || unnumbered == "L"
        || anchor.contains(['/', '.', ':', '='])
        || anchors.contains(&slug(anchor.trim_start_matches("user-content-")))
        || (unnumbered.ends_with(['-', '_']) && anchors.contains(&slug(unnumbered)))
}

/// Renderers differ in the punctuation that they keep, so none of it counts.
fn slug(heading: &str) -> String {
    heading.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

#[derive(Default)]
struct Page {
    problems: Vec<Problem>,
    anchors: HashSet<String>,
    links: Vec<(usize, String)>,
}

impl Page {
    fn read(text: &str) -> Self {
        let options = Options::ENABLE_TABLES
            | Options::ENABLE_FOOTNOTES
            | Options::ENABLE_HEADING_ATTRIBUTES
            | Options::ENABLE_MATH
            | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
        let (mut page, lines) = (Self::default(), Lines::of(text));
        let (mut last_level, mut heading, mut is_code) = (None, None, false);
        for (event, range) in Parser::new_ext(text, options).into_offset_iter() {
            let (start, line, source) = (range.start, lines.at(range.start), &text[range]);
            let mut report = |text: Phrase| page.problems.push(Problem::new(line, text));
            if matches!(event, Event::Text(_)) && !is_code && text[start..].starts_with("<<<<<<< ")
            {
                report(phrase!("doc.conflict_marker"));
            }
            match event {
                Event::Start(Tag::Heading { level, id, .. }) => {
                    let level = level as usize;
                    if let Some(last) = last_level.replace(level).filter(|last| level > last + 1) {
                        report(phrase!("doc.heading_level", level = level, last = last));
                    }
                    page.anchors.extend(id.as_deref().map(slug));
                    heading = Some(String::new());
                }
                Event::End(TagEnd::Heading(_)) => page.anchors.extend(heading.take()),
                Event::Start(Tag::CodeBlock(kind)) => {
                    if matches!(kind, CodeBlockKind::Fenced(_)) && !is_closed(source) {
                        report(phrase!("doc.unclosed_fence"));
                    }
                    is_code = true;
                }
                Event::End(TagEnd::CodeBlock) => is_code = false,
                Event::Start(Tag::Paragraph) if is_blank(source) => {
                    report(phrase!("doc.placeholder", text = source.trim()));
                }
                Event::Start(Tag::Link { link_type: LinkType::Email, .. }) => {}
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push((line, dest_url.into_string()));
                }
                Event::Html(html) | Event::InlineHtml(html) => page.anchors.extend(ids(&html)),
                Event::Text(words) | Event::Code(words) if heading.is_some() => {
                    heading.iter_mut().for_each(|heading| heading.push_str(&slug(&words)));
                }
                Event::Text(words) if !is_code => {
                    if words.contains("orem ipsum dolor") {
                        report(phrase!("doc.lorem_ipsum"));
                    }
                    page.anchors.extend(
                        words
                            .split("{#")
                            .skip(1)
                            .filter_map(|rest| Some(slug(rest.split_once('}')?.0))),
                    );
                }
                _ => {}
            }
        }
        page
    }
}

fn is_closed(block: &str) -> bool {
    fn bare(line: &str) -> &str {
        line.trim_matches([' ', '\t', '>'])
    }
    let mut lines = block.trim_end().lines().map(bare);
    let opening = lines.next().unwrap_or_default();
    let mark = if opening.starts_with('~') { '~' } else { '`' };
    let fence = &opening[..opening.len() - opening.trim_start_matches(mark).len()];
    lines.next_back().is_some_and(|last| last.starts_with(fence) && last.chars().all(|c| c == mark))
}

fn is_blank(paragraph: &str) -> bool {
    let words = paragraph.trim().to_lowercase();
    let is_bracketed = words.starts_with('[') && words.ends_with(']') && !words.contains("][");
    matches!(words.trim_matches(|c: char| !c.is_alphanumeric()), "todo" | "tbd" | "fixme")
        && !words.contains(['`', ':'])
        || (is_bracketed && (words.starts_with("[insert ") || words.ends_with(" here]")))
}

/// The anchors that a piece of HTML defines.
fn ids(html: &str) -> impl Iterator<Item = String> {
    let values = ["id=", "name="].into_iter().flat_map(|key| html.split(key).skip(1));
    values
        .filter_map(|value| value.trim_start_matches(['"', '\'']).split(['"', '\'', '>']).next())
        .map(slug)
}
