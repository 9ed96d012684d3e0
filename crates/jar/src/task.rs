//! A process in the jar, as the host's `/proc` shows it.

use std::fs;
use std::io::Read;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use rustix::process::{Pid, PidfdFlags};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Task {
    pub pid: u32,
    pub parent: u32,
    /// In clock ticks since boot. It tells this process from an earlier one with its pid.
    pub started: u64,
    pub resident_pages: u64,
}

impl Task {
    /// `None` once it has ended.
    pub fn of(pid: u32) -> Option<Self> {
        let mut line = [0; 1024];
        let length = fs::File::open(format!("/proc/{pid}/stat")).ok()?.read(&mut line).ok()?;
        // The name, in parentheses, may hold any byte. Field numbers are those of proc_pid_stat(5).
        let after_name = line[..length].rsplit(|byte| *byte == b')').next()?;
        let fields: Vec<&str> = str::from_utf8(after_name).ok()?.split(' ').take(23).collect();
        let field = |number: usize| fields.get(number - 2)?.parse::<u64>().ok();
        let is_over = matches!(*fields.get(1)?, "Z" | "X") && field(20)? <= 1;
        let parent = field(4)?.try_into().ok()?;
        (!is_over).then_some(Self { pid, parent, started: field(22)?, resident_pages: field(24)? })
    }

    /// The process that a thread belongs to, with a descriptor for it.
    pub(crate) fn owner(thread: u32) -> Option<(Self, OwnedFd)> {
        let open = |pid: u32| {
            let pidfd =
                rustix::process::pidfd_open(Pid::from_raw(pid.cast_signed())?, PidfdFlags::empty());
            pidfd.ok().and_then(|pidfd| Some((Self::of(pid)?, pidfd)))
        };
        // Only a process's first thread has a pidfd of this kind.
        open(thread).or_else(|| open(status(thread, "Tgid:")?.parse().ok()?))
    }

    /// The host's pid for the process that `self` knows as `inner`.
    pub fn neighbour(&self, inner: u32, jar: u32) -> Option<u32> {
        let namespace = |pid: u32| fs::read_link(format!("/proc/{pid}/ns/pid")).ok();
        Self::descendants(jar).into_iter().map(|task| task.pid).find(|pid| {
            let own_number =
                status(*pid, "NSpid:").and_then(|ids| ids.rsplit('\t').next()?.parse().ok());
            own_number == Some(inner) && namespace(*pid) == namespace(self.pid)
        })
    }

    /// Every live process below `root`.
    pub fn descendants(root: u32) -> Vec<Self> {
        let pids = fs::read_dir("/proc").into_iter().flatten().flatten();
        let mut others: Vec<Self> =
            pids.filter_map(|entry| Self::of(entry.file_name().to_str()?.parse().ok()?)).collect();
        others.sort_unstable_by_key(|task| task.parent);
        let children = |parent: u32| {
            let first = others.partition_point(|task| task.parent < parent);
            others[first..].iter().take_while(move |task| task.parent == parent).copied()
        };
        let mut found: Vec<Self> = children(root).collect();
        let mut next = 0;
        // Pids that are reused during the scan could form a cycle.
        while next < found.len() && found.len() <= others.len() {
            found.extend(children(found[next].pid));
            next += 1;
        }
        found
    }

    /// The target of one of its links in `/proc`, such as `cwd`, as a path in the jar.
    pub fn link(&self, name: &str) -> Option<PathBuf> {
        fs::read_link(format!("/proc/{}/{name}", self.pid)).ok()
    }

    /// The targets of its open descriptors.
    pub fn open_files(&self) -> impl Iterator<Item = PathBuf> {
        let fds = fs::read_dir(format!("/proc/{}/fd", self.pid)).into_iter().flatten().flatten();
        fds.filter_map(|fd| fs::read_link(fd.path()).ok())
    }
}

fn status(pid: u32, label: &str) -> Option<String> {
    let status = fs::read(format!("/proc/{pid}/status")).ok()?;
    String::from_utf8_lossy(&status)
        .lines()
        .find_map(|line| Some(line.strip_prefix(label)?.trim().to_owned()))
}
