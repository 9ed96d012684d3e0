//! Queues events, so that no jarred process waits for the disk, and writes them in batches.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use belljar_event::{Body, Event, Witness};
use belljar_record::Session;

use crate::sync::{Bell, Shared};

/// Past this, whoever records also writes, which slows the jar to the speed of the disk.
const MAX_QUEUED: usize = 1024;

pub(crate) struct Recorder {
    pub(crate) session: Session,
    queue: Shared<Vec<Event>>,
    /// Taken from the queue and not yet written. Its lock keeps batches in order.
    unwritten: Shared<Vec<Event>>,
    waiting: Bell,
}

impl Recorder {
    pub(crate) fn new(session: Session) -> io::Result<Self> {
        Ok(Self {
            session,
            queue: Shared::default(),
            unwritten: Shared::default(),
            waiting: Bell::new()?,
        })
    }

    pub(crate) fn record(&self, witness: Witness, body: Body) {
        let queued = {
            let mut queue = self.queue.lock();
            queue.push(Event::now(witness, body));
            queue.len()
        };
        // The keeper hears the bell, meets the same failure, and freezes the jar.
        if queued == 1 || queued >= MAX_QUEUED && self.flush().is_err() {
            self.waiting.ring();
        }
    }

    /// Writes all that has been recorded. After a failure it is kept for the next try.
    pub(crate) fn flush(&self) -> belljar_record::Result<()> {
        let mut unwritten = self.unwritten.lock();
        unwritten.append(&mut self.queue.lock());
        if !unwritten.is_empty() {
            self.session.append(&unwritten)?;
            *unwritten = Vec::new();
        }
        Ok(())
    }

    /// The last flush, whose error counts the events that are lost with it.
    pub(crate) fn finish(&self) -> crate::Result<()> {
        let lost = || self.unwritten.lock().len() as u64;
        self.flush().map_err(|cause| crate::Error::Unrecorded { lost: lost(), cause })
    }

    /// Whether the last write failed.
    pub(crate) fn is_failing(&self) -> bool {
        !self.unwritten.lock().is_empty()
    }

    /// Readable when events are waiting.
    pub(crate) fn bell(&self) -> BorrowedFd<'_> {
        self.waiting.as_fd()
    }

    pub(crate) fn silence(&self) {
        self.waiting.silence();
    }
}
