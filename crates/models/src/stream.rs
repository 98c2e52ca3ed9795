//! From a successful response to a whole reply, or to the reason why there is none.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use http::Response;
use kernel::model::{Delta, ErrorKind, ModelError, Reply, Sink};

use crate::failure;
use crate::sse::Splitter;
use crate::stencil::Stencil;
use crate::wire::{Reader, Seen};

const MIB: usize = 1024 * 1024;
/// Several times what the largest output limit allows.
const MAX_CONTENT_BYTES: usize = 8 * MIB;
const MAX_EVENT_BYTES: usize = 32 * MIB;
const MAX_STREAM_BYTES: usize = 256 * MIB;
pub const MAX_ERROR_BYTES: usize = 64 * 1024;

pub async fn read(
    mut response: Response,
    reader: Box<dyn Reader>,
    sink: Sink<'_>,
) -> Result<Reply, ModelError> {
    let content_bytes = AtomicUsize::new(0);
    let sink = |delta: Delta<'_>| {
        let (Delta::Text(text) | Delta::Reasoning(text) | Delta::Arguments(text)) = delta;
        content_bytes.store(content_bytes.load(Relaxed) + text.len(), Relaxed);
        sink(delta);
    };
    let mut events = Events {
        splitter: Splitter::default(),
        stencil: Stencil::default(),
        reader,
        count: 0,
        has_ended: false,
    };
    let (mut opening, mut stream_bytes) = (Vec::new(), 0);
    while !events.has_ended {
        let Some(chunk) = response.chunk().await? else {
            // The last event may lack its blank line. If it lacks more, the stream was cut.
            match events.feed(b"\n\n", &sink) {
                Err(error) if error.kind == ErrorKind::MalformedResponse => return Err(cut()),
                outcome => outcome?,
            }
            break;
        };
        events.feed(&chunk, &sink)?;
        if events.count == 0 && opening.len() < MAX_ERROR_BYTES {
            opening.extend_from_slice(&chunk);
        }
        stream_bytes += chunk.len();
        check_size("reply", content_bytes.load(Relaxed), MAX_CONTENT_BYTES)?;
        check_size("event", events.splitter.pending_bytes(), MAX_EVENT_BYTES)?;
        check_size("stream", stream_bytes, MAX_STREAM_BYTES)?;
    }
    let is_stream = response.header("content-type").is_some_and(|it| it.contains("event-stream"));
    if events.count == 0 && !is_stream {
        return Err(not_a_stream(&opening));
    }
    response.drain().await;
    events.reader.finish().ok_or_else(cut)
}

struct Events {
    splitter: Splitter,
    stencil: Stencil,
    reader: Box<dyn Reader>,
    count: usize,
    has_ended: bool,
}

impl Events {
    fn feed(&mut self, chunk: &[u8], sink: Sink<'_>) -> Result<(), ModelError> {
        self.splitter.feed(chunk, |data| {
            if self.has_ended {
                return Ok(());
            }
            self.count += 1;
            if let Some(delta) = self.stencil.read(data) {
                self.reader.again(delta);
                sink(delta);
                return Ok(());
            }
            let data = str::from_utf8(data).map_err(|_| malformed("the stream is not UTF-8"))?;
            match self.reader.event(data, sink)? {
                Seen::Only(delta) => self.stencil.cut(data, delta),
                Seen::Other => self.stencil.forget(),
                Seen::End => self.has_ended = true,
            }
            Ok(())
        })
    }
}

fn check_size(what: &str, bytes: usize, limit: usize) -> Result<(), ModelError> {
    if bytes > limit {
        return Err(malformed(format!("the {what} is over the limit of {} MiB", limit / MIB)));
    }
    Ok(())
}

fn not_a_stream(body: &[u8]) -> ModelError {
    let json: serde_json::Value = serde_json::from_slice(body).unwrap_or_default();
    if !json["error"].is_null() {
        return failure::of_response(200, body);
    }
    malformed(format!("the answer is not an event stream: {}", String::from_utf8_lossy(body)))
        .hint("Check that the base URL is that of an API that can stream.")
}

fn malformed(message: impl Into<String>) -> ModelError {
    ModelError::new(ErrorKind::MalformedResponse, message)
}

fn cut() -> ModelError {
    ModelError::new(ErrorKind::StreamClosed, "the stream ended before the reply did")
}
