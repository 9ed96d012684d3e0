//! A process that does nothing unless the supervisor is killed, and then cleans up after it.

use std::ffi::OsString;
use std::os::fd::AsFd;
use std::path::Path;

use belljar_jar::terminal::UserTerminal;
use belljar_record::{Session, Store};
use belljar_sys::channel::Channel;
use belljar_sys::os::{self, Forked};
use belljar_sys::{Dirs, poll, signals};
use belljar_workspace::Project;
use rustix::process::Signal;

use crate::error::During;
use crate::workspace::Unfinished;
use crate::{Result, console, control, ports};

pub(crate) struct Janitor {
    /// Dropped first, so that it is killed before it can see the channel close.
    process: Forked,
    channel: Channel,
}

impl Janitor {
    pub(crate) fn hire(dirs: &Dirs, terminal: Option<&UserTerminal>) -> Result<Self> {
        let (channel, far) = Channel::pair().during("create a socket")?;
        let body = || {
            let outcome = wait_and_clean(dirs, &far, terminal);
            outcome.inspect_err(|error| eprintln!("belljar: {error}")).map_or(1, |()| 0)
        };
        let process = os::fork(&[far.as_fd()], body).during("start a process")?;
        Ok(Self { process, channel })
    }

    /// The jar is gone when the process `jar` ends.
    pub(crate) fn brief(&self, session: &Session, root: &Path, jar: u32) -> Result<()> {
        self.channel
            .send(&(session.id().as_str(), root.as_os_str(), jar), &[])
            .during("brief the janitor")
    }

    /// The supervisor has cleaned up itself.
    pub(crate) fn dismiss(&self) {
        self.process.kill();
    }

    pub(crate) fn reap(self) -> Result<()> {
        self.process.kill_and_reap().during("end the janitor")
    }
}

fn wait_and_clean(
    dirs: &Dirs,
    supervisor: &Channel,
    terminal: Option<&UserTerminal>,
) -> Result<()> {
    // In a session of its own it outlives a kill of the whole job, and a closed terminal.
    rustix::process::setsid().during("start a session")?;
    signals::block(&[Signal::TERM]).during("block signals")?;
    let Ok(((session, root, jar), _)) = supervisor.receive::<(String, OsString, u32)>() else {
        return Ok(());
    };
    // This fails if it has ended already.
    let jar_gone = belljar_sys::child::exit_of(jar);
    poll::readable([supervisor.as_fd()], None).during("wait for the supervisor")?;
    let unfinished = Unfinished::take_over(root.as_ref(), &session, dirs);
    // The terminal may be gone, which is no reason to leave the project as it is.
    terminal.map(console::rescue);
    if let Ok(jar_gone) = jar_gone {
        poll::readable([jar_gone.as_fd()], None).during("wait for the jar")?;
    }
    let session = Store::new(&dirs.state).find(&session)?;
    let unfinished = unfinished?;
    let events =
        unfinished.finish(&session, None, |text| eprintln!("belljar: {}", text.escape_debug()));
    let returned = crate::stay::end(dirs, &unfinished.project, &session, true);
    let tidied = tidy(&unfinished.project, &session);
    session.append(&events)?;
    tidied.and(returned.map(drop))
}

/// What must happen once the jar is gone, however the session ended.
pub(crate) fn tidy(project: &Project, session: &Session) -> Result<()> {
    control::remove_socket(session).during("remove the session's socket")?;
    ports::at_end(project, session.id())
}
