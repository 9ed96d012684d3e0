//! The jar's first process. It builds the jar, starts the command, and reaps what ends.
//!
//! It keeps its capabilities in the jar's user namespace, so no jarred process can inspect it.
//! When it dies, the kernel kills everything else in the jar.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::{fs, io};

use belljar_sys::channel::Channel;
use belljar_sys::poll;
use belljar_sys::process::{self, Child, Namespaces};
use belljar_sys::signals::{self, Signals};
use rustix::io::Errno;
use rustix::process::{DumpableBehavior, Gid, Pid, Signal, Uid, WaitOptions, WaitStatus};

use super::failure::During;
use super::mounts::FileSystem;
use super::protocol::{Progress, Request};
use super::pty::Pty;
use super::{command, network};
use crate::{JarError, Notice, Plan};

/// `own` is the supervisor's user, and `user` what that one is called in the jar.
pub(crate) fn main(
    own: (Uid, Gid),
    user: (u32, u32),
    notices: &Channel,
    requests: &Channel,
) -> i32 {
    let served = match build(own, user, notices) {
        Ok(init) => init.serve(notices, requests),
        Err(error) => notices.send(&Progress::Err(error), &[]),
    };
    i32::from(served.is_err())
}

struct Init {
    files: FileSystem,
    command: Child,
    children: Signals,
    kept: Vec<OwnedFd>,
}

fn build((uid, gid): (Uid, Gid), user: (u32, u32), notices: &Channel) -> Result<Init, JarError> {
    let report = |fds: &[BorrowedFd]| notices.send(&Progress::Ok(()), fds).during("report");
    // Had the supervisor died before this, the first report would fail.
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL)).during("tie the jar")?;
    rustix::process::setsid().during("start a session")?;
    fs::write("/proc/self/setgroups", "deny")
        .and_then(|()| fs::write("/proc/self/uid_map", format!("{} {} 1", user.0, uid.as_raw())))
        .and_then(|()| fs::write("/proc/self/gid_map", format!("{} {} 1", user.1, gid.as_raw())))
        .and_then(|()| process::unshare(Namespaces::NEWNS))
        .map_err(JarError::namespaces)?;
    let mut files = FileSystem::new()?;
    report(&[files.stage(), files.root()])?;

    process::unshare(Namespaces::NEWNET | Namespaces::NEWIPC | Namespaces::NEWUTS)
        .map_err(JarError::namespaces)?;
    let sockets = network::set_up().during("set up the jar's network")?;
    report(&sockets.each_ref().map(AsFd::as_fd))?;
    drop(sockets);
    files.add_basics(uid.is_root())?;

    let (plan, _): (Plan, _) = notices.receive().during("receive the plan")?;
    plan.mounts.iter().try_for_each(|mount| files.mount(mount))?;
    files.enter()?;

    signals::keep_child_statuses();
    let children = Signals::catch(&[Signal::CHILD]).during("watch for exits")?;
    let pty = plan.terminal.map(Pty::open).transpose().during("create a terminal")?;
    let mut keep = vec![notices.as_fd()];
    keep.extend(pty.iter().flat_map(Pty::ends));
    let command =
        process::fork(Namespaces::empty(), &keep, || command::main(&plan, notices, pty.as_ref()))
            .during("start the command")?;
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable).during("hide")?;
    release_streams().during("close the standard streams")?;
    Ok(Init { files, command, children, kept: Vec::new() })
}

/// A reader of the command's output must see its end when the command closes it.
fn release_streams() -> io::Result<()> {
    let null = fs::File::open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    Ok(rustix::stdio::dup2_stderr(&null)?)
}

impl Init {
    fn serve(mut self, notices: &Channel, requests: &Channel) -> io::Result<()> {
        loop {
            let [changed, asked] = poll::readable([self.children.as_fd(), requests.as_fd()], None)?;
            if changed {
                while self.children.pending().is_some() {}
                while let Some(notice) = self.reap()? {
                    notices.send(&notice, &[])?;
                }
            }
            if asked {
                let (request, fds) = requests.receive()?;
                if let Request::Keep = request {
                    self.kept.extend(fds);
                    continue;
                }
                match self.carry_out(request) {
                    Ok(fd) => {
                        requests.send(&Progress::Ok(()), fd.as_ref().map(AsFd::as_fd).as_slice())
                    }
                    Err(error) => requests.send(&Progress::Err(error), &[]),
                }?;
            }
        }
    }

    fn reap(&self) -> io::Result<Option<Notice>> {
        while let Some((pid, status)) = wait(WaitOptions::NOHANG | WaitOptions::UNTRACED)? {
            if pid != self.command.pid {
                continue;
            }
            if let Some(signal) = status.stopping_signal() {
                return Ok(Some(Notice::Stopped { by_terminal: signal == Signal::TSTP.as_raw() }));
            }
            // Killing is atomic against forks, so one round ends them all.
            signal_all(Signal::KILL)?;
            while wait(WaitOptions::empty())?.is_some() {}
            let fatal = status.terminating_signal().map(|signal| 128 + signal);
            return Ok(fatal.or(status.exit_status()).map(Notice::Ended));
        }
        Ok(None)
    }

    fn carry_out(&mut self, request: Request) -> Result<Option<OwnedFd>, JarError> {
        let named = |signal| Signal::from_named_raw(signal).ok_or(Errno::INVAL);
        match request {
            Request::SignalCommand { signal, whole_group } => {
                let pid = self.command.pid;
                let sent = named(signal).and_then(|signal| match whole_group {
                    // The command may have left the group that it was started in.
                    true => rustix::process::getpgid(Some(pid))
                        .and_then(|group| rustix::process::kill_process_group(group, signal)),
                    false => rustix::process::kill_process(pid, signal),
                });
                unless_ended(sent).during("signal the command")?;
            }
            Request::SignalAll { signal } => {
                named(signal).and_then(signal_all).during("signal the jar")?
            }
            Request::Mount(mount) => self.files.mount(&mount)?,
            Request::TcpSocket { ipv6 } => {
                return network::tcp_socket(ipv6).map(Some).during("create a socket");
            }
            Request::Knocks => return network::knocks().map(Some).during("create a socket"),
            Request::Keep => {}
        }
        Ok(None)
    }
}

fn wait(options: WaitOptions) -> io::Result<Option<(Pid, WaitStatus)>> {
    match rustix::io::retry_on_intr(|| rustix::process::wait(options)) {
        Err(Errno::CHILD) => Ok(None),
        other => Ok(other?),
    }
}

/// `kill(-1)`, which from the first process of a pid namespace reaches all the others in it.
fn signal_all(signal: Signal) -> Result<(), Errno> {
    assert!(rustix::process::getpid().is_init());
    unless_ended(rustix::process::kill_process_group(Pid::INIT, signal))
}

fn unless_ended(sent: Result<(), Errno>) -> Result<(), Errno> {
    sent.or_else(|errno| if errno == Errno::SRCH { Ok(()) } else { Err(errno) })
}
