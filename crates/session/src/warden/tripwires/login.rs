//! The agent's real login holds a lease as a decoy does, so that whoever else opens it is named.

use std::io;
use std::os::fd::AsFd;
use std::sync::atomic::Ordering;

use belljar_event::Watched;
use belljar_jar::Task;
use belljar_sys::kernel;

use super::{Lease, Tripwires, Wire};
use crate::warden::Warden;

const UNCLAIMED: Lease = Lease::Lent { named: false, closed: true };

impl Tripwires {
    /// Leases whichever file now has the login's name. Without a lease, openers are inferred.
    pub(super) fn lease_login(&self, wire: &mut Wire) {
        (wire.staged, wire.lease) = (None, Lease::None);
        if !self.leases_login {
            return;
        }
        let path = wire.watch.path.strip_prefix("/").unwrap_or(&wire.watch.path);
        let Ok(file) = self.root.file(path) else { return };
        wire.lease = match kernel::take_lease(file.as_fd()) {
            Ok(()) => Lease::Held,
            // The agent has only just written it.
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => UNCLAIMED,
            Err(_) => return,
        };
        self.leases_lent.fetch_or(wire.lease == UNCLAIMED, Ordering::AcqRel);
        wire.staged = Some(file);
    }
}

impl Warden {
    pub(crate) fn lease_logins(&self, minded: bool) {
        let mut state = self.tripwires.state.lock();
        for wire in state.wires.iter_mut().filter(|wire| wire.watch.watched == Watched::Login) {
            if minded {
                self.tripwires.lease_login(wire);
            } else {
                (wire.staged, wire.lease) = (None, Lease::None);
            }
        }
    }

    /// The project's other sessions, and belljar itself, open the same login.
    pub(super) fn is_in_jar(&self, task: &Task) -> bool {
        let mut ancestry = std::iter::successors(Some(*task), |task| Task::of(task.parent));
        ancestry.any(|task| task.pid == self.jar.pid())
    }
}
