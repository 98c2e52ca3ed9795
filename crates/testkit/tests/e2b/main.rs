//! The E2B stand-in: the official SDK accepts it, it has the service's quirks, and it is sealed.

#![allow(clippy::unwrap_used)]

use std::fs;
use std::path::Path;
use std::process::Command;

use jackline_testkit::{FakeE2b, Run, python_package};

const SDK: &str = "e2b==2.68.0";

fn python(e2b: &FakeE2b, script: &str) -> Command {
    let mut python = Command::new("python3");
    e2b.attach(&mut python).env("E2B_DOMAIN", "localhost").env("no_proxy", "127.0.0.1");
    python.arg("-B").arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/e2b").join(script));
    python
}

#[test]
fn the_official_sdk_drives_a_sandbox_from_creation_to_deletion() {
    let e2b = FakeE2b::start();
    let sdk = python_package(env!("CARGO_TARGET_TMPDIR"), SDK);

    Run::of(python(&e2b, "sdk.py").env("PYTHONPATH", sdk).env("E2B_HTTP_VERSION", "1.1"))
        .assert_exit(0);

    let [sandbox] = &e2b.sandboxes()[..] else { panic!("{:?}", e2b.sandboxes()) };
    assert!(sandbox.is_deleted);
    assert_eq!(sandbox.metadata["session"], "a b&c");
    assert_eq!(fs::read_to_string(sandbox.path("/home/user/notes/a.txt")).unwrap(), "héllo");
}

#[test]
fn it_has_the_quirks_that_a_client_must_cope_with() {
    Run::of(python(&FakeE2b::start(), "quirks.py").arg("Quirks")).assert_exit(0);
}

#[test]
fn a_sandbox_cannot_touch_the_host_and_leaves_nothing_behind() {
    let e2b = FakeE2b::start();
    let [private, shared] =
        [(); 2].map(|()| tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
    let files = [&private, &shared].map(|folder| folder.path().join("file"));
    files.iter().for_each(|file| fs::write(file, "the host's").unwrap());
    e2b.share(shared.path());

    let mut python = python(&e2b, "quirks.py");
    Run::of(python.arg("Seal").env("PRIVATE", private.path()).env("SHARED", shared.path()))
        .assert_exit(0);

    // A process that was left running holds this lock for as long as it lives.
    let root = e2b.sandboxes()[0].path("/");
    let lock = fs::File::open(root.join("tmp/lock")).unwrap();
    assert!(lock.try_lock().is_err());
    drop(e2b);
    assert!(lock.try_lock().is_ok());
    assert!(!root.exists());
    files.iter().for_each(|file| assert_eq!(fs::read_to_string(file).unwrap(), "the host's"));
}
