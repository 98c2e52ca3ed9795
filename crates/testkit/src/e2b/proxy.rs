//! The way to a sandbox's envd: routing by headers, and the token check.

use std::io::{self, BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::Path;

use parking_lot::Mutex;
use serde_json::json;

use super::http::{E2bRequest, Response};
use super::{E2B_KEY, State};

pub fn forward(state: &Mutex<State>, request: &E2bRequest, body: &[u8]) -> Response {
    if request.headers.values().any(|value| value.contains(E2B_KEY)) {
        state.lock().violations.push(format!("the API key was sent to {}", request.path));
    }
    let (Some(id), Some(port)) =
        (request.header("e2b-sandbox-id"), request.header("e2b-sandbox-port"))
    else {
        return Response::error(400, "E2b-Sandbox-Id and E2b-Sandbox-Port are required");
    };
    let found = state.lock().running(id).map(|it| (it.machine.socket(), it.token.clone()));
    let Some((socket, token)) = found else {
        return Response::error(502, "The sandbox was not found");
    };
    let closed = || Response::error(502, "The sandbox is running but port is not open");
    if port != "49983" {
        return closed();
    }
    if request.path == "/health" {
        return Response::empty();
    }
    if token.is_some() && token.as_deref() != request.header("x-access-token") {
        return Response::error(401, "unauthorized access, please provide a valid access token");
    }
    let mut response = ask(&socket, request, body).unwrap_or_else(|_| closed());
    state.lock().violations.extend(response.headers.remove("violation"));
    response
}

/// Each way there is a line of JSON, and then the body until the end of the connection.
fn ask(socket: &Path, request: &E2bRequest, body: &[u8]) -> io::Result<Response> {
    let E2bRequest { method, path, query, headers } = request;
    let head = json!({"method": method, "path": path, "query": query, "headers": headers});
    let mut envd = UnixStream::connect(socket)?;
    envd.write_all(&[format!("{head}\n").as_bytes(), body].concat())?;
    envd.shutdown(Shutdown::Write)?;
    let mut reader = BufReader::new(envd);
    let mut line = String::new();
    reader.read_line(&mut line)?;
    let (status, headers) = serde_json::from_str(&line)?;
    Ok(Response { status, headers, body: Box::new(reader) })
}
