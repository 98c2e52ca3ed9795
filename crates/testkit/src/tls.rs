//! TLS for the scripted server, under a certificate that nothing trusts unless told to.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use rustls::{ServerConfig, ServerConnection, StreamOwned};

/// A name that never resolves, for requests that must go through a proxy.
pub const PROXIED_HOST: &str = "model.invalid";

#[derive(Clone)]
pub(crate) struct Identity {
    pub pem: String,
    config: Arc<ServerConfig>,
}

impl Identity {
    pub fn new() -> Self {
        let names = ["127.0.0.1".to_owned(), PROXIED_HOST.to_owned()];
        let made = rcgen::generate_simple_self_signed(names).unwrap();
        #[expect(deprecated, reason = "the post-quantum provider is a large C library")]
        let crypto = Arc::new(rustls::crypto::ring::default_provider());
        let config = ServerConfig::builder_with_provider(crypto)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![made.cert.der().clone()], made.signing_key.into())
            .unwrap();
        Self { pem: made.cert.pem(), config: Arc::new(config) }
    }

    /// A client that takes this server for its proxy gets a tunnel to this same server.
    pub fn accept(self, mut socket: &TcpStream) -> io::Result<impl Read + Write> {
        let mut first = [0];
        socket.peek(&mut first)?;
        if first == *b"C" {
            crate::server::receive(&mut io::BufReader::new(socket))?;
            socket.write_all(b"HTTP/1.1 200 Connected\r\n\r\n")?;
        }
        let connection = ServerConnection::new(self.config).map_err(io::Error::other)?;
        Ok(StreamOwned::new(connection, socket))
    }
}
