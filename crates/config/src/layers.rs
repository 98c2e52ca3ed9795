//! Stacks the profile, the patch files and the flags into one list of rows.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernel::{Catalog, Fault, LoadError, Result, Row, closest};
use serde_json::{Value, json};
use services::{Launch, PROJECT_PATCH, project_root};

use crate::draft::Draft;
use crate::expression::Evaluator;
use crate::node::{Lists, Node, Origin, Shape};
use crate::patch::{self, Change};
use crate::{CODE, Project, Standing, scripts, text, tighten, trust, yaml};

pub(crate) const PATCH_FILE: &str = "cordis.patch.yml";
/// What a profile that exists only in the home stands on.
const BASE_PROFILE: &str = "headless";
const MAX_NAMED: usize = 12;
const DSH_PACKAGE: &str = "@deepseek-ai/dsh-";
/// Forge's package for dsh, and the plugin that takes its place.
const FORGE: (&str, &str) = ("@agent_forge/forge-dsh", "forge-quality");

/// What a run's config is made from, apart from the files in the home.
#[derive(Debug, Clone)]
pub struct Sources {
    pub profile: String,
    /// The built-in profiles: a name, and YAML in the patch format.
    pub shipped: &'static [(&'static str, &'static str)],
    pub patches: Vec<PathBuf>,
    /// Shipped patches that flags have chosen, each with its flag.
    pub overlays: Vec<(&'static str, &'static str)>,
    pub overrides: Vec<Override>,
}

impl Sources {
    /// Those that are shipped and those in the home, in order.
    pub fn profile_names(&self, launch: &Launch) -> Vec<String> {
        let folders = fs::read_dir(launch.home.join("profiles")).into_iter().flatten().flatten();
        let mut names: Vec<String> = (folders.filter(|entry| entry.path().is_dir()))
            .filter_map(|entry| entry.file_name().into_string().ok())
            .chain(self.shipped.iter().map(|(name, _)| (*name).to_owned()))
            .collect();
        names.sort();
        names.dedup();
        names
    }
}

/// A flag or variable, as a change to one row. Its lists add to those beneath it.
#[derive(Debug, Clone)]
pub struct Override {
    /// The name of the flag or variable.
    pub origin: String,
    pub row: &'static str,
    pub config: Value,
}

#[derive(Debug)]
pub struct Config {
    profile: String,
    pub(crate) rows: Vec<Layered>,
    warnings: Vec<String>,
    files: Vec<PathBuf>,
    /// The JavaScript files that need trust, whether or not they have it.
    project_scripts: Vec<PathBuf>,
}

#[derive(Debug)]
pub(crate) struct Layered {
    pub id: String,
    pub name: String,
    pub inserted_by: Origin,
    pub is_shipped: bool,
    pub disabled_by: Option<Origin>,
    pub config: Node,
    /// If `name` is a JavaScript file that may run, its text.
    pub source: Option<String>,
}

impl Config {
    /// Keys and values inside a row's `config` are left for the host to check: see
    /// [`Config::explain`].
    pub fn load(sources: &Sources, launch: &Launch, catalog: &Catalog) -> Result<Self> {
        Self::load_with(sources, launch, catalog, None)
    }

    /// `draft` stands in for the profile's patch.
    pub(crate) fn load_with(
        sources: &Sources,
        launch: &Launch,
        catalog: &Catalog,
        draft: Option<&Draft>,
    ) -> Result<Self> {
        let profile = &sources.profile;
        let profiles = launch.home.join("profiles");
        let (base, shipped) = shipped_profile(sources, launch)?;
        let mut config = Self {
            profile: profile.clone(),
            rows: Vec::new(),
            warnings: Vec::new(),
            files: Vec::new(),
            project_scripts: Vec::new(),
        };

        let origin = Origin::named(format!("profile {base}"));
        config.apply(yaml::parse(shipped, &|_| origin.clone())?, launch, catalog)?;
        let standing: Vec<_> = catalog.standing().iter().map(|id| json!({"id": id})).collect();
        let standing =
            Node::from_json(&json!([{"insert": standing}]), &Origin::named("this program"));
        config.apply(standing, launch, catalog)?;
        config.rows.iter_mut().for_each(|row| row.is_shipped = true);
        for folder in [&profiles.join(profile), &launch.home] {
            let path = folder.join(PATCH_FILE);
            match draft.filter(|draft| draft.path == path) {
                Some(draft) => config.apply(parse(&path, &draft.text)?, launch, catalog)?,
                None => config.apply_file(path, IfMissing::Skip, launch, catalog)?,
            }
        }
        config.apply_project(launch, catalog)?;
        for patch in &sources.patches {
            config.apply_file(launch.workspace.join(patch), IfMissing::Fail, launch, catalog)?;
        }
        for (flag, patch) in &sources.overlays {
            config.apply(yaml::parse(patch, &|_| Origin::named(*flag))?, launch, catalog)?;
        }
        for flag in &sources.overrides {
            config.apply_override(flag, catalog)?;
        }
        config.read_scripts(launch)?;
        Ok(config)
    }

    /// The enabled rows, in order.
    pub fn rows(&self) -> Vec<Row> {
        let enabled = self.rows.iter().filter(|row| row.disabled_by.is_none());
        enabled
            .map(|Layered { id, name, config, source, .. }| {
                if scripts::is_script(name) {
                    return scripts::row(id, name, source.as_deref(), config.to_json());
                }
                Row { id: id.clone(), name: name.clone(), config: config.to_json() }
            })
            .collect()
    }

    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Every patch file and plugin file that was read, or would have been if it existed.
    pub fn files(&self) -> Vec<PathBuf> {
        self.files.clone()
    }

    /// The text of each JavaScript plugin that trusting the project would cover.
    pub fn project_scripts(&self) -> BTreeMap<PathBuf, String> {
        let files = self.project_scripts.iter();
        files.filter_map(|file| Some((file.clone(), text::read(file).ok()?))).collect()
    }

    /// Adds the file and line, or the flag, that set a value which the host refused.
    pub fn explain(&self, error: LoadError) -> Fault {
        let origin = match &error {
            LoadError::Config { row, error } => {
                self.row(row).map(|row| &row.config.nearest(&error.path).origin)
            }
            LoadError::Failed { .. } => None,
        };
        let fault = self.without_env(error.into());
        match origin {
            Some(origin) => Fault { message: format!("{origin}: {fault}"), ..fault },
            None => fault,
        }
    }

    pub(crate) fn row(&self, id: &str) -> Option<&Layered> {
        self.rows.iter().find(|row| row.id == id)
    }

    fn read_scripts(&mut self, launch: &Launch) -> Result<()> {
        for row in self.rows.iter_mut().filter(|row| scripts::is_script(&row.name)) {
            let file = PathBuf::from(&row.name);
            if scripts::needs_trust(&file, &row.inserted_by, launch) {
                self.project_scripts.push(file.clone());
            }
            if row.disabled_by.is_none() {
                row.source = scripts::read(&file, &row.inserted_by, launch)?;
                self.files.push(file);
            }
        }
        Ok(())
    }

    fn apply_file(
        &mut self,
        path: PathBuf,
        missing: IfMissing,
        launch: &Launch,
        catalog: &Catalog,
    ) -> Result<()> {
        self.files.push(path.clone());
        match (text::read(&path), missing) {
            (Ok(text), _) => self.apply(parse(&path, &text)?, launch, catalog),
            (Err(error), IfMissing::Skip) if error.kind() == ErrorKind::NotFound => Ok(()),
            (Err(error), _) => {
                Err(Fault::new(CODE, format!("cannot read the patch {}: {error}", path.display())))
            }
        }
    }

    fn apply_project(&mut self, launch: &Launch, catalog: &Catalog) -> Result<()> {
        let mut paths = Project::paths(launch, project_root(&launch.workspace));
        let Some(path) = paths.find(|path| path.ends_with(PROJECT_PATCH)) else { return Ok(()) };
        self.files.push(path.clone());
        if !path.exists() {
            return Ok(());
        }
        let project = Project::read(launch)?;
        let Some(text) = project.files.get(&path) else { return Ok(()) };
        let patch = parse(&path, text).map_err(trust::broken)?;
        let why = match project.standing() {
            Standing::Trusted => return self.apply(patch, launch, catalog).map_err(trust::broken),
            Standing::Changed => "This project has changed since it was trusted",
            Standing::Unknown => "This project is not trusted",
        };
        let changes = patch::changes(patch).map_err(trust::broken)?;
        let mut unused: Vec<String> =
            changes.into_iter().flat_map(|change| self.tighten(change, catalog)).collect();
        if unused.len() > MAX_NAMED {
            let more = unused.split_off(MAX_NAMED).len();
            unused.push(format!("and {more} more"));
        }
        if !unused.is_empty() {
            self.warnings.push(format!(
                "{why}, so {} may only tighten limits. Not used: {}. \
                 To use all of it, read it and run `jackline trust`.",
                path.display(),
                unused.join(", ")
            ));
        }
        Ok(())
    }

    /// Applies the part of a change that needs no trust, and names the rest.
    fn tighten(&mut self, change: Change, catalog: &Catalog) -> Vec<String> {
        let Change { origin, id, name, config, disabled, .. } = change;
        self.project_scripts.extend(name.and_then(|name| scripts::file_named(&name, &origin)));
        let Some(row) = self.rows.iter_mut().find(|row| row.id == id) else {
            return vec![format!("the row `{id}`")];
        };
        let mut unused = Vec::new();
        let was_disabled = row.disabled_by.is_some();
        if disabled.is_some_and(|it| it.has_expression() || patch::is_truthy(&it) != was_disabled) {
            unused.push("disabled".to_owned());
        }
        // If the layers beneath are wrong, the host is about to say so.
        let current = catalog.effective(&row.name, &row.config.to_json());
        match (config.map(|config| config.shape), current) {
            (Some(Shape::Map(fields)), Some(current)) => {
                let schema = catalog.schema(&row.name).unwrap_or_default();
                let sorted = tighten::sort(fields, &schema, &current);
                let layer = |fields| Node { origin: origin.clone(), shape: Shape::Map(fields) };
                row.config.merge(layer(sorted.replacing), Lists::Replace);
                row.config.merge(layer(sorted.appending), Lists::Append(&current));
                unused.extend(sorted.refused);
            }
            (Some(_), _) => unused.push("config".to_owned()),
            (None, _) => {}
        }
        unused.iter().map(|key| format!("`{id}.{key}`")).collect()
    }

    fn apply(&mut self, patch: Node, launch: &Launch, catalog: &Catalog) -> Result<()> {
        let mut evaluator = Evaluator::new(launch);
        let mut resolve =
            |node: Option<Node>| node.map_or(Ok(None), |node| evaluator.resolve(node));
        for change in patch::changes(patch)? {
            let index = match self.target(&change, catalog) {
                Ok(index) => index,
                Err(reason) => {
                    let Change { origin, id, .. } = change;
                    self.warnings.push(format!("{origin}: row `{id}` was skipped: {reason}"));
                    continue;
                }
            };
            let row = &mut self.rows[index];
            if let Some(disabled) = resolve(change.disabled)? {
                row.disabled_by = patch::is_truthy(&disabled).then_some(disabled.origin);
            }
            if let Some(config) = resolve(change.config)? {
                if !matches!(config.shape, Shape::Map(_)) {
                    return Err(config.origin.fault("`config` must hold keys and values"));
                }
                row.config.merge(config, Lists::Replace);
            }
        }
        Ok(())
    }

    /// The index of the row that a change is for, inserted if need be; or why there is none.
    fn target(&mut self, change: &Change, catalog: &Catalog) -> Result<usize, String> {
        let Change { origin, id, name, .. } = change;
        let name = name.as_deref().map(|name| if name == FORGE.0 { FORGE.1 } else { name });
        let file = name.and_then(|name| scripts::file_named(name, origin));
        let file = file.as_deref().map(Path::to_string_lossy);
        let name = file.as_deref().or(name);
        if let Some(index) = self.rows.iter().position(|row| row.id == *id) {
            let plugin = &self.rows[index].name;
            return match name {
                Some(name) if name != plugin && !name.starts_with(DSH_PACKAGE) => {
                    Err(format!("its plugin is `{plugin}`, not `{name}`."))
                }
                _ => Ok(index),
            };
        }
        if !change.inserts {
            let advice = if catalog.contains(id) {
                " Put it under `insert` to add it.".to_owned()
            } else {
                suggestion(id, self.rows.iter().map(|row| row.id.as_str()))
            };
            return Err(format!("profile `{}` has no such row.{advice}", self.profile));
        }
        let name = name.unwrap_or(id);
        let candidates = name.strip_prefix(DSH_PACKAGE).map_or([name, name], |short| [short, id]);
        let built_in = candidates.into_iter().find(|name| catalog.contains(name));
        let plugin = file.as_deref().or(built_in).ok_or_else(|| {
            format!("there is no plugin `{name}`.{}", suggestion(candidates[0], catalog.names()))
        })?;
        self.rows.push(Layered {
            id: id.clone(),
            name: plugin.to_owned(),
            inserted_by: origin.clone(),
            is_shipped: false,
            disabled_by: None,
            config: Node::empty(origin.clone()),
            source: None,
        });
        Ok(self.rows.len() - 1)
    }

    fn apply_override(&mut self, flag: &Override, catalog: &Catalog) -> Result<()> {
        let Override { origin, row: id, config } = flag;
        let unusable = |why: String| {
            Fault::new(CODE, format!("{origin} sets the row `{id}`, which {why}"))
                .hint(format!("Enable that row, or do without {origin}."))
        };
        let Some(row) = self.rows.iter_mut().find(|row| row.id == *id) else {
            return Err(unusable(format!("profile `{}` does not have", self.profile)));
        };
        if let Some(disabled_by) = &row.disabled_by {
            return Err(unusable(format!("is disabled by {disabled_by}")));
        }
        let defaults = catalog.defaults(&row.name).unwrap_or_default();
        let layer = Node::from_json(config, &Origin::named(origin.as_str()));
        row.config.merge(layer, Lists::Append(&defaults));
        Ok(())
    }
}

pub(crate) fn parse(path: &Path, text: &str) -> Result<Node> {
    let source = Arc::<str>::from(path.to_string_lossy());
    yaml::parse(text, &|line| Origin { source: source.clone(), line: Some(line), reads_env: false })
}

enum IfMissing {
    Skip,
    Fail,
}

/// The name and text of the built-in profile beneath the chosen one.
fn shipped_profile(sources: &Sources, launch: &Launch) -> Result<(&'static str, &'static str)> {
    let shipped = |wanted: &str| sources.shipped.iter().copied().find(|(name, _)| *name == wanted);
    if let Some(profile) = shipped(&sources.profile) {
        return Ok(profile);
    }
    let known = sources.profile_names(launch);
    shipped(BASE_PROFILE).filter(|_| known.contains(&sources.profile)).ok_or_else(|| {
        let meant = suggestion(&sources.profile, known.iter().map(String::as_str));
        Fault::new(CODE, format!("there is no profile `{}`", sources.profile))
            .hint(format!("The profiles are: {}.{meant}", known.join(", ")))
    })
}

pub(crate) fn suggestion<'a>(typed: &str, names: impl Iterator<Item = &'a str>) -> String {
    closest(typed, names).map(|meant| format!(" Did you mean `{meant}`?")).unwrap_or_default()
}
