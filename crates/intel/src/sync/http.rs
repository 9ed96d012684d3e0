//! Requests that are repeated, politely, when the fault may pass.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::thread::sleep;
use std::time::Duration;

use belljar_event::Timestamp;
use belljar_sys::files::FileError;
use ureq::http::{Request, Response, StatusCode, header};
use ureq::{Agent, Body};

use crate::Error;
use crate::documents::SIZE_LIMIT;
use crate::home::Home;

const ATTEMPTS: u32 = 3;
/// A server that asks for a longer wait is left until the next sync.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// The longest that a server may say nothing.
const SILENCE: Duration = Duration::from_secs(60);
const REDIRECTS: u32 = 5;
const DOWNLOAD_LIMIT: u64 = 2 << 30;

/// Why a feed, or a part of one, was left as it was.
#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("{0} was not found (404)")]
    NotFound(String),
    #[error("{0}")]
    Other(String),
    #[error(transparent)]
    Intel(#[from] Error),
    #[error(transparent)]
    File(#[from] FileError),
}

#[derive(Clone, Copy, Default)]
pub(super) struct Call<'a> {
    pub url: &'a str,
    pub etag: Option<&'a str>,
    pub token: Option<&'a str>,
    /// Makes it a POST.
    pub json: Option<&'a str>,
}

pub(super) struct Fetched<T> {
    pub body: T,
    pub etag: Option<String>,
}

pub(super) struct Http<'a> {
    pub agent: &'a Agent,
    pub home: &'a Home,
    pub progress: &'a dyn Fn(&str),
}

impl<'a> Call<'a> {
    pub fn get(url: &'a str) -> Self {
        Self { url, ..Self::default() }
    }

    /// What messages call it. The rest of a URL may hold a secret.
    fn name(&self) -> String {
        let path = self.url.split('?').next().unwrap_or_default();
        let mut last: Vec<_> = path.rsplit('/').take(2).collect();
        last.reverse();
        last.join("/").rsplit('@').next().unwrap_or_default().to_owned()
    }
}

impl Http<'_> {
    pub fn bytes(&self, call: Call) -> Result<Vec<u8>, Failure> {
        let fetched = self.bytes_if_changed(call)?;
        Ok(fetched.map(|fetched| fetched.body).unwrap_or_default())
    }

    pub fn bytes_if_changed(&self, call: Call) -> Result<Option<Fetched<Vec<u8>>>, Failure> {
        self.stream(call, |body, _| {
            let mut bytes = Vec::new();
            body.into_with_config().limit(SIZE_LIMIT).reader().read_to_end(&mut bytes)?;
            Ok(bytes)
        })
    }

    /// Into a file without a name, so that nothing is left if the process is killed.
    pub fn download(&self, call: Call, title: &str) -> Result<Option<Fetched<File>>, Failure> {
        let directory = self.home.create()?;
        self.stream(call, |body, length| {
            let mut file = tempfile::tempfile_in(directory)?;
            let mut body = body.into_with_config().limit(DOWNLOAD_LIMIT).reader();
            let total = length.map(|length| format!(" of {}", length >> 20)).unwrap_or_default();
            for done in 0.. {
                (self.progress)(&format!("{title}: downloading, {done}{total} MiB"));
                if io::copy(&mut body.by_ref().take(1 << 20), &mut file)? == 0 {
                    break;
                }
            }
            file.flush()?;
            file.rewind()?;
            Ok(file)
        })
    }

    /// `None` if nothing has changed since the call's ETag.
    pub fn stream<T>(
        &self,
        call: Call,
        mut read: impl FnMut(Body, Option<u64>) -> io::Result<T>,
    ) -> Result<Option<Fetched<T>>, Failure> {
        let name = call.name();
        let mut attempt = 0;
        loop {
            let mut wait = Duration::from_secs(1 << attempt);
            let why = match self.send(call) {
                Ok(response) => match response.status() {
                    StatusCode::OK => {
                        let etag = text(&response, header::ETAG).filter(|it| it.len() <= 256);
                        let (etag, body) = (etag.map(str::to_owned), response.into_body());
                        let length = body.content_length();
                        match read(body, length) {
                            Ok(body) => return Ok(Some(Fetched { body, etag })),
                            Err(error) => format!("{name} was cut short: {error}"),
                        }
                    }
                    StatusCode::NOT_MODIFIED if call.etag.is_some() => return Ok(None),
                    StatusCode::NOT_FOUND => return Err(Failure::NotFound(name)),
                    status => {
                        let why = format!("the server answered {status} for {name}");
                        if !status.is_server_error() && !matches!(status.as_u16(), 408 | 429) {
                            return Err(Failure::Other(why));
                        }
                        wait = wait.max(retry_after(&response).unwrap_or_default());
                        why
                    }
                },
                Err(error) if is_passing(&error) => format!("cannot fetch {name}: {error}"),
                Err(error) => return Err(Failure::Other(format!("cannot fetch {name}: {error}"))),
            };
            attempt += 1;
            if attempt == ATTEMPTS || wait > LONGEST_WAIT {
                return Err(Failure::Other(why));
            }
            (self.progress)(&format!("{why}; trying again in {} s", wait.as_secs()));
            sleep(wait);
        }
    }

    fn send(&self, call: Call) -> Result<Response<Body>, ureq::Error> {
        let mut request = Request::get(call.url);
        if let Some(etag) = call.etag {
            request = request.header(header::IF_NONE_MATCH, etag);
        }
        if let Some(token) = call.token {
            request = request.header(header::AUTHORIZATION, format!("Bearer {token}"));
        }
        match call.json {
            Some(json) => {
                let post = request.method("POST").header(header::CONTENT_TYPE, "application/json");
                self.run(post.body(json)?)
            }
            None => self.run(request.body(())?),
        }
    }

    /// The token does not follow a redirect, and none leads from HTTPS to HTTP.
    fn run(&self, request: Request<impl ureq::AsSendBody>) -> Result<Response<Body>, ureq::Error> {
        let is_https = request.uri().scheme_str() == Some("https");
        let request = (self.agent.configure_request(request))
            .max_redirects(REDIRECTS)
            .https_only(is_https)
            .timeout_connect(Some(SILENCE))
            .timeout_per_read(Some(SILENCE));
        self.agent.run(request.build())
    }
}

fn is_passing(error: &ureq::Error) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    match error {
        ureq::Error::Io(error) => {
            matches!(error.kind(), BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof)
        }
        ureq::Error::Timeout(_) => true,
        _ => false,
    }
}

fn text(response: &Response<Body>, name: header::HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

/// The header holds seconds or a date.
fn retry_after(response: &Response<Body>) -> Option<Duration> {
    let text = text(response, header::RETRY_AFTER)?.trim();
    text.parse().ok().map(Duration::from_secs).or_else(|| {
        let then = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
        then.duration_since(Timestamp::now()).try_into().ok()
    })
}
