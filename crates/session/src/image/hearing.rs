//! Passes what a warden in a container says to the supervisor.

use std::io;
use std::path::Path;
use std::sync::Weak;
use std::sync::atomic::{AtomicBool, Ordering};

use belljar_sys::channel::Channel;

use super::wire::{Word, hear, say};
use crate::downloads::caches::era;
use crate::enclosure::Outside;

/// Returns when the line closes, or the session is over.
pub(super) fn listen(
    channel: &Channel,
    outside: &Weak<dyn Outside>,
    contained: &AtomicBool,
    state: &Path,
) -> io::Result<()> {
    loop {
        let word = hear(channel)?;
        let Some(outside) = outside.upgrade() else { return Ok(()) };
        match word {
            Word::Witnessed(body) => outside.witnessed(*body),
            Word::Failed(cause) => outside.failed(cause),
            Word::Flush => say(channel, &())?,
            Word::Contained(now) => {
                contained.store(now, Ordering::SeqCst);
                outside.set_contained(now);
                say(channel, &())?;
            }
            Word::StandIn(path) => say(channel, &outside.stand_in(&path))?,
            Word::ManagerStarts(ecosystem) => {
                outside.manager_starts(ecosystem);
                say(channel, &era(state, ecosystem))?;
            }
            Word::SkipsScript(script, cwd) => {
                say(channel, &outside.skips_script(&script, Path::new(&cwd)))?;
            }
            Word::LeadsToHost(process, port, used) => {
                say(channel, &outside.leads_to_host(&process, port, used))?;
            }
            Word::RefusesSocket(process, path) => {
                say(channel, &outside.refuses_socket(&process, Path::new(&path)))?;
            }
            Word::Resolve(query, process) => say(channel, &outside.resolve(&query, process))?,
            Word::Datagram(destination, process) => {
                outside.datagram(destination, process);
                say(channel, &())?;
            }
            Word::Knocked(destination) => {
                outside.knocked(destination);
                say(channel, &())?;
            }
        }
    }
}
