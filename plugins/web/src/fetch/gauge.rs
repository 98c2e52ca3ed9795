//! A trial parse that keeps no tree and can be stopped.
//!
//! Parsing HTML takes time quadratic in its nesting, and misnested tags multiply elements. The
//! converter's own parse cannot be interrupted, so it gets only pages that have passed this one.

use std::borrow::Cow;
use std::cell::Cell;
use std::rc::Rc;
use std::time::Instant;

use html5ever::interface::{ElementFlags, NodeOrText, QuirksMode, TreeSink};
use html5ever::tendril::{StrTendril, TendrilSink};
use html5ever::{Attribute, ParseOpts, QualName, local_name, ns, parse_document};

pub(super) const MAX_DEPTH: usize = 256;

/// Elements and their attributes together.
const MAX_PARTS: usize = 1_000_000;
const STRIDE_BYTES: usize = 1024;

/// What is wrong with the page, if it is too costly to convert.
pub(super) fn excess(mut html: &str, deadline: Instant) -> Option<String> {
    let (depth, parts) = Default::default();
    let mut parser = parse_document(Gauge { depth: &depth, parts: &parts }, ParseOpts::default());
    while !html.is_empty() {
        let (stride, rest) = html.split_at(html.floor_char_boundary(STRIDE_BYTES));
        parser.process(stride.into());
        html = rest;
        if depth.get() > MAX_DEPTH {
            return Some(format!("is nested over {MAX_DEPTH} deep"));
        } else if parts.get() > MAX_PARTS {
            return Some(format!("has over {MAX_PARTS} elements and attributes"));
        } else if Instant::now() > deadline {
            return Some("takes too long to parse".into());
        }
    }
    None
}

struct Gauge<'a> {
    depth: &'a Cell<usize>,
    parts: &'a Cell<usize>,
}

struct Node {
    name: QualName,
    depth: Cell<usize>,
    attrs: Cell<usize>,
}

fn node(name: QualName, attrs: usize) -> Rc<Node> {
    Rc::new(Node { name, depth: Cell::new(0), attrs: Cell::new(attrs) })
}

fn nameless() -> Rc<Node> {
    node(QualName::new(None, ns!(), local_name!("")), 0)
}

impl TreeSink for Gauge<'_> {
    type Handle = Rc<Node>;
    type Output = ();
    type ElemName<'a>
        = &'a QualName
    where
        Self: 'a;

    fn create_element(&self, name: QualName, attrs: Vec<Attribute>, _: ElementFlags) -> Rc<Node> {
        self.parts.update(|count| count + 1 + attrs.len());
        node(name, attrs.len())
    }

    /// Each repeated `<body>` is compared with all the attributes so far, so they count again.
    fn add_attrs_if_missing(&self, node: &Rc<Node>, attrs: Vec<Attribute>) {
        node.attrs.update(|count| count + attrs.len());
        self.parts.update(|count| count + node.attrs.get());
    }

    fn append(&self, parent: &Rc<Node>, child: NodeOrText<Rc<Node>>) {
        if let NodeOrText::AppendNode(child) = child {
            child.depth.set(parent.depth.get() + 1);
            self.depth.set(self.depth.get().max(child.depth.get()));
        }
    }

    fn append_before_sibling(&self, sibling: &Rc<Node>, child: NodeOrText<Rc<Node>>) {
        self.append(sibling, child);
    }

    fn append_based_on_parent_node(&self, at: &Rc<Node>, _: &Rc<Node>, it: NodeOrText<Rc<Node>>) {
        self.append(at, it);
    }

    fn elem_name<'a>(&'a self, target: &'a Rc<Node>) -> &'a QualName {
        &target.name
    }

    fn same_node(&self, one: &Rc<Node>, other: &Rc<Node>) -> bool {
        Rc::ptr_eq(one, other)
    }

    fn get_template_contents(&self, template: &Rc<Node>) -> Rc<Node> {
        template.clone()
    }

    fn get_document(&self) -> Rc<Node> {
        nameless()
    }

    fn create_comment(&self, _: StrTendril) -> Rc<Node> {
        nameless()
    }

    fn create_pi(&self, _: StrTendril, _: StrTendril) -> Rc<Node> {
        nameless()
    }

    fn finish(self) {}
    fn parse_error(&self, _: Cow<'static, str>) {}
    fn append_doctype_to_document(&self, _: StrTendril, _: StrTendril, _: StrTendril) {}
    fn set_quirks_mode(&self, _: QuirksMode) {}
    fn remove_from_parent(&self, _: &Rc<Node>) {}
    fn reparent_children(&self, _: &Rc<Node>, _: &Rc<Node>) {}
}
