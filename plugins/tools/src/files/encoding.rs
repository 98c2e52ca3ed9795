//! How a text file is stored, and the way back to exactly that form. No encoding is guessed.

use std::borrow::Cow;

use bstr::ByteSlice;
use encoding_rs::{Encoding, UTF_8, UTF_16BE};

/// How far into a file a NUL makes it binary.
const SNIFF_BYTES: usize = 8192;

/// A file without its byte-order mark. UTF-16 is held as UTF-8, and anything else as it is.
pub struct Stored<'a> {
    pub body: Cow<'a, [u8]>,
    mark: &'a [u8],
    encoding: &'static Encoding,
}

impl<'a> Stored<'a> {
    /// `None` if it is binary, or UTF-16 that would not survive decoding.
    pub fn open(bytes: &'a [u8]) -> Option<Self> {
        let (encoding, mark_len) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
        let (mark, rest) = bytes.split_at(mark_len);
        let body = if encoding == UTF_8 {
            Cow::Borrowed(rest)
        } else {
            let text = encoding.decode_without_bom_handling_and_without_replacement(rest)?;
            Cow::Owned(text.into_owned().into_bytes())
        };
        (!is_binary(&body)).then_some(Self { body, mark, encoding })
    }

    /// Whether it is in an encoding that nothing names, such as GBK or Windows-1252.
    pub fn is_legacy(&self) -> bool {
        !self.body.is_utf8()
    }

    /// Whether most of its lines end in CRLF.
    pub fn prefers_crlf(&self) -> bool {
        self.body.find_iter("\r\n").count() * 2 > self.body.find_iter("\n").count()
    }

    /// The bytes of a file like this one, with another body.
    pub fn with_body(&self, body: &[u8]) -> Vec<u8> {
        if self.encoding == UTF_8 {
            let has_mark = body.starts_with(self.mark);
            return [if has_mark { &[] } else { self.mark }, body].concat();
        }
        let to_bytes = if self.encoding == UTF_16BE { u16::to_be_bytes } else { u16::to_le_bytes };
        let text = body.to_str_lossy();
        self.mark.iter().copied().chain(text.encode_utf16().flat_map(to_bytes)).collect()
    }
}

/// `start` is the beginning of a file, after any UTF-16 is decoded.
pub fn is_binary(start: &[u8]) -> bool {
    start[..start.len().min(SNIFF_BYTES)].contains(&0)
}

/// The first `limit` characters.
pub fn clip(text: &str, limit: usize) -> &str {
    if text.len() <= limit {
        return text;
    }
    text.char_indices().nth(limit).map_or(text, |(end, _)| &text[..end])
}
