//! Parses YAML into [`Node`]s, within fixed limits.

use std::fmt;

use kernel::{Fault, Result};
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::{Error, Options, Spanned, Tagged, UserMessageFormatter};

use crate::node::{Node, Origin, Shape};

const MAX_DEPTH: usize = 32;
/// Counted with aliases expanded.
const MAX_VALUES: usize = 20_000;
const MAX_TEXT_MIB: usize = 4;
/// What `!!` stands for.
const STANDARD_TAG: &str = "tag:yaml.org,2002:";

pub fn options() -> Options {
    serde_saphyr::options! {
        // Otherwise `off` is false, and `!!js 1 + 1` is the string "1 + 1".
        strict_booleans: true,
        reject_unsupported_tags: true,
        // The lines around a mistake may hold a secret.
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            // Past the scanner's look-ahead, so that `max_depth` is the limit that is reported.
            flow_nesting_limit: 4096,
            max_nodes: MAX_VALUES,
            max_total_scalar_bytes: MAX_TEXT_MIB << 20,
        },
    }
}

/// Each value gets the origin that `at` gives for its line. An empty document is null.
pub fn parse(text: &str, at: &dyn Fn(u64) -> Origin) -> Result<Node> {
    let mut options = options();
    // `into_node` judges them.
    options.reject_unsupported_tags = false;
    let root: Option<Spanned<Yaml>> =
        serde_saphyr::from_str_with_options(text, options).map_err(|error| explain(&error, at))?;
    match root {
        Some(root) => root.value.into_node(root.referenced.line(), at),
        None => Ok(Node { origin: at(1), shape: Shape::Scalar(Value::Null) }),
    }
}

fn explain(error: &Error, at: &dyn Fn(u64) -> Origin) -> Fault {
    let origin = at(error.location().map_or(1, |location| location.line()));
    match error {
        Error::AliasError { error, .. } => explain(error, at),
        Error::Budget { .. } => origin.fault("the file is too large or too deeply nested").hint(format!(
            "The limits, with aliases expanded, are {MAX_DEPTH} levels, {MAX_VALUES} values and {MAX_TEXT_MIB} MiB."
        )),
        _ => origin.fault(error.render_with_formatter(&UserMessageFormatter)).hint("A patch is YAML. Check the indentation, and look for tabs or no-break spaces."),
    }
}

struct Yaml(Tagged<Body>);

enum Body {
    Scalar(Value),
    List(Vec<Spanned<Yaml>>),
    Map(Vec<(Spanned<String>, Yaml)>),
}

impl Yaml {
    /// A map's value is placed on the line of its key.
    fn into_node(self, line: u64, at: &dyn Fn(u64) -> Origin) -> Result<Node> {
        let origin = at(line);
        let Tagged(body, tag) = self.0;
        let tag = tag.as_deref().map(|tag| tag.strip_prefix(STANDARD_TAG).ok_or(tag));
        let is_js = match tag {
            None | Some(Ok("str" | "int" | "float" | "bool" | "null" | "seq" | "map")) => false,
            Some(Ok("js")) => true,
            Some(Ok(tag) | Err(tag)) => {
                return Err(origin
                    .fault(format_args!("unknown tag `{tag}`"))
                    .hint("JavaScript is marked `!!js`. Quote a text that starts with `!`."));
            }
        };
        let shape = match body {
            Body::Scalar(Value::String(text)) if text.contains(char::REPLACEMENT_CHARACTER) => {
                return Err(origin
                    .fault("this value is not UTF-8")
                    .hint("Save the file as UTF-8."));
            }
            Body::Scalar(Value::String(source)) if is_js => Shape::Expression(source),
            Body::Scalar(literal) if is_js => Shape::Expression(literal.to_string()),
            _ if is_js => {
                return Err(origin.fault("`!!js` takes a text").hint("Quote the expression."));
            }
            Body::Scalar(value) => Shape::Scalar(value),
            Body::List(items) => Shape::List(
                (items.into_iter())
                    .map(|item| item.value.into_node(item.referenced.line(), at))
                    .collect::<Result<_>>()?,
            ),
            Body::Map(fields) => Shape::Map(
                (fields.into_iter())
                    .map(|(key, value)| {
                        Ok((key.value, value.into_node(key.referenced.line(), at)?))
                    })
                    .collect::<Result<_>>()?,
            ),
        };
        Ok(Node { origin, shape })
    }
}

impl<'de> Deserialize<'de> for Yaml {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Tagged::deserialize(deserializer).map(Self)
    }
}

impl<'de> Deserialize<'de> for Body {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

struct AnyValue;

macro_rules! scalars {
    ($($visit:ident: $kind:ty),*) => {
        $(fn $visit<E>(self, value: $kind) -> Result<Body, E> {
            Ok(Body::Scalar(value.into()))
        })*
    };
}

impl<'de> Visitor<'de> for AnyValue {
    type Value = Body;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Body, E> {
        Ok(Body::Scalar(Value::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Body, A::Error> {
        let items = std::iter::from_fn(|| items.next_element().transpose());
        items.collect::<Result<_, _>>().map(Body::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Body, A::Error> {
        let fields = std::iter::from_fn(|| fields.next_entry().transpose());
        fields.collect::<Result<_, _>>().map(Body::Map)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(text: &str) -> Result<Node> {
        parse(text, &|line| Origin { source: "p".into(), line: Some(line), reads_env: false })
    }

    #[test]
    fn scalars_keep_their_type_and_words_stay_words() {
        let node = read("{a: off, b: no, c: true, d: '1', e: -1, f: 0.5, g: ~, 4: x}").unwrap();
        let wanted = json!({"a": "off", "b": "no", "c": true, "d": "1", "e": -1, "f": 0.5, "g": null, "4": "x"});
        assert_eq!(node.to_json(), wanted);
    }

    #[test]
    fn a_document_with_nothing_in_it_is_null() {
        for text in ["", "\n", "# later\r\n", "---\n", "---\n# later\n...\n"] {
            assert!(read(text).unwrap().is_null(), "{text:?}");
        }
    }

    #[test]
    fn a_path_leads_to_the_line_of_its_value() {
        let node =
            read("m:\n  gpt-4: 1\n  gpt-4.1:\n    - a: 1\n    - a: 1\n      b: 2\n").unwrap();
        for (path, line) in
            [("m.gpt-4", 2), ("m.gpt-4.1[1].b", 6), ("m.gpt-4.1.1.b", 6), ("m.x", 1)]
        {
            assert_eq!(node.nearest(path).origin.line, Some(line), "{path}");
        }
    }

    #[test]
    fn a_js_value_is_an_expression_wherever_it_stands_and_other_tags_are_refused() {
        for text in ["a: !!js 1", "- !!js x", "a: [!!js '']", "a: !!js |\n  x", "- !!js null"] {
            assert!(read(text).unwrap().has_expression(), "{text}");
        }
        let node = read("a: &it !!js x\nb: *it\nc: !!str 1").unwrap();
        assert_eq!(node.to_json(), json!({"a": "!!js x", "b": "!!js x", "c": "1"}));
        for text in ["\na: !js x", "\na: !!python x", "\na: !!js [x]"] {
            assert!(read(text).unwrap_err().message.starts_with("p:2: "), "{text}");
        }
    }

    #[test]
    fn aliases_and_merge_keys_are_expanded() {
        let node = read("a: &base {x: 1}\nb: {<<: *base, y: 2}\nc: *base").unwrap();
        assert_eq!(node.to_json(), json!({"a": {"x": 1}, "b": {"x": 1, "y": 2}, "c": {"x": 1}}));
    }

    #[test]
    fn nesting_and_expansion_are_limited() {
        let doubling: String =
            (1..30).map(|n| format!("- &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
        for text in ["[".repeat(100_000), "- ".repeat(100_000), format!("- &a0 x\n{doubling}")] {
            let fault = read(&text).unwrap_err();
            assert!(fault.message.ends_with("too deeply nested"), "{fault}");
        }
    }
}
