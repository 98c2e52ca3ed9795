//! `jackline hook`, and its `install` and `uninstall`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use headless::Console;
use hook::Host;
use hook::client::Request;
use hook::server::{Heard, Server};
use kernel::points::Observer;
use kernel::{Catalog, Result};

use crate::app;
use crate::cli::Settings;

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(crate) struct HookArgs {
    #[command(subcommand)]
    wiring: Option<Wiring>,
    /// Whose event is on stdin, if the event itself should not tell
    #[arg(long, value_parser = host())]
    host: Option<Host>,
    #[arg(long, hide = true, requires = "workspace")]
    serve: Option<String>,
    #[arg(long, hide = true)]
    workspace: Option<PathBuf>,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Subcommand)]
enum Wiring {
    /// Add the hooks to a host's settings, after a backup
    Install {
        #[arg(value_parser = host())]
        host: Host,
    },
    /// Take them out again
    Uninstall {
        #[arg(value_parser = host())]
        host: Host,
    },
}

fn host() -> impl TypedValueParser<Value = Host> {
    let [claude, codex, dsh] = Host::NAMES.map(clap::builder::PossibleValue::new);
    PossibleValuesParser::new([claude.alias("claude"), codex, dsh])
        .map(|name| Host::named(&name).unwrap_or(Host::ClaudeCode))
}

pub(crate) async fn run(args: HookArgs, catalog: Catalog, console: &Console) -> Result<u8> {
    let text = match (&args.wiring, &args.serve) {
        (Some(Wiring::Install { host }), _) => hook::install::set(*host, true)?,
        (Some(Wiring::Uninstall { host }), _) => hook::install::set(*host, false)?,
        (None, None) => {
            let request = Request::from_stdin(args.host)?;
            answer(&request, args, catalog).await.or_else(|fault| request.fail_safely(fault))?
        }
        (None, Some(key)) => return serve(key.clone(), args, catalog).await.map(|()| 0),
    };
    if !text.is_empty() {
        console.print(&text);
    }
    Ok(0)
}

async fn answer(request: &Request, args: HookArgs, catalog: Catalog) -> Result<String> {
    let workspace = request.workspace();
    if let Ok(launch) = config::launch(&workspace)
        && let Some(answer) = request.consult(&launch)?
    {
        return Ok(answer);
    }
    if !request.is_before_effect() {
        return Ok(String::new());
    }
    let host = Arc::new(kernel::Host::new(catalog));
    app::load(&host, config::locate(&workspace)?, sources(args.settings)?).await?;
    request.vet(host.root()).await
}

fn sources(mut settings: Settings) -> Result<config::Sources> {
    settings.layers.profile.get_or_insert_with(|| "hook".into());
    settings.sources()
}

async fn serve(key: String, args: HookArgs, catalog: Catalog) -> Result<()> {
    let launch = config::launch(&args.workspace.unwrap_or_default())?;
    let server = Server::inherit(&launch, key)?;
    let host = Arc::new(kernel::Host::new(catalog));
    let heard = Arc::new(Heard::default());
    host.root().on::<dyn Observer>(heard.clone());
    let served = async {
        app::load(&host, launch, sources(args.settings)?).await?;
        server.serve(host.root(), heard, args.host).await
    };
    match served.await.and(host.shutdown().await) {
        Ok(()) => server.withdraw(),
        Err(fault) => server.refuse(fault).await,
    }
    Ok(())
}
