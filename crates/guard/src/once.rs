//! Letting one refused call through, one time.
//!
//! A refusal leaves an offer, named by a short code. The user's consent turns it into a pass, named
//! by the call's whole digest, which the same call uses up.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use belljar_event::{Body, Event, Layer, ToolCall, UserAction, Verdict, Witness};
use belljar_policy::Concern;
use belljar_record::{Session, SessionId, Store};
use belljar_sys::Dirs;
use belljar_sys::files::{
    AtPath, FileError, create_private_dir, if_exists, time_apart, write_private,
};
use serde::{Deserialize, Serialize};

use crate::judge::GUARD_ERROR;

/// How long a code, and then a pass, stays good.
const LIFETIME: Duration = Duration::from_hours(1);
const CODE_LENGTH: usize = 8;
const OFFER_SIZE: usize = 160;

/// A refused call that the user can allow.
pub struct Refused {
    pub call: ToolCall,
    session: Session,
    offer: PathBuf,
    pass: PathBuf,
}

#[derive(Debug, thiserror::Error)]
pub enum OnceError {
    #[error(
        "no refused call has the code {0:?}. A code is good for one use and one hour; \
        have the agent try the call again to get a new one"
    )]
    Unknown(String),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Record(#[from] belljar_record::Error),
}

/// Points into the record, so that the call's secrets are stored nowhere else.
#[derive(Serialize, Deserialize)]
struct Offer {
    digest: String,
    session: SessionId,
    seq: u64,
}

impl Refused {
    pub fn find(dirs: &Dirs, code: &str) -> Result<Self, OnceError> {
        let code = code.trim().to_ascii_lowercase();
        let unknown = || OnceError::Unknown(code.clone());
        let offer = directory(dirs).join(&code);
        if code.len() != CODE_LENGTH || hex::decode(&code).is_err() || !is_fresh(&offer) {
            return Err(unknown());
        }
        let bytes = fs::read(&offer).at("read", &offer)?;
        let Offer { digest, session, seq } =
            serde_json::from_slice(&bytes).map_err(|_| unknown())?;
        let session = Store::new(&dirs.state).find(session.as_str())?;
        match session.events()?.after(seq - 1).next().transpose()?.map(|it| it.event.body) {
            Some(Body::ToolCall(call)) => {
                Ok(Self { call, session, offer, pass: directory(dirs).join(digest) })
            }
            _ => Err(unknown()),
        }
    }

    pub fn allow(self) -> Result<(), OnceError> {
        let allowed = UserAction::AllowOnce { call: self.call.call };
        self.session.append(&[Event::now(Witness::User, Body::UserAction(allowed))])?;
        write_private(&self.pass, b"")?;
        if_exists(fs::remove_file(&self.offer)).at("remove", &self.offer)?;
        Ok(())
    }
}

/// Identifies a call by everything that it does and where, but not by its id: a retry has another.
pub(crate) struct Ticket {
    directory: PathBuf,
    digest: String,
}

impl Ticket {
    /// `None` unless the call is stopped by rules that the user may lift.
    pub fn for_call(dirs: &Dirs, call: &ToolCall, jarred: bool) -> Option<Self> {
        let mut stops = call.decision.matches.iter().filter(|it| it.verdict != Verdict::Allow);
        if call.decision.verdict == Verdict::Allow
            || stops.any(|it| {
                // Only an override of the exact version lets malware through.
                let is_malware = Concern::of_rule(&it.rule) == Some(Concern::Malicious);
                it.layer == Layer::System || it.rule == GUARD_ERROR || is_malware
            })
        {
            return None;
        }
        let mut hasher = blake3::Hasher::new();
        serde_json::to_writer(&mut hasher, &(jarred, &call.cwd, &call.actions)).ok()?;
        Some(Self { directory: directory(dirs), digest: hasher.finalize().to_hex().to_string() })
    }

    /// Of several calls at once, only one can remove the pass.
    pub fn redeem(&self) -> bool {
        let pass = self.directory.join(&self.digest);
        is_fresh(&pass) && fs::remove_file(pass).is_ok()
    }

    /// Returns the code.
    pub fn offer(self, session: &SessionId, seq: u64) -> Result<String, FileError> {
        let code = self.digest[..CODE_LENGTH].to_owned();
        let path = self.directory.join(&code);
        let offer = Offer { digest: self.digest, session: session.clone(), seq };
        let text = format!("{:OFFER_SIZE$}", serde_json::to_string(&offer).at("write", &path)?);
        create_private_dir(&self.directory)?;
        // In place, since replacing or truncating a file makes ext4 wait for the disk.
        let file = File::options().write(true).create(true).truncate(false).open(&path);
        file.and_then(|file| file.write_all_at(text.as_bytes(), 0)).at("write", &path)?;
        Ok(code)
    }
}

pub(crate) fn remove_expired(dirs: &Dirs) -> Result<(), FileError> {
    let directory = directory(dirs);
    for entry in if_exists(fs::read_dir(&directory)).at("list", &directory)?.into_iter().flatten() {
        let path = entry.at("list", &directory)?.path();
        if !is_fresh(&path) {
            if_exists(fs::remove_file(&path)).at("remove", &path)?;
        }
    }
    Ok(())
}

fn directory(dirs: &Dirs) -> PathBuf {
    dirs.state.join("once")
}

fn is_fresh(path: &Path) -> bool {
    let written = fs::metadata(path).and_then(|status| status.modified());
    written.is_ok_and(|time| time_apart(time) < LIFETIME)
}
