//! What the scripted model does with one request.

use serde_json::{Value, json};

use crate::Request;

#[must_use]
pub struct Reply(pub(crate) Action);

pub(crate) enum Action {
    Stream(Answer),
    Http { status: u16, headers: Vec<(String, String)>, body: Vec<u8> },
    Silence,
    Later(Box<dyn FnOnce(&Request) -> Reply + Send>),
}

/// A reply in no particular protocol.
#[derive(Default)]
pub(crate) struct Answer {
    pub thinking: Option<String>,
    pub text: String,
    pub calls: Vec<Call>,
    pub hit_max_tokens: bool,
    pub tokens: Option<Tokens>,
    pub ending: Ending,
}

pub(crate) struct Call {
    pub id: Option<String>,
    pub name: String,
    pub arguments: String,
}

#[derive(Clone, Copy)]
pub(crate) struct Tokens {
    pub input: u64,
    pub cached: u64,
    pub output: u64,
}

#[derive(Default)]
pub(crate) enum Ending {
    #[default]
    Proper,
    Cut,
    Error(String),
    Stall,
    KeepAlive,
}

impl Reply {
    /// Prose, streamed a word at a time. An empty text is a reply with no content.
    pub fn text(text: impl Into<String>) -> Self {
        Self(Action::Stream(Answer { text: text.into(), ..Answer::default() }))
    }

    pub fn call(name: &str, arguments: Value) -> Self {
        Self::calls([(name, arguments)])
    }

    pub fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        let add = |reply: Self, (name, args): (_, Value)| reply.and_call(name, &args.to_string());
        calls.into_iter().fold(Self::text(""), add)
    }

    /// A call whose arguments are sent as written, JSON or not.
    pub fn raw_call(name: &str, arguments: &str) -> Self {
        Self::text("").and_call(name, arguments)
    }

    /// An HTTP error with the usual JSON body.
    pub fn error(status: u16, message: &str) -> Self {
        Self::http(status, json!({"error": {"type": "api_error", "message": message}}).to_string())
    }

    /// Any status and body.
    pub fn http(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self(Action::Http { status, headers: Vec::new(), body: body.into() })
    }

    /// These bytes as the whole event stream.
    pub fn sse(bytes: impl Into<Vec<u8>>) -> Self {
        Self::http(200, bytes).header("content-type", "text/event-stream")
    }

    /// Sends nothing, not even headers, until the client hangs up.
    pub fn silence() -> Self {
        Self(Action::Silence)
    }

    /// Decides when the request arrives. The closure may block: other requests are still served.
    pub fn with(decide: impl FnOnce(&Request) -> Self + Send + 'static) -> Self {
        Self(Action::Later(Box::new(decide)))
    }

    /// Adds a header to an [`error`](Self::error) or [`http`](Self::http) reply.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        let Action::Http { headers, .. } = &mut self.0 else { panic!("this is not an HTTP reply") };
        headers.push((name.into(), value.into()));
        self
    }

    /// Reasons first. The server expects this text back, with its signature.
    pub fn thinking(self, text: impl Into<String>) -> Self {
        self.edit(|answer| answer.thinking = Some(text.into()))
    }

    /// Says this before its calls.
    pub fn saying(self, text: impl Into<String>) -> Self {
        self.edit(|answer| answer.text = text.into())
    }

    pub fn and_call(self, name: &str, arguments: &str) -> Self {
        let call = Call { id: None, name: name.into(), arguments: arguments.into() };
        self.edit(|answer| answer.calls.push(call))
    }

    /// Chooses the ids of its calls, in order.
    pub fn ids<'a>(self, ids: impl IntoIterator<Item = &'a str>) -> Self {
        self.edit(|answer| {
            answer.calls.iter_mut().zip(ids).for_each(|(call, id)| call.id = Some(id.into()));
        })
    }

    /// Ends at the output limit.
    pub fn max_tokens(self) -> Self {
        self.edit(|answer| answer.hit_max_tokens = true)
    }

    /// Reports these tokens; `input` does not include `cached`. By default the input is a quarter
    /// of the request's bytes.
    pub fn usage(self, input: u64, cached: u64, output: u64) -> Self {
        self.edit(|answer| answer.tokens = Some(Tokens { input, cached, output }))
    }

    /// Drops the connection after the content, before the stream's end.
    pub fn cut(self) -> Self {
        self.edit(|answer| answer.ending = Ending::Cut)
    }

    /// Sends an error event after the content, under status 200.
    pub fn then_error(self, message: &str) -> Self {
        self.edit(|answer| answer.ending = Ending::Error(message.into()))
    }

    /// Falls silent after the content, until the client hangs up.
    pub fn then_stall(self) -> Self {
        self.edit(|answer| answer.ending = Ending::Stall)
    }

    /// Sends only keep-alives after the content, until the client hangs up.
    pub fn then_keep_alive(self) -> Self {
        self.edit(|answer| answer.ending = Ending::KeepAlive)
    }

    fn edit(mut self, change: impl FnOnce(&mut Answer)) -> Self {
        let Action::Stream(answer) = &mut self.0 else { panic!("this is not a streamed reply") };
        change(answer);
        self
    }
}
