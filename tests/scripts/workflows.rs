//! Workflows, from the command line and as a tool.

use serde_json::{Value, json};
use testkit::{FakeModel, Project, Reply, assert_contains, wait_until};

use super::BAD_SCRIPTS;
use crate::{bash, done, project, results_of};

const TASK: &str = "direct the crowd";
const TWO_STEPS: &str = "return [await agent('first job'), await agent('second job'), args]";

fn saved(script: &str) -> Project {
    project().with_files([("flow.js", script)])
}

fn workflow(script: &str) -> Value {
    json!({"script": script, "meta": {"name": "survey", "description": "A survey"}})
}

fn two_jobs(root: Vec<Reply>) -> FakeModel {
    FakeModel::cast([
        ("first job", vec![Reply::text("one")]),
        ("second job", vec![Reply::silence(), Reply::text("two")]),
        (TASK, root),
    ])
}

fn kill_in_second_job(project: &Project, model: &FakeModel, args: &[&str]) {
    let mut run = project.command(model).args(args).spawn().unwrap();
    wait_until("the second job has begun", || !model.requests_told("second job").is_empty());
    run.kill().and_then(|()| run.wait()).unwrap();
}

#[test]
fn a_saved_workflow_prints_only_what_it_returns() {
    let project = saved(
        "#!/usr/bin/env node
        /*
          Counts animals.
        */
        export const meta = { name: 'survey' };
        phase('Count'); log('on', args);
        const schema = { type: 'object', properties: { n: { type: 'number' } }, required: ['n'] };
        const counts = await pipeline(args, (it) => agent(`count ${it}`, { schema }), (got, it, at) => `${at} ${it} ${got.n}`);
        return [counts, await parallel([() => agent('fail now'), () => agent('say hi')])];",
    );
    let model = FakeModel::cast([
        ("count cats", vec![Reply::call("structured_output", json!({"n": 3}))]),
        ("count dogs", vec![Reply::error(400, "no")]),
        ("fail now", vec![Reply::error(400, "no")]),
        ("say hi", vec![Reply::text("hi")]),
    ]);

    let run = project.run(&model, &["workflow", "flow.js", "--args", r#"["cats","dogs"]"#]);

    assert_eq!(run.assert_exit(0).stdout, "[[\"0 cats 3\",null],[null,\"hi\"]]\n");
    let logged = |kind| json!(project.events(&format!("tool-workflow/{kind}"))).to_string();
    assert_contains!(logged("phase"), "Count");
    assert_contains!(logged("log"), "pipeline() item 1 threw TypeError");
    assert_contains!(logged("agent-start"), r#""label":"say hi","phase":"Count""#);
    assert_contains!(logged("agent-end"), r#""outcome":"failed""#);
    assert_contains!(logged("run-end"), r#""stopReason":"completed""#);
}

#[test]
fn a_killed_workflow_reruns_no_finished_agent_even_if_it_is_mended() {
    let (project, model) = (saved(TWO_STEPS), two_jobs(vec![]));
    kill_in_second_job(&project, &model, &["workflow", "flow.js", "--args", "7"]);
    project.write("flow.js", format!("{TWO_STEPS}.join(' ')"));

    let run = project.run(&model, &["workflow", "flow.js", "--continue"]);

    assert_eq!(run.assert_exit(0).stdout, "one two 7\n");
    assert_eq!(model.requests_told("first job").len(), 1);
}

#[test]
fn a_resumed_model_goes_on_by_name_and_a_finished_workflow_is_forgotten() {
    let again = || Reply::call("workflow", json!({"meta": {"name": "survey"}}));
    let start = Reply::call("workflow", workflow(TWO_STEPS));
    let (project, model) = (project(), two_jobs(vec![start, again(), again(), done()]));
    kill_in_second_job(&project, &model, &[TASK]);

    project.run(&model, &["--continue", "go on"]).assert_exit(0);

    let root = model.requests_told(TASK);
    assert!(root[1].was_told(r#"`workflow` with {"meta":{"name":"survey"}} goes on"#));
    assert_eq!(
        root[2].last_tool_result(),
        "workflow \"survey\" completed (2 agents).\nReturn value:\n[\n  \"one\",\n  \"two\",\n  null\n]"
    );
    assert_contains!(root[3].last_tool_result(), "no unfinished workflow");
}

#[test]
fn equal_briefs_are_separate_agents_and_run_afresh_after_a_finish() {
    let project = saved("return await agent('roll') + await agent('roll')");
    let model = FakeModel::serve(["1", "2", "3", "4"].map(Reply::text));

    assert_eq!(project.run(&model, &["workflow", "flow.js"]).stdout, "12\n");
    assert_eq!(project.run(&model, &["workflow", "flow.js", "--continue"]).stdout, "34\n");
}

#[test]
fn misuse_aborts_the_script_even_inside_parallel() {
    for (misuse, said) in [
        ("agent('x', { effort: 1 })", "unknown field `effort`"),
        ("agent('x', { schema: { type: 'string' } })", "schema"),
        ("agent(' ')", "not blank"),
        ("parallel([1])", "array of functions"),
        ("pipeline(Array(4097).fill(), (it) => it)", "at most 4096"),
        ("Promise.all([agent('a'), agent('b')])", "at most 1 agents"),
    ] {
        let project = saved(&format!("await parallel([() => {misuse}]); return 'went on'"));
        project.configure("- { id: tool-workflow, config: { maxTotalAgents: 1 } }");

        let run = project.run(&FakeModel::respond(|_| done()), &["workflow", "flow.js"]);

        run.assert_exit(1).assert_stderr("workflow run failed").assert_stderr(said);
        assert_eq!(run.stdout, "");
    }
}

#[test]
fn a_bad_script_fails_its_call_and_the_turn_goes_on() {
    for (script, config, _, said) in BAD_SCRIPTS {
        let project = project();
        project.configure(config);

        let results = results_of(&project, [Reply::call("workflow", workflow(script))]);

        assert_contains!(results[0], "Error: workflow run failed");
        assert_contains!(results[0], said);
    }
}

#[test]
fn no_agent_outlives_its_workflow() {
    let project = saved("agent('slow job'); return await agent('quick job')");
    let model = FakeModel::cast([
        ("slow job", vec![bash("touch begun; sleep 600")]),
        ("quick job", vec![bash("until [ -e begun ]; do sleep 0.01; done"), done()]),
    ]);

    assert_eq!(project.run(&model, &["workflow", "flow.js"]).assert_exit(0).stdout, "Done.\n");

    assert_contains!(json!(project.events("tool-workflow/agent-end")).to_string(), "cancelled");
}

#[test]
fn a_workflow_is_stopped_at_its_wall_time() {
    let project = saved("await agent('wait')");
    project.configure("- { id: tool-workflow, config: { maxWallMs: 200 } }");

    let run = project.run(&FakeModel::respond(|_| Reply::silence()), &["workflow", "flow.js"]);

    run.assert_exit(1).assert_stderr("ran for more than 200ms");
}

#[test]
fn a_background_workflow_holds_the_turn_and_reports() {
    let mut arguments = workflow("return await agent('dig')");
    arguments["run_in_background"] = true.into();
    let model = FakeModel::cast([
        (TASK, vec![Reply::call("workflow", arguments), Reply::text("Waiting."), done()]),
        ("dig", vec![Reply::text("a bone")]),
    ]);

    project().run(&model, &[TASK]).assert_exit(0);

    let last = model.requests_told(TASK).pop().unwrap();
    assert_contains!(last.tool_results()[0], "started background job workflow-");
    assert!(last.was_told("completed (1 agent).\nReturn value:\n\"a bone\""));
}

#[test]
fn an_agent_may_have_its_own_model_and_worktree() {
    let script = "return await agent('far job', { model: 'other', isolation: 'worktree' })";
    let project = saved(script).committed();
    let model = FakeModel::serve([bash("pwd > where.txt"), done()]);

    project.run(&model, &["workflow", "flow.js"]).assert_exit(0);

    assert_eq!(model.request(0).body["model"], "other");
    assert_contains!(project.read("where.txt"), "worktrees");
}

#[test]
fn a_forgotten_await_is_pointed_out() {
    let script = "async function main() { await agent('slow job') }; main()";
    let model = FakeModel::cast([
        ("slow job", vec![Reply::silence()]),
        (TASK, vec![Reply::call("workflow", workflow(script)), done()]),
    ]);

    project().run(&model, &[TASK]).assert_exit(0);

    assert_contains!(model.requests_told(TASK)[1].last_tool_result(), "did not await them: 1");
}
