//! Scans results and writes the record on a thread of its own, so that no call waits for either.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::mem;
use std::path::Path;
use std::sync::Arc;
use std::thread::{self, Thread};
use std::time::Duration;

use belljar_catalog::injection::instruction_anywhere;
use belljar_event::{
    Body, Event, Gap, Outcome, SessionEnd, SessionStart, Timestamp, ToolResult, Witness,
};
use belljar_guard::config::Config;
use belljar_guard::{Receipt, Recorder, Report, tell_supervisor};
use belljar_record::{Session, SessionId, Store};
use belljar_secrets::{Redaction, Redactor, variable_is_secret};
use belljar_sys::Dirs;
use belljar_sys::sync::Shared;
use serde_json::Value;

use crate::message::each_text;
use crate::{Result, warn};

/// How long the thread rests after a write, so that a burst of calls shares the next one.
const REST: Duration = Duration::from_millis(10);
/// When this many bytes of messages wait, whoever adds one writes them.
const BACKLOG: usize = 4 << 20;

pub enum Entry {
    Report(Report),
    /// What the server said. Without a call, it is recorded only if something is found in it.
    Said(ToolResult, Value),
}

pub struct Scribe {
    desk: Arc<Desk>,
    thread: Thread,
}

struct Desk {
    queue: Shared<(Vec<(Timestamp, Entry)>, usize)>,
    book: Shared<Book>,
}

struct Book {
    dirs: Dirs,
    config: Config,
    /// The session begins with the first thing that is worth recording.
    start: SessionStart,
    session: Option<Session>,
    /// The session is that of the server's jar, whose supervisor ends it.
    is_joined: bool,
    redactor: Redactor,
    /// How many events could not be written, and why.
    lost: Option<(u64, String)>,
}

impl Scribe {
    pub fn new(dirs: &Dirs, config: &Config, start: SessionStart) -> std::io::Result<Self> {
        let mut redactor = Redactor::new([0; 32]);
        learn_variables(&mut redactor);
        let (dirs, config) = (dirs.clone(), config.clone());
        let book =
            Book { dirs, config, start, session: None, is_joined: false, redactor, lost: None };
        let desk = Arc::new(Desk { queue: Shared::default(), book: Shared::new(book) });
        let own = desk.clone();
        let writer = thread::Builder::new().name("scribe".into()).spawn(move || {
            loop {
                thread::park();
                while own.flush(&mut own.book.lock()) {
                    thread::sleep(REST);
                }
            }
        })?;
        Ok(Self { desk, thread: writer.thread().clone() })
    }

    /// Records into the session of the server's jar, so that calls stand beside what they did.
    pub fn join(&self, id: SessionId) -> Result<()> {
        let mut book = self.desk.book.lock();
        let joined = book.store()?.session(id);
        if let Some(own) = book.session.replace(joined) {
            own.append(&[Event::now(Witness::Agent, Body::SessionEnd(SessionEnd::default()))])?;
            own.seal()?;
        }
        book.is_joined = true;
        Ok(())
    }

    /// `size` is that of the message behind the entry.
    pub fn soon(&self, entry: Entry, size: usize) {
        let mut queue = self.desk.queue.lock();
        queue.0.push((Timestamp::now(), entry));
        queue.1 += size;
        let is_behind = queue.1 - size > BACKLOG;
        drop(queue);
        if is_behind {
            self.desk.flush(&mut self.desk.book.lock());
        }
        self.thread.unpark();
    }

    /// Settles and records a report, after all that waits.
    pub fn now(&self, report: Report) -> (Receipt, Option<SessionId>) {
        let mut book = self.desk.book.lock();
        self.desk.flush(&mut book);
        let receipt = match belljar_guard::in_jar() {
            true => tell_supervisor(&book.dirs, report).map(|(_, receipt)| receipt),
            false => book.recorder().map(|it| it.submit(report)).map_err(|it| it.to_string()),
        };
        let receipt = receipt
            .unwrap_or_else(|cause| Receipt { unrecorded: Some(cause), ..Receipt::default() });
        book.account(1, receipt.unrecorded.clone());
        (receipt, book.session.as_ref().map(|session| session.id().clone()))
    }

    /// An end with a reason is recorded even if nothing else was.
    pub fn close(&self, end: SessionEnd) {
        let mut book = self.desk.book.lock();
        self.desk.flush(&mut book);
        if belljar_guard::in_jar() {
            return;
        }
        if book.lost.is_some() && book.recorder().is_ok() {
            book.account(0, None);
        }
        // With no end, a record that cannot count what it lacks does not pass for whole.
        if book.lost.is_some() || book.session.is_none() && end.reason.is_none() {
            return;
        }
        let end = (!book.is_joined).then(|| Event::now(Witness::Agent, Body::SessionEnd(end)));
        let sealed = book.recorder().and_then(|Recorder { session, .. }| {
            end.map(|end| session.append(&[end])).transpose()?;
            Ok(session.seal()?)
        });
        book.account(1, sealed.err().map(|error| error.to_string()));
    }
}

impl Desk {
    /// Says whether anything was waiting.
    fn flush(&self, book: &mut Book) -> bool {
        let (entries, _) = mem::take(&mut *self.queue.lock());
        let had_work = !entries.is_empty();
        let reports = entries.into_iter().filter_map(|(time, entry)| match entry {
            Entry::Report(report) => Some((time, report)),
            Entry::Said(result, said) => Some((time, scanned(result, &said, &book.redactor)?)),
        });
        let reports: Vec<_> = reports.collect();
        if !reports.is_empty() {
            let count = reports.len() as u64;
            let failure = book.write(reports).err();
            book.account(count, failure);
        }
        had_work
    }
}

impl Book {
    fn write(&mut self, reports: Vec<(Timestamp, Report)>) -> Result<(), String> {
        if belljar_guard::in_jar() {
            let tell = |(_, report)| tell_supervisor(&self.dirs, report).map(drop);
            return reports.into_iter().try_for_each(tell);
        }
        let recorder = self.recorder().map_err(|error| error.to_string())?;
        recorder.record_all(reports).map(drop).map_err(|error| error.to_string())
    }

    fn store(&self) -> Result<Store> {
        let store = Store::new(&self.dirs.state);
        store.teach(learn_variables)?;
        Ok(store)
    }

    fn recorder(&mut self) -> Result<Recorder<'_>> {
        let session = match self.session.take() {
            Some(session) => session,
            None => self.store()?.start(self.start.clone())?,
        };
        let session = self.session.insert(session);
        Ok(Recorder { dirs: &self.dirs, config: &self.config, session, jarred: false })
    }

    /// Warns when writing begins to fail, and records the gap once it works again.
    fn account(&mut self, count: u64, failure: Option<String>) {
        match (failure, self.lost.take()) {
            (Some(cause), None) => {
                warn(format_args!("calls are still judged, but not recorded: {cause}"));
                self.lost = Some((count, cause));
            }
            (Some(cause), Some((earlier, _))) => self.lost = Some((earlier + count, cause)),
            (None, Some((lost, cause))) => {
                let reason = format!("MCP messages could not be recorded: {cause}");
                let gap = [Event::now(Witness::Agent, Body::Gap(Gap { reason, lost: Some(lost) }))];
                if self.session.as_ref().is_some_and(|session| session.append(&gap).is_err()) {
                    self.lost = Some((lost, cause));
                }
            }
            (None, None) => {}
        }
        // A relay runs for days, and its session may be erased meanwhile.
        if self.lost.is_some() && self.session.take_if(|it| !it.dir().exists()).is_some() {
            self.is_joined = false;
        }
    }
}

pub fn start(dirs: &Dirs, project: &Path, cwd: &Path, command: &[String]) -> SessionStart {
    let text = |path: &Path| path.to_string_lossy().into_owned();
    SessionStart {
        belljar: env!("CARGO_PKG_VERSION").to_owned(),
        project: text(project),
        cwd: text(cwd),
        home: text(&dirs.home),
        command: command.to_vec(),
        agent: Some(belljar_event::MCP_CLIENT.to_owned()),
        ..SessionStart::default()
    }
}

/// A client gives a server its keys as variables.
fn learn_variables(redactor: &mut Redactor) {
    for (name, value) in std::env::vars_os() {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        if variable_is_secret(&name, &value) {
            redactor.learn(&name, &value);
        }
    }
}

fn scanned(result: ToolResult, said: &Value, redactor: &Redactor) -> Option<Report> {
    let mut output = String::new();
    each_text("text", said, &mut |key, text| match key {
        "type" | "mimeType" | "resultType" | "requestState" | "nextCursor" => {}
        // Images and other files, in base64.
        "data" | "blob" if text.len() > 1024 && !text.contains(' ') => {}
        "text" => output.extend([text, "\n"]),
        _ => output.extend([key, ": ", text, "\n"]),
    });
    output.pop();
    let kinds = |text| Redaction::find_all(text).collect::<BTreeSet<_>>();
    let redacted = redactor.redact(&output);
    let secrets = match redacted {
        Cow::Borrowed(_) => BTreeSet::new(),
        Cow::Owned(_) => &kinds(&redacted) - &kinds(&output),
    };
    let secrets: BTreeSet<_> = secrets.into_iter().map(|it| it.kind.to_owned()).collect();
    // The passage is cut short, and half a secret could no longer be told.
    let injection = instruction_anywhere(&redacted).map(str::to_owned);
    let is_news = result.outcome != Outcome::Unknown || injection.is_some() || !secrets.is_empty();
    let exposed = Vec::from_iter(secrets);
    is_news.then_some(Report::Result(ToolResult { injection, exposed, output, ..result }))
}
