//! `jackline trust`: lets a project's own settings count in full, for as long as they stay the same.

use clap::Args;
use config::{Config, Project, Sources, Standing};
use headless::Console;
use kernel::{Catalog, Result};
use services::{Launch, project_root};

use crate::app;
use crate::cli::Settings;

#[derive(Args)]
pub(crate) struct TrustArgs {
    /// Take this project's trust back
    #[arg(long, conflicts_with = "list")]
    revoke: bool,
    /// List the projects that were trusted
    #[arg(long)]
    list: bool,
}

pub(crate) fn run(args: &TrustArgs, catalog: &Catalog, console: &Console) -> Result<u8> {
    let launch = app::launch_here()?;
    let lines = if args.list {
        list(&launch)
    } else if args.revoke {
        let verb = if Project::revoke(&launch)? { "is no longer" } else { "was not" };
        vec![format!("{} {verb} trusted.", project_root(&launch.workspace).display())]
    } else {
        trust(&launch, catalog)?
    };
    for line in lines {
        // A file must not be able to hide a part of itself from the person who trusts it.
        console.print(&line.replace(|c: char| c.is_control() && c != '\t', "\u{FFFD}"));
    }
    console.check_stdout().map(|()| 0)
}

fn list(launch: &Launch) -> Vec<String> {
    let projects = Project::all_trusted(launch).into_iter();
    projects
        .map(|(root, standing)| match standing {
            Standing::Trusted => root.display().to_string(),
            Standing::Changed | Standing::Unknown => format!("{} (void: changed)", root.display()),
        })
        .collect()
}

fn trust(launch: &Launch, catalog: &Catalog) -> Result<Vec<String>> {
    let mut project = Project::read(launch)?;
    // A patch that cannot be parsed is not worth trusting.
    let sources = Settings::default().sources()?;
    let usual = Config::load(&sources, launch, catalog)?;
    // Trust is the project's, whatever the profile. One that cannot load runs nothing.
    let others = sources.profile_names(launch).into_iter().filter(|it| *it != sources.profile);
    let load = |profile| Config::load(&Sources { profile, ..sources.clone() }, launch, catalog);
    for config in others.flat_map(load).chain([usual]) {
        project.files.extend(hooks::project_files(launch, &config.rows()));
        project.files.extend(config.project_scripts());
    }
    let root = project.root.display();
    if project.is_empty() {
        return Ok(vec![format!("{root} sets nothing that needs trust.")]);
    }
    let mut lines = Vec::new();
    for (path, text) in &project.files {
        lines.push(format!("{}:", path.display()));
        lines.extend(text.lines().map(|line| format!("    {line}")));
    }
    if !project.endpoints.is_empty() {
        lines.push(format!("{}:", project.env_file.display()));
        lines.extend(project.endpoints.iter().map(|(name, url)| format!("    {name}={url}")));
        lines
            .push("Your code and your key will be sent there, wherever the key comes from.".into());
    }
    project.trust()?;
    lines.push(format!(
        "{root} is trusted until any of this changes. Undo: jackline trust --revoke"
    ));
    Ok(lines)
}
