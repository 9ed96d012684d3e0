//! Naming processes when seccomp did not report them, and keeping a jar that it does not watch.
//!
//! The kernel allows one seccomp listener. Where another program has it, connections are not
//! redirected, so each allowed port gets a listener; and processes are looked up in `/proc` when
//! they open a decoy or connect.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::{fs, io, iter};

use belljar_event::Process;
use belljar_jar::{Launch, Task, Watcher};
use rustix::net::{self, sockopt};

use super::Warden;
use crate::Result;
use crate::runs::Runs;

const MAX_DEPTH: usize = 64;
const BACKLOG: i32 = 4096;

impl Warden {
    /// Records the command, which is then known as the first run whatever it goes on to start.
    pub(super) fn start_unwatched(&self) -> Result<()> {
        let (words, cwd) = &self.command;
        let args = words.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        let launch = Launch::new(
            words.first().cloned().unwrap_or_default().into(),
            args,
            cwd.into(),
            Vec::new(),
        );
        if let Some(task) = Task::descendants(self.jar.pid()).first() {
            self.launched(task, launch, || true);
        }
        Ok(self.jar.start_unwatched()?)
    }

    pub(super) fn identify(&self, task: &Task) -> Process {
        self.catch_up(task);
        self.processes.lock().identify(task)
    }

    /// Finds a socket's process by its inode. `protocol` names a table in `/proc/net`.
    pub(super) fn owner_of(&self, protocol: &str, port: u16) -> Option<Process> {
        let port = format!(":{port:04X}");
        let inode = ["", "6"].iter().find_map(|version| {
            let path = format!("/proc/{}/net/{protocol}{version}", self.jar.pid());
            fs::read_to_string(path).ok()?.lines().find_map(|row| {
                let mut columns = row.split_ascii_whitespace();
                let inode = columns.nth(1)?.ends_with(&port).then(|| columns.nth(7))??;
                (inode != "0").then(|| inode.to_owned())
            })
        })?;
        self.holder(&PathBuf::from(format!("socket:[{inode}]")))
    }

    /// The process that has `target` open, going by its links in `/proc`.
    pub(super) fn holder(&self, target: &Path) -> Option<Process> {
        if self.is_watched {
            return self.processes.lock().holder(target);
        }
        // Children last, since a child that inherited it is the likelier user.
        let mut tasks = Task::descendants(self.jar.pid()).into_iter().rev();
        Some(self.identify(&tasks.find(|task| task.open_files().any(|open| open == target))?))
    }

    pub(super) fn likely_opener(&self, file: &Path) -> Option<Process> {
        match self.is_watched {
            true => self.processes.lock().likely_opener(file),
            false => self.holder(file),
        }
    }

    /// Records what a process and its ancestors are running, unless that is on record.
    pub(super) fn catch_up(&self, task: &Task) {
        if self.is_watched {
            return;
        }
        let is_jarred = |task: &Task| task.pid != self.jar.pid();
        let line = iter::successors(Some(*task), |task| Task::of(task.parent));
        let line: Vec<Task> = line.take_while(is_jarred).take(MAX_DEPTH).collect();
        for task in line.iter().rev() {
            let Some(launch) = Launch::of(task, Runs::wants_variable) else { continue };
            if !self.processes.lock().is_running(task, &launch) {
                self.launched(task, launch, || true);
            }
        }
    }

    pub(super) fn listen_at(&self, address: SocketAddr) -> io::Result<()> {
        let socket = self.jar.tcp_socket(address.is_ipv6()).map_err(io::Error::other)?;
        sockopt::set_socket_reuseaddr(&socket, true)?;
        net::bind(&socket, &address)?;
        net::listen(&socket, BACKLOG)?;
        self.outside().map_or(Ok(()), |outside| outside.entrance(socket.into()))
    }
}
