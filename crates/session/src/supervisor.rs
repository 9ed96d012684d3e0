//! What the threads of a running session share, and how it is ended early.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::{fmt, io};

use belljar_gateway::Door;
use belljar_policy::config::Config;
use belljar_secrets::Seed;
use belljar_sys::Dirs;
use belljar_workspace::Project;
use rustix::process::Signal;

use crate::Result;
use crate::broker::Broker;
use crate::downloads::Downloads;
use crate::egress::Egress;
use crate::enclosure::{Enclosure, Whom};
use crate::recorder::Recorder;
use crate::registries::Registries;
use crate::sync::spawn_vital;
use crate::trust::Roots;

pub(crate) struct Supervisor {
    /// With no link in any path.
    pub(crate) dirs: Dirs,
    pub(crate) project: Project,
    pub(crate) config: Config,
    pub(crate) egress: Egress,
    /// `None` if the profile allows none.
    pub(crate) registries: Option<Arc<Registries>>,
    pub(crate) roots: Roots,
    pub(crate) downloads: Downloads,
    pub(crate) broker: Broker,
    pub(crate) recorder: Recorder,
    pub(crate) seed: Seed,
    /// The files of which the jar sees a stand-in.
    pub(crate) stand_ins: Vec<PathBuf>,
    /// Whether seccomp reports each exec and connect.
    pub(crate) is_watched: bool,
    pub(crate) door: OnceLock<Door>,
    pub(crate) cut_short: OnceLock<CutShort>,
    /// Dropped last, so that the slow last close of an inotify descriptor falls to the jar.
    pub(crate) jar: Arc<dyn Enclosure>,
}

/// Why belljar ended a session before its command did.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CutShort {
    #[error("the session reached its time limit")]
    TimeLimit,
    /// belljar could no longer watch or record.
    #[error("{0}")]
    Failure(String),
}

impl Supervisor {
    /// Ends every process in the jar. The first reason given is the one reported.
    pub(crate) fn end(&self, reason: CutShort) {
        self.cut_short.get_or_init(|| reason);
        // If the jar cannot be reached, it has ended already.
        self.jar.signal(Signal::KILL, Whom::Everyone).ok();
    }

    pub(crate) fn fail(&self, cause: impl fmt::Display) {
        self.end(CutShort::Failure(cause.to_string()));
    }

    /// Starts a thread without which the session must not go on.
    pub(crate) fn spawn(
        self: &Arc<Self>,
        name: &'static str,
        work: impl FnOnce(&Arc<Self>) -> io::Result<()> + Send + 'static,
    ) -> Result<JoinHandle<()>> {
        spawn_vital(self.clone(), name, work, |supervisor, cause| supervisor.fail(cause))
    }
}
