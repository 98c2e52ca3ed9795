//! Bringing the kernel up with the configured rows, and down again.

use std::sync::Arc;

use config::{Config, Keys, Sources};
use headless::{Console, Headless};
use kernel::points::PreStep;
use kernel::{Catalog, Host, OrFault, Result};
use services::{Credentials, Launch};

use crate::reload::Reloader;

pub(crate) fn launch_here() -> Result<Launch> {
    let cwd = std::env::current_dir()
        .or_fault("STARTUP", || "cannot find the current directory".into())?;
    config::launch(&cwd)
}

/// Loads the rows, runs `work` and unloads them, however it ends.
pub(crate) async fn with_rows<T>(
    catalog: Catalog,
    launch: Launch,
    sources: Sources,
    console: &Arc<Console>,
    work: impl AsyncFnOnce(&Headless) -> Result<T>,
) -> Result<T> {
    let host = Arc::new(Host::new(catalog));
    let front = Headless::attach(host.root(), console.clone());
    while_loaded(&host, launch, sources, async { work(&front).await }).await
}

/// The same, for a host that has a front already.
pub(crate) async fn while_loaded<T>(
    host: &Arc<Host>,
    launch: Launch,
    sources: Sources,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let outcome = match load(host, launch, sources).await {
        Ok(()) => work.await,
        Err(fault) => Err(fault),
    };
    let closed = host.shutdown().await;
    outcome.and_then(|value| closed.map(|()| value))
}

pub(crate) async fn load(host: &Arc<Host>, launch: Launch, sources: Sources) -> Result<()> {
    provide_basics(host, launch)?;
    let config = apply(host, &sources).await?;
    host.root().on::<dyn PreStep>(Arc::new(Reloader::new(host, sources, config.files())));
    Ok(())
}

/// The services that no row provides.
pub(crate) fn provide_basics(host: &Host, launch: Launch) -> Result<()> {
    let (root, kernel) = (host.root(), host.kernel().clone());
    root.provide::<dyn Credentials>(Arc::new(Keys::new(&launch, move |text| kernel.notice(text))))?;
    root.provide(Arc::new(launch))
}

/// Reads the config afresh and makes the loaded rows match it.
pub(crate) async fn apply(host: &Host, sources: &Sources) -> Result<Config> {
    let config = Config::load(sources, &*host.kernel().service()?, host.catalog())?;
    config.warnings().iter().for_each(|warning| host.kernel().notice(warning));
    host.apply(&config.rows()).await.map_err(|error| config.explain(error))?;
    Ok(config)
}
