//! A session's conversation, for a terminal, a program or a document.

use kernel::Result;
use kernel::event::Position;
use services::{Archive, Passage, SessionSummary, Voice};

use super::output::Output;
use super::table::utc;

const SHORT_LINES: usize = 8;
const SHORT_LINE_CHARS: usize = 200;

#[derive(Clone, Copy)]
pub(super) enum Form {
    Terminal {
        full: bool,
    },
    Json,
    /// All logged text is fenced as code, so that no viewer takes it for markup.
    Markdown,
}

/// Returns how many damaged lines were left out.
pub(super) fn write(archive: &dyn Archive, id: &str, form: Form, out: &mut Output) -> Result<u64> {
    let session = archive.find(id)?;
    form.heading(&session, out)?;
    let mut at = Position::default();
    archive.read(&session.header.id, &mut |record| {
        Passage::of(record.event, &mut at).iter().try_for_each(|it| form.passage(it, out))
    })
}

impl Form {
    fn heading(self, session: &SessionSummary, out: &mut Output) -> Result<()> {
        let (id, title, cwd) = (&session.header.id, &session.title, session.header.cwd.display());
        let started = utc(session.header.created_at);
        match self {
            Self::Json => out.json(session),
            Self::Terminal { .. } => {
                out.text(&format!("{id}  {title}\nStarted {started} in {cwd}"))
            }
            Self::Markdown => {
                let (title, id, cwd) = (span(title), span(id), span(&cwd.to_string()));
                out.text(&format!("# {title}\n\n{id}, started {started} in {cwd}"))
            }
        }
    }

    fn passage(self, passage: &Passage, out: &mut Output) -> Result<()> {
        let Position { turn, step } = passage.at;
        match self {
            Self::Json => out.json(passage),
            Self::Terminal { full } => {
                let (label, text) = (passage.label(), body(passage));
                let is_speech = matches!(passage.voice, Voice::User | Voice::Assistant);
                let lines = if full || is_speech { whole(&text) } else { shortened(&text) };
                out.text(&format!("\n{turn}.{step} {label}\n    {}", lines.join("\n    ")))
            }
            Self::Markdown => {
                let (label, text) = (span(&passage.label()), body(passage));
                let fence = "`".repeat(longest_ticks(&text).max(2) + 1);
                out.text(&format!("\n## {turn}.{step} {label}\n\n{fence}text\n{text}\n{fence}"))
            }
        }
    }
}

fn body(passage: &Passage) -> String {
    let line = |(name, text): (Option<String>, String)| match name {
        Some(name) => format!("{name}: {}", text.trim_end()),
        None => text.trim_end().to_owned(),
    };
    passage.fields().into_iter().map(line).collect::<Vec<_>>().join("\n")
}

fn whole(text: &str) -> Vec<String> {
    text.lines().map(String::from).collect()
}

fn shortened(text: &str) -> Vec<String> {
    let clip = |line: &str| match line.char_indices().nth(SHORT_LINE_CHARS) {
        Some((cut, _)) => format!("{}…", &line[..cut]),
        None => line.to_owned(),
    };
    let mut lines = text.lines();
    let mut shown: Vec<_> = lines.by_ref().take(SHORT_LINES).map(clip).collect();
    let rest = lines.count();
    shown.extend((rest > 0).then(|| format!("… {rest} more; --full shows all lines")));
    shown
}

/// Inline code that nothing in `text` can end.
fn span(text: &str) -> String {
    let ticks = "`".repeat(longest_ticks(text) + 1);
    let pad = if ticks.len() > 1 || text.is_empty() { " " } else { "" };
    format!("{ticks}{pad}{}{pad}{ticks}", text.replace('\n', " "))
}

fn longest_ticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or_default()
}
