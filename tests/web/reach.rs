//! Where `web_fetch` goes, and where it does not.

use testkit::{API_KEY, FakeModel, FakeSite, Page, Reply, Run, assert_contains};

use super::{allowing, fetch, results_under};
use crate::{bash, done, project, results_of, results_with};

fn site() -> FakeSite {
    FakeSite::serve(|_| Page::html("Hello"))
}

#[test]
fn this_machine_is_refused_in_any_spelling_whatever_an_untrusted_project_says() {
    let site = site();
    let patch = "- { id: tool-web, config: { allowPrivateHosts: [127.0.0.1, localhost] } }";
    let project = project().with_files([(services::PROJECT_PATCH, patch)]);
    let hosts = ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"];

    let results =
        results_of(&project, hosts.map(|it| fetch(format!("http://{it}:{}/", site.port))));

    assert_eq!(results.len(), hosts.len());
    results.iter().for_each(|result| assert_contains!(result, "is not a public address"));
    assert!(site.visits().is_empty());
}

#[test]
fn each_redirect_is_checked_and_there_are_five_at_most() {
    let other = site();
    let elsewhere = other.url("/");
    let site = FakeSite::serve(move |visit| match &*visit.path {
        "/away" => Page::redirect(&elsewhere),
        "/file" => Page::redirect("file:///nothing"),
        "/user" => Page::redirect(&format!("http://me@{}/", visit.headers["host"])),
        _ => Page::redirect("/loop"),
    });
    let urls =
        ["away", "file", "user", "loop"].map(|it| format!("http://localhost:{}/{it}", site.port));

    let results = results_of(&allowing(&site, ""), urls.map(fetch));

    assert_contains!(results[0], "a redirect was not followed: 127.0.0.1 is not a public address");
    assert_contains!(results[1], "only http:// and https://");
    assert_contains!(results[2], "user name or password");
    assert_contains!(results[3], "after 5 redirects");
    assert_eq!((site.visits().len(), other.visits().len()), (9, 0));
}

#[test]
fn a_url_with_a_secret_or_its_mask_is_not_sent() {
    let site = site();
    let project = allowing(&site, "");
    project.write("notes.txt", API_KEY);
    let escaped: String = API_KEY.bytes().map(|byte| format!("%{byte:02x}")).collect();
    let root = site.url("/");
    let masked =
        Reply::with(move |request| fetch(root.clone() + request.last_tool_result().trim()));
    let [plain, escaped] = [API_KEY, &escaped].map(|key| fetch(site.url(&format!("/?q={key}"))));

    let results = results_of(&project, [bash("cat notes.txt"), masked, plain, escaped]);

    (1..4).for_each(|n| assert_contains!(results[n], "the URL holds a secret"));
    assert!(site.visits().is_empty());
}

#[test]
fn a_url_is_not_taken_for_a_secret_because_it_has_an_id() {
    let site = site();
    let paths = [
        "/blob/4b825dc642cb6eb9a060e54bf8d69288fbee4904/src/auth/token.rs#L10",
        "/item?id=123e4567-e89b-12d3-a456-426614174000&key=sort_order",
    ];

    results_of(&allowing(&site, ""), paths.map(|path| fetch(site.url(path))));

    assert_eq!(site.visits().len(), paths.len());
}

#[test]
fn without_the_network_there_is_no_fetch() {
    let site = site();

    for flags in [&["--network", "off"][..], &["--plan"]] {
        let results = results_with(&allowing(&site, ""), flags, [fetch(site.url("/"))]);

        assert_contains!(results[0], "unknown tool");
    }
    assert!(site.visits().is_empty());
}

#[test]
fn a_proxy_is_used_only_if_the_user_trusts_it_and_never_for_a_private_host() {
    let (proxy, own, other) = (site(), site(), site());
    let run = |rule: &str| {
        let urls = ["http://page.invalid/a".into(), other.url("/"), own.url("/")];
        results_under(&allowing(&own, rule), ("HTTP_PROXY", proxy.url("")), &[], urls.map(fetch))
    };

    let (refused, trusted) = (run(""), run("proxy: trust"));

    assert_contains!(refused[0], "a proxy is set");
    assert_contains!(trusted[0], "Hello");
    assert_contains!(trusted[1], "is not a public address");
    let through: Vec<_> = proxy.visits().into_iter().map(|visit| visit.path).collect();
    assert_eq!(through, ["http://page.invalid/a"]);
    assert_eq!((own.visits().len(), other.visits().len()), (2, 0));
}

#[test]
fn a_certificate_that_nobody_vouches_for_is_refused() {
    let (server, trusted) = (FakeModel::serve([]).with_tls(), FakeModel::serve([]).with_tls());
    let url = std::ffi::OsStr::new(&server).to_str().unwrap();
    let project = project().with_files([("ca.pem", &*trusted.certificate())]);
    let host = url.trim_start_matches("https://");
    project
        .configure(&format!("- {{ id: tool-web, config: {{ allowPrivateHosts: ['{host}'] }} }}"));
    let model = FakeModel::serve([fetch(url), done()]);

    Run::of(project.command(&model).env("SSL_CERT_FILE", "ca.pem").arg("look it up"))
        .assert_exit(0);

    assert_contains!(model.request(1).last_tool_result(), "invalid peer certificate");
}
