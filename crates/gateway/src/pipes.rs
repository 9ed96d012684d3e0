//! Moving bytes from one socket to another within the kernel, which only Linux can.

use std::cell::RefCell;
use std::io;
use std::os::fd::OwnedFd;
use std::rc::Rc;

use rustix::pipe::{PipeFlags, SpliceFlags, fcntl_setpipe_size, pipe_with, splice};
use tokio::io::Interest;
use tokio::net::TcpStream;

const PIPE_SIZE: usize = 1024 * 1024;
/// Large pipes count against a budget that all of the user's programs share.
const MAX_PIPES: usize = 4;

/// Lends pipes to the connections that are moving a lot at this moment.
#[derive(Default)]
pub struct Pipes {
    idle: RefCell<Vec<Pipe>>,
    /// Every pipe holds a clone, so this counts them.
    count: Rc<()>,
}

pub struct Pipe {
    output: OwnedFd,
    input: OwnedFd,
    held: usize,
    _count: Rc<()>,
}

impl Pipes {
    pub fn lend(&self) -> Option<Pipe> {
        self.idle.borrow_mut().pop().or_else(|| self.make())
    }

    pub fn give_back(&self, pipe: Pipe) {
        if pipe.held == 0 {
            self.idle.borrow_mut().push(pipe);
        }
    }

    fn make(&self) -> Option<Pipe> {
        if Rc::strong_count(&self.count) > MAX_PIPES {
            return None;
        }
        let (output, input) = pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK).ok()?;
        // A pipe of the usual size is only slower.
        fcntl_setpipe_size(&input, PIPE_SIZE).unwrap_or_default();
        Some(Pipe { output, input, held: 0, _count: self.count.clone() })
    }
}

impl Pipe {
    /// Takes what has arrived, without waiting. Zero is the end of the stream.
    pub fn fill(&mut self, from: &TcpStream) -> io::Result<usize> {
        let fill = || Ok(splice(from, None, &self.input, None, PIPE_SIZE, SpliceFlags::NONBLOCK)?);
        self.held = from.try_io(Interest::READABLE, fill)?;
        Ok(self.held)
    }

    /// As [`crate::stream::write`], for what the pipe holds.
    pub async fn empty(&mut self, to: &TcpStream, count: impl Fn(usize)) -> io::Result<()> {
        while self.held > 0 {
            let send =
                || Ok(splice(&self.output, None, to, None, self.held, SpliceFlags::NONBLOCK)?);
            let length = to.async_io(Interest::WRITABLE, send).await?;
            count(length);
            self.held -= length;
        }
        Ok(())
    }
}
