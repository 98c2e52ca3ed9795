//! From a response's bytes to text: its type, its compression and its charset.

use std::io::Read;

use encoding_rs::{Encoding, UTF_8};
use flate2::read::MultiGzDecoder;
use kernel::{Fault, OrFault, Result};

/// Both before and after decompression.
pub(super) const MAX_BODY_BYTES: usize = 5 << 20;

/// How far to look for a charset, or for a sign that the bytes are no text.
const START_BYTES: usize = 4096;

const TEXT_SUBTYPES: &[&str] = &[
    "javascript",
    "json",
    "jsonl",
    "sql",
    "toml",
    "x-javascript",
    "x-ndjson",
    "x-sh",
    "x-yaml",
    "xml",
    "yaml",
];

pub(super) struct Form {
    pub is_html: bool,
    is_gzip: bool,
    charset: Option<&'static Encoding>,
}

impl Form {
    /// Refuses what cannot be shown, before any of it is downloaded.
    pub fn of(content_type: Option<&str>, content_encoding: Option<&str>) -> Result<Self> {
        let content_type = content_type.unwrap_or("text/plain").to_ascii_lowercase();
        let essence = content_type.split(';').next().unwrap_or_default().trim();
        let subtype = essence.rsplit(['/', '+']).next().unwrap_or_default();
        if !essence.starts_with("text/") && !TEXT_SUBTYPES.contains(&subtype) {
            return Err(not_text(&format!("is of the type {}", token(essence))));
        }
        let is_gzip = match &*content_encoding.unwrap_or_default().to_ascii_lowercase() {
            "" | "identity" => false,
            "gzip" | "x-gzip" => true,
            other => return Err(not_text(&format!("is compressed with {}", token(other)))),
        };
        let is_html = matches!(essence, "text/html" | "application/xhtml+xml");
        Ok(Self { is_html, is_gzip, charset: charset_in(&content_type, "charset") })
    }

    /// The text, and whether its end is missing.
    pub fn decode(&self, mut body: Vec<u8>, mut is_cut: bool) -> Result<(String, bool)> {
        if self.is_gzip && !body.is_empty() {
            let mut plain = Vec::new();
            let mut decoder = MultiGzDecoder::new(&*body).take(MAX_BODY_BYTES as u64 + 1);
            let outcome = decoder.read_to_end(&mut plain);
            if !is_cut {
                outcome.or_fault("WEB_CONTENT", || "cannot decompress the page".into())?;
            }
            is_cut |= plain.len() > MAX_BODY_BYTES;
            body = plain;
        }
        let declared = || declared_charset(&body, self.is_html);
        // A byte order mark outranks both.
        let (text, ..) = self.charset.or_else(declared).unwrap_or(UTF_8).decode(&body);
        if crate::first_chars(&text, START_BYTES).contains('\0') {
            return Err(not_text("is binary"));
        }
        Ok((text.into_owned(), is_cut))
    }
}

/// From an XML declaration, or from a `<meta>` of an HTML page.
fn declared_charset(body: &[u8], is_html: bool) -> Option<&'static Encoding> {
    let start = String::from_utf8_lossy(&body[..body.len().min(START_BYTES)]).to_ascii_lowercase();
    let in_tag = |tag: &str, key| charset_in(tag.split('>').next()?, key);
    let mut metas = start.split("<meta").skip(1).filter(|_| is_html);
    let declared = (metas.find_map(|tag| in_tag(tag, "charset")))
        .or_else(|| in_tag(start.strip_prefix("<?xml")?, "encoding"));
    // A tag that could be read as ASCII is not in UTF-16, whatever it says.
    declared.map(Encoding::output_encoding)
}

fn charset_in(text: &str, key: &str) -> Option<&'static Encoding> {
    let value = text.split_once(key)?.1.trim_start().strip_prefix('=')?;
    let label = value.split(['"', '\'', ';', '/', ' ']).find(|part| !part.is_empty())?;
    Encoding::for_label_no_replacement(label.as_bytes())
}

/// Errors stand outside the frame, so a header gets no room for a sentence.
fn token(value: &str) -> &str {
    let is_other = |c: char| !c.is_ascii_alphanumeric() && !"/+-.".contains(c);
    crate::first_chars(value.split(is_other).next().unwrap_or_default(), 48)
}

fn not_text(why: &str) -> Fault {
    Fault::new("WEB_CONTENT", format!("the response {why}, and only HTML, text and JSON are read"))
        .hint("If you need the file, download it with a command.")
}
