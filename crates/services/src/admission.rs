//! Deciding what the model is shown of a long log.
//!
//! A tool that runs commands collects their output in a [`Capture::sifting`], and offers it to
//! [`admit`] before it renders. The tool adds the exit status itself, and its typed value keeps the
//! unfiltered text.

use kernel::{Service, ToolContext, async_trait};

use crate::Capture;

#[async_trait]
pub trait Admission: Send + Sync {
    /// Less output than this is never offered.
    fn least_bytes(&self) -> u64;

    /// For each stream, the text that stands for it, or `None` to show it as usual.
    async fn admit(&self, cx: &ToolContext, offer: Offer<'_>) -> Vec<Option<String>>;
}

impl Service for dyn Admission {
    const NAME: &str = "log-admission";
}

pub struct Offer<'a> {
    /// The shell line that printed it, if one did.
    pub command: Option<&'a str>,
    /// False while it still runs.
    pub has_failed: bool,
    pub streams: Vec<&'a mut Capture>,
}

/// The service, if it is on and the model will see this call's result.
pub fn admission(cx: &ToolContext) -> Option<std::sync::Arc<dyn Admission>> {
    crate::relay::is_shown(cx).then(|| cx.agent.kernel().service().ok())?
}

/// Like [`Admission::admit`]. With no service, or short output, every stream is shown as usual.
pub async fn admit<const N: usize>(
    cx: &ToolContext,
    command: Option<&str>,
    has_failed: bool,
    streams: [&mut Capture; N],
) -> [Option<String>; N] {
    let bytes: u64 = streams.iter().map(|stream| stream.total()).sum();
    let mut texts = match admission(cx).filter(|service| bytes >= service.least_bytes()) {
        Some(service) => {
            service.admit(cx, Offer { command, has_failed, streams: streams.into() }).await
        }
        None => Vec::new(),
    };
    std::array::from_fn(|at| texts.get_mut(at)?.take())
}
