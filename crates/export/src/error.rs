//! Why something could not be sent or fetched.

use std::io;
use std::path::PathBuf;

use belljar_sys::files::FileError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Record(#[from] belljar_record::Error),
    #[error(transparent)]
    Workspace(#[from] belljar_workspace::Error),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Output(io::Error),
    #[error("cannot write JSON: {0}")]
    Encode(serde_json::Error),
    #[error("{} is damaged ({cause}); {remedy}", path.display())]
    Damaged { path: PathBuf, cause: serde_json::Error, remedy: &'static str },
    #[error("{0:?} is not a file's path or an http or https URL")]
    BadUrl(String),
    #[error("BELLJAR_OFFLINE is set, so {0} was not contacted")]
    Offline(String),
    #[error("cannot reach {endpoint}: {cause}")]
    Unreachable { endpoint: String, cause: Box<ureq::Error> },
    #[error("{endpoint} answered {status}: {body}")]
    Refused { endpoint: String, status: u16, body: String },
    #[error("a ref is written in full, as in refs/belljar/anchors, and {0:?} is not")]
    BadRef(String),
    #[error("git {verb} failed: {message}")]
    Git { verb: String, message: String },
    #[error("a jar can write {}, so it is no place for an anchor; choose one outside your projects", .0.display())]
    JarWritable(PathBuf),
    #[error("no anchor is chosen; choose one with `belljar anchor --to FILE|git:REPOSITORY|URL`")]
    NoAnchor,
    #[error("{0} holds no receipts; `belljar anchor` sends one")]
    NoReceipts(String),
    #[error("{target} holds something other than receipts: {cause}")]
    NotReceipts { target: String, cause: serde_json::Error },
}
