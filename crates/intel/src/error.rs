//! What can go wrong, with the next step.

use std::path::PathBuf;

use belljar_sys::files::FileError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(
        "the threat index is damaged, and so is the data to rebuild it from; \
         run `belljar intel sync`, or import again what `belljar intel status` shows as damaged"
    )]
    Damaged,
    #[error("line {line} of {} is damaged; mend or remove it", path.display())]
    Rulings { path: PathBuf, line: usize },
    #[error("cannot read {name}: {why}")]
    Unreadable { name: String, why: String },
    #[error("{0}")]
    Refused(String),
}
