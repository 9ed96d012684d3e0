//! The thread that answers whoever waits at a decoy, and enforces the limit on memory.

use std::io;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use belljar_event::{Body, Lifecycle};
use belljar_jar::Task;
use belljar_sys::poll;
use belljar_sys::signals::Signals;
use rustix::process::{Pid, Signal};

use super::Warden;

const LEASE_RETRY: Duration = Duration::from_millis(5);
/// How often it looks for what raises no event.
const ROUND: Duration = Duration::from_millis(200);

impl Warden {
    pub(super) fn mind_gate(&self) -> io::Result<()> {
        let lease_breaks = Signals::catch(&[Signal::IO])?;
        let (mut wait, mut checked) = (Some(Duration::ZERO), Instant::now());
        loop {
            let sources = [self.stop.as_fd(), lease_breaks.as_fd(), self.tripwires.queue()];
            let [stop, lease_broken, files_touched] = poll::readable(sources, wait)?;
            if stop {
                return Ok(());
            }
            if lease_broken {
                while lease_breaks.pending().is_some() {}
                self.answer_lease_breaks();
            }
            if files_touched {
                self.hear_opens();
            }
            let limit = self.duties.memory_limit;
            let round = (limit.is_some() || self.duties.polls_masks).then_some(ROUND);
            if round.is_some_and(|round| checked.elapsed() >= round) {
                limit.inspect(|limit| self.enforce_memory(*limit));
                if self.duties.polls_masks {
                    self.look_at_masks();
                }
                checked = Instant::now();
            }
            wait = self.renew_leases().then_some(LEASE_RETRY).or(round);
        }
    }

    /// Like the kernel when it runs out, ends the largest process.
    fn enforce_memory(&self, limit: u64) {
        let tasks = Task::descendants(self.jar.pid());
        let used = tasks.iter().map(|task| task.resident_pages).sum::<u64>()
            * rustix::param::page_size() as u64;
        let Some(largest) =
            tasks.iter().max_by_key(|task| task.resident_pages).filter(|_| used > limit)
        else {
            return;
        };
        let process = self.identify(largest);
        if Pid::from_raw(largest.pid.cast_signed())
            .is_some_and(|pid| rustix::process::kill_process(pid, Signal::KILL).is_ok())
        {
            let event = format!(
                "ended {} (pid {}): the jar passed its memory limit",
                process.name.escape_debug(),
                process.pid
            );
            self.record(Body::Lifecycle(Lifecycle { event }));
        }
    }
}
