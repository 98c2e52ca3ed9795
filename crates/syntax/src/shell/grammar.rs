//! Arranges tokens into a tree. brush-parser's grammar does it, and sees each simple command as one
//! word: its number. A line that it refuses is taken as a plain list of its simple commands.

use std::rc::Rc;

use brush_parser::ast::{
    AndOr, Command, CompoundCommand, CompoundList, IoFileRedirectTarget, IoRedirect, Pipeline,
    RedirectList,
};
use brush_parser::{ParserOptions, SourceSpan, Token as Mark};

use super::MAX_DEPTH;
use super::lex::{Flaws, Piece, Simple, Token};

/// The grammar reads the last arm of a `case` twice, so each level doubles the work.
const MAX_CASES: usize = 4;

#[derive(Default)]
pub(super) enum Node {
    #[default]
    Nothing,
    Simple(Simple),
    Sequence(Vec<Node>),
    /// Joined by `&&` alone.
    Chain(Vec<Node>),
    Pipeline(Vec<Node>),
    Subshell(Box<Node>),
    /// What follows `||`.
    Fallback(Box<Node>),
    /// The words of `name in a b c`, and the body.
    For(Simple, Box<Node>),
    /// Words that are expanded, and not run.
    Words(Simple),
    Function(String, Rc<Node>),
    Redirected(Box<Node>, Simple),
}

pub(super) fn arrange(tokens: Vec<Token>, depth: usize, flaws: &mut Flaws) -> Node {
    let is_compound =
        |token: &Token| matches!(token, Token::Keyword(_) | Token::Operator("(" | ")"));
    if !tokens.iter().any(is_compound) {
        return flat(tokens);
    }
    let parse = || brush_parser::parse_tokens(&marks(&tokens), &ParserOptions::default()).ok();
    let Some(program) = is_shallow(&tokens, depth).then(parse).flatten() else {
        flaws.is_invalid = true;
        return flat(tokens);
    };
    let mut tree = Tree(tokens);
    Node::Sequence(program.complete_commands.iter().map(|list| tree.list(list)).collect())
}

fn flat(tokens: Vec<Token>) -> Node {
    let (mut sequence, mut stages, mut is_fallback) = (Vec::new(), Vec::new(), false);
    let (mut links, mut is_plain, mut is_piped) = (Vec::new(), true, false);
    for token in tokens.into_iter().chain([Token::Operator(";")]) {
        match token {
            Token::Simple(simple) => {
                stages.push(Node::Simple(simple));
                is_piped = false;
            }
            Token::Operator("|" | "|&") => is_piped = true,
            Token::Operator("\n") if is_piped => {}
            mark => {
                let has_command = !stages.is_empty();
                if has_command {
                    let node = pipeline(std::mem::take(&mut stages));
                    links.push(if is_fallback { Node::Fallback(node.into()) } else { node });
                }
                is_fallback = matches!(mark, Token::Operator("||"));
                match mark {
                    Token::Operator("&&") => {}
                    Token::Operator("\n") if !has_command => {}
                    Token::Operator(";" | "\n") => {
                        sequence.extend(and_or(std::mem::take(&mut links), is_plain));
                        is_plain = true;
                    }
                    _ => is_plain = false,
                }
            }
        }
    }
    Node::Sequence(sequence)
}

/// `is_plain` says that only `&&` joins the links.
fn and_or(links: Vec<Node>, is_plain: bool) -> Vec<Node> {
    if is_plain && links.len() > 1 { vec![Node::Chain(links)] } else { links }
}

fn pipeline(mut stages: Vec<Node>) -> Node {
    if stages.len() == 1 { stages.pop().unwrap_or_default() } else { Node::Pipeline(stages) }
}

/// Whether the grammar, which recurses, can be trusted with these tokens.
fn is_shallow(tokens: &[Token], depth: usize) -> bool {
    let mut closers = Vec::new();
    tokens.iter().all(|token| {
        let (Token::Keyword(mark) | Token::Operator(mark)) = token else { return true };
        match *mark {
            "(" => closers.push(")"),
            "{" => closers.push("}"),
            "if" => closers.push("fi"),
            "case" => closers.push("esac"),
            "for" | "while" | "until" => closers.push("done"),
            mark => drop(closers.pop_if(|closer| *closer == mark)),
        }
        depth + closers.len() <= MAX_DEPTH / 2
            && closers.iter().filter(|closer| **closer == "esac").count() <= MAX_CASES
    })
}

fn marks(tokens: &[Token]) -> Vec<Mark> {
    let span = SourceSpan::default();
    let operator = |text: &str| Mark::Operator(text.into(), span.clone());
    let mut marks = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let before = index.checked_sub(1).map(|index| &tokens[index]);
        match (before, token) {
            // The grammar would take `( (` for arithmetic.
            (Some(Token::Operator("(")), Token::Operator("(")) => {
                marks.extend([operator("\n"), operator("(")]);
            }
            (_, Token::Operator(text)) => {
                marks.push(operator(if *text == "|&" { "|" } else { text }))
            }
            (_, Token::Keyword(text)) => marks.push(Mark::Word((*text).into(), span.clone())),
            (_, Token::Simple(simple)) => {
                let follows_compound = matches!(
                    before,
                    Some(Token::Keyword("done" | "fi" | "esac" | "}") | Token::Operator(")"))
                );
                if follows_compound && simple.words.is_empty() {
                    marks.push(operator(">"));
                }
                marks.push(Mark::Word(format!("#{index}"), span.clone()));
            }
        }
    }
    marks
}

struct Tree(Vec<Token>);

impl Tree {
    fn take(&mut self, number: &str) -> Simple {
        let index = number.strip_prefix('#').and_then(|index| index.parse::<usize>().ok());
        match index.and_then(|index| self.0.get_mut(index)) {
            Some(Token::Simple(simple)) => std::mem::take(simple),
            _ => Simple::default(),
        }
    }

    fn list(&mut self, list: &CompoundList) -> Node {
        let mut nodes = Vec::new();
        for item in &list.0 {
            let mut links = vec![self.pipeline(&item.0.first)];
            links.extend(item.0.additional.iter().map(|next| match next {
                AndOr::And(next) => self.pipeline(next),
                AndOr::Or(next) => Node::Fallback(self.pipeline(next).into()),
            }));
            let is_plain = |next: &AndOr| matches!(next, AndOr::And(_));
            nodes.extend(and_or(links, item.0.additional.iter().all(is_plain)));
        }
        Node::Sequence(nodes)
    }

    fn pipeline(&mut self, stages: &Pipeline) -> Node {
        pipeline(stages.seq.iter().map(|command| self.command(command)).collect())
    }

    fn command(&mut self, command: &Command) -> Node {
        match command {
            Command::Simple(simple) => {
                Node::Simple(self.take(simple.word_or_name.as_ref().map_or("", |word| &word.value)))
            }
            Command::Compound(compound, redirects) => self.redirected(compound, redirects.as_ref()),
            Command::Function(function) => {
                let body = self.redirected(&function.body.0, function.body.1.as_ref());
                match self.take(&function.fname.value).words.first().map(Vec::as_slice) {
                    Some([Piece::Bare(name)]) => Node::Function(name.clone(), body.into()),
                    _ => body,
                }
            }
            Command::ExtendedTest(..) => Node::Nothing,
        }
    }

    fn redirected(&mut self, compound: &CompoundCommand, redirects: Option<&RedirectList>) -> Node {
        let node = self.compound(compound);
        match redirects.and_then(|redirects| redirects.0.first()) {
            Some(IoRedirect::File(_, _, IoFileRedirectTarget::Filename(number))) => {
                Node::Redirected(node.into(), self.take(&number.value))
            }
            _ => node,
        }
    }

    fn compound(&mut self, compound: &CompoundCommand) -> Node {
        match compound {
            CompoundCommand::BraceGroup(group) => self.list(&group.list),
            CompoundCommand::Subshell(subshell) => Node::Subshell(self.list(&subshell.list).into()),
            CompoundCommand::ForClause(clause) => {
                Node::For(self.take(&clause.variable_name), self.list(&clause.body.list).into())
            }
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                Node::Sequence(vec![self.list(&clause.0), self.list(&clause.1.list)])
            }
            CompoundCommand::IfClause(clause) => {
                let elses = clause.elses.iter().flatten();
                let elses = elses.flat_map(|it| it.condition.iter().chain([&it.body]));
                let lists = [&clause.condition, &clause.then].into_iter().chain(elses);
                Node::Sequence(lists.map(|list| self.list(list)).collect())
            }
            CompoundCommand::CaseClause(clause) => {
                let mut nodes = vec![Node::Words(self.take(&clause.value.value))];
                nodes.extend(clause.cases.iter().flat_map(|arm| &arm.cmd).map(|it| self.list(it)));
                Node::Sequence(nodes)
            }
            // The lexer hands these over as simple commands.
            CompoundCommand::Arithmetic(_)
            | CompoundCommand::ArithmeticForClause(_)
            | CompoundCommand::Coprocess(_) => Node::Nothing,
        }
    }
}
