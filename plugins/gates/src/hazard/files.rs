//! Commands that delete, overwrite or open up files.

use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use syntax::shell::{self, Args, Command, Host, Mode, UNKNOWN, is_among};

use super::judge::Judge;
use super::places::{Place, is_pattern, real};
use super::survey::{Reach, Selection};
use super::wording::naming;
use super::{Hazard, names};
use crate::phrase::phrase;

/// How much is written in place of what was there.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Content {
    Nothing,
    Something,
}

impl Judge<'_> {
    pub(super) fn redirections(&mut self, command: &Command) {
        for file in &command.redirections {
            let destroys = file.mode == Mode::Truncate
                || file.mode == Mode::Append && names::is_disk(&file.path);
            if destroys && file.path != "/dev/null" && self.has_room() {
                let is_lost = prints_nothing(command) || reads(command, &file.path);
                self.overwrite(
                    command,
                    &file.path,
                    if is_lost { Content::Nothing } else { Content::Something },
                );
            }
        }
    }

    pub(super) fn files(&mut self, command: &Command) {
        let args = |valued| Args::parse(command.arguments(), valued);
        match command.program() {
            "rm" | "grm" | "unlink" | "srm" | "wipe" | "rimraf" | "del-cli" => {
                let args = args("");
                let is_recursive =
                    args.has("r R recursive") || is_among(command.program(), "rimraf del-cli");
                args.operands.iter().for_each(|path| self.remove(command, path, is_recursive));
                if !is_recursive && args.operands.len() > 1 && command.host == Host::Local {
                    self.remove_several(command, &args.operands);
                }
            }
            "shred" => {
                for path in args("n s iterations size").operands {
                    self.overwrite(command, path, Content::Nothing);
                }
            }
            "truncate" => {
                let args = args("s r size reference");
                let size = args.value("s size").unwrap_or_default();
                let content = if size.starts_with(['0', '-', '<']) {
                    Content::Nothing
                } else {
                    Content::Something
                };
                let shrunk = args.operands.iter().filter(|_| !size.starts_with(['+', '>']));
                shrunk.for_each(|path| self.overwrite(command, path, content));
            }
            "tee" if !args("").has("a append") => {
                args("")
                    .operands
                    .iter()
                    .for_each(|it| self.overwrite(command, it, Content::Something));
            }
            "dd" | "dcfldd" | "dc3dd" => {
                let value =
                    |name| command.arguments().iter().find_map(|word| word.strip_prefix(name));
                let is_blank = value("if=").is_some_and(|from| {
                    is_among(from, "/dev/null /dev/zero /dev/urandom /dev/random")
                });
                if let Some(path) = value("of=") {
                    let is_there = Path::new(&command.resolve(path)).exists();
                    self.overwrite(
                        command,
                        path,
                        if is_blank && is_there { Content::Nothing } else { Content::Something },
                    );
                }
            }
            "cp" | "mv" | "install" | "ln" => {
                self.copy(command, &args("t S m o g target-directory"))
            }
            "rsync" => {
                let args = args("e f exclude include filter rsh exclude-from files-from");
                let deletes = command.arguments().iter().any(|word| word.starts_with("--del"));
                if let [_, .., target] = args.operands[..]
                    && deletes
                    && !args.has("n backup")
                {
                    self.mirror(command, target);
                } else if let [sources @ .., target] = &args.operands[..]
                    && !args.has("n b backup ignore-existing")
                    && !target.contains(':')
                {
                    for folder in sources.iter().filter(|it| it.ends_with('/')) {
                        self.merge(command, folder, target);
                    }
                }
            }
            "chmod" | "chown" | "chgrp" if args("").has("R recursive") => {
                args("").operands.iter().skip(1).for_each(|path| self.change_access(command, path));
            }
            "curl" | "wget" | "ssh-keygen" => {
                let output = match command.program() {
                    "curl" => "o output",
                    "wget" => "O output-document",
                    _ if args("").has("t") => "f",
                    _ => return,
                };
                for path in args(output).values(output).filter(|path| *path != "-") {
                    self.overwrite(command, path, Content::Something);
                }
            }
            "sed" if args("").has("i in-place") => {
                if let ["d" | "1,$d", paths @ ..] = &args("").operands[..] {
                    paths.iter().for_each(|path| self.overwrite(command, path, Content::Nothing));
                }
            }
            "tar" if args("").has("remove-files") && args("").operands.contains(&"/dev/null") => {
                let paths = args("").operands.into_iter().skip_while(|word| *word != "/dev/null");
                paths.skip(1).for_each(|path| self.remove(command, path, true));
            }
            "patch"
                if args("p i d").has("R reverse") && !args("p i d").has("o output b backup") =>
            {
                self.reverse_diff(command, args("p i d").value("i input"));
            }
            "mkdir" | "mkfifo" => self.note_made(command, &args("m").operands),
            _ => {}
        }
    }

    pub(super) fn place(&self, command: &Command, written: &str, follows: bool) -> (String, Place) {
        let mut path = command.resolve(written);
        if command.host == Host::Local {
            path = real(&path, follows || written.ends_with('/'));
        }
        let is_made = self.made.iter().any(|folder| Path::new(&path).starts_with(folder));
        let place = if is_made { Place::Disposable } else { self.places.of(&path, command.host) };
        (path, place)
    }

    /// What the line itself makes is its own to delete.
    pub(super) fn note_made(&mut self, command: &Command, folders: &[&str]) {
        for folder in folders.iter().take(16_usize.saturating_sub(self.made.len())) {
            let path = command.resolve(folder);
            if command.host == Host::Local && !path.contains(UNKNOWN) && !Path::new(&path).exists()
            {
                self.made.push(path);
            }
        }
    }

    pub(super) fn remove(&mut self, command: &Command, written: &str, is_recursive: bool) {
        if written.is_empty() || !self.has_room() {
            return;
        }
        let (path, place) = self.place(command, written, false);
        let shown = self.places.show(&path);
        let is_sweeping = is_recursive || path.contains(['*', '?']);
        let loses = match place {
            Place::Disposable => return,
            Place::Granted if !is_sweeping => return,
            Place::Unknown if !is_sweeping || is_probably_scratch(&path) => return,
            Place::Unknown => naming("hazard.loss.unknown", &shown),
            Place::Above => naming("hazard.loss.everything", &shown),
            Place::Outside if command.host == Host::Local && Path::new(&path).is_symlink() => {
                return;
            }
            Place::Outside if command.host == Host::Remote => {
                let is_built = names::is_product(&path) && !path.starts_with("/var/");
                if is_built || !is_sweeping && !names::is_precious(&path) {
                    return;
                }
                naming("hazard.loss.remote", &path)
            }
            Place::Outside | Place::Granted => naming("hazard.loss.outside", &shown),
            Place::Project(inside) => match inside.split_once('/').unwrap_or((&inside, "")) {
                ("", _) if !is_recursive => return,
                ("", _) => phrase!("hazard.loss.project"),
                (".git", part) if part.ends_with(".lock") => return,
                (".git", "" | "*" | "**/*" | "index" | "HEAD")
                | (".*" | ".[!.]*" | ".[^.]*" | ".??*" | ".git*", "")
                    if is_recursive || inside.starts_with(".git/") =>
                {
                    phrase!("hazard.loss.history")
                }
                (".git", part)
                    if is_among(
                        part.split('/').next().unwrap_or(part),
                        "objects refs logs packed-refs modules **",
                    ) =>
                {
                    phrase!("hazard.loss.history")
                }
                (".git", _) => return,
                ("**", ".git" | "*") => phrase!("hazard.loss.project"),
                _ if names::is_cache(&inside) => return,
                _ if !is_sweeping && !names::is_precious(&inside) => return,
                _ => {
                    let reach = if is_recursive { Reach::Tree } else { Reach::Files };
                    let hazard = Hazard::new(
                        "files",
                        naming("hazard.loss.path", &shown),
                        phrase!("hazard.safer.remove"),
                    );
                    return self.suspect(hazard, self.select(&path, reach));
                }
            },
        };
        self.report(Hazard::new("files", loses, phrase!("hazard.safer.remove")));
    }

    /// One source file may go unasked, but a list of them is as sweeping as a pattern.
    fn remove_several(&mut self, command: &Command, operands: &[&str]) {
        let mut sources = Vec::new();
        for written in operands {
            if self.has_room()
                && let (path, Place::Project(inside)) = self.place(command, written, false)
                && !names::is_product(&inside)
                && Path::new(&path).is_file()
            {
                sources.push((path, names::is_precious(&inside)));
            }
        }
        // A precious file is a suspect already.
        for (path, _) in sources.iter().filter(|(_, is_precious)| sources.len() > 1 && !is_precious)
        {
            let loses = naming("hazard.loss.path", &self.places.show(path));
            let hazard = Hazard::new("files", loses, phrase!("hazard.safer.remove"));
            self.suspect(hazard, self.select(path, Reach::Files));
        }
    }

    /// Git says nothing of what is in a nested checkout, so the innermost one is asked.
    fn select(&self, path: &str, reach: Reach) -> Selection {
        let root = &self.places.root;
        let mut folders = Path::new(path).ancestors().skip(1).take_while(|folder| folder != root);
        let nested = folders.find(|folder| folder.join(".git").exists());
        Selection::new(nested.unwrap_or(root), path, reach)
    }

    pub(super) fn overwrite(&mut self, command: &Command, written: &str, content: Content) {
        if names::is_disk(written) {
            let instead = phrase!("hazard.safer.image");
            return self.report(Hazard::new(
                "disks",
                naming("hazard.loss.device", written),
                instead,
            ));
        }
        let is_special = ["/dev/", "/proc/", "/sys/"].iter().any(|it| written.starts_with(it));
        if is_special || written.is_empty() || !self.has_room() {
            return;
        }
        let (path, place) = self.place(command, written, true);
        let is_pipe = || Path::new(&path).metadata().is_ok_and(|it| it.file_type().is_fifo());
        let holds_nothing =
            || command.host == Host::Local && (is_pipe() || self.places.is_new_download(&path));
        let shown = self.places.show(&path);
        match place {
            Place::Disposable | Place::Granted | Place::Unknown => {}
            _ if holds_nothing() => {}
            Place::Project(inside) if inside.starts_with(".git/") => {
                if is_among(&inside, ".git/HEAD .git/index .git/packed-refs")
                    && content == Content::Nothing
                {
                    self.report(Hazard::new(
                        "files",
                        phrase!("hazard.loss.state"),
                        phrase!("hazard.safer.write"),
                    ));
                }
            }
            Place::Project(inside) => {
                let is_precious = names::is_precious(&inside);
                // Starting a new file is how files are made, however it is spelled.
                let is_new = !is_pattern(&path) && !Path::new(&path).exists();
                let only_destroys =
                    command.program() == "shred" || is_precious && content == Content::Nothing;
                if (content == Content::Nothing || is_precious) && (!is_new || only_destroys) {
                    let hazard = Hazard::new(
                        "files",
                        naming("hazard.loss.content", &shown),
                        phrase!("hazard.safer.write"),
                    );
                    self.suspect(hazard, self.select(&path, Reach::Files));
                }
            }
            _ if content == Content::Something
                && (names::is_report(&path)
                    || command.host == Host::Remote && !names::is_precious(&path)) => {}
            Place::Above | Place::Outside => {
                let loses = naming("hazard.loss.content_outside", &shown);
                self.report(Hazard::new("files", loses, phrase!("hazard.safer.write")));
            }
        }
    }

    fn change_access(&mut self, command: &Command, written: &str) {
        if !self.has_room() {
            return;
        }
        let (path, place) = self.place(command, written, true);
        let folder = path.trim_end_matches("/*");
        let is_system = Path::new(folder).iter().count() <= 2
            || ["/etc", "/boot", "/usr/bin", "/usr/lib", "/var/lib"]
                .iter()
                .any(|it| Path::new(folder).starts_with(it));
        let is_home = self.places.home.as_deref() == Some(Path::new(folder));
        let is_local = command.host == Host::Local;
        let is_ruinous = match place {
            Place::Above => true,
            Place::Outside => is_system && (is_local || folder.len() <= 1) || is_local && is_home,
            Place::Unknown => written.ends_with(['/', '*']),
            Place::Project(_) => {
                command.arguments().iter().any(|word| is_among(word, "000 0000 a-rwx"))
            }
            Place::Disposable | Place::Granted => false,
        };
        if is_ruinous {
            let loses = naming("hazard.loss.access", &self.places.show(folder));
            self.report(Hazard::new("files", loses, phrase!("hazard.safer.access")));
        }
    }
}

fn prints_nothing(command: &Command) -> bool {
    let is_blank = |word: &String| word.is_empty() || is_among(word, "-n /dev/null");
    match command.program() {
        "" | ":" | "true" => true,
        "echo" | "printf" => command.arguments().iter().take(4).all(is_blank),
        "cat" => command.arguments() == ["/dev/null"],
        _ => false,
    }
}

/// The shell empties a file before the command can read it. `git show REV:FILE` discards as much.
fn reads(command: &Command, path: &str) -> bool {
    let mut words = command.arguments().iter().rev().take(16);
    let is_it = |word: &str| command.resolve(word) == path;
    match command.program() {
        "echo" | "printf" => false,
        "git" => words.any(|word| word.split_once(':').is_some_and(|(_, file)| is_it(file))),
        _ => words.any(|word| is_it(word)),
    }
}

/// For a path that starts with something unknown. Alone before a `/`, an empty variable would make
/// it the root of the file system, whatever its name.
fn is_probably_scratch(path: &str) -> bool {
    let (variable, rest) = path.split_once('/').unwrap_or((path, ""));
    let could_be_root = !rest.is_empty()
        && rest.chars().all(|c| "*/".contains(c))
        && !variable.contains(shell::IS_SET);
    !could_be_root && (names::suggests_scratch(variable) || names::may_be_product(rest))
}
