//! What only an embedding program or an attended front can do: commands, children and approvals.

use std::sync::Arc;

use kernel::message::UserMessage;
use kernel::points::Approver;
use kernel::{Agent, Approval, ApprovalOutcome, Result, TurnEnding, async_trait};
use serde_json::json;
use services::{Skill, SkillSelector, SkillSource};
use testkit::{Reply, assert_contains};

use super::{Bench, ask, probe, row};
use crate::done;

async fn bench_with(rows: &[&str], replies: impl IntoIterator<Item = Reply>) -> Bench {
    let bench = Bench::new(replies).await;
    bench.load(rows.iter().map(|name| row(name, json!({})))).await.unwrap();
    bench
}

#[tokio::test]
async fn the_compact_command_shrinks_an_idle_session_and_starts_no_turn() {
    let essay = || Reply::text("many words ".repeat(1000));
    let replies = [essay(), essay(), done(), Reply::text("Done: two essays.")];
    let bench = bench_with(&["spill-local", "compaction-basic"], replies).await;
    let agent = bench.agent().await;
    let compact = || bench.host.kernel().run_command(&agent, "compact", "");
    for task in ["One.", "Two.", "Three."] {
        ask(&agent, task).await;
    }

    assert_contains!(compact().await.unwrap(), "Compacted from");
    assert_contains!(compact().await.unwrap(), "too little");
    assert!(!agent.is_running() && bench.model.request_count() == 4);
}

struct Reviewer;

#[async_trait]
impl Approver for Reviewer {
    async fn answer(&self, _: &Agent, approval: &Approval) -> Result<Option<ApprovalOutcome>> {
        Ok(Some(match approval.subject.contains("with tests") {
            true => ApprovalOutcome::AllowedOnce,
            false => ApprovalOutcome::Rejected("add tests".into()),
        }))
    }
}

#[tokio::test]
async fn plan_mode_binds_children_and_unknown_tools_until_a_person_approves() {
    let propose = |plan| Reply::call("exit_plan_mode", json!({"plan": plan}));
    let of_child = [probe("child"), propose("with tests"), done()];
    let of_parent = [propose("bare"), probe("early"), propose("with tests"), probe("late"), done()];
    let bench = bench_with(&["plan-mode"], of_child.into_iter().chain(of_parent)).await;
    bench.ctx().on::<dyn Approver>(Arc::new(Reviewer));
    let parent = bench.agent().await;
    let child = bench.open(None, Some(&parent)).await;

    bench.host.kernel().run_command(&parent, "plan", "").await.unwrap();
    assert_eq!(ask(&child, "Help.").await, TurnEnding::Completed);
    assert_eq!(ask(&parent, "Plan.").await, TurnEnding::Completed);

    assert_eq!(bench.trace.take(), ["late starts", "late ends"]);
    assert_contains!(bench.model.request(4).last_tool_result(), "not approved: add tests");
}

struct BuiltIn;

#[async_trait]
impl SkillSource for BuiltIn {
    async fn skills(&self, _: &Agent) -> Result<Vec<Skill>> {
        let skill = |name: &str| Skill {
            name: name.into(),
            description: "Built in".into(),
            path: None,
            for_model: true,
            for_user: true,
            triggers: serde_json::Value::Null,
        };
        Ok(vec![skill("bake"), skill("brew")])
    }

    async fn body(&self, _: &Agent, skill: &Skill) -> Result<String> {
        Ok(format!("How to {}", skill.name))
    }
}

#[async_trait]
impl SkillSelector for BuiltIn {
    async fn select(&self, _: &Agent, said: &[UserMessage], shown: &mut Vec<&Skill>) -> Result<()> {
        shown.retain(|skill| said.iter().any(|message| message.text().contains(&skill.name)));
        Ok(())
    }
}

#[tokio::test]
async fn a_plugin_contributes_and_selects_skills_and_the_unlisted_still_load() {
    let replies = [Reply::call("skill", json!({"name": "brew"})), done()];
    let bench = bench_with(&["spill-local", "skill", "tool-skill"], replies).await;
    bench.ctx().register::<dyn SkillSource>(Arc::new(BuiltIn));
    bench.ctx().register::<dyn SkillSelector>(Arc::new(BuiltIn));

    ask(&bench.agent().await, "Please bake.").await;

    assert_contains!(
        bench.model.request(0).user_texts()[1],
        "Built in\n</available_skills>\n1 more"
    );
    assert_contains!(bench.model.request(1).last_tool_result(), "How to brew");
}
