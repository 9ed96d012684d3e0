//! Sealing the sessions that nobody closed.

use std::fs;
use std::time::Duration;

use belljar_sys::files::{AtPath, if_exists, time_apart};

use crate::store::OPEN;
use crate::{Error, Result, Session, State, Store};

/// Some agents never report their end. A session that was only resting resumes.
const IDLE: Duration = Duration::from_secs(3600);
/// What a hook may spend on other sessions while its agent waits: this many logs, of this size.
const IN_PASSING: (usize, u64) = (4, 4 << 20);

impl Store {
    /// Seals the sessions that have crashed or have been idle for an hour.
    pub fn seal_idle(&self) -> Result<()> {
        self.seal_idle_within((usize::MAX, u64::MAX))
    }

    pub(crate) fn seal_idle_in_passing(&self) {
        // This is no part of the caller's job, and `belljar sessions` reports the same failure.
        let _ = self.seal_idle_within(IN_PASSING);
    }

    fn seal_idle_within(&self, (mut sessions, bytes): (usize, u64)) -> Result<()> {
        for id in self.ids_in(OPEN)? {
            let session = self.session(id);
            if sessions > 0 && session.is_abandoned(bytes)? {
                sessions -= 1;
                match session.seal() {
                    Err(Error::Gone(_)) => {}
                    sealed => sealed?,
                }
            }
        }
        Ok(())
    }
}

impl Session {
    fn is_abandoned(&self, largest: u64) -> Result<bool> {
        let Some((state, _)) = self.open_state()?.filter(|it| it.1.bytes <= largest) else {
            return Ok(false);
        };
        let path = self.mark_path();
        let written =
            if_exists(fs::metadata(&path).and_then(|it| it.modified())).at("read", &path)?;
        let is_idle = written.is_some_and(|time| time_apart(time) > IDLE);
        Ok(state == State::Crashed || state == State::Open && is_idle)
    }
}
