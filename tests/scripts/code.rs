//! Code Mode.

use serde_json::json;
use testkit::{FakeModel, Project, Reply, Run, assert_contains};

use super::BAD_SCRIPTS;
use crate::files::{gif, with_modalities};
use crate::{bash, done, project, results_with};

fn code(code: &str) -> Reply {
    Reply::call("run_code", json!({"code": code, "description": "A script"}))
}

fn run_in(mode: &str, project: &Project, model: &FakeModel) -> Run {
    Run::of(project.command(model).env("DSH_TOOLS_MODE", mode).arg("do the chores"))
}

fn result_of(project: &Project, script: &str) -> String {
    results_with(project, &["--profile", "advanced"], [code(script)]).remove(0)
}

#[test]
fn the_mode_decides_what_is_declared_and_what_may_be_called() {
    for (mode, has_code, has_bash) in
        [("native", false, true), ("both", true, true), ("code", true, false), ("ptc", true, false)]
    {
        let model = FakeModel::serve([bash("echo direct"), code("return 'scripted'"), done()]);

        let run = run_in(mode, &project(), &model);

        assert!(!run.assert_exit(0).stderr.contains("unknown tool"), "{}", run.stderr);
        let last = model.request(2);
        assert_eq!(last.tool_names() == ["run_code"], !has_bash, "{mode}");
        assert_eq!(last.tool_names().contains(&"run_code".into()), has_code, "{mode}");
        assert_eq!(last.system().contains("bash(args: {"), has_code, "{mode}");
        let results = last.tool_results();
        assert_contains!(results[0], if has_bash { "direct" } else { "unknown tool \"bash\"" });
        assert_contains!(results[1], if has_code { "scripted" } else { "unknown tool" });
    }
    run_in("sideways", &project(), &FakeModel::serve([])).assert_stderr("DSH_TOOLS_MODE");
}

#[test]
fn tools_give_typed_values_and_writes_keep_their_order() {
    let script = "
        const [made, shell, page, found, paths, edited] = await Promise.all([
            tools.write({ file_path: 'a.txt', content: 'one\\n' }),
            tools.bash({ command: 'sleep 0.05; echo two >> a.txt; echo out; exit 3' }),
            tools.read({ file_path: 'a.txt' }),
            tools.grep({ pattern: 'two' }),
            tools.glob({ pattern: '*.txt' }),
            tools.edit({ file_path: 'a.txt', old_string: 'one', new_string: '1' }),
        ]);
        console.log(made.before, shell.exitCode, [shell.stdout.text], page.lines[1], page.totalLines);
        console.log(found.matches[0], paths.paths, [edited.after]);
        const { jobId } = await tools.bash({ command: 'echo late', run_in_background: true });
        const { text, job } = await tools.job_output({ job_id: jobId, wait: true });
        console.log(text.trim(), job.status, (await tools.job_list())[0].id === jobId);
        try { await tools.read({ file_path: 'none' }) } catch (e) { return [e instanceof ToolCallError, e.toolName, e.code] }";

    assert_eq!(
        result_of(&project(), script),
        r#"null 3 ["out\n"] {"number":2,"text":"two"} 2
{"path":"a.txt","lineNumber":2,"line":"two"} ["a.txt"] ["1\ntwo\n"]
late completed true
[true,"read","FS_NOT_FOUND"]"#
    );
}

#[test]
fn types_are_erased_and_lines_stay_put() {
    let script = "interface Pair<T> { left: T; 名?: T }
        type Id = string | number
        abstract class Base { abstract size(): number }
        class Box<T> extends Base implements Pair<T> { private readonly left!: T; size?(): number { return 1 } }
        function first<T>(this: void, all: T[], or?: T): T { return all[0]! }
        const isId = (it: unknown): it is Id => it !== null;
        const wrap = async (n: number): Promise<{
            n: number }> => ({ n } satisfies object);
        const seen: Map<string, Id> = new Map<string, Id>([['a', <number>2]] as const);
        console.log(first<number>([7]), new Box<Id>().size(), isId(1), await wrap(seen.get('a') as number), 1 < 2);
        throw new Error('here')";

    let result = result_of(&project(), script);

    assert_contains!(result, "code run failed (exception): Error: here");
    assert_contains!(result, "code.ts:11");
    assert_contains!(result, "7 1 true {\"n\":2} true");
    assert_contains!(result_of(&project(), "\nenum Side { Left }"), "line 2: TypeScript enums");
}

#[test]
fn a_bad_script_fails_its_call_and_the_turn_goes_on() {
    let small = "- { id: code-runtime, config: { maxOutputBytes: 1000 } }";
    let flood = ("for (;;) try { console.log('x') } catch {}", small, "output-limit", "1000 bytes");
    for (script, config, kind, said) in BAD_SCRIPTS.into_iter().chain([flood]) {
        let project = project();
        project.configure(config);

        let result = result_of(&project, script);

        assert_contains!(result, &format!("Error: code run failed ({kind})"));
        assert_contains!(result, said);
    }
}

#[test]
fn calls_left_unawaited_are_ended_and_logged() {
    let project = project();
    let script = "
        const first = tools.job_list();
        tools.bash({ command: 'sleep 600' });
        tools.write({ file_path: 'late.txt', content: '' });
        await first";

    assert_contains!(result_of(&project, script), "cancelled when the script ended: 2");

    assert!(!project.path("late.txt").exists());
    assert_eq!(project.events("tool/call").len(), project.events("tool/result").len());
}

#[test]
fn a_script_has_no_way_round_policy_or_masks() {
    let project = project().with_files([(".env", "API_TOKEN=f3a9c1d7e5b24680aa\n"), ("a.txt", "")]);
    let script = "
        console.log(typeof require, typeof process, typeof fetch, await import('os').catch(() => 'no os'));
        console.log(await tools.write({ file_path: 'b.txt', content: '' }).catch((e) => e.name));
        console.log((await tools.bash({ command: 'touch c.txt' })).exitCode);
        const { stdout } = await tools.bash({ command: 'cat .env' });
        return [...stdout.text].join(' ')";
    let flags = ["--profile", "advanced", "--permission-mode", "read-only"];

    let result = results_with(&project, &flags, [code(script)]).remove(0);

    assert_contains!(result, "undefined undefined undefined no os\nToolCallError\n1\nA P I");
    assert!(!result.contains("f 3 a 9"), "{result}");
    assert!(!project.path("b.txt").exists() && !project.path("c.txt").exists());
}

#[test]
fn a_scripts_changes_are_checked_and_can_be_undone() {
    let makefile = "test:\n\t@grep -qx 42 answer.txt\n";
    let project = project().with_files([("Makefile", makefile), ("answer.txt", "0\n")]).committed();
    let model = FakeModel::serve([
        code("await tools.bash({ command: 'echo 42 > answer.txt' })"),
        code("await tools.bash({ command: 'make test' })"),
        done(),
    ]);

    run_in("code", &project, &model).assert_exit(0).assert_stderr("verdict: verified");

    project.run(&model, &["undo"]).assert_exit(0);
    assert_eq!(project.read("answer.txt"), "0\n");
}

#[test]
fn what_a_gate_says_reaches_the_model_whatever_the_script_does() {
    let project = project().committed();
    let model = FakeModel::serve([
        code("await tools.write({ file_path: 'bad.py', content: 'def f(:\\n' }).catch(() => {})"),
        code(
            "await tools.bash({ command: 'git config core.hooksPath elsewhere' }).catch(() => {})",
        ),
        done(),
    ]);

    run_in("code", &project, &model);

    assert!(model.request(1).was_told("bad.py"), "{:?}", model.request(1).user_texts());
    assert_contains!(model.request(2).last_tool_result(), ".git/config");
    assert!(!project.read(".git/config").contains("elsewhere"));
}

#[test]
fn a_script_that_repeats_itself_in_vain_is_stopped() {
    let mut tries = 0;
    let model = FakeModel::respond(move |_| {
        tries += 1;
        let script = format!("await tools.bash({{ command: 'false' }}) // {tries}");
        if tries < 200 { code(&script) } else { done() }
    });

    run_in("code", &project(), &model).assert_exit(5);
}

#[test]
fn children_answer_and_background_work_outlives_the_script_that_began_it() {
    let script = "
        const schema = { type: 'object' };
        const { value } = await tools.subagent({ prompt: 'count sheep', schema, run_in_background: false });
        await tools.workflow({ script: `return agent('dig deep')`, meta: { name: 'dig' }, run_in_background: true });
        return value";
    let model = FakeModel::cast([
        ("do the chores", vec![code(script), Reply::text("Waiting."), done()]),
        ("count sheep", vec![Reply::call("structured_output", json!({"n": 3}))]),
        ("dig deep", vec![Reply::text("a bone")]),
    ]);

    run_in("code", &project(), &model).assert_exit(0);

    let last = model.requests_told("do the chores").pop().unwrap();
    assert_eq!(last.tool_results(), [r#"{"n":3}"#]);
    assert!(last.was_told("a bone"));
    assert_eq!(
        model.requests_told("count sheep")[0].tool_names(),
        ["run_code", "structured_output"]
    );
}

#[test]
fn an_image_and_the_end_of_a_turn_get_past_the_script() {
    let project = with_modalities("text, image");
    project.write("dot.gif", gif(1));
    let child =
        json!({"prompt": "look closely", "schema": {"type": "object"}, "run_in_background": false});
    let model = FakeModel::cast([
        ("do the chores", vec![Reply::call("subagent", child), done()]),
        (
            "look closely",
            vec![
                code("await tools.read_image({ file_path: 'dot.gif' })"),
                code("await tools.structured_output({ dots: 1 })"),
            ],
        ),
    ]);

    run_in("both", &project, &model).assert_exit(0);

    let child = model.requests_told("look closely");
    assert_eq!((child.len(), child[1].images().len()), (2, 1));
    assert_contains!(model.requests_told("do the chores")[1].last_tool_result(), "dots");
}
