//! The thread that stays responsive whatever the terminal does: it writes the record, takes the
//! user's commands and keeps the time limit.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixListener;
use std::sync::Arc;
use std::time::{Duration, Instant};

use belljar_sys::poll;
use rustix::process::Signal;

use crate::enclosure::Whom;
use crate::supervisor::{CutShort, Supervisor};
use crate::sync::Bell;

/// The longest that an event waits to be written.
const BATCH: Duration = Duration::from_millis(20);
/// Most of the code that starts a session never runs again.
const START_UP: Duration = Duration::from_millis(200);
const WRITE_RETRY: Duration = Duration::from_millis(500);
/// How long a frozen jar waits for the record, with and without a person to make room.
const PATIENCE: [Duration; 2] = [Duration::from_secs(5), Duration::from_secs(600)];

pub(crate) struct Keeper {
    pub(crate) control: UnixListener,
    pub(crate) docker: UnixListener,
    pub(crate) stop: Arc<Bell>,
    pub(crate) attended: bool,
}

#[derive(Default)]
struct Timers {
    write: Option<Instant>,
    time_limit: Option<Instant>,
    settled: Option<Instant>,
    frozen_since: Option<Instant>,
}

impl Keeper {
    pub(crate) fn run(self, supervisor: &Arc<Supervisor>) -> io::Result<()> {
        let limits = supervisor.config.limits;
        let mut timers = Timers {
            time_limit: limits.time.and_then(|time| Instant::now().checked_add(time)),
            settled: Some(Instant::now() + START_UP),
            ..Timers::default()
        };
        loop {
            let sources = [
                self.stop.as_fd(),
                supervisor.recorder.bell(),
                self.control.as_fd(),
                self.docker.as_fd(),
            ];
            let [stop, recorded, asked, docker] = poll::readable(sources, timers.next())?;
            if stop {
                return Ok(());
            }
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
        if is_due(&mut timers.settled) {
            belljar_sys::os::release_code();
        }
        if is_due(&mut timers.time_limit) {
            supervisor.end(CutShort::TimeLimit);
        }
        Ok(())
    }

    /// Nothing runs unrecorded: the jar is frozen for as long as writing fails.
    fn write(&self, supervisor: &Supervisor, timers: &mut Timers) -> io::Result<()> {
        let signal = |signal| supervisor.jar.signal(signal, Whom::Everyone);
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
        let soonest = [self.write, self.time_limit, self.settled].into_iter().flatten().min()?;
        Some(soonest.saturating_duration_since(Instant::now()))
    }
}

fn is_due(timer: &mut Option<Instant>) -> bool {
    timer.take_if(|time| *time <= Instant::now()).is_some()
}
