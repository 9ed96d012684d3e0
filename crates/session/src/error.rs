//! Why a session could not run.

use std::io;
use std::path::PathBuf;

use belljar_jar::JarError;
use belljar_sys::files::FileError;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "a container needs belljar for Linux, and {} is missing\nInstall a release with its \
         install.sh, which brings that file.", .0.display()
    )]
    NoLinuxBinary(std::path::PathBuf),
    #[error(transparent)]
    Jar(#[from] JarError),
    #[error(transparent)]
    Container(#[from] belljar_container::Error),
    #[error("in the container: {0}")]
    Warden(String),
    #[error(
        "install scripts cannot be held to downloads.scripts here, since another program supervises \
         belljar with seccomp\nStart belljar outside it, or let every script run."
    )]
    ScriptsUnwatched,
    #[error(transparent)]
    Config(#[from] belljar_guard::config::LoadError),
    #[error(transparent)]
    Grant(#[from] belljar_guard::grant::GrantError),
    #[error(transparent)]
    Project(#[from] belljar_workspace::Error),
    #[error("cannot carry the agent's state to or from the jar: {0}")]
    Agent(#[from] belljar_agents::SettingsError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{0}\nbelljar runs nothing that it cannot record.")]
    Record(#[from] belljar_record::Error),
    #[error("{cause}\nThe session's last events are not in its record: {lost} lost.")]
    Unrecorded { lost: u64, cause: belljar_record::Error },
    #[error("cannot pass {} into the jar: {reason}", path.display())]
    Mount { path: PathBuf, reason: &'static str },
    #[error(
        "cannot pass {0} into the jar: no such variable is set\n\
         Export it first or, if it is a file, write it as ./{0}"
    )]
    UnsetVariable(String),
    #[error("cannot broker {name}: {reason}")]
    Secret { name: String, reason: String },
    #[error("HOME is /, which the jar cannot replace\nSet HOME to a directory of its own.")]
    HomeIsRoot,
    #[error(
        "cannot publish port {port}: {cause}\nStop whatever uses it on the host, or choose another."
    )]
    Publish { port: u16, cause: io::Error },
    #[error("{0}\nLeave that port out, or start the pages again on another.")]
    UiPort(#[from] belljar_sys::ui_port::Reserved),
    #[error("cannot {step}: {cause}")]
    Step { step: &'static str, cause: io::Error },
}

impl Error {
    /// The status of a `run` that belljar itself could not carry out.
    pub const STATUS: i32 = 125;

    /// As a shell would report it.
    pub fn status(&self) -> i32 {
        match self {
            Self::Jar(JarError::CommandNotFound { .. }) => 127,
            Self::Jar(JarError::CommandNotExecutable { .. }) => 126,
            _ => Self::STATUS,
        }
    }
}

pub(crate) trait During<T> {
    /// Completes "cannot `step`".
    fn during(self, step: &'static str) -> Result<T>;
}

impl<T, E: Into<io::Error>> During<T> for std::result::Result<T, E> {
    fn during(self, step: &'static str) -> Result<T> {
        self.map_err(|cause| Error::Step { step, cause: cause.into() })
    }
}
