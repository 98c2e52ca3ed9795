//! [`Watch`] on inotify. The kernel queues an event before the call that caused it returns, so
//! what is drained after a command has ended is all that it did.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use kernel::world::Watch;
use parking_lot::Mutex;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, Reader, WatchFlags};
use rustix::io::Errno;

/// A write through a memory map shows only as `CLOSE_WRITE`.
const EVENTS: WatchFlags = WatchFlags::ATTRIB
    .union(WatchFlags::CLOSE_WRITE)
    .union(WatchFlags::CREATE)
    .union(WatchFlags::DELETE)
    .union(WatchFlags::DELETE_SELF)
    .union(WatchFlags::MODIFY)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::MOVE_SELF)
    .union(WatchFlags::DONT_FOLLOW)
    .union(WatchFlags::ONLYDIR);

/// NFS, SMB, CIFS, SMB2, FUSE, 9P, Ceph, AFS, Lustre and VirtualBox: files there change without
/// this kernel's knowing.
const SHARED_FILE_SYSTEMS: [u32; 10] = [
    0x6969,
    0x517B,
    0xFF53_4D42,
    0xFE53_4D42,
    0x6573_5546,
    0x0102_1997,
    0x00C3_6400,
    0x5346_414F,
    0x0BD0_0BD0,
    0x786F_4256,
];

pub struct Inotify {
    queue: OwnedFd,
    folders: Mutex<HashMap<i32, PathBuf>>,
}

impl Inotify {
    pub fn new() -> Option<Self> {
        let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        Some(Self { queue, folders: Mutex::default() })
    }
}

impl Watch for Inotify {
    fn add(&self, folder: &Path) -> bool {
        let is_local = rustix::fs::statfs(folder)
            .is_ok_and(|system| !SHARED_FILE_SYSTEMS.contains(&(system.f_type as u32)));
        // A folder that has moved keeps its number, which now stands for the new path.
        is_local
            && inotify::add_watch(&self.queue, folder, EVENTS)
                .map(|number| self.folders.lock().insert(number, folder.into()))
                .is_ok()
    }

    fn changes_since(&self) -> Option<Vec<PathBuf>> {
        let mut buffer = [MaybeUninit::uninit(); 8192];
        let mut events = Reader::new(&self.queue, &mut buffer);
        let mut folders = self.folders.lock();
        let (mut paths, mut is_whole) = (Vec::new(), true);
        loop {
            let event = match events.next() {
                Ok(event) => event,
                Err(Errno::INTR) => continue,
                Err(error) => return (is_whole && error == Errno::AGAIN).then_some(paths),
            };
            is_whole &= !event.events().intersects(ReadFlags::QUEUE_OVERFLOW | ReadFlags::UNMOUNT);
            if event.events().contains(ReadFlags::IGNORED) {
                folders.remove(&event.wd());
            } else if let Some(folder) = folders.get(&event.wd()) {
                let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()));
                let path = name.map_or_else(|| folder.clone(), |name| folder.join(name));
                if paths.last() != Some(&path) {
                    paths.push(path);
                }
            }
        }
    }
}
