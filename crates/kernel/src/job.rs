//! Work that outlasts the call that started it.
//!
//! A job belongs to the plugin that started it and, if it has an owner, to that agent. It is
//! cancelled and awaited when either goes.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::listener::contain;
use crate::message::UserMessage;
use crate::{Agent, CancellationToken, Context, Fault, Kernel, Result};

const MAX_LIVE_PER_AGENT: usize = 10;
const MAX_FINISHED: usize = 100;

/// How long a cancelled job gets to wind down before it is dropped.
const CANCEL_GRACE: Duration = Duration::from_secs(4);

pub struct JobSpec {
    /// The prefix of its id, such as `bash`.
    pub kind: &'static str,
    pub label: String,
    /// The agent that sees it, and is told when it ends.
    pub owner: Option<Agent>,
}

/// A handle that is free to clone.
#[derive(Clone)]
pub struct Job(Arc<Inner>);

struct Inner {
    id: String,
    spec: JobSpec,
    row: Arc<str>,
    cancel: CancellationToken,
    end: watch::Sender<Option<JobEnd>>,
    unread: Mutex<Unread>,
}

#[derive(Default)]
struct Unread {
    bytes: VecDeque<u8>,
    dropped: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JobStatus {
    Running,
    Stopping,
    Completed,
    Killed,
    Failed,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct JobEnd {
    pub status: JobStatus,
    /// Such as `exit code: 0`.
    pub detail: Option<String>,
}

impl fmt::Display for JobStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Running => "running",
            Self::Stopping => "stopping",
            Self::Completed => "completed",
            Self::Killed => "killed",
            Self::Failed => "failed",
        })
    }
}

impl Job {
    pub const MAX_UNREAD_BYTES: usize = 48_000;

    pub fn id(&self) -> &str {
        &self.0.id
    }

    pub fn spec(&self) -> &JobSpec {
        &self.0.spec
    }

    /// Cancel it to ask the job to stop.
    pub fn cancellation(&self) -> &CancellationToken {
        &self.0.cancel
    }

    pub fn status(&self) -> JobStatus {
        match &*self.0.end.borrow() {
            Some(end) => end.status,
            None if self.0.cancel.is_cancelled() => JobStatus::Stopping,
            None => JobStatus::Running,
        }
    }

    /// The status with its detail: `completed, exit code: 0`.
    pub fn summary(&self) -> String {
        let detail = self.0.end.borrow().as_ref().and_then(|end| end.detail.clone());
        detail.map_or_else(
            || self.status().to_string(),
            |detail| format!("{}, {detail}", self.status()),
        )
    }

    pub fn is_live(&self) -> bool {
        self.0.end.borrow().is_none()
    }

    pub async fn finished(&self) {
        // The sender lives as long as `self`, so the wait cannot fail.
        let _ = self.0.end.subscribe().wait_for(Option::is_some).await;
    }

    /// Adds output. Only the newest of what is unread is kept.
    pub fn write(&self, bytes: &[u8]) {
        let mut unread = self.0.unread.lock();
        let (skipped, kept) = bytes.split_at(bytes.len().saturating_sub(Self::MAX_UNREAD_BYTES));
        let excess = (unread.bytes.len() + kept.len()).saturating_sub(Self::MAX_UNREAD_BYTES);
        unread.bytes.drain(..excess);
        unread.bytes.extend(kept);
        unread.dropped += skipped.len() + excess;
    }

    /// The output since the last call, and how many bytes before it were not kept.
    pub fn take_output(&self) -> (String, usize) {
        let is_live = self.is_live();
        let mut unread = self.0.unread.lock();
        let bytes = unread.bytes.make_contiguous();
        // The rest of a character may still be on its way.
        let unfinished =
            bytes.utf8_chunks().last().filter(|_| is_live).map_or(0, |last| last.invalid().len());
        let whole = bytes.len() - unfinished;
        let text = String::from_utf8_lossy(&bytes[..whole]).into_owned();
        unread.bytes.drain(..whole);
        (text, std::mem::take(&mut unread.dropped))
    }

    pub(crate) fn is_owned_by(&self, agent: &Agent) -> bool {
        self.spec().owner.as_ref().is_some_and(|owner| owner.id() == agent.id())
    }

    pub(crate) fn belongs_to_row(&self, row: &str) -> bool {
        *self.0.row == *row
    }

    async fn run(self, work: impl Future<Output = Result<JobEnd>>) {
        let abandoned = async {
            self.0.cancel.cancelled().await;
            tokio::time::sleep(CANCEL_GRACE).await;
        };
        let end = tokio::select! {
            end = contain(work) => end.unwrap_or_else(|fault| JobEnd { status: JobStatus::Failed, detail: Some(fault.message) }),
            () = abandoned => JobEnd { status: JobStatus::Killed, detail: None },
        };
        let is_expected = self.0.cancel.is_cancelled() || self.0.end.receiver_count() > 0;
        self.0.end.send_replace(Some(end));
        if !is_expected {
            self.tell_owner(&format!(
                "has ended [status: {}]. Its output is in job_output",
                self.summary()
            ));
        }
    }

    pub(crate) fn tell_owner(&self, news: &str) {
        if let Some(owner) = &self.spec().owner {
            // If the log has failed, the turn finds out at its own next write.
            let _ =
                owner.inject(UserMessage::news(&*self.0.row, format!("Job {} {news}.", self.id())));
        }
    }
}

impl Context {
    /// Starts `work`, which should end soon after the job's cancellation fires.
    pub fn start_job<F>(&self, spec: JobSpec, work: impl FnOnce(Job) -> F) -> Result<Job>
    where
        F: Future<Output = Result<JobEnd>> + Send + 'static,
    {
        if let Some(owner) = &spec.owner {
            owner.check_room_for_job()?;
        }
        let job = Job(Arc::new(Inner {
            id: format!("{}-{:016x}", spec.kind, fastrand::u64(..)),
            spec,
            row: self.id().into(),
            cancel: CancellationToken::new(),
            end: watch::Sender::new(None),
            unread: Mutex::default(),
        }));
        tokio::spawn(job.clone().run(work(job.clone())));
        let mut jobs = self.kernel().0.jobs.lock();
        let mut excess =
            jobs.iter().filter(|job| !job.is_live()).count().saturating_sub(MAX_FINISHED);
        jobs.retain(|job| {
            let expires = excess > 0 && !job.is_live();
            excess -= usize::from(expires);
            !expires
        });
        jobs.push(job.clone());
        Ok(job)
    }
}

impl Agent {
    /// This agent's jobs, live and lately finished, oldest first.
    pub fn jobs(&self) -> Vec<Job> {
        self.kernel().0.jobs.lock().iter().filter(|job| job.is_owned_by(self)).cloned().collect()
    }

    /// Fails if one more job would be too many.
    pub fn check_room_for_job(&self) -> Result<()> {
        if self.jobs().iter().filter(|job| job.is_live()).count() < MAX_LIVE_PER_AGENT {
            return Ok(());
        }
        Err(Fault::new("TOO_MANY_JOBS", format!("{MAX_LIVE_PER_AGENT} jobs are running already"))
            .hint("Wait for one with job_output, or stop one with job_kill."))
    }
}

impl Kernel {
    /// Cancels, awaits and forgets the chosen jobs. Returns those that were still live.
    pub(crate) async fn end_jobs(&self, chosen: impl Fn(&Job) -> bool) -> Vec<Job> {
        let mut ending: Vec<Job> = self.0.jobs.lock().extract_if(.., |job| chosen(job)).collect();
        ending.retain(Job::is_live);
        ending.iter().for_each(|job| job.cancellation().cancel());
        for job in &ending {
            job.finished().await;
        }
        ending
    }
}
