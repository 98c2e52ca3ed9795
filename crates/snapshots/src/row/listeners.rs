//! What the row does around a call, before a step and at the end of a session.

use std::time::Duration;

use kernel::event::Position;
use kernel::message::UserMessage;
use kernel::points::{AroundExecute, NextExecute, PreStep, SessionEnd, StepDecision};
use kernel::{Agent, Effect, Fault, Output, Plugin, Result, ToolContext, async_trait};

use super::site::blocking;
use super::{Recent, Recorder, SnapshotsPlugin, author};

const HEARTBEAT: Duration = Duration::from_secs(2);
const REMEMBERED_CALLS: usize = 16;

#[async_trait]
impl AroundExecute for Recorder {
    async fn execute(&self, cx: &ToolContext, next: NextExecute<'_>) -> Result<Output> {
        let ToolContext { agent, call, .. } = cx;
        if !call.effect.is_external() {
            return next.run(cx).await;
        }
        let site = match self.known_site(agent) {
            Some(site) => site,
            None => self.current_site(agent).await?,
        };
        let author = author(agent, &call.name);
        let written = if let Effect::Write { path } = &call.effect {
            Some(agent.resolve(path))
        } else {
            None
        };
        let is_file_tool = written.is_some();
        let begun = site.clone().begin(author, written.map(|path| self.in_folder(agent, path)));
        let mut open = begun.await.map_err(|fault| {
            agent.kernel().notice(&format!(
                "A call was not run, because it could not have been undone: {fault}."
            ));
            Fault {
                message: format!("nothing was run, because it could not have been undone: {fault}"),
                ..fault
            }
        })?;

        let mut body = next.run(cx);
        let output = loop {
            match tokio::time::timeout(HEARTBEAT, &mut body).await {
                Ok(output) => break output,
                Err(_) => open.presence.beat(),
            }
        };
        if output.as_ref().is_ok_and(|output| output.was_denied)
            && let Some(running) = open.running.take()
        {
            return site.off_thread(move |it| it.disown(&running)).await.and(output);
        }
        // A mirror has what a file tool wrote without asking.
        if !is_file_tool && let Err(fault) = self.current_site(agent).await {
            agent.kernel().notice(&format!("The snapshot after a call failed: {fault}."));
        }
        if let Some((before, after)) = site.snapshot(move |_| Ok(open.end())).await? {
            let recent = agent.local::<Recent>();
            let mut recent = recent.0.lock();
            recent.truncate(REMEMBERED_CALLS);
            recent.push_front((call.id.clone(), before, after));
        }
        output
    }
}

#[async_trait]
impl PreStep for Recorder {
    async fn decide(&self, agent: &Agent, _: &[UserMessage]) -> Result<StepDecision> {
        let Position { turn, step } = agent.position();
        let news = if turn > 1
            && step == 0
            && let Some(site) = self.recorded_site(agent)
        {
            let session = agent.id().to_owned();
            site.off_thread(move |it| it.locked(|it| Ok(it.news(&session)))).await?
        } else {
            // An undo in the middle of a turn is learnt of with the next snapshot.
            let site = self.sites.lock().get(agent.cwd()).cloned();
            site.and_then(|site| site.workspace.try_lock()?.as_ref()?.news(agent.id()))
        };
        Ok(news
            .map_or(StepDecision::Enter, |news| agent.keep_informed(SnapshotsPlugin::NAME, &news)))
    }
}

/// A worktree's watch ends with its agent, and its store with the worktree.
#[async_trait]
impl SessionEnd for Recorder {
    async fn ending(&self, agent: &Agent) -> Result<()> {
        let is_there = |other: &Agent| other.cwd() == agent.cwd();
        let is_done_with = if services::is_in_worktree(agent) {
            !agent.parent().is_some_and(is_there)
        } else {
            // Such as one that only stood in a directory, for worktrees to be made of it.
            !agent.is_stored() && !agent.kernel().agents().iter().any(is_there)
        };
        // A mirror goes with the last agent, and its watch with it.
        let loses_mirror = self.folders.lock().get(agent.cwd()).is_some_and(|it| it != agent.cwd())
            && !agent.kernel().agents().iter().any(is_there);
        if !is_done_with && !loses_mirror {
            return Ok(());
        }
        let mirror = self.folders.lock().remove(agent.cwd());
        let folders = mirror.iter().map(|it| &**it).chain([agent.cwd()]);
        let sites: Vec<_> = folders.filter_map(|it| self.sites.lock().remove(it)).collect();
        let is_gone = agent.cwd().try_exists().is_ok_and(|exists| !exists);
        blocking(move || {
            for site in sites {
                site.workspace.lock().take();
                if is_gone {
                    let _ = std::fs::remove_dir_all(&site.folder);
                }
            }
            Ok(())
        })
        .await
    }
}
