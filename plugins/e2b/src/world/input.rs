//! The way to a program that was opened.

use std::io;
use std::sync::{Arc, Weak};

use async_trait::async_trait;
use base64::prelude::*;
use kernel::world::{Exit, Input, Outcome, Size};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::process::SIGNAL;
use crate::Sandbox;

const CHUNK_BYTES: usize = 256 << 10;
const CTRL_D: u8 = 4;

pub struct Keyboard {
    sandbox: Weak<Sandbox>,
    tag: String,
    is_terminal: bool,
    /// envd does not order calls, so one is in flight at a time.
    turn: Arc<Mutex<()>>,
}

pub fn pty(size: Size) -> Value {
    json!({"size": {"cols": size.columns, "rows": size.rows}})
}

impl Keyboard {
    pub fn new(sandbox: &Arc<Sandbox>, tag: String, is_terminal: bool) -> Self {
        Self { sandbox: Arc::downgrade(sandbox), tag, is_terminal, turn: Arc::default() }
    }

    fn sandbox(&self) -> io::Result<Arc<Sandbox>> {
        self.sandbox.upgrade().ok_or_else(|| io::ErrorKind::BrokenPipe.into())
    }

    /// In a task, so that a caller who gives up cannot let the next call overtake this one.
    async fn in_turn(&self, method: &'static str, messages: Vec<Value>) -> Outcome<()> {
        let (sandbox, tag) = (self.sandbox()?, self.tag.clone());
        let turn = self.turn.clone().lock_owned().await;
        let sent = tokio::spawn(async move {
            let _turn = turn;
            for message in messages {
                sandbox.envd.tell(method, &tag, message).await?;
            }
            Ok(())
        });
        sent.await.map_err(io::Error::from)?
    }
}

#[async_trait]
impl Input for Keyboard {
    async fn write(&self, bytes: &[u8]) -> Outcome<()> {
        let field = if self.is_terminal { "pty" } else { "stdin" };
        let message = |chunk| json!({"input": {field: BASE64_STANDARD.encode(chunk)}});
        self.in_turn("SendInput", bytes.chunks(CHUNK_BYTES).map(message).collect()).await
    }

    async fn close(&self) -> Outcome<()> {
        if self.is_terminal {
            return self.write(&[CTRL_D]).await;
        }
        self.in_turn("CloseStdin", vec![json!({})]).await
    }

    async fn resize(&self, size: Size) -> Outcome<()> {
        if self.is_terminal {
            self.sandbox()?.envd.tell("Update", &self.tag, json!({"pty": pty(size)})).await?;
        }
        Ok(())
    }

    async fn signal(&self, name: &str) -> Outcome<()> {
        match self.sandbox()?.run(SIGNAL, &["send", &self.tag, name], &[]).await? {
            (Exit::Code(0), ..) => Ok(()),
            (.., why) => Err(io::Error::other(format!("cannot send {name}: {why}")).into()),
        }
    }
}
