//! The thread that stays responsive whatever the terminal does: it minds the gate, writes the
//! record, takes the user's commands and enforces limits.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixListener;
use std::sync::Arc;
use std::time::{Duration, Instant};

use belljar_event::{Body, Lifecycle, Witness};
use belljar_jar::Task;
use belljar_sys::poll;
use belljar_sys::signals::Signals;
use rustix::process::{Pid, Signal};

use crate::supervisor::{CutShort, Supervisor};
use crate::sync::Bell;

/// The longest that an event waits to be written.
const BATCH: Duration = Duration::from_millis(20);
const LEASE_RETRY: Duration = Duration::from_millis(5);
const WRITE_RETRY: Duration = Duration::from_millis(500);
const MEMORY_CHECK: Duration = Duration::from_millis(200);
/// How long a frozen jar waits for the record, with and without a person to make room.
const PATIENCE: [Duration; 2] = [Duration::from_secs(5), Duration::from_secs(600)];

pub(crate) struct Keeper {
    pub(crate) lease_breaks: Signals,
    pub(crate) control: UnixListener,
    pub(crate) docker: UnixListener,
    pub(crate) stop: Arc<Bell>,
    pub(crate) attended: bool,
}

#[derive(Default)]
struct Timers {
    write: Option<Instant>,
    leases: Option<Instant>,
    memory: Option<Instant>,
    time_limit: Option<Instant>,
    frozen_since: Option<Instant>,
}

impl Keeper {
    pub(crate) fn run(self, supervisor: &Arc<Supervisor>) -> io::Result<()> {
        let limits = supervisor.config.limits;
        let mut timers = Timers {
            memory: limits.memory.map(|_| Instant::now()),
            time_limit: limits.time.and_then(|time| Instant::now().checked_add(time)),
            ..Timers::default()
        };
        loop {
            let sources = [
                self.stop.as_fd(),
                self.lease_breaks.as_fd(),
                supervisor.tripwires.queue(),
                supervisor.recorder.bell(),
                self.control.as_fd(),
                self.docker.as_fd(),
            ];
            let [stop, lease_broken, files_touched, recorded, asked, docker] =
                poll::readable(sources, timers.next())?;
            if stop {
                return Ok(());
            }
            if lease_broken {
                while self.lease_breaks.pending().is_some() {}
                supervisor.answer_lease_breaks();
            }
            if files_touched {
                supervisor.is_contained();
            }
            timers.leases = supervisor.renew_leases().then(|| Instant::now() + LEASE_RETRY);
            if recorded {
                supervisor.recorder.silence();
                timers.write.get_or_insert_with(|| Instant::now() + BATCH);
            }
            if asked {
                crate::control::serve(supervisor, &self.control);
            }
            if docker {
                crate::docker::explain(&self.docker);
            }
            self.mind(supervisor, &mut timers)?;
        }
    }

    fn mind(&self, supervisor: &Supervisor, timers: &mut Timers) -> io::Result<()> {
        if is_due(&mut timers.write) {
            self.write(supervisor, timers)?;
        }
        if let (true, Some(limit)) = (is_due(&mut timers.memory), supervisor.config.limits.memory) {
            enforce_memory(supervisor, limit);
            timers.memory = Some(Instant::now() + MEMORY_CHECK);
        }
        if is_due(&mut timers.time_limit) {
            supervisor.end(CutShort::TimeLimit);
        }
        Ok(())
    }

    /// Nothing runs unrecorded: the jar is frozen for as long as writing fails.
    fn write(&self, supervisor: &Supervisor, timers: &mut Timers) -> io::Result<()> {
        let signal = |signal| supervisor.jar.signal_all(signal).map_err(io::Error::other);
        let Err(error) = supervisor.recorder.flush() else {
            return timers.frozen_since.take().map_or(Ok(()), |_| signal(Signal::CONT));
        };
        signal(Signal::STOP)?;
        let since = timers.frozen_since.get_or_insert_with(|| {
            eprint!(
                "\r\nbelljar: {error}\r\nThe jar is frozen until the record can be written.\r\n"
            );
            Instant::now()
        });
        if since.elapsed() > PATIENCE[usize::from(self.attended)] {
            supervisor.fail(error);
        }
        timers.write = Some(Instant::now() + WRITE_RETRY);
        Ok(())
    }
}

impl Timers {
    fn next(&self) -> Option<Duration> {
        let soonest =
            [self.write, self.leases, self.memory, self.time_limit].into_iter().flatten().min()?;
        Some(soonest.saturating_duration_since(Instant::now()))
    }
}

fn is_due(timer: &mut Option<Instant>) -> bool {
    timer.take_if(|time| *time <= Instant::now()).is_some()
}

/// Like the kernel when it runs out, ends the largest process.
fn enforce_memory(supervisor: &Supervisor, limit: u64) {
    let tasks = Task::descendants(supervisor.jar.pid());
    let used = tasks.iter().map(|task| task.resident_pages).sum::<u64>()
        * rustix::param::page_size() as u64;
    let Some(largest) =
        tasks.iter().max_by_key(|task| task.resident_pages).filter(|_| used > limit)
    else {
        return;
    };
    let process = supervisor.processes.lock().identify(largest);
    if Pid::from_raw(largest.pid.cast_signed())
        .is_some_and(|pid| rustix::process::kill_process(pid, Signal::KILL).is_ok())
    {
        let event = format!(
            "ended {} (pid {}): the jar passed its memory limit",
            process.name.escape_debug(),
            process.pid
        );
        eprint!("\r\nbelljar: {event}\r\n");
        supervisor.recorder.record(Witness::Kernel, Body::Lifecycle(Lifecycle { event }));
    }
}
