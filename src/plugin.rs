//! `jackline plugin`: lists a profile's rows, and adds and removes them.

use clap::{Args, Subcommand};
use config::{Config, ProfileEdit, Sources};
use headless::{Console, printable};
use kernel::{Catalog, Fault, Host, Result};
use serde_json::{Map, Value, json};
use services::Launch;

use crate::app;
use crate::cli::Layers;

#[derive(Args)]
pub(crate) struct PluginArgs {
    #[command(subcommand)]
    action: Action,
    /// The profile [default: headless]. Adding to one that does not exist creates it
    #[arg(long, value_name = "NAME", global = true)]
    profile: Option<String>,
}

#[derive(Subcommand)]
enum Action {
    /// Show each row, whether it is on, and where it comes from
    List {
        /// Print a JSON line for each row
        #[arg(long)]
        json: bool,
    },
    /// Add a row, or enable one. It is loaded first, as a test
    Add {
        /// A `.js` file, or the name of a built-in plugin
        plugin: String,
        /// The row's id [default: the plugin's name]
        #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
        id: Option<String>,
        /// The row's settings, as an object
        #[arg(long, value_name = "JSON", value_parser = |text: &str| serde_json::from_str::<Map<String, Value>>(text))]
        config: Option<Map<String, Value>>,
    },
    /// Delete a row that was added, or disable a shipped one
    Remove { id: String },
}

impl PluginArgs {
    pub(crate) fn json(&self) -> bool {
        matches!(self.action, Action::List { json: true })
    }
}

pub(crate) async fn run(args: PluginArgs, catalog: Catalog, console: &Console) -> Result<u8> {
    let (launch, usual) = (app::launch_here()?, Layers::default().sources());
    let sources = Sources { profile: args.profile.unwrap_or(usual.profile), ..usual };
    match args.action {
        Action::List { json } => list(&Config::load(&sources, &launch, &catalog)?, json, console),
        Action::Add { plugin, id, config } => {
            let mut edit = ProfileEdit::open(&sources, &launch, &catalog)?;
            let id = edit.add(&plugin, id.as_deref(), config.as_ref())?;
            let (trial, needs_trust) = edit.trial(&id)?;
            try_out(Ok(trial), &launch, &catalog).await.map_err(not_saved)?;
            edit.save()?;
            console.print(&format!("Added `{id}` in {}.", edit.path().display()));
            if needs_trust {
                console.say(
                    "Note: tools can edit that file, so it runs here only after `jackline trust`.",
                );
            }
        }
        Action::Remove { id } => {
            let before = Config::load(&sources, &launch, &catalog);
            let mut edit = ProfileEdit::open(&sources, &launch, &catalog)?;
            let verb = if edit.remove(&id)? { "Deleted" } else { "Disabled" };
            // A config that is broken already may take more than one removal to mend.
            if let Err(fault) = try_out(edit.config(), &launch, &catalog).await
                && try_out(before, &launch, &catalog).await.is_ok()
            {
                return Err(not_saved(fault));
            }
            edit.save()?;
            console.print(&format!("{verb} `{id}` in {}.", edit.path().display()));
        }
    }
    console.check_stdout().map(|()| 0)
}

fn list(config: &Config, json: bool, console: &Console) {
    config.warnings().iter().for_each(|warning| console.say(&format!("Note: {warning}")));
    let rows = config.listing();
    let width = rows.iter().map(|row| row.id.chars().count()).max().unwrap_or(0);
    for row in rows {
        let state = if row.enabled { "on " } else { "off" };
        let name = if row.name == row.id { String::new() } else { format!("  ({})", row.name) };
        console.print(&if json {
            json!(row).to_string()
        } else {
            printable(&format!("{:width$}  {state}  {}{name}", row.id, row.origin))
        });
    }
}

/// Loads the rows and unloads them again.
async fn try_out(config: Result<Config>, launch: &Launch, catalog: &Catalog) -> Result<()> {
    let (config, host) = (config?, Host::new(catalog.clone()));
    app::provide_basics(&host, launch.clone())?;
    let loaded = host.apply(&config.rows()).await.map_err(|error| config.explain(error));
    loaded.and(host.shutdown().await)
}

fn not_saved(fault: Fault) -> Fault {
    Fault { message: format!("nothing was changed, as it would not load: {fault}"), ..fault }
}
