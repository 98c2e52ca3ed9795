//! Adding rows to a profile and removing them, through its own patch file in the home.

use std::fs;
use std::path::Path;

use kernel::{Catalog, Fault, OrFault, Result};
use serde_json::{Map, Value};
use services::Launch;

use crate::draft::Draft;
use crate::dump::quoted;
use crate::layers::{PATCH_FILE, suggestion};
use crate::patch::Change;
use crate::{CODE, Config, Sources, scripts, text};

/// Nothing is written until [`ProfileEdit::save`], and no other edit can start meanwhile.
pub struct ProfileEdit<'a> {
    sources: &'a Sources,
    launch: &'a Launch,
    catalog: &'a Catalog,
    draft: Draft,
    is_new_profile: bool,
}

impl<'a> ProfileEdit<'a> {
    /// A profile that does not exist is created by saving.
    pub fn open(sources: &'a Sources, launch: &'a Launch, catalog: &'a Catalog) -> Result<Self> {
        let profile = &sources.profile;
        if Path::new(profile).file_name().is_none_or(|name| name != profile.as_str()) {
            return Err(Fault::new(CODE, format!("`{profile}` cannot be a profile's name"))
                .hint("Give a word, not a path."));
        }
        let folder = launch.home.join("profiles").join(profile);
        let is_new_profile = !folder.exists();
        let draft = Draft::open(folder.join(PATCH_FILE))?;
        Ok(Self { sources, launch, catalog, draft, is_new_profile })
    }

    pub fn path(&self) -> &Path {
        &self.draft.path
    }

    /// The config as it would be after saving.
    pub fn config(&self) -> Result<Config> {
        Config::load_with(self.sources, self.launch, self.catalog, Some(&self.draft))
    }

    /// The config for testing the row `id`, and whether its file is still to be trusted. The user
    /// has just named that file, so it is tested all the same.
    pub fn trial(&self, id: &str) -> Result<(Config, bool)> {
        let mut config = self.config()?;
        let held_back = (config.rows.iter_mut())
            .find(|row| row.id == id && scripts::is_script(&row.name) && row.source.is_none());
        let Some(row) = held_back else { return Ok((config, false)) };
        let source = text::read(row.name.as_ref());
        row.source = Some(source.or_fault(CODE, || format!("cannot read {}", row.name))?);
        Ok((config, true))
    }

    /// Inserts a row for a file or a built-in plugin, or enables its row. Returns the row's id.
    pub fn add(
        &mut self,
        plugin: &str,
        id: Option<&str>,
        settings: Option<&Map<String, Value>>,
    ) -> Result<String> {
        let before = self.config()?;
        let is_row = id.is_none_or(|id| id == plugin) && before.row(plugin).is_some();
        let (name, own_id) =
            if is_row { (plugin.into(), plugin.into()) } else { self.resolve(plugin)? };
        let id = id.map_or(own_id, Into::into);
        let settings = settings.map(|it| format!("config: {}", Value::from(it.clone())));
        let settings = settings.unwrap_or_default();
        let row = quoted(&id);
        match before.row(&id) {
            None => {
                let name = quoted(&name);
                let entry =
                    format!("- insert:\n    - id: {row}\n      name: {name}\n      {settings}");
                self.draft.append(entry.trim_end())?;
            }
            Some(old) if old.disabled_by.is_some() && (is_row || old.name == name) => {
                self.draft.delete(|change| only_switches(change, &id))?;
                if !settings.is_empty() || !self.is_enabled(&id)? {
                    let entry = format!("- id: {row}\n  disabled: false\n  {settings}");
                    self.draft.append(entry.trim_end())?;
                }
            }
            Some(old) => {
                return Err(old.inserted_by.fault(format_args!("there is a row `{id}` already")).hint(
                    "Remove it first, or name the new one with --id. A patch can change its settings.",
                ));
            }
        }
        let after = self.config()?;
        match after.row(&id).map(|row| &row.disabled_by) {
            Some(None) => Ok(id),
            Some(Some(origin)) => {
                Err(origin.fault(format_args!("this disables `{id}`")).hint("Change it there."))
            }
            None => Err(Fault::new(CODE, after.warnings().join("\n"))),
        }
    }

    /// Deletes a row that this file inserts, or disables a shipped one. Says whether it was deleted.
    pub fn remove(&mut self, id: &str) -> Result<bool> {
        let is_own = self.draft.changes()?.iter().any(|change| change.inserts && change.id == id);
        if is_own {
            self.draft.delete(|change| change.id == id)?;
            // One row can be removed while another is broken.
            if !self.config().is_ok_and(|config| config.row(id).is_some()) {
                return Ok(true);
            }
        }
        let config = self.config()?;
        let row = config.row(id).ok_or_else(|| {
            let meant = suggestion(id, config.rows.iter().map(|row| row.id.as_str()));
            Fault::new(CODE, format!("profile `{}` has no row `{id}`", self.sources.profile))
                .hint(format!("`jackline plugin list` shows its rows.{meant}"))
        })?;
        if !row.is_shipped {
            let fault = row.inserted_by.fault(format_args!("this inserts `{id}`"));
            return Err(fault.hint("Delete it there."));
        }
        self.draft.delete(|change| only_switches(change, id))?;
        self.draft.append(&format!("- {{ id: {}, disabled: true }}", quoted(id)))?;
        if self.is_enabled(id)? {
            return Err(Fault::new(CODE, format!("a later patch enables `{id}` again"))
                .hint("Delete its `disabled: false` from the home's patch or the project's."));
        }
        Ok(false)
    }

    pub fn save(&self) -> Result<()> {
        self.draft.save()
    }

    fn is_enabled(&self, id: &str) -> Result<bool> {
        Ok(self.config()?.row(id).is_some_and(|row| row.disabled_by.is_none()))
    }

    /// The row's `name`, and its usual id.
    fn resolve(&self, plugin: &str) -> Result<(String, String)> {
        if self.catalog.contains(plugin) {
            return Ok((plugin.into(), plugin.into()));
        }
        let path = Path::new(plugin);
        if !scripts::is_script(path) {
            let meant = suggestion(plugin, self.catalog.names());
            return Err(Fault::new(
                CODE,
                format!("`{plugin}` is no built-in plugin or `.js` file"),
            )
            .hint(format!("npm packages cannot be added: a plugin is one file.{meant}")));
        }
        let file = (self.launch.workspace.join(path).canonicalize())
            .or_fault(CODE, || format!("cannot open {plugin}"))?;
        let id = path.file_stem().unwrap_or_default().to_string_lossy();
        Ok((file.to_string_lossy().into(), id.into()))
    }
}

impl Drop for ProfileEdit<'_> {
    fn drop(&mut self) {
        if let Some(folder) = self.path().parent().filter(|_| self.is_new_profile) {
            // It fails, rightly, if the patch was saved.
            let _ = fs::remove_dir(folder);
        }
    }
}

fn only_switches(change: &Change, id: &str) -> bool {
    change.id == id && !change.inserts && change.config.is_none()
}
