//! Taking out of a program's output the marker with which `command.sh` reports its exit.

use kernel::world::Exit;

/// More than any status needs.
const MAX_STATUS: usize = 16;

pub struct Scanner {
    marker: Vec<u8>,
    /// What may be the start of the marker.
    held: Vec<u8>,
    pub exit: Option<Exit>,
}

impl Scanner {
    pub fn new(marker: &str) -> Self {
        Self { marker: [b"\0", marker.as_bytes()].concat(), held: Vec::new(), exit: None }
    }

    /// Returns the bytes that are known to be the program's own.
    pub fn pass(&mut self, chunk: &[u8]) -> Vec<u8> {
        let mut bytes = self.take_held();
        bytes.extend_from_slice(chunk);
        if self.exit.is_some() {
            return bytes;
        }
        if let Some(start) = memchr::memmem::find(&bytes, &self.marker) {
            let status = &bytes[start + self.marker.len()..];
            if let Some(length) = memchr::memchr(0, status) {
                let status = String::from_utf8_lossy(&status[..length]);
                self.exit = Some(status.parse().map_or(Exit::Signal(status.into()), Exit::Code));
                bytes.drain(start..=start + self.marker.len() + length);
            } else if status.len() < MAX_STATUS {
                self.held = bytes.split_off(start);
            }
        } else if let Some(start) = memchr::memrchr(0, &bytes)
            && self.marker.starts_with(&bytes[start..])
        {
            self.held = bytes.split_off(start);
        }
        bytes
    }

    pub fn take_held(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.held)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_marker_is_taken_out_however_the_output_is_split() {
        let output = b"a\0m\0\0markSIGTERM\0later\0";
        for size in 1..=output.len() {
            let mut scanner = Scanner::new("mark");

            let passed: Vec<_> = output.chunks(size).flat_map(|it| scanner.pass(it)).collect();

            assert_eq!(passed, b"a\0m\0later\0");
            assert_eq!(scanner.exit, Some(Exit::Signal("SIGTERM".into())));
        }
    }
}
