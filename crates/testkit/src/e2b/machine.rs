//! A sandbox's machine: envd as the first process of new namespaces, made by bubblewrap.
//!
//! Its root is an empty private folder. Of the host it sees only the system's programs, read-only,
//! and it has no network. When envd ends the kernel kills the rest, and envd ends when its
//! lifeline closes, so nothing outlives even a test that was killed.

use std::fs::{self, Permissions};
use std::io::Read;
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::LazyLock;

use serde_json::{Value, json};
use tempfile::TempDir;

const SYSTEM: [&str; 6] = ["/usr", "/etc", "/bin", "/sbin", "/lib", "/lib64"];
const PATH: &str = "/usr/local/bin:/usr/bin:/bin";

const FILES: [(&str, &str); 6] = [
    ("envd/__main__.py", include_str!("envd/__main__.py")),
    ("envd/files.py", include_str!("envd/files.py")),
    ("envd/processes.py", include_str!("envd/processes.py")),
    ("envd/wire.py", include_str!("envd/wire.py")),
    ("passwd", "root:x:0:0::/root:/bin/bash\nuser:x:1000:1000::/home/user:/bin/bash\n"),
    ("group", "root:x:0:\nuser:x:1000:\n"),
];

pub struct Machine {
    folder: TempDir,
    envd: Child,
    lifeline: Option<UnixStream>,
}

impl Machine {
    pub fn start(env: &Value, shared: &[PathBuf]) -> Self {
        let folder = TempDir::with_prefix("e2b-").unwrap();
        let at = |name: &str| folder.path().join(name);
        for name in ["envd", "root/home/user", "root/root", "root/tmp", "root/var/tmp"] {
            fs::create_dir_all(at(name)).unwrap();
        }
        FILES.iter().for_each(|(name, text)| fs::write(at(name), text).unwrap());

        let mut command = confined(Some(&at("root")));
        for (name, inside) in
            [("envd", "/.envd"), ("passwd", "/etc/passwd"), ("group", "/etc/group")]
        {
            command.arg("--ro-bind").arg(at(name)).arg(inside);
        }
        let mut path = PATH.to_owned();
        for folder in shared {
            command.arg("--ro-bind").args([folder, folder]);
            path = format!("{}:{path}", folder.display());
        }
        command.args([
            "python3",
            "-BESs",
            "/.envd",
            &json!({"path": path, "env": env}).to_string(),
        ]);
        let (mut lifeline, other_end) = UnixStream::pair().unwrap();
        command.stdin(OwnedFd::from(UnixListener::bind(at("socket")).unwrap()));
        let envd = command.stdout(OwnedFd::from(other_end)).spawn().unwrap();
        drop(command);
        lifeline.read_exact(&mut [0]).expect("the stand-in's envd did not start");
        // As in a real sandbox, only envd and root can make a folder at the top.
        fs::set_permissions(at("root"), Permissions::from_mode(0o555)).unwrap();
        Self { folder, envd, lifeline: Some(lifeline) }
    }

    pub fn root(&self) -> PathBuf {
        self.folder.path().join("root")
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.path().join("socket")
    }

    /// Returns when every process in it has gone.
    pub fn stop(&mut self) {
        self.lifeline = None;
        let _ = self.envd.wait();
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.stop();
        // So that the folder can be removed. It follows no links.
        let _ = Command::new("chmod").args(["-R", "u+rwX"]).arg(self.root()).status();
    }
}

pub fn require_namespaces() {
    static REFUSAL: LazyLock<Option<String>> =
        LazyLock::new(|| match confined(None).args(["python3", "-Sc", ""]).output() {
            Ok(output) if output.status.success() => None,
            Ok(output) => Some(String::from_utf8_lossy(&output.stderr).into_owned()),
            Err(error) => Some(error.to_string()),
        });
    if let Some(refusal) = &*REFUSAL {
        panic!(
            "The E2B stand-in needs Linux with unprivileged user namespaces, and the system's \
             bubblewrap, util-linux and python3: {refusal}"
        );
    }
}

fn confined(root: Option<&Path>) -> Command {
    // Devices are the host's own, and if the tests run as root, their modes could be changed.
    let script = r#"mount -o remount,bind,ro /dev && exec bwrap "$@""#;
    let mut command = Command::new("unshare");
    command.env_clear().env("PATH", PATH).args(["-Urm", "sh", "-c", script, "sh"]);
    command.args(["--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000"]);
    command.args(["--as-pid-1", "--new-session", "--hostname", "e2b", "--chdir", "/"]);
    command.args(["--cap-drop", "ALL", "--cap-add", "CAP_DAC_OVERRIDE"]);
    if let Some(root) = root {
        command.arg("--bind").arg(root).arg("/");
    }
    for folder in SYSTEM {
        command.args(["--ro-bind-try", folder, folder]);
    }
    command.args(["--dev", "/dev", "--proc", "/proc"]);
    // All but the processes there is the host's kernel, whose settings root could write.
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let is_process = entry.file_name().to_string_lossy().parse::<u32>().is_ok();
        if !is_process && !entry.path().is_symlink() {
            command.arg("--ro-bind-try").args([entry.path(), entry.path()]);
        }
    }
    command
}
