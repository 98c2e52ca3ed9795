//! A web server on loopback that answers from a function, and remembers who came.

use std::collections::BTreeMap;
use std::io::{self, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;

use crate::server::receive;

pub struct FakeSite {
    pub port: u16,
    visits: Arc<Mutex<Vec<Visit>>>,
}

#[derive(Debug, Clone)]
pub struct Visit {
    pub path: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

pub struct Page {
    head: String,
    body: Vec<u8>,
    stalls: bool,
}

impl FakeSite {
    pub fn serve(answer: impl Fn(&Visit) -> Page + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self { port: listener.local_addr().unwrap().port(), visits: Arc::default() };
        let (visits, answer) = (site.visits.clone(), Arc::new(answer));
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let (visits, answer) = (visits.clone(), answer.clone());
                thread::spawn(move || {
                    let request = receive(&mut BufReader::new(&socket))?;
                    let headers = request.headers.into_iter().collect();
                    let visit = Visit { path: request.path, headers, body: request.body };
                    visits.lock().push(visit.clone());
                    answer(&visit).send(&socket)
                });
            }
        });
        site
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    pub fn visits(&self) -> Vec<Visit> {
        self.visits.lock().clone()
    }
}

impl Page {
    pub fn new(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        let head = format!("HTTP/1.1 {status} Status\r\nconnection: close\r\n");
        Self { head, body: body.into(), stalls: false }.header("content-type", content_type)
    }

    pub fn html(body: impl Into<Vec<u8>>) -> Self {
        Self::new(200, "text/html", body)
    }

    pub fn redirect(location: &str) -> Self {
        Self::new(302, "text/plain", "").header("location", location)
    }

    #[must_use]
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.head += &format!("{name}: {value}\r\n");
        self
    }

    /// Never ends the body.
    #[must_use]
    pub fn stalling(self) -> Self {
        Self { stalls: true, ..self }
    }

    fn send(self, mut socket: &TcpStream) -> io::Result<()> {
        socket.write_all(&[self.head.as_bytes(), b"\r\n", &self.body].concat())?;
        if self.stalls {
            io::copy(&mut socket, &mut io::sink())?;
        }
        Ok(())
    }
}
