//! Looks for known malware on disk and in the record.

mod past;
mod rescan;
mod sweep;

use belljar_sys::files::FileError;
pub use past::{Downloaded, downloads};
pub use rescan::Rescan;
pub use sweep::{Found, Hit, Sweep, Unread, config_for, known_roots};

use crate::config::LoadError;

type Result<T, E = ScanError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum ScanError {
    #[error("cannot read the configuration: {0}")]
    Config(LoadError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Intel(#[from] belljar_intel::Error),
    #[error(transparent)]
    Record(#[from] belljar_record::Error),
}
