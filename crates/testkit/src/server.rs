//! A model server on loopback that plays a script and refuses what providers refuse.
//!
//! A refusal, or a request past the end of the script, fails the test when the server is dropped.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;

use crate::reply::{Action, Answer, Ending, Tokens};
use crate::request::string;
use crate::strict::{self, Issued};
use crate::tls::Identity;
use crate::{API_KEY, Protocol, Reply, Request, wire};

const KEEP_ALIVE_PERIOD: Duration = Duration::from_millis(10);

/// Shared by all servers, since one session may be resumed against several.
static CALLS_MADE: AtomicU64 = AtomicU64::new(0);

type Script = Box<dyn FnMut(&Request) -> Option<Reply> + Send>;

pub struct FakeModel {
    address: SocketAddr,
    url: String,
    shared: Arc<Shared>,
}

struct Shared {
    script: Mutex<Script>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    is_keyless: bool,
    is_unrecorded: bool,
    sends_single_bytes: bool,
    only: Option<Protocol>,
    tls: Option<Identity>,
    connections: usize,
    count: usize,
    requests: Vec<Request>,
    issued: Issued,
    failures: Vec<String>,
}

impl FakeModel {
    /// Gives these replies, one to a request.
    pub fn serve(replies: impl IntoIterator<Item = Reply>) -> Self {
        let mut replies = VecDeque::from_iter(replies);
        Self::start(Box::new(move |_| replies.pop_front()))
    }

    /// Plays a script for each of several agents. A request gets the next reply of the first part
    /// whose cue is in one of its user texts.
    pub fn cast<'a>(parts: impl IntoIterator<Item = (&'a str, Vec<Reply>)>) -> Self {
        let parts = parts.into_iter().map(|(cue, replies)| (cue.to_owned(), replies.into_iter()));
        let mut parts: Vec<_> = parts.collect();
        Self::start(Box::new(move |request| {
            parts.iter_mut().find(|(cue, _)| request.was_told(cue))?.1.next()
        }))
    }

    /// The requests that have `cue` in one of their user texts.
    pub fn requests_told(&self, cue: &str) -> Vec<Request> {
        self.requests().into_iter().filter(|request| request.was_told(cue)).collect()
    }

    /// Answers any number of requests.
    pub fn respond(mut answer: impl FnMut(&Request) -> Reply + Send + 'static) -> Self {
        Self::start(Box::new(move |request| Some(answer(request))))
    }

    /// Sends each byte of a stream as a chunk of its own.
    #[must_use]
    pub fn byte_by_byte(self) -> Self {
        self.shared.state.lock().sends_single_bytes = true;
        self
    }

    /// Keeps no requests, for long runs. They are still checked and counted.
    #[must_use]
    pub fn unrecorded(self) -> Self {
        self.shared.state.lock().is_unrecorded = true;
        self
    }

    /// Expects no key at all, instead of [`API_KEY`].
    #[must_use]
    pub fn keyless(self) -> Self {
        self.shared.state.lock().is_keyless = true;
        self
    }

    /// Answers 404 in the other protocols.
    #[must_use]
    pub fn only(self, protocol: Protocol) -> Self {
        self.shared.state.lock().only = Some(protocol);
        self
    }

    /// Speaks HTTPS, under a [`certificate`](Self::certificate) of its own.
    #[must_use]
    pub fn with_tls(mut self) -> Self {
        self.shared.state.lock().tls = Some(Identity::new());
        self.url = format!("https://{}", self.address);
        self
    }

    /// In PEM form.
    pub fn certificate(&self) -> String {
        self.shared.state.lock().tls.clone().expect("the server has no TLS").pem
    }

    pub fn connection_count(&self) -> usize {
        self.shared.state.lock().connections
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn request_count(&self) -> usize {
        self.shared.state.lock().count
    }

    pub fn requests(&self) -> Vec<Request> {
        self.shared.state.lock().requests.clone()
    }

    /// The first request is number 0.
    #[track_caller]
    pub fn request(&self, index: usize) -> Request {
        let State { requests, failures, .. } = &*self.shared.state.lock();
        assert!(index < requests.len(), "only {} requests came; {failures:?}", requests.len());
        requests[index].clone()
    }

    fn start(script: Script) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let shared = Arc::new(Shared { script: Mutex::new(script), state: Mutex::default() });
        let weak = Arc::downgrade(&shared);
        thread::spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| weak.strong_count() > 0) {
                let weak = weak.clone();
                // A client may hang up at any moment, which is no failure.
                thread::spawn(move || accept(&socket, &weak).ok());
            }
        });
        Self { address, url: format!("http://{address}"), shared }
    }
}

impl AsRef<OsStr> for FakeModel {
    fn as_ref(&self) -> &OsStr {
        self.url.as_ref()
    }
}

impl Drop for FakeModel {
    fn drop(&mut self) {
        let idle = Shared { script: Mutex::new(Box::new(|_| None)), state: Mutex::default() };
        let shared = std::mem::replace(&mut self.shared, Arc::new(idle));
        let failures = std::mem::take(&mut shared.state.lock().failures);
        drop(shared);
        // Wakes the accepting thread, so that it sees that the server is gone.
        TcpStream::connect(self.address).ok();
        assert!(failures.is_empty() || thread::panicking(), "the model server: {failures:#?}");
    }
}

pub(crate) struct Received {
    pub(crate) path: String,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) body: Vec<u8>,
}

enum Response {
    Whole { status: u16, headers: Vec<(String, String)>, body: Vec<u8> },
    Stream { events: String, ending: Ending },
    Silence,
}

fn accept(socket: &TcpStream, shared: &Weak<Shared>) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let tls = shared.upgrade().and_then(|shared| {
        let mut state = shared.state.lock();
        state.connections += 1;
        state.tls.clone()
    });
    match tls {
        Some(identity) => converse(identity.accept(socket)?, shared),
        None => converse(socket, shared),
    }
}

fn converse(socket: impl Read + Write, shared: &Weak<Shared>) -> io::Result<()> {
    let mut reader = BufReader::new(socket);
    loop {
        let received = receive(&mut reader)?;
        let socket = reader.get_mut();
        let Some(shared) = shared.upgrade() else { return Ok(()) };
        let response = shared.answer(received);
        let chunk_size = if shared.state.lock().sends_single_bytes { 1 } else { usize::MAX };
        drop(shared);
        let (status, headers, body, ending) = match response {
            Response::Whole { status, headers, body } => (status, headers, body, Ending::Proper),
            Response::Stream { events, ending } => {
                let headers = vec![("content-type".into(), "text/event-stream".into())];
                (200, headers, events.into_bytes(), ending)
            }
            Response::Silence => return socket.read(&mut [0]).map(drop),
        };
        let mut bytes = format!("HTTP/1.1 {status} Scripted\r\n").into_bytes();
        for (name, value) in headers {
            write!(bytes, "{name}: {value}\r\n")?;
        }
        bytes.extend(b"transfer-encoding: chunked\r\n\r\n");
        bytes.extend(body.chunks(chunk_size).flat_map(chunk));
        if matches!(ending, Ending::Proper | Ending::Error(_)) {
            bytes.extend(chunk(b""));
        }
        socket.write_all(&bytes)?;
        match ending {
            Ending::Proper | Ending::Error(_) => {}
            Ending::Cut => return Ok(()),
            Ending::Stall => return socket.read(&mut [0]).map(drop),
            Ending::KeepAlive => return keep_alive(socket),
        }
    }
}

pub(crate) fn receive(reader: &mut impl BufRead) -> io::Result<Received> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if reader.read_until(b'\n', &mut head)? == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
    }
    let mut slots = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut slots);
    parsed.parse(&head).map_err(io::Error::other)?;
    let headers: Vec<(String, String)> = (parsed.headers.iter())
        .map(|header| (header.name.to_lowercase(), String::from_utf8_lossy(header.value).into()))
        .collect();
    let length = headers.iter().find(|(name, _)| name == "content-length");
    let mut body = vec![0; length.and_then(|(_, value)| value.parse().ok()).unwrap_or(0)];
    reader.read_exact(&mut body)?;
    Ok(Received { path: parsed.path.unwrap_or_default().into(), headers, body })
}

fn chunk(bytes: &[u8]) -> Vec<u8> {
    [format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat()
}

/// Ends when a write fails, which is once the client has hung up.
fn keep_alive(socket: &mut impl Write) -> io::Result<()> {
    loop {
        thread::sleep(KEEP_ALIVE_PERIOD);
        socket.write_all(&chunk(b": keep-alive\n\n"))?;
    }
}

impl Shared {
    fn answer(&self, received: Received) -> Response {
        let only = self.state.lock().only;
        let protocol = Protocol::of(&received.path);
        let Some(protocol) = protocol.filter(|asked| only.is_none_or(|only| only == *asked)) else {
            return refusal(404, "no such path");
        };
        let outcome = catch_unwind(AssertUnwindSafe(|| self.play(protocol, received)));
        outcome.unwrap_or_else(|_| Err("the script panicked".into())).unwrap_or_else(|failure| {
            let response = refusal(400, &failure);
            self.state.lock().failures.push(failure);
            response
        })
    }

    fn play(&self, protocol: Protocol, received: Received) -> Result<Response, String> {
        let Received { path, headers, body } = received;
        let text = String::from_utf8(body).map_err(|error| error.to_string())?;
        let body = serde_json::from_str(&text).map_err(|error| format!("{error} in {text}"))?;
        let request = Request { protocol, path, body, headers, text };
        self.state.lock().admit(&request)?;
        let reply = (self.script.lock())(&request);
        let mut reply = reply.ok_or_else(|| {
            let last = request.messages().last().cloned().unwrap_or_default();
            format!("the script has no reply left for {last}")
        })?;
        loop {
            return Ok(match reply.0 {
                Action::Later(decide) => {
                    reply = decide(&request);
                    continue;
                }
                Action::Stream(answer) => self.stream(answer, &request),
                Action::Http { status, headers, body } => Response::Whole { status, headers, body },
                Action::Silence => Response::Silence,
            });
        }
    }

    fn stream(&self, mut answer: Answer, request: &Request) -> Response {
        let model = string(&request.body["model"]);
        for call in answer.calls.iter_mut().filter(|call| call.id.is_none()) {
            let id = format!("call-{}", CALLS_MADE.fetch_add(1, Ordering::Relaxed));
            if let Some(thought) = &answer.thinking {
                self.state.lock().issued.insert(id.clone(), (model.into(), thought.clone()));
            }
            call.id = Some(id);
        }
        let estimate = Tokens { input: request.text.len() as u64 / 4, cached: 0, output: 10 };
        let tokens = answer.tokens.unwrap_or(estimate);
        let events = wire::events(request.protocol, &answer, model, tokens);
        Response::Stream { events, ending: answer.ending }
    }
}

impl State {
    fn admit(&mut self, request: &Request) -> Result<(), String> {
        self.count += 1;
        if !self.is_unrecorded {
            self.requests.push(request.clone());
        }
        let bearer = format!("Bearer {API_KEY}");
        let wanted = match request.protocol {
            _ if self.is_keyless => [None, None],
            Protocol::Messages => [Some(API_KEY), None],
            Protocol::Chat | Protocol::Responses => [None, Some(bearer.as_str())],
        };
        let sent = ["x-api-key", "authorization"].map(|name| request.header(name));
        if sent != wanted {
            return Err(format!("x-api-key and authorization are {sent:?}, not {wanted:?}"));
        }
        if request.protocol == Protocol::Messages && request.header("anthropic-version").is_none() {
            return Err("anthropic-version is missing".into());
        }
        strict::check(request.protocol, &request.body, &self.issued)
    }
}

fn refusal(status: u16, message: &str) -> Response {
    let body = serde_json::json!({"error": {"type": "invalid_request_error", "message": message}});
    Response::Whole { status, headers: Vec::new(), body: body.to_string().into_bytes() }
}
