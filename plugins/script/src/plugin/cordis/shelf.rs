//! The plugins that agents have defined. Each is its agent's alone, and goes when that agent does.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use kernel::points::SessionEnd;
use kernel::{Agent, Context, Fault, Result, async_trait};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::plugin::CODE;
use crate::plugin::author::{Author, MODEL_SCOPE};
use crate::plugin::instance::Instance;

const MAX_PACKAGES: usize = 128;
const MAX_RUNNING: usize = 8;

pub(super) struct Shelf {
    ctx: Context,
    plugins: Mutex<Vec<Defined>>,
    numbers: AtomicU64,
}

pub(super) struct Defined {
    pub id: String,
    owner: String,
    packages: Vec<(String, Package)>,
    /// With its package's id.
    running: Option<(String, Arc<Instance>)>,
}

pub(super) struct Package {
    pub name: String,
    pub purpose: String,
    pub code: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) enum Mode {
    Run,
    Update,
}

impl Shelf {
    pub(super) fn new(ctx: Context) -> Self {
        Self { ctx, plugins: Mutex::default(), numbers: AtomicU64::new(1) }
    }

    /// Returns the ids of the plugin and of the package.
    pub(super) async fn define_new(
        &self,
        agent: &Agent,
        prefix: &str,
        package: Package,
    ) -> Result<(String, String)> {
        let mut plugins = self.plugins.lock().await;
        check_room(&plugins)?;
        let number = self.numbers.fetch_add(1, Ordering::Relaxed);
        let (id, owner) = (format!("{prefix}-{number}"), agent.id().into());
        let mut plugin = Defined { id: id.clone(), owner, packages: Vec::new(), running: None };
        let package_id = plugin.add(package);
        plugins.push(plugin);
        Ok((id, package_id))
    }

    pub(super) async fn define(&self, agent: &Agent, id: &str, package: Package) -> Result<String> {
        let mut plugins = self.plugins.lock().await;
        check_room(&plugins)?;
        Ok(find(&mut plugins, agent, id)?.add(package))
    }

    pub(super) async fn run(
        &self,
        agent: &Agent,
        id: &str,
        package: &str,
        mode: Mode,
    ) -> Result<Value> {
        let mut plugins = self.plugins.lock().await;
        let others =
            plugins.iter().filter(|other| other.running.is_some() && other.id != id).count();
        let plugin = find(&mut plugins, agent, id)?;
        plugin.package(package)?;
        if others >= MAX_RUNNING {
            return Err(Fault::new(CODE, format!("{MAX_RUNNING} plugins are running already"))
                .hint("Stop one with cordis_stop."));
        }
        if mode == Mode::Run && plugin.running.as_ref().is_some_and(|(other, _)| other != package) {
            return Err(Fault::new(CODE, format!("another package of {id} is running"))
                .hint("Replace it with the mode `update`."));
        }
        let before = plugin.stop().await;
        if let Err(fault) = plugin.start(&self.ctx, agent, package).await {
            if let Some(before) = before {
                plugin.start(&self.ctx, agent, &before).await?;
            }
            return Err(fault);
        }
        Ok(plugin.describe())
    }

    pub(super) async fn stop(&self, agent: &Agent, id: &str) -> Result<Value> {
        let mut plugins = self.plugins.lock().await;
        let plugin = find(&mut plugins, agent, id)?;
        plugin.stop().await;
        Ok(plugin.describe())
    }

    pub(super) async fn clear(&self, chosen: impl Fn(&Defined) -> bool) {
        let gone: Vec<_> = self.plugins.lock().await.extract_if(.., |it| chosen(it)).collect();
        for mut plugin in gone.into_iter().rev() {
            plugin.stop().await;
        }
    }

    /// All of an agent's plugins, one of them, or one package with its code.
    pub(super) async fn describe(
        &self,
        agent: &Agent,
        id: Option<&str>,
        package: Option<&str>,
    ) -> Result<Value> {
        let mut plugins = self.plugins.lock().await;
        let Some(id) = id else {
            let own = plugins.iter().filter(|plugin| plugin.owner == agent.id());
            return Ok(json!({"plugins": own.map(Defined::describe).collect::<Vec<_>>()}));
        };
        let plugin = find(&mut plugins, agent, id)?;
        let Some(package_id) = package else { return Ok(plugin.describe()) };
        let Package { name, purpose, code } = plugin.package(package_id)?;
        Ok(
            json!({"packageId": package_id, "name": name, "purpose": purpose, "code": {"host": code}}),
        )
    }
}

#[async_trait]
impl SessionEnd for Shelf {
    async fn ending(&self, agent: &Agent) -> Result<()> {
        self.clear(|plugin| plugin.owner == agent.id()).await;
        Ok(())
    }
}

impl Defined {
    fn add(&mut self, package: Package) -> String {
        let id = format!("pkg-{}", self.packages.len() + 1);
        self.packages.push((id.clone(), package));
        id
    }

    fn package(&self, id: &str) -> Result<&Package> {
        let found = self.packages.iter().find(|(other, _)| other == id);
        found.map(|(_, package)| package).ok_or_else(|| unknown("package", id))
    }

    async fn start(&mut self, ctx: &Context, agent: &Agent, package: &str) -> Result<()> {
        let program = json!({"name": self.id, "body": self.package(package)?.code, "config": {}});
        let scope = ctx.child(&format!("{MODEL_SCOPE}{}", self.id));
        let instance = Instance::start(scope, Author::Model(agent.clone()), program).await?;
        self.running = Some((package.into(), instance));
        Ok(())
    }

    /// Returns the package that was running.
    async fn stop(&mut self) -> Option<String> {
        self.running.as_ref()?.1.stop().await;
        self.running.take().map(|(package, _)| package)
    }

    fn describe(&self) -> Value {
        let packages = self.packages.iter().map(|(id, package)| {
            json!({"packageId": id, "name": package.name, "purpose": package.purpose})
        });
        let mut described = json!({"pluginId": self.id, "status": "stopped"});
        if let Some((package, instance)) = &self.running {
            described["status"] = "running".into();
            described["packageId"] = package.as_str().into();
            described["registered"] =
                instance.registered.lock().values().map(|it| it.label.as_str()).collect();
        }
        described["packages"] = packages.collect();
        described
    }
}

fn find<'a>(plugins: &'a mut [Defined], agent: &Agent, id: &str) -> Result<&'a mut Defined> {
    let found = plugins.iter_mut().find(|plugin| plugin.id == id && plugin.owner == agent.id());
    found.ok_or_else(|| unknown("plugin", id))
}

fn unknown(what: &str, id: &str) -> Fault {
    Fault::new(CODE, format!("you have defined no {what} `{id}`"))
        .hint("List yours with cordis_inspect_self. They last only until the run ends.")
}

fn check_room(plugins: &[Defined]) -> Result<()> {
    if plugins.iter().map(|plugin| plugin.packages.len()).sum::<usize>() >= MAX_PACKAGES {
        return Err(Fault::new(CODE, format!("{MAX_PACKAGES} packages are defined already"))
            .hint("Delete a plugin with cordis_undefine."));
    }
    Ok(())
}
