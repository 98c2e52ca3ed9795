//! From a syntax tree to tokens that know their surroundings, and the definitions among them.
//!
//! The walk keeps its own stack, so no input can overflow the thread's.

use std::ops::{ControlFlow, Range};
use std::time::{Duration, Instant};

use tree_sitter::{InputEdit, Node, ParseOptions, ParseState, Parser, Point, Tree};

use super::files::Language;
use super::tokens::{self, Kind, Place, Reach, Token, constant, has, starts};

const MAX_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 400;
/// Recovery from errors can take quadratic time.
const MAX_PARSE_TIME: Duration = Duration::from_secs(2);

pub(super) struct Source<'a> {
    pub(super) language: Language,
    pub(super) tokens: Vec<Token<'a>>,
    /// Each before those inside it.
    pub(super) definitions: Vec<Definition>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Function,
    Class,
    /// A module, an `impl` or a `describe`.
    Group,
    /// Known to be a test by its form, as `it("…", …)` is.
    Case,
}

pub(super) struct Definition {
    pub(super) form: Form,
    pub(super) name: String,
    pub(super) parent: Option<usize>,
    pub(super) tokens: Range<usize>,
    /// Where its attributes, decorators or options end.
    pub(super) marks_end: usize,
    pub(super) body_start: usize,
}

struct Frame<'t> {
    node: Node<'t>,
    kind: &'t str,
    field: &'t str,
    start: usize,
    /// That of the next child.
    place: Place,
    condition: Option<Range<usize>>,
    /// Where the attributes before the next child began.
    attributes: Option<usize>,
    /// The innermost one.
    definition: Option<usize>,
    defines: bool,
}

/// Both versions of a file. `None` if the language has no grammar here, or either is too large, too
/// deep or not well-formed.
pub(super) fn read<'a>(
    old: &'a str,
    new: &'a str,
    language: Language,
) -> Option<(Source<'a>, Source<'a>)> {
    let mut parser = parser_for(language, old.len().max(new.len()))?;
    let mut tree = parse(&mut parser, old, None)?;
    let before = flatten(&tree, old, language)?;
    tree.edit(&edit(old.as_bytes(), new.as_bytes()));
    Some((before, flatten(&parse(&mut parser, new, Some(&tree))?, new, language)?))
}

/// One edit that spans all the differences, so that only they are parsed again.
fn edit(old: &[u8], new: &[u8]) -> InputEdit {
    let start_byte = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let tail = old[start_byte..]
        .iter()
        .rev()
        .zip(new[start_byte..].iter().rev())
        .take_while(|(a, b)| a == b)
        .count();
    let (old_end_byte, new_end_byte) = (old.len() - tail, new.len() - tail);
    let end_of = |text: &[u8]| {
        Point::new(
            text.iter().filter(|byte| **byte == b'\n').count(),
            text.iter().rev().take_while(|byte| **byte != b'\n').count(),
        )
    };
    InputEdit {
        start_byte,
        old_end_byte,
        new_end_byte,
        start_position: end_of(&old[..start_byte]),
        old_end_position: end_of(&old[..old_end_byte]),
        new_end_position: end_of(&new[..new_end_byte]),
    }
}

pub(crate) fn parser_for(language: Language, bytes: usize) -> Option<Parser> {
    let grammar = match language {
        _ if bytes > MAX_BYTES => return None,
        Language::Rust => tree_sitter_rust::LANGUAGE,
        Language::Python => tree_sitter_python::LANGUAGE,
        Language::JavaScript => tree_sitter_javascript::LANGUAGE,
        Language::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
        Language::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
        Language::Go => tree_sitter_go::LANGUAGE,
        Language::Slashed | Language::Hashed => return None,
    };
    let mut parser = Parser::new();
    parser.set_language(&grammar.into()).ok()?;
    Some(parser)
}

fn parse(parser: &mut Parser, text: &str, edited: Option<&Tree>) -> Option<Tree> {
    parse_with_errors(parser, text, edited).filter(|tree| !tree.root_node().has_error())
}

pub(crate) fn parse_with_errors(
    parser: &mut Parser,
    text: &str,
    edited: Option<&Tree>,
) -> Option<Tree> {
    let deadline = Instant::now() + MAX_PARSE_TIME;
    let mut in_time = |_: &ParseState| {
        if Instant::now() < deadline { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let options = ParseOptions::new().progress_callback(&mut in_time);
    parser.parse_with_options(
        &mut |at, _| text.as_bytes().get(at..).unwrap_or_default(),
        edited,
        Some(options),
    )
}

fn flatten<'a>(tree: &Tree, text: &'a str, language: Language) -> Option<Source<'a>> {
    let mut walk = Walk {
        text,
        source: Source { language, tokens: Vec::new(), definitions: Vec::new() },
        stack: Vec::new(),
    };
    let mut cursor = tree.walk();
    while walk.stack.len() < MAX_DEPTH {
        if walk.enter(cursor.node(), cursor.field_name().unwrap_or_default())
            && cursor.goto_first_child()
        {
            continue;
        }
        walk.leave();
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                tokens::pair_brackets(&mut walk.source.tokens);
                walk.source.find_tests_in_macros();
                return Some(walk.source);
            }
            walk.leave();
        }
    }
    None
}

impl Source<'_> {
    /// The grammar leaves the contents of `proptest! { … }` and the like as bare tokens.
    fn find_tests_in_macros(&mut self) {
        let (tokens, known) = (&self.tokens, self.definitions.len());
        for start in (0..tokens.len()).filter(|at| {
            self.language == Language::Rust
                && tokens[*at].text == "#"
                && starts(&tokens[*at..], "# [ test ]")
        }) {
            let before = self.definitions[..known]
                .partition_point(|definition| definition.tokens.start <= start);
            let mut around =
                std::iter::successors(before.checked_sub(1), |at| self.definitions[*at].parent);
            let parent = around.find(|at| self.definitions[*at].tokens.contains(&start));
            let find = |code: &str| {
                tokens::outermost(&tokens[start..])
                    .take(64)
                    .map(|at| start + at)
                    .find(|at| tokens[*at].code() == code)
            };
            let is_known = parent.is_some_and(|parent| start < self.definitions[parent].marks_end);
            if !is_known
                && let Some((keyword, open)) =
                    find("fn").zip(find("{")).filter(|(keyword, open)| {
                        keyword < open && tokens[keyword + 1].kind == Kind::Word
                    })
            {
                let (name, end) =
                    (tokens[keyword + 1].text.to_owned(), open + tokens[open].span + 1);
                self.definitions.push(Definition {
                    form: Form::Function,
                    name,
                    parent,
                    tokens: start..end,
                    marks_end: keyword,
                    body_start: open,
                });
            }
        }
    }
}

struct Walk<'a, 't> {
    text: &'a str,
    source: Source<'a>,
    stack: Vec<Frame<'t>>,
}

impl<'a, 't> Walk<'a, 't> {
    /// Whether the node's children are to be read.
    fn enter(&mut self, node: Node<'t>, field: &'t str) -> bool {
        let (kind, start) = (node.kind(), self.source.tokens.len());
        let place = self.place_of(node, kind, field);
        let mut definition = self.stack.last().and_then(|parent| parent.definition);
        let starts_body =
            matches!(field, "body") && self.stack.last().is_some_and(|parent| parent.defines);
        if let Some(open) = definition
            .map(|at| &mut self.source.definitions[at])
            .filter(|open| open.body_start == usize::MAX)
        {
            let is_callback =
                is_closure(kind)
                    && self.stack.iter().rev().nth(1).is_some_and(|call| {
                        call.defines && call.node.end_byte() >= node.end_byte()
                    });
            if is_callback {
                open.marks_end = start;
            }
            if starts_body || is_callback {
                open.body_start = start;
            }
        }
        let defined = node.is_named().then(|| self.defined_by(node, kind)).flatten();
        let defines = defined.is_some();
        if let Some((form, name)) = defined {
            let first = self.stack.last().and_then(|parent| parent.attributes).unwrap_or(start);
            let body_start = if kind == "variable_declarator" { start + 1 } else { usize::MAX };
            let marks_end = if kind == "call_expression" { usize::MAX } else { start };
            self.source.definitions.push(Definition {
                form,
                name,
                parent: definition,
                tokens: first..first,
                marks_end,
                body_start,
            });
            definition = Some(self.source.definitions.len() - 1);
        }
        self.stack.push(Frame {
            node,
            kind,
            field,
            start,
            place,
            condition: None,
            attributes: None,
            definition,
            defines,
        });

        let is_text = node.is_named()
            && (matches!(
                kind,
                "string" | "template_string" | "regex" | "char_literal" | "rune_literal"
            ) || kind.ends_with("string_literal"));
        let is_docstring = kind == "expression_statement"
            && node.named_child_count() == 1
            && node.named_child(0).is_some_and(|only| only.kind() == "string");
        if kind.ends_with("comment") || kind == "line_continuation" || is_docstring {
            return false;
        }
        if !is_text && node.child_count() > 0 {
            return true;
        }
        let text = self.text_of(node).trim();
        if !text.is_empty() {
            let kind = if is_text { Kind::Text } else { tokens::kind_of(text) };
            self.source.tokens.push(Token::new(text, kind, node.start_position().row + 1, place));
        }
        false
    }

    fn leave(&mut self) {
        let Some(frame) = self.stack.pop() else { return };
        let tokens = &mut self.source.tokens;
        let is_statement = ["_statement", "_declaration", "_item", "_definition"]
            .iter()
            .any(|end| frame.kind.ends_with(end))
            && !matches!(frame.kind, "parameter_declaration" | "attribute_item");
        let is_python_head = self.source.language == Language::Python
            && frame.kind == ":"
            && self.stack.last().is_some_and(|parent| {
                ["_statement", "_clause", "_definition"]
                    .iter()
                    .any(|end| parent.kind.ends_with(end))
            });
        if let Some(last) =
            tokens.last().filter(|last| (is_statement || is_python_head) && last.kind != Kind::End)
        {
            tokens.push(Token::new(";", Kind::End, last.line, frame.place));
        }
        let end = tokens.len();
        if let Some(definition) =
            frame.definition.filter(|_| frame.defines).map(|at| &mut self.source.definitions[at])
        {
            definition.tokens.end = end;
            definition.marks_end = definition.marks_end.min(end);
            definition.body_start = definition.body_start.min(end);
        }
        let Some(parent) = self.stack.last_mut() else { return };
        if frame.field == "condition" {
            parent.condition = Some(frame.start..end);
        }
        if matches!(frame.kind, "attribute_item" | "decorator") {
            parent.attributes.get_or_insert(frame.start);
        } else if end > frame.start {
            parent.attributes = None;
        }
        let is_block =
            matches!(parent.kind, "block" | "statement_block" | "statement_list" | "program");
        if is_block && is_statement && starts(&tokens[frame.start..], "return|continue|break") {
            parent.place.reach = Reach::Never;
        }
    }

    fn place_of(&self, node: Node, kind: &str, field: &str) -> Place {
        let Some(parent) = self.stack.last() else { return Place::default() };
        if matches!(kind, "function_declaration" | "function_item") {
            return Place::default();
        }
        let mut place = parent.place;
        let head = &self.source.tokens[parent.start..];
        let fixed = || {
            parent.condition.clone().and_then(|condition| constant(&self.source.tokens[condition]))
        };
        let is_dead = match (parent.kind, field) {
            ("if_statement" | "if_expression" | "elif_clause", "consequence") => {
                place.guard = parent
                    .condition
                    .as_ref()
                    .map(|condition| (condition.start as u32, condition.end as u32, place.reach));
                if fixed().is_none() && parent.node.child_by_field_name("alternative").is_none() {
                    place.reach = place.reach.max(Reach::Sometimes);
                }
                fixed() == Some(false)
            }
            ("if_statement" | "if_expression", "alternative") => fixed() == Some(true),
            ("while_statement" | "while_expression", "body") => fixed() == Some(false),
            ("for_statement" | "for_in_statement" | "for_expression", "body") => {
                ["in|of [ ] :|)", "in range ( 0 )", "in 0 .. 0"]
                    .iter()
                    .any(|empty| has(head, empty))
            }
            ("try_statement", "body") => parent
                .node
                .named_children(&mut parent.node.walk())
                .any(|clause| self.swallows_failures(clause)),
            ("with_statement", "body") => {
                has(head, "suppress ( Exception|BaseException|AssertionError")
                    || has(head, "raises|assertRaises ( AssertionError")
            }
            ("call_expression", "arguments") => {
                head.last().is_some_and(|name| name.code() == "catch_unwind")
                    && self.is_discarded(parent)
            }
            _ => false,
        };
        if is_dead {
            place.reach = Reach::Never;
        }
        // A test's own callback is its body.
        if is_closure(kind) && node.is_named() {
            place.in_closure = !self.stack.iter().rev().take(2).any(|frame| frame.defines);
            place.guard = None;
        }
        place
    }

    fn is_discarded(&self, call: &Frame) -> bool {
        let before = &self.source.tokens[call.start.saturating_sub(2)..call.start];
        matches!(before, [name, _] if name.code() == "_")
            || before.last().is_some_and(|last| last.kind == Kind::End || last.code() == "{")
    }

    fn swallows_failures(&self, clause: Node) -> bool {
        if !matches!(clause.kind(), "catch_clause" | "except_clause") {
            return false;
        }
        let tokens = tokens::lex(self.text_of(clause), self.source.language);
        let catches = clause.kind() == "catch_clause"
            || starts(&tokens, "except :")
            || has(&tokens, "Exception|BaseException|AssertionError");
        let reports = |token: &Token| {
            matches!(
                token.code(),
                "raise" | "throw" | "expect" | "fail" | "done" | "reject" | "append" | "push" | "t"
            ) || token.code().starts_with("assert")
        };
        catches && !tokens.iter().any(reports)
    }

    fn defined_by(&self, node: Node, kind: &str) -> Option<(Form, String)> {
        let named =
            |form, field| Some((form, self.text_of(node.child_by_field_name(field)?).to_owned()));
        match kind {
            "function_item"
            | "function_definition"
            | "function_declaration"
            | "method_declaration"
            | "macro_definition" => named(Form::Function, "name"),
            "variable_declarator" if is_closure(node.child_by_field_name("value")?.kind()) => {
                named(Form::Function, "name")
            }
            "class_definition" => named(Form::Class, "name"),
            "mod_item" => named(Form::Group, "name"),
            "impl_item" => named(Form::Group, "type"),
            "call_expression" if self.source.language != Language::Rust => {
                self.declared_by_call(node)
            }
            _ => None,
        }
    }

    /// `it("…", …)`, `describe.each(…)("…", …)`, `t.Run("…", …)` and the like.
    fn declared_by_call(&self, call: Node) -> Option<(Form, String)> {
        let callee = self.text_of(call.child_by_field_name("function")?);
        let mut path = callee.split(['(', '`', '<']).next()?.split('.').map(str::trim);
        let form = match (path.next()?, path.next()) {
            (_, Some("Run")) if self.source.language == Language::Go => Form::Case,
            ("test", Some("describe"))
            | ("describe" | "xdescribe" | "fdescribe" | "suite" | "context" | "xcontext", _) => {
                Form::Group
            }
            (
                _,
                Some(
                    "step" | "extend" | "use" | "before" | "after" | "beforeEach" | "afterEach"
                    | "beforeAll" | "afterAll",
                ),
            ) => return None,
            ("it" | "test" | "xit" | "xtest" | "fit" | "specify", _) | (_, Some("test")) => {
                Form::Case
            }
            _ => return None,
        };
        let arguments = call.child_by_field_name("arguments")?;
        let title = arguments.named_child(0)?;
        let is_literal = title.kind().contains("string");
        let has_callback = arguments
            .named_children(&mut arguments.walk())
            .skip(1)
            .any(|argument| is_closure(argument.kind()));
        let is_plain =
            !callee.contains('.') || callee.ends_with(".todo") || callee.ends_with(".skip");
        let is_inner_call =
            self.stack.last().is_some_and(|parent| parent.kind == "call_expression");
        let declares = if self.source.language == Language::Go {
            is_literal && has_callback
        } else {
            has_callback || (is_literal && is_plain)
        };
        let name = Token::new(
            self.text_of(title),
            if is_literal { Kind::Text } else { Kind::Word },
            0,
            Place::default(),
        )
        .text;
        (declares && !is_inner_call).then(|| (form, name.replace("\\'", "'").replace("\\\"", "\"")))
    }

    fn text_of(&self, node: Node) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }
}

fn is_closure(kind: &str) -> bool {
    matches!(
        kind,
        "arrow_function"
            | "function_expression"
            | "generator_function"
            | "func_literal"
            | "closure_expression"
            | "lambda"
    )
}
