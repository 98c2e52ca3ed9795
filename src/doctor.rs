//! `jackline doctor`: tries what a run needs, and gives the fix for whatever fails.

use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::Args;
use headless::{Console, printable};
use kernel::message::{Message, UserMessage};
use kernel::model::{Connection, Delta, ErrorKind, ModelError, Request, Route};
use kernel::world::{Exit, Mode, Policy, ProcessEvent, Program, WorldError};
use kernel::{Agent, CancellationToken, Catalog, Fault, History, Model, OrFault, Result, World};
use serde_json::json;
use services::{Judge, Launch, Sandbox};

use crate::app;
use crate::cli::Settings;

/// A local server may have to load its model first.
const PATIENCE: Duration = Duration::from_mins(1);

/// The checks that need the rows loaded.
const NEED_ROWS: [&str; 3] = ["key", "endpoint", "sandbox"];

#[derive(Args)]
pub(crate) struct DoctorArgs {
    /// Print a JSON line for each check
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    settings: Settings,
}

pub(crate) async fn run(args: DoctorArgs, catalog: Catalog, console: &Arc<Console>) -> Result<u8> {
    let sources = args.settings.sources()?;
    let mut report = Report { console, json: args.json, has_failed: false };
    match app::launch_here() {
        Ok(launch) => {
            report.add("home", Ok(launch.home.display().to_string()));
            let loaded = format!("profile `{}` loads", sources.profile);
            let rows = app::with_rows(catalog, launch.clone(), sources, console, async |front| {
                report.add("config", Ok(loaded));
                let agent = Agent::unrecorded(front.kernel(), launch.workspace.clone());
                check_model(&agent, &mut report).await;
                if let Ok(judge) = agent.kernel().service::<dyn Judge>() {
                    let fix = "Check the judge's base URL and model, the network and any proxy.";
                    report.add("judge", judge.check(&agent).await.map_err(|it| or_hint(it, fix)));
                }
                report.add("sandbox", check_sandbox(&agent, &launch).await);
                Ok(())
            });
            if let Err(fault) = rows.await {
                report.add("config", Err(or_hint(fault, "--dump-config shows every value.")));
                NEED_ROWS.iter().for_each(|check| report.skip(check, "config"));
            }
        }
        Err(fault) => {
            report.add("home", Err(fault));
            ["config"].iter().chain(&NEED_ROWS).for_each(|check| report.skip(check, "home"));
        }
    }
    for program in ["bash", "git"] {
        report.add(program, version_of(program));
    }
    console.check_stdout().map(|()| report.has_failed.into())
}

async fn check_model(agent: &Agent, report: &mut Report<'_>) {
    let chosen = agent.route().and_then(|route| Ok((agent.model(&route)?, route)));
    let (model, route) = match chosen {
        Ok(chosen) => chosen,
        Err(fault) => {
            report.skip("key", "endpoint");
            return report.add("endpoint", Err(fault));
        }
    };
    let Connection { endpoint, key, .. } = match model.connection() {
        Ok(connection) => connection,
        Err(error) => {
            let is_key = error.kind == ErrorKind::MissingCredential;
            let (failed, skipped) = if is_key { ("key", "endpoint") } else { ("endpoint", "key") };
            report.add(failed, Err(error.into()));
            return report.skip(skipped, failed);
        }
    };
    let key = key.unwrap_or_else(|| "none is sent".into());
    let (name, started) = (format!("{}/{}", route.provider, route.model), Instant::now());
    match greet(&*model, route).await {
        Err(error) if error.kind == ErrorKind::Auth => {
            report.add("key", Err(error.into()));
            report.skip("endpoint", "key");
        }
        outcome => {
            let time = started.elapsed().as_millis();
            let place = endpoint.map(|url| format!(" at {url}")).unwrap_or_default();
            let fix = "Check the base URL, the model's name, the network and any proxy.";
            let outcome = outcome.map_err(|error| or_hint(error.into(), fix));
            report.add("key", Ok(key));
            report.add("endpoint", outcome.map(|()| format!("{name} answers{place} in {time} ms")));
        }
    }
}

/// One attempt, with no tools and nothing of the project. The first word back is enough.
async fn greet(model: &dyn Model, route: Route) -> Result<(), ModelError> {
    let greeting = Message::User(UserMessage::human("Reply with the word OK."));
    let transcript = History::from(vec![Arc::new(greeting)]).transcript().clone();
    let request = Request { route, prompt: Arc::default(), transcript, cache_key: "doctor".into() };
    let heard = CancellationToken::new();
    let sink = |_: Delta<'_>| heard.cancel();
    let attempt = heard.run_until_cancelled(model.complete(&request, &sink));
    match tokio::time::timeout(PATIENCE, attempt).await {
        Ok(reply) => reply.transpose().map(drop),
        Err(_) => Err(ModelError::new(ErrorKind::Timeout, "no answer came within a minute")),
    }
}

/// Runs a command that tries to write in the home, and sees whether it is held to its policy.
async fn check_sandbox(agent: &Agent, launch: &Launch) -> Result<String> {
    let world = agent.kernel().service::<dyn World>()?;
    let policy = agent.kernel().service::<dyn Sandbox>()?.policy(agent);
    let target = launch.home.join(format!("doctor-{}", std::process::id()));
    let script = r#"(: > "$0") 2> /dev/null; exit 0"#;
    let argv = ["/bin/sh", "-c", script, &target.to_string_lossy()].map(String::from).into();
    let program = Program { argv, cwd: agent.cwd().into(), env: Vec::new(), stdin: Vec::new() };
    run_to_end(&*world, &policy, program).await?;

    if matches!(world.mirror(agent.cwd()).await, Ok(Some(_))) {
        return Ok("a remote sandbox was made, and a command ran in it".into());
    }
    let was_written = std::fs::remove_file(&target).is_ok();
    if was_written && !world.may_write(&policy, &target).await {
        let message = format!("a command wrote in {} although it may not", launch.home.display());
        return Err(Fault::new("SANDBOX", message)
            .hint("Work in a container or virtual machine that you can afford to lose."));
    }
    let limits = match policy.mode {
        Mode::DangerFullAccess => "Nothing confines its files".into(),
        Mode::ReadOnly | Mode::WorkspaceWrite => local::enforcement()?,
    };
    Ok(format!("a command ran under {}. {limits}", policy.mode))
}

async fn run_to_end(world: &dyn World, policy: &Policy, program: Program) -> Result<()> {
    let failed = |cause: String| {
        Fault::new("SPAWN", format!("a command could not run: {cause}"))
            .hint("Check that /bin/sh works in this directory.")
    };
    let mut process = world.spawn(policy, program).await.map_err(|error| match error {
        WorldError::Unavailable(fault) => fault,
        other => failed(other.to_string()),
    })?;
    loop {
        match process.next().await {
            ProcessEvent::Exited { exit: Exit::Code(0), .. } | ProcessEvent::Closed => {
                return Ok(());
            }
            ProcessEvent::Exited { exit, .. } => return Err(failed(format!("{exit:?}"))),
            ProcessEvent::Stdout(_) | ProcessEvent::Stderr(_) => {}
        }
    }
}

fn version_of(program: &str) -> Result<String> {
    let mut command = Command::new(program);
    command.arg("--version").stdin(Stdio::null());
    let output = command.output().map_err(|error| error.to_string()).and_then(|output| {
        output.status.success().then_some(output.stdout).ok_or(output.status.to_string())
    });
    let stdout = output
        .or_fault("SPAWN", || format!("cannot run `{program}`"))
        .map_err(|fault| fault.hint(format!("Install {program}, or add its folder to PATH.")))?;
    Ok(String::from_utf8_lossy(&stdout).lines().next().unwrap_or_default().to_owned())
}

fn or_hint(mut fault: Fault, hint: &str) -> Fault {
    fault.hint.get_or_insert_with(|| hint.into());
    fault
}

/// Prints each finding as it comes, since the next may take a while.
struct Report<'a> {
    console: &'a Console,
    json: bool,
    has_failed: bool,
}

impl Report<'_> {
    fn add(&mut self, check: &str, outcome: Result<String>) {
        self.has_failed |= outcome.is_err();
        match outcome {
            Ok(detail) => self.print(check, "ok", &detail, None),
            Err(fault) => self.print(check, "failed", &fault.message, fault.hint.as_deref()),
        }
    }

    fn skip(&self, check: &str, cause: &str) {
        self.print(check, "skipped", &format!("fix the {cause} first"), None);
    }

    fn print(&self, check: &str, status: &str, detail: &str, fix: Option<&str>) {
        if self.json {
            let line = json!({"check": check, "status": status, "detail": detail, "fix": fix});
            return self.console.print(&line.to_string());
        }
        let fix = fix.map(|fix| format!("\nFix: {fix}")).unwrap_or_default();
        let text = printable(&format!("{detail}{fix}")).replace('\n', &format!("\n{:19}", ""));
        self.console.print(&format!("{status:9}{check:10}{text}"));
    }
}
