//! The two sockets of a terminated connection, with its gate and its byte counts.

use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;

use super::Line;
use crate::stream;

/// The client's socket, starting with the bytes that were already read from it.
pub struct Inside {
    pub line: Rc<Line>,
    pub opening: Bytes,
}

/// A socket to the outside. Whatever is written to it was read from the jar earlier, so asking the
/// gate here accounts for all that the jar did before it wrote those bytes.
pub struct Outside {
    pub line: Rc<Line>,
    pub stream: TcpStream,
    /// A client's streams can each need a socket, so every one counts as a connection.
    pub _place: OwnedSemaphorePermit,
}

/// Takes TLS that ends without notice as ended. Many servers close so, and most clients let them;
/// a response with a length or chunks still shows if it was cut short.
pub struct Lenient<R>(pub R);

/// Moves as much of `bytes` as fits.
pub fn hand_over(bytes: &mut Bytes, buffer: &mut ReadBuf) {
    let length = bytes.len().min(buffer.remaining());
    buffer.put_slice(&bytes[..length]);
    bytes.advance(length);
}

/// The rest of `AsyncWrite`, for a socket that has `poll_write_vectored` and holds nothing back.
macro_rules! unbuffered {
    () => {
        fn poll_write(
            self: Pin<&mut Self>,
            task: &mut Context,
            bytes: &[u8],
        ) -> Poll<io::Result<usize>> {
            self.poll_write_vectored(task, &[IoSlice::new(bytes)])
        }

        fn is_write_vectored(&self) -> bool {
            true
        }

        fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
            Poll::Ready(Ok(()))
        }
    };
}

impl AsyncRead for Inside {
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        if self.opening.is_empty() {
            self.opening = ready!(stream::poll_read(&self.line.connection.client, task))?.into();
            self.line.unsent.update(|bytes| bytes + self.opening.len() as u64);
        }
        hand_over(&mut self.opening, buffer);
        if self.opening.is_empty() {
            self.opening = Bytes::new();
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Inside {
    unbuffered!();

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        task: &mut Context,
        parts: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        let client = &self.line.connection.client;
        loop {
            ready!(client.poll_write_ready(task))?;
            match client.try_write_vectored(parts) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                // A thief need not wait for an answer, and what it wrote is still to be searched.
                Err(_) if self.line.permit.is_none() => {
                    return Poll::Ready(Ok(parts.iter().map(|part| part.len()).sum()));
                }
                written => return Poll::Ready(written),
            }
        }
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        stream::half_close(&self.line.connection.client);
        Poll::Ready(Ok(()))
    }
}

impl AsyncRead for Outside {
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(task, buffer))?;
        let length = (buffer.filled().len() - before) as u64;
        self.line.connection.tally.received.update(|bytes| bytes + length);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Outside {
    unbuffered!();

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        task: &mut Context,
        parts: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        if !self.line.may_send() {
            return Poll::Ready(Err(ErrorKind::ConnectionAborted.into()));
        }
        let length = ready!(Pin::new(&mut self.stream).poll_write_vectored(task, parts))?;
        self.line.connection.tally.sent.update(|bytes| bytes + length as u64);
        self.line.unsent.set(0);
        Poll::Ready(Ok(length))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(task)
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for Lenient<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        match ready!(Pin::new(&mut self.0).poll_read(task, buffer)) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Poll::Ready(Ok(())),
            outcome => Poll::Ready(outcome),
        }
    }
}

impl Drop for Outside {
    fn drop(&mut self) {
        if self.line.is_cut() {
            stream::abort(&self.stream);
        }
    }
}
