//! `jackline demo`: a replayed model, real tools and a throw-away project.

use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, io};

use headless::{Console, Task};
use kernel::{Catalog, OrFault, Result};

use crate::cli::Settings;
use crate::{app, task};

const FILES: [(&str, &str); 3] = [
    ("project/leap.sh", include_str!("../demo/project/leap.sh")),
    ("project/test.sh", include_str!("../demo/project/test.sh")),
    ("recording.jsonl", include_str!("../demo/recording.jsonl")),
];

pub(crate) async fn run(catalog: Catalog, console: &Arc<Console>) -> Result<u8> {
    let folder =
        unpack().or_fault("DEMO", || "cannot write the demo to a temporary folder".into())?;
    let recording = folder.join("recording.jsonl");
    let launch = config::launch(&folder.join("project"))?;
    let messages = models::recorded_task(&recording)?;
    console.say(&format!(
        "This is a replay: the model's replies are scripted, so it needs no key and no network.\n\
         The tools, the sandbox and the checks are real, and work in {}.\n\n> {}\n",
        launch.workspace.display(),
        messages.join(" ")
    ));
    let mut sources = Settings::default().sources()?;
    sources.overrides = vec![task::replay_of(&recording)];
    let task = Task { messages, cwd: launch.workspace.clone(), ..Task::default() };
    app::with_rows(catalog, launch, sources, console, async |front| front.run(task).await).await
}

/// The folder stays, so that the person can look at the result.
fn unpack() -> io::Result<PathBuf> {
    let folder = tempfile::Builder::new().prefix("jackline-demo-").tempdir()?.keep();
    fs::create_dir(folder.join("project"))?;
    for (name, content) in FILES {
        fs::write(folder.join(name), content)?;
    }
    Ok(folder)
}
