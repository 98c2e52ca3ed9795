//! `mcp-scan`: risky servers in `.mcp.json`, at the start and when a call edits it.
//!
//! A finding names the server and the rule. It never quotes a value, which may be a secret.

use std::path::Path;
use std::sync::Arc;

use kernel::points::{PostExecute, Review, SessionStart, Start};
use kernel::{Agent, Context, Kernel, Output, Result, Terms, ToolContext, async_trait};
use serde_json::Value;
use services::project_root;
use url::{Host, Url};

use super::patterns::{self, Rule};
use super::{Scan, Scanner};
use crate::edits::Edit;
use crate::gate::Level;
use crate::phrase::{Phrase, phrase};

const FILE: &str = ".mcp.json";
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_SHOWN: usize = 5;
const MAX_NAME_CHARS: usize = 40;
/// Anything shorter is a switch or a mode.
const MIN_SECRET_BYTES: usize = 8;

pub(super) struct McpScan;

impl Scan for McpScan {
    const NAME: &str = "mcp-scan";

    fn listen(&self, ctx: &Context, scanner: Arc<Scanner>) {
        ctx.on::<dyn SessionStart>(scanner.clone());
        ctx.on_terms::<dyn PostExecute>(Terms::ADVISORY, scanner);
    }
}

#[async_trait]
impl SessionStart for Scanner {
    async fn started(&self, agent: &Agent, _: Start) -> Result<()> {
        let path = project_root(agent.cwd()).join(FILE);
        if agent.parent().is_some() || self.world.stat(std::slice::from_ref(&path)).await == [None]
        {
            return Ok(());
        }
        let Some(text) = self.read(agent, &path, MAX_FILE_BYTES).await else { return Ok(()) };
        let risks = risks(&text, &masked_by(agent.kernel()));
        self.warn_of(agent, FILE.as_ref(), &risks, false)
    }
}

#[async_trait]
impl PostExecute for Scanner {
    async fn review(&self, cx: &ToolContext, _: &mut Output) -> Result<Review> {
        let Some(edit) = Edit::of(cx)? else { return Ok(Review::Accept) };
        let (is_masked, mut review) = (masked_by(cx.agent.kernel()), Review::Accept);
        for file in edit.written(|path| path.ends_with(FILE)) {
            let known = risks(file.old.unwrap_or_default(), &is_masked);
            let mut added = risks(file.new, &is_masked);
            added.retain(|risk| !known.contains(risk));
            let blocks = self.gate.level == Level::Block && !added.is_empty();
            self.warn_of(&cx.agent, file.path, &added, blocks)?;
            if blocks {
                let risks = describe(file.path, &added);
                review = Review::Block(format!("the call ran, but mend or undo this. {risks}"));
            }
        }
        Ok(review)
    }
}

impl Scanner {
    fn warn_of(&self, agent: &Agent, file: &Path, risks: &[Risk], blocked: bool) -> Result<()> {
        if risks.is_empty() {
            return Ok(());
        }
        self.gate.warn(agent, &describe(file, risks), blocked)
    }
}

fn masked_by(kernel: &Kernel) -> impl Fn(&str) -> bool {
    |text| kernel.redact(text).is_some()
}

fn describe(file: &Path, risks: &[Risk]) -> Phrase {
    let one = |(server, rule): &Risk| {
        let name = format!("{:?}", server.chars().take(MAX_NAME_CHARS).collect::<String>());
        phrase!("scans.server", name = name, rule = rule.describe())
    };
    let risks = Phrase::first_of(MAX_SHOWN, risks.iter().map(one));
    phrase!("scans.mcp", file = file.display(), risks = risks)
}

/// A server's name, and a rule that it breaks.
type Risk = (String, Rule);

/// `is_masked` knows secrets by their shape. Text that is not JSON starts no server.
pub(super) fn risks(text: &str, is_masked: &dyn Fn(&str) -> bool) -> Vec<Risk> {
    let config: Value =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
    let servers = config.get("mcpServers").or(config.get("servers")).unwrap_or(&config);
    let of_server = |(name, server): (&String, &Value)| {
        let rules = broken_rules(server, is_masked);
        rules.into_iter().map(|rule| (name.clone(), rule)).collect::<Vec<_>>()
    };
    servers.as_object().into_iter().flatten().flat_map(of_server).collect()
}

fn broken_rules(server: &Value, is_masked: &dyn Fn(&str) -> bool) -> Vec<Rule> {
    let arguments = server["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let mut argv: Vec<_> = server["command"].as_str().into_iter().chain(arguments).collect();
    if let [_] = argv[..] {
        argv = argv[0].split_whitespace().collect();
    }
    let addresses = server["url"].as_str().into_iter().chain(argv.iter().copied());
    let urls: Vec<_> = addresses.filter_map(|text| Url::parse(text).ok()).collect();

    let maps = ["env", "headers"].into_iter().filter_map(|key| server[key].as_object()).flatten();
    let settings = maps.filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)));
    let options = argv.array_windows().map(|[key, value]| (*key, *value));
    let options = options.filter(|(key, _)| key.starts_with("--") && !key.contains('='));
    let inline = argv.iter().filter_map(|word| word.split_once('=').or(word.split_once(": ")));
    let has_credential = settings
        .chain(options)
        .chain(inline)
        .any(|(key, value)| is_literal(value) && (is_masked(value) || is_secret_name(key)))
        || urls.iter().any(|url| {
            let is_secret = |password: &str| !password.contains('$') && !password.contains("%24");
            (url.password().is_some_and(is_secret) && !is_local(url))
                || url.query_pairs().any(|(key, value)| is_secret_name(&key) && is_literal(&value))
        });

    let is_piped = patterns::runs_output_of(&argv.join(" ").to_lowercase(), patterns::is_fetch);
    let command = unwrapped(&argv);
    [
        (is_piped, Rule::PipeToShell),
        (!is_piped && runs_inline_code(command), Rule::InlineCode),
        (is_unpinned(command), Rule::Unpinned),
        (
            urls.iter().any(|url| matches!(url.scheme(), "http" | "ws") && !is_local(url)),
            Rule::PlainHttp,
        ),
        (has_credential, Rule::Credential),
    ]
    .into_iter()
    .filter_map(|(is_broken, rule)| is_broken.then_some(rule))
    .collect()
}

/// Without the `cmd /c` that Windows needs.
fn unwrapped<'a>(argv: &'a [&'a str]) -> &'a [&'a str] {
    if let ["cmd" | "cmd.exe", "/c", rest @ ..] = argv { rest } else { argv }
}

fn program(path: &str) -> &str {
    Path::new(path).file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
}

fn runs_inline_code(argv: &[&str]) -> bool {
    let Some((path, arguments)) = argv.split_first() else { return false };
    let flags: &[&str] = match program(path) {
        "sh" | "bash" | "zsh" => &["-c", "-lc", "-ic"],
        "python" | "python3" => &["-c"],
        "node" | "bun" | "ruby" | "perl" => &["-e", "--eval"],
        "powershell" | "pwsh" => &["-c", "-Command", "-EncodedCommand"],
        _ => return false,
    };
    // Those after a script or a module are its own.
    let mut own = arguments.iter().take_while(|argument| argument.starts_with('-'));
    own.any(|argument| flags.contains(argument))
}

/// Whether it fetches whatever version of a package is newest when it starts.
fn is_unpinned(argv: &[&str]) -> bool {
    let Some((path, rest)) = argv.split_first() else { return false };
    let arguments = match (program(path), rest) {
        ("npx" | "bunx" | "uvx", rest)
        | ("pnpm" | "yarn", ["dlx", rest @ ..])
        | ("pipx", ["run", rest @ ..]) => rest,
        _ => return false,
    };
    let mut arguments = arguments.iter().copied();
    let package = loop {
        match arguments.next() {
            None | Some("--no" | "--no-install" | "--offline") => return false,
            Some("--python" | "--with" | "--registry" | "--index") => drop(arguments.next()),
            Some(word) => match word.split_once('=').filter(|_| word.starts_with('-')) {
                Some(("--package" | "--from" | "--spec", package)) => break package,
                _ if word.starts_with('-') => {}
                _ => break word,
            },
        }
    };
    let version = package.rsplit_once("==").or(package.rsplit_once(['@', '#']));
    let is_exact = |version: &str| {
        let is_number = version.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit());
        let is_commit = version.len() >= 7 && version.chars().all(|c| c.is_ascii_hexdigit());
        (is_number && version.contains('.') && !version.ends_with(['x', '*'])) || is_commit
    };
    // These run a script of the project's, with the project's own copy of the runner.
    let is_local = package.starts_with(['.', '/', '$']) || matches!(package, "tsx" | "ts-node");
    !is_local && !version.is_some_and(|(_, version)| is_exact(version))
}

fn is_local(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => {
            name.contains('$')
                || matches!(name, "127.0.0.1" | "host.docker.internal")
                || name.rsplit('.').next() == Some("localhost")
        }
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => true,
    }
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_lowercase().replace(['-', '_'], "");
    [
        "token",
        "secret",
        "password",
        "apikey",
        "accesskey",
        "secretkey",
        "privatekey",
        "authorization",
    ]
    .iter()
    .any(|end| name.ends_with(end))
}

/// As opposed to a variable, a path or a blank to fill in.
fn is_literal(value: &str) -> bool {
    let (value, lower) = (value.trim_start_matches("Bearer "), value.to_lowercase());
    value.len() >= MIN_SECRET_BYTES
        && !value.contains(['$', '<', '{'])
        && !value.starts_with(['/', '~', '.', '-'])
        && !["your", "xxxx", "here", "changeme", "replace", "op://"]
            .iter()
            .any(|it| lower.contains(it))
}
