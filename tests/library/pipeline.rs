use std::sync::Arc;
use std::time::Duration;

use kernel::message::Part;
use kernel::points::{
    Approver, AroundExecute, Decision, Guard, NextExecute, OnResult, PostExecute, PreExecute,
    Review,
};
use kernel::{
    Agent, Approval, ApprovalOutcome, Fault, Output, Result, Terms, ToolContext, TurnEnding,
    async_trait,
};
use serde_json::json;
use testkit::{Reply, assert_contains};

use super::{Bench, Trace, ask, probe, row};

#[derive(Clone, Copy)]
enum Gate {
    Allow,
    Ask,
    Deny,
    Fail,
    Panic,
    Hang,
}

#[async_trait]
impl PreExecute for Gate {
    async fn decide(&self, _: &ToolContext) -> Result<Decision> {
        match self {
            Self::Allow => Ok(Decision::Allow),
            Self::Ask => Ok(Decision::Ask(Fault::new("RISKY", "it is risky"))),
            Self::Deny => Ok(Decision::Deny(Fault::new("NO", "the gate says no"))),
            Self::Fail => Err(Fault::new("BROKEN", "the gate is broken")),
            Self::Panic => panic!("the gate panicked"),
            Self::Hang => std::future::pending().await,
        }
    }
}

/// Listens everywhere, and agrees to everything.
struct Witness(Trace);

#[async_trait]
impl Approver for Witness {
    async fn answer(&self, _: &Agent, approval: &Approval) -> Result<Option<ApprovalOutcome>> {
        self.0.push(format!("asked: {}", approval.concern));
        Ok(Some(ApprovalOutcome::AllowedOnce))
    }
}

#[async_trait]
impl AroundExecute for Witness {
    async fn execute(&self, cx: &ToolContext, next: NextExecute<'_>) -> Result<Output> {
        self.0.push("around");
        next.run(cx).await
    }
}

#[async_trait]
impl PostExecute for Witness {
    async fn review(&self, _: &ToolContext, output: &mut Output) -> Result<Review> {
        output.content.push(Part::Text("reviewed".into()));
        Ok(Review::Accept)
    }
}

#[async_trait]
impl OnResult for Witness {
    async fn observe(&self, _: &ToolContext, output: &Output) -> Result<()> {
        self.0.push(format!("result: {}", output.to_json()));
        Ok(())
    }
}

struct Wall;

impl Guard for Wall {
    fn check(&self, _: &ToolContext) -> Result<()> {
        Err(Fault::new("WALL", "the guard says no"))
    }
}

#[async_trait]
impl PostExecute for Wall {
    async fn review(&self, _: &ToolContext, _: &mut Output) -> Result<Review> {
        Ok(Review::Block("not for your eyes".into()))
    }
}

async fn one_call(gates: &[Gate]) -> Bench {
    let bench = Bench::new([probe("x"), Reply::text("Done.")]).await;
    let terms = Terms { deadline: Some(Duration::from_millis(10)), ..Terms::SAFETY };
    gates.iter().for_each(|gate| bench.ctx().on_terms::<dyn PreExecute>(terms, Arc::new(*gate)));
    bench
}

async fn result_of(bench: &Bench) -> String {
    assert_eq!(bench.run().await, TurnEnding::Completed);
    bench.model.request(1).last_tool_result()
}

#[tokio::test]
async fn an_approved_call_passes_every_point_in_order() {
    let bench = one_call(&[Gate::Ask, Gate::Allow]).await;
    let witness = Arc::new(Witness(bench.trace.clone()));
    bench.ctx().on::<dyn OnResult>(witness.clone());
    bench.ctx().on::<dyn PostExecute>(witness.clone());
    bench.ctx().on::<dyn AroundExecute>(witness.clone());
    bench.ctx().on::<dyn Approver>(witness);

    assert_contains!(result_of(&bench).await, "reviewed");

    assert_eq!(
        bench.trace.take(),
        ["asked: it is risky", "around", "x starts", "x ends", r#"result: "x\nreviewed""#]
    );
    assert_eq!(bench.project.events("approval/decided")[0]["outcome"], "allowed-once");
}

#[tokio::test]
async fn a_denial_wins_in_any_order_and_nobody_is_asked() {
    for gates in [[Gate::Deny, Gate::Ask, Gate::Allow], [Gate::Allow, Gate::Ask, Gate::Deny]] {
        let bench = one_call(&gates).await;
        bench.ctx().on::<dyn Approver>(Arc::new(Witness(bench.trace.clone())));

        assert_eq!(result_of(&bench).await, "Error: the gate says no");
        assert_eq!(bench.trace.take(), [""; 0]);
    }
}

#[tokio::test]
async fn no_approval_lifts_a_guard() {
    let bench = one_call(&[Gate::Ask]).await;
    bench.ctx().on::<dyn Approver>(Arc::new(Witness(bench.trace.clone())));
    bench.ctx().on::<dyn Guard>(Arc::new(Wall));

    assert_eq!(result_of(&bench).await, "Error: the guard says no");
    assert_eq!(bench.trace.take(), [""; 0]);
}

#[tokio::test]
async fn a_safety_listener_that_breaks_means_ask() {
    for (gate, cause) in
        [(Gate::Fail, "is broken"), (Gate::Panic, "panicked"), (Gate::Hang, "no answer")]
    {
        let bench = one_call(&[gate]).await;

        let result = result_of(&bench).await;

        assert_contains!(result, cause);
        assert_contains!(result, "Nobody is here to approve it.");
        assert_eq!(bench.trace.take(), [""; 0]);
    }
}

#[tokio::test]
async fn an_advisory_listener_that_breaks_is_skipped_and_counted() {
    let bench = one_call(&[]).await;
    bench.ctx().on_terms::<dyn PreExecute>(Terms::ADVISORY, Arc::new(Gate::Fail));

    assert_eq!(result_of(&bench).await, "x");

    let tally = bench.host.kernel().all::<dyn PreExecute>()[0].tally();
    assert_eq!((tally.calls, tally.failures), (1, 1));
}

#[tokio::test]
async fn a_blocked_result_stays_blocked_whatever_follows() {
    let bench = one_call(&[]).await;
    bench.ctx().on::<dyn PostExecute>(Arc::new(Wall));
    bench.ctx().on::<dyn PostExecute>(Arc::new(Witness(bench.trace.clone())));

    assert_eq!(result_of(&bench).await, "Error: not for your eyes");
}

#[tokio::test]
async fn reads_overlap_other_calls_do_not_and_results_keep_their_order() {
    let words = ["read-slow", "read-fast", "write", "read-last"];
    let calls = words.map(|word| ("probe", json!({"word": word})));
    let bench = Bench::new([Reply::calls(calls), Reply::text("Done.")]).await;

    bench.run().await;

    assert_eq!(
        bench.trace.take().join(", "),
        "read-slow starts, read-fast starts, read-fast ends, read-slow ends, \
         write starts, write ends, read-last starts, read-last ends"
    );
    assert_eq!(bench.model.request(1).tool_results(), words);
}

#[tokio::test]
async fn a_tool_that_panics_fails_only_its_call() {
    let bench = Bench::new([probe("panic"), Reply::text("Done.")]).await;

    assert_contains!(result_of(&bench).await, "the probe broke");
}

#[tokio::test]
async fn a_late_tool_is_announced_and_a_removed_one_refuses() {
    let todo =
        || Reply::call("more_tools", json!({"name": "todo_write", "arguments": {"todos": []}}));
    let done = || Reply::text("Done.");
    let bench = Bench::new([done(), todo(), done(), todo(), done()]).await;
    let tools = || row("tools", json!({"declare": ["probe", "todo_write"]}));
    bench.load([tools()]).await.unwrap();
    let agent = bench.agent().await;
    ask(&agent, "One.").await;

    bench.load([tools(), row("tool-todo", json!({}))]).await.unwrap();
    ask(&agent, "Two.").await;
    bench.load([tools()]).await.unwrap();
    ask(&agent, "Three.").await;

    let announced = bench.model.request(2);
    assert_eq!(announced.tool_names(), ["more_tools", "probe"]);
    assert_eq!(
        announced.user_texts(),
        ["One.", "Two.", "Also available, through more_tools: todo_write."]
    );
    assert_contains!(announced.last_tool_result(), "Updated todo list");
    assert_contains!(bench.model.request(4).last_tool_result(), r#"unknown tool "todo_write""#);
}

#[tokio::test]
async fn a_call_through_more_tools_meets_the_same_guards() {
    struct NoProbes;
    impl Guard for NoProbes {
        fn check(&self, cx: &ToolContext) -> Result<()> {
            if cx.call.name == "probe" { Wall.check(cx) } else { Ok(()) }
        }
    }
    let call = Reply::call("more_tools", json!({"name": "probe", "arguments": {"word": "x"}}));
    let bench = Bench::new([call, Reply::text("Done.")]).await;
    bench.load([row("tools", json!({}))]).await.unwrap();
    bench.ctx().on::<dyn Guard>(Arc::new(NoProbes));

    assert_eq!(result_of(&bench).await, "Error: the guard says no");
}
