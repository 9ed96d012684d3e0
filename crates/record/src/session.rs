//! One session's log: appending to it, signing it and sealing it.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use belljar_event::{Body, Event, Timestamp, Witness};
use belljar_sys::files::{AtPath, if_exists};
use belljar_sys::lock::{Lock, is_held};

use crate::chain::Head;
use crate::encode::Encoded;
use crate::ledger::Kind;
use crate::packed::Packed;
use crate::store::{OPEN, SESSIONS, private};
use crate::tail::Mark;
use crate::{Error, Result, SessionId, Store};

/// An append signs a checkpoint once this many events have waited for this many seconds.
const CHECKPOINT_AFTER: [(u64, u64); 2] = [(32, 10), (4096, 0)];
/// How many seconds the kernel may keep new data from the disk in any case.
const WRITEBACK: i64 = 30;

/// A handle on a session. It holds no state of the log, so any number of threads and processes
/// may use the session at once.
#[derive(Clone)]
pub struct Session {
    store: Store,
    id: SessionId,
    /// The supervisor's lock on the mark, by which others know that it is alive.
    supervision: Option<Arc<File>>,
}

/// An open session's files, whose lock the caller holds.
struct Writer<'a> {
    session: &'a Session,
    log: File,
    mark_file: File,
    mark: Mark,
}

impl Session {
    pub(crate) fn new(store: &Store, id: SessionId) -> Self {
        Self { store: store.clone(), id, supervision: None }
    }

    pub fn id(&self) -> &SessionId {
        &self.id
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The session's private directory. Whatever else is kept there is erased with the session.
    pub fn dir(&self) -> PathBuf {
        self.store.path(SESSIONS).join(self.id.as_str())
    }

    /// Redacts the events and adds them to the log, together and in order. Once this returns, with
    /// the last one's `seq`, they survive the death of any process. If it fails, none was added.
    ///
    /// A sealed session opens again, unless the events are the user's: then it is sealed anew.
    pub fn append(&self, events: &[Event]) -> Result<u64> {
        let encoded = self.store.encode(events)?;
        let by_user = events.iter().all(|event| event.witness == Witness::User);
        let has = |is_it: fn(&Body) -> bool| events.iter().any(|event| is_it(&event.body));
        let _lock = self.lock()?;
        let (mut writer, was_sealed) = match self.writer()? {
            Some(writer) => (writer, false),
            None => (self.resume()?, true),
        };
        writer.mark.supervised &= !has(|it| matches!(it, Body::SessionEnd(_)));
        writer.write(encoded)?;
        let seq = writer.mark.head.seq;
        let is_urgent = by_user || has(|it| matches!(it, Body::Contained(_)));
        // The events are in the log, and an error would have the caller add them again. The next
        // checkpoint or seal makes up for a failure here, or reports it.
        let _ = writer.save_mark().and_then(|()| match (was_sealed, by_user) {
            (true, true) => writer.seal(Kind::Seal),
            (true, false) => self.store.set_latest(&self.id),
            _ if is_urgent || writer.is_checkpoint_due() => writer.enter(Kind::Checkpoint),
            _ => Ok(()),
        });
        Ok(seq)
    }

    /// Signs what has been appended since the last signature. Appends do this now and then.
    pub fn checkpoint(&self) -> Result<()> {
        let _lock = self.lock()?;
        match self.writer()? {
            Some(mut writer) if writer.mark.head.seq > writer.mark.entered.0 => {
                writer.enter(Kind::Checkpoint)
            }
            _ => Ok(()),
        }
    }

    /// Signs the head and compresses the log. A session that is sealed already, or that another
    /// process still supervises, is left as it is.
    pub fn seal(&self) -> Result<()> {
        let _lock = self.lock()?;
        let Some(writer) = self.writer()? else { return Ok(()) };
        if self.supervision.is_some() {
            return writer.seal(Kind::Seal);
        }
        if is_held(&writer.mark_file).at("lock", self.mark_path())? {
            return Ok(());
        }
        let kind = if writer.mark.supervised { Kind::Crash } else { Kind::Seal };
        writer.seal(kind)
    }

    /// Writes the first event into the session's new directory, and then tells the ledger.
    pub(crate) fn begin(&mut self, first: Vec<Encoded>, supervised: bool) -> Result<()> {
        let _lock = self.lock()?;
        let path = self.mark_path();
        let mark_file = private().create_new(true).open(&path).at("create", &path)?;
        if supervised {
            // No explicit unlock: a forked child that drops its copy must not end the supervision.
            mark_file.lock().at("lock", &path)?;
            self.supervision = Some(Arc::new(mark_file.try_clone().at("lock", &path)?));
        }
        let mark = Mark { supervised, ..Mark::new(self.origin()) };
        let mut writer =
            Writer { session: self, log: self.log().unpack_or_create()?, mark_file, mark };
        writer.write(first)?;
        writer.save_mark()?;
        writer.enter(Kind::Start)
    }

    pub(crate) fn origin(&self) -> Head {
        Head::origin(self.id.as_str())
    }

    pub(crate) fn log(&self) -> Packed {
        Packed(self.dir().join("events.jsonl"))
    }

    pub(crate) fn blobs(&self) -> Packed {
        Packed(self.dir().join("blobs"))
    }

    /// Exists only while the session is open.
    pub(crate) fn mark_path(&self) -> PathBuf {
        self.store.path(OPEN).join(self.id.as_str())
    }

    /// The lock is on the directory, which outlasts each form of the log.
    pub(crate) fn lock(&self) -> Result<Lock> {
        Ok(Lock::exclusive(self.open_dir()?).at("lock", self.dir())?)
    }

    pub(crate) fn lock_shared(&self) -> Result<Lock> {
        Ok(Lock::shared(self.open_dir()?).at("lock", self.dir())?)
    }

    fn open_dir(&self) -> Result<File> {
        let dir = self.dir();
        if_exists(File::open(&dir)).at("open", &dir)?.ok_or_else(|| Error::Gone(self.id.clone()))
    }

    /// `None` if the session is sealed.
    fn writer(&self) -> Result<Option<Writer<'_>>> {
        let path = self.mark_path();
        let Some(mark_file) = if_exists(private().open(&path)).at("write", &path)? else {
            return Ok(None);
        };
        let mark = Mark::read(&mark_file).at("read", &path)?;
        let mut mark = mark.unwrap_or_else(|| Mark { sealed: true, ..Mark::new(self.origin()) });
        let log = self.log().unpack_or_create()?;
        mark.catch_up(&log).at("write", self.log().0)?;
        Ok(Some(Writer { session: self, log, mark_file, mark }))
    }

    fn resume(&self) -> Result<Writer<'_>> {
        let log = self.log().unpack()?.ok_or_else(|| Error::Gone(self.id.clone()))?;
        // From the signed head and not the last line, lest a forged ending be signed as well.
        let head = self.store.ledger()?.last_head(&self.id).unwrap_or(self.origin());
        let bytes = log.metadata().at("read", self.log().0)?.len();
        let path = self.mark_path();
        let mark_file = private().create(true).open(&path).at("create", &path)?;
        let mark = Mark { bytes, sealed: true, ..Mark::new(head) };
        Ok(Writer { session: self, log, mark_file, mark })
    }
}

impl Writer<'_> {
    fn write(&mut self, mut events: Vec<Encoded>) -> Result<()> {
        if std::mem::take(&mut self.mark.sealed) {
            self.enter(Kind::Resume)?;
        }
        let blobs = self.write_blobs(&mut events)?;
        let mut lines = Vec::with_capacity(events.iter().map(|it| it.fields.len() + 256).sum());
        let mut head = self.mark.head;
        for event in &events {
            event.write_line(&mut head, &mut lines)?;
        }
        if let Err(error) = self.mark.append(&self.log, &lines) {
            let undone = blobs.map_or(Ok(()), |(file, start)| file.set_len(start));
            return Ok(undone.and(Err(error)).at("write", self.session.log().0)?);
        }
        self.mark.head = head;
        Ok(())
    }

    /// Before the events, so that no crash leaves an event without its blobs. Returns their file,
    /// and where it ended before.
    fn write_blobs(&self, events: &mut [Encoded]) -> Result<Option<(File, u64)>> {
        if events.iter().all(|event| event.blobs.is_empty()) {
            return Ok(None);
        }
        let path = self.session.blobs();
        let file = path.unpack_or_create()?;
        let start = file.metadata().at("write", &path.0)?.len();
        let mut bodies = Vec::new();
        for event in events {
            event.blobs.iter_mut().for_each(|blob| blob.at += start + bodies.len() as u64);
            bodies.append(&mut event.bodies);
        }
        if let Err(error) = file.write_all_at(&bodies, start) {
            file.set_len(start).and(Err(error)).at("write", &path.0)?
        }
        Ok(Some((file, start)))
    }

    fn save_mark(&self) -> Result<()> {
        Ok(self.mark.write(&self.mark_file).at("write", self.session.mark_path())?)
    }

    fn is_checkpoint_due(&self) -> bool {
        let (seq, time) = self.mark.entered;
        let waiting = self.mark.head.seq.saturating_sub(seq);
        let waited = Timestamp::now().as_second().abs_diff(time);
        CHECKPOINT_AFTER.iter().any(|&(events, seconds)| waiting >= events && waited >= seconds)
    }

    fn enter(&mut self, kind: Kind) -> Result<()> {
        self.session.store.enter(kind, &self.session.id, self.mark.head)?;
        self.mark.entered = (self.mark.head.seq, Timestamp::now().as_second());
        self.save_mark()
    }

    fn seal(mut self, kind: Kind) -> Result<()> {
        let session = self.session;
        self.mark.sealed = true;
        self.save_mark()?;
        session.store.enter(kind, &session.id, self.mark.head)?;
        fs::remove_file(session.mark_path()).at("remove", session.mark_path())?;
        session.store.make_receipt_due()?;
        let age = |started: Timestamp| Timestamp::now().as_second() - started.as_second();
        let durable = !session.id.started().is_some_and(|it| (0..WRITEBACK).contains(&age(it)));
        session.log().pack(durable)?;
        Ok(session.blobs().pack(durable)?)
    }
}
