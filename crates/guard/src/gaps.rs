//! Remembering what could not be recorded, until the record can say so itself.

use std::collections::BTreeMap;
use std::env;
use std::ffi::CString;
use std::fs::{self, File, Metadata};
use std::io::Read;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use belljar_event::{Body, Event, Gap, Timestamp, Witness};
use belljar_record::{SessionId, Store};
use belljar_sys::Dirs;
use belljar_sys::last_words::Note;
use rustix::fs::{Mode, OFlags};
use rustix::process::geteuid;
use serde::{Deserialize, Serialize};

use crate::Caller;

#[derive(Serialize, Deserialize)]
struct Loss {
    time: Timestamp,
    caller: Caller,
    reason: String,
}

/// The note that says that one of this caller's events was lost.
pub(crate) fn note(dirs: &Dirs, caller: &Caller, reason: &str) -> Note {
    Loss { time: Timestamp::now(), caller: caller.clone(), reason: reason.to_owned() }.note(dirs)
}

/// Moves the waiting notes into their sessions, and returns the sessions whose notes wait on.
pub fn record_waiting(dirs: &Dirs, store: &Store) -> Vec<SessionId> {
    files(dirs).iter().filter_map(|path| record_from(path, dirs, store)).flatten().collect()
}

/// A note is struck out in place once it is on record, so neither a kill nor a full disk loses it.
fn record_from(path: &Path, dirs: &Dirs, store: &Store) -> Option<Vec<SessionId>> {
    let wary = OFlags::RDWR | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let mut file = File::from(rustix::fs::open(path, wary, Mode::empty()).ok()?);
    file.try_lock().ok()?;
    let is_own = |it: &Metadata| it.is_file() && it.nlink() == 1 && it.uid() == geteuid().as_raw();
    file.metadata().ok().filter(is_own)?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).ok()?;

    let (mut waiting, mut is_done) = (Vec::new(), true);
    for losses in by_session(&bytes).into_values() {
        let Ok(session) = losses[0].1.caller.session(dirs, store) else {
            is_done = false;
            continue;
        };
        if session.append(&Vec::from_iter(losses.iter().map(|(_, loss)| loss.event()))).is_ok() {
            losses.iter().try_for_each(|(offset, _)| file.write_all_at(b"#", *offset)).ok();
        } else {
            waiting.push(session.id().clone());
        }
    }
    let has_grown = || !file.metadata().is_ok_and(|it| it.len() == bytes.len() as u64);
    if is_done && waiting.is_empty() && !has_grown() {
        fs::remove_file(path).ok();
    }
    Some(waiting)
}

/// Each loss with the offset of its line.
fn by_session(notes: &[u8]) -> BTreeMap<[String; 2], Vec<(u64, Loss)>> {
    let (mut sessions, mut offset) = (BTreeMap::<_, Vec<_>>::new(), 0);
    for line in notes.split_inclusive(|&byte| byte == b'\n') {
        if let Ok(loss) = serde_json::from_slice::<Loss>(line) {
            let key = [loss.caller.agent.clone(), loss.caller.session.clone()];
            sessions.entry(key).or_default().push((offset, loss));
        }
        offset += line.len() as u64;
    }
    sessions
}

impl Loss {
    fn event(&self) -> Event {
        let gap = Gap { reason: self.reason.clone(), lost: Some(1) };
        Event { time: self.time, witness: Witness::Agent, body: Body::Gap(gap) }
    }

    fn note(&self, dirs: &Dirs) -> Note {
        // A line of its own, even after one that a full disk cut short.
        let line = format!("\n{}\n", serde_json::to_string(self).unwrap_or_default()).into_bytes();
        let files = files(dirs).map(|path| CString::new(path.into_os_string().into_vec()));
        Note { files: files.into_iter().flatten().collect(), line }
    }
}

/// The second is for when the state directory itself is the trouble.
fn files(dirs: &Dirs) -> [PathBuf; 2] {
    let key = blake3::hash(dirs.state.as_os_str().as_bytes()).to_hex();
    [dirs.state.join("unrecorded"), env::temp_dir().join(format!("belljar-unrecorded-{key:.16}"))]
}
