//! A stream of server-sent events, each passed on as soon as it is whole.

use std::convert::Infallible;
use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use belljar_sys::files::without_bom;
use hyper::body::{Body, Bytes, Frame, Incoming};

use crate::conversation::{Conversation, Passage};
use crate::message::{self, Fault, LIMIT};
use crate::outline::Outline;
use crate::warn;

pub struct Events {
    conversation: Conversation,
    /// `None` once it has ended.
    source: Option<Incoming>,
    splitter: Splitter,
}

impl Events {
    pub fn new(conversation: Conversation, source: Incoming) -> Self {
        Self { conversation, source: Some(source), splitter: Splitter::default() }
    }

    fn pass(&mut self, chunk: &[u8]) -> Vec<u8> {
        let mut out = Vec::new();
        for Piece { bytes, data, rest } in self.splitter.split(chunk) {
            let passage = match message::parse(&data) {
                _ if data.trim_ascii().is_empty() => Passage::Forward,
                Ok(message) => self.conversation.server_sent(message, &data),
                Err(fault) => match Outline::of(&data) {
                    outline if outline.is_message() => {
                        Passage::Answer(self.conversation.server_fault(&fault, &outline))
                    }
                    // Such as a keep-alive, which no client could take for a message.
                    _ if !data.contains(&b'{') => Passage::Forward,
                    _ => Passage::Answer(Vec::new()),
                },
            };
            match passage {
                Passage::Forward => out.extend(bytes),
                Passage::Answer(instead) => {
                    out.extend([rest, events(&instead), b"\n".into()].concat())
                }
            }
        }
        if self.splitter.event.bytes.len() + self.splitter.line.len() > LIMIT {
            let cause = Fault::too_large().cause;
            out.extend(self.end(&format!("sent a message that was not passed on: {cause}")));
        }
        out
    }

    /// `what` is said of the server.
    fn end(&mut self, what: &str) -> Vec<u8> {
        self.source = None;
        let why = format!("the MCP server {} {what}", self.conversation.server());
        let answers = self.conversation.abandon(&why);
        if !answers.is_empty() {
            warn(why);
        }
        events(&answers)
    }
}

impl Body for Events {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        while let Some(source) = &mut self.source {
            let out = match ready!(Pin::new(source).poll_frame(context)) {
                Some(Ok(frame)) => self.pass(&frame.into_data().unwrap_or_default()),
                // The server may close a stream that has ids, and the client then resumes it.
                None if self.splitter.has_ids => break,
                None => self.end("ended its stream without an answer"),
                Some(Err(_)) => self.end("broke off its answer"),
            };
            if !out.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(out.into()))));
            }
        }
        Poll::Ready(None)
    }
}

fn events(messages: &[String]) -> Vec<u8> {
    let event = |message: &String| format!("data: {}\n\n", message.replace('\n', " "));
    messages.iter().map(event).collect::<String>().into()
}

/// An event, or a line between events.
#[derive(Default)]
struct Piece {
    bytes: Vec<u8>,
    data: Vec<u8>,
    /// Its lines that are not data, such as its id.
    rest: Vec<u8>,
}

#[derive(Default)]
struct Splitter {
    event: Piece,
    line: Vec<u8>,
    /// The last line ended in a carriage return, to which a line feed may belong.
    after_return: bool,
    has_ids: bool,
}

impl Splitter {
    fn split(&mut self, mut chunk: &[u8]) -> Vec<Piece> {
        let mut pieces = Vec::new();
        while let Some(end) = memchr::memchr2(b'\r', b'\n', chunk) {
            self.line.extend(&chunk[..=end]);
            chunk = &chunk[end + 1..];
            let line = mem::take(&mut self.line);
            let is_remainder = self.after_return && line == b"\n";
            self.after_return = line.ends_with(b"\r");
            self.event.bytes.extend(&line);
            let text = without_bom(&line[..line.len() - 1]);
            let is_outside = self.event.bytes.len() == line.len();
            if line.len() == 1 && !is_remainder || is_outside && matches!(line[0], b':' | b'\n') {
                pieces.push(mem::take(&mut self.event));
            } else if let Some(data) = text.strip_prefix(b"data:") {
                self.event.data.extend([data, b"\n"].concat());
            } else if !is_remainder {
                self.has_ids |= text.starts_with(b"id:");
                self.event.rest.extend([text, b"\n"].concat());
            }
        }
        self.line.extend(chunk);
        pieces
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_the_same_wherever_the_stream_is_cut() {
        let stream = b": hi\r\nid: 1\r\ndata: [1,\r\ndata: 2]\r\n\r\ndata:3\r\rdata: 4\n\n";
        for size in 1..=stream.len() {
            let mut splitter = Splitter::default();
            let pieces: Vec<_> = stream.chunks(size).flat_map(|it| splitter.split(it)).collect();
            let data = pieces.iter().map(|it| it.data.trim_ascii()).filter(|it| !it.is_empty());
            assert_eq!(Vec::from_iter(data), [&b"[1,\n 2]"[..], b"3", b"4"]);
            assert_eq!(Vec::from_iter(pieces.into_iter().flat_map(|it| it.bytes)), stream);
        }
    }
}
