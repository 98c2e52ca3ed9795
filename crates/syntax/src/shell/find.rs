//! `find`, `fd` and `xargs`: what they would list, as patterns, and what they would run on it.

use super::walk::Walker;
use super::{Args, is_among, unknown};

/// The tests of one `find` that narrow what it lists. Those on age, size or owner count as true.
#[derive(Default)]
struct Filter {
    names: Vec<String>,
    is_shallow: bool,
    /// Whether it lists only empty files and folders, or broken links.
    is_contentless: bool,
    is_negated: bool,
}

impl Walker<'_> {
    pub(super) fn find(&mut self, argv: &[String]) -> String {
        self.emit(argv.to_vec(), Vec::new(), None);
        let options =
            argv.iter().skip(1).take_while(|word| is_among(word, "-H -L -P -E -x")).count();
        let words = argv.get(1 + options..).unwrap_or_default();
        let roots = words.iter().take_while(|word| !word.starts_with(['-', '(', '!'])).count();
        let (roots, mut words) = words.split_at(roots);
        let (mut filter, mut output) = (Filter::default(), None);
        while let Some(word) = words.split_off_first() {
            let is_negated = filter.is_negated;
            match word.as_str() {
                "!" | "-not" => filter.is_negated = true,
                "(" if is_negated => {
                    words = &words[words.iter().position(|it| it == ")").unwrap_or(words.len())..];
                }
                "-name" | "-iname" | "-path" | "-ipath" | "-wholename" | "-regex" | "-iregex" => {
                    let pattern = words.split_off_first().filter(|_| !is_negated);
                    filter.names.extend(pattern.map(|pattern| as_name(word, pattern)));
                }
                "-maxdepth" => filter.is_shallow = words.first().is_some_and(|depth| depth == "1"),
                "-empty" => filter.is_contentless |= !is_negated,
                "-xtype" | "-type" => {
                    filter.is_contentless |=
                        !is_negated && words.first().is_some_and(|it| it == "l")
                }
                "-size" => {
                    filter.is_contentless |=
                        !is_negated && words.first().is_some_and(|it| it == "0")
                }
                "-prune" if words.first().is_some_and(|it| is_among(it, "-o -or )")) => {
                    filter.names.clear()
                }
                "-delete" => {
                    let found = self.found(roots, &filter);
                    output = Some(self.for_each("find", &["rm".into(), "--".into()], None, &found));
                }
                "-exec" | "-execdir" | "-ok" | "-okdir" => {
                    let end =
                        words.iter().position(|it| it == ";" || it == "+").unwrap_or(words.len());
                    let found = self.found(roots, &filter);
                    output = Some(self.for_each("find", &words[..end], Some("{}"), &found));
                    words = &words[end..];
                }
                _ => {}
            }
            filter.is_negated &= !is_negated;
        }
        output.unwrap_or_else(|| self.found(roots, &filter).join("\n"))
    }

    pub(super) fn fd(&mut self, argv: &[String]) -> String {
        self.emit(argv.to_vec(), Vec::new(), None);
        let exec = argv.iter().position(|word| is_among(word, "-x -X --exec --exec-batch"));
        let (words, command) = argv.split_at(exec.unwrap_or(argv.len()));
        let args = Args::parse(words, "e extension t type E exclude d max-depth");
        let mut names: Vec<String> =
            args.values("e extension").map(|it| format!("*.{it}")).collect();
        if names.is_empty() {
            let test = if args.has("g glob") { "-name" } else { "-regex" };
            names.extend(args.operands.get(1).map(|pattern| as_name(test, pattern)));
        }
        let roots: Vec<String> = args.operands.iter().skip(2).map(|root| (*root).into()).collect();
        let is_contentless = args.values("t type").any(|kind| is_among(kind, "e empty"));
        let found = self.found(&roots, &Filter { names, is_contentless, ..Filter::default() });
        match command.get(1..) {
            Some(command) => self.for_each("fd", command, slot_in(command), &found),
            None => found.join("\n"),
        }
    }

    pub(super) fn xargs(&mut self, program: &str, words: &[String]) -> String {
        let valued = "I J n P L d a s E j jobs max-args max-procs delimiter arg-file";
        let (args, words) = Args::leading(words, valued);
        let end = words.iter().position(|word| word == ":::").unwrap_or(words.len());
        let (command, listed) = words.split_at(end);
        let input = self.scope.input.clone().filter(|input| self.spend(input.len()));
        let items = match (listed.get(1..), input) {
            (Some(listed), _) => listed.to_vec(),
            (None, Some(input)) => input.split_whitespace().map(String::from).collect(),
            (None, None) => vec![unknown("stdin")],
        };
        self.for_each(program, command, args.value("I J replace").or(slot_in(command)), &items)
    }

    /// Runs `command` with each item in `slot`, or else once with all of them at its end.
    fn for_each(
        &mut self,
        by: &str,
        command: &[String],
        slot: Option<&str>,
        items: &[String],
    ) -> String {
        self.via(by, |walker| {
            walker.scope.input = None;
            let Some(slot) = slot.filter(|slot| !slot.is_empty()) else {
                let runs = !items.is_empty() && !command.is_empty();
                return if runs { walker.run([command, items].concat()) } else { items.join("\n") };
            };
            let slots: usize = command.iter().map(|word| word.matches(slot).count()).sum();
            let mut output = String::new();
            for item in items {
                if !walker.spend_on(command) || !walker.spend(slots.saturating_mul(item.len())) {
                    break;
                }
                output +=
                    &walker.run(command.iter().map(|word| word.replace(slot, item)).collect());
            }
            output
        })
    }

    fn found(&mut self, roots: &[String], filter: &Filter) -> Vec<String> {
        let (here, anything) = ([".".to_owned()], ["*".to_owned()]);
        let roots = if roots.is_empty() { &here } else { roots };
        let names = if filter.names.is_empty() { &anything } else { &filter.names[..] };
        let below = if filter.is_shallow { "" } else { "**/" };
        let pairs = roots.iter().flat_map(|root| names.iter().map(move |name| (root, name)));
        pairs
            .take_while(|_| !filter.is_contentless)
            .map(|(root, name)| format!("{}/{below}{name}", root.trim_end_matches('/')))
            .take_while(|pattern| self.spend(pattern.len() + 16))
            .collect()
    }
}

fn slot_in(command: &[String]) -> Option<&'static str> {
    command.iter().any(|word| word.contains("{}")).then_some("{}")
}

/// A pattern for the end of a path, which matches all that the test does.
fn as_name(test: &str, pattern: &str) -> String {
    if !test.ends_with("regex") {
        return pattern.trim_start_matches("./").trim_start_matches("*/").into();
    }
    let pattern = pattern.trim_end_matches('$');
    let stem = pattern.trim_end_matches(|c: char| c.is_alphanumeric() || "._-".contains(c));
    match &pattern[stem.len()..] {
        "" | "." => "*".into(),
        ending => format!("*{ending}"),
    }
}
