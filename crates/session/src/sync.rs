//! What the supervisor's threads share.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

pub(crate) use belljar_sys::sync::Shared;

use crate::error::During;

/// Wakes a thread that waits in `poll`.
#[derive(Debug)]
pub(crate) struct Bell {
    reader: OwnedFd,
    writer: Option<OwnedFd>,
}

impl Bell {
    pub(crate) fn new() -> io::Result<Self> {
        belljar_sys::os::bell().map(|(reader, writer)| Self { reader, writer })
    }

    pub(crate) fn ring(&self) {
        // Fails only if it is full, and then it is ringing.
        rustix::io::write(self.writer.as_ref().unwrap_or(&self.reader), &1_u64.to_ne_bytes()).ok();
    }

    pub(crate) fn silence(&self) {
        // Fails only if it is silent.
        rustix::io::read(&self.reader, &mut [0; 512]).ok();
    }
}

impl AsFd for Bell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }
}

/// Starts a thread without which the session must not go on.
pub(crate) fn spawn_vital<T: Send + Sync + 'static>(
    owner: Arc<T>,
    name: &'static str,
    work: impl FnOnce(&Arc<T>) -> io::Result<()> + Send + 'static,
    fail: fn(&T, String),
) -> crate::Result<JoinHandle<()>> {
    let guarded = move || match panic::catch_unwind(AssertUnwindSafe(|| work(&owner))) {
        Ok(Ok(())) => {}
        Ok(Err(error)) => fail(&owner, format!("the {name} failed: {error}")),
        Err(_) => fail(&owner, format!("the {name} crashed")),
    };
    thread::Builder::new().name(name.to_owned()).spawn(guarded).during("start a thread")
}
