//! Walks a parsed line as a shell would, keeping its folder, variables and functions.
//!
//! Everything that is copied or visited is paid for from a budget in proportion to the line's
//! length. That is what keeps loops, functions and expansions linear.

use std::collections::HashMap;
use std::mem;
use std::rc::Rc;

use super::expand::BREAK;
use super::grammar::Node;
use super::lex::{self, Flaws, Piece, Redirect, Simple, Word};
use super::{
    Analysis, Command, Host, MAX_DEPTH, Mode, Redirection, Start, is_among, join, unknown,
};

const BASE_BUDGET: usize = 512 * 1024;
const BUDGET_PER_BYTE: usize = 64;
/// What a node or a word costs beyond its text.
const STEP: usize = 16;

/// What a subshell inherits and cannot change for its parent. Cheap to copy.
#[derive(Clone, Default)]
pub(super) struct Scope {
    pub(super) folder: Rc<str>,
    pub(super) variables: Rc<HashMap<Rc<str>, Rc<str>>>,
    /// From `$0`.
    pub(super) arguments: Rc<[String]>,
    pub(super) via: Rc<[String]>,
    pub(super) environment: Rc<[String]>,
    pub(super) host: Host,
    /// What stdin holds, if anything is known of it.
    pub(super) input: Option<Rc<str>>,
    pushed: Option<Rc<[Rc<str>]>>,
}

pub(super) struct Walker<'a> {
    pub(super) start: Start<'a>,
    pub(super) scope: Scope,
    /// The text of files that the line itself writes, by path.
    pub(super) written: HashMap<String, Rc<str>>,
    /// A function is taken out while it runs, so that recursion ends.
    functions: HashMap<String, Rc<Node>>,
    commands: Vec<Command>,
    flaws: Flaws,
    budget: usize,
    depth: usize,
}

impl<'a> Walker<'a> {
    pub(super) fn analyse(line: &str, start: Start<'a>) -> Analysis {
        let mut walker = Self {
            start,
            scope: Scope { folder: start.folder.into(), ..Scope::default() },
            written: HashMap::new(),
            functions: HashMap::new(),
            commands: Vec::new(),
            flaws: Flaws::default(),
            budget: BASE_BUDGET + BUDGET_PER_BYTE * line.len(),
            depth: 0,
        };
        walker.script(line);
        Analysis {
            commands: walker.commands,
            is_guessed: walker.flaws.is_invalid,
            is_cut_short: walker.flaws.is_too_deep || walker.budget == 0,
        }
    }

    /// Whether there is budget left after this.
    pub(super) fn spend(&mut self, bytes: usize) -> bool {
        self.budget = self.budget.saturating_sub(bytes);
        self.budget > 0
    }

    pub(super) fn spend_on(&mut self, words: &[String]) -> bool {
        self.spend(words.iter().map(|word| word.len() + STEP).sum::<usize>() + STEP)
    }

    pub(super) fn home(&self) -> String {
        self.start.home.filter(|_| self.scope.host == Host::Local).unwrap_or("/home/user").into()
    }

    /// Like the other walking methods, it returns what would be printed.
    pub(super) fn script(&mut self, text: &str) -> String {
        if !self.spend(text.len() * 4) {
            return String::new();
        }
        let node = lex::parse(text, self.depth / 2, &mut self.flaws);
        self.node(&node)
    }

    pub(super) fn substitute(&mut self, node: &Node) -> String {
        self.apart(|walker| walker.node(node))
    }

    /// Walks as in another process.
    pub(super) fn apart(&mut self, walk: impl FnOnce(&mut Self) -> String) -> String {
        let outer = self.scope.clone();
        let output = self.deeper(walk);
        self.scope = outer;
        output
    }

    /// Walks what `wrapper` starts.
    pub(super) fn via(&mut self, wrapper: &str, walk: impl FnOnce(&mut Self) -> String) -> String {
        self.apart(|walker| {
            walker.scope.via = walker.extended(&walker.scope.via.clone(), &[wrapper.into()]);
            walk(walker)
        })
    }

    pub(super) fn extended(&mut self, list: &[String], more: &[String]) -> Rc<[String]> {
        self.spend_on(list);
        [list, more].concat().into()
    }

    fn deeper(&mut self, walk: impl FnOnce(&mut Self) -> String) -> String {
        self.flaws.is_too_deep |= self.depth >= MAX_DEPTH * 2;
        if self.depth >= MAX_DEPTH * 2 || !self.spend(STEP) {
            return String::new();
        }
        self.depth += 1;
        let output = walk(self);
        self.depth -= 1;
        if self.spend(output.len() / 4) { output } else { String::new() }
    }

    fn node(&mut self, node: &Node) -> String {
        match node {
            _ if !self.spend(1) => String::new(),
            Node::Nothing => String::new(),
            Node::Simple(simple) => self.simple(simple),
            Node::Sequence(nodes) => self.deeper(|it| nodes.iter().map(|n| it.node(n)).collect()),
            Node::Chain(links) => self.deeper(|walker| walker.chain(links)),
            Node::Pipeline(stages) => {
                let mut input = self.scope.input.clone();
                for stage in stages {
                    let output = self.apart(|walker| {
                        walker.scope.input = input;
                        walker.node(stage)
                    });
                    input = Some(output.into());
                }
                input.as_deref().unwrap_or_default().into()
            }
            Node::Subshell(node) => self.substitute(node),
            // What follows is judged for the case that the command before `||` succeeded.
            Node::Fallback(node) => {
                let folder = self.scope.folder.clone();
                self.node(node);
                self.scope.folder = folder;
                String::new()
            }
            Node::For(header, body) => {
                let fields = self.fields(&header.words);
                let Some((name, values)) = fields.split_first() else { return self.node(body) };
                let anything = [unknown(name)];
                let values = values.get(1..).filter(|it| !it.is_empty()).unwrap_or(&anything);
                let turn = |value: &String| {
                    self.set(name, value);
                    self.node(body)
                };
                values.iter().map(turn).collect()
            }
            Node::Words(simple) => {
                self.fields(&simple.words);
                String::new()
            }
            Node::Function(name, body) => {
                self.spend(name.len());
                self.functions.insert(name.clone(), body.clone());
                String::new()
            }
            Node::Redirected(node, simple) => {
                self.redirected(&simple.redirects, |it| it.node(node))
            }
        }
    }

    fn chain(&mut self, links: &[Node]) -> String {
        let (mut output, mut chain) = (String::new(), None);
        for link in links {
            let before = self.commands.len();
            output += &self.node(link);
            let count = self.commands.len();
            // The status of a pipeline or a wrapper need not be that of a command in it.
            if matches!(link, Node::Simple(simple) if !simple.is_negated)
                && let Some(last) = self.commands[before..].last_mut()
                && last.via.len() == self.scope.via.len()
            {
                last.chain = Some(*chain.get_or_insert(count));
            }
        }
        output
    }

    fn simple(&mut self, simple: &Simple) -> String {
        let assignments = simple.words.iter().take_while(|word| is_assignment(word)).count();
        let (assignments, words) = simple.words.split_at(assignments);
        let declares = matches!(words.first().map(Vec::as_slice), Some([Piece::Bare(name)])
            if is_among(name, "export local declare readonly typeset"));
        if declares || words.is_empty() {
            for word in &simple.words {
                if let Some((name, value)) = self.value(word).split_once('=') {
                    self.assign(name, value);
                }
            }
            return self.redirected(&simple.redirects, |_| String::new());
        }
        let argv = self.fields(words);
        let outer = self.scope.environment.clone();
        if !assignments.is_empty() {
            let settings: Vec<String> = assignments.iter().map(|word| self.value(word)).collect();
            self.scope.environment = self.extended(&outer, &settings);
        }
        let output = self.redirected(&simple.redirects, |walker| walker.run(argv));
        self.scope.environment = outer;
        output
    }

    /// The redirections go to the last command that `walk` finds.
    fn redirected(
        &mut self,
        redirects: &[Redirect],
        walk: impl FnOnce(&mut Self) -> String,
    ) -> String {
        if redirects.is_empty() {
            return walk(self);
        }
        let (mut files, mut input) = (Vec::new(), self.scope.input.clone());
        for redirect in redirects {
            match redirect {
                Redirect::Text(text) => {
                    input = Some(self.value(text.get().map_or(&[], Vec::as_slice)).into());
                }
                Redirect::File(mode, word) => {
                    let path = self.value(word);
                    let path = self.resolve(&path);
                    if *mode == Mode::Read {
                        input = self.written.get(&path).cloned();
                    }
                    files.push(Redirection { mode: *mode, path });
                }
            }
        }
        let (before, outer) = (self.commands.len(), mem::replace(&mut self.scope.input, input));
        let mut output = walk(self);
        self.scope.input = outer;
        let written = files.iter().filter(|it| it.mode != Mode::Read && it.path != "/dev/null");
        for file in written {
            self.written.insert(file.path.clone(), mem::take(&mut output).into());
        }
        let (has_run, host) = (self.commands.len() > before, self.scope.host);
        match self.commands.last_mut() {
            Some(last) if has_run && last.host == host => last.redirections.extend(files),
            // The file is this machine's, though the command runs on another.
            _ if has_run && !files.is_empty() => self.emit(vec![unknown("remote")], files, None),
            _ if !files.is_empty() => self.emit(Vec::new(), files, None),
            _ => {}
        }
        output
    }

    /// Runs a command whose words are expanded.
    pub(super) fn run(&mut self, argv: Vec<String>) -> String {
        let Some(name) = argv.first() else { return String::new() };
        if !self.spend_on(&argv) {
            return String::new();
        }
        if let Some((name, body)) = self.functions.remove_entry(name) {
            let outer = mem::replace(&mut self.scope.arguments, argv.into());
            let output = self.deeper(|walker| walker.node(&body));
            self.scope.arguments = outer;
            self.functions.insert(name, body);
            return output;
        }
        if let Some(output) = self.unwrap(&argv) {
            return output;
        }
        self.builtin(&argv);
        let output = self.output(&argv);
        self.emit(argv, Vec::new(), None);
        output
    }

    fn builtin(&mut self, argv: &[String]) {
        let mut operands =
            argv.iter().skip(1).filter(|word| *word == "-" || !word.starts_with('-'));
        let pushed = self.scope.pushed.clone().unwrap_or_default();
        match argv.first().map_or("", String::as_str) {
            name @ ("cd" | "pushd") => {
                let target = match operands.next().map(String::as_str) {
                    None => self.home(),
                    Some("-") => self.variable("OLDPWD").unwrap_or_else(|| unknown("OLDPWD")),
                    Some(target) => target.into(),
                };
                let folder = self.scope.folder.clone();
                if name == "pushd" && self.spend(pushed.len()) {
                    self.scope.pushed = Some(pushed.iter().chain([&folder]).cloned().collect());
                }
                self.set("OLDPWD", &folder);
                self.enter(&target);
            }
            "popd" => {
                if let Some((last, rest)) = pushed.split_last().filter(|_| self.spend(pushed.len()))
                {
                    (self.scope.folder, self.scope.pushed) = (last.clone(), Some(rest.into()));
                }
            }
            "read" | "mapfile" | "readarray" => {
                let Some(name) = operands.next_back() else { return };
                let input = self.scope.input.clone().unwrap_or_else(|| unknown(name).into());
                self.set(name, &input.lines().collect::<Vec<_>>().join(&BREAK.to_string()));
            }
            "unset" => operands.for_each(|name| self.set(name, "")),
            _ => {}
        }
    }

    pub(super) fn enter(&mut self, folder: &str) {
        self.scope.folder = self.resolve(folder).into();
    }

    pub(super) fn resolve(&mut self, path: &str) -> String {
        let is_affordable = self.spend(self.scope.folder.len() + path.len());
        if is_affordable { join(&self.scope.folder, path) } else { String::new() }
    }

    pub(super) fn assign(&mut self, name: &str, value: &str) {
        match name.strip_suffix('+') {
            Some(name) => {
                let before = self.variable(name).unwrap_or_default();
                self.set(name, &format!("{before}{BREAK}{value}"));
            }
            None => self.set(name, value),
        }
    }

    fn set(&mut self, name: &str, value: &str) {
        let is_shared = Rc::strong_count(&self.scope.variables) > 1;
        let copied = if is_shared { self.scope.variables.len() * STEP } else { 0 };
        if self.spend(name.len() + value.len() + copied) {
            Rc::make_mut(&mut self.scope.variables).insert(name.into(), value.into());
        }
    }

    pub(super) fn emit(
        &mut self,
        argv: Vec<String>,
        redirections: Vec<Redirection>,
        code: Option<String>,
    ) {
        let Scope { folder, via, environment, host, input, .. } = self.scope.clone();
        let size = folder.len() + input.as_deref().map_or(0, str::len);
        if self.spend(size) && self.spend_on(&via) && self.spend_on(&environment) {
            self.commands.push(Command {
                argv,
                folder: folder.to_string(),
                redirections,
                input: input.as_deref().map(String::from),
                code,
                environment: environment.to_vec(),
                via: via.to_vec(),
                host,
                chain: None,
            });
        }
    }
}

fn is_assignment(word: &Word) -> bool {
    matches!(word.first(), Some(Piece::Bare(text)) if is_setting(text))
}

/// Whether `text` starts with `NAME=`.
pub(super) fn is_setting(text: &str) -> bool {
    text.split_once('=').is_some_and(|(name, _)| {
        name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_+[]".contains(c))
    })
}
