//! One server's process, and the JSON-RPC conversation with it.
//!
//! Sending never waits, so a caller may be dropped anywhere. Deadlines are the callers'.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use kernel::world::{Exit, Input, Process, ProcessEvent};
use kernel::{CancellationToken, Fault, Result};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, timeout};

use crate::config::Spec;
use crate::framing;
use crate::protocol::{Diagnostic, folders, path_of};

pub(crate) const ENDED: &str = "LSP_ENDED";
pub(crate) const NOT_INSTALLED: &str = "LSP_NOT_INSTALLED";

const METHOD_NOT_FOUND: i64 = -32601;
/// `RequestCancelled`, `ContentModified` and `ServerCancelled`: it is worth asking again.
const TRANSIENT: [i64; 3] = [-32800, -32801, -32802];
const RETRY_PAUSE: Duration = Duration::from_millis(100);
const EXIT_GRACE: Duration = Duration::from_secs(1);
const STDERR_BYTES: usize = 1000;

pub(crate) struct Client {
    pub name: String,
    pub spec: Spec,
    pub root: PathBuf,
    pub heard: watch::Sender<Heard>,
    outbox: mpsc::UnboundedSender<Vec<u8>>,
    stop: CancellationToken,
}

/// What the server has told us.
#[derive(Default)]
pub(crate) struct Heard {
    last_id: u64,
    /// By the id of each request that is still awaited.
    replies: HashMap<u64, Option<Value>>,
    /// The tokens of work in progress.
    busy: HashSet<String>,
    is_loading: bool,
    /// Whether diagnostics are asked for. Otherwise they are published.
    pub is_pulled: bool,
    pub names_versions: bool,
    /// Of open files only.
    pub published: HashMap<PathBuf, Published>,
    pub published_at: Option<Instant>,
    ending: Option<Fault>,
}

pub(crate) struct Published {
    pub version: u64,
    /// `None` until the server has spoken of that version.
    pub diagnostics: Option<Vec<Diagnostic>>,
}

impl Heard {
    pub fn is_idle(&self) -> bool {
        !self.is_loading && self.busy.is_empty()
    }
}

/// A request that is cancelled if nobody takes its reply.
struct Awaited<'a>(&'a Client, u64);

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        if self.0.update(|heard| heard.replies.remove(&self.1)).is_some() {
            self.0.notify("$/cancelRequest", json!({"id": self.1}));
        }
    }
}

impl Client {
    pub fn attach(
        name: String,
        spec: Spec,
        root: PathBuf,
        (mut process, input): (Box<dyn Process>, Box<dyn Input>),
    ) -> Arc<Self> {
        let (outbox, mut queue) = mpsc::unbounded_channel();
        let heard = Heard { is_loading: spec.ready_message.is_some(), ..Heard::default() };
        let (heard, stop) = (watch::Sender::new(heard), CancellationToken::new());
        let client = Arc::new(Self { name, spec, root, heard, outbox, stop });
        let this = client.clone();
        tokio::spawn(async move {
            let write = async {
                while let Some(bytes) = queue.recv().await
                    && input.write(&bytes).await.is_ok()
                {}
                // Its exit, which should follow, says more than a broken pipe does.
                sleep(EXIT_GRACE).await;
            };
            let ending = tokio::select! {
                fault = this.listen(&mut *process) => fault,
                () = write => this.fault(ENDED, "closed its input"),
                () = this.stop.cancelled() => this.fault(ENDED, "was stopped"),
            };
            // It can have written nothing that lasts, so it is owed no farewell.
            process.kill();
            let closed = async { while process.next().await != ProcessEvent::Closed {} };
            let _ = timeout(EXIT_GRACE, closed).await;
            this.update(|heard| heard.ending = Some(ending));
        });
        client
    }

    pub fn is_alive(&self) -> bool {
        !self.stop.is_cancelled() && self.heard.borrow().ending.is_none()
    }

    pub fn kill(&self) {
        self.stop.cancel();
    }

    pub async fn ended(&self) {
        let _ = self.until(|_| false).await;
    }

    pub fn fault(&self, code: &'static str, what: impl std::fmt::Display) -> Fault {
        Fault::new(code, format!("{} {what}", self.name))
    }

    pub fn update<T: Default>(&self, change: impl FnOnce(&mut Heard) -> T) -> T {
        let mut outcome = T::default();
        self.heard.send_modify(|heard| outcome = change(heard));
        outcome
    }

    /// Fails if the server ends first.
    pub async fn until(&self, holds: impl Fn(&Heard) -> bool) -> Result<()> {
        let mut news = self.heard.subscribe();
        let heard = news.wait_for(|heard| holds(heard) || heard.ending.is_some()).await;
        heard
            .ok()
            .filter(|heard| !holds(heard))
            .and_then(|it| it.ending.clone())
            .map_or(Ok(()), Err)
    }

    pub fn notify(&self, method: &str, params: Value) {
        self.send(json!({"method": method, "params": params}));
    }

    pub async fn request(&self, method: &str, params: Value) -> Result<Value> {
        loop {
            let id = self.update(|heard| {
                heard.last_id += 1;
                heard.replies.insert(heard.last_id, None);
                heard.last_id
            });
            let _awaited = Awaited(self, id);
            self.send(json!({"id": id, "method": method, "params": params}));
            self.until(|heard| matches!(heard.replies.get(&id), Some(Some(_)))).await?;
            let mut reply =
                self.update(|heard| heard.replies.remove(&id)).flatten().unwrap_or_default();
            match reply["error"]["code"].as_i64() {
                None => return Ok(reply["result"].take()),
                Some(code) if TRANSIENT.contains(&code) => sleep(RETRY_PAUSE).await,
                Some(METHOD_NOT_FOUND) => {
                    let fault = self.fault("LSP_UNSUPPORTED", format!("does not offer {method}"));
                    return Err(fault.hint("Use grep."));
                }
                Some(_) => {
                    let why = reply["error"]["message"].as_str().unwrap_or_default();
                    return Err(self.fault("LSP_FAILED", format!("failed: {why:.500}")));
                }
            }
        }
    }

    /// Returns when the server has dealt with all that was sent, by asking what it must refuse.
    pub async fn barrier(&self) {
        let _ = self.request("$/barrier", json!({})).await;
    }

    fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        // If the server has gone, whoever waits for it hears so.
        let _ = self.outbox.send(framing::frame(&message));
    }

    /// Returns why the conversation is over.
    async fn listen(&self, process: &mut dyn Process) -> Fault {
        let (mut buffer, mut stderr) = (Vec::new(), Vec::new());
        let (code, how) = loop {
            match process.next().await {
                ProcessEvent::Stdout(bytes) => buffer.extend_from_slice(bytes),
                ProcessEvent::Stderr(bytes) => {
                    stderr.extend_from_slice(bytes);
                    stderr.drain(..stderr.len().saturating_sub(STDERR_BYTES));
                }
                ProcessEvent::Exited { exit: Exit::Code(code), .. } => {
                    let is_missing = code == 127 && self.heard.borrow().last_id <= 1;
                    let kind = if is_missing { NOT_INSTALLED } else { ENDED };
                    break (kind, format!("exited with code {code}"));
                }
                ProcessEvent::Exited { exit: Exit::Signal(name), .. } => {
                    break (ENDED, format!("was ended by {name}"));
                }
                ProcessEvent::Closed => break (ENDED, "ended".into()),
            }
            while let Some(message) = framing::take(&mut buffer).transpose() {
                match message {
                    Ok(message) => self.receive(message),
                    Err(what) => return self.fault(ENDED, what),
                }
            }
        };
        let said = format!("{how}\n{}", String::from_utf8_lossy(&stderr));
        self.fault(code, said.trim_end())
    }

    fn receive(&self, message: Value) {
        match (message["method"].as_str(), message.get("id")) {
            (Some(method), Some(id)) => self.send(match self.answer(method, &message["params"]) {
                Some(result) => json!({"id": id, "result": result}),
                None => json!({"id": id, "error": {"code": METHOD_NOT_FOUND, "message": method}}),
            }),
            (Some(method), None) => self.update(|it| self.note(it, method, &message["params"])),
            (None, id) => {
                let Some(id) = id.and_then(Value::as_u64) else { return };
                self.update(|it| it.replies.get_mut(&id).map(|slot| *slot = Some(message)));
            }
        }
    }

    fn answer(&self, method: &str, params: &Value) -> Option<Value> {
        let each = |key| params[key].as_array().into_iter().flatten();
        Some(match method {
            "workspace/configuration" => each("items")
                .map(|item| {
                    let keys = item["section"].as_str().unwrap_or_default().split_terminator('.');
                    keys.fold(&self.spec.configuration, |settings, key| &settings[key]).clone()
                })
                .collect(),
            "workspace/workspaceFolders" => folders(&self.root),
            "workspace/applyEdit" => json!({"applied": false}),
            "client/registerCapability" => {
                let pulls =
                    each("registrations").any(|it| it["method"] == "textDocument/diagnostic");
                self.update(|heard| heard.is_pulled |= pulls);
                Value::Null
            }
            "client/unregisterCapability"
            | "window/workDoneProgress/create"
            | "window/showMessageRequest" => Value::Null,
            _ if method.ends_with("/refresh") => Value::Null,
            _ => return None,
        })
    }

    fn note(&self, heard: &mut Heard, method: &str, params: &Value) {
        match method {
            "$/progress" if params["value"]["kind"] == "begin" => {
                heard.busy.insert(params["token"].to_string());
            }
            "$/progress" if params["value"]["kind"] == "end" => {
                heard.busy.remove(&params["token"].to_string());
            }
            "experimental/serverStatus" => heard.is_loading = params["quiescent"] == false,
            "window/logMessage" => {
                let pair = params["message"].as_str().zip(self.spec.ready_message.as_deref());
                heard.is_loading &= !pair.is_some_and(|(message, words)| message.contains(words));
            }
            "textDocument/publishDiagnostics" => {
                let (path, version) =
                    (params["uri"].as_str().and_then(path_of), params["version"].as_u64());
                heard.names_versions |= version.is_some();
                if let Some(file) = path.and_then(|path| heard.published.get_mut(&path))
                    && version.is_none_or(|version| version == file.version)
                {
                    file.diagnostics = Vec::deserialize(&params["diagnostics"]).ok();
                    heard.published_at = Some(Instant::now());
                }
            }
            _ => {}
        }
    }
}
