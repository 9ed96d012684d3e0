//! A line's connections to the outside, which its requests reuse.

use std::cell::RefCell;
use std::fmt;
use std::future::poll_fn;
use std::rc::Rc;

use belljar_policy::network::Host;
use http::header::{HOST, PROXY_AUTHORIZATION};
use http::{HeaderValue, StatusCode};
use hyper::body::{Body as _, Incoming};
use hyper::client::conn::{TrySendError, http1, http2};
use hyper::rt::Executor;
use hyper_util::rt::TokioIo;
use rustls::AlertDescription::NoApplicationProtocol;
use tokio::io::BufReader;
use tokio::sync::{Mutex, oneshot};
use tokio::time::timeout;
use tokio_util::io::InspectReader;

use super::http1::Switched;
use super::sockets::{Lenient, Outside};
use super::tls::{self, HTTP1, HTTP2};
use super::{BUFFER, Line, MAX_HEADER_LIST, Stream};
use crate::Permit;
use crate::dial::CONNECT_TIMEOUT;
use crate::inspect::{Destination, MAX_HEADERS, Opening};
use crate::pipeline::{self, Body, Request, Response, failure, head};
use crate::route::{Route, Trip};
use crate::stop::Stop;
use crate::stream::CHUNK;

/// How much an HTTP/2 server may send ahead of the client's reading: on one stream, and on all.
const STREAM_WINDOW: u32 = 2 << 20;
const CONNECTION_WINDOW: u32 = 16 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub secure: bool,
    pub host: Host,
    pub port: u16,
}

#[derive(Default)]
pub struct Upstream {
    links: RefCell<Vec<Link>>,
    /// Held while dialling a server that may speak HTTP/2, whose one connection serves everyone.
    dialling: Mutex<()>,
}

struct Link {
    origin: Origin,
    sender: Sender,
}

enum Sender {
    Http1 {
        sender: http1::SendRequest<Body>,
        /// Set if the other end is a proxy, with its password if it has one.
        proxy: Option<Option<HeaderValue>>,
        switched: oneshot::Receiver<Switched>,
        /// What has been read, while a response's head is awaited.
        wire: Rc<RefCell<Option<Vec<u8>>>>,
    },
    Http2(http2::SendRequest<Body>),
}

impl Line {
    /// `request` has a path for its target, and a `Host` header.
    pub async fn send(
        self: &Rc<Self>,
        origin: &Origin,
        permit: Permit,
        mut request: Request,
    ) -> Result<Response, Stop> {
        let upgrades = head::is_websocket(request.headers());
        loop {
            let (mut sender, reused) = self.sender(origin, permit, &request).await?;
            let is_repeatable = request.method().is_safe() && request.body().is_end_stream();
            let (parts, body) = request.into_parts();
            let spare = parts.clone();
            let mut error = match sender.send(origin, Request::from_parts(parts, body))?.await {
                Ok(response) => {
                    let switches = response.status() == StatusCode::SWITCHING_PROTOCOLS;
                    let wire = match &sender {
                        Sender::Http1 { wire, .. } => wire.take().unwrap_or_default(),
                        Sender::Http2(_) => Vec::new(),
                    };
                    let response = head::admit_response(response.map(pipeline::boxed), &wire)?;
                    match sender {
                        Sender::Http1 { switched, .. } if switches && upgrades => {
                            self.switched.set(switched.await.ok());
                        }
                        _ if switches => return Err(Stop::Failed("it left HTTP unasked".into())),
                        Sender::Http1 { .. } => self.upstream.keep(origin, sender),
                        Sender::Http2(_) => {}
                    }
                    return Ok(response);
                }
                Err(error) => error,
            };
            // A server may close an idle connection just as it is used again.
            let body = match error.take_message() {
                Some(unsent) if reused => unsent.into_body(),
                None if reused && is_repeatable => pipeline::whole(""),
                _ => return Err(failure(error.error())),
            };
            if matches!(sender, Sender::Http2(_)) {
                self.upstream.links.borrow_mut().retain(|link| link.origin != *origin);
            }
            request = Request::from_parts(spare, body);
        }
    }

    /// A connection that is free for `request`, and whether it has been used before.
    async fn sender(
        self: &Rc<Self>,
        origin: &Origin,
        permit: Permit,
        request: &Request,
    ) -> Result<(Sender, bool), Stop> {
        let upgrades = head::is_websocket(request.headers());
        let http2 = request.version() == http::Version::HTTP_2;
        let mut turn = None;
        if !upgrades {
            turn = Some(self.upstream.dialling.lock().await);
            if let Some(sender) = self.upstream.take(origin) {
                return Ok((sender, true));
            }
            if !http2 || self.upstream.links.borrow().iter().any(|link| link.origin == *origin) {
                turn = None;
            }
        }
        let destination = &Destination { host: origin.host.clone(), port: origin.port };
        let trip = Trip { destination, ..self.connection.trip(permit) };
        let opening = match origin.secure {
            true => Opening::Other,
            false if upgrades || http2 => Opening::Upgrade,
            false => Opening::Request,
        };
        let sender = Box::pin(self.dial(trip, origin.secure, opening, http2)).await?;
        if let Sender::Http2(shared) = &sender {
            self.upstream.keep(origin, Sender::Http2(shared.clone()));
        }
        drop(turn);
        Ok((sender, false))
    }

    async fn dial(
        self: &Rc<Self>,
        trip: Trip<'_>,
        secure: bool,
        opening: Opening,
        http2: bool,
    ) -> Result<Sender, Stop> {
        let route = trip.route(opening).await?;
        // A server that can is spoken to as the client speaks, which loses the least.
        let mut protocols: &[&[u8]] = if http2 { &[HTTP2, HTTP1] } else { &[HTTP1] };
        let (stream, http2): (Box<dyn Stream>, bool) = loop {
            let _place = trip.context.place()?;
            let is_own = *trip.destination == self.connection.destination;
            let stream = match is_own.then(|| self.connection.dialled.take()).flatten() {
                Some(stream) => stream,
                None => trip.connect(&route).await?,
            };
            let outside = Outside { line: self.clone(), stream, _place };
            if !secure {
                break (Box::new(outside), http2);
            }
            // rustls would ask the kernel for a few kilobytes at a time.
            let outside = BufReader::with_capacity(CHUNK, outside);
            let handshake = tls::connect(trip.context, &trip.destination.host, protocols, outside);
            let only_http2 = Some(&rustls::Error::AlertReceived(NoApplicationProtocol));
            match timeout(CONNECT_TIMEOUT, handshake).await.unwrap_or_else(|it| Err(it.into())) {
                Ok(stream) => {
                    let http2 = stream.get_ref().1.alpn_protocol() == Some(HTTP2);
                    let (reader, writer) = tokio::io::split(stream);
                    break (Box::new(tokio::io::join(Lenient(reader), writer)), http2);
                }
                Err(error) if protocols == [HTTP1] && tls::cause_of(&error) == only_http2 => {
                    protocols = &[HTTP2];
                }
                Err(error) => return Err(tls::failure(&error)),
            }
        };
        let proxy = match &route {
            Route::Requests(proxy) => Some(proxy.password().cloned()),
            _ => None,
        };
        let sender = match http2 {
            true => self.start_http2(stream).await,
            false => self.start_http1(stream, proxy).await,
        };
        sender.map_err(|error| failure(&error))
    }

    async fn start_http1(
        &self,
        stream: Box<dyn Stream>,
        proxy: Option<Option<HeaderValue>>,
    ) -> hyper::Result<Sender> {
        let wire = Rc::new(RefCell::new(None::<Vec<u8>>));
        let heard = wire.clone();
        let stream = InspectReader::new(stream, move |bytes: &[u8]| {
            if let Some(wire) = heard.borrow_mut().as_mut().filter(|wire| wire.len() < BUFFER) {
                wire.extend(bytes);
            }
        });
        let (sender, mut driver) = http1::Builder::new()
            .preserve_header_case(true)
            .title_case_headers(true)
            .allow_obsolete_multiline_headers_in_responses(true)
            .max_headers(MAX_HEADERS)
            .max_buf_size(BUFFER)
            .handshake(TokioIo::new(stream))
            .await?;
        let (hand_over, switched) = oneshot::channel();
        self.tasks.execute(async move {
            // Its faults reach the request or the body that was under way.
            if poll_fn(|task| driver.poll_without_shutdown(task)).await.is_ok() {
                let http1::Parts { io, read_buf, .. } = driver.into_parts();
                let stream = io.into_inner().into_inner();
                drop(hand_over.send(Switched { stream, early: read_buf }));
            }
        });
        Ok(Sender::Http1 { sender, proxy, switched, wire })
    }

    async fn start_http2(&self, stream: Box<dyn Stream>) -> hyper::Result<Sender> {
        let (sender, driver) = http2::Builder::new(self.tasks.clone())
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_header_list_size(MAX_HEADER_LIST)
            .max_frame_size(CHUNK as u32)
            .max_send_buf_size(BUFFER)
            .handshake(TokioIo::new(stream))
            .await?;
        self.tasks.execute(driver);
        Ok(Sender::Http2(sender))
    }
}

impl Upstream {
    /// Closes them all. They refer back to their line, which could otherwise never be dropped.
    pub(super) fn close(&self) {
        self.links.take();
    }

    fn keep(&self, origin: &Origin, sender: Sender) {
        self.links.borrow_mut().push(Link { origin: origin.clone(), sender });
    }

    fn take(&self, origin: &Origin) -> Option<Sender> {
        let mut links = self.links.borrow_mut();
        links.retain(|link| match &link.sender {
            Sender::Http1 { sender, .. } => !sender.is_closed(),
            Sender::Http2(sender) => !sender.is_closed(),
        });
        let free = links.iter().position(|link| {
            link.origin == *origin
                && !matches!(&link.sender, Sender::Http1 { sender, .. } if !sender.is_ready())
        })?;
        Some(match &links[free].sender {
            Sender::Http2(shared) => Sender::Http2(shared.clone()),
            Sender::Http1 { .. } => links.swap_remove(free).sender,
        })
    }
}

type Sent = Result<http::Response<Incoming>, TrySendError<Request>>;

impl Sender {
    fn send(
        &mut self,
        origin: &Origin,
        mut request: Request,
    ) -> Result<std::pin::Pin<Box<dyn Future<Output = Sent>>>, Stop> {
        match self {
            Self::Http1 { sender, proxy, wire, .. } => {
                wire.replace(Some(Vec::new()));
                head::for_http1(&mut request);
                if let Some(password) = proxy {
                    head::make_absolute(&mut request, &origin.to_string())?;
                    request
                        .headers_mut()
                        .extend(password.clone().map(|it| (PROXY_AUTHORIZATION, it)));
                }
                Ok(Box::pin(sender.try_send_request(request)))
            }
            Self::Http2(sender) => {
                let host = request.headers_mut().remove(HOST);
                let host = host.as_ref().and_then(|host| host.to_str().ok()).unwrap_or_default();
                head::make_absolute(&mut request, &format!("{}://{host}", origin.scheme()))?;
                Ok(Box::pin(sender.try_send_request(request)))
            }
        }
    }
}

impl Origin {
    pub fn scheme(&self) -> &'static str {
        if self.secure { "https" } else { "http" }
    }

    /// As in a `Host` header.
    pub fn authority(&self) -> String {
        match (self.secure, self.port) {
            (true, 443) | (false, 80) => self.host.to_string(),
            _ => format!("{}:{}", self.host, self.port),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}://{}", self.scheme(), self.authority())
    }
}
