//! Words that pass from one agent to another through a model's tools.

use kernel::Agent;

/// Register one with `ctx.register::<dyn HandoverWatch>(…)`. It must not block.
pub trait HandoverWatch: Send + Sync {
    fn passed(&self, handover: &Handover<'_>);
}

pub struct Handover<'a> {
    /// The sender's id. It may have settled.
    pub from: &'a str,
    pub to: &'a Agent,
    pub form: HandoverForm,
    pub text: &'a str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HandoverForm {
    Prompt,
    /// A prompt, with all that the sender has heard and said.
    Fork,
    Message,
    Report,
}

impl Handover<'_> {
    pub fn announce(self) {
        self.to.kernel().all::<dyn HandoverWatch>().iter().for_each(|watch| watch.passed(&self));
    }
}
