//! The process that stays for a host's session. It leaves when the session ends or falls idle;
//! the next event starts another, which resumes from the log.

use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kernel::{CancellationToken, Context, Fault, OrFault, Result};
use services::Launch;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;

use crate::client::{MAX_EVENT_BYTES, SOCKETS};
use crate::event::HookEvent;
pub use crate::shadow::Heard;
use crate::shadow::Shadow;
use crate::{CODE, Host};

const IDLE: Duration = Duration::from_mins(10);
const TICK: Duration = Duration::from_secs(1);

pub struct Server {
    listener: UnixListener,
    socket: PathBuf,
    key: String,
}

impl Server {
    /// Takes the socket that the client left on stdin.
    pub fn inherit(launch: &Launch, key: String) -> Result<Self> {
        let inherit = || -> io::Result<_> {
            let listener =
                std::os::unix::net::UnixListener::from(io::stdin().as_fd().try_clone_to_owned()?);
            listener.set_nonblocking(true)?;
            UnixListener::from_std(listener)
        };
        let listener = inherit().or_fault(CODE, || "stdin is not a socket".into())?;
        Ok(Self { listener, socket: launch.home.join(SOCKETS).join(&key), key })
    }

    /// `heard` has been observing since before the rows were loaded.
    pub async fn serve(&self, ctx: &Context, heard: Arc<Heard>, host: Option<Host>) -> Result<()> {
        let cwd = ctx.service::<Launch>()?.workspace.clone();
        let shadow = Arc::new(Shadow::open(ctx, heard, cwd, &self.key, host).await?);
        let (ended, mut exchanges, mut last_event) =
            (CancellationToken::new(), JoinSet::new(), Instant::now());
        loop {
            tokio::select! {
                () = ended.cancelled() => break,
                Some(_) = exchanges.join_next() => last_event = Instant::now(),
                accepted = self.listener.accept() => {
                    let (socket, _) = accepted.or_fault(CODE, || "cannot accept an event".into())?;
                    exchanges.spawn(exchange(socket, shadow.clone(), ended.clone()));
                }
                () = tokio::time::sleep(TICK) => {
                    let is_idle = exchanges.is_empty() && !shadow.is_busy() && last_event.elapsed() > IDLE;
                    if is_idle || !self.socket.exists() {
                        break;
                    }
                }
            }
        }
        exchanges.shutdown().await;
        shadow.close().await
    }

    /// Tells the client that is waiting why there will be no server.
    pub async fn refuse(&self, fault: Fault) {
        if let Ok(Ok((mut socket, _))) = tokio::time::timeout(TICK, self.listener.accept()).await {
            let _ = receive(&mut socket).await;
            self.withdraw();
            let _ = send(&mut socket, &Err(fault)).await;
        }
    }

    /// Call it once the session is closed, so that the next server can open it.
    pub fn withdraw(&self) {
        let _ = std::fs::remove_file(&self.socket);
    }
}

async fn exchange(
    mut socket: UnixStream,
    shadow: Arc<Shadow>,
    ended: CancellationToken,
) -> io::Result<()> {
    let event = HookEvent::parse(&receive(&mut socket).await?).map_err(io::Error::other)?;
    let name = &event.hook_event_name;
    let _end = (name == "SessionEnd").then(|| ended.drop_guard());
    if name == "SessionEnd" {
        return send(&mut socket, &shadow.close().await.map(|()| String::new())).await;
    }
    send(&mut socket, &shadow.answer(&event).await.map(|answer| answer.render(name))).await
}

async fn receive(socket: &mut UnixStream) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    socket.take(MAX_EVENT_BYTES).read_to_end(&mut bytes).await?;
    Ok(bytes)
}

async fn send(socket: &mut UnixStream, answer: &Result<String>) -> io::Result<()> {
    socket.write_all(&serde_json::to_vec(answer)?).await
}
