//! The syntax error that an edit introduced, if any.
//!
//! Parsing is most of an edit's cost, so the definitions around the change are tried alone first.
//! If they parse both before and after, the file is no worse. Otherwise all of it is parsed, and
//! the old text only if the new one has an error.

use std::ops::Range;
use std::path::Path;

use tree_sitter::Node;

use crate::review::files::Language;
use crate::review::tree::{parse_with_errors, parser_for};

/// The indentation of a method.
const ONE_LEVEL: usize = 4;
const MAX_QUOTE_CHARS: usize = 30;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SyntaxError {
    pub line: usize,
    /// A short phrase, such as ``missing `}` ``.
    pub detail: String,
}

/// `None` too for a language without a grammar here. `old` is `None` for a new file.
pub fn new_error(path: &Path, old: Option<&str>, new: &str) -> Option<SyntaxError> {
    let language = Language::of(path)?;
    let change = old.map(|old| Change::new(old, new));
    if change.as_ref().is_some_and(|change| change.is_harmless(language)) || is_dialect(path, new) {
        return None;
    }
    let mut found = errors(new, language).filter(|found| !found.is_empty())?;
    let Some(change) = change else { return found.into_iter().next().map(|(_, error)| error) };
    let changed = change.first + 1..change.new.len() - change.kept + 1;
    let touches = |lines: &Range<usize>| lines.start <= changed.end && changed.start <= lines.end;
    let known = errors(old?, language)?;
    if !known.is_empty() {
        // Recovery from an old error goes other ways after any edit, so only a clear case counts.
        let is_clear = found.len() > known.len();
        found.retain(|(lines, _)| is_clear && changed.contains(&lines.start));
    }
    let nearest = found.iter().position(|(lines, _)| touches(lines)).unwrap_or(0);
    let (lines, error) = found.into_iter().nth(nearest)?;
    // An unclosed bracket spoils all that is around it. The edit is the better place to look.
    let is_vague = lines.start + 1 < changed.start && lines.contains(&changed.start);
    Some(match is_vague {
        true => SyntaxError { line: changed.start, detail: "an error at or near this line".into() },
        false => error,
    })
}

/// Flow has JavaScript's extensions and not its grammar, and TypeScript's grammar here knows too
/// little of declaration files.
fn is_dialect(path: &Path, text: &str) -> bool {
    path.to_string_lossy().contains(".d.")
        || text[..text.floor_char_boundary(1000)].contains("@flow")
}

/// Two texts by line.
struct Change<'a> {
    old: Vec<&'a str>,
    new: Vec<&'a str>,
    /// How many lines at the start are the same.
    first: usize,
    /// And how many at the end.
    kept: usize,
}

impl<'a> Change<'a> {
    fn new(old: &'a str, new: &'a str) -> Self {
        let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
        let first = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
        let ends = old[first..].iter().rev().zip(new[first..].iter().rev());
        let kept = ends.take_while(|(a, b)| a == b).count();
        Self { old, new, first, kept }
    }

    fn is_harmless(&self, language: Language) -> bool {
        // Alone, a Go function parses where only statements may stand.
        let depths: &[usize] = if language == Language::Go { &[0] } else { &[ONE_LEVEL, 0] };
        let mut excerpts: Vec<_> = depths.iter().filter_map(|depth| self.excerpt(*depth)).collect();
        excerpts.dedup();
        excerpts.into_iter().any(|(start, left)| {
            [&self.new, &self.old].into_iter().all(|lines| {
                let text = lines[start..lines.len() - left].concat();
                errors(&text, language).is_some_and(|errors| errors.is_empty())
            })
        })
    }

    /// The paragraphs around the change that start no deeper than `depth`, as the numbers of lines
    /// before and after them. `None` if they are too much of the file to save time.
    fn excerpt(&self, mut depth: usize) -> Option<(usize, usize)> {
        let (lines, end) = (&self.new, self.new.len() - self.kept);
        let opens_paragraph = |at: usize| at == 0 || indentation(lines[at - 1]).is_none();
        let changed =
            lines[self.first..end].iter().chain(&self.old[self.first..self.old.len() - self.kept]);
        depth = changed.filter_map(|line| indentation(line)).fold(depth, usize::min);
        let start = (0..self.first).rev().find(|at| {
            let Some(own) = indentation(lines[*at]) else { return false };
            depth = depth.min(own);
            own == depth && opens_paragraph(*at)
        });
        let start = start.or((indentation(lines.first()?) == Some(0)).then_some(0))?;
        let is_past = |at: &usize| {
            let continues = ["else", "elif", "except", "finally", "catch", "}", ")", "]", "."];
            let is_next = *at > end
                && opens_paragraph(*at)
                && !continues.iter().any(|word| lines[*at].trim_start().starts_with(word));
            indentation(lines[*at]).is_some_and(|own| own < depth || (own == depth && is_next))
        };
        let end = (end..lines.len()).find(is_past).unwrap_or(lines.len());
        ((end - start) * 3 < lines.len()).then_some((start, lines.len() - end))
    }
}

/// `None` for a blank line.
fn indentation(line: &str) -> Option<usize> {
    line.find(|c: char| !c.is_whitespace())
}

/// In order, each with the lines that it spans. `None` if the text was not parsed.
fn errors(text: &str, language: Language) -> Option<Vec<(Range<usize>, SyntaxError)>> {
    let tree = parse_with_errors(&mut parser_for(language, text.len())?, text, None)?;
    let (mut found, mut open) = (Vec::new(), vec![tree.root_node()]);
    let mut report = |node: Node, detail: String| {
        let lines = node.start_position().row + 1..node.end_position().row + 2;
        found.push((lines.clone(), SyntaxError { line: lines.start, detail }));
    };
    let mut cursor = tree.walk();
    while let Some(node) = open.pop() {
        if language == Language::Rust && is_beyond_grammar(text, node) {
            continue;
        }
        let children: Vec<_> = node.children(&mut cursor).collect();
        if node.is_missing() {
            report(node, format!("missing `{}`", node.kind()));
        } else if node.is_error() && !children.iter().any(Node::has_error) {
            let line = text.get(node.byte_range()).and_then(|text| text.lines().next());
            let quote: String = line.unwrap_or_default().chars().take(MAX_QUOTE_CHARS).collect();
            report(node, format!("cannot make sense of `{}`", quote.trim()));
        } else if language == Language::Python
            && let Some((node, detail)) = misindented(text, node, &children)
        {
            report(node, detail.into());
        }
        let holds_blocks = |child: &Node| {
            language == Language::Python
                && (child.kind() == "block"
                    || ["_statement", "_definition", "_clause"]
                        .iter()
                        .any(|end| child.kind().ends_with(end)))
        };
        open.extend(
            children.into_iter().rev().filter(|child| child.has_error() || holds_blocks(child)),
        );
    }
    Some(found)
}

/// Where Rust's grammar here refuses valid code. Brackets have to pair up there all the same.
fn is_beyond_grammar(text: &str, node: Node) -> bool {
    let source = text.get(node.byte_range()).unwrap_or_default();
    let is_known_gap = match node.kind() {
        "foreign_mod_item" | "macro_definition" | "token_tree" | "where_clause" => true,
        "expression_statement" | "let_declaration" => {
            ["&raw", "<raw", "str!", "try!"].iter().any(|word| source.contains(word))
        }
        _ => false,
    };
    let pairs_up = |(open, close)| source.matches(open).count() == source.matches(close).count();
    is_known_gap && [('(', ')'), ('[', ']'), ('{', '}')].into_iter().all(pairs_up)
}

/// Python's grammar here lets wrong indentation pass.
fn misindented<'t>(
    text: &str,
    node: Node<'t>,
    children: &[Node<'t>],
) -> Option<(Node<'t>, &'static str)> {
    if !matches!(node.kind(), "module" | "block") || node.has_error() {
        return None;
    }
    let statements = children.iter().filter(|child| child.is_named() && !child.is_extra());
    if node.kind() == "block" && statements.clone().next().is_none() {
        return Some((node, "expected an indented block"));
    }
    let mut margins = statements.filter_map(|statement| {
        let start = statement.start_byte();
        let margin = text.get(start.checked_sub(statement.start_position().column)?..start)?;
        margin.trim().is_empty().then(|| (margin.trim_start_matches('\x0c'), statement))
    });
    let (first, _) = margins.next()?;
    margins.find(|(margin, _)| *margin != first).map(|(_, odd)| (*odd, "unexpected indentation"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(name: &str, old: Option<&str>, new: &str) -> Option<(usize, String)> {
        new_error(name.as_ref(), old, new).map(|error| (error.line, error.detail))
    }

    #[test]
    fn each_language_has_its_errors_found_at_their_line() {
        for (name, good, bad) in [
            ("a.rs", "fn a() {\n    let x = 1;\n}\n", "fn a() {\n    let x = ;\n}\n"),
            ("a.go", "package a\nvar x = f(1)\n", "package a\nvar x = f(1,,)\n"),
            ("a.js", "let a;\nlet b = <p>{a}</p>;\n", "let a;\nlet b = = 1;\n"),
            ("a.ts", "let a;\nlet b: number = <number>a;\n", "let a;\nlet b: = 1;\n"),
            ("a.py", "x = 1\ndef f(a): pass\n", "x = 1\ndef f(a) pass\n"),
            ("a.py", "x = 1\ny = 2\n", "x = 1\n  y = 2\n"),
        ] {
            assert_eq!(error(name, None, good), None, "{good}");
            assert_eq!(error(name, Some(good), bad).map(|(line, _)| line), Some(2), "{bad}");
        }
    }

    #[test]
    fn valid_rust_that_the_grammar_refuses_is_no_error() {
        for text in [
            "unsafe extern \"C\" {\n    pub type A;\n    safe fn b();\n}\n",
            "macro_rules! a {\n    ($ b : ty) => { ~ };\n}\n",
            "fn a(raw: String) {\n    let b = c(&raw);\n    d(&raw[1..]);\n    e(&raw)\n}\n",
        ] {
            assert_eq!(error("a.rs", None, text), None, "{text}");
        }
        assert!(error("a.rs", None, "fn a() {\n    println!(\"{}\", b(1);\n}\n").is_some());
    }

    #[test]
    fn a_python_body_that_is_not_indented_is_an_error() {
        let found = error("a.py", None, "def f():\nreturn 1\n");
        assert_eq!(found, Some((1, "expected an indented block".into())));
    }

    #[test]
    fn an_old_error_is_not_blamed_on_an_edit_elsewhere() {
        let old = "fn a() { let x = ; }\n\nfn b() {}\n";
        assert_eq!(error("a.rs", Some(old), &old.replace("b()", "c()")), None);
        assert!(error("a.rs", Some(old), &old.replace("b() {}", "b() { let = 1; }")).is_some());
    }

    #[test]
    fn parsing_an_excerpt_misses_nothing_that_dropping_or_shifting_a_line_breaks() {
        let rust = "impl A {\n    fn a(&self) -> u8 {\n        let x = [\n            1,\n        ];\n\n        x[0]\n    }\n\n    fn b() {\n        c();\n    }\n}\n\n";
        let python = "class A:\n    def a(self):\n        try:\n            b()\n\n        except E:\n            pass\n\n    def b(self):\n        \"\"\"Do.\n\n        It.\n        \"\"\"\n        return 1\n\n";
        let script =
            "function a() {\n  if (b) {\n    c();\n  }\n\n  return {\n    d: 1,\n  };\n}\n\n";
        for (name, unit) in [("a.rs", rust), ("a.py", python), ("a.js", script)] {
            let (old, language) = (unit.repeat(5), Language::of(name.as_ref()).unwrap());
            let mut shortcuts = 0;
            for (at, line) in old.split_inclusive('\n').enumerate() {
                for replacement in [String::new(), format!(" {line}"), line.trim_start().into()] {
                    let mut lines: Vec<_> = old.split_inclusive('\n').collect();
                    lines[at] = &replacement;
                    let new = lines.concat();
                    if Change::new(&old, &new).is_harmless(language) {
                        shortcuts += 1;
                        assert_eq!(errors(&new, language).unwrap(), [], "{new}");
                    }
                }
            }
            assert!(shortcuts > 20, "{name} took {shortcuts} shortcuts");
        }
    }
}
