//! TypeScript to JavaScript, by writing blanks over the types. Every line and column stays put.

use std::ops::Range;

use tree_sitter::Node;

use crate::review::files::Language;
use crate::review::tree::{parse_with_errors, parser_for};

/// Refuses syntax that would need new code, such as an enum. Mistakes in the source, and a source
/// too large to parse, are left for the JavaScript engine to report.
pub fn strip_types(source: &str) -> Result<String, String> {
    let parser = parser_for(Language::TypeScript, source.len());
    let Some(tree) = parser.and_then(|mut parser| parse_with_errors(&mut parser, source, None))
    else {
        return Ok(source.into());
    };
    let mut code = Code(source.into());
    let mut pending = vec![(tree.root_node(), "")];
    while let Some((node, parent)) = pending.pop() {
        let children: Vec<_> = node.children(&mut node.walk()).collect();
        if let Some(what) = unsupported(node, &children) {
            let line = node.start_position().row + 1;
            return Err(format!(
                "line {line}: TypeScript {what} are not supported, as types are only erased. \
                 Write it in plain JavaScript."
            ));
        }
        if code.erase(node, parent, &children) {
            pending.extend(children.into_iter().rev().map(|child| (child, node.kind())));
        }
    }
    String::from_utf8(code.0).map_err(|error| error.to_string())
}

fn has(children: &[Node<'_>], kinds: &[&str]) -> bool {
    children.iter().any(|child| kinds.contains(&child.kind()))
}

fn unsupported(node: Node<'_>, children: &[Node<'_>]) -> Option<&'static str> {
    match node.kind() {
        "enum_declaration" => Some("enums"),
        "internal_module" | "module" if node.is_named() => Some("namespaces"),
        "required_parameter" | "optional_parameter"
            if has(children, &["accessibility_modifier", "readonly"]) =>
        {
            Some("parameter properties")
        }
        _ => None,
    }
}

struct Code(Vec<u8>);

impl Code {
    /// Returns whether there may be more to erase in the node's children.
    fn erase(&mut self, node: Node<'_>, parent: &str, children: &[Node<'_>]) -> bool {
        let whole = node.byte_range();
        match (node.kind(), parent) {
            (
                "type_annotation" | "type_predicate_annotation" | "asserts_annotation",
                "arrow_function",
            ) => {
                // No line may end between the parameters and the arrow.
                self.blank(whole.clone());
                if let Some(close) = self.0[..whole.start].iter().rposition(|byte| *byte == b')') {
                    self.0.swap(close, whole.end - 1);
                }
            }
            (
                "type_annotation"
                | "type_predicate_annotation"
                | "asserts_annotation"
                | "type_parameters"
                | "type_arguments"
                | "implements_clause"
                | "accessibility_modifier"
                | "override_modifier",
                _,
            )
            | ("?", "optional_parameter" | "public_field_definition" | "method_definition")
            | ("!", "variable_declarator" | "public_field_definition" | "non_null_expression")
            | ("readonly", "public_field_definition")
            | ("abstract", "abstract_class_declaration") => self.blank(whole),
            (
                "interface_declaration"
                | "type_alias_declaration"
                | "ambient_declaration"
                | "function_signature"
                | "method_signature"
                | "abstract_method_signature"
                | "index_signature",
                _,
            ) => self.blank_statement(whole),
            ("public_field_definition", _) if has(children, &["declare", "abstract"]) => {
                self.blank_statement(whole);
            }
            ("required_parameter", _) if has(children, &["this"]) => {
                let comma = node.next_sibling().filter(|next| next.kind() == ",");
                self.blank(whole.start..comma.map_or(whole.end, |comma| comma.end_byte()));
            }
            ("as_expression" | "satisfies_expression", _) => {
                self.blank(children.first().map_or(whole.end, Node::end_byte)..whole.end);
                return true;
            }
            _ => return true,
        }
        false
    }

    fn blank(&mut self, range: Range<usize>) {
        self.0[range].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
    }

    /// The semicolon keeps its neighbours from running together.
    fn blank_statement(&mut self, range: Range<usize>) {
        self.blank(range.clone());
        if let Some(first) = self.0[range].first_mut() {
            *first = b';';
        }
    }
}
