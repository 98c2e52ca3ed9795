//! The `lsp` tool.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernel::tool::invalid_arguments;
use kernel::world::Search;
use kernel::{Agent, Effect, Fault, OrFault, Output, Result, Tool, ToolContext};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use services::{Snapshot, Snapshots};
use tokio::time::{Instant, timeout};

use crate::client::{ENDED, NOT_INSTALLED};
use crate::pool::Pool;
use crate::protocol::{Position, Symbol, about};
use crate::render;
use crate::session::Session;
use crate::source::Source;

/// A server that leaves this many calls in a row unanswered is taken to hang.
const MAX_SILENCES: u32 = 2;
/// The newest files, by which a workspace's languages are told.
const SAMPLE: usize = 500;

pub(crate) struct Lsp(pub Arc<Pool>);

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
    operation: Operation,
    /// For workspaceSymbol it is optional, and chooses the language.
    file_path: Option<PathBuf>,
    /// From 1.
    line: Option<usize>,
    /// The name as it is written on that line, or for workspaceSymbol the name to search for.
    #[serde(alias = "query")]
    symbol: Option<String>,
    /// In place of `symbol`: the column, from 1, in UTF-16 units.
    #[serde(alias = "column")]
    character: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
enum Operation {
    #[serde(alias = "definition")]
    GoToDefinition,
    #[serde(alias = "references")]
    FindReferences,
    #[serde(alias = "implementation")]
    GoToImplementation,
    Hover,
    #[serde(alias = "symbols")]
    DocumentSymbol,
    WorkspaceSymbol,
    Diagnostics,
}

#[derive(Clone, Copy)]
enum Question<'a> {
    /// By the request's method.
    Places(&'static str, Position),
    Hover(Position),
    Outline,
    Search(&'a str),
    Diagnostics,
}

/// The file that a question is about.
struct Subject {
    source: Source,
    /// From before it was read, so that the server is later told of any change since.
    as_of: Option<Snapshot>,
}

#[derive(Default)]
struct Answer {
    text: String,
    symbols: Vec<Symbol>,
    /// What the model should know of its worth.
    caveats: Vec<String>,
}

impl Tool for Lsp {
    const NAME: &str = "lsp";
    const DESCRIPTION: &str = "Ask a language server for a definition, references, a type, symbols or a file's errors.\n\
        It is exact where grep is ambiguous. Point with `line` and `symbol`. The first call starts the server; \
        from then on, edits report the errors that they add.";
    type Args = Args;

    fn effect(&self, _: &Args) -> Effect {
        Effect::Read
    }

    async fn call(&self, cx: &ToolContext, args: Args) -> Result<Output> {
        let answer = cx.cancel.run_until_cancelled(self.answer(cx, &args)).await;
        let answer = answer.ok_or_else(|| Fault::new("ABORTED", "cancelled"))??;
        let mut text = answer.text;
        if text.is_empty() {
            let is_check = args.operation == Operation::Diagnostics;
            text = if is_check { "No errors or warnings." } else { "No results." }.into();
        }
        text.extend(answer.caveats.iter().map(|caveat| format!("\n({caveat})")));
        Ok(Output::text(text))
    }
}

impl Lsp {
    async fn answer(&self, cx: &ToolContext, args: &Args) -> Result<Answer> {
        // Some models fill in every parameter.
        let symbol = args.symbol.as_deref().map(str::trim).filter(|name| !name.is_empty());
        let path = args.file_path.as_ref().filter(|path| !path.as_os_str().is_empty());
        let path = path.map(|path| cx.agent.resolve(path));
        let subject = match &path {
            Some(path) => Some(self.read(&cx.agent, path).await?),
            None => None,
        };
        let file = || subject.as_ref().ok_or_else(|| invalid_arguments("give `file_path`"));
        let place = || file()?.source.place(args.line, args.character, symbol);
        let question = match args.operation {
            Operation::GoToDefinition => Question::Places("textDocument/definition", place()?),
            Operation::FindReferences => Question::Places("textDocument/references", place()?),
            Operation::GoToImplementation => {
                Question::Places("textDocument/implementation", place()?)
            }
            Operation::Hover => Question::Hover(place()?),
            Operation::Diagnostics => Question::Diagnostics,
            Operation::DocumentSymbol if subject.is_some() || symbol.is_none() => Question::Outline,
            Operation::DocumentSymbol | Operation::WorkspaceSymbol => {
                let query = symbol.ok_or_else(|| invalid_arguments("give `symbol`"))?;
                let mut answer = match &subject {
                    Some(subject) => self.ask(&cx.agent, subject, Question::Search(query)).await?,
                    None => self.search_everywhere(cx, query).await?,
                };
                let symbols = std::mem::take(&mut answer.symbols);
                return Ok(Answer {
                    text: render::matches(cx.agent.cwd(), query, symbols),
                    ..answer
                });
            }
        };
        self.ask(&cx.agent, file()?, question).await
    }

    async fn read(&self, agent: &Agent, path: &Path) -> Result<Subject> {
        let as_of = match agent.kernel().service::<dyn Snapshots>() {
            Ok(snapshots) => snapshots.work(agent, u64::MAX).await.ok().map(|work| work.now),
            Err(_) => None,
        };
        let source = Source::read(&*self.0.world, &self.0.policy(agent), path).await?;
        Ok(Subject { source, as_of })
    }

    /// Asks the server of each language that the workspace has files in.
    async fn search_everywhere(&self, cx: &ToolContext, query: &str) -> Result<Answer> {
        let (specs, policy) = (self.0.config.specs(), self.0.policy(&cx.agent));
        let extensions: BTreeSet<_> =
            specs.iter().flat_map(|(_, spec)| spec.extensions()).collect();
        let search = Search {
            pattern: format!("*.{{{}}}", Vec::from_iter(extensions).join(",")),
            root: policy.workspace.clone(),
            include: None,
            limit: SAMPLE,
            cancel: cx.cancel.clone(),
        };
        let found = self.0.world.glob(&policy, search).await;
        let mut samples = found.or_fault("LSP_FAILED", || "cannot list the files".into())?.items;
        let mut kinds = BTreeSet::new();
        samples
            .retain(|path| kinds.insert(specs.iter().position(|it| it.1.language(path).is_some())));

        let (mut all, mut faults) = (Answer::default(), Vec::new());
        for path in &samples {
            let subject = self.read(&cx.agent, &policy.workspace.join(path)).await;
            match async { self.ask(&cx.agent, &subject?, Question::Search(query)).await }.await {
                Ok(answer) => {
                    all.symbols.extend(answer.symbols);
                    all.caveats.extend(answer.caveats);
                }
                Err(fault) => faults.push(fault),
            }
        }
        if faults.len() == samples.len() {
            let none = Fault::new(NOT_INSTALLED, "no file here has a known language server");
            return Err(faults.into_iter().next().unwrap_or(none.hint("Use grep.")));
        }
        all.caveats.extend(faults.iter().map(|fault| format!("not searched: {fault}")));
        Ok(all)
    }

    /// A server that dies over a question is started again, once.
    async fn ask(
        &self,
        agent: &Agent,
        subject: &Subject,
        question: Question<'_>,
    ) -> Result<Answer> {
        let mut may_retry = true;
        loop {
            let server = self.0.server_for(agent, &subject.source.path).await?;
            let mut session = server.session.lock().await;
            let attempt = self.converse(agent, &mut session, subject, question);
            let Ok(outcome) = timeout(self.0.timeout(), attempt).await else {
                session.silences += 1;
                if session.silences >= MAX_SILENCES {
                    server.client.kill();
                }
                let what = format!("gave no answer in {:?}", self.0.timeout());
                return Err(server
                    .client
                    .fault("LSP_TIMEOUT", what)
                    .hint("Try later, or use grep."));
            };
            session.silences = 0;
            match outcome {
                Err(fault) if fault.code == ENDED && may_retry => may_retry = false,
                outcome => return outcome,
            }
        }
    }

    async fn converse(
        &self,
        agent: &Agent,
        session: &mut Session,
        Subject { source, as_of }: &Subject,
        question: Question<'_>,
    ) -> Result<Answer> {
        let (client, cwd, mut answer) = (session.client.clone(), agent.cwd(), Answer::default());
        let patience = Instant::now() + self.0.timeout() / 2;
        self.0.catch_up(agent, session, as_of.clone()).await;
        session.show(source);
        if !session.settle(patience).await? {
            answer
                .caveats
                .push(format!("{} is still indexing: this may be incomplete", client.name));
        }
        let at = |Position { line, character }| {
            let mut params = about(&source.path);
            params["position"] = json!({"line": line, "character": character});
            params
        };
        match question {
            Question::Places(method, position) => {
                let mut params = at(position);
                params["context"] = json!({"includeDeclaration": true});
                let found = session.parse(&client.request(method, params).await?)?;
                let policy = self.0.policy(agent);
                answer.text = render::locations(&*self.0.world, &policy, cwd, &found).await;
            }
            Question::Hover(position) => {
                let reply: Value = client.request("textDocument/hover", at(position)).await?;
                answer.text = render::hover(&reply["contents"]);
            }
            Question::Outline => {
                let reply =
                    client.request("textDocument/documentSymbol", about(&source.path)).await?;
                answer.text = render::outline(source, session.parse(&reply)?);
            }
            Question::Search(query) => {
                let reply = client.request("workspace/symbol", json!({"query": query})).await?;
                answer.symbols = session.parse(&reply)?;
            }
            Question::Diagnostics => {
                let mut found = session.diagnose(source).await?;
                found.retain(|it| it.is_error() || it.is_warning());
                found.sort_by_key(|it| (!it.is_error(), it.range.start));
                let lines = found.iter().map(|it| render::diagnostic(cwd, source, it));
                answer.text = render::list(lines.take(render::MAX_ITEMS), found.len());
            }
        }
        Ok(answer)
    }
}
