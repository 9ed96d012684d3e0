//! Answers the connections of a contained session, forwards nothing, and searches what they send.

mod intake;
mod names;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use belljar_event::Refusal;
use http_body_util::BodyExt;
use intake::Intake;
pub use names::search_name;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::Mutex;
use tokio::time::timeout;

use crate::answer::answer;
use crate::connection::Connection;
use crate::inspect::MAX_HEADERS;
use crate::pipeline::Request;
use crate::protocol::{MAX_HEAD, Protocol};
use crate::stop::Stop;
use crate::stream;
use crate::terminate::{self, Stream};

/// A client that is silent for this long has sent all that it will.
const SILENCE: Duration = Duration::from_secs(3);
const READ_SIZE: usize = 16 * 1024;

/// What all of the sinkhole's connections share.
#[derive(Default)]
pub struct Sinkhole {
    /// Bytes that wait to be searched.
    waiting: Cell<usize>,
    /// One search runs at a time, which bounds their memory.
    turn: Mutex<()>,
    trail: RefCell<names::Trail>,
}

/// Where an HTTP/1 request ends.
enum End {
    /// After this many bytes.
    At(u64),
    LastChunk,
}

/// `opening` is what was already read from the client.
pub async fn serve(connection: &Rc<Connection>, mut opening: Vec<u8>) -> Result<(), Stop> {
    while Protocol::of(&opening).is_none() {
        match timeout(SILENCE, stream::read(&connection.client)).await {
            Ok(Ok(chunk)) if !chunk.is_empty() => opening.extend(chunk),
            _ if opening.is_empty() => return Err(Refusal::Contained.into()),
            _ => break,
        }
    }
    terminate::serve(connection, None, opening).await
}

/// Takes whatever is not HTTP/2, once any TLS is off it. No server reads it, since a request that
/// a server would refuse can carry a secret as well as any.
pub async fn hear(connection: &Rc<Connection>, mut stream: Box<dyn Stream>) -> Result<(), Stop> {
    let mut intake = Intake::new(connection);
    let (mut head, mut protocol, mut end) = (Vec::new(), None, None);
    while let Some(chunk) = next(&mut stream, &mut intake).await {
        if end.is_none() && head.len() <= MAX_HEAD {
            head.extend(chunk);
            protocol = Protocol::of(&head);
            if let Some((found, waits)) = request_end(&head) {
                end = Some(found);
                if waits {
                    say(&mut stream, b"HTTP/1.1 100 Continue\r\n\r\n").await;
                }
            }
        }
        let is_whole = match end {
            Some(End::At(length)) => intake.received() >= length,
            Some(End::LastChunk) => intake.ends_with(b"\r\n0\r\n\r\n"),
            None => protocol == Some(Protocol::Ssh),
        };
        if is_whole {
            break;
        }
    }
    drop(head);
    // Before the answer, after which the client may exit and the session end.
    intake.search().await;
    let stop = Stop::from(Refusal::Contained);
    let words = protocol.and_then(|protocol| answer(protocol, &connection.destination, &stop));
    say(&mut stream, &words.ok_or(stop)?).await;
    stream.shutdown().await.unwrap_or_default();
    while next(&mut stream, &mut intake).await.is_some() {}
    intake.search().await;
    Ok(())
}

/// Takes one request of HTTP/2.
pub async fn absorb(connection: &Rc<Connection>, request: Request) {
    let (head, mut body) = request.into_parts();
    let mut intake = Intake::new(connection);
    let mut text = head.uri.to_string().into_bytes();
    for (name, value) in &head.headers {
        text.extend([b"\0", name.as_str().as_bytes(), b"\0", value.as_bytes(), b"\0"].concat());
    }
    let mut has_room = intake.push(&text).await;
    while has_room && let Ok(Some(Ok(frame))) = timeout(SILENCE, body.frame()).await {
        has_room = intake.push(&frame.into_data().unwrap_or_default()).await;
    }
    intake.search().await;
}

/// The client's next bytes, which the intake then has, unless no more will come or be taken.
async fn next(stream: &mut Box<dyn Stream>, intake: &mut Intake) -> Option<Vec<u8>> {
    let mut chunk = Vec::with_capacity(READ_SIZE);
    timeout(SILENCE, stream.read_buf(&mut chunk)).await.ok()?.ok()?;
    (!chunk.is_empty() && intake.push(&chunk).await).then_some(chunk)
}

/// What a client that has left had sent is searched all the same.
async fn say(stream: &mut Box<dyn Stream>, words: &[u8]) {
    if stream.write_all(words).await.is_ok() {
        stream.flush().await.unwrap_or_default();
    }
}

/// Once the head is whole: where the request ends, and whether the client waits for leave to go on.
fn request_end(bytes: &[u8]) -> Option<(End, bool)> {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    let httparse::Status::Complete(head) = request.parse(bytes).ok()? else { return None };
    let header = |name: &str| request.headers.iter().find(|it| it.name.eq_ignore_ascii_case(name));
    let length =
        header("content-length").and_then(|it| str::from_utf8(it.value).ok()?.parse().ok());
    let end = match header("transfer-encoding") {
        Some(_) => End::LastChunk,
        None => End::At(length.unwrap_or(0u64).saturating_add(head as u64)),
    };
    Some((end, header("expect").is_some()))
}
