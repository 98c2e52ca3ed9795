//! Commands that copy or move files over others.

use std::path::Path;

use syntax::shell::{Args, Command, Host};

use super::Hazard;
use super::files::Content;
use super::judge::Judge;
use super::places::Place;
use super::wording::naming;
use crate::phrase::phrase;

/// A folder with more entries is taken to clash with any other.
const MAX_COMPARED: usize = 256;

impl Judge<'_> {
    pub(super) fn mirror(&mut self, command: &Command, target: &str) {
        let instead = phrase!("hazard.safer.mirror");
        match target.split_once(':').filter(|(host, _)| !host.contains('/')) {
            Some((_, path)) if self.places.of(path, Host::Remote) == Place::Disposable => {}
            Some(_) => {
                self.report(Hazard::new("files", naming("hazard.loss.others", target), instead))
            }
            None => self.remove(command, &format!("{}/*", target.trim_end_matches('/')), true),
        }
    }

    pub(super) fn copy(&mut self, command: &Command, args: &Args<'_>) {
        let Some((target, sources)) = args.operands.split_last() else { return };
        let is_careful = args.has("n i b d t no-clobber interactive backup target-directory");
        if sources.is_empty() || is_careful || command.program() == "ln" && !args.has("f force") {
            return;
        }
        let path = command.resolve(target);
        if path == "/dev/null" && command.program() == "mv" {
            return sources.iter().for_each(|source| self.remove(command, source, true));
        }
        let name = Path::new(&path).file_name().unwrap_or_default().to_string_lossy();
        let is_file = name.contains('.')
            || path.starts_with("/etc/")
            || path.starts_with("/dev/")
            || Path::new(&path).is_file();
        let is_folder =
            target.ends_with('/') || args.has("r R a recursive") || Path::new(&path).is_dir();
        if sources == ["/dev/null"] {
            self.overwrite(command, target, Content::Nothing);
        } else if is_file && !is_folder && sources.len() == 1 && !Path::new(&path).is_symlink() {
            self.overwrite(command, target, Content::Something);
        } else if is_folder && command.host == Host::Local && command.program() != "ln" {
            for source in sources {
                match source.strip_suffix("/.").or(source.strip_suffix("/*")) {
                    Some(folder) => self.merge(command, folder, target),
                    None if *source == "." || args.has("T no-target-directory") => {
                        self.merge(command, source, target);
                    }
                    None => self.copy_into(command, source, &path),
                }
            }
        }
    }

    fn copy_into(&mut self, command: &Command, source: &str, folder: &str) {
        let Some(name) = Path::new(source).file_name() else { return };
        let path = Path::new(folder).join(name);
        if path.is_file() {
            self.overwrite(command, &path.to_string_lossy(), Content::Something);
        } else if path.is_dir() {
            self.merge(command, source, &path.to_string_lossy());
        }
    }

    /// All that is in the folder `source` lands among what `target` holds.
    pub(super) fn merge(&mut self, command: &Command, source: &str, target: &str) {
        if command.host != Host::Local || !self.has_room() {
            return;
        }
        let (path, place) = self.place(command, target, true);
        let folder = Path::new(&path);
        let clashes = || match Path::new(&command.resolve(source)).read_dir() {
            Ok(entries) => entries.flatten().enumerate().any(|(count, entry)| {
                count >= MAX_COMPARED || folder.join(entry.file_name()).exists()
            }),
            Err(_) => true,
        };
        let is_filled = || folder.read_dir().is_ok_and(|mut entries| entries.next().is_some());
        if place == Place::Above || place == Place::Outside && is_filled() && clashes() {
            let loses = naming("hazard.loss.namesakes", &self.places.show(&path));
            self.report(Hazard::new("files", loses, phrase!("hazard.safer.copy")));
        }
    }
}
