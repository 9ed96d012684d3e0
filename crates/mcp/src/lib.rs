//! The MCP relay: it stands between a client and a server, has the guard judge each call, pins the
//! tools' definitions and scans the results. What it does not refuse goes on byte for byte.

mod conversation;
pub mod http;
mod launch;
mod lines;
mod message;
mod outline;
mod pins;
mod places;
mod relay;
mod scribe;
mod server;
pub mod stdio;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::PathBuf;

use belljar_sys::files::FileError;
pub use pins::{Waiting, short};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Record(#[from] belljar_record::Error),
    #[error("cannot start the MCP server {program}: {cause}")]
    Start { program: String, cause: io::Error },
    #[error("cannot {doing}: {cause}")]
    System { doing: String, cause: io::Error },
    #[error("{} is damaged, or from a later belljar; remove it to pin the tools afresh", .0.display())]
    Pins(PathBuf),
    #[error("the server has listed more than {0} tools")]
    TooManyTools(usize),
    #[error("{0}")]
    Refused(String),
}

impl Error {
    /// The status when belljar itself fails, since any other may be the server's.
    pub const STATUS: u8 = 125;

    /// As a shell would give it.
    pub fn status(&self) -> u8 {
        match self {
            Self::Start { cause, .. } if cause.kind() == io::ErrorKind::NotFound => 127,
            Self::Start { .. } => 126,
            _ => Self::STATUS,
        }
    }

    fn during(doing: &str) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::System { doing: doing.to_owned(), cause }
    }
}

/// On standard error, which may be a terminal or closed. The text may quote the server.
fn warn(text: impl Display) {
    let line = text.to_string().replace(char::is_control, " ");
    let _ = io::stderr().write_all(format!("belljar: {line}\n").as_bytes());
}
