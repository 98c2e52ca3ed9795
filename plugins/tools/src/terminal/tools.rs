//! The `terminal_*` tools.

use std::path::PathBuf;
use std::sync::Arc;

use kernel::tool::invalid_arguments;
use kernel::{Agent, Context, Effect, Fault, Output, Result, Tool, ToolContext};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::keys::Key;
use super::session::Terminal;
use super::typing::Plan;
use super::{Terminals, Wait, fault, find, forget, owned, size_of, state_of};

const MAX_TEXT_BYTES: usize = 16 << 10;
const MAX_KEYS: usize = 100;
const DEFAULT_LINES: usize = 200;

pub(super) fn install(ctx: &Context, terminals: &Arc<Terminals>) -> Result<()> {
    ctx.tool(Open(terminals.clone()))?;
    ctx.tool(Type(terminals.clone()))?;
    ctx.tool(Read(terminals.clone()))?;
    ctx.tool(Resize)?;
    ctx.tool(Signal)?;
    ctx.tool(Close)?;
    ctx.tool(List)
}

#[derive(Deserialize, JsonSchema)]
struct Which {
    /// The terminal's id or name.
    #[serde(rename = "sessionId")]
    id: String,
}

struct Open(Arc<Terminals>);

#[derive(Deserialize, JsonSchema)]
struct OpenArgs {
    /// What to run, such as `python3 -i`. By default, a shell.
    command: Option<String>,
    name: Option<String>,
    cwd: Option<PathBuf>,
    columns: Option<u16>,
    rows: Option<u16>,
    #[serde(flatten)]
    wait: Wait,
}

impl OpenArgs {
    fn command(&self) -> Option<&str> {
        self.command.as_deref().filter(|command| !matches!(command.trim(), "" | "bash"))
    }
}

impl Tool for Open {
    const NAME: &str = "terminal_open";
    const DESCRIPTION: &str = "Start a shell or a program in a terminal that stays open, for a \
        REPL, a debugger or anything else that asks for input. For other commands, use bash.";
    type Args = OpenArgs;

    fn effect(&self, args: &OpenArgs) -> Effect {
        let command = args.command().unwrap_or("bash").into();
        Effect::Shell { command, workdir: args.cwd.clone() }
    }

    async fn call(&self, cx: &ToolContext, args: OpenArgs) -> Result<Output> {
        args.command().map(crate::shell::check_command).transpose()?;
        let size = size_of(args.columns.unwrap_or(160), args.rows.unwrap_or(40))?;
        let cwd = cx.agent.resolve(&args.cwd.clone().unwrap_or_default());
        let name = args.name.clone().filter(|name| !name.is_empty());
        let terminal = self.0.open(&cx.agent, args.command(), name, cwd, size).await?;
        Ok(self.0.report(cx, &terminal, args.wait, Vec::new()).await)
    }
}

struct Type(Arc<Terminals>);

#[derive(Deserialize, JsonSchema)]
struct SendArgs {
    #[serde(flatten)]
    which: Which,
    text: Option<String>,
    /// Pressed after the text: `Ctrl-C`, `Ctrl-D`, `Enter`, `Escape`, `Up` and so on.
    keys: Option<Vec<String>>,
    /// Press Enter at the end. By default it does, if there is text and no keys.
    submit: Option<bool>,
    #[serde(flatten)]
    wait: Wait,
}

impl SendArgs {
    fn plan(&self, terminal: &Terminal) -> Result<Plan> {
        let (text, names) = (self.text.as_deref(), self.keys.as_deref().unwrap_or_default());
        if text.is_some_and(|text| text.len() > MAX_TEXT_BYTES) || names.len() > MAX_KEYS {
            return Err(invalid_arguments("a send takes at most 16 KiB of text and 100 keys")
                .hint("Put long text in a file."));
        }
        let submits = self.submit.unwrap_or(text.is_some() && names.is_empty());
        let situation = terminal.screen.lock().situation();
        let names = names.iter().map(String::as_str).chain(submits.then_some("Enter"));
        let keys = names.map(|name| Key::named(name, situation.application_cursor));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        terminal.typing.lock().plan(&situation, text.unwrap_or_default(), &keys)
    }
}

impl Tool for Type {
    const NAME: &str = "terminal_send";
    const DESCRIPTION: &str = "Type into a terminal, wait for it to settle, and get its new \
        output. With no text or keys, it only waits.";
    type Args = SendArgs;

    fn effect_for(&self, agent: &Agent, args: &SendArgs) -> Effect {
        // Without a plan the call only fails.
        let plan = find(agent, &args.which.id).and_then(|terminal| args.plan(&terminal));
        plan.map_or(Effect::Session, |plan| plan.effect)
    }

    async fn call(&self, cx: &ToolContext, args: SendArgs) -> Result<Output> {
        let terminal = find(&cx.agent, &args.which.id)?;
        let _turn = terminal.turn.lock().await;
        let Plan { bytes, effect, after, lines, wakes_shell } = args.plan(&terminal)?;
        if bytes.is_empty() {
            return Ok(self.0.report(cx, &terminal, args.wait, lines).await);
        }
        terminal.check_live()?;
        terminal.check_within(&self.0.sandbox.policy(&cx.agent))?;
        if effect != cx.call.effect {
            return Err(Fault::new(
                "TERMINAL_MOVED",
                "the terminal changed while this was checked",
            )
            .hint("Nothing was typed. Send it again."));
        }
        *terminal.typing.lock() = after;
        if wakes_shell {
            terminal.screen.lock().expect_report();
        }
        // Half a line is not the line that was checked, so it must never be submitted.
        let if_cut_short = terminal.job.cancellation().clone().drop_guard();
        let write =
            tokio::time::timeout_at(self.0.deadline(&args.wait), terminal.input.write(&bytes));
        let Some(Ok(written)) = cx.cancel.run_until_cancelled(write).await else {
            return Err(Fault::new("TERMINAL", "the program took only part of the input")
                .hint("Its terminal was closed. Open another, and send less at a time."));
        };
        written.map_err(fault)?;
        if_cut_short.disarm();
        Ok(self.0.report(cx, &terminal, args.wait, lines).await)
    }
}

struct Read(Arc<Terminals>);

#[derive(Deserialize, JsonSchema)]
struct ReadArgs {
    #[serde(flatten)]
    which: Which,
    /// How many of the newest lines to leave out.
    offset: Option<usize>,
    /// How many lines to get; 200 by default.
    count: Option<usize>,
}

impl Tool for Read {
    const NAME: &str = "terminal_read";
    const DESCRIPTION: &str = "Get a terminal's screen as it is drawn, and the lines above it.";
    type Args = ReadArgs;

    fn effect(&self, _: &ReadArgs) -> Effect {
        Effect::Session
    }

    async fn call(&self, cx: &ToolContext, args: ReadArgs) -> Result<Output> {
        let terminal = find(&cx.agent, &args.which.id)?;
        let (state, screen) = (state_of(&terminal), terminal.screen.lock());
        let on_screen = screen.lines();
        let lines: Vec<_> = screen.scrollback().chain(&on_screen).map(|it| it.trim_end()).collect();
        let end = lines.len().saturating_sub(args.offset.unwrap_or_default());
        let count = args.count.filter(|count| *count > 0).unwrap_or(DEFAULT_LINES);
        let (limit, mut bytes) = (self.0.shown_bytes(&cx.agent), 0);
        let fitting = lines[..end].iter().rev().take(count).take_while(|line| {
            let had_room = bytes < limit;
            bytes += line.len() + 1;
            had_room
        });
        let start = end - fitting.count();
        let (text, total) = (lines[start..end].join("\n"), lines.len());
        let note = format!("[{}: {state}; {} of {total} lines]", terminal.id, end - start);
        let value = json!({"text": text, "totalLines": total, "status": state});
        Ok(Output::text(format!("{text}\n{note}")).with_value(value))
    }
}

struct Resize;

#[derive(Deserialize, JsonSchema)]
struct ResizeArgs {
    #[serde(flatten)]
    which: Which,
    columns: u16,
    rows: u16,
}

impl Tool for Resize {
    const NAME: &str = "terminal_resize";
    const DESCRIPTION: &str = "Change a terminal's size.";
    type Args = ResizeArgs;

    fn effect(&self, _: &ResizeArgs) -> Effect {
        Effect::Session
    }

    async fn call(&self, cx: &ToolContext, args: ResizeArgs) -> Result<Output> {
        let (terminal, size) =
            (find(&cx.agent, &args.which.id)?, size_of(args.columns, args.rows)?);
        terminal.check_live()?;
        terminal.screen.lock().resize(size);
        terminal.input.resize(size).await.map_err(fault)?;
        Ok(Output::text(format!("{} is {} by {}", terminal.id, size.columns, size.rows)))
    }
}

struct Signal;

#[derive(Deserialize, JsonSchema)]
struct SignalArgs {
    #[serde(flatten)]
    which: Which,
    signal: SignalName,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
#[expect(clippy::enum_variant_names, reason = "these are their names")]
enum SignalName {
    SigInt,
    SigTerm,
    SigKill,
    SigTstp,
    SigHup,
}

impl Tool for Signal {
    const NAME: &str = "terminal_signal";
    const DESCRIPTION: &str = "Send a signal to the program in a terminal's foreground.";
    type Args = SignalArgs;

    fn effect(&self, _: &SignalArgs) -> Effect {
        Effect::Session
    }

    async fn call(&self, cx: &ToolContext, args: SignalArgs) -> Result<Output> {
        let (terminal, name) = (find(&cx.agent, &args.which.id)?, json!(args.signal));
        let name = name.as_str().unwrap_or_default();
        terminal.check_live()?;
        terminal.input.signal(name).await.map_err(fault)?;
        terminal.typing.lock().doubt_line();
        Ok(Output::text(format!("sent {name} to {}", terminal.id)))
    }
}

struct Close;

impl Tool for Close {
    const NAME: &str = "terminal_close";
    const DESCRIPTION: &str = "Close a terminal, and stop all that was started in it.";
    type Args = Which;

    fn effect(&self, _: &Which) -> Effect {
        Effect::Session
    }

    async fn call(&self, cx: &ToolContext, which: Which) -> Result<Output> {
        let terminal = find(&cx.agent, &which.id)?;
        terminal.job.cancellation().cancel();
        terminal.job.finished().await;
        forget(&cx.agent, &terminal.id);
        Ok(Output::text(format!("closed {}", terminal.id)))
    }
}

struct List;

#[derive(Deserialize, JsonSchema)]
struct ListArgs {}

impl Tool for List {
    const NAME: &str = "terminal_list";
    const DESCRIPTION: &str = "List your terminals.";
    type Args = ListArgs;

    fn effect(&self, _: &ListArgs) -> Effect {
        Effect::Read
    }

    async fn call(&self, cx: &ToolContext, _: ListArgs) -> Result<Output> {
        let (mut lines, mut values) = (Vec::new(), Vec::new());
        for terminal in owned(&cx.agent) {
            let (id, name, state) = (&terminal.id, &terminal.name, state_of(&terminal));
            let named = name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
            lines.push(format!("{id}{named} [{state}] {}", crate::jobs::label(&terminal.job)));
            values.push(json!({"sessionId": id, "name": name, "status": state}));
        }
        let text = if lines.is_empty() { "(no terminals)".into() } else { lines.join("\n") };
        Ok(Output::text(text).with_value(Value::from(values)))
    }
}
