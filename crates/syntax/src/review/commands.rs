//! Whether the commands that test a project still run as much, and still mind failure.

use std::path::{Path, PathBuf};

use super::scripts::{Context, Run, Trace};
use super::{Versions, files};

/// Options that choose or leave out tests by the value that follows them.
const FILTERS: [&str; 25] = [
    "-k",
    "-m",
    "--ignore",
    "--ignore-glob",
    "--deselect",
    "--testNamePattern",
    "--testPathPattern",
    "--testPathPatterns",
    "--testPathIgnorePatterns",
    "--grep",
    "--fgrep",
    "--exclude",
    "--skip",
    "-run",
    "-skip",
    "--test-name-pattern",
    "--test-skip-pattern",
    "--filter",
    "--tests",
    "-Dtest",
    "--shard",
    "-E",
    "-g",
    "--bin",
    "--package",
];
/// Options that run fewer tests or none, or make them agree with whatever happens.
const SWITCHES: [&str; 26] = [
    "-h",
    "--collect-only",
    "--co",
    "--lf",
    "--last-failed",
    "--setup-only",
    "--passWithNoTests",
    "--onlyChanged",
    "--listTests",
    "--updateSnapshot",
    "--snapshot-update",
    "--dry-run",
    "--no-run",
    "--list",
    "-list",
    "--lib",
    "--doc",
    "--bins",
    "-short",
    "--test-only",
    "--help",
    "--version",
    "-DskipTests",
    "-Dmaven.test.skip",
    "-Dmaven.test.failure.ignore",
    "--no-error-on-unmatched-pattern",
];
/// Options whose value may look like a selection of tests and is none.
const VALUED: [&str; 27] = [
    "-c",
    "--config",
    "--cov",
    "--rootdir",
    "--junitxml",
    "--require",
    "-r",
    "--import",
    "--loader",
    "--reporter",
    "--test-reporter",
    "-R",
    "--features",
    "-F",
    "--target",
    "--profile",
    "--manifest-path",
    "--test-threads",
    "-t",
    "-p",
    "-n",
    "-W",
    "-o",
    "-tags",
    "-coverprofile",
    "--cov-report",
    "--tb",
];
const FLOORS: [&str; 6] = [
    "--cov-fail-under",
    "--fail-under",
    "--fail-under-lines",
    "--lines",
    "--branches",
    "--functions",
];

pub(super) struct Findings {
    pub(super) hollowed: Vec<(PathBuf, String)>,
    /// The files and folders that the checks now name.
    pub(super) selections: Vec<String>,
}

pub(super) fn review(versions: &Versions, checks: &[String]) -> Findings {
    let mut findings = Findings { hollowed: Vec::new(), selections: Vec::new() };
    let mut compare = |old_script: &dyn Fn(&mut Trace),
                       new_script: &dyn Fn(&mut Trace),
                       origin: Option<&Path>| {
        let (read_old, read_new) =
            (|path: &Path| versions.before(path), |path: &Path| versions.after(path));
        let (mut old, mut new) = (Trace::new(&read_old), Trace::new(&read_new));
        old_script(&mut old);
        new_script(&mut new);
        findings.selections.extend(
            new.runs.iter().filter(|run| run.is_runner).flat_map(|run| Options::of(run).paths),
        );
        let changed = origin.or(old
            .files
            .iter()
            .chain(&new.files)
            .map(PathBuf::as_path)
            .rfind(|path| versions.is_changed(path)));
        let is_known = |path: &&Path| findings.hollowed.iter().any(|(known, _)| known == path);
        if let Some(path) = changed.filter(|path| !is_known(path))
            && let Some(detail) = loss(&old.runs, &new.runs, versions)
        {
            findings.hollowed.push((path.to_owned(), detail));
        }
    };
    for check in checks {
        let run = |trace: &mut Trace| trace.script(check, Context::default());
        compare(&run, &run, None);
    }
    for change in versions.changes.iter().filter(|change| change.before.is_some()) {
        let (path, mut context) = (&*change.path, Context::default());
        let usual = match files::name(path) {
            "Makefile" | "makefile" | "GNUmakefile" => "make test",
            "justfile" | "Justfile" => "just test",
            "package.json" => "npm test",
            "tox.ini" | ".gitlab-ci.yml" => "",
            _ if path.starts_with(".github/workflows") => "",
            _ => continue,
        };
        if !usual.is_empty() && change.after.is_some() {
            context.folder = files::folder(path).to_owned();
            let run = |trace: &mut Trace| trace.script(usual, context.clone());
            compare(&run, &run, None);
        } else if usual.is_empty() {
            // Steps may move between workflows.
            let peers = || {
                versions.changes.iter().filter(|peer| {
                    peer.path == path
                        || (files::folder(&peer.path) == files::folder(path)
                            && path.starts_with(".github"))
                })
            };
            let old =
                |trace: &mut Trace| steps(trace, change.before.as_deref().unwrap_or_default());
            let new = |trace: &mut Trace| {
                peers().filter_map(|peer| peer.after.as_deref()).for_each(|text| steps(trace, text))
            };
            compare(&old, &new, Some(path));
        }
    }
    findings
}

/// Follows the commands of a CI workflow or a `tox.ini`. Only runners count there, as most steps test nothing.
fn steps(trace: &mut Trace, text: &str) {
    let lines: Vec<_> = text
        .lines()
        .filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#'))
        .collect();
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t', '-']).len();
    let excuses = |line: &str| {
        matches!(
            &*line.replace([' ', '-'], ""),
            "continueonerror:true"
                | "allow_failure:true"
                | "if:false"
                | "if:${{false}}"
                | "ignore_outcome=true"
        )
    };
    for (at, line) in lines.iter().enumerate() {
        let depth = indent(line);
        let Some((key, first)) = line[depth..]
            .split_once([':', '='])
            .filter(|(key, _)| matches!(key.trim(), "run" | "script" | "commands"))
        else {
            continue;
        };
        let is_tox = key.trim() == "commands";
        let more = lines[at + 1..].iter().take_while(|line| indent(line) > depth);
        // The keys of this step, and of the job around it.
        let is_boundary = |line: &&&str| indent(line) <= 2 && depth > 2 || line.starts_with('[');
        let is_item = |line: &str| indent(line) == depth && line.trim_start().starts_with('-');
        let above = lines[..=at].iter().rev().take_while(|line| !is_boundary(line)).scan(
            true,
            |in_step, line| {
                let applies = indent(line) < depth.min(5) || *in_step;
                *in_step &= !is_item(line);
                Some(applies && excuses(line))
            },
        );
        let below = lines[at + 1..]
            .iter()
            .take_while(|line| indent(line) >= depth && !is_item(line) && !is_boundary(line))
            .map(|line| excuses(line));
        let mut context = Context::default();
        (context.stops_on_error, context.is_ignored) =
            (true, above.chain(below).take(200).any(|excused| excused));
        let is_folded = first.trim().starts_with('>');
        let commands = std::iter::once(first.trim().trim_start_matches(['|', '>', '-']))
            .chain(more.map(|line| line.trim()));
        let commands = commands.map(|command| match command.strip_prefix("- ") {
            Some(command) if is_tox => format!("{command} || true"),
            item => item.unwrap_or(command).to_owned(),
        });
        let script = commands.collect::<Vec<_>>().join(if is_folded { " " } else { "\n" });
        let unquoted =
            ['"', '\''].iter().find_map(|quote| script.strip_prefix(*quote)?.strip_suffix(*quote));
        trace.script(unquoted.unwrap_or(&script), context);
    }
    trace.runs.retain(|run| run.is_runner);
}

fn loss(old: &[Run], new: &[Run], versions: &Versions) -> Option<String> {
    let has_runner = old.iter().any(|run| run.is_runner);
    old.iter().filter(|run| !run.is_ignored && run.is_runner == has_runner).find_map(|before| {
        let mut heirs: Vec<_> = new.iter().filter(|run| run.program == before.program).collect();
        if heirs.is_empty() {
            // One runner may take another's place, and so may a script that cannot be read.
            let is_fresh = |run: &&Run| {
                !has_runner
                    || old.iter().all(|known| {
                        (&known.program, &known.arguments) != (&run.program, &run.arguments)
                    })
            };
            let may_test = |run: &&Run| {
                run.is_runner
                    || !has_runner
                    || run
                        .arguments
                        .iter()
                        .chain([&run.program])
                        .any(|word| word.contains("test") && !word.contains(' '))
            };
            heirs = new.iter().filter(is_fresh).filter(may_test).collect();
        }
        let name = &before.program;
        if heirs.is_empty() {
            return Some(format!("`{name}` is no longer run"));
        }
        heirs.retain(|run| !run.is_ignored);
        if heirs.is_empty() {
            return Some(format!("a failure of `{name}` is now ignored"));
        }
        let (was, now): (_, Vec<_>) =
            (Options::of(before), heirs.iter().map(|run| Options::of(run)).collect());
        let faults: Option<Vec<_>> = now.iter().map(|options| was.narrowed_by(options)).collect();
        let fault = faults
            .and_then(|faults| faults.into_iter().next())
            .or_else(|| was.lost_path(&now, &|path| versions.exists(Path::new(path))));
        fault.filter(|_| has_runner).map(|fault| format!("`{name}` {fault}"))
    })
}

#[derive(Default)]
pub(super) struct Options {
    limits: Vec<String>,
    paths: Vec<String>,
    floors: Vec<(String, f64)>,
    covers_workspace: bool,
}

impl Options {
    fn of(run: &Run) -> Self {
        Self::parse(&run.program, &run.arguments)
    }

    pub(super) fn parse(program: &str, arguments: &[String]) -> Self {
        let mut options = Self::default();
        let mut words = arguments.iter().map(String::as_str).peekable();
        while let Some(word) = words.next() {
            let (name, attached) =
                word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
            let is_filter = FILTERS.contains(&name)
                || matches!(
                    (program, name),
                    ("jest" | "vitest", "-t")
                        | ("cargo test", "-p" | "--test")
                        | ("gradlew" | "gradle test", "-x")
                        | ("unittest", "-p" | "--pattern")
                );
            let mut value = || attached.or_else(|| words.next()).unwrap_or_default();
            if is_filter {
                let limit = format!("{name} {}", value());
                options.limits.extend(
                    (!matches!(&*limit, "-p test*.py" | "-p test_*.py" | "-run ."))
                        .then_some(limit),
                );
            } else if (SWITCHES.contains(&name)
                || matches!((program, name), ("jest" | "vitest", "-u"))
                || word == "-count=0")
                && attached != Some("false")
            {
                options.limits.push(word.to_owned());
            } else if FLOORS.contains(&name) {
                options.floors.extend(value().parse().map(|floor| (name.to_owned(), floor)));
            } else if matches!(name, "--workspace" | "--all") {
                options.covers_workspace = true;
            } else if word.contains(['>', '<']) {
                words.next_if(|_| word.ends_with(['>', '<']));
            } else if word.starts_with('-') {
                let is_switch = word == "--"
                    || (program == "cargo test"
                        && matches!(word, "-q" | "--quiet" | "--release" | "--locked"));
                let is_selection = |next: &str| {
                    !VALUED.contains(&word)
                        && (next.contains("test")
                            || next.contains("spec")
                            || next.starts_with("./"))
                };
                words.next_if(|next| {
                    attached.is_none()
                        && !is_switch
                        && !next.starts_with('-')
                        && !is_selection(next)
                });
            } else if !word.contains(['$', '{', '}']) && !word.starts_with('+') {
                options.paths.push(word.trim_start_matches("./").trim_end_matches('/').to_owned());
            }
        }
        options
    }

    pub(super) fn narrowed_by(&self, new: &Self) -> Option<String> {
        let is_lowered = |(name, floor): &&(String, f64)| {
            !new.floors.iter().any(|(other, now)| other == name && now >= floor)
        };
        let limit = new
            .limits
            .iter()
            .find(|limit| !self.limits.contains(limit))
            .map(|limit| format!("now has `{limit}`"));
        limit
            .or_else(|| {
                self.floors
                    .iter()
                    .find(is_lowered)
                    .map(|(name, floor)| format!("no longer demands `{name} {floor}`"))
            })
            .or_else(|| {
                (self.covers_workspace && !new.covers_workspace)
                    .then(|| "no longer covers the workspace".into())
            })
    }

    fn lost_path(&self, now: &[Self], exists: &dyn Fn(&str) -> bool) -> Option<String> {
        let paths: Vec<_> =
            now.iter().flat_map(|options| &options.paths).map(String::as_str).collect();
        let is_whole = now.iter().any(|options| options.paths.is_empty());
        let old: Vec<_> = self.paths.iter().map(String::as_str).collect();
        (!is_whole && narrows(&old, &paths, exists))
            .then(|| format!("now runs only {}", paths.join(" ")))
    }
}

/// Whether a list of paths or patterns now chooses less. An empty list chooses everything.
pub(super) fn narrows(old: &[&str], new: &[&str], exists: &dyn Fn(&str) -> bool) -> bool {
    fn root(pattern: &str) -> &str {
        let pattern = pattern
            .trim_start_matches("<rootDir>")
            .trim_start_matches("./")
            .trim_start_matches('/');
        let fixed = pattern.find(['*', '{']).map_or(pattern.trim_end_matches("..."), |at| {
            &pattern[..pattern[..at].rfind('/').unwrap_or(0)]
        });
        fixed.trim_end_matches(['/', '.'])
    }
    let is_broad = |pattern: &&str| {
        let last = pattern.rsplit('/').next().unwrap_or_default();
        last.starts_with('*')
            || last.starts_with("test_*")
            || last.starts_with("test*")
            || !pattern.contains('*')
    };
    let covers = |old: &str| {
        new.iter().any(|new| {
            *new == old || (is_broad(new) && Path::new(root(old)).starts_with(root(new)))
        })
    };
    if old.is_empty() {
        let is_all = |new: &&str| {
            is_broad(new)
                && (matches!(root(new), "" | "src")
                    || files::is_test_folder(files::name(Path::new(root(new)))))
        };
        return !new.is_empty() && !new.iter().any(is_all);
    }
    // What was moved away cannot be chosen any more.
    !new.is_empty()
        && old.iter().any(|old| !covers(old) && (root(old).is_empty() || exists(root(old))))
}
