//! All that a command's job has printed since the model last looked, for log admission. The job
//! itself keeps only the newest of it.

use std::collections::HashMap;
use std::sync::Arc;

use kernel::{Agent, Job, ToolContext};
use parking_lot::Mutex;
use services::{Capture, Spill};

#[derive(Default)]
struct ByJob(Mutex<HashMap<String, Arc<Unread>>>);

pub(crate) struct Unread {
    spill: Arc<dyn Spill>,
    capture: Mutex<Option<Capture>>,
}

impl Unread {
    pub(crate) fn follow(agent: &Agent, job: &Job, unread: Arc<Self>) {
        let (known, by_job) = (agent.jobs(), agent.local::<ByJob>());
        let mut by_job = by_job.0.lock();
        by_job.retain(|id, _| known.iter().any(|job| job.id() == id));
        by_job.insert(job.id().into(), unread);
    }

    pub(crate) fn new(spill: Arc<dyn Spill>) -> Arc<Self> {
        Arc::new(Self { spill, capture: Mutex::default() })
    }

    pub(crate) fn write(&self, bytes: &[u8]) {
        let new = || Capture::new(self.spill.clone(), Job::MAX_UNREAD_BYTES).sifting();
        self.capture.lock().get_or_insert_with(new).write(bytes);
    }

    /// Takes the unread output, and returns what stands for it if it is a long log.
    pub(crate) async fn admit(cx: &ToolContext, job: &Job) -> Option<String> {
        let unread = cx.agent.local::<ByJob>().0.lock().get(job.id())?.clone();
        let mut capture = unread.capture.lock().take()?;
        let has_failed = !job.is_live() && !job.summary().ends_with("exit code: 0");
        let [text] = services::admit(cx, Some(&job.spec().label), has_failed, [&mut capture]).await;
        text
    }
}
