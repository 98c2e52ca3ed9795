use testkit::{API_KEY, FakeModel, PROXIED_HOST, Protocol, Reply, Run};

use super::{project_with, speaking};

fn answering() -> FakeModel {
    FakeModel::respond(|_| Reply::text("Done."))
}

#[test]
fn every_form_of_the_base_url_leads_to_the_messages_endpoint() {
    let project = project_with("");
    for (base, path) in [
        ("", "/v1/messages"),
        ("/", "/v1/messages"),
        ("/v1", "/v1/messages"),
        ("/v1/", "/v1/messages"),
        ("/v1/messages", "/v1/messages"),
        ("/anthropic", "/anthropic/v1/messages"),
        ("/anthropic/v1", "/anthropic/v1/messages"),
        ("/gate?version=2", "/gate/v1/messages?version=2"),
    ] {
        let model = answering();
        project.run(&format!("{}{base}", model.url()), &["go"]).assert_exit(0);
        assert_eq!(model.request(0).path, path);
    }
}

#[test]
fn a_base_url_without_a_scheme_is_explained() {
    let model = answering();
    for base in
        [model.url().replace("http://", ""), model.url().replace("http://127.0.0.1", "localhost")]
    {
        let run = project_with("").run(&base, &["go"]);
        run.assert_exit(1).assert_stderr("DEEPSEEK_BASE_URL").assert_stderr("https://");
    }
}

#[test]
fn a_missing_key_names_its_variable_and_the_way_to_a_local_model() {
    let model = FakeModel::serve([]);

    let run = Run::of(project_with("").command(&model).env_remove("DEEPSEEK_API_KEY").arg("go"));

    run.assert_exit(1).assert_stderr("DEEPSEEK_API_KEY is not set").assert_stderr(".jackline/.env");
    run.assert_stderr("--model ollama/NAME");
}

#[test]
fn the_patch_that_a_chat_only_gateway_needs_is_in_the_error() {
    for route in ["deepseek-official/deepseek-flash", "openai/gpt-test"] {
        let (project, model) = (crate::project(), answering().only(Protocol::Chat));
        let run = || Run::of(super::with_vendors(&project, &model).args(["--model", route, "go"]));

        let refused = run();
        refused.assert_exit(1).assert_stderr("HTTP 404").assert_stderr("cordis.patch.yml");
        let patch = refused.stderr.lines().skip_while(|line| !line.starts_with("- id:")).take(2);
        project.configure(&patch.collect::<Vec<_>>().join("\n"));

        run().assert_exit(0);
        assert_eq!(model.request(0).path, "/v1/chat/completions");
    }
}

#[test]
fn a_local_model_gets_no_key_and_keeps_its_session_on_resume() {
    let project = project_with("");
    let (local, vendor) = (answering().keyless(), FakeModel::serve([]));
    let host = local.url().replace("http://", "");
    let run =
        |args: &[&str]| Run::of(project.command(&vendor).env("OLLAMA_HOST", &host).args(args));

    run(&["--model", "ollama/small:1b", "a private matter"]).assert_exit(0);
    run(&["--continue", "--model", "ollama/small:1b", "more"]).assert_exit(0);
    run(&["--continue", "and more"]).assert_exit(0);

    let last = local.request(2);
    assert_eq!((&last.body["model"], &last.body["max_tokens"]), (&"small:1b".into(), &2048.into()));
    let kept = project.events("state/set");
    assert_eq!(kept.iter().filter(|set| set["space"] == "agent-default-model").count(), 1);
}

#[test]
fn a_provider_of_ones_own_takes_a_key_headers_and_limits() {
    let (project, model) = (crate::project(), answering());
    project.configure(&format!(
        "- id: llm-pi-ai
  config:
    providers:
      office:
        api: openai-responses
        baseURL: {}/llm
        apiKeyEnv: OFFICE_KEY
        headers: {{X-Team: tools}}
        models: [{{id: big, maxTokens: 777}}]
",
        model.url()
    ));
    project.write(".env", format!("OFFICE_KEY={API_KEY}\n"));

    Run::of(project.jackline().args(["--model", "office/big", "go"])).assert_exit(0);

    let request = model.request(0);
    assert_eq!(
        (request.path.as_str(), request.header("x-team")),
        ("/llm/responses", Some("tools"))
    );
    assert_eq!(request.body["max_output_tokens"], 777);
}

#[test]
fn a_provider_with_no_address_is_refused_at_start() {
    let project = crate::project();
    project.configure("- id: llm-pi-ai\n  config: {providers: {office: {}}}\n");

    let run = Run::of(project.jackline().arg("go"));

    run.assert_exit(1).assert_stderr("`office` has no `baseURL`");
}

#[test]
fn a_proxy_is_used_except_for_loopback_and_exempt_hosts() {
    let project = speaking(Protocol::Chat);
    let (proxy, local) = (answering(), answering());
    // A label this long cannot be put in a DNS query, so a direct attempt fails on the spot.
    let remote = format!("http://{}.invalid", "x".repeat(64));
    let run = |url: &str, exempt: &str| {
        Run::of(project.command(url).env("HTTP_PROXY", &proxy).env("NO_PROXY", exempt).arg("go"))
    };

    run(&remote, "").assert_exit(0);
    run(local.url(), "").assert_exit(0);
    run(&remote, ".invalid").assert_exit(1).assert_stderr("cannot be reached");

    assert_eq!(proxy.request(0).path, format!("{remote}/v1/chat/completions"));
    assert_eq!((proxy.request_count(), local.request_count()), (1, 1));
}

#[test]
fn a_private_authority_is_trusted_only_when_it_is_named() {
    let (project, model) = (project_with(""), answering().with_tls());
    project.write("certs/ca.pem", model.certificate());
    project.write("other.pem", answering().with_tls().certificate());
    let run = |name, path| Run::of(project.command(&model).env(name, project.path(path)).arg("go"));

    run("SSL_CERT_FILE", "other.pem").assert_exit(1).assert_stderr("SSL_CERT_FILE");
    run("SSL_CERT_FILE", "absent.pem").assert_exit(1).assert_stderr("absent.pem");
    assert_eq!(model.request_count(), 0);
    run("SSL_CERT_FILE", "certs/ca.pem").assert_exit(0);
    run("SSL_CERT_DIR", "certs").assert_exit(0);
}

#[test]
fn https_is_tunnelled_through_a_proxy() {
    let (project, model) = (project_with(""), answering().with_tls());
    project.write("ca.pem", model.certificate());
    let mut command = project.command(&format!("https://{PROXIED_HOST}"));
    command.env("HTTPS_PROXY", model.url().replace("https", "http"));

    Run::of(command.env("SSL_CERT_FILE", project.path("ca.pem")).arg("go")).assert_exit(0);

    assert_eq!(model.request(0).header("host"), Some(PROXIED_HOST));
}

#[test]
fn plain_http_needs_no_certificates() {
    let (project, model) = (project_with(""), answering());

    Run::of(project.command(&model).env("SSL_CERT_FILE", "absent.pem").arg("go")).assert_exit(0);
}
