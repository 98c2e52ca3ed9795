//! One sandbox, and the harness's own scripts in it.

use std::io;
use std::path::Path;
use std::sync::atomic::AtomicU32;

use base64::prelude::*;
use kernel::world::Exit;
use kernel::{Fault, Result};
use parking_lot::Mutex;
use serde_json::json;

use crate::envd::{Envd, Event, LOST};
use crate::life::Life;
use crate::world::Known;
use crate::{CODE, Settings, wire};

/// Input up to this size travels with its script. Linux allows a variable 128 KiB.
const INLINE_INPUT: usize = 90 << 10;

const MAX_STDOUT: u64 = 1 << 30;
const MAX_STDERR: usize = 16 << 10;

/// The system's folders alone, so that nothing which a command installs in the home is run.
const PRELUDE: &str = "export LC_ALL=C PATH=/usr/bin:/bin:/usr/local/bin\n";

const FROM_VARIABLE: &str =
    "export -n JACKLINE_INPUT; exec < <(printf %s \"$JACKLINE_INPUT\" | base64 -d)\n";
const FROM_FILE: &str = "exec <\"$JACKLINE_INPUT\" || exit; rm -f -- \"$JACKLINE_INPUT\"\n";

/// Dropping it deletes the sandbox in the background, which [`Settings::close`] waits for.
pub struct Sandbox {
    pub(crate) envd: Envd,
    pub(crate) settings: Settings,
    /// The first digits of the mark that every command, and all that it starts, carries. Then come
    /// 1 if it may write or else 0, and its number.
    pub(crate) mark: String,
    pub(crate) commands: AtomicU32,
    pub(crate) known: Mutex<Known>,
    life: Life,
}

impl Sandbox {
    /// A new sandbox, in which `workspace` is a folder that its user can write in.
    pub async fn create(settings: &Settings, workspace: &Path) -> Result<Self> {
        let workspace = text(workspace).map_err(|error| Fault::new(CODE, error.to_string()))?;
        let (life, details) = Life::begin(settings).await?;
        let sandbox = Self {
            envd: Envd::new(settings, details)?,
            settings: settings.clone(),
            mark: fastrand::u32(100_000_000..1_000_000_000).to_string(),
            commands: AtomicU32::new(0),
            known: Mutex::default(),
            life,
        };
        sandbox.make_folder(workspace).await?;
        Ok(sandbox)
    }

    pub fn id(&self) -> &str {
        &self.envd.id
    }

    /// Runs a bash script with `args` as `$1`…, under no policy. It takes one round trip, or two if
    /// `stdin` is large. If it changes files, call [`Self::note_change`].
    pub async fn run(
        &self,
        script: &str,
        args: &[&str],
        stdin: &[u8],
    ) -> Result<(Exit, Vec<u8>, String)> {
        let mut stdout = Vec::new();
        let collect = |chunk: &[u8]| {
            stdout.extend_from_slice(chunk);
            if stdout.len() as u64 > MAX_STDOUT { Err(wire::too_large(MAX_STDOUT)) } else { Ok(()) }
        };
        let (exit, stderr) = self.stream(None, script, args, stdin, collect).await?;
        Ok((exit, stdout, stderr))
    }

    /// For a script that is safe to repeat, and whose caller has nobody to report a failure to.
    pub(crate) async fn insist(&self, script: &str, args: &[&str]) -> Option<Vec<u8>> {
        for _ in 0..wire::RETRIES {
            match self.run(script, args, &[]).await {
                Ok((Exit::Code(0), stdout, _)) => return Some(stdout),
                Err(fault) if fault.code == LOST => break,
                _ => {}
            }
        }
        None
    }

    /// Writes a file in place, with any missing folders above it.
    pub async fn upload(&self, path: &Path, bytes: Vec<u8>) -> Result<()> {
        let path = text(path).map_err(|error| Fault::new(CODE, error.to_string()))?;
        let uploaded = self.envd.upload(path, bytes).await;
        self.note_change();
        uploaded
    }

    /// Fails if the file is longer than `limit`.
    pub async fn download(&self, path: &Path, limit: u64) -> Result<Vec<u8>> {
        let path = text(path).map_err(|error| Fault::new(CODE, error.to_string()))?;
        Ok(self.envd.download(path, limit).await?.into())
    }

    /// If it cannot be deleted, the person is told and the next run tries again.
    pub async fn delete(&self) {
        self.life.end().await;
    }

    /// While this gives the same number, no file has changed. `None` while a command, or anything
    /// that one left behind, may be running. It costs no request.
    pub fn revision(&self) -> Option<u64> {
        self.known.lock().revision()
    }

    pub fn note_change(&self) {
        self.known.lock().forget();
    }

    /// Like [`Self::run`], but hands stdout over as it comes.
    pub(crate) async fn stream(
        &self,
        user: Option<&str>,
        script: &str,
        args: &[&str],
        stdin: &[u8],
        mut stdout: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<(Exit, String)> {
        let (feed, input) = match stdin.len() {
            0 => ("", String::new()),
            1..=INLINE_INPUT => (FROM_VARIABLE, BASE64_STANDARD.encode(stdin)),
            _ => {
                let path = format!("/tmp/.jackline-{}", crate::nonce());
                self.envd.upload(&path, stdin.into()).await?;
                (FROM_FILE, path)
            }
        };
        let script = [PRELUDE, feed, script].concat();
        let args = [&["-c", &script, "jackline"], args].concat();
        let envs = json!({"JACKLINE_INPUT": input});
        let process = json!({"cmd": "/bin/bash", "args": args, "envs": envs, "cwd": "/"});
        let mut stream =
            self.envd.start(&json!({"process": process, "stdin": false}), user).await?;
        let mut stderr = Vec::new();
        loop {
            match stream.next().await {
                Ok(Event::Stdout(bytes)) => stdout(&bytes)?,
                Ok(Event::Stderr(bytes)) if stderr.len() < MAX_STDERR => stderr.extend(bytes),
                Ok(Event::Stderr(_)) => {}
                Ok(Event::End(exit)) => {
                    stream.finish().await;
                    return Ok((exit, String::from_utf8_lossy(&stderr).trim_end().into()));
                }
                Err(fault) => return Err(self.envd.explain(fault).await),
            }
        }
    }

    /// Only root can make a folder at most of the paths that a workspace has on the host.
    async fn make_folder(&self, path: &str) -> Result<()> {
        let as_user = r#"mkdir -p -- "$1" && [[ -w $1 ]] || printf %s:%s "$UID" "$(id -g)""#;
        let (_, owner, _) = self.run(as_user, &[path], &[]).await?;
        if owner.is_empty() {
            return Ok(());
        }
        // A folder above, such as /root, may be closed to others.
        let as_root = r#"mkdir -p -- "$1" && chown -- "$2" "$1" || exit
            above=$1; while above=${above%/*}; [[ $above ]]; do chmod o+x -- "$above"; done"#;
        let args = [path, &String::from_utf8_lossy(&owner)];
        match self.stream(Some("root"), as_root, &args, &[], |_| Ok(())).await? {
            (Exit::Code(0), _) => Ok(()),
            (_, why) => Err(Fault::new(CODE, format!("cannot make {path} in the sandbox: {why}"))
                .hint("The template needs bash and GNU coreutils.")),
        }
    }
}

/// envd takes paths and arguments as JSON strings.
pub(crate) fn text(path: &Path) -> io::Result<&str> {
    path.to_str().filter(|text| !text.contains('\0')).ok_or_else(|| {
        let problem = format!("{} is not valid UTF-8 text, which E2B needs", path.display());
        io::Error::new(io::ErrorKind::InvalidFilename, problem)
    })
}
