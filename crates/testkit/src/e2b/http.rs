//! As much of HTTP/1.1 as E2B's clients use.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

#[derive(Debug, Clone)]
pub struct E2bRequest {
    pub method: String,
    /// Without the query.
    pub path: String,
    pub query: BTreeMap<String, String>,
    /// By names in lower case.
    pub headers: BTreeMap<String, String>,
}

impl E2bRequest {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    pub fn is_for_envd(&self) -> bool {
        let routes = ["/process.", "/filesystem.", "/files", "/health"];
        routes.iter().any(|route| self.path.starts_with(route))
    }
}

/// `None` once the client has gone.
pub fn read_request(reader: &mut impl BufRead) -> Option<(E2bRequest, Vec<u8>)> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        reader.read_until(b'\n', &mut head).ok().filter(|&count| count > 0)?;
    }
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut headers);
    parsed.parse(&head).ok()?;
    let (path, query) = parsed.path?.split_once('?').unwrap_or((parsed.path?, ""));
    let headers = parsed.headers.iter().map(|header| {
        (header.name.to_lowercase(), String::from_utf8_lossy(header.value).into_owned())
    });
    let request = E2bRequest {
        method: parsed.method?.to_owned(),
        path: path.to_owned(),
        query: decode_query(query),
        headers: headers.collect(),
    };
    let body = match request.header("transfer-encoding") {
        Some("chunked") => read_chunks(reader)?,
        _ => read_exactly(reader, request.header("content-length").unwrap_or("0").parse().ok()?)?,
    };
    Some((request, body))
}

pub fn decode_query(query: &str) -> BTreeMap<String, String> {
    url::form_urlencoded::parse(query.as_bytes()).into_owned().collect()
}

fn read_chunks(reader: &mut impl BufRead) -> Option<Vec<u8>> {
    let mut body = Vec::new();
    loop {
        let size = usize::from_str_radix(&reader.lines().next()?.ok()?, 16).ok()?;
        body.extend(&read_exactly(reader, size + 2)?[..size]);
        if size == 0 {
            return Some(body);
        }
    }
}

fn read_exactly(reader: &mut impl Read, length: usize) -> Option<Vec<u8>> {
    let mut bytes = vec![0; length];
    reader.read_exact(&mut bytes).ok().map(|()| bytes)
}

pub struct Response {
    pub status: u16,
    pub headers: BTreeMap<String, String>,
    pub body: Box<dyn Read>,
}

impl Response {
    pub fn empty() -> Self {
        Self { status: 204, headers: BTreeMap::new(), body: Box::new(io::empty()) }
    }

    pub fn json(status: u16, body: &Value) -> Self {
        let headers = [("content-type".to_owned(), "application/json".to_owned())].into();
        Self { status, headers, body: Box::new(io::Cursor::new(body.to_string())) }
    }

    /// The shape with a number as its code. Connect's own has a string.
    pub fn error(status: u16, message: &str) -> Self {
        Self::json(status, &json!({"code": status, "message": message}))
    }

    pub fn is_stream(&self) -> bool {
        self.headers.get("content-type").is_some_and(|kind| kind == "application/connect+json")
    }

    pub fn send(mut self, mut client: &TcpStream) -> io::Result<()> {
        let mut head = format!("HTTP/1.1 {} E2B\r\n", self.status);
        head.extend(self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        if !self.is_stream() {
            let mut body = Vec::new();
            self.body.read_to_end(&mut body)?;
            head += &format!("content-length: {}\r\n\r\n", body.len());
            return client.write_all(&[head.as_bytes(), &body].concat());
        }
        client.write_all((head + "transfer-encoding: chunked\r\n\r\n").as_bytes())?;
        let mut buffer = vec![0; 24_000];
        loop {
            let count = self.body.read(&mut buffer)?;
            if count == 0 {
                return client.write_all(b"0\r\n\r\n");
            }
            // Cut inside a frame's header, so that no client can take a chunk for a frame.
            let (first, rest) = buffer[..count].split_at(count.min(3));
            for chunk in [first, rest].into_iter().filter(|chunk| !chunk.is_empty()) {
                let size = format!("{:x}\r\n", chunk.len());
                client.write_all(&[size.as_bytes(), chunk, b"\r\n"].concat())?;
            }
        }
    }
}
