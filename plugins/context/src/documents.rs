//! Reading the text files that are put before the model unasked.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernel::world::{Mode, Policy, WorldError};
use kernel::{Agent, Context, Result, World, need};
use parking_lot::Mutex;
use services::{Launch, Sandbox};

pub(crate) const NEEDS: &[&str] = &[need::<dyn World>(), need::<dyn Sandbox>(), need::<Launch>()];

/// A folder of bad files is not worth a line for each.
const MAX_COMPLAINTS: usize = 20;

pub(crate) struct Documents {
    pub(crate) world: Arc<dyn World>,
    pub(crate) launch: Arc<Launch>,
    sandbox: Arc<dyn Sandbox>,
    complaints: Mutex<HashSet<String>>,
}

pub(crate) struct Document {
    /// With links resolved.
    pub(crate) path: PathBuf,
    /// Without a byte-order mark, and with plain line endings.
    pub(crate) text: String,
    pub(crate) is_whole: bool,
}

impl Documents {
    pub(crate) fn new(ctx: &Context) -> Result<Self> {
        let (world, launch, sandbox) =
            (services::HostWorld::of(ctx.kernel())?, ctx.service()?, ctx.service()?);
        Ok(Self { world, launch, sandbox, complaints: Mutex::default() })
    }

    /// Hidden paths stay hidden, whatever the agent's own tools have been granted.
    pub(crate) fn policy(&self, agent: &Agent) -> Policy {
        Policy { mode: Mode::ReadOnly, readable: Vec::new(), ..self.sandbox.policy(agent) }
    }

    pub(crate) async fn read(
        &self,
        policy: &Policy,
        path: &Path,
        limit: u64,
    ) -> Result<Document, WorldError> {
        let content = self.world.read(policy, path, 0, limit).await?;
        Ok(Document { text: decode(&content.bytes), path: content.path, is_whole: content.at_end })
    }

    /// Tells the person, once.
    pub(crate) fn complain(&self, agent: &Agent, complaint: String) {
        let mut made = self.complaints.lock();
        if made.len() > MAX_COMPLAINTS || !made.insert(complaint.clone()) {
            return;
        }
        let more = "More instruction or skill files have problems, and are not named.";
        agent.kernel().notice(if made.len() > MAX_COMPLAINTS { more } else { &complaint });
    }
}

/// UTF-8, or UTF-16 with a byte-order mark.
pub(crate) fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n")
}
