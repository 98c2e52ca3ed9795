//! Checks that a project's people wrote down: make targets, just recipes and test scripts.

use std::collections::BTreeMap;
use std::path::Path;

use super::Check;
use super::toolchains::Toolchain;
use super::tree::Tree;

const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];
const JUSTFILES: [&str; 3] = ["justfile", "Justfile", ".justfile"];
const MAX_RULES_FOLLOWED: usize = 200;

pub(super) struct Recipe {
    pub(super) check: Check,
    /// All that it runs, as far as its file shows.
    text: String,
    is_named_test: bool,
}

impl Recipe {
    /// Whether it stands for a toolchain's own check: it does unless it plainly runs something else.
    pub(super) fn replaces(&self, toolchain: Toolchain) -> bool {
        let used: Vec<_> =
            programs(&self.text).filter_map(|program| toolchain_of(&program)).collect();
        (used.is_empty() || used.contains(&toolchain))
            && (self.is_named_test || self.text.contains("test"))
    }
}

pub(super) fn tests(tree: &Tree, folder: &Path) -> Option<Recipe> {
    let target = |name| {
        rule(tree, folder, "make", &MAKEFILES, name)
            .or_else(|| rule(tree, folder, "just", &JUSTFILES, name))
    };
    target("test")
        .or_else(|| target("tests"))
        .or_else(|| script(tree, folder))
        .or_else(|| target("check"))
}

/// A Makefile's build, if it runs a compiler.
pub(super) fn build(tree: &Tree, folder: &Path) -> Option<Check> {
    let rules = Rules::parse(&MAKEFILES.iter().find_map(|name| tree.read(folder, name))?);
    let is_source =
        |name: &String| [".c", ".cc", ".cpp"].iter().any(|extension| name.ends_with(extension));
    let has_sources =
        [folder, &folder.join("src")].iter().any(|place| tree.names(place).iter().any(is_source));
    let target = ["all", "build"]
        .into_iter()
        .find(|name| rules.by_name.contains_key(*name))
        .or(rules.first.as_deref())?;
    let is_build = has_sources
        && !["run", "install", "clean", "help"].contains(&target)
        && !does_more_than_test(&rules.expanded(target));
    let command = if rules.first.as_deref() == Some(target) {
        "make".into()
    } else {
        format!("make {target}")
    };
    is_build.then(|| Check::new(folder, command).or(format!("make {target}")))
}

fn rule(tree: &Tree, folder: &Path, program: &str, files: &[&str], name: &str) -> Option<Recipe> {
    let file = files.iter().find_map(|file| tree.read(folder, file))?;
    let rules = Rules::parse(&file);
    let (rule, text) = (rules.by_name.get(name)?, rules.expanded(name));
    if does_more_than_test(&text)
        || (program == "just" && rule.needs_arguments)
        || (rule.commands.is_empty() && rule.prerequisites.is_empty())
    {
        return None;
    }
    let mut check = Check::new(folder, format!("{program} {name}"));
    let sets_variables =
        file.lines().any(|line| line.starts_with("export") || line.starts_with("set dotenv"));
    if let ([command], [], false) = (&rule.commands[..], &rule.prerequisites[..], sets_variables) {
        check = check.or(command.trim_start_matches('@'));
    }
    Some(Recipe { check, text, is_named_test: name != "check" })
}

fn script(tree: &Tree, folder: &Path) -> Option<Recipe> {
    let names = ["test.sh", "run_tests.sh", "run-tests.sh", "runtests.sh"];
    let mut paths = ["", "scripts/"].into_iter().flat_map(|place| names.map(|name| (place, name)));
    let (path, text) = paths.find_map(|(place, name)| {
        Some((format!("{place}{name}"), tree.read(&folder.join(place), name)?))
    })?;
    let check =
        Check::new(folder, format!("bash {path}")).or(format!("./{path}")).or(format!("sh {path}"));
    (!does_more_than_test(&text)).then_some(Recipe { check, text, is_named_test: true })
}

/// The words of a script that could name a program or its subcommand, in lower case.
fn programs(script: &str) -> impl Iterator<Item = String> {
    let commands = script
        .lines()
        .map(|line| line.split('#').next().unwrap_or_default())
        .flat_map(|line| line.split([';', '&', '|']));
    let commands = commands.filter(|command| {
        !["echo ", "printf "]
            .iter()
            .any(|print| command.trim_start_matches([' ', '\t', '@']).starts_with(print))
    });
    commands.flat_map(str::split_whitespace).filter(|word| !word.starts_with("--")).map(|word| {
        let word = word.trim_matches(|c| "@-$(){}\"'".contains(c));
        let is_program = word.starts_with("./") && word.ends_with(".sh")
            || word.contains("bin/")
            || word.ends_with('w');
        let name = if is_program { word.rsplit('/').next().unwrap_or(word) } else { word };
        name.trim_end_matches(".sh").to_lowercase()
    })
}

/// Whether a script deploys, installs, needs containers or never ends.
pub(super) fn does_more_than_test(script: &str) -> bool {
    let beyond = "docker docker-compose docker_compose podman kubectl helm terraform vagrant ansible-playbook ssh scp sudo apt-get \
                  deploy publish push twine watchexec entr ptw";
    let installers = ["pip", "pip3", "npm", "pnpm", "yarn", "poetry", "uv", "brew", "cargo", "go"];
    let words: Vec<_> = programs(script).collect();
    let installs = |pair: &[String]| {
        installers.contains(&pair[0].as_str())
            && ["install", "ci", "sync", "watch"].contains(&pair[1].as_str())
    };
    words.iter().any(|word| beyond.split(' ').any(|program| program == word))
        || words.windows(2).any(installs)
}

fn toolchain_of(program: &str) -> Option<Toolchain> {
    Some(match program {
        "cargo" => Toolchain::Cargo,
        "npm" | "npx" | "pnpm" | "yarn" | "bun" | "jest" | "vitest" | "mocha" => Toolchain::Node,
        "pytest" | "unittest" | "tox" | "nox" => Toolchain::Python,
        "go" | "gotestsum" => Toolchain::Go,
        "mvn" | "mvnw" | "gradle" | "gradlew" => Toolchain::Jvm,
        _ => return None,
    })
}

/// A Makefile or a justfile, whose rules look enough alike.
#[derive(Default)]
struct Rules {
    by_name: BTreeMap<String, Rule>,
    variables: BTreeMap<String, String>,
    first: Option<String>,
}

#[derive(Default)]
struct Rule {
    prerequisites: Vec<String>,
    commands: Vec<String>,
    /// In a justfile, where the words after its name are parameters.
    needs_arguments: bool,
}

impl Rules {
    fn parse(file: &str) -> Self {
        let (mut rules, mut open) = (Self::default(), Vec::<String>::new());
        for line in file
            .replace("\\\n", " ")
            .lines()
            .filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#'))
        {
            if line.starts_with([' ', '\t']) {
                open.iter().for_each(|name| {
                    rules.by_name.entry(name.clone()).or_default().commands.push(line.trim().into())
                });
                continue;
            }
            let line = line.split('#').next().unwrap_or_default();
            let header = line.split_once(':').filter(|(names, rest)| {
                !rest.trim_start_matches(':').starts_with('=') && !is_assignment(names)
            });
            if let Some((names, rest)) = header {
                open = rules.add(names.trim_start_matches('@'), rest.trim_start_matches(':'));
            } else if let Some((name, value)) = line.split_once('=') {
                let name = name
                    .trim_end_matches([' ', '\t', ':', '?', '+'])
                    .rsplit(' ')
                    .next()
                    .unwrap_or_default();
                rules.variables.entry(name.into()).or_default().extend([value, " "]);
            }
        }
        rules
    }

    /// Returns the names that the following commands belong to.
    fn add(&mut self, names: &str, rest: &str) -> Vec<String> {
        let (prerequisites, command) = rest.split_once(';').unwrap_or((rest, ""));
        let names: Vec<_> = names.split_whitespace().map(String::from).collect();
        for name in &names {
            let rule = self.by_name.entry(name.clone()).or_default();
            rule.prerequisites.extend(prerequisites.split_whitespace().map(String::from));
            rule.commands.extend((!command.trim().is_empty()).then(|| command.trim().into()));
            rule.needs_arguments |= names[1..]
                .iter()
                .any(|parameter| !parameter.starts_with('*') && !parameter.contains('='));
        }
        if self.first.is_none() {
            self.first =
                names.first().filter(|name| !name.starts_with('.') && !name.contains('%')).cloned();
        }
        names
    }

    /// A rule's commands, with those of the rules and the values of the variables that it names.
    fn expanded(&self, name: &str) -> String {
        let (mut names, mut text, mut next) = (vec![name], String::new(), 0);
        while let Some(&name) = names.get(next) {
            let rule = self.by_name.get(name);
            let commands =
                rule.into_iter().flat_map(|rule| &rule.commands).chain(self.variables.get(name));
            let mut named: Vec<&str> =
                rule.into_iter().flat_map(|rule| &rule.prerequisites).map(String::as_str).collect();
            for command in commands {
                let recurses =
                    ["make ", "MAKE", "just "].iter().any(|program| command.contains(program));
                let words = command.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c));
                named.extend(words.filter(|word| {
                    self.variables.contains_key(*word)
                        || (recurses && self.by_name.contains_key(*word))
                }));
                text.extend([command, "\n"]);
            }
            for name in named {
                if names.len() < MAX_RULES_FOLLOWED && !names.contains(&name) {
                    names.push(name);
                }
            }
            next += 1;
        }
        text
    }
}

/// `URL = http`, as against a just recipe's `test filter=""`.
fn is_assignment(before_colon: &str) -> bool {
    before_colon.split_once('=').is_some_and(|(name, _)| {
        name.trim_start_matches("export ")
            .trim_end_matches([' ', '?', '+'])
            .split_whitespace()
            .count()
            < 2
    })
}
