//! A strict stand-in for E2B on loopback, whose sandboxes really run processes.
//!
//! As in the service, `control` is the REST control plane, `proxy` carries requests to a sandbox,
//! and `envd/` is the daemon inside it. `machine` is what keeps a sandbox away from the host.
//! A client that breaks a rule which the service would not report fails the test on drop.

mod control;
mod http;
mod machine;
mod proxy;

use std::io::BufReader;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use serde_json::Value;

use self::control::Record;
pub use self::http::E2bRequest;
use self::http::Response;

pub const E2B_KEY: &str = "e2b_0f1e2d3c4b5a69788796a5b4c3d2e1f00f1e2d3c";

pub struct FakeE2b {
    url: String,
    state: Arc<Mutex<State>>,
}

/// A sandbox as it was when the test asked.
#[derive(Debug, Clone)]
pub struct E2bSandbox {
    pub id: String,
    pub metadata: Value,
    /// As asked for. The stand-in itself never gives any.
    pub has_internet: bool,
    /// By a client's request.
    pub is_deleted: bool,
    pub is_expired: bool,
    pub end_at: SystemTime,
    root: PathBuf,
}

impl E2bSandbox {
    /// Where the host sees an absolute path of the sandbox, also after its deletion.
    pub fn path(&self, inside: impl AsRef<Path>) -> PathBuf {
        self.root.join(inside.as_ref().strip_prefix("/").unwrap())
    }
}

#[derive(Default)]
struct State {
    sandboxes: Vec<Record>,
    requests: Vec<E2bRequest>,
    /// By the end of a path: the status to fail with, or `None` to lose the reply.
    faults: Vec<(String, Option<u16>)>,
    /// The client's end of each stream that was opened.
    streams: Vec<std::sync::Weak<TcpStream>>,
    violations: Vec<String>,
    shared: Vec<PathBuf>,
    longest_life: Duration,
    is_stopped: bool,
}

impl FakeE2b {
    pub fn start() -> Self {
        machine::require_namespaces();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let longest_life = Duration::from_secs(3600);
        let state = Arc::new(Mutex::new(State { longest_life, ..State::default() }));
        let (serving, expiring) = (state.clone(), state.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !serving.lock().is_stopped) {
                let state = serving.clone();
                thread::spawn(move || serve(&state, &Arc::new(client)));
            }
        });
        thread::spawn(move || {
            while !expiring.lock().is_stopped {
                expiring.lock().sandboxes.iter_mut().for_each(Record::expire_if_due);
                thread::sleep(Duration::from_millis(50));
            }
        });
        Self { url, state }
    }

    /// The base of both the control plane and envd.
    pub fn url(&self) -> String {
        self.url.clone()
    }

    pub fn attach<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("E2B_API_KEY", E2B_KEY);
        command.env("E2B_API_URL", &self.url).env("E2B_SANDBOX_URL", &self.url)
    }

    /// Later sandboxes see a host folder at the same path, read-only, and have it in their `PATH`.
    pub fn share(&self, folder: impl Into<PathBuf>) {
        self.state.lock().shared.push(folder.into());
    }

    /// The plan's limit, past which an extension is clamped. It is an hour unless set.
    pub fn limit_life(&self, life: Duration) {
        self.state.lock().longest_life = life;
    }

    /// All that were ever made, oldest first.
    pub fn sandboxes(&self) -> Vec<E2bSandbox> {
        self.state.lock().sandboxes.iter().map(Record::view).collect()
    }

    /// To either service, in the order of arrival.
    pub fn requests(&self) -> Vec<E2bRequest> {
        self.state.lock().requests.clone()
    }

    /// Cuts every open stream before its last frame. The processes go on.
    pub fn break_streams(&self) {
        for stream in self.state.lock().streams.drain(..).filter_map(|stream| stream.upgrade()) {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }

    /// The next request whose path ends with `path` gets `status`, and has no effect.
    pub fn fail_next(&self, path: &str, status: u16) {
        self.state.lock().faults.push((path.to_owned(), Some(status)));
    }

    /// The next request whose path ends with `path` has its effect, but its connection is cut.
    pub fn lose_next_reply(&self, path: &str) {
        self.state.lock().faults.push((path.to_owned(), None));
    }

    /// Ends a sandbox as if its time had run out.
    pub fn expire(&self, id: &str) {
        self.state.lock().running(id).expect("no such sandbox is running").expire();
    }
}

impl Drop for FakeE2b {
    fn drop(&mut self) {
        let mut state = self.state.lock();
        state.is_stopped = true;
        state.sandboxes.clear();
        // Wakes the thread that accepts.
        let _ = TcpStream::connect(self.url.trim_start_matches("http://"));
        if !thread::panicking() {
            assert!(state.violations.is_empty(), "E2B was misused: {:#?}", state.violations);
        }
    }
}

impl State {
    fn running(&mut self, id: &str) -> Option<&mut Record> {
        self.sandboxes.iter_mut().find(|record| record.id == id && record.is_running())
    }

    fn take_fault(&mut self, path: &str) -> Option<Option<u16>> {
        let index = self.faults.iter().position(|(end, _)| path.ends_with(end))?;
        Some(self.faults.remove(index).1)
    }
}

fn serve(state: &Mutex<State>, client: &Arc<TcpStream>) -> Option<()> {
    client.set_nodelay(true).ok()?;
    let mut reader = BufReader::new(&**client);
    loop {
        let (request, body) = http::read_request(&mut reader)?;
        state.lock().requests.push(request.clone());
        let fault = state.lock().take_fault(&request.path);
        let response = match fault {
            Some(Some(status)) => Response::error(status, "a scripted failure"),
            _ if request.is_for_envd() => proxy::forward(state, &request, &body),
            _ => control::answer(&mut state.lock(), &request, &body),
        };
        if fault == Some(None) {
            return None;
        }
        if response.is_stream() {
            state.lock().streams.push(Arc::downgrade(client));
        }
        let sent = response.send(client);
        state.lock().streams.retain(|stream| stream.as_ptr() != Arc::as_ptr(client));
        sent.ok()?;
    }
}
