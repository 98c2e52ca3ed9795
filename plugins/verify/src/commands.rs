//! `/verify` and `/accept`.

use std::sync::Arc;

use kernel::{Agent, Command, Result, async_trait};

use crate::Verifier;
use crate::case::Case;
use crate::exam::Urge;

pub(crate) struct VerifyNow(pub(crate) Arc<Verifier>);

#[async_trait]
impl Command for VerifyNow {
    fn name(&self) -> &str {
        "verify"
    }

    fn description(&self) -> &str {
        "Run the checks now."
    }

    async fn run(&self, agent: &Agent, _: &str) -> Result<String> {
        let receipt = self.0.examine(agent, Urge::Always).await?;
        agent.emit(&receipt)?;
        Ok(format!("{}: {}", receipt.verdict, receipt.reason))
    }
}

pub(crate) struct Accept;

#[async_trait]
impl Command for Accept {
    fn name(&self) -> &str {
        "accept"
    }

    fn description(&self) -> &str {
        "Accept the files as they are, which closes all findings."
    }

    async fn run(&self, agent: &Agent, _: &str) -> Result<String> {
        Case::accept(agent)
            .map(|()| "Accepted. The next turn is compared with the files as they are now.".into())
    }
}
