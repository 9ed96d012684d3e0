//! Sending each event once, in batches.

use std::path::{self, PathBuf};
use std::{fmt, mem};

use belljar_event::{Body, Recorded, SessionStart};
use belljar_findings::Analysis;
use belljar_record::{Session, SessionId, Store};
use belljar_sys::files::AtPath;
use serde_json::Value;

use crate::sink::{Print, Sink};
use crate::{Endpoint, Error, Header, Result, ocsf, otlp};

/// Well below what collectors accept by default.
const BATCH_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Ocsf,
    Otlp,
}

#[derive(Clone, Debug)]
pub enum Destination {
    Stdout,
    File(PathBuf),
    Web(Endpoint),
}

#[derive(Clone, Debug)]
pub struct Export {
    /// `None` for all of them.
    pub session: Option<SessionId>,
    pub format: Format,
    pub to: Destination,
    /// What the events call this machine. By default its host name.
    pub device: Option<String>,
    /// Also send what this destination has had before.
    pub again: bool,
}

#[derive(Debug, Default)]
pub struct Exported {
    pub events: u64,
    pub findings: u64,
    /// Why some events could not be read. The others were sent.
    pub unreadable: Vec<belljar_record::Error>,
}

/// Where an event or a finding comes from.
pub(crate) struct Source<'a> {
    pub device: &'a str,
    pub session: &'a SessionId,
    pub start: &'a SessionStart,
}

pub(crate) struct Item<'a> {
    pub source: &'a Source<'a>,
    pub recorded: &'a Recorded,
    /// The event's own fields, as `events --json` has them.
    pub fields: Value,
}

struct Run<'a> {
    format: Format,
    device: &'a str,
    sink: Sink<'a>,
    batch: Vec<u8>,
    exported: Exported,
}

impl Export {
    /// `print` is given the lines that are meant for standard output.
    pub fn run(&self, store: &Store, print: Print) -> Result<Exported> {
        let host = || rustix::system::uname().nodename().to_string_lossy().into_owned();
        let device = &self.device.clone().unwrap_or_else(host);
        let sink = Sink::open(store, self, print)?;
        let mut run = Run {
            format: self.format,
            device,
            sink,
            batch: Vec::new(),
            exported: Exported::default(),
        };
        for (session, length) in store.lengths()? {
            if self.session.as_ref().is_none_or(|wanted| wanted == session.id()) {
                match run.session(&session, length) {
                    Err(Error::Record(error)) => run.exported.unreadable.push(error),
                    sent => sent?,
                }
            }
        }
        run.flush()?;
        run.sink.finish().map(|()| run.exported)
    }
}

impl Run<'_> {
    /// Findings go first, so that a session whose last event was sent has nothing left.
    fn session(&mut self, session: &Session, length: u64) -> Result<()> {
        let id = session.id();
        let sent = self.sink.sent(id).seq;
        if sent >= length {
            return Ok(());
        }
        let mut analysis = Analysis::default();
        session.events()?.flatten().for_each(|recorded| analysis.observe(&recorded));
        let report = analysis.finish();
        let source = &Source { device: self.device, session: id, start: &report.start };
        for finding in &report.findings {
            if self.sink.sent(id).findings.insert(finding.id.clone(), finding.severity)
                != Some(finding.severity)
            {
                self.exported.findings += 1;
                self.add(match self.format {
                    Format::Ocsf => ocsf::finding(source, finding),
                    Format::Otlp => otlp::finding(source, finding),
                })?;
            }
        }
        for recorded in session.events()?.without_contents().after(sent) {
            let recorded = match recorded {
                Ok(recorded) if recorded.seq > length => break,
                Ok(recorded) => recorded,
                Err(error) => {
                    self.exported.unreadable.push(error);
                    continue;
                }
            };
            let fields = serde_json::to_value(&recorded.event.body).map_err(Error::Encode)?;
            let item = Item { source, recorded: &recorded, fields };
            self.sink.sent(id).seq = recorded.seq;
            self.exported.events += 1;
            self.add(match self.format {
                Format::Ocsf => ocsf::event(item),
                Format::Otlp => otlp::event(&item),
            })?;
        }
        Ok(())
    }

    fn add(&mut self, record: Value) -> Result<()> {
        serde_json::to_writer(&mut self.batch, &record).map_err(Error::Encode)?;
        self.batch.push(if self.format == Format::Otlp { b',' } else { b'\n' });
        if self.batch.len() < BATCH_BYTES { Ok(()) } else { self.flush() }
    }

    fn flush(&mut self) -> Result<()> {
        let batch = mem::take(&mut self.batch);
        match (batch.split_last(), self.format) {
            (None, _) => Ok(()),
            (_, Format::Ocsf) => self.sink.send("application/x-ndjson", &batch),
            (Some((_comma, records)), Format::Otlp) => {
                self.sink.send("application/json", &otlp::request(records, self.device))
            }
        }
    }
}

impl Source<'_> {
    /// The same wherever and however often an event or a finding is sent.
    pub fn uid(&self, within: impl fmt::Display) -> String {
        format!("{}:{within}", self.session)
    }
}

impl Item<'_> {
    pub fn kind(&self) -> &str {
        self.fields["kind"].as_str().unwrap_or_default()
    }

    /// Whether belljar stopped what was attempted, or the session.
    pub fn is_refusal(&self) -> bool {
        self.fields["verdict"] == "deny"
            || matches!(
                self.recorded.event.body,
                Body::Contained(_) | Body::Datagram(_) | Body::Sinkhole(_) | Body::Exfiltration(_)
            )
    }
}

impl Destination {
    /// `-`, a path or a URL.
    pub fn parse(text: &str, headers: Vec<Header>, format: Format) -> Result<Self> {
        Ok(match Endpoint::parse(text, headers)? {
            Some(endpoint) if format == Format::Otlp => Self::Web(endpoint.or_path("v1/logs")),
            Some(endpoint) => Self::Web(endpoint),
            None if text == "-" => Self::Stdout,
            None => Self::File(path::absolute(text).at("find", text)?),
        })
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stdout => f.write_str("standard output"),
            Self::File(path) => path.display().fmt(f),
            Self::Web(endpoint) => endpoint.fmt(f),
        }
    }
}
