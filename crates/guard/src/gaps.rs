//! Remembering what could not be recorded, until the record can say so itself.

use std::ffi::CString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::{env, fs, process};

use belljar_event::{Body, Event, Gap, Timestamp, Witness};
use belljar_record::Store;
use belljar_sys::Dirs;
use belljar_sys::last_words::Note;
use serde::{Deserialize, Serialize};

use crate::hook::Caller;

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

/// Moves the waiting notes into their sessions. Any that still cannot be recorded wait on.
pub(crate) fn record_waiting(dirs: &Dirs, store: &Store) {
    for loss in files(dirs).into_iter().filter_map(take).flatten() {
        let gap = Gap { reason: loss.reason.clone(), lost: Some(1) };
        let event = Event { time: loss.time, witness: Witness::Agent, body: Body::Gap(gap) };
        if loss.caller.session(dirs, store).and_then(|session| session.append(&[event])).is_err() {
            loss.note(dirs).leave();
        }
    }
}

impl Loss {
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

fn take(path: PathBuf) -> Option<Vec<Loss>> {
    let status = fs::symlink_metadata(&path).ok()?;
    if !status.is_file() || status.uid() != rustix::process::geteuid().as_raw() {
        return None;
    }
    let taken = path.with_extension(process::id().to_string());
    fs::rename(&path, &taken).ok()?;
    let bytes = fs::read(&taken).ok()?;
    fs::remove_file(&taken).ok()?;
    let lines = bytes.split(|&byte| byte == b'\n');
    Some(lines.filter_map(|line| serde_json::from_slice(line).ok()).collect())
}
