//! Passes a response on as it arrives, without the real values in it.

use std::borrow::Cow;
use std::io::{self, Write};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use belljar_secrets::{EchoFilter, Echoes};
use bytes::{Buf, Bytes};
use flate2::write::MultiGzDecoder;
use http::header::{
    ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, RANGE, SEC_WEBSOCKET_EXTENSIONS,
};
use http::{HeaderMap, HeaderValue};
use hyper::body::{Body as _, Frame};
use hyper::ext::ReasonPhrase;
use tokio::io::{AsyncRead, ReadBuf};
use tokio::time::{Sleep, sleep};

use crate::pipeline::{Body, Fault, Response};
use crate::stop::Stop;
use crate::stream::CHUNK;
use crate::terminate::hand_over;

/// How long the few bytes that may begin a real value wait for the rest of it.
const PATIENCE: Duration = Duration::from_millis(50);

type Polled = Poll<Option<Result<Frame<Bytes>, Fault>>>;

struct Filter {
    stream: EchoFilter,
    timer: Option<Pin<Box<Sleep>>>,
}

struct Filtered {
    body: Body,
    echoes: Arc<Echoes>,
    filter: Filter,
    /// Set once the body has ended, to its trailers.
    last: Option<Option<HeaderMap>>,
}

struct Inflated {
    body: Body,
    unread: Bytes,
    decoder: MultiGzDecoder<Vec<u8>>,
}

/// The server's side of a WebSocket. Its frames are not masked, so they are filtered as they are.
pub struct Reader<R> {
    source: R,
    filter: Filter,
    ready: Bytes,
}

/// Leaves a request asking for no compression that cannot be undone here.
pub fn ask_for_readable(headers: &mut HeaderMap) {
    let mut accepted =
        headers.get_all(ACCEPT_ENCODING).into_iter().filter_map(|it| it.to_str().ok());
    let takes_gzip = accepted.any(|it| it.contains("gzip")) && !headers.contains_key(RANGE);
    let coding = if takes_gzip { "gzip" } else { "identity" };
    headers.insert(ACCEPT_ENCODING, HeaderValue::from_static(coding));
    headers.remove(SEC_WEBSOCKET_EXTENSIONS);
}

pub fn filter(response: Response, echoes: Arc<Echoes>) -> Result<Response, Stop> {
    let (mut head, body) = response.into_parts();
    replace_in(&mut head.headers, &echoes);
    if let Some(phrase) = head.extensions.remove::<ReasonPhrase>()
        && let Ok(phrase) = ReasonPhrase::try_from(echoes.replace(phrase.as_bytes()).into_owned())
    {
        head.extensions.insert(phrase);
    }
    let response = inflate(Response::from_parts(head, body))?;
    if response.body().is_end_stream() {
        return Ok(response);
    }
    let filter = Filter::new(echoes.clone());
    Ok(response.map(|body| Box::pin(Filtered { body, echoes, filter, last: None }) as Body))
}

/// Undoes gzip, and refuses any other compression.
pub fn inflate(response: Response) -> Result<Response, Stop> {
    if response.body().is_end_stream() {
        return Ok(response);
    }
    let (mut head, mut body) = response.into_parts();
    let codings = head.headers.get_all(CONTENT_ENCODING).iter().map(HeaderValue::as_bytes);
    match &*String::from_utf8_lossy(&codings.collect::<Vec<_>>().join(&b',')).to_lowercase() {
        // Some servers name a character set here.
        "" | "identity" | "utf-8" | "none" => {}
        "gzip" | "x-gzip" => {
            head.headers.remove(CONTENT_ENCODING);
            head.headers.remove(CONTENT_LENGTH);
            let decoder = MultiGzDecoder::new(Vec::new());
            body = Box::pin(Inflated { body, unread: Bytes::new(), decoder });
        }
        other => {
            return Err(Stop::Failed(format!(
                "it answered in the encoding {other:.40}, unasked, in which a secret could pass unseen"
            )));
        }
    }
    Ok(Response::from_parts(head, body))
}

fn replace_in(headers: &mut HeaderMap, echoes: &Echoes) {
    for value in headers.values_mut() {
        if let Cow::Owned(replaced) = echoes.replace(value.as_bytes()) {
            *value = HeaderValue::try_from(replaced).unwrap_or(HeaderValue::from_static(""));
        }
    }
}

impl Filter {
    fn new(echoes: Arc<Echoes>) -> Self {
        Self { stream: EchoFilter::new(echoes), timer: None }
    }

    fn pass(&mut self, chunk: Bytes) -> Bytes {
        self.timer = None;
        match self.stream.push(&chunk) {
            Cow::Borrowed(_) => chunk,
            Cow::Owned(changed) => changed.into(),
        }
    }

    /// For while the source has nothing: ready once what is held has waited long enough.
    fn poll_quiet(&mut self, task: &mut Context) -> Poll<Bytes> {
        if !self.stream.holds_little() {
            return Poll::Pending;
        }
        ready!(self.timer.get_or_insert_with(|| Box::pin(sleep(PATIENCE))).as_mut().poll(task));
        Poll::Ready(self.stream.release().into())
    }
}

impl hyper::body::Body for Filtered {
    type Data = Bytes;
    type Error = Fault;

    fn poll_frame(self: Pin<&mut Self>, task: &mut Context) -> Polled {
        let this = self.get_mut();
        loop {
            if let Some(trailers) = &mut this.last {
                return Poll::Ready(trailers.take().map(|it| Ok(Frame::trailers(it))));
            }
            let bytes = match this.body.as_mut().poll_frame(task) {
                Poll::Pending => ready!(this.filter.poll_quiet(task)),
                Poll::Ready(frame) => match frame.transpose()?.map(Frame::into_data) {
                    Some(Ok(chunk)) => this.filter.pass(chunk),
                    other => {
                        let mut trailers = other.and_then(|it| it.err()?.into_trailers().ok());
                        trailers.iter_mut().for_each(|it| replace_in(it, &this.echoes));
                        this.last = Some(trailers);
                        this.filter.stream.release().into()
                    }
                },
            };
            if !bytes.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(bytes))));
            }
        }
    }
}

impl hyper::body::Body for Inflated {
    type Data = Bytes;
    type Error = Fault;

    fn poll_frame(self: Pin<&mut Self>, task: &mut Context) -> Polled {
        let Self { body, unread, decoder } = self.get_mut();
        while decoder.get_ref().is_empty() {
            if unread.is_empty() {
                match ready!(body.as_mut().poll_frame(task)).transpose()?.map(Frame::into_data) {
                    Some(Ok(chunk)) => *unread = chunk,
                    Some(Err(trailers)) => return Poll::Ready(Some(Ok(trailers))),
                    None => {
                        return Poll::Ready(decoder.try_finish().err().map(|it| Err(it.into())));
                    }
                }
            }
            // A little at a time, since a few bytes can inflate to very many.
            while !unread.is_empty() && decoder.get_ref().len() < CHUNK {
                match decoder.write(unread)? {
                    0 => return Poll::Ready(Some(Err("its gzip stream is damaged".into()))),
                    taken => unread.advance(taken),
                }
            }
            decoder.flush()?;
        }
        Poll::Ready(Some(Ok(Frame::data(std::mem::take(decoder.get_mut()).into()))))
    }
}

impl<R> Reader<R> {
    pub fn new(source: R, echoes: Arc<Echoes>) -> Self {
        Self { source, filter: Filter::new(echoes), ready: Bytes::new() }
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for Reader<R> {
    fn poll_read(
        self: Pin<&mut Self>,
        task: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        while this.ready.is_empty() {
            let before = buffer.filled().len();
            if Pin::new(&mut this.source).poll_read(task, buffer)?.is_pending() {
                this.ready = ready!(this.filter.poll_quiet(task));
            } else if buffer.filled().len() == before {
                this.ready = this.filter.stream.release().into();
                break;
            } else {
                this.ready = this.filter.pass(Bytes::copy_from_slice(&buffer.filled()[before..]));
                buffer.set_filled(before);
            }
        }
        hand_over(&mut this.ready, buffer);
        Poll::Ready(Ok(()))
    }
}
