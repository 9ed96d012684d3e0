//! One run of a command in the jar, with its gateway, decoys and record, and the user's actions
//! on it.

#[macro_use(eprint, eprintln)]
extern crate belljar_sys;

pub mod actions;
mod agent;
mod broker;
mod console;
pub mod control;
mod docker;
mod downloads;
mod egress;
mod enclosure;
mod error;
mod git_text;
mod hooks;
mod image;
#[cfg(target_os = "linux")]
mod installation;
mod inventory;
mod janitor;
mod keeper;
mod layout;
mod notes;
mod ports;
mod prepare;
pub mod prune;
mod recorder;
mod registries;
mod run;
mod running;
#[cfg(target_os = "linux")]
pub mod runs;
mod ssh;
mod stay;
mod supervisor;
mod sync;
mod trust;
#[cfg(target_os = "linux")]
mod warden;
mod witness;
mod workspace;

use std::ffi::OsString;
use std::path::PathBuf;

pub use agent::choose_agent;
use belljar_policy::config::Flags;
use belljar_record::Session;
use belljar_sys::Dirs;
use belljar_sys::dirs::real_path;
pub use console::HOTKEY;
pub use error::{Error, Result};
pub use image::{WARDEN, linux_binary};
#[cfg(target_os = "linux")]
pub use installation::Installation;
pub use inventory::inventory;
pub use layout::{Handling, Holding, Place};
pub use run::run;
pub use supervisor::CutShort;
#[cfg(target_os = "linux")]
pub use warden::inside::serve as serve_as_warden;
pub use workspace::sweep_after_crashes;

pub struct Request {
    pub command: Vec<OsString>,
    pub cwd: PathBuf,
    pub flags: Flags,
}

pub struct Outcome {
    /// Sealed.
    pub session: Session,
    /// As a shell reports it.
    pub status: i32,
    pub cut_short: Option<CutShort>,
}

/// Whoever started the session. Text for them may quote what a jar wrote.
pub trait Person {
    /// Something that they must know, however quiet they asked belljar to be.
    fn warn(&self, text: &str);

    /// How far some slow work has come, or `None` once it is done.
    fn progress(&self, text: Option<&str>);

    /// The session is on record, and the command has yet to start.
    fn began(&self, _session: &Session) {}

    /// The command is about to start on their terminal.
    fn welcome(&self, session: &Session);

    /// `None` if nobody is there to answer.
    fn confirm(&self, question: &str) -> Option<bool>;
}

fn real_dirs(dirs: &Dirs) -> Dirs {
    Dirs {
        home: real_path(&dirs.home),
        config: real_path(&dirs.config),
        state: real_path(&dirs.state),
    }
}
