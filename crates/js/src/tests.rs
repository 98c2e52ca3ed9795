use serde_json::json;

use super::*;

const PRELUDE: &str = "export default (host) => ({
    run: (body) => host.compile('script.js', ['host'], body)(host),
})";

struct Echo;

impl Host for Echo {
    fn call(&self, name: &str, arguments: Vec<Value>) -> BoxFuture<'static, Result<Value>> {
        Box::pin(std::future::ready(self.now(name, arguments)))
    }

    fn now(&self, name: &str, arguments: Vec<Value>) -> Result<Value> {
        match name {
            "echo" => Ok(arguments.into()),
            _ => Err(Fault::new("NO", "refused").hint("Echo.")),
        }
    }
}

fn realm(compute: Duration) -> Realm {
    let limits = Limits { memory_bytes: 8 << 20, compute, ..Limits::default() };
    Realm::start(PRELUDE, Arc::new(Echo), limits).unwrap()
}

async fn run(body: &str) -> Result<Value> {
    realm(Limits::default().compute).call("run", vec![body.into()]).await
}

#[tokio::test]
async fn values_and_faults_cross_both_ways() {
    let body = "const refusal = await host.call('x').catch((e) => [e.code, e.message, e.hint]);
        const { one } = await host.load('m.js', 'export const one = await 1');
        const loop = { one }; loop.loop = loop;
        return [await host.call('echo', one), host.now('echo', '😀'.slice(0, 1)), refusal, host.format('a', loop)]";
    let shown = r#"a {"one":1,"loop":"[Circular]"}"#;
    assert_eq!(run(body).await, Ok(json!([[1], ["\u{fffd}"], ["NO", "refused", "Echo."], shown])));
}

#[test]
fn an_exception_names_the_scripts_own_line_and_needs_no_runtime() {
    let fault = realm(Limits::default().compute).call_blocking("run", vec!["\n\nnope()".into()]);
    let message = fault.unwrap_err().message;
    assert!(
        message.contains("nope is not defined") && message.contains("script.js:3"),
        "{message}"
    );
}

#[tokio::test]
async fn every_way_of_spinning_is_stopped_and_the_realm_goes_on() {
    let realm = realm(Duration::from_millis(100));
    for body in [
        "for (;;) try { for (;;); } catch {}",
        "await host.call('echo'); for (;;);",
        "for (;;) await null",
        "for (;;) await host.call('echo')",
        "for (;;) new Promise(() => { for (;;); })",
        "const again = () => { Promise.resolve().then(again, again) }; again(); again(); await new Promise(() => {})",
        "/(a+)+$/.test('a'.repeat(64) + 'b')",
        "return { toJSON() { for (;;); } }",
    ] {
        let fault = realm.call("run", vec![body.into()]).await.unwrap_err();
        assert_eq!(fault.code, "JS_TIMEOUT", "{body}: {fault}");
        assert_eq!(realm.call("run", vec!["return 1".into()]).await, Ok(json!(1)), "{body}");
    }
}

#[tokio::test]
async fn other_bad_scripts_each_get_their_own_fault() {
    for (body, code) in [
        ("const f = () => f() + 1; f()", "JS_STACK"),
        ("const all = []; for (;;) all.push({ all })", "JS_MEMORY"),
        ("await 1; globalThis.list = null; for (;;) list = { list }", "JS_MEMORY"),
        ("return Array(1000).fill('x'.repeat(1e6))", "JS_MEMORY"),
        ("await new Promise(() => {})", "JS_STALLED"),
        ("const a = {}; a.a = a; return a", "JS_INVALID_OUTPUT"),
        ("let a = []; for (let i = 0; i < 200; i++) a = [a]; return a", "JS_INVALID_OUTPUT"),
        ("return [host.call('echo')]", "JS_INVALID_OUTPUT"),
        ("return { seen: new Set([1]) }", "JS_INVALID_OUTPUT"),
        ("throw null", "JS_EXCEPTION"),
        ("let list = null; for (;;) list = { list }", "JS_MEMORY"),
        ("return 1n", "JS_INVALID_OUTPUT"),
        ("await import('os')", "JS_EXCEPTION"),
        ("return (", "JS_EXCEPTION"),
    ] {
        let fault = run(body).await.unwrap_err();
        assert_eq!(fault.code, code, "{body}: {fault}");
    }
}
