//! Reading stdin without ever hanging on one that was merely inherited.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use kernel::message::UserMessage;
use kernel::{Fault, Kernel, OrFault, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use services::Capture;

const FIRST_BYTE_WAIT: Duration = Duration::from_secs(3);

/// A pipe that has begun is probably a build, which may pause.
const SILENCE_WAIT: Duration = Duration::from_secs(30);

/// For a pipe that never ends, such as `tail -f`.
const TOTAL_WAIT: Duration = Duration::from_mins(10);

const MAX_TASK_BYTES: u64 = 2 << 20;
const MAX_MATERIAL_BYTES: u64 = 256 << 20;
const MATERIAL_SHOWN_BYTES: usize = 200_000;

enum End {
    Closed,
    Silent(Duration),
    TooLong,
}

/// The task's own words. Only if `patient` does it wait for ever.
pub fn read_task(patient: bool) -> Result<String> {
    if !patient && io::stdin().is_terminal() {
        return Ok(String::new());
    }
    let mut bytes = Vec::new();
    match read(patient, MAX_TASK_BYTES, |chunk| bytes.extend(chunk))? {
        End::TooLong => {
            Err(Fault::new("USAGE", "the task on stdin is longer than 2 MiB, or does not end")
                .hint("Give the task as an argument, and pipe the rest or name its file."))
        }
        End::Closed | End::Silent(_) => Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned()),
    }
}

/// What was piped in beside the task. It informs the model, but does not speak for the user.
pub(crate) fn read_material(kernel: &Kernel) -> Result<Option<UserMessage>> {
    if io::stdin().is_terminal() {
        return Ok(None);
    }
    let mut capture = Capture::new(kernel.service()?, MATERIAL_SHOWN_BYTES);
    let mut quiet_until = Some(Instant::now() + FIRST_BYTE_WAIT);
    let keep = |chunk: &[u8]| {
        capture.write(chunk);
        if quiet_until.take_if(|until| *until < Instant::now()).is_some() {
            kernel.notice("Waiting for the end of stdin.");
        }
    };
    match read(false, MAX_MATERIAL_BYTES, keep)? {
        End::Closed => {}
        End::TooLong => {
            kernel.notice("Reading stdin was stopped at its limit of 256 MiB or 10 minutes.")
        }
        End::Silent(wait) => kernel.notice(&format!(
            "stdin was silent for {wait:?}, so the run goes on without the rest of it. \
             Redirect it from /dev/null to skip the wait, or from a file to use all of it."
        )),
    }
    let piped = capture.stream();
    let marker = piped.marker().unwrap_or_default();
    let text =
        format!("Piped in with the task:\n<stdin>\n{}\n</stdin>{marker}", piped.text.trim_end());
    Ok((!piped.text.trim().is_empty()).then(|| UserMessage::news("stdin", text)))
}

fn read(patient: bool, limit: u64, mut each: impl FnMut(&[u8])) -> Result<End> {
    let unreadable = || "cannot read stdin".to_owned();
    let stdin = io::stdin();
    let mut buffer = vec![0; 64 * 1024];
    let mut total = 0;
    let started = Instant::now();
    while total <= limit && (patient || started.elapsed() < TOTAL_WAIT) {
        let wait = if total == 0 { FIRST_BYTE_WAIT } else { SILENCE_WAIT };
        let timeout = Timespec::try_from(wait).ok().filter(|_| !patient);
        let ready =
            retry_on_intr(|| poll(&mut [PollFd::new(&stdin, PollFlags::IN)], timeout.as_ref()));
        if ready.or_fault("STDIN", unreadable)? == 0 {
            return Ok(End::Silent(wait));
        }
        let length = match retry_on_intr(|| rustix::io::read(&stdin, &mut buffer)) {
            // `nohup` leaves a stdin that is open for writing only.
            Ok(0) | Err(rustix::io::Errno::BADF) => return Ok(End::Closed),
            length => length.or_fault("STDIN", unreadable)?,
        };
        each(&buffer[..length]);
        total += length as u64;
    }
    Ok(End::TooLong)
}
