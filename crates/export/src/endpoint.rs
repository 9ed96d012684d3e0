//! A URL that the user gave, and the headers that it needs.

use std::str::FromStr;
use std::time::Duration;
use std::{fmt, thread};

use belljar_gateway::client;
use serde::{Deserialize, Serialize};
use ureq::http::{HeaderName, HeaderValue, Method, Request, Uri};

use crate::{Error, Result};

const TIMEOUT: Duration = Duration::from_secs(30);
/// Seconds to wait before each new try, when a busy server does not say.
const PAUSES: [u64; 3] = [1, 2, 4];
const LONGEST_PAUSE: u64 = 30;
const LARGEST_ANSWER: u64 = 256 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Endpoint {
    url: String,
    headers: Vec<Header>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header(String, String);

/// Keeps its connection from one request to the next.
pub(crate) struct Client<'a> {
    endpoint: &'a Endpoint,
    agent: ureq::Agent,
}

impl Endpoint {
    /// `None` if `text` is no URL at all, and so a path.
    pub fn parse(text: &str, headers: Vec<Header>) -> Result<Option<Self>> {
        if !text.contains("://") {
            return Ok(None);
        }
        let is_web = |uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https"));
        let uri = text.parse().ok().filter(is_web).ok_or_else(|| Error::BadUrl(text.to_owned()))?;
        Ok(Some(Self { url: uri.to_string(), headers }))
    }

    /// Gives a URL that has only a host this path.
    pub(crate) fn or_path(mut self, path: &str) -> Self {
        if self.url.parse::<Uri>().is_ok_and(|uri| uri.path() == "/" && uri.query().is_none()) {
            self.url += path;
        }
        self
    }

    pub(crate) fn url(&self) -> &str {
        &self.url
    }

    pub(crate) fn client(&self) -> Result<Client<'_>> {
        if client::is_offline() {
            return Err(Error::Offline(self.to_string()));
        }
        Ok(Client { endpoint: self, agent: client::agent(TIMEOUT) })
    }
}

/// Without the password or query, either of which may be a secret.
impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let uri = self.url.parse::<Uri>().unwrap_or_default();
        let host =
            uri.authority().and_then(|it| it.as_str().rsplit('@').next()).unwrap_or_default();
        write!(f, "{}://{host}{}", uri.scheme_str().unwrap_or_default(), uri.path())
    }
}

impl FromStr for Header {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let header = text.split_once(':').map(|(name, value)| (name.trim(), value.trim()));
        header
            .filter(|(name, value)| {
                HeaderName::from_str(name).is_ok() && HeaderValue::from_str(value).is_ok()
            })
            .map(|(name, value)| Self(name.to_owned(), value.to_owned()))
            .ok_or("a header is written as 'Name: value', on one line")
    }
}

impl Client<'_> {
    pub fn get(&self) -> Result<Vec<u8>> {
        self.send(Method::GET, None, &[])
    }

    pub fn post(&self, content_type: &str, body: &[u8]) -> Result<Vec<u8>> {
        self.send(Method::POST, Some(content_type), body)
    }

    fn send(&self, method: Method, content_type: Option<&str>, body: &[u8]) -> Result<Vec<u8>> {
        let endpoint = || self.endpoint.to_string();
        let mut pauses = PAUSES.into_iter();
        loop {
            let (status, asked_pause, answer) =
                self.exchange(&method, content_type, body).map_err(|cause| Error::Unreachable {
                    endpoint: endpoint(),
                    cause: cause.into(),
                })?;
            match (status, pauses.next()) {
                (200..300, _) => return Ok(answer),
                (429 | 502..=504, Some(pause)) => {
                    thread::sleep(Duration::from_secs(
                        asked_pause.unwrap_or(pause).min(LONGEST_PAUSE),
                    ));
                }
                _ => {
                    let body = String::from_utf8_lossy(&answer).trim().chars().take(300).collect();
                    return Err(Error::Refused { endpoint: endpoint(), status, body });
                }
            }
        }
    }

    /// The status, the seconds of any `Retry-After`, and the body.
    fn exchange(
        &self,
        method: &Method,
        content_type: Option<&str>,
        body: &[u8],
    ) -> Result<(u16, Option<u64>, Vec<u8>), ureq::Error> {
        let mut request = Request::builder().method(method).uri(&self.endpoint.url);
        for Header(name, value) in &self.endpoint.headers {
            request = request.header(name, value);
        }
        let mut response = match content_type {
            Some(kind) => self.agent.run(request.header("Content-Type", kind).body(body)?)?,
            None => self.agent.run(request.body(())?)?,
        };
        let pause =
            response.headers().get("Retry-After").and_then(|it| it.to_str().ok()?.parse().ok());
        let answer = response.body_mut().with_config().limit(LARGEST_ANSWER).read_to_vec()?;
        Ok((response.status().as_u16(), pause, answer))
    }
}
