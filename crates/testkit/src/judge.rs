//! A System One server on loopback that refuses what the service refuses.
//!
//! A refusal fails the test when the server is dropped.

use std::collections::VecDeque;
use std::io::{self, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;
use std::sync::{Arc, Weak};
use std::thread;

use parking_lot::Mutex;
use serde_json::{Map, Value, json};

use crate::server::{Received, receive};

pub const JUDGE_KEY: &str = "judge-test-7c6b5a49382716f5e4d3c2b1";

/// Every way in which a judge can let a feature down.
pub const JUDGE_FAULTS: [Fault; 3] = [Fault::Nonsense, Fault::Slow, Fault::Down];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// Well-formed JSON that answers nothing that was asked.
    Nonsense,
    /// It never answers.
    Slow,
    /// Status 503, every time.
    Down,
}

/// An option and its probability. The other options share the rest equally.
#[derive(Debug, Clone)]
pub struct Stance(String, f64);

impl Stance {
    pub fn yes(probability: f64) -> Self {
        Self("yes".into(), probability)
    }

    pub fn choice(name: &str, probability: f64) -> Self {
        Self(name.into(), probability)
    }
}

type Decide = Box<dyn FnMut(&Value, &Value) -> Stance + Send>;

pub struct FakeJudge {
    address: SocketAddr,
    shared: Arc<Mutex<State>>,
}

struct State {
    manner: Result<Decide, Fault>,
    first: VecDeque<Response>,
    most_questions: usize,
    requests: Vec<Value>,
    failures: Vec<String>,
}

struct Response {
    status: u16,
    headers: String,
    body: String,
}

impl Response {
    fn new(status: u16, body: &Value) -> Self {
        Self { status, headers: String::new(), body: body.to_string() }
    }
}

impl FakeJudge {
    /// `decide` gets the state and one question as they were sent: `type` (`noul` or `choice`),
    /// `instructions`, and for a choice `criteria`, which maps names to descriptions.
    pub fn answering(decide: impl FnMut(&Value, &Value) -> Stance + Send + 'static) -> Self {
        Self::start(Ok(Box::new(decide)))
    }

    pub fn faulty(fault: Fault) -> Self {
        Self::start(Err(fault))
    }

    /// Gives this response once, before any answer. Several are given in order.
    #[must_use]
    pub fn after(self, status: u16, headers: &[(&str, &str)], body: &str) -> Self {
        let headers = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        self.shared.lock().first.push_back(Response { status, headers, body: body.into() });
        self
    }

    /// Says `max_tokens_exceeded` to a request with more questions than this.
    #[must_use]
    pub fn taking_at_most(self, questions: usize) -> Self {
        self.shared.lock().most_questions = questions;
        self
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn is_slow(&self) -> bool {
        matches!(self.shared.lock().manner, Err(Fault::Slow))
    }

    /// The body of each request.
    pub fn requests(&self) -> Vec<Value> {
        self.shared.lock().requests.clone()
    }

    /// Turns the judge on, and points it here.
    pub fn attach<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command
            .env("TYPESAFE_API_KEY", JUDGE_KEY)
            .env("TYPESAFE_BASE_URL", self.url())
            .arg("--judge")
    }

    fn start(manner: Result<Decide, Fault>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let (first, requests, failures) = Default::default();
        let state = State { manner, first, most_questions: usize::MAX, requests, failures };
        let shared = Arc::new(Mutex::new(state));
        let weak = Arc::downgrade(&shared);
        thread::spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| weak.strong_count() > 0) {
                let weak = weak.clone();
                // A client may hang up at any moment, which is no failure.
                thread::spawn(move || converse(&socket, &weak).ok());
            }
        });
        Self { address, shared }
    }
}

impl Drop for FakeJudge {
    fn drop(&mut self) {
        let failures = std::mem::take(&mut self.shared.lock().failures);
        let (first, requests) = Default::default();
        let idle = State {
            manner: Err(Fault::Down),
            first,
            most_questions: 0,
            requests,
            failures: vec![],
        };
        self.shared = Arc::new(Mutex::new(idle));
        // Wakes the accepting thread, so that it sees that the server is gone.
        TcpStream::connect(self.address).ok();
        assert!(failures.is_empty() || thread::panicking(), "the judge: {failures:#?}");
    }
}

fn converse(mut socket: &TcpStream, shared: &Weak<Mutex<State>>) -> io::Result<()> {
    let mut reader = BufReader::new(socket);
    loop {
        let received = receive(&mut reader)?;
        let response = shared.upgrade().and_then(|shared| shared.lock().respond(&received));
        let Some(Response { status, headers, body }) = response else {
            return reader.read(&mut [0]).map(drop);
        };
        let length = body.len();
        let head =
            format!("content-type: application/json\r\ncontent-length: {length}\r\n{headers}");
        socket.write_all(format!("HTTP/1.1 {status} Scripted\r\n{head}\r\n{body}").as_bytes())?;
    }
}

impl State {
    fn respond(&mut self, received: &Received) -> Option<Response> {
        let outcome = catch_unwind(AssertUnwindSafe(|| self.play(received)));
        outcome.unwrap_or_else(|_| Err("the script panicked".into())).unwrap_or_else(|failure| {
            let response = Response::new(400, &json!({"detail": failure}));
            self.failures.push(failure);
            Some(response)
        })
    }

    fn play(&mut self, received: &Received) -> Result<Option<Response>, String> {
        let body: Value = serde_json::from_slice(&received.body).map_err(|it| it.to_string())?;
        self.requests.push(body.clone());
        let questions = check(received, &body)?;
        if let Some(response) = self.first.pop_front() {
            return Ok(Some(response));
        }
        if questions.len() > self.most_questions {
            let detail = json!({"detail": {"error_type": "max_tokens_exceeded"}});
            return Ok(Some(Response::new(400, &detail)));
        }
        let mut answers = Map::new();
        for (name, question) in questions {
            let answer = match &mut self.manner {
                Ok(decide) => answer(question, decide(&body["state"], question))?,
                Err(Fault::Nonsense) => json!({"type": "choice", "choice": "turnip", "noul": 7}),
                Err(Fault::Slow) => return Ok(None),
                Err(Fault::Down) => {
                    let down = Response::new(503, &json!({"detail": "down for repairs"}));
                    return Ok(Some(Response { headers: "retry-after-ms: 1\r\n".into(), ..down }));
                }
            };
            answers.insert(name.clone(), answer);
        }
        let usage =
            json!({"input_tokens": received.body.len() / 4, "output_tokens": answers.len()});
        let reply = json!({"model": "jev-stand-in", "answers": answers, "usage": usage});
        Ok(Some(Response::new(200, &reply)))
    }
}

fn check<'a>(received: &Received, body: &'a Value) -> Result<&'a Map<String, Value>, String> {
    let has = |name: &str, value: &str| received.headers.contains(&(name.into(), value.into()));
    let is_content = |value: &Value| value.is_string() || value.is_object() || value.is_array();
    let is_question = |question: &Value| {
        let options = question["criteria"].as_object().map_or(0, Map::len);
        is_content(&question["instructions"])
            && (question["type"] == "noul"
                || question["type"] == "choice" && (1..=255).contains(&options))
    };
    let questions = body["questions"].as_object().filter(|questions| !questions.is_empty());
    let questions = questions.ok_or("there are no questions")?;
    let rules = [
        (received.path == "/v1/systemone", "the path is wrong"),
        (has("authorization", &format!("Bearer {JUDGE_KEY}")), "the key is wrong"),
        (has("content-type", "application/json"), "the media type is wrong"),
        (body["model"].is_string(), "there is no model"),
        (is_content(&body["state"]), "the state is no string, object or list"),
        (questions.values().all(is_question), "a question is malformed"),
        (received.body.len() <= 240_000, "the request is over 64k tokens"),
    ];
    rules.iter().find(|(holds, _)| !holds).map_or(Ok(questions), |(_, why)| Err((*why).into()))
}

fn answer(question: &Value, Stance(name, probability): Stance) -> Result<Value, String> {
    let options = question["criteria"].as_object().filter(|_| question["type"] == "choice");
    match (options, &*name) {
        (None, "yes") => Ok(json!({"type": "noul", "noul": probability})),
        (None, "no") => Ok(json!({"type": "noul", "noul": 1.0 - probability})),
        (Some(options), _) if options.contains_key(&name) => {
            let others = (options.len() as f64 - 1.0).max(1.0);
            let rest = (1.0 - probability) / others;
            let share = |option: &String| if *option == name { probability } else { rest };
            let likeliest = options.keys().max_by(|a, b| share(a).total_cmp(&share(b)));
            let probabilities: Value = options.keys().map(|it| (it, share(it))).collect();
            let confidence = ((others + 1.0) * probability.max(rest) - 1.0) / others;
            Ok(json!({
                "type": "choice",
                "choice": likeliest,
                "confidence": confidence,
                "probabilities": probabilities,
            }))
        }
        _ => Err(format!("the script chose {name:?}, which is no option of {question}")),
    }
}
