//! Moving bytes without keeping a buffer for a connection that is idle.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::task::{Context, Poll, ready};

use belljar_sys::net::NO_SIGNAL;
pub use belljar_sys::os::accept;
use rustix::net::Shutdown;
use tokio::io::Interest;
use tokio::net::TcpStream;

/// The most that is read at once, and so the most that a stalled direction holds.
pub const CHUNK: usize = 64 * 1024;

thread_local! {
    static SCRATCH: RefCell<Vec<u8>> = RefCell::new(vec![0; CHUNK]);
}

/// Unlike `TcpStream::readable`, this makes a busy task give way to the others.
pub async fn readable(from: &TcpStream) -> io::Result<()> {
    poll_fn(|task| from.poll_read_ready(task)).await
}

/// The next bytes to arrive, or none at the end of the stream.
pub async fn read(from: &TcpStream) -> io::Result<Vec<u8>> {
    poll_fn(|task| poll_read(from, task)).await
}

pub fn poll_read(from: &TcpStream, task: &mut Context) -> Poll<io::Result<Vec<u8>>> {
    loop {
        ready!(from.poll_read_ready(task))?;
        let mut chunk = None;
        let outcome = from.try_io(Interest::READABLE, || {
            SCRATCH.with_borrow_mut(|scratch| {
                let length = rustix::io::read(from, &mut scratch[..])?;
                chunk = Some(scratch[..length].to_vec());
                // A short read emptied the socket. Saying so spares a call to find that out.
                if (1..CHUNK).contains(&length) {
                    Err(ErrorKind::WouldBlock.into())
                } else {
                    Ok(())
                }
            })
        });
        match (chunk, outcome) {
            (Some(chunk), _) => return Poll::Ready(Ok(chunk)),
            (None, Err(error)) if error.kind() != ErrorKind::WouldBlock => {
                return Poll::Ready(Err(error));
            }
            (None, _) => {}
        }
    }
}

/// Writes all of `bytes`, and reports each part as it goes.
pub async fn write(to: &TcpStream, mut bytes: &[u8], count: impl Fn(usize)) -> io::Result<()> {
    while !bytes.is_empty() {
        let send = || Ok(rustix::net::send(to, bytes, NO_SIGNAL)?);
        let length = to.async_io(Interest::WRITABLE, send).await?;
        count(length);
        bytes = &bytes[length..];
    }
    Ok(())
}

/// Tells the peer that no more will come.
pub fn half_close(stream: &TcpStream) {
    // It fails only if the peer has already gone.
    rustix::net::shutdown(stream, Shutdown::Write).unwrap_or_default();
}

/// Makes the coming close a reset: unsent bytes are dropped, and the peer cannot mistake what it
/// got for the whole.
pub fn abort(stream: &TcpStream) {
    // It cannot fail on an open socket.
    stream.set_zero_linger().unwrap_or_default();
}

/// How many bytes have arrived and are not yet read.
pub fn unread(stream: &TcpStream) -> u64 {
    rustix::io::ioctl_fionread(stream).unwrap_or(0)
}
