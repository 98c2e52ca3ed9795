//! Answers that the user gave in advance. Any other question passes on to a person, if there is one.

use std::sync::Arc;

use kernel::points::Approver;
use kernel::{Agent, Approval, ApprovalOutcome, Context, Plugin, Result, async_trait};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) struct ApprovalPlugin;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    #[schemars(extend("x-project" = {"only": "never"}))]
    policy: Policy,
    /// Commands that are approved without asking. `*` stands for any text within one command.
    allow: Vec<String>,
}

#[derive(Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Policy {
    /// Ask a person, if there is one.
    #[default]
    Ask,
    /// Refuse without asking.
    Never,
}

impl Plugin for ApprovalPlugin {
    const NAME: &str = "approval";
    type Config = Config;

    async fn apply(&self, ctx: &Context, config: Config) -> Result<()> {
        ctx.on::<dyn Approver>(Arc::new(config));
        Ok(())
    }
}

#[async_trait]
impl Approver for Config {
    async fn answer(&self, _: &Agent, approval: &Approval) -> Result<Option<ApprovalOutcome>> {
        // Nobody can agree in advance to a plan that they have not seen.
        if approval.concern.code == crate::plan::REVIEW {
            return Ok((self.policy == Policy::Never).then_some(ApprovalOutcome::Unavailable));
        }
        if self.allow.iter().any(|pattern| covers(pattern.trim(), approval.subject.trim())) {
            return Ok(Some(ApprovalOutcome::AllowedOnce));
        }
        let refusal = || ApprovalOutcome::Rejected("the approval policy is `never`.".into());
        Ok((self.policy == Policy::Never).then(refusal))
    }
}

/// A `*` matches nothing that could start, substitute or redirect another command, so an allowed
/// prefix cannot carry a second one.
fn covers(pattern: &str, subject: &str) -> bool {
    let is_inert = |text: &str| !text.contains([';', '&', '|', '`', '$', '(', ')', '<', '>', '\n']);
    // `\*` is a star itself. No command can hold the NUL that stands in for it.
    let (pattern, subject) = (pattern.replace(r"\*", "\0"), subject.replace('*', "\0"));
    let mut literals = pattern.split('*');
    let Some(mut rest) = literals.next().and_then(|first| subject.strip_prefix(first)) else {
        return false;
    };
    let Some(last) = literals.next_back() else { return rest.is_empty() };
    for literal in literals {
        match rest.split_once(literal) {
            Some((skipped, after)) if is_inert(skipped) => rest = after,
            _ => return false,
        }
    }
    rest.strip_suffix(last).is_some_and(is_inert)
}
