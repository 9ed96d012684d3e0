//! The supervisor's hold on a jar.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Mutex, MutexGuard, PoisonError};

use belljar_sys::Tree;
use belljar_sys::channel::Channel;
use belljar_sys::process::{self, Child, Namespaces};
use rustix::process::Signal;

use super::failure::During;
use super::protocol::{Progress, Request};
use super::{Sockets, Watch, init};
use crate::{JarError, Mount, Notice, Plan};

/// Dropping it ends every process in the jar, and so does the death of the thread that began it.
#[derive(Debug)]
pub struct Jar {
    init: Child,
    notices: Channel,
    requests: Mutex<Channel>,
}

/// A jar's file systems, before its plan.
#[derive(Debug)]
pub struct Stage {
    /// A tmpfs that lasts for the session, on which to put the files that the plan mounts.
    pub files: Tree,
    /// The file system as the jar sees it, which is whole once the jar is sealed.
    pub root: Tree,
}

/// A finished jar, whose command waits to be let through by the watch.
#[derive(Debug)]
pub struct Sealed {
    pub watch: Option<Watch>,
    /// The controlling side of the command's terminal.
    pub terminal: Option<OwnedFd>,
}

impl Jar {
    /// Call this before starting any thread, and before reading any secret: the jar's first
    /// process is a copy of this one.
    /// Its processes have the user and group ids `user`.
    pub fn begin(user: (u32, u32)) -> Result<Self, JarError> {
        let (notices, far_notices) = Channel::pair().during("create a socket")?;
        let (requests, far_requests) = Channel::pair().during("create a socket")?;
        let own = (rustix::process::geteuid(), rustix::process::getegid());
        let init = process::fork(
            Namespaces::NEWUSER | Namespaces::NEWPID,
            &[far_notices.as_fd(), far_requests.as_fd()],
            || init::main(own, user, &far_notices, &far_requests),
        )
        .map_err(JarError::user_namespace)?;
        Ok(Self { init, notices, requests: Mutex::new(requests) })
    }

    /// Builds an empty jar, to learn whether this machine can. Returns whether it is watched.
    pub fn probe() -> Result<bool, JarError> {
        let jar = Self::begin(belljar_sys::own_user())?;
        let stage = jar.stage()?;
        let watched = belljar_sys::seccomp::listener_is_free();
        let sockets = jar.build(&Plan { cwd: "/".into(), watched, ..Plan::default() })?;
        jar.seal(&stage.root, watched.then_some(sockets.network)).map(|_| watched)
    }

    pub fn stage(&self) -> Result<Stage, JarError> {
        let [files, root] = exactly(progress(&self.notices)?)?.map(Tree::from);
        Ok(Stage { files, root })
    }

    /// Hands over the plan, and returns the gateway's sockets while the jar carries it out.
    pub fn build(&self, plan: &Plan) -> Result<Sockets, JarError> {
        let [listener, resolver, datagrams] = exactly(progress(&self.notices)?)?;
        if let Err(error) = self.notices.send(plan, &[]) {
            // A jar that gave up has left its reason.
            progress(&self.notices)?;
            return Err(error).during("send the jar its plan");
        }
        let network = belljar_sys::kernel::network_of(listener.as_fd())
            .during("identify the jar's network")?;
        Ok(Sockets { network, listener: listener.into(), resolver: resolver.into(), datagrams })
    }

    /// `network` is given if the plan says that the jar is watched.
    pub fn seal(&self, root: &Tree, network: Option<u64>) -> Result<Sealed, JarError> {
        let mut fds = progress(&self.notices)?;
        let terminal = fds.split_off(fds.len().min(network.iter().len())).pop();
        let watch = network.map(|network| {
            let [listener] = exactly(fds)?;
            Watch::new(listener, root, network, self.pid()).during("watch the jar")
        });
        Ok(Sealed { watch: watch.transpose()?, terminal })
    }

    /// Lets the command of a jar that is not watched begin.
    pub fn start_unwatched(&self) -> Result<(), JarError> {
        self.notices.send(&(), &[]).during("start the command")
    }

    /// A raw socket that sees each refusal of a connection to the outside.
    pub fn knocks(&self) -> Result<OwnedFd, JarError> {
        let [socket] = exactly(self.ask(&Request::Knocks)?)?;
        Ok(socket)
    }

    /// Waits for news of the command.
    pub fn notice(&self) -> io::Result<Notice> {
        Ok(self.notices.receive()?.0)
    }

    /// Readable when there is a notice.
    pub fn notices(&self) -> BorrowedFd<'_> {
        self.notices.as_fd()
    }

    /// The host's pid for the jar's first process.
    pub fn pid(&self) -> u32 {
        self.init.pid.as_raw_pid().cast_unsigned()
    }

    pub fn signal_command(&self, signal: Signal, whole_group: bool) -> Result<(), JarError> {
        self.ask(&Request::SignalCommand { signal: signal.as_raw(), whole_group }).map(drop)
    }

    pub fn signal_all(&self, signal: Signal) -> Result<(), JarError> {
        self.ask(&Request::SignalAll { signal: signal.as_raw() }).map(drop)
    }

    /// Adds a mount to the running jar. Host paths are out of reach by then.
    pub fn mount(&self, mount: Mount) -> Result<(), JarError> {
        self.ask(&Request::Mount(mount)).map(drop)
    }

    /// An unconnected, non-blocking socket in the jar's network.
    pub fn tcp_socket(&self, ipv6: bool) -> Result<OwnedFd, JarError> {
        let [socket] = exactly(self.ask(&Request::TcpSocket { ipv6 })?)?;
        Ok(socket)
    }

    /// Lets the jar's first process be the last to close `fd`. The last close of an inotify
    /// descriptor takes milliseconds, which nobody then waits for.
    pub fn close_last(&self, fd: BorrowedFd) -> Result<(), JarError> {
        self.requests().send(&Request::Keep, &[fd]).during("reach the jar")
    }

    fn ask(&self, request: &Request) -> Result<Vec<OwnedFd>, JarError> {
        let channel = self.requests();
        channel.send(request, &[]).during("reach the jar")?;
        progress(&channel)
    }

    fn requests(&self) -> MutexGuard<'_, Channel> {
        self.requests.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn progress(channel: &Channel) -> Result<Vec<OwnedFd>, JarError> {
    let (progress, fds): (Progress, _) = channel.receive().during("hear from the jar")?;
    progress.map(|()| fds)
}

fn exactly<const N: usize>(fds: Vec<OwnedFd>) -> Result<[OwnedFd; N], JarError> {
    // The kernel drops descriptors that do not fit under the receiver's limit.
    fds.try_into().map_err(|_| rustix::io::Errno::MFILE).during("hear from the jar")
}
