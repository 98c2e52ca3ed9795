//! Collecting a stream of any length in bounded memory: its head and tail stay, and once it
//! outgrows them the whole goes to a spill file.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use reports::log::{Log, Sieve};
use serde::Serialize;

use crate::{Spill, SpillFile};

/// A cut moves to a line's edge if one is this near.
const LINE_SEARCH_BYTES: usize = 400;

pub struct Capture {
    spill: Arc<dyn Spill>,
    head_limit: usize,
    tail_limit: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: u64,
    file: Option<Box<dyn SpillFile>>,
    /// Fed as the stream comes only once it has outgrown the head and tail.
    sieve: Option<Sieve>,
}

/// What was kept of a stream.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Stream {
    pub text: String,
    /// Whether the middle of `text` was left out.
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spill_path: Option<PathBuf>,
    /// The size of the spill file, if it does not reach the stream's end.
    #[serde(skip)]
    pub spill_cut_at: Option<u64>,
}

impl Capture {
    /// Keeps `limit` bytes, most of them from the end, where commands say how they fared.
    pub fn new(spill: Arc<dyn Spill>, limit: usize) -> Self {
        let head_limit = limit / 4;
        let (head, tail, file, sieve) = Default::default();
        let tail_limit = limit - head_limit;
        Self { spill, head_limit, tail_limit, head, tail, total: 0, file, sieve }
    }

    /// Also keeps what [`Capture::log`] needs, from wherever in the stream it comes.
    #[must_use]
    pub fn sifting(self) -> Self {
        Self { sieve: Some(Sieve::default()), ..self }
    }

    pub(crate) fn stop_sifting(&mut self) {
        self.sieve = None;
    }

    pub fn total(&self) -> u64 {
        self.total
    }

    pub fn write(&mut self, bytes: &[u8]) {
        let fitted = !self.is_truncated();
        self.total += bytes.len() as u64;
        if fitted && self.is_truncated() {
            // Without a file the head and tail still stand, and the marker says so.
            self.start_file();
            self.start_sieve();
        }
        if self.is_truncated()
            && let Some(sieve) = &mut self.sieve
        {
            sieve.write(bytes);
        }
        if let Some(file) = &mut self.file {
            file.write(bytes);
        }
        let (head, rest) = bytes.split_at(bytes.len().min(self.head_limit - self.head.len()));
        self.head.extend(head);
        let rest = &rest[rest.len().saturating_sub(self.tail_limit)..];
        self.tail.drain(..(self.tail.len() + rest.len()).saturating_sub(self.tail_limit));
        self.tail.extend(rest);
    }

    /// What has come so far.
    pub fn stream(&mut self) -> Stream {
        let truncated = self.is_truncated();
        let tail = self.tail.make_contiguous();
        let text = if truncated {
            let (head, tail) = (trim_cut_end(&self.head), trim_cut_start(tail));
            let omitted = self.total - (head.len() + tail.len()) as u64;
            let (head, tail) = (String::from_utf8_lossy(head), String::from_utf8_lossy(tail));
            format!("{}\n[… {omitted} bytes omitted …]\n{tail}", head.trim_end_matches('\n'))
        } else {
            String::from_utf8_lossy(&[&self.head, &*tail].concat()).into_owned()
        };
        let file = self.file.as_ref();
        let spill_cut_at = file.and_then(|file| file.cut_at());
        Stream { text, truncated, spill_path: file.map(|file| file.path().into()), spill_cut_at }
    }

    /// The stream so far, read as a log, if it is being sifted.
    pub fn log(&mut self) -> Option<Log<'_>> {
        if !self.is_truncated() {
            self.start_sieve();
        }
        self.sieve.as_ref().map(Sieve::log)
    }

    /// The file that has the stream from its start, made now if it was too short to have one.
    pub fn save(&mut self) -> Option<&dyn SpillFile> {
        if !self.is_truncated() {
            self.start_file();
        }
        self.file.as_deref()
    }

    fn start_file(&mut self) {
        if self.file.is_none()
            && let Ok(mut file) = self.spill.create()
        {
            file.write(&self.head);
            file.write(self.tail.make_contiguous());
            self.file = Some(file);
        }
    }

    fn start_sieve(&mut self) {
        if let Some(sieve) = &mut self.sieve {
            *sieve = Sieve::default();
            sieve.write(&self.head);
            sieve.write(self.tail.make_contiguous());
        }
    }

    pub fn is_truncated(&self) -> bool {
        self.total > (self.head_limit + self.tail_limit) as u64
    }
}

impl Stream {
    /// The line that tells the model where the rest is.
    pub fn marker(&self) -> Option<String> {
        self.truncated.then(|| match (&self.spill_path, self.spill_cut_at) {
            (Some(path), None) => format!("[output truncated; full output: {}]", path.display()),
            (Some(path), Some(kept)) => {
                format!("[output truncated; first {kept} bytes: {}]", path.display())
            }
            (None, _) => "[output truncated; the rest could not be saved]".to_owned(),
        })
    }
}

/// Ends at a line's end if one is near, and never inside a character.
fn trim_cut_end(bytes: &[u8]) -> &[u8] {
    let to_line_end = bytes.iter().rev().take(LINE_SEARCH_BYTES).position(|byte| *byte == b'\n');
    let to_character_end = || bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
    &bytes[..bytes.len() - to_line_end.unwrap_or_else(to_character_end)]
}

fn trim_cut_start(bytes: &[u8]) -> &[u8] {
    let newline = bytes.iter().take(LINE_SEARCH_BYTES).position(|byte| *byte == b'\n');
    let continuations = || bytes.iter().take(3).take_while(|byte| **byte & 0xC0 == 0x80).count();
    &bytes[newline.map_or_else(continuations, |newline| newline + 1)..]
}
