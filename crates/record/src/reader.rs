//! Reading a session's events, one at a time.

use belljar_event::Recorded;
use belljar_sys::files::AtPath;
use serde::Deserialize;
use serde_json::Value;

use crate::blobs::{Blob, Blobs, NOT_AVAILABLE, is_contents};
use crate::chain::Line;
use crate::packed::{Reader, read_line};
use crate::{Error, FORMAT, Result, Session};

/// The events that a session had when this was made, oldest first. Reading does not verify them.
pub struct Events {
    session: Session,
    /// `None` once it has failed.
    log: Option<Reader>,
    /// `None` when bodies are not wanted.
    blobs: Option<Blobs>,
    with_contents: bool,
    line: Vec<u8>,
    lines_read: u64,
    after: u64,
}

impl Session {
    /// Streams the events, with their bodies in place.
    pub fn events(&self) -> Result<Events> {
        let _lock = self.lock_shared()?;
        let log = self.log().read()?.ok_or_else(|| Error::Gone(self.id().clone()))?;
        Ok(Events {
            session: self.clone(),
            log: Some(log),
            blobs: Some(Blobs::new(self.blobs().read()?)),
            with_contents: true,
            line: Vec::new(),
            lines_read: 0,
            after: 0,
        })
    }

    /// The events of an open log from the byte `offset` on, without their bodies. Moves `offset`
    /// past them, so that a caller can follow a growing log without reading it again.
    pub fn events_from(&self, offset: &mut u64) -> Result<Events> {
        let _lock = self.lock_shared()?;
        Ok(Events {
            session: self.clone(),
            log: self.log().read_from(offset)?,
            blobs: None,
            with_contents: false,
            line: Vec::new(),
            lines_read: 0,
            after: 0,
        })
    }
}

impl Events {
    /// Reads no blobs. A body then ends in [`NOT_AVAILABLE`].
    pub fn without_bodies(self) -> Self {
        Self { blobs: None, ..self }
    }

    /// Leaves out files' contents and tools' outputs, but not long prompts and commands.
    pub fn without_contents(self) -> Self {
        Self { with_contents: false, ..self }
    }

    /// Passes over the events up to `seq` without parsing them.
    pub fn after(self, seq: u64) -> Self {
        Self { after: seq, ..self }
    }

    /// Like [`Self::after`], while reading.
    pub fn skip_to(&mut self, seq: u64) {
        self.after = seq.saturating_sub(1);
    }

    /// Reads the next wanted line into `self.line`.
    fn advance(&mut self) -> Result<bool> {
        while let Some(log) = &mut self.log {
            match read_line(log, &mut self.line) {
                Ok(true) => self.lines_read += 1,
                ended => {
                    self.log = None;
                    return Ok(ended.at("read", self.session.log().0)?);
                }
            }
            let line = Line::parse(&self.line);
            if let Some(format) = line.as_ref().and_then(Line::format).filter(|&it| it > FORMAT) {
                self.log = None;
                return Err(Error::NewerFormat(format));
            }
            if line.map_or(self.lines_read, |line| line.head.seq) > self.after {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn unreadable(&self, cause: serde_json::Error) -> Error {
        Error::Unreadable { session: self.session.id().clone(), line: self.lines_read, cause }
    }

    fn decode(&mut self) -> Result<Recorded> {
        let blobs = Line::parse(&self.line).map(|line| Blob::all_in(&line)).unwrap_or_default();
        if blobs.is_empty() {
            return serde_json::from_slice(&self.line).map_err(|cause| self.unreadable(cause));
        }
        let mut event: Value =
            serde_json::from_slice(&self.line).map_err(|cause| self.unreadable(cause))?;
        for blob in &blobs {
            if let Some(Value::String(text)) = event.pointer_mut(&blob.field) {
                match self.body(blob)? {
                    Some(body) => *text = body,
                    None => text.push_str(NOT_AVAILABLE),
                }
            }
        }
        Recorded::deserialize(event).map_err(|cause| self.unreadable(cause))
    }

    fn body(&mut self, blob: &Blob) -> Result<Option<String>> {
        let is_wanted = self.with_contents || !is_contents(&blob.field);
        let Some(blobs) = self.blobs.as_mut().filter(|_| is_wanted) else { return Ok(None) };
        if blobs.has_passed(blob) {
            let _lock = self.session.lock_shared()?;
            *blobs = Blobs::new(self.session.blobs().read()?);
        }
        Ok(blobs.read(blob).and_then(|bytes| String::from_utf8(bytes).ok()))
    }
}

impl Iterator for Events {
    type Item = Result<Recorded>;

    fn next(&mut self) -> Option<Self::Item> {
        self.advance().and_then(|more| more.then(|| self.decode()).transpose()).transpose()
    }
}
