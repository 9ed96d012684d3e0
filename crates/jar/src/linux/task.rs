//! A process in the jar, as the host's `/proc` shows it.

use std::fs;
use std::io::Read;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Task {
    pub pid: u32,
    pub parent: u32,
    /// In clock ticks since boot. It tells this process from an earlier one with its pid.
    pub started: u64,
    pub resident_pages: u64,
}

impl Task {
    /// A pid seen this recently still names the same process, or none: the kernel hands out every
    /// other pid before it uses one again.
    pub const PID_HOLDS: Duration = Duration::from_millis(100);

    /// The process that has this pid or this thread. `None` once it has ended.
    pub fn of(pid: u32) -> Option<Self> {
        let mut line = [0; 1024];
        let length = fs::File::open(format!("/proc/{pid}/stat")).ok()?.read(&mut line).ok()?;
        // The name, in parentheses, may hold any byte. Field numbers are those of proc_pid_stat(5).
        let after_name = line[..length].rsplit(|byte| *byte == b')').next()?;
        let mut fields = [&[][..]; 39];
        fields[2..]
            .iter_mut()
            .zip(after_name.split(|byte| *byte == b' '))
            .for_each(|(to, field)| *to = field);
        let number = |field: usize| str::from_utf8(fields[field]).ok()?.parse::<u64>().ok();
        // Only a process's first thread has an exit signal.
        if fields[38] == b"-1" {
            return Self::of(status(pid, "Tgid:")?.parse().ok().filter(|owner| *owner != pid)?);
        }
        let is_over = matches!(fields[3], b"Z" | b"X") && number(20)? <= 1;
        let parent = number(4)?.try_into().ok()?;
        (!is_over).then_some(Self {
            pid,
            parent,
            started: number(22)?,
            resident_pages: number(24)?,
        })
    }

    pub(crate) fn open(&self) -> Option<OwnedFd> {
        rustix::process::pidfd_open(Pid::from_raw(self.pid.cast_signed())?, PidfdFlags::empty())
            .ok()
    }

    /// Writes a line to the process's standard error, if that can be done without waiting.
    pub fn tell(&self, line: &str) -> Option<()> {
        let pidfd = self
            .open()
            .filter(|_| Self::of(self.pid).is_some_and(|now| now.started == self.started))?;
        let stream = rustix::process::pidfd_getfd(pidfd, 2, PidfdGetfdFlags::empty()).ok()?;
        // Writing to some of these files acts with the writer's rights.
        if rustix::fs::fstatfs(&stream).ok()?.f_type == rustix::fs::PROC_SUPER_MAGIC {
            return None;
        }
        let mut ready = [PollFd::new(&stream, PollFlags::OUT)];
        belljar_sys::poll::wait(&mut ready, Some(Duration::ZERO)).ok()?;
        let has_room = ready[0].revents() == PollFlags::OUT;
        has_room.then(|| rustix::io::write(&stream, format!("{line}\n").as_bytes()))?.ok().map(drop)
    }

    /// The host's pid for the process that `self` knows as `inner`.
    pub fn neighbour(&self, inner: u32, jar: u32) -> Option<u32> {
        let namespace = |pid: u32| fs::read_link(format!("/proc/{pid}/ns/pid")).ok();
        let is_it = |task: &Self| {
            task.inner_pid() == Some(inner) && namespace(task.pid) == namespace(self.pid)
        };
        Self::descendants(jar).into_iter().find(is_it).map(|task| task.pid)
    }

    /// Its pid as it knows it itself.
    pub fn inner_pid(&self) -> Option<u32> {
        self.status("NSpid:")?.rsplit('\t').next()?.parse().ok()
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

    /// The value on one line of its `status`, such as `Uid:`.
    pub fn status(&self, label: &str) -> Option<String> {
        status(self.pid, label)
    }

    /// Its `cmdline` or its `environ`.
    pub fn bytes(&self, file: &str) -> Vec<u8> {
        let mut bytes = Vec::new();
        let file = fs::File::open(format!("/proc/{}/{file}", self.pid));
        // One that has ended has none.
        file.and_then(|file| file.take(128 << 10).read_to_end(&mut bytes)).ok();
        bytes
    }

    /// The same, word by word.
    pub fn words(&self, file: &str) -> Vec<String> {
        let bytes = self.bytes(file);
        String::from_utf8_lossy(&bytes).trim_end_matches('\0').split('\0').map(Into::into).collect()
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
