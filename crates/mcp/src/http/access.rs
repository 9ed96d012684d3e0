//! Who may use the relay: other users and web pages can reach loopback too.

use std::fs;

use belljar_sys::Dirs;
use belljar_sys::files::{self, AtPath};
use hyper::StatusCode;
use hyper::header::{AUTHORIZATION, HOST, HeaderValue, ORIGIN};
use hyper::http::request::Parts;
use sha2::{Digest, Sha256};

use crate::Result;
use crate::server::Server;

const TOKEN_BYTES: usize = 24;

pub struct Access {
    token: String,
    port: u16,
}

impl Access {
    /// The token is kept, so that a client's settings outlast the relay.
    pub fn new(dirs: &Dirs, server: &Server, port: u16) -> Result<Self> {
        let path = dirs.state.join("keys").join(format!("mcp-{}", server.key));
        if let Some(token) = fs::read_to_string(&path).ok().filter(|it| it.len() == 2 * TOKEN_BYTES)
        {
            return Ok(Self { token, port });
        }
        let mut bytes = [0; TOKEN_BYTES];
        getrandom::fill(&mut bytes)
            .map_err(|it| std::io::Error::other(it.to_string()))
            .at("make", &path)?;
        let token = hex::encode(bytes);
        files::write_private(&path, token.as_bytes())?;
        Ok(Self { token, port })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/mcp?token={}", self.port, self.token)
    }

    /// Takes the token off a request that may go on.
    pub fn check(&self, head: &mut Parts) -> Result<(), (StatusCode, &'static str)> {
        let is_own = |value: &HeaderValue, scheme: &str| {
            let place = value.to_str().ok().and_then(|text| text.strip_prefix(scheme));
            place.and_then(|place| place.rsplit_once(':')).is_some_and(|(host, port)| {
                matches!(host, "127.0.0.1" | "localhost") && port.parse() == Ok(self.port)
            })
        };
        if !head.headers.get_all(ORIGIN).iter().all(|origin| is_own(origin, "http://")) {
            return Err((StatusCode::FORBIDDEN, "web pages may not use this relay"));
        }
        if !head.headers.get(HOST).is_some_and(|host| is_own(host, "")) {
            return Err((StatusCode::FORBIDDEN, "this relay answers only to 127.0.0.1"));
        }
        // By their hashes, so that the time taken says nothing of the token.
        let is_token = |text: &str| Sha256::digest(text) == Sha256::digest(&self.token);
        let login = head.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        if login.and_then(|login| login.split_once(' ')).is_some_and(|(_, it)| is_token(it)) {
            head.headers.remove(AUTHORIZATION);
            return Ok(());
        }
        let pairs = head.uri.query().unwrap_or_default().split('&');
        match pairs.filter_map(|pair| pair.strip_prefix("token=")).any(is_token) {
            true => Ok(()),
            false => {
                Err((StatusCode::UNAUTHORIZED, "use the whole URL that `belljar mcp` printed"))
            }
        }
    }
}
