//! What the supervisor's threads share.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use rustix::event::{EventfdFlags, eventfd};

use crate::error::During;

/// A mutex that stays usable after a panic, which ends the session anyway.
#[derive(Debug, Default)]
pub(crate) struct Shared<T>(Mutex<T>);

impl<T> Shared<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Wakes a thread that waits in `poll`.
#[derive(Debug)]
pub(crate) struct Bell(OwnedFd);

impl Bell {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?))
    }

    pub(crate) fn ring(&self) {
        // Fails only if the counter is full, and then it is ringing.
        rustix::io::write(&self.0, &1_u64.to_ne_bytes()).ok();
    }

    pub(crate) fn silence(&self) {
        // Fails only if it is silent.
        rustix::io::read(&self.0, &mut [0; 8]).ok();
    }
}

impl AsFd for Bell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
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
