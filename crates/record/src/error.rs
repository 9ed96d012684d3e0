//! Why the record could not be read or written.

use std::path::PathBuf;

use belljar_sys::files::FileError;

use crate::SessionId;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(
        "nothing has been recorded yet; try `belljar demo`, `belljar run` or `belljar install`"
    )]
    NoSessions,
    #[error("no session matches {0:?}; `belljar sessions` lists them")]
    NoSuchSession(String),
    #[error("{text:?} matches {count} sessions, such as {first} and {second}; give more of the id")]
    Ambiguous { text: String, count: usize, first: SessionId, second: SessionId },
    #[error("the log of session {0} is gone; `belljar verify {0}` tells whether it was erased")]
    Gone(SessionId),
    #[error(
        "cannot read line {line} of session {session}: {cause}; \
         `belljar verify {session}` tells whether it is damaged or from a newer belljar"
    )]
    Unreadable { session: SessionId, line: u64, cause: serde_json::Error },
    #[error("the record is in format {0}, which needs a newer belljar")]
    NewerFormat(u64),
    #[error("{} does not hold a key; restore it from a backup", .0.display())]
    DamagedKey(PathBuf),
    #[error("session {0} is still running; try again when it has ended")]
    Running(SessionId),
    #[error("{} is not a bundle from `belljar report --forensic`: it has no readable manifest", .0.display())]
    NotABundle(PathBuf),
    #[error("cannot use the search index: {0}")]
    Index(rusqlite::Error),
    #[error("the search index does not match the record; run `belljar search --rebuild`")]
    StaleIndex,
    #[error("cannot get random bytes from the kernel: {0}")]
    Random(getrandom::Error),
    #[error("cannot write JSON: {0}")]
    Encode(serde_json::Error),
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Index(error)
    }
}
