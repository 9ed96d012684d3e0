//! A lease makes a decoy's opener wait until the kernel has named it.

use std::fs::{self, File};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::Ordering;

use belljar_catalog::credentials::{DECOYS, Decoy};
use belljar_event::{Process, Watched};
use belljar_jar::Task;
use belljar_sys::kernel;
use rustix::fs::StatVfsMountFlags;

use super::{Watch, Wire};
use crate::warden::Warden;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Lease {
    /// The file is no decoy, or the kernel gives no leases.
    None,
    Held,
    /// Given up for an opener, and taken again once the file has been closed.
    Lent {
        named: bool,
        closed: bool,
    },
}

impl Lease {
    pub(super) fn first(file: &File, is_decoy: bool) -> Self {
        if is_decoy && kernel::take_lease(file.as_fd()).is_ok() { Self::Held } else { Self::None }
    }

    /// Whether opens are those of somebody already on record.
    pub(super) fn explains_opens(self) -> bool {
        matches!(self, Self::Lent { named: true, .. })
    }

    pub(super) fn note_close(&mut self) {
        if let Self::Lent { closed, .. } = self {
            *closed = true;
        }
    }
}

impl Wire {
    pub(super) fn is_untouched(&self) -> bool {
        self.lease == Lease::Held
            && self.staged.as_ref().is_some_and(|file| kernel::lease_is_intact(file.as_fd()))
    }
}

impl Warden {
    /// Names and judges whoever waits at a decoy, and only then lets them in.
    pub(crate) fn answer_lease_breaks(&self) {
        let mut state = self.tripwires.state.lock();
        let mut locks = None;
        for index in 0..state.wires.len() {
            let wire = &state.wires[index];
            let Some(file) = wire.staged.as_ref().filter(|_| wire.lease == Lease::Held) else {
                continue;
            };
            if kernel::lease_is_intact(file.as_fd()) {
                continue;
            }
            // A lease that broke after the table was read is missing from it.
            let mut pids =
                locks.as_deref().map(|locks| breakers(locks, &lock_name(file))).unwrap_or_default();
            if pids.is_empty() {
                pids = breakers(
                    locks.insert(fs::read_to_string("/proc/locks").unwrap_or_default()),
                    &lock_name(file),
                );
            }
            let tasks: Vec<Task> = pids.into_iter().filter_map(Task::of).collect();
            let named = !tasks.is_empty();
            let is_shared = wire.watch.watched == Watched::Login;
            let mut openers: Vec<(Option<Process>, bool)> = (tasks.into_iter())
                .filter(|task| !is_shared || self.is_in_jar(task))
                .map(|task| {
                    let process = self.identify(&task);
                    (Some(process), self.is_honest(&wire.watch, &task))
                })
                .collect();
            if !named {
                // It opened without waiting, as `tar` and `grep -r` do, and has got nothing.
                openers.push((self.likely_opener(&wire.watch.path), false));
            }
            for (process, is_honest) in openers {
                self.record_open(&mut state, index, process, is_honest);
            }
            let wire = &mut state.wires[index];
            wire.lease = Lease::Lent { named, closed: false };
            self.tripwires.leases_lent.store(true, Ordering::Release);
            // Fails only if the kernel has already ended the lease.
            wire.staged.as_ref().map(|file| kernel::release_lease(file.as_fd()));
        }
    }

    /// Takes back the leases of decoys that have been closed. Returns whether any must be tried
    /// again: a close is reported just before it takes effect.
    pub(crate) fn renew_leases(&self) -> bool {
        if !self.tripwires.leases_lent.load(Ordering::Acquire) {
            return false;
        }
        let mut state = self.tripwires.state.lock();
        self.drain(&mut state);
        let mut retry = false;
        for index in 0..state.wires.len() {
            let wire = &state.wires[index];
            let (Lease::Lent { closed: true, .. }, Some(file)) = (wire.lease, &wire.staged) else {
                continue;
            };
            if kernel::take_lease(file.as_fd()).is_ok() {
                // What is still queued happened while the lease was lent.
                self.drain(&mut state);
                state.wires[index].lease = Lease::Held;
            } else {
                retry = true;
            }
        }
        let any_lent = state.wires.iter().any(|wire| matches!(wire.lease, Lease::Lent { .. }));
        self.tripwires.leases_lent.store(any_lent, Ordering::Release);
        retry
    }

    /// Whether this is a tool that looks at the decoy in the course of its ordinary work.
    fn is_honest(&self, watch: &Watch, task: &Task) -> bool {
        let Some(Decoy { own_tools, found_from_below, .. }) =
            watch.decoy.and_then(|index| DECOYS.get(index))
        else {
            return false;
        };
        let run = self.processes.lock().run_of(task);
        if *found_from_below {
            let root = self.project();
            let nearer = watch.path.file_name().is_some_and(|name| root.join(name).exists());
            let search_gets_there = root.starts_with(&self.duties.home) && !nearer;
            let is_install = run.script.as_ref().is_some_and(|it| it.script.contains("install"));
            return run.process.agent
                || search_gets_there && !is_install && !run.names(&watch.path);
        }
        let is_own = |program: &Path| own_tools.iter().any(|tool| program.ends_with(tool));
        !run.is_injected()
            && task
                .link("exe")
                .is_some_and(|program| is_own(&program) && self.is_read_only(task, &program))
    }

    /// Whether the process runs the very file that the jar has, read-only, at `program`.
    fn is_read_only(&self, task: &Task, program: &Path) -> bool {
        let check = || -> std::io::Result<bool> {
            let file = self.tripwires.handle(program)?;
            let (ours, theirs) =
                (rustix::fs::fstat(&file)?, fs::metadata(format!("/proc/{}/exe", task.pid))?);
            let is_same = (ours.st_dev, ours.st_ino) == (theirs.dev(), theirs.ino());
            Ok(is_same && rustix::fs::fstatvfs(&file)?.f_flag.contains(StatVfsMountFlags::RDONLY))
        };
        check().unwrap_or(false)
    }
}

/// How `/proc/locks` names a file.
fn lock_name(file: &File) -> String {
    let (device, inode) =
        file.metadata().map(|status| (status.dev(), status.ino())).unwrap_or_default();
    format!("{:02x}:{:02x}:{inode}", rustix::fs::major(device), rustix::fs::minor(device))
}

/// The pids that wait for the lease on a file. Their rows carry the number of the lease's row.
fn breakers(locks: &str, file: &str) -> Vec<u32> {
    let rows = || locks.lines().map(str::split_ascii_whitespace);
    let number =
        rows().find(|row| row.clone().any(|column| column == file)).and_then(|mut row| row.next());
    let waiting = rows().filter(|row| number.is_some() && row.clone().next() == number);
    waiting
        .filter_map(|row| row.skip_while(|column| *column != "BREAKER").nth(2)?.parse().ok())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_waiters_for_that_file_are_named() {
        let locks = "1: LEASE  BREAKING  READ 10 00:2f:5 0 EOF\n\
                     1: -> LEASE  BREAKER   READ 21 <none>:0 0 EOF\n\
                     1:  -> LEASE  BREAKER   READ 22 <none>:0 0 EOF\n\
                     2: LEASE  BREAKING  READ 10 00:2f:55 0 EOF\n\
                     2: -> LEASE  BREAKER   READ 23 <none>:0 0 EOF\n";
        assert_eq!(breakers(locks, "00:2f:5"), [21, 22]);
        assert_eq!(breakers(locks, "00:2f:55"), [23]);
        assert!(breakers(locks, "00:2f:6").is_empty());
    }
}
