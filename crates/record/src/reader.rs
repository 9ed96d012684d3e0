//! Reading a session's events, one at a time.

use std::borrow::Cow;

use belljar_event::{Body, Event, Recorded, Timestamp, Witness};
use belljar_sys::files::AtPath;
use memchr::memmem::Finder;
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
    bytes_decoded: u64,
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
            bytes_decoded: 0,
            after: 0,
        })
    }

    /// Whether `text` stands anywhere in the log, which is far cheaper to learn than its events.
    /// Bodies are not searched.
    pub fn mentions(&self, text: &str) -> Result<bool> {
        let quoted = serde_json::to_vec(text).map_err(Error::Encode)?;
        let (finder, mut events) = (Finder::new(&quoted[1..quoted.len() - 1]), self.events()?);
        while events.advance()? {
            if finder.find(&events.line).is_some() {
                return Ok(true);
            }
        }
        Ok(false)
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
            bytes_decoded: 0,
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

    /// The next events: at most `count`, and no more once they hold `bytes` with their bodies.
    pub fn batch(&mut self, count: usize, bytes: u64) -> Vec<Result<Recorded>> {
        let full = self.bytes_decoded + bytes;
        let next = || (self.bytes_decoded < full).then(|| self.next())?;
        std::iter::from_fn(next).take(count).collect()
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
        self.bytes_decoded += self.line.len() as u64;
        if blobs.is_empty() {
            return parse(&self.line).map_err(|cause| self.unreadable(cause));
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
        let bytes = blobs.read(blob).inspect(|bytes| self.bytes_decoded += bytes.len() as u64);
        Ok(bytes.and_then(|bytes| String::from_utf8(bytes).ok()))
    }
}

/// Serde copies a whole line three times on its way down to a [`Body`], so the kinds that fill
/// long sessions go straight to their own types.
fn parse(line: &[u8]) -> serde_json::Result<Recorded> {
    #[derive(Deserialize)]
    struct Header<'a> {
        seq: u64,
        time: Timestamp,
        witness: Witness,
        #[serde(borrow)]
        kind: Cow<'a, str>,
    }
    let Ok(line) = str::from_utf8(line) else { return serde_json::from_slice(line) };
    let Header { seq, time, witness, kind } = serde_json::from_str(line)?;
    let body = match &*kind {
        "tool_call" => Body::ToolCall(serde_json::from_str(line)?),
        "tool_result" => Body::ToolResult(serde_json::from_str(line)?),
        "exec" => Body::Exec(serde_json::from_str(line)?),
        _ => serde_json::from_str(line)?,
    };
    Ok(Recorded { seq, event: Event { time, witness, body } })
}

impl Iterator for Events {
    type Item = Result<Recorded>;

    fn next(&mut self) -> Option<Self::Item> {
        self.advance().and_then(|more| more.then(|| self.decode()).transpose()).transpose()
    }
}
