//! Adds to a call's result the errors that it brought into the code, if a server is running.
//!
//! The server is shown the files as they were and then as they are, and the reports are compared.
//! A file whose earlier errors did not come in time is passed over, so that none is blamed wrongly.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use kernel::message::Part;
use kernel::points::{PostExecute, Review};
use kernel::{Agent, Output, Result, Tool, ToolContext, async_trait};
use services::{Change, ChangeKind, CheckTool, Snapshot, Snapshots};
use tokio::time::{Instant, timeout_at};

use crate::client::Heard;
use crate::pool::{Pool, Server};
use crate::protocol::Diagnostic;
use crate::render;
use crate::session::Session;
use crate::source::Source;

/// More than this is a sweep, such as a formatter's or a checkout.
const MAX_FILES: usize = 12;
/// Other files that were used lately are checked too, since an edit can break its callers.
const MAX_BYSTANDERS: usize = 4;
const MAX_ERRORS: usize = 10;

pub(crate) struct AddedErrors(pub Arc<Pool>);

struct Edit<'a> {
    agent: &'a Agent,
    snapshots: Arc<dyn Snapshots>,
    before: Snapshot,
    after: Snapshot,
    changes: Vec<Change>,
}

/// A file on each side of the edit.
type Sides = (Option<Source>, Option<Source>);

#[async_trait]
impl PostExecute for AddedErrors {
    async fn review(&self, cx: &ToolContext, output: &mut Output) -> Result<Review> {
        if !cx.call.effect.is_external() || cx.call.name == CheckTool::NAME {
            return Ok(Review::Accept);
        }
        let (agent, servers) = (&cx.agent, self.0.running(&cx.agent));
        if servers.is_empty() {
            return Ok(Review::Accept);
        }
        let snapshots = agent.kernel().service::<dyn Snapshots>()?;
        let Some((before, after)) = snapshots.around(agent, &cx.call.id) else {
            return Ok(Review::Accept);
        };
        let changes = snapshots.changes(&before, &after)?;
        let edit = Edit { agent, snapshots, before, after, changes };
        let reports: Vec<_> = servers.iter().map(|server| self.report(&edit, server)).collect();
        let reports = cx.cancel.run_until_cancelled(join_all(reports)).await;
        output.content.extend(reports.into_iter().flatten().flatten().map(Part::Text));
        Ok(Review::Accept)
    }
}

impl AddedErrors {
    async fn report(&self, edit: &Edit<'_>, server: &Server) -> Option<String> {
        let mut files = edit.files_of(server)?;
        let allowed = Duration::from_millis(self.0.config.edit_timeout_ms);
        let (halfway, deadline) = (Instant::now() + allowed / 2, Instant::now() + allowed);
        let mut session = timeout_at(halfway, server.session.lock()).await.ok()?;
        let is_edited = |source: &Source| {
            edit.changes.iter().any(|change| edit.agent.resolve(&change.path) == source.path)
        };
        let bystanders = session.open_files().filter(|source| !is_edited(source));
        let bystanders: Vec<_> = bystanders.take(MAX_BYSTANDERS).cloned().collect();
        if session.seen.as_ref() != Some(&edit.before) {
            let caught_up = self.0.catch_up(edit.agent, &mut session, Some(edit.before.clone()));
            timeout_at(halfway, caught_up).await.ok()?;
        }
        // Catching up may have changed or closed them.
        let current =
            session.open_files().filter(|it| bystanders.iter().any(|b| b.path == it.path));
        files.extend(current.map(|source| (Some(source.clone()), Some(source.clone()))));

        files.iter().filter_map(|(old, _)| old.as_ref()).for_each(|old| session.show(old));
        let mut known = Vec::new();
        for (old, _) in &files {
            known.push(match old {
                Some(old) => errors(&mut session, old, halfway).await,
                None => Some(Vec::new()),
            });
        }

        let changes = edit.changes.iter().map(|it| (edit.agent.resolve(&it.path), it.kind));
        session.announce(&changes.collect::<Vec<_>>());
        // Backwards, so that the edited files are the most recently used.
        for sides in files.iter().rev() {
            match sides {
                (_, Some(new)) => session.show(new),
                (Some(old), None) => session.close(&old.path),
                (None, None) => {}
            }
        }
        session.seen = Some(edit.after.clone());

        let mut lines = Vec::new();
        for ((old, new), known) in files.iter().zip(known) {
            let Some((new, known)) = new.as_ref().zip(known) else { continue };
            let Some(now) = errors(&mut session, new, deadline).await else { break };
            let added = added(old.as_ref().unwrap_or(new), known, new, now);
            lines.extend(added.iter().map(|it| render::diagnostic(edit.agent.cwd(), new, it)));
        }
        let total = lines.len();
        let list = render::list(lines.into_iter().take(MAX_ERRORS), total);
        (total > 0).then(|| format!("\nNew errors, from {}:\n{list}", server.client.name))
    }
}

impl Edit<'_> {
    /// `None` if there are none, too many, or some that cannot be shown. The server is then told of
    /// the edit before the next question.
    fn files_of(&self, server: &Server) -> Option<Vec<Sides>> {
        let is_served = |change: &&Change| server.client.spec.language(&change.path).is_some();
        let changes: Vec<_> = self.changes.iter().filter(is_served).collect();
        if changes.is_empty() || changes.len() > MAX_FILES {
            return None;
        }
        let sides = |change: &Change| {
            let side = |snapshot, absent| {
                if change.kind == absent {
                    return Some(None);
                }
                let bytes = self.snapshots.read(snapshot, &change.path).ok()??;
                Source::new(self.agent.resolve(&change.path), &bytes).map(Some)
            };
            side(&self.before, ChangeKind::Added).zip(side(&self.after, ChangeKind::Deleted))
        };
        changes.into_iter().map(sides).collect()
    }
}

async fn errors(session: &mut Session, source: &Source, by: Instant) -> Option<Vec<Diagnostic>> {
    let client = session.client.clone();
    timeout_at(by, client.until(Heard::is_idle)).await.ok()?.ok()?;
    let mut found = timeout_at(by, session.diagnose(source)).await.ok()?.ok()?;
    found.retain(Diagnostic::is_error);
    found.sort_by_key(|error| error.range.start);
    Some(found)
}

/// Lines move, so an error is known by its message: first on a line with the same text, so that
/// the new one of two alike is the one that is left, and then anywhere.
fn added(
    old: &Source,
    mut known: Vec<Diagnostic>,
    new: &Source,
    mut now: Vec<Diagnostic>,
) -> Vec<Diagnostic> {
    let (old, new): (Vec<_>, Vec<_>) = (old.text.lines().collect(), new.text.lines().collect());
    for on_same_line in [true, false] {
        now.retain(|error| {
            let is_same = |other: &Diagnostic| {
                let line = |text: &'_ [&str], it: &Diagnostic| {
                    text.get(it.range.start.line).map(|line| line.trim().to_owned())
                };
                other.message == error.message
                    && (!on_same_line || line(&old, other) == line(&new, error))
            };
            known.iter().position(is_same).map(|index| known.swap_remove(index)).is_none()
        });
    }
    now
}
