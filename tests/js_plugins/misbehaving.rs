use testkit::{FakeModel, assert_contains};

use super::{ROW, call, tool, with_plugin};
use crate::{bash, done, results_of};

#[test]
fn a_tool_that_spins_recurses_leaks_or_never_settles_fails_alone() {
    let project = with_plugin(
        &[
            tool("spin", "() => { for (;;); }"),
            tool("recurse", "function again() { return again() + 1 }"),
            tool("leak", "() => { const all = []; for (;;) all.push(new Uint8Array(1e6)) }"),
            tool("hang", "() => new Promise(() => {})"),
            tool("sleep", "() => new Promise((resolve) => setTimeout(resolve, 1e9)), timeoutMs: 5"),
            tool(
                "nest",
                "async (_, { agent }) => (await ctx.tools.execute({ name: 'nest', agent })).text",
            ),
            tool("fine", "() => 'fine'"),
        ]
        .concat(),
    );
    let names = ["spin", "recurse", "leak", "hang", "sleep", "nest", "fine"];
    let wanted =
        ["computed for", "stack", "memory", "settle", "did not finish", "calls within", "fine"];
    for (result, wanted) in results_of(&project, names.map(call)).iter().zip(wanted) {
        assert_contains!(result, wanted);
    }
}

#[test]
fn a_failing_safety_listener_is_never_a_pass() {
    for (body, wanted) in [
        (
            "ctx.on('tools/pre-execute', () => { throw new Error('oops') })",
            "Nobody is here to approve",
        ),
        ("ctx.on('tools/pre-execute', () => ({ kind: 'denied' }))", "Nobody is here to approve"),
        ("ctx.tools.guard(() => { throw new Error('oops') })", "its guard failed"),
        ("ctx.tools.guard(() => true)", "its guard failed"),
    ] {
        let project = with_plugin(body);
        assert_contains!(results_of(&project, [bash("touch made")])[0], wanted);
        assert!(!project.path("made").exists(), "{body}");
    }
    let project = with_plugin("ctx.on('tools/post-execute', () => { throw new Error('oops') })");
    assert_contains!(results_of(&project, [bash("echo private")])[0], "withheld");
}

#[test]
fn other_failures_are_reported_and_the_run_goes_on() {
    let project = with_plugin(
        "for (const point of ['agent/session-start', 'agent/pre-step', 'tools/result', 'agent/turn-stopping'])
             ctx.on(point, () => { throw new Error(`no ${point}`) });
         ctx.systemPrompt.section({ text() { throw new Error('no section') } });
         setInterval(() => {}, 1);
         ctx.effect(() => () => { for (;;); });",
    );
    let run = project.run(&FakeModel::serve([bash("true"), done()]), &["go"]);
    for what in ["no agent/pre-step", "no tools/result", "no agent/turn-stopping", "no section"] {
        run.assert_exit(0).assert_stderr(what);
    }
}

#[test]
fn a_plugin_cannot_keep_a_run_going_for_ever() {
    let project = with_plugin("ctx.on('agent/turn-stopping', ({ agent }) => agent.steer('again'))");
    let model = FakeModel::respond(|_| done());
    project.run(&model, &["go"]).assert_exit(0);
    assert_eq!(model.request_count(), 9);

    let project =
        with_plugin("ctx.on('agent/turn-stopping', ({ agent }) => agent.followup('again'))");
    project.configure(&format!("{ROW}\n- {{ id: repeat-tool-reminder, disabled: true }}"));
    let model = FakeModel::respond(|_| done());
    project.run(&model, &["go"]).assert_exit(0).assert_stderr("messages that wake one agent");
    assert_eq!(model.request_count(), 101);
}
