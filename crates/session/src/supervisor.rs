//! What the threads of a running session share, and how it is ended early.

use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::{fmt, io};

use belljar_gateway::Cutter;
use belljar_jar::Jar;
use belljar_policy::config::Config;
use belljar_sys::Dirs;
use belljar_workspace::Project;
use rustix::process::Signal;

use crate::Result;
use crate::broker::Broker;
use crate::downloads::Downloads;
use crate::egress::Egress;
use crate::error::During;
use crate::processes::Processes;
use crate::recorder::Recorder;
use crate::registries::Registries;
use crate::sync::Shared;
use crate::tripwires::Tripwires;
use crate::trust::Roots;

/// Where one thread takes several of these locks, it takes them in this order.
pub(crate) struct Supervisor {
    /// With no link in any path.
    pub(crate) dirs: Dirs,
    pub(crate) project: Project,
    pub(crate) config: Config,
    pub(crate) tripwires: Tripwires,
    pub(crate) processes: Shared<Processes>,
    pub(crate) egress: Egress,
    /// `None` if the profile allows none.
    pub(crate) registries: Option<Arc<Registries>>,
    pub(crate) roots: Roots,
    pub(crate) downloads: Downloads,
    pub(crate) broker: Broker,
    pub(crate) recorder: Recorder,
    /// The host's Unix sockets that the jar may connect to, by their paths in the jar.
    pub(crate) sockets: Vec<PathBuf>,
    pub(crate) cutter: OnceLock<Cutter>,
    pub(crate) cut_short: OnceLock<CutShort>,
    /// Dropped last, so that the slow last close of an inotify descriptor falls to the jar.
    pub(crate) jar: Jar,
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
        self.jar.signal_all(Signal::KILL).ok();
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
        let supervisor = self.clone();
        let guarded = move || match panic::catch_unwind(AssertUnwindSafe(|| work(&supervisor))) {
            Ok(Ok(())) => {}
            Ok(Err(error)) => supervisor.fail(format_args!("the {name} failed: {error}")),
            Err(_) => supervisor.fail(format_args!("the {name} crashed")),
        };
        thread::Builder::new().name(name.to_owned()).spawn(guarded).during("start a thread")
    }
}
