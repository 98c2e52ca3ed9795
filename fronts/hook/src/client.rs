//! The process that a host starts. It hands the event to the session's server, starting one if
//! there is none, and prints the answer.

use std::env;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use kernel::points::Approver;
use kernel::{Agent, Context, Effect, Fault, OrFault, Result};
use services::Launch;

use crate::CODE;
use crate::calls::{self, HostApprover};
use crate::dialect::{Answer, Host, Ruling};
use crate::event::HookEvent;

pub(crate) const MAX_EVENT_BYTES: u64 = 64 << 20;

/// Under the home, which commands cannot reach.
pub(crate) const SOCKETS: &str = "run";

/// A server that was just leaving drops the connection.
const TRIES: usize = 3;

/// One event from a host.
pub struct Request {
    bytes: Vec<u8>,
    event: HookEvent,
    host: Option<Host>,
    here: PathBuf,
}

impl Request {
    pub fn from_stdin(host: Option<Host>) -> Result<Self> {
        let mut bytes = Vec::new();
        io::stdin()
            .take(MAX_EVENT_BYTES)
            .read_to_end(&mut bytes)
            .or_fault(CODE, || "cannot read stdin".into())?;
        let here =
            env::current_dir().or_fault(CODE, || "cannot find the current directory".into())?;
        Ok(Self { event: HookEvent::parse(&bytes)?, bytes, host, here })
    }

    pub fn workspace(&self) -> PathBuf {
        // Claude Code's `cwd` follows its shell around the project.
        let project = env::var_os("CLAUDE_PROJECT_DIR")
            .map(PathBuf::from)
            .filter(|project| project.is_absolute());
        let cwd = self.here.join(self.event.cwd.clone().unwrap_or_default());
        project.filter(|project| cwd.starts_with(project)).unwrap_or(cwd)
    }

    /// The server's answer. `None` if there can be no server, as when the host runs its hooks in a
    /// sandbox that cannot write the home.
    pub fn consult(&self, launch: &Launch) -> Result<Option<String>> {
        consult(&self.event, &self.bytes, &self.here, launch)
    }

    pub fn is_before_effect(&self) -> bool {
        self.event.hook_event_name == "PreToolUse"
            && self.event.effects().iter().any(Effect::is_external)
    }

    /// The gates' answer alone, which needs nothing to be written.
    pub async fn vet(&self, ctx: &Context) -> Result<String> {
        ctx.on::<dyn Approver>(Arc::new(HostApprover));
        let agent = Agent::unrecorded(ctx.kernel(), ctx.service::<Launch>()?.workspace.clone());
        Ok(self.render(calls::vet(&agent, &self.event, self.event.can_ask(self.host)).await))
    }

    /// Hosts run the call if a hook fails, and a guard that cannot look must not wave it through.
    pub fn fail_safely(&self, fault: Fault) -> Result<String> {
        if !self.is_before_effect() {
            return Err(fault);
        }
        let reason = format!("jackline could not check this call. {}", fault.report());
        Ok(self.render(if self.event.can_ask(self.host) {
            Ruling::Ask(reason)
        } else {
            Ruling::Block(reason)
        }))
    }

    fn render(&self, ruling: Ruling) -> String {
        Answer { ruling, ..Answer::default() }.render(&self.event.hook_event_name)
    }
}

fn consult(
    event: &HookEvent,
    bytes: &[u8],
    here: &Path,
    launch: &Launch,
) -> Result<Option<String>> {
    let mut key = blake3::Hasher::new();
    key.update(event.session_id.as_deref().unwrap_or_default().as_bytes()).update(b"\0");
    key.update(launch.workspace.as_os_str().as_encoded_bytes());
    env::args_os()
        .skip(1)
        .for_each(|argument| _ = key.update(b"\0").update(argument.as_encoded_bytes()));
    let key = &key.finalize().to_hex()[..20];

    let folder = launch.home.join(SOCKETS);
    let unreachable = || format!("cannot reach the session's server in {}", folder.display());
    // A socket's whole path may be only about 100 bytes long.
    let entered = DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder)
        .and_then(|()| env::set_current_dir(&folder));
    if entered.is_err() {
        return Ok(None);
    }
    for _ in 0..TRIES {
        let socket = match UnixStream::connect(key) {
            Err(_) if event.hook_event_name == "SessionEnd" => return Ok(Some(String::new())),
            Err(_) => start_server(key, here, &launch.workspace),
            socket => socket,
        };
        let Ok(socket) = socket else {
            return env::set_current_dir(here).map(|()| None).or_fault(CODE, unreachable);
        };
        if let Ok(answer) = exchange(socket, bytes) {
            return answer.map(Some);
        }
    }
    Err(Fault::new(CODE, format!("{}: it ends without an answer", unreachable()))
        .hint("Run `jackline doctor`."))
}

fn exchange(mut socket: UnixStream, event: &[u8]) -> io::Result<Result<String>> {
    socket.write_all(event)?;
    socket.shutdown(Shutdown::Write)?;
    Ok(serde_json::from_str(&io::read_to_string(socket)?)?)
}

/// The server gets its socket ready-made, so there is no moment at which it is not yet listening.
fn start_server(key: &str, cwd: &Path, workspace: &Path) -> io::Result<UnixStream> {
    let starting = File::open(".")?;
    starting.lock()?;
    if let Ok(socket) = UnixStream::connect(key) {
        return Ok(socket);
    }
    // It may be there from a server that was killed.
    let _ = fs::remove_file(key);
    let listener = UnixListener::bind(key)?;
    let socket = UnixStream::connect(key)?;
    let mut server = Command::new(env::current_exe()?);
    server
        .args(env::args_os().skip(1))
        .args(["--serve", key, "--workspace"])
        .arg(workspace)
        .current_dir(cwd);
    server.stdin(OwnedFd::from(listener)).stdout(Stdio::null()).stderr(Stdio::null());
    server.process_group(0).spawn()?;
    Ok(socket)
}
