//! The checks of a JavaScript or TypeScript package.

use std::path::Path;

use serde_json::Value;

use super::Check;
use super::recipes::does_more_than_test;
use super::same::words;
use super::toolchains::{Package, Toolchain};
use super::tree::{Tree, is_test_folder};

const LOCK_FILES: [(&str, &str); 5] = [
    ("pnpm-lock.yaml", "pnpm"),
    ("yarn.lock", "yarn"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
    ("package-lock.json", "npm"),
];

pub(super) fn package(tree: &Tree, folder: &Path) -> Option<Package> {
    let Some(text) = tree.read(folder, "package.json") else {
        let check = (folder == Path::new("")).then(|| built_in_runner(tree, folder))??;
        return Some(Package::new(Toolchain::Node, folder, String::new(), vec![check]));
    };
    let Ok(manifest) = serde_json::from_str::<Value>(&text) else {
        return Some(Package::new(
            Toolchain::Node,
            folder,
            text,
            vec![Check::new(folder, run(manager(tree, folder), "test"))],
        ));
    };
    let scripts = Scripts { folder, manager: manager(tree, folder), all: &manifest["scripts"] };
    let tests = scripts.tests().or_else(|| built_in_runner(tree, folder));
    let recursive =
        ["--workspaces", "-ws", "-r", "--recursive", "workspaces", "turbo", "lerna", "run-many"];
    let body = scripts.expanded("test");
    let runs_members = tests.is_some()
        && body
            .split_whitespace()
            .any(|word| recursive.contains(&word) && (word != "-r" || body.contains("pnpm")));
    let (name, has_tests) = (manifest["name"].as_str().map(Into::into), tests.is_some());
    let checks = tests.or_else(|| scripts.build(tree)).into_iter().collect();
    Some(Package {
        name,
        has_tests,
        runs_members,
        ..Package::new(Toolchain::Node, folder, text, checks)
    })
}

/// `CI` turns off the watch modes that are on by default.
pub(super) fn unseen_script(tree: &Tree) -> Check {
    let command = run(manager(tree, Path::new("")), "test");
    Check::new(Path::new(""), format!("CI=true {command}")).or(command)
}

fn manager(tree: &Tree, folder: &Path) -> &'static str {
    let declared = folder.ancestors().find_map(|above| {
        let manifest: Value = serde_json::from_str(&tree.read(above, "package.json")?).ok()?;
        let name = manifest["packageManager"].as_str()?.split('@').next()?;
        LOCK_FILES.iter().find(|(_, manager)| *manager == name)
    });
    let locked = || {
        let lock = tree.nearest(folder, &LOCK_FILES.map(|(lock, _)| lock))?;
        LOCK_FILES.iter().find(|(name, _)| lock.ends_with(name))
    };
    declared.or_else(locked).map_or("npm", |(_, manager)| manager)
}

fn run(manager: &str, script: &str) -> String {
    // `bun test` is Bun's own runner, not the script.
    if script == "test" && manager != "bun" {
        format!("{manager} test")
    } else {
        format!("{manager} run {script}")
    }
}

struct Scripts<'a> {
    folder: &'a Path,
    manager: &'static str,
    all: &'a Value,
}

impl Scripts<'_> {
    /// A script with its hooks and the scripts that it calls.
    fn expanded(&self, name: &str) -> String {
        let mut names = vec![format!("pre{name}"), name.to_owned(), format!("post{name}")];
        let mut text = String::new();
        let mut next = 0;
        while let Some(name) = names.get(next) {
            let body = self.all[name].as_str().unwrap_or_default();
            let calls = ["npm ", "yarn ", "bun ", "run-s ", "run-p ", "npm-run-all "]
                .iter()
                .any(|runner| body.contains(runner));
            for word in body.split_whitespace().filter(|word| calls && self.all[word].is_string()) {
                if !names.iter().any(|name| name == word) {
                    names.push(word.into());
                }
            }
            text.extend([body, "\n"]);
            next += 1;
        }
        text
    }

    /// `None` if it is missing, is the placeholder, never ends or does more than it should.
    fn check(&self, name: &str) -> Option<Check> {
        let (body, whole) = (self.all[name].as_str()?, self.expanded(name));
        if body.trim().is_empty()
            || body.contains("no test specified")
            || does_more_than_test(&whole)
            || watches(&whole)
        {
            return None;
        }
        let command = run(self.manager, name);
        let dashes = if self.manager == "npm" { " --" } else { "" };
        let once = match body {
            _ if body.contains("ng test") && !body.contains("watch") => {
                format!("{command}{dashes} --watch=false")
            }
            _ if body.contains("karma start") && !body.contains("single-run") => {
                format!("{command}{dashes} --single-run")
            }
            _ if ["react-scripts test", "craco test", "react-app-rewired test"]
                .iter()
                .any(|runner| whole.contains(runner)) =>
            {
                format!("CI=true {command}")
            }
            _ => command.clone(),
        };
        let mut check = Check::new(self.folder, once).or(command);
        if whole.trim() == body.trim() {
            check = check.or(body);
        }
        Some(check)
    }

    fn tests(&self) -> Option<Check> {
        ["test", "test:ci", "test:run", "test:once", "test:unit"]
            .iter()
            .find_map(|name| self.check(name))
            .or_else(|| self.unwatched())
    }

    /// The `test` script's own command, without its watch flag.
    fn unwatched(&self) -> Option<Check> {
        let mut words = words(self.all["test"].as_str()?)?;
        words.retain(|word| {
            !is_watch_flag(word) && !["-w", "watch", "dev"].contains(&word.as_str())
        });
        let exec = match self.manager {
            "npm" => "npx --no -- ",
            "pnpm" => "pnpm exec ",
            "yarn" => "yarn run ",
            _ => "bun run ",
        };
        let exec = match words.first()?.as_str() {
            "node" => "",
            "jest" | "mocha" | "ava" | "tsx" => exec,
            "vitest" => {
                words.insert(1, "run".into());
                exec
            }
            _ => return None,
        };
        Some(Check::new(
            self.folder,
            format!("{exec}{}", shlex::try_join(words.iter().map(String::as_str)).ok()?),
        ))
    }

    fn build(&self, tree: &Tree) -> Option<Check> {
        let compiler = || {
            let tsc = tree
                .nearest(self.folder, &["node_modules/.bin/tsc"])
                .filter(|_| tree.has(self.folder, "tsconfig.json"))?;
            Some(Check::new(self.folder, format!("{} --noEmit", tsc.display())))
        };
        ["typecheck", "type-check", "build"]
            .iter()
            .find_map(|name| self.check(name))
            .or_else(compiler)
    }
}

fn is_watch_flag(word: &str) -> bool {
    matches!(word.trim_end_matches("=true"), "--watch" | "--watchAll")
}

fn watches(script: &str) -> bool {
    script.split(['\n', '&', ';', '|']).any(|command| {
        let words: Vec<_> = command.split_whitespace().collect();
        let has = |names: &[&str]| words.iter().any(|word| names.contains(word));
        let is_flagged = words
            .iter()
            .enumerate()
            .any(|(at, word)| is_watch_flag(word) && words.get(at + 1) != Some(&"false"));
        is_flagged
            || has(&["nodemon", "--ui"])
            || (has(&["mocha", "vitest", "ava", "tsc"]) && has(&["-w"]))
            || (has(&["vitest", "tsx", "cypress"]) && has(&["watch", "dev", "open"]))
    })
}

/// `node --test`, where test files use it and no script says so.
fn built_in_runner(tree: &Tree, folder: &Path) -> Option<Check> {
    const FILES_READ: usize = 5;
    let uses_it = ["", "test", "tests", "src", "lib"].iter().any(|name| {
        let place = folder.join(name);
        let names = tree.names(&place);
        let scripts = names.iter().filter(|file| {
            [".js", ".mjs", ".cjs"].iter().any(|extension| file.ends_with(extension))
        });
        let tests = scripts.filter(|file| file.contains("test") || is_test_folder(Path::new(name)));
        tests
            .take(FILES_READ)
            .any(|file| tree.read(&place, file).is_some_and(|text| text.contains("node:test")))
    });
    uses_it.then(|| Check::new(folder, "node --test"))
}
