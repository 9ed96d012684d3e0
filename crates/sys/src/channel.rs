//! Typed messages, with descriptors, between two of belljar's own processes.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::io::FdFlags;
use rustix::net::{
    self, RecvAncillaryBuffer, RecvAncillaryMessage, SendAncillaryBuffer, SendAncillaryMessage,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::net::NO_SIGNAL;
use crate::os::RECEIVE_PRIVATELY;

const CONTROL_SIZE: usize = rustix::cmsg_space!(ScmRights(8));

/// Both ends trust each other: never hand one to a jarred process.
#[derive(Debug)]
pub struct Channel(UnixStream);

impl Channel {
    pub fn pair() -> io::Result<(Self, Self)> {
        UnixStream::pair().map(|(near, far)| (Self(near), Self(far)))
    }

    /// A message's bytes, for a sender that cannot wait for the other end.
    pub fn frame(message: &impl Serialize) -> io::Result<Vec<u8>> {
        let body = postcard::to_stdvec(message).map_err(io::Error::other)?;
        Ok([&body.len().to_ne_bytes(), body.as_slice()].concat())
    }

    pub fn send(&self, message: &impl Serialize, fds: &[BorrowedFd]) -> io::Result<()> {
        let frame = Self::frame(message)?;
        let mut space = [MaybeUninit::uninit(); CONTROL_SIZE];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !fds.is_empty() && !control.push(SendAncillaryMessage::ScmRights(fds)) {
            return Err(io::Error::other("too many descriptors for one message"));
        }
        let sent = rustix::io::retry_on_intr(|| {
            net::sendmsg(&self.0, &[IoSlice::new(&frame)], &mut control, NO_SIGNAL)
        })?;
        (&self.0).write_all(&frame[sent..])
    }

    /// Fails with `UnexpectedEof` once the other end is gone.
    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<(T, Vec<OwnedFd>)> {
        let mut length = [0; size_of::<usize>()];
        let mut space = [MaybeUninit::uninit(); CONTROL_SIZE];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let received = rustix::io::retry_on_intr(|| {
            let buffers = &mut [IoSliceMut::new(&mut length)];
            net::recvmsg(&self.0, buffers, &mut control, RECEIVE_PRIVATELY)
        })?;
        let mut fds = Vec::new();
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(rights) = message {
                fds.extend(rights);
            }
        }
        if RECEIVE_PRIVATELY.is_empty() {
            fds.iter().try_for_each(|fd| rustix::io::fcntl_setfd(fd, FdFlags::CLOEXEC))?;
        }
        (&self.0).read_exact(&mut length[received.bytes..])?;
        // A stray client's bytes may claim any length, so memory is taken only as they arrive.
        let length = usize::from_ne_bytes(length);
        let mut body = Vec::with_capacity(length.min(1 << 20));
        if (&self.0).take(length as u64).read_to_end(&mut body)? < length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok((postcard::from_bytes(&body).map_err(io::Error::other)?, fds))
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl From<UnixStream> for Channel {
    fn from(stream: UnixStream) -> Self {
        Self(stream)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_that_are_no_message_are_an_error_and_no_abort() {
        let (near, far) = Channel::pair().unwrap();
        far.send(&"hello", &[]).unwrap();
        (&far.0).write_all(b"GET / HTTP/1.1").unwrap();
        drop(far);
        assert_eq!(near.receive::<String>().unwrap().0, "hello");
        assert_eq!(near.receive::<String>().unwrap_err().kind(), io::ErrorKind::UnexpectedEof);
    }
}
