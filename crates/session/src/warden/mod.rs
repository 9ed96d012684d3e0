//! The half of a session that runs on the jar's kernel: it builds the jar, watches its processes,
//! and minds the decoys.

mod enclosure;
mod gate;
pub(crate) mod inside;
mod packets;
mod processes;
mod tripwires;
mod unwatched;
mod watcher;

use std::collections::HashSet;
use std::ffi::OsString;
use std::fmt;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::{Arc, OnceLock, Weak};
use std::thread::JoinHandle;

use belljar_catalog::agents;
use belljar_event::Body;
use belljar_jar::{Jar, Mount, Sockets, Stage, Watch};
use belljar_sys::dirs::tilde;
use belljar_sys::{seccomp, signals};
use rustix::process::Signal;

use self::packets::Senders;
use self::processes::Processes;
use self::tripwires::Tripwires;
use crate::Result;
use crate::enclosure::{Blueprint, Built, Duties, Guarantees, Intents, Outside};
use crate::error::During;
use crate::installation::Installation;
use crate::layout::OWN_STAGE;
use crate::sync::{Bell, Shared, spawn_vital};

/// A jar that has been begun, and waits for its plan.
pub(crate) struct Site(Jar);

/// Where one thread takes several of these locks, it takes them in this order.
struct Warden {
    duties: Duties,
    is_watched: bool,
    /// The command and where it starts.
    command: (Vec<OsString>, OsString),
    outside: OnceLock<Weak<dyn Outside>>,
    /// What the next step of starting needs.
    unsealed: Shared<Option<(Sockets, Vec<Mount>)>>,
    unserved: Shared<Option<Watch>>,
    terminal: OnceLock<OwnedFd>,
    tripwires: Tripwires,
    processes: Shared<Processes>,
    intents: Intents,
    senders: Senders,
    /// The ports on which the jar has listened.
    listened: Shared<HashSet<u16>>,
    stop: Bell,
    threads: Shared<Vec<JoinHandle<()>>>,
    /// Dropped last, so that the slow last close of an inotify descriptor falls to the jar.
    jar: Jar,
}

impl Site {
    /// Call before starting any thread, and before reading any secret.
    pub(crate) fn begin(user: (u32, u32)) -> Result<Self> {
        let jar = Jar::begin(user)?;
        // A broken lease must be news to handle, not a fatal signal.
        signals::block(&[Signal::IO]).during("block signals")?;
        Ok(Self(jar))
    }

    /// Returns while the jar is still mounting.
    pub(crate) fn build(self, blueprint: Blueprint) -> Result<Built> {
        let (Self(jar), Blueprint { mut plan, staged, watches, masks, duties }) = (self, blueprint);
        let Stage { files, root } = jar.stage()?;
        for (path, content) in staged {
            files.create(&path, &content, 0o600).during("prepare the jar's files")?;
        }
        plan.watched = seccomp::listener_is_free();
        let sockets = jar.build(&plan)?;
        let tripwires = Tripwires::new(watches, &files, root, duties.leases_login)
            .during("watch the decoys")?;
        let no_leases =
            (!tripwires.can_name_openers()).then_some("the kernel gives no file leases");
        let others = vec![("naming of a decoy's opener".into(), no_leases.map(str::to_owned))];
        let agent = duties.agent.as_ref();
        let agent =
            agent.and_then(|(name, path)| Some(Installation::new(agents::find(name)?, path)));
        let (outside, unserved, terminal, intents, senders, listened, threads) = Default::default();
        let warden = Warden {
            is_watched: plan.watched,
            command: (plan.command, plan.cwd),
            unsealed: Shared::new(Some((sockets, masks))),
            processes: Shared::new(Processes::new(jar.pid(), agent)),
            stop: Bell::new().during("create a descriptor")?,
            duties,
            outside,
            unserved,
            terminal,
            tripwires,
            intents,
            senders,
            listened,
            threads,
            jar,
        };
        Ok(Built {
            pid: warden.jar.pid(),
            enclosure: Arc::new(warden),
            own_directory: files.dir(OWN_STAGE.as_ref()).during("prepare the jar's files")?,
            guarantees: Guarantees { watched: plan.watched, others },
        })
    }
}

impl Warden {
    /// `None` once the session is over.
    fn outside(&self) -> Option<Arc<dyn Outside>> {
        self.outside.get()?.upgrade()
    }

    fn record(&self, body: Body) {
        self.outside().inspect(|outside| outside.witnessed(body));
    }

    fn fail(&self, cause: impl fmt::Display) {
        self.outside().inspect(|outside| outside.failed(cause.to_string()));
        // If the jar cannot be reached, it has ended already.
        self.jar.signal_all(Signal::KILL).ok();
    }

    fn spawn(
        self: &Arc<Self>,
        name: &'static str,
        work: impl FnOnce(&Self) -> io::Result<()> + Send + 'static,
    ) -> Result<()> {
        let work = |warden: &Arc<Self>| work(warden);
        let thread = spawn_vital(self.clone(), name, work, |warden, cause| warden.fail(cause))?;
        self.threads.lock().push(thread);
        Ok(())
    }

    fn project(&self) -> &Path {
        &self.duties.places[0]
    }

    fn display(&self, path: &Path) -> String {
        tilde(&self.duties.home, path)
    }
}
