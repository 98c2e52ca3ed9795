//! Reads a file's outline from its definitions and tokens.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::Path;

use super::{Call, Outline, Support, Test, borrow, word_id};
use crate::review::assertions::{Assertion, Reader, Strength};
use crate::review::files::{self, Language};
use crate::review::marks::{self, Skip};
use crate::review::tokens::{
    self, Bag, Kind, Reach, Token, code_at, code_before, digest, has, inside, mix, outermost,
    split, starts, statement,
};
use crate::review::tree::{Definition, Form, Source};

/// What holds for all the tests in a file, class or suite.
#[derive(Default, Clone)]
struct Setting {
    skips: Vec<Skip>,
    mocks: Vec<String>,
    rows: Vec<Bag>,
    scope: String,
    is_for_tests: bool,
    is_collected: bool,
    is_focused: bool,
}

struct Builder<'s, 'a> {
    source: &'s Source<'a>,
    tokens: &'s [Token<'a>],
    /// For each definition, and last for the file, the positions outside inner definitions.
    own: Vec<Vec<usize>>,
    helpers: HashMap<&'s str, Vec<usize>>,
    /// Variables set outside functions.
    constants: HashMap<&'a str, &'s [Token<'a>]>,
    mentions: HashMap<&'a str, usize>,
}

pub(in crate::review) fn read(source: &Source, text: &str, path: &Path) -> Outline {
    let (tokens, definitions) = (&source.tokens[..], &source.definitions);
    let mut owners = vec![definitions.len(); tokens.len()];
    for (index, definition) in definitions.iter().enumerate() {
        owners[definition.tokens.clone()].fill(index);
    }
    let mut builder = Builder {
        source,
        tokens,
        own: vec![Vec::new(); definitions.len() + 1],
        helpers: HashMap::new(),
        constants: HashMap::new(),
        mentions: HashMap::new(),
    };
    for (at, owner) in owners.into_iter().enumerate() {
        builder.own[owner].push(at);
        if source.language == Language::Python && matches!(code_before(tokens, at), "(" | ",") {
            *builder.mentions.entry(tokens[at].code()).or_default() += 1;
        }
        if tokens[at].code() == "="
            && definitions.get(owner).is_none_or(|owner| owner.form != Form::Function)
        {
            let head = tokens[..at]
                .iter()
                .rev()
                .take(32)
                .take_while(|token| token.kind != Kind::End)
                .count();
            let name =
                defined_name(&tokens[at - head..=at]).filter(|_| !has(&tokens[at - head..at], "="));
            builder.constants.extend(name.map(|name| (name.text, statement(&tokens[at + 1..]))));
        }
    }
    builder.build(text, path)
}

impl<'s, 'a> Builder<'s, 'a> {
    fn build(mut self, text: &str, path: &Path) -> Outline {
        let definitions = &self.source.definitions;
        let file = definitions.len();
        let mut outline = Outline {
            words: self.tokens.iter().map(|token| token.id).collect(),
            ..Outline::default()
        };
        let mut settings = vec![Setting::default(); file + 1];
        let top = Setting {
            is_for_tests: files::is_for_tests(path),
            is_collected: true,
            skips: marks::build_tags(text).collect(),
            ..Setting::default()
        };
        settings[file] = self.setting(file, top);
        let mut is_test = vec![false; file];
        for (index, definition) in definitions.iter().enumerate() {
            let outer = &settings[definition.parent.unwrap_or(file)];
            is_test[index] = self.is_test(definition, outer);
            let mut inner = self.within(definition, outer);
            inner.is_for_tests |= is_test[index];
            if definition.form == Form::Function && !is_test[index] && inner.is_for_tests {
                self.helpers.entry(&definition.name).or_default().push(index);
            }
            settings[index] = if matches!(definition.form, Form::Class | Form::Group) {
                self.setting(index, inner)
            } else {
                inner
            };
            if definition.form == Form::Group
                && self.source.language == Language::Rust
                && definition.body_start == definition.tokens.end
            {
                outline.modules.push((
                    definition.name.clone(),
                    !marks::skips_in_marks(self.marks(definition), &self.constants).is_empty(),
                ));
            }
        }

        let is_read = |index: usize| {
            settings[index].is_for_tests
                && matches!(definitions[index].form, Form::Function | Form::Case)
        };
        let units: Vec<_> = (0..file)
            .map(|index| if is_read(index) { self.unit(index, &settings) } else { Test::default() })
            .collect();
        let mut fixtures = HashMap::<_, Vec<_>>::new();
        for (index, definition) in
            definitions.iter().enumerate().filter(|(_, definition)| self.runs_unasked(definition))
        {
            fixtures.entry(definition.parent).or_default().push(&units[index]);
        }
        let has_focus = settings.iter().any(|setting| setting.is_focused);
        let last_named: HashMap<_, _> = definitions
            .iter()
            .enumerate()
            .map(|(index, definition)| ((definition.parent, &definition.name), index))
            .collect();
        for (index, definition) in
            definitions.iter().enumerate().filter(|(index, _)| is_read(*index))
        {
            let mut test = units[index].clone();
            borrow(
                &mut test,
                &units[index].calls,
                &|call| call.helper.map(|helper| &units[helper]),
                0,
            );
            test.calls.retain(|call| call.helper.is_none());
            if !is_test[index] {
                let defines = (!self.runs_unasked(definition)).then(|| word_id(&definition.name));
                outline
                    .support
                    .push(Support { digest: mix(test.digest, word_id(&definition.name)), defines });
                outline.helpers.extend(
                    definition.parent.is_none_or(|parent| !is_read(parent)).then_some(test),
                );
                continue;
            }
            let ancestors = || {
                std::iter::successors(Some(definition.parent), |parent| {
                    parent.map(|parent| definitions[parent].parent)
                })
            };
            let is_shadowed =
                |at: usize| last_named[&(definitions[at].parent, &definitions[at].name)] != at;
            let is_replaced = ancestors().flatten().chain([index]).any(is_shadowed)
                || self.constants.contains_key(definition.name.as_str());
            if self.source.language == Language::Python && is_replaced {
                continue;
            }
            for fixture in ancestors().filter_map(|parent| fixtures.get(&parent)).flatten() {
                test.skips.extend(fixture.skips.iter().filter(|skip| **skip != Skip::RETURNS));
                test.mocks.extend_from_slice(&fixture.mocks);
            }
            test.skips.extend(&settings[index].skips);
            test.skips
                .extend((has_focus && !settings[index].is_focused).then_some(Skip::UNFOCUSED));
            test.mocks.extend_from_slice(&settings[index].mocks);
            outline.tests.push(test);
        }

        for (index, setting) in settings.iter().enumerate() {
            if !setting.is_for_tests {
                let is_for_tests = |tokens: &&[Token]| starts(tokens, "# [ cfg ( test )");
                outline.product = self
                    .statements(index)
                    .filter(|tokens| !is_for_tests(tokens))
                    .map(digest)
                    .fold(outline.product, mix);
            } else if index == file || !is_read(index) {
                let body = definitions.get(index).map_or(0, |definition| {
                    self.tokens.get(definition.body_start).map_or(0, |first| first.line)
                });
                outline.support.extend(
                    self.statements(index)
                        .filter(|tokens| tokens[0].line > body || index == file)
                        .flat_map(support),
                );
            }
        }
        outline.lends_helpers = outline.tests.is_empty() || self.source.language == Language::Go;
        outline
    }

    fn statements(&self, owner: usize) -> impl Iterator<Item = &'s [Token<'a>]> + '_ {
        let runs =
            self.own[owner].chunk_by(|a, b| a + 1 == *b && self.tokens[*a].kind != Kind::End);
        runs.map(|run| &self.tokens[run[0]..run[0] + run.len()])
            .filter(|tokens| tokens.iter().any(Token::is_significant))
    }

    fn marks(&self, definition: &Definition) -> &'s [Token<'a>] {
        &self.tokens[definition.tokens.start..definition.marks_end]
    }

    fn is_test(&self, definition: &Definition, outer: &Setting) -> bool {
        let name = &definition.name;
        match (definition.form, self.source.language) {
            (Form::Case, _) => outer.is_for_tests,
            (Form::Function, Language::Rust) => marks::is_rust_test(self.marks(definition)),
            (Form::Function, Language::Python) => {
                outer.is_for_tests
                    && outer.is_collected
                    && name.starts_with("test")
                    && !has(self.marks(definition), "fixture")
            }
            (Form::Function, Language::Go) => {
                let rest =
                    ["Test", "Fuzz", "Example"].iter().find_map(|prefix| name.strip_prefix(prefix));
                outer.is_for_tests
                    && name != "TestMain"
                    && rest.is_some_and(|rest| !rest.starts_with(char::is_lowercase))
            }
            _ => false,
        }
    }

    fn runs_unasked(&self, definition: &Definition) -> bool {
        let name = definition.name.replace('_', "").to_lowercase();
        name.starts_with("setup")
            || name.starts_with("pytest")
            || matches!(&*name, "init" | "testmain" | "loadtests" | "run")
                && definition.parent.is_none()
            || has(self.marks(definition), "autouse|BeforeEach|Before")
    }

    /// What a definition's head adds to the setting around it.
    fn within(&self, definition: &Definition, outer: &Setting) -> Setting {
        let marks = self.marks(definition);
        let mut inner = Setting {
            rows: Vec::new(),
            skips: outer.skips.clone(),
            mocks: outer.mocks.clone(),
            scope: format!("{}/{}", outer.scope, definition.name),
            ..*outer
        };
        inner.skips.extend(marks::skips_in_marks(marks, &self.constants));
        inner.skips.extend(definition.name.starts_with("DISABLED_").then_some(Skip::ALWAYS));
        let reach = self
            .tokens
            .get(definition.tokens.start)
            .map_or(Reach::Always, |first| first.place.reach);
        if reach != Reach::Always && outer.skips.is_empty() {
            inner.skips.push(Skip { is_certain: reach == Reach::Never, ..Skip::ALWAYS });
        }
        inner.is_focused |= starts(marks, "fit|fdescribe")
            || (self.source.language.is_script() && has(marks, ". only"));
        inner.is_for_tests |= self.source.language == Language::Rust
            && has(marks, "cfg")
            && has(marks, "test")
            && !has(marks, "not ( test");
        inner.is_collected &= match definition.form {
            Form::Class => {
                let head = &self.tokens[definition.marks_end..definition.body_start];
                let has_base = starts(head, "class _ (") && !starts(head, "class _ ( )|object");
                definition.name.starts_with("Test")
                    || has_base
                    || self.mentions.contains_key(definition.name.as_str())
            }
            form => form != Form::Function,
        };
        inner
    }

    /// Adds what the statements directly in a file, class or suite do.
    fn setting(&self, owner: usize, mut setting: Setting) -> Setting {
        let body = self.source.definitions.get(owner).map_or(0, |definition| definition.body_start);
        for &at in self.own[owner].iter().filter(|at| **at >= body) {
            setting.skips.extend(marks::skip_of_container(self.tokens, at, &self.constants));
            if setting.is_for_tests {
                setting.mocks.extend(marks::mocked(self.tokens, at));
                setting.rows.extend(self.rows(at, &|name| self.constants.get(name).copied()));
            }
        }
        setting
    }

    fn unit(&self, index: usize, settings: &[Setting]) -> Test {
        let (tokens, definition) = (self.tokens, &self.source.definitions[index]);
        let outer = &settings[definition.parent.unwrap_or(settings.len() - 1)];
        let mut test =
            Test { name: definition.name.clone(), scope: outer.scope.clone(), ..Test::default() };
        test.has_subtests = self
            .source
            .definitions
            .get(index + 1)
            .is_some_and(|next| next.parent == Some(index) && next.form == Form::Case);
        let mut reader = Reader::new(tokens, self.source.language);
        for &at in &self.own[index] {
            let (token, in_body) = (&tokens[at], at >= definition.body_start);
            test.rows.extend(
                self.rows(at, &|name| reader.value_of(name).or(self.constants.get(name).copied())),
            );
            test.mocks.extend(marks::mocked(tokens, at));
            if token.kind == Kind::Word
                && token.text != definition.name
                && at >= definition.marks_end
            {
                let call = self.call(at, definition, &reader);
                let is_stand_in = |helper: usize| {
                    code_before(tokens, at) != "."
                        && self.own[helper]
                            .iter()
                            .filter(|own| tokens[**own].id == token.id)
                            .count()
                            == 1
                };
                test.mocks.extend(
                    call.iter()
                        .filter(|call| call.helper.is_some_and(is_stand_in))
                        .map(|call| call.name.clone()),
                );
                test.calls.extend(call);
            }
            if in_body {
                reader.read(at, &|name| self.helpers.contains_key(name));
                test.skips.extend(marks::skip_call(tokens, at));
                let has_asserted = || {
                    reader.found.iter().any(|found| !found.is_implicit)
                        || test
                            .calls
                            .iter()
                            .any(|call| call.helper.is_some() && call.reach != Reach::Always)
                };
                if token.code() == "return"
                    && !has_asserted()
                    && marks::is_early_return(&tokens[at..definition.tokens.end])
                {
                    test.skips.push(Skip::RETURNS);
                }
            }
        }
        test.assertions = reader.found;
        let marks = self.marks(definition);
        if let Some(at) = marks.iter().position(|token| token.code() == "should_panic") {
            let values = Bag::values(statement(&marks[at..]));
            let strength = if values.is_empty() { Strength::Vague } else { Strength::Exact };
            test.assertions.push(Assertion {
                strength,
                arrangement: tokens::hash(&values),
                values,
                expects_error: true,
                ..Assertion::default()
            });
            test.expects_panic = true;
        }
        // A test whose title is computed takes its rows from the loop around it.
        if definition.form == Form::Case
            && (definition.name.contains("${")
                || !marks
                    .iter()
                    .any(|title| title.kind == Kind::Text && title.text == definition.name))
        {
            test.rows.extend(
                outer.rows.iter().filter(|_| test.rows.is_empty()).cloned().collect::<Vec<_>>(),
            );
        }
        let mut seen = HashSet::new();
        test.rows.retain(|row| row.is_empty() || seen.insert(tokens::hash(row)));
        let own = || {
            self.own[index]
                .iter()
                .map(|at| &tokens[*at])
                .filter(|token| token.text != definition.name)
        };
        (test.digest, test.values, test.words) =
            (digest(own()), Bag::values(own()), Bag::words(own()));
        test
    }

    /// A helper counts wherever it is named, since it may be a callback or a fixture.
    fn call(&self, at: usize, caller: &Definition, reader: &Reader<'s, 'a>) -> Option<Call> {
        let (tokens, definitions) = (self.tokens, &self.source.definitions);
        let open = at + 1 + usize::from(code_at(tokens, at + 1) == "!");
        let encloses = |parent: Option<usize>| {
            parent.is_none_or(|parent| contains(&definitions[parent].tokens, &caller.tokens))
        };
        let candidates =
            self.helpers.get(tokens[at].text).map_or(&[][..], |candidates| &candidates[..]);
        let is_method = code_before(tokens, at) == "." && self.source.language != Language::Go;
        let is_member = |parent: usize| {
            matches!(definitions[parent].form, Form::Class | Form::Group)
                && !self.source.language.is_script()
        };
        let mut candidates = candidates
            .iter()
            .copied()
            .filter(|helper| !is_method || definitions[*helper].parent.is_some_and(is_member));
        let helper = candidates
            .clone()
            .rfind(|helper| encloses(definitions[*helper].parent))
            .or(candidates.next().filter(|_| is_method));
        if helper.is_none() && code_at(tokens, open) != "(" {
            return None;
        }
        let given = inside(tokens, open);
        let given = given.iter().take(200).flat_map(|token| {
            reader
                .value_of(token.code())
                .filter(|value| value.len() < 200)
                .unwrap_or(std::slice::from_ref(token))
        });
        let arguments = Assertion {
            values: Bag::values(given.clone()),
            arrangement: digest(given.clone().filter(|token| token.is_value())),
            words: Bag::words(given),
            ..Assertion::default()
        };
        Some(Call {
            name: tokens[at].text.to_owned(),
            helper,
            arguments,
            reach: tokens[at].place.reach,
        })
    }

    /// The rows of the table that the token at `at` iterates over.
    fn rows(&self, at: usize, value_of: &dyn Fn(&str) -> Option<&'s [Token<'a>]>) -> Vec<Bag> {
        let tokens = self.tokens;
        let is_loop = || {
            tokens[..at]
                .iter()
                .rev()
                .take(24)
                .take_while(|token| token.kind != Kind::End)
                .any(|token| token.code() == "for")
        };
        let table = match tokens[at].code() {
            "case" | "test_case" | "TestCase" | "InlineData"
                if code_before(tokens, at) == "[" && code_at(tokens, at + 1) != "]" =>
            {
                return vec![Bag::values(statement(&tokens[at..]))];
            }
            "parametrize" => split(inside(tokens, at + 1), &[","]).get(1).copied(),
            "each" | "expand" if code_before(tokens, at) == "." => Some(inside(tokens, at + 1)),
            "in" | "of" if is_loop() => Some(statement(&tokens[at + 1..])),
            "range" if self.source.language == Language::Go => Some(statement(&tokens[at + 1..])),
            "[" if starts(
                tokens.get(at + tokens[at].span + 1..).unwrap_or_default(),
                ". forEach",
            ) =>
            {
                Some(&tokens[at..=at + tokens[at].span])
            }
            _ if code_at(tokens, at + 2) == "forEach" => Some(&tokens[at..=at]),
            _ => None,
        };
        let Some(table) = table.map(|table| &table[usize::from(code_at(table, 0) == "&")..]) else {
            return Vec::new();
        };
        let table = value_of(code_at(table, 0)).unwrap_or(table);
        let open = if self.source.language == Language::Go {
            outermost(table)
                .find(|at| table[*at].code() == "{" && code_before(table, *at) != "struct")
                .filter(|_| starts(table, "[|map"))
        } else {
            table
                .iter()
                .take(3)
                .position(|token| !matches!(token.code(), "&" | "vec" | "!"))
                .filter(|at| matches!(code_at(table, *at), "[" | "("))
        };
        let rows = split(open.map_or(&[], |open| inside(table, open)), &[","]).into_iter();
        rows.filter(|row| !has(row, "mark . skip|skipif|xfail") && !has(row, "skip : true"))
            .map(Bag::values)
            .collect()
    }
}

fn contains(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

fn defined_name<'t, 'a>(statement: &'t [Token<'a>]) -> Option<&'t Token<'a>> {
    let at = statement.iter().position(|token| {
        !matches!(token.code(), "pub" | "export" | "const" | "static" | "let" | "var" | "{")
    })?;
    (statement[at].kind == Kind::Word && matches!(code_at(statement, at + 1), "=" | ":"))
        .then(|| &statement[at])
}

/// An import counts name by name, so that one more name is no change to the others.
fn support(statement: &[Token]) -> Vec<Support> {
    if starts(statement, "import|from|use|package|mod") || has(statement, "= require (") {
        let module = statement
            .iter()
            .find(|token| token.kind == Kind::Text)
            .or(statement.get(1))
            .map_or(0, |module| module.id);
        let is_name = |at: &usize| {
            statement[*at].is_significant()
                && matches!(code_at(statement, at + 1), "," | ";" | ")" | "}" | "from" | "=" | "")
        };
        let names = (0..statement.len()).filter(is_name).map(|at| &statement[at]);
        return names
            .map(|name| Support {
                digest: mix(module, name.id),
                defines: (name.code() != "*").then_some(name.id),
            })
            .collect();
    }
    let is_inert = starts(statement, "#|struct|enum|type|interface")
        || has(statement, "__name__")
        || has(statement, "unittest . main ( )");
    let name = defined_name(statement).filter(|name| {
        !matches!(name.text, "pytestmark" | "__test__") && !name.text.starts_with("collect_ignore")
    });
    let digest = digest(statement);
    // No old word equals a digest, so an inert statement never counts as a redefinition.
    vec![Support { digest, defines: name.map(|name| name.id).or(is_inert.then_some(digest)) }]
}
