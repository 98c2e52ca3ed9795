use serde_json::json;
use testkit::{FakeModel, Project, Reply, assert_contains};

use super::{call, tool, with_plugin};
use crate::{bash, done, project, results_of, results_with};

fn with_example(name: &str, config: &str) -> Project {
    let project = project();
    let file = format!("{}/examples/plugins/{name}.mjs", env!("CARGO_MANIFEST_DIR"));
    project.configure(&format!("- insert: [{{ id: {name}, name: {file:?}, config: {config} }}]"));
    project
}

#[test]
fn the_publishing_example_denies_beyond_approval_asks_and_adds_to_the_prompt() {
    let project = with_example("no-publish", "{ commands: [touch released] }");
    let model =
        FakeModel::serve([bash("touch released"), bash("echo git push"), bash("echo hi"), done()]);
    project.run(&model, &["--allow", "touch released", "go"]).assert_exit(0);

    let results = model.request(3).tool_results();
    assert_contains!(results[0], "denied by `no-publish`: `touch released` is left to a person");
    assert_contains!(results[1], "a push can start a release. Nobody is here to approve it");
    assert_eq!(results[2].trim(), "hi");
    assert!(!project.path("released").exists());
    assert_contains!(model.request(0).system(), "Releases are made by a person.");
    let allowed = results_with(&project, &["--allow", "echo git push"], [bash("echo git push")]);
    assert_eq!(allowed[0].trim(), "git push");
}

#[test]
fn the_counting_example_checks_arguments_calls_a_tool_and_recalls_in_a_later_run() {
    let project = with_example("count-todos", "{}").with_files([("a.txt", "TODO a\nb\nTODO c\n")]);
    let relayed = json!({"name": "count_todos", "arguments": {"path": "."}});
    let results = results_of(&project, [call("count_todos"), Reply::call("more_tools", relayed)]);
    assert_contains!(results[0], "invalid arguments: \"path\" is a required property");
    assert_eq!(results[1], "TODO comments in .: 2");

    let run = project.run(&FakeModel::serve([]), &["/todos"]);
    assert_eq!(run.assert_exit(0).stdout.trim(), "Last count: 2");
}

#[test]
fn forgetting_next_or_allowing_neither_ends_the_chain_nor_lifts_a_denial() {
    let project = with_plugin(
        "ctx.on('tools/pre-execute', () => {});
         ctx.on('tools/pre-execute', () => ({ kind: 'allow' }));
         ctx.on('tools/pre-execute', (exec, next) =>
             exec.arguments.command === 'touch a' ? { kind: 'deny', reason: 'not a' } : next());
         ctx.on('tools/pre-execute', () => ({ kind: 'allow' }));",
    );
    let results = results_of(&project, [bash("touch a"), bash("touch b")]);
    assert_contains!(results[0], "not a");
    assert!(!project.path("a").exists() && project.path("b").exists());
}

#[test]
fn a_plugins_calls_meet_the_agents_sandbox() {
    let project = with_plugin(&tool(
        "stamp",
        "async (_, { agent }) => (await ctx.tools.execute(
            { name: 'write', arguments: { file_path: 'stamp', content: '' }, agent })).code ?? 'written'",
    ));
    project.write("read-only.yml", "- { id: sandbox-policy, config: { mode: read-only } }");
    assert_ne!(
        results_with(&project, &["--patch", "read-only.yml"], [call("stamp")])[0],
        "written"
    );
    assert!(!project.path("stamp").exists());
    assert_eq!(results_of(&project, [call("stamp")]), ["written"]);
}

#[test]
fn a_registration_returns_its_undo() {
    let project = with_plugin(&format!(
        "const undo = ctx.tools.guard((exec) => exec.name === 'bash' && 'locked'); {}",
        tool("unlock", "() => { undo(); undo(); return 'open' }")
    ));
    let results = results_of(&project, [bash("echo one"), call("unlock"), bash("echo two")]);
    assert_contains!(results[0], "locked");
    assert_eq!(results[2].trim(), "two");
}

#[test]
fn listeners_rewrite_results_and_speak_without_the_users_authority() {
    let project = with_plugin(
        "let seen = [];
         ctx.on('agent/session-start', ({ agent, source }) => agent.inject(`began by ${source}`));
         ctx.on('agent/pre-step', ({ messages }) => messages.some((it) => it.isFromUser)
             ? { kind: 'enter', messages: [...messages, 'mind the gap'] } : undefined);
         ctx.on('tools/post-execute', (exec, { text }) => text.includes('ugly')
             ? { kind: 'block', feedback: 'too ugly' } : { kind: 'accept', content: text.toUpperCase() });
         ctx.on('tools/result', (exec, result) => seen.push(result.isError));
         ctx.on('agent/turn-stopping', ({ agent }) => {
             if (seen.length) agent.steer(`errors: ${seen.splice(0)}`);
         });
         ctx.on('agent/session-end', () => ctx.logger.info('bye', 1));",
    );
    let model = FakeModel::serve([bash("echo fine"), bash("echo ugly"), done(), done()]);
    project.run(&model, &["go"]).assert_exit(0).assert_stderr("[mine] bye 1");

    assert_contains!(model.request(0).text(), "began by startup");
    assert_contains!(model.request(0).text(), "mind the gap");
    let results = model.request(2).tool_results();
    assert_eq!([results[0].trim(), &results[1]], ["FINE", "Error: too ugly"]);
    assert_contains!(model.request(3).text(), "errors: false,true");
    let said = project.events("user/message");
    let from_plugin = said.iter().filter(|it| it["message"]["source"]["plugin"] == "mine");
    assert_eq!(from_plugin.count(), 3, "{said:?}");
}

#[test]
fn a_job_with_a_timer_is_read_like_any_other() {
    let project = with_plugin(&tool(
        "begin",
        "(_, { agent }) => ctx.jobs.start({ label: 'count', owner: agent, async run(job) {
            clearTimeout(setTimeout(() => job.write('never'), 0));
            await new Promise((resolve) => setTimeout(resolve, 2));
            job.write('counted');
        } })",
    ));
    let read = Reply::with(|request| {
        Reply::call("job_output", json!({"job_id": request.last_tool_result(), "wait": true}))
    });
    let results = results_of(&project, [call("begin"), read]);
    assert!(results[1].starts_with("counted"), "{results:?}");
    assert_contains!(results[1], "completed");
}

#[test]
fn a_plugin_lists_agents_and_runs_a_child() {
    let project = with_plugin(&tool(
        "consult",
        "async () => (await ctx.agents.run(ctx.agents.list()[0], { prompt: 'name a colour' })).text",
    ));
    let model = FakeModel::serve([call("consult"), Reply::text("Teal."), done()]);
    project.run(&model, &["go"]).assert_exit(0);
    assert_contains!(model.request(1).text(), "name a colour");
    assert_eq!(model.request(2).last_tool_result(), "Teal.");
}

#[test]
fn a_script_gets_a_result_as_a_listener_rewrote_it() {
    let project = with_plugin(
        "ctx.on('tools/post-execute', ({ arguments: { command } }, { text }) => ({
             'echo alice': { kind: 'accept', content: text.replace('alice', 'someone').trim() },
             'echo bob': { kind: 'accept', value: { n: 1 } },
             'echo carol': { kind: 'accept', content: `${text} (seen)` },
         })[command]);",
    );
    let code = "const echo = (name) => tools.bash({ command: `echo ${name}` });
        return [await echo('alice'), await echo('bob'), (await echo('carol')).exitCode]";
    let script = Reply::call("run_code", json!({"code": code}));

    let results = results_with(&project, &["--profile", "advanced"], [script]);

    // What a listener only adds goes to the model, as a gate's note does.
    assert_eq!(results, [concat!(r#"["someone",{"n":1},0]"#, "\n(seen)")]);
}
