//! Serves a client that speaks HTTP/1, and carries its WebSocket.

use std::convert::Infallible;
use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use hyper::body::Incoming;
use hyper::server::conn::http1::{Builder, Parts};
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};

use super::sockets::hand_over;
use super::{BUFFER, Line, Stream};
use crate::answer::answer;
use crate::inspect::{Checked, Inspector, MAX_HEADERS};
use crate::pipeline;
use crate::protocol::Protocol;
use crate::stop::Stop;

/// A connection that has left HTTP, and the bytes that were read past its last head.
pub struct Switched {
    pub stream: Box<dyn Stream>,
    pub early: Bytes,
}

/// Ends the client's stream where the inspector refuses it. hyper would repair ambiguous framing,
/// and answer an oversized head without saying why.
struct Inspected {
    line: Rc<Line>,
    stream: Box<dyn Stream>,
    /// `None` once it has refused.
    inspector: Option<Inspector>,
    passed: Bytes,
}

pub async fn serve(line: &Rc<Line>, stream: Box<dyn Stream>, secure: bool) -> Result<(), Stop> {
    let destination = &line.connection.destination;
    let inspector = Some(Inspector::new(destination.clone()));
    let inspected = Inspected { line: line.clone(), stream, inspector, passed: Bytes::new() };
    let service = service_fn(|request: http::Request<Incoming>| {
        let response = pipeline::handle(line.clone(), request.map(pipeline::boxed));
        Box::pin(async { Ok::<_, Infallible>(response.await) })
    });
    let mut server = Builder::new()
        // Only plain clients half-close. One that ends its TLS has given up on the answer.
        .half_close(!secure)
        .preserve_header_case(true)
        .title_case_headers(true)
        .auto_date_header(false)
        .max_headers(MAX_HEADERS)
        .max_buf_size(BUFFER)
        .serve_connection(TokioIo::new(inspected), service);
    let served = poll_fn(|task| server.poll_without_shutdown(task)).await;
    let Parts { io, read_buf, .. } = server.into_parts();
    let Inspected { mut stream, passed, .. } = io.into_inner();

    if let Err(error) = served {
        if error.is_parse() {
            line.fail(&belljar_event::Refusal::Malformed(error.to_string()).into());
        } else if error.is_user() {
            // A response that broke off must not look whole.
            return Err(pipeline::failure(&error));
        }
    } else if let Some(outside) = line.switched.take() {
        let inside = Switched { stream, early: [read_buf, passed].concat().into() };
        return join(inside, outside).await;
    }
    let untold = line.untold.take().map(Stop::from);
    let last_words = untold.and_then(|stop| answer(Protocol::Http, destination, &stop));
    // It fails only if the client has gone.
    if stream.write_all(&last_words.unwrap_or_default()).await.is_ok() {
        stream.shutdown().await.unwrap_or_default();
    }
    Ok(())
}

async fn join(inside: Switched, outside: Switched) -> Result<(), Stop> {
    let [mut inside, mut outside] = [inside, outside].map(|Switched { stream, early }| {
        let (reader, writer) = tokio::io::split(stream);
        tokio::io::join(io::Cursor::new(early).chain(reader), writer)
    });
    // A WebSocket has its own closing handshake, so how its connection ends says nothing.
    drop(tokio::io::copy_bidirectional(&mut inside, &mut outside).await);
    Ok(())
}

impl AsyncRead for Inspected {
    fn poll_read(
        self: Pin<&mut Self>,
        task: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        while this.passed.is_empty()
            && let Some(inspector) = &mut this.inspector
        {
            let before = buffer.filled().len();
            ready!(Pin::new(&mut this.stream).poll_read(task, buffer))?;
            let chunk = buffer.filled()[before..].to_vec();
            buffer.set_filled(before);
            if chunk.is_empty() {
                break;
            }
            let Checked { bytes, refusal } = inspector.check(chunk);
            this.passed = bytes.into();
            if let Some(refusal) = refusal {
                this.line.fail(&refusal.clone().into());
                this.line.untold.set(Some(refusal));
                this.inspector = None;
            }
        }
        hand_over(&mut this.passed, buffer);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Inspected {
    fn poll_write(
        mut self: Pin<&mut Self>,
        task: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(task, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        task: &mut Context,
        parts: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(task, parts)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(task)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(task)
    }
}
