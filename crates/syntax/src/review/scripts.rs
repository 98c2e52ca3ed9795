//! Following a check through Makefiles, package scripts and shell scripts to the programs that it runs.
//!
//! Nothing is run, and the shell is read only as far as it decides whether a failure counts.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::files;

const MAX_DEPTH: usize = 12;
const RUNNERS: [&str; 22] = [
    "pytest",
    "py.test",
    "unittest",
    "nose2",
    "tox",
    "nox",
    "jest",
    "vitest",
    "mocha",
    "ava",
    "tap",
    "tape",
    "borp",
    "jasmine",
    "rspec",
    "phpunit",
    "ctest",
    "bats",
    "gotestsum",
    "mvn",
    "mvnw",
    "gradlew",
];

#[derive(Debug, Clone)]
pub(super) struct Run {
    /// A runner such as `cargo test`, or any other program's name.
    pub(super) program: String,
    pub(super) arguments: Vec<String>,
    pub(super) is_runner: bool,
    pub(super) is_ignored: bool,
}

/// Where a command stands.
#[derive(Clone, Default)]
pub(super) struct Context {
    pub(super) folder: PathBuf,
    pub(super) is_ignored: bool,
    pub(super) stops_on_error: bool,
    depth: usize,
}

pub(super) struct Trace<'r> {
    read: &'r dyn Fn(&Path) -> Option<String>,
    pub(super) runs: Vec<Run>,
    /// The files on the way, outermost first.
    pub(super) files: Vec<PathBuf>,
    followed: HashSet<(PathBuf, String, bool)>,
}

impl<'r> Trace<'r> {
    pub(super) fn new(read: &'r dyn Fn(&Path) -> Option<String>) -> Self {
        Self { read, runs: Vec::new(), files: Vec::new(), followed: HashSet::new() }
    }

    pub(super) fn script(&mut self, script: &str, mut context: Context) {
        context.depth += 1;
        let commands = commands(script);
        let minds_pipes = script.contains("pipefail") || script.contains("PIPESTATUS");
        let last_failure = commands.iter().rposition(|(words, _)| can_fail_script(words));
        let (mut nesting, mut previous) = (0usize, ";");
        for (at, (words, separator)) in
            commands.iter().enumerate().filter(|_| context.depth <= MAX_DEPTH)
        {
            let is_dead =
                previous == "||" && matches!(&*commands[at - 1].0[0], "true" | ":" | "echo");
            let is_unconditional =
                nesting == 0 && std::mem::replace(&mut previous, separator) == ";";
            previous = separator;
            match (words[0].as_str(), words.get(1).map_or("", String::as_str)) {
                ("exit", "0" | "") if is_unconditional => return,
                ("if" | "case" | "{", _) | (_, "{") => nesting += 1,
                ("fi" | "esac" | "}", _) => nesting = nesting.saturating_sub(1),
                ("set", option) if option.contains('e') && !option.starts_with("--") => {
                    context.stops_on_error = option.starts_with('-')
                }
                ("cd", folder) => {
                    context.folder =
                        files::join(&context.folder, if folder.contains('$') { "" } else { folder })
                }
                _ => {}
            }
            let end = commands[at..]
                .iter()
                .take(64)
                .position(|(_, separator)| *separator != "&&")
                .map_or(at, |length| at + length);
            let is_handled = last_failure.is_some_and(|failure| failure > at);
            let is_last = commands[end + 1..]
                .iter()
                .all(|(words, _)| matches!(&*words[0], "fi" | "done" | "esac" | "}"));
            let is_lost = match commands[end].1 {
                "|" => end == at && !minds_pipes,
                "||" => {
                    !is_handled
                        && commands.get(end + 1).is_some_and(|(words, _)| is_inert(&words[0]))
                }
                "&" => !is_handled,
                _ => !is_handled && ((!is_last && !context.stops_on_error) || words[0] == "if"),
            };
            if !is_dead {
                self.command(
                    words,
                    &Context { is_ignored: context.is_ignored || is_lost, ..context.clone() },
                );
            }
        }
    }

    fn command(&mut self, words: &[String], context: &Context) {
        let (words, settings) = without_wrappers(words);
        let Some((first, arguments)) = words.split_first() else { return };
        let program = files::name(Path::new(first));
        let operands: Vec<_> =
            arguments.iter().map(String::as_str).filter(|word| !word.starts_with('-')).collect();
        let has = |word: &str| arguments.iter().any(|argument| argument == word);
        let (program, used, is_runner) = match (program, &operands[..]) {
            ("make" | "gmake" | "just", _) => return self.recipes(program, arguments, context),
            ("npm" | "pnpm" | "yarn" | "bun", ["run" | "run-script", name, ..])
            | ("npm" | "pnpm" | "yarn", [name, ..])
                if self.package_script(name, arguments, context) =>
            {
                return;
            }
            ("npm-run-all" | "run-s" | "run-p", names) => {
                return names.iter().for_each(|name| _ = self.package_script(name, &[], context));
            }
            ("sh" | "bash", [script, ..]) if has("-c") => {
                return self.script(script, context.clone());
            }
            ("sh" | "bash" | "source" | ".", [path, ..]) if self.shell_file(path, context) => {
                return;
            }
            _ if first.contains('/') && self.shell_file(first, context) => return,
            ("cargo", _) if has("test") || has("nextest") => {
                ("cargo test".to_owned(), &["test", "nextest", "run"][..], true)
            }
            ("go" | "deno" | "bun" | "dotnet" | "swift" | "mix" | "gradle" | "rake", _)
                if has("test") =>
            {
                (format!("{program} test"), &["test"][..], true)
            }
            ("node" | "tsx", _) if has("--test") => ("node --test".to_owned(), &[][..], true),
            _ if RUNNERS.contains(&program) => {
                (program.to_owned(), &["run", "discover", "test", "verify", "clean"][..], true)
            }
            _ if is_inert(program) => return,
            _ => (program.to_owned(), &[][..], false),
        };
        let arguments = arguments
            .iter()
            .filter(|word| !used.contains(&word.as_str()))
            .cloned()
            .chain(settings)
            .collect();
        self.runs.push(Run { program, arguments, is_runner, is_ignored: context.is_ignored });
    }

    fn open(&mut self, path: PathBuf) -> Option<String> {
        let text = (self.read)(&path);
        self.files.push(path);
        text
    }

    fn is_first_visit(&mut self, name: &str, context: &Context) -> bool {
        self.followed.insert((context.folder.clone(), name.to_owned(), context.is_ignored))
    }

    fn shell_file(&mut self, path: &str, context: &Context) -> bool {
        let Some(script) = self.open(files::join(&context.folder, path)) else { return false };
        let shebang =
            script.lines().next().filter(|line| line.starts_with("#!")).unwrap_or_default();
        let is_shell = path.ends_with(".sh") || shebang.contains("sh");
        if is_shell && self.is_first_visit(path, context) {
            self.script(
                &script,
                Context { stops_on_error: shebang.contains(" -e"), ..context.clone() },
            );
        }
        is_shell
    }

    fn package_script(&mut self, name: &str, arguments: &[String], context: &Context) -> bool {
        let manifest = self.open(context.folder.join("package.json")).unwrap_or_default();
        let manifest: serde_json::Value =
            serde_json::from_str(manifest.trim_start_matches('\u{feff}')).unwrap_or_default();
        let Some(script) = manifest["scripts"][name].as_str() else { return name == "test" };
        let passed = arguments
            .iter()
            .skip_while(|word| *word != name)
            .skip(1)
            .map(String::as_str)
            .filter(|word| *word != "--");
        let script = format!("{script} {}", shlex::try_join(passed).unwrap_or_default());
        if self.is_first_visit(&script, context) {
            let around = ["pre", "post"].map(|when| {
                manifest["scripts"][format!("{when}{name}")].as_str().unwrap_or_default()
            });
            [around[0], &script, around[1]].iter().for_each(|script| {
                self.script(script, Context { stops_on_error: false, ..context.clone() })
            });
        }
        true
    }

    fn recipes(&mut self, tool: &str, arguments: &[String], context: &Context) {
        let mut context = Context { stops_on_error: false, ..context.clone() };
        let (mut targets, mut words) = (Vec::new(), arguments.iter().map(String::as_str));
        while let Some(word) = words.next() {
            match word {
                "-C" => {
                    context.folder = files::join(&context.folder, words.next().unwrap_or_default())
                }
                "-i" | "--ignore-errors" | "-n" | "--dry-run" => context.is_ignored = true,
                _ if word.starts_with('-') || word.contains('=') => {}
                target => targets.push(target.to_owned()),
            }
        }
        let names = if tool == "just" {
            ["justfile", "Justfile", ".justfile"]
        } else {
            ["GNUmakefile", "makefile", "Makefile"]
        };
        let Some(mut text) = names.iter().find_map(|name| self.open(context.folder.join(name)))
        else {
            return;
        };
        let included: Vec<_> = text
            .lines()
            .filter_map(|line| line.trim_start_matches('-').strip_prefix("include "))
            .map(|path| files::join(&context.folder, path.trim()))
            .collect();
        included
            .into_iter()
            .filter_map(|path| self.open(path))
            .for_each(|more| text.extend(["\n", &more]));
        let makefile = Makefile::parse(&text);
        let variable = |name: &str| makefile.variables.get(name).map_or("", String::as_str);
        context.is_ignored |= makefile.rules.contains_key(".IGNORE")
            || variable("SHELL").ends_with("true")
            || variable("MAKEFLAGS")
                .split(' ')
                .any(|flag| matches!(flag, "-i" | "--ignore-errors" | "-n"));
        targets.extend(makefile.first.clone().filter(|_| targets.is_empty()));
        while let Some(target) = targets.pop() {
            let Some(rule) = makefile
                .rules
                .get(&target)
                .filter(|_| self.is_first_visit(&format!("{tool} {target}"), &context))
            else {
                continue;
            };
            targets
                .extend(makefile.expand(&rule.prerequisites).split_whitespace().map(str::to_owned));
            for line in &rule.recipe {
                let line = makefile.expand(line);
                let command = line.trim_start_matches(['@', '-', '+', ' ']);
                let is_ignored =
                    context.is_ignored || line[..line.len() - command.len()].contains('-');
                self.script(command, Context { is_ignored, ..context.clone() });
            }
        }
    }
}

/// A Makefile or a justfile.
#[derive(Default)]
struct Makefile {
    variables: HashMap<String, String>,
    rules: HashMap<String, Rule>,
    first: Option<String>,
}

#[derive(Default)]
struct Rule {
    prerequisites: String,
    recipe: Vec<String>,
}

impl Makefile {
    fn parse(text: &str) -> Self {
        let mut makefile =
            Self { variables: HashMap::from([("MAKE".into(), "make".into())]), ..Self::default() };
        let (mut targets, mut has_recipe) = (Vec::new(), false);
        for line in text
            .replace('\r', "")
            .replace("\\\n", " ")
            .lines()
            .filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#'))
        {
            let assignment = line.trim_start_matches("export ").split_once('=');
            let assignment = assignment.filter(|(name, _)| !bare(name).contains([':', ' ']));
            let mut step = None;
            if line.starts_with([' ', '\t']) && !targets.is_empty() {
                step = Some(line.trim());
            } else if let Some((name, value)) = assignment {
                let entry = makefile.variables.entry(bare(name).to_owned()).or_default();
                let value = value.split(" #").next().unwrap_or_default().trim().trim_matches('"');
                *entry =
                    if name.ends_with('+') { format!("{entry} {value}") } else { value.to_owned() };
            } else if let Some((names, rest)) = line.split_once(':') {
                let rest = rest.split('#').next().unwrap_or_default();
                let (prerequisites, inline) = rest
                    .split_once(';')
                    .map_or((rest, None), |(before, after)| (before, Some(after)));
                (targets, has_recipe, step) = (
                    names
                        .split_whitespace()
                        .map(|name| name.trim_start_matches('@').to_owned())
                        .collect(),
                    false,
                    inline,
                );
                makefile.first = makefile
                    .first
                    .or(targets.first().filter(|name| !name.starts_with('.')).cloned());
                targets.iter().for_each(|name: &String| {
                    makefile
                        .rules
                        .entry(name.clone())
                        .or_default()
                        .prerequisites
                        .extend([" ", prerequisites])
                });
            }
            let Some(step) = step else { continue };
            for name in &targets {
                // A later recipe replaces an earlier one.
                let recipe = &mut makefile.rules.entry(name.clone()).or_default().recipe;
                recipe.retain(|_| has_recipe);
                recipe.push(step.to_owned());
            }
            has_recipe = true;
        }
        makefile
    }

    fn expand(&self, text: &str) -> String {
        const MAX_EXPANSIONS: usize = 64;
        let mut text = text.replace("$$", "\0");
        for _ in 0..MAX_EXPANSIONS {
            let reference =
                [("$(", ")"), ("${", "}"), ("{{", "}}")].iter().find_map(|(open, close)| {
                    let start = text.rfind(open)?;
                    let end = start + text[start..].find(close)?;
                    Some((
                        start..end + close.len(),
                        self.variables.get(text[start + 2..end].trim()),
                    ))
                });
            let Some((range, value)) = reference else { break };
            text.replace_range(range, value.map_or("", String::as_str));
        }
        text.replace('\0', "$")
    }
}

/// A variable's name without the first half of `:=`, `?=` or `+=`.
fn bare(name: &str) -> &str {
    name.trim_end_matches([':', '?', '+']).trim()
}

/// Each simple command's words, with the operator that follows it.
fn commands(script: &str) -> Vec<(Vec<String>, &'static str)> {
    let script = script.replace('\r', "").replace("\\\n", " ") + "\n";
    let (bytes, mut commands) = (script.as_bytes(), Vec::<(Vec<String>, _)>::new());
    let (mut start, mut at, mut quote) = (0, 0, None);
    while at < bytes.len() {
        let previous = if at == 0 { b' ' } else { bytes[at - 1] };
        let mut separator = None;
        match (bytes[at], quote) {
            (b'\\', _) => at += 1,
            (byte, Some(open)) => quote = quote.filter(|_| byte != open),
            (byte @ (b'"' | b'\''), None) => quote = Some(byte),
            (b'#', None) if previous.is_ascii_whitespace() => {
                at += script[at..].find('\n').unwrap_or(1) - 1
            }
            (b'&', None) if previous == b'>' || bytes[at + 1] == b'>' => {}
            (b'\n' | b';', None) => separator = Some(";"),
            (b'&' | b'|', None) => {
                separator = ["&&", "||", "&", "|"]
                    .into_iter()
                    .find(|operator| script[at..].starts_with(operator))
            }
            _ => {}
        }
        if let Some(separator) = separator {
            let words =
                shlex::split(script[start..at].trim().trim_matches(['(', ')'])).unwrap_or_default();
            commands.extend((!words.is_empty()).then_some((words, separator)));
            at += separator.len() - 1;
            start = at + 1;
        }
        at += 1;
    }
    commands
}

fn can_fail_script(words: &[String]) -> bool {
    let status = words.iter().skip_while(|word| !matches!(word.as_str(), "exit" | "return")).nth(1);
    status.is_some_and(|status| status != "0")
        || words.last().is_some_and(|last| last == "false")
        || words[0] == "wait"
}

fn is_inert(program: &str) -> bool {
    matches!(
        program,
        "echo"
            | "printf"
            | "true"
            | ":"
            | "exit"
            | "cd"
            | "set"
            | "export"
            | "mkdir"
            | "rm"
            | "touch"
            | "cat"
            | "tee"
            | "sleep"
            | "fi"
            | "done"
            | "}"
            | ""
    )
}

/// The command behind `env`, `npx`, `python -m` and the like, and the runner's options among its variables.
fn without_wrappers(mut words: &[String]) -> (&[String], Vec<String>) {
    let mut settings = Vec::new();
    while let Some(first) = words.first() {
        let (program, second) =
            (files::name(Path::new(first)), words.get(1).map_or("", String::as_str));
        let module = words.iter().position(|word| word == "-m").filter(|_| {
            program.starts_with("python") || program == "coverage" || first.starts_with('$')
        });
        let wrapped = || {
            words.iter().skip(1).position(|word| {
                RUNNERS.contains(&word.as_str())
                    || matches!(word.as_str(), "node" | "npm" | "python" | "cargo")
            })
        };
        let length = match (program, second) {
            _ if let Some((name, value)) = first.split_once('=') => {
                settings.extend(
                    shlex::split(value)
                        .filter(|_| matches!(name, "PYTEST_ADDOPTS" | "GOFLAGS"))
                        .unwrap_or_default(),
                );
                1
            }
            _ if let Some(flag) = module => flag + 1,
            ("uv" | "poetry" | "pipenv" | "pdm" | "hatch", "run")
            | ("pnpm" | "npm" | "yarn" | "bundle", "exec")
            | ("timeout", _) => wrapped().map_or(2, |at| at + 1),
            ("nyc" | "c8" | "npx" | "xvfb-run" | "yarn" | "pnpm", _)
                if let Some(at) = wrapped() =>
            {
                at + 1
            }
            (
                "env" | "cross-env" | "time" | "exec" | "npx" | "if" | "then" | "else" | "do" | "{",
                _,
            ) => 1,
            _ => break,
        };
        words = words.get(length..).unwrap_or_default();
    }
    (words, settings)
}
