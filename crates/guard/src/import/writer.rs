//! Appending imported lines to their sessions, each line once.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::mem;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::mpsc::Receiver;

use belljar_event::{Body, Event, Witness};
use belljar_policy::config::Config;
use belljar_record::{Result, Session, Store};
use belljar_sys::Dirs;
use belljar_sys::files::{self, AtPath};
use belljar_sys::lock::Lock;

use super::elsewhere::Source;
use super::{Content, Imported, Line};

struct Target {
    session: Session,
    /// How many times earlier imports met each line. A file may rightly repeat one.
    known: HashMap<u64, u64>,
    events: Vec<Event>,
    digests: Vec<u8>,
}

pub fn write(dirs: &Dirs, config: &Config, batches: Receiver<Vec<Line>>) -> Result<Imported> {
    files::create_private_dir(&dirs.state)?;
    let _only_import = Lock::creating(&dirs.state.join("import.lock"))?;
    let store = Store::new(&dirs.state);
    let mut imported = Imported::default();
    let mut targets: Vec<Target> = Vec::new();
    let mut positions = HashMap::new();
    for batch in batches {
        let mut touched = Vec::new();
        for Line { source, digest, content } in batch {
            let position = match positions.entry(source.caller.session.clone()) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(new) => {
                    targets.push(Target::open(&store, &source)?);
                    *new.insert(targets.len() - 1)
                }
            };
            let target = &mut targets[position];
            if let Some(times) = target.known.get_mut(&digest).filter(|times| **times > 0) {
                *times -= 1;
                imported.known += 1;
                continue;
            }
            touched.extend(target.events.is_empty().then_some(position));
            target.events.push(match content {
                Content::Payload(time, report) => Event {
                    time,
                    witness: Witness::Agent,
                    body: report.into_body(&store, config, false)?,
                },
                Content::Row(event) => event,
            });
            target.digests.extend(digest.to_le_bytes());
            imported.recorded += 1;
        }
        touched.into_iter().try_for_each(|position| targets[position].flush())?;
    }
    for Target { session, .. } in targets {
        session.seal()?;
        imported.sessions.push(session.id().clone());
    }
    Ok(imported)
}

impl Target {
    fn open(store: &Store, source: &Source) -> Result<Self> {
        let session =
            store.hooked(&source.caller.agent, &source.caller.session, || source.start())?;
        let mut target =
            Self { session, known: HashMap::new(), events: Vec::new(), digests: Vec::new() };
        let digests = files::read(&target.digests_file())?.unwrap_or_default();
        for digest in digests.as_chunks().0 {
            *target.known.entry(u64::from_le_bytes(*digest)).or_default() += 1;
        }
        Ok(target)
    }

    /// Events first: a crash between the two writes may repeat a line, but never loses one. Room for
    /// the digests is taken beforehand, so that a full disk repeats none.
    fn flush(&mut self) -> Result<()> {
        let (events, digests) = (mem::take(&mut self.events), mem::take(&mut self.digests));
        let path = self.digests_file();
        let file = File::options().write(true).create(true).truncate(false).open(&path);
        let file = file.at("write", &path)?;
        let end = file.metadata().at("write", &path)?.len().next_multiple_of(8);
        file.write_all_at(&vec![0; digests.len()], end).at("write", &path)?;
        self.session.append(&events)?;
        file.write_all_at(&digests, end).at("write", &path)?;
        // Sealing costs less while the session is young.
        match events.last().map(|last| &last.body) {
            Some(Body::SessionEnd(_)) => self.session.seal(),
            _ => Ok(()),
        }
    }

    fn digests_file(&self) -> PathBuf {
        self.session.dir().join("imported")
    }
}
