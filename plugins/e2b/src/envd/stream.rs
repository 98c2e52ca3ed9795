//! The events of one process, out of Connect's frames: a flag, a length and JSON.

use base64::prelude::*;
use bytes::{Buf, BytesMut};
use kernel::world::Exit;
use kernel::{Fault, OrFault, Result};
use reqwest::Response;
use serde_json::Value;

use super::PATIENCE;
use crate::{CODE, wire};

const HEADER: usize = 5;
const LAST: u8 = 0x02;

/// envd's own are under 64 KiB.
const MAX_FRAME: usize = 4 << 20;

pub enum Event {
    /// A terminal's output too.
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    End(Exit),
}

pub struct Stream {
    response: Response,
    buffer: BytesMut,
}

pub fn frame(message: &Value) -> Vec<u8> {
    let json = message.to_string();
    [&[0][..], &(json.len() as u32).to_be_bytes(), json.as_bytes()].concat()
}

impl Stream {
    pub fn new(response: Response) -> Self {
        Self { response, buffer: BytesMut::new() }
    }

    /// Cancel-safe. A stream that stops before [`Event::End`] is an error.
    pub async fn next(&mut self) -> Result<Event> {
        loop {
            let (flags, message) = self.message().await?;
            if flags & LAST != 0 {
                let why = message["error"]["message"].as_str().unwrap_or("it ended early");
                return Err(broken(why));
            }
            let event = &message["event"];
            if let Some(end) = event.get("end") {
                return Ok(Event::End(exit(end)));
            }
            let Some((name, data)) = event["data"].as_object().and_then(|it| it.iter().next())
            else {
                continue;
            };
            let bytes = BASE64_STANDARD.decode(data.as_str().unwrap_or_default());
            let bytes = bytes.or_fault(CODE, || "the sandbox sent damaged output".into())?;
            return Ok(if name == "stderr" { Event::Stderr(bytes) } else { Event::Stdout(bytes) });
        }
    }

    /// Reads what follows the end, so that the connection can be used again.
    pub async fn finish(mut self) {
        let rest = async { while let Ok(Some(_)) = self.response.chunk().await {} };
        let _ = tokio::time::timeout(std::time::Duration::from_millis(100), rest).await;
    }

    async fn message(&mut self) -> Result<(u8, Value)> {
        loop {
            if let Some(mut header) = self.buffer.get(..HEADER) {
                let (flags, length) = (header.get_u8(), header.get_u32() as usize);
                if length > MAX_FRAME {
                    return Err(wire::too_large(MAX_FRAME as u64));
                }
                if self.buffer.len() >= HEADER + length {
                    let frame = self.buffer.split_to(HEADER + length);
                    let message = serde_json::from_slice(&frame[HEADER..]);
                    return Ok((flags, message.map_err(|error| broken(&error.to_string()))?));
                }
            }
            let chunk = wire::within(PATIENCE, self.response.chunk()).await?;
            self.buffer.extend_from_slice(&chunk.ok_or_else(|| broken("it was cut"))?);
        }
    }
}

fn broken(why: &str) -> Fault {
    Fault::new(CODE, format!("the stream from the E2B sandbox failed: {why}"))
}

/// Zero is left out of the JSON, and a signal is named only in Go's words.
fn exit(end: &Value) -> Exit {
    let Some(signal) = end["status"].as_str().and_then(|it| it.strip_prefix("signal: ")) else {
        return Exit::Code(end["exitCode"].as_i64().unwrap_or_default() as i32);
    };
    let name = match signal {
        "hangup" => "SIGHUP",
        "interrupt" => "SIGINT",
        "killed" => "SIGKILL",
        "terminated" => "SIGTERM",
        other => other,
    };
    Exit::Signal(name.into())
}
