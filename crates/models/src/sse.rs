//! Splits a stream of server-sent events into the `data` of each, without allocating per event.
//!
//! Event names are left out: all three protocols repeat them inside the data.

use memchr::memchr;

#[derive(Default)]
pub struct Splitter {
    /// The start of a line that a later chunk ends.
    line: Vec<u8>,
    data: Vec<u8>,
}

impl Splitter {
    /// Hands over each event that `chunk` completes.
    pub fn feed<E>(
        &mut self,
        mut chunk: &[u8],
        mut on_event: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        while let Some(end) = memchr(b'\n', chunk) {
            let mut line = &chunk[..end];
            chunk = &chunk[end + 1..];
            if !self.line.is_empty() {
                self.line.extend_from_slice(line);
                line = &self.line;
            }
            if let Some(data) = line.strip_prefix(b"data:") {
                self.data.extend_from_slice(data);
                self.data.push(b'\n');
            } else if matches!(line, b"" | b"\r") {
                match self.data.trim_ascii() {
                    b"" => {}
                    data => on_event(data)?,
                }
                self.data.clear();
            }
            self.line.clear();
        }
        self.line.extend_from_slice(chunk);
        Ok(())
    }

    /// The size so far of the event that is not complete.
    pub fn pending_bytes(&self) -> usize {
        self.line.len() + self.data.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_the_same_wherever_the_stream_is_split() {
        let stream =
            ": ping\n\nevent: a\r\ndata: один\r\n\r\ndata:\n\ndata:[1,\ndata:2]\nid: 7\n\ndata: x";
        for size in 1..=stream.len() {
            let (mut splitter, mut events) = (Splitter::default(), Vec::new());
            for chunk in stream.as_bytes().chunks(size) {
                let keep = |data: &[u8]| String::from_utf8(data.into()).map(|e| events.push(e));
                splitter.feed(chunk, keep).unwrap();
            }
            assert_eq!(events, ["один", "[1,\n2]"]);
        }
    }
}
