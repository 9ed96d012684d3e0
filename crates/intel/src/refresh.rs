//! Starting a sync in the background when one is due.

use std::process::Stdio;

use belljar_policy::packages::IntelSettings;
use belljar_sys::Dirs;
use belljar_sys::files::{AtPath, FileError};
use belljar_sys::net::is_offline;

use crate::home::Home;
use crate::journal::{self, Journal};
use crate::sync::planned;

/// In messages.
const OWN_BINARY: &str = "belljar";

/// Never waits, and costs one small read unless a sync is due. Call it only in belljar's own
/// binary. Returns what the user must be told: what the first one fetches, or why none started.
pub fn refresh_if_due(dirs: &Dirs, settings: &IntelSettings) -> Option<String> {
    start(dirs, settings)
        .unwrap_or_else(|error| Some(format!("the threat feeds are not being refreshed: {error}")))
}

fn start(dirs: &Dirs, settings: &IntelSettings) -> Result<Option<String>, FileError> {
    let home = &Home::of(dirs);
    let is_due = |journal: &Journal| settings.refresh.is_some_and(|every| journal.is_due(every));
    if is_offline() || !is_due(&Journal::read(home)) {
        return Ok(None);
    }
    let feeds = planned(settings);
    if feeds.is_empty() {
        return Ok(None);
    }
    let lock = home.lock_file(journal::LOCK)?;
    let Some(mut journal) = lock.try_lock().ok().map(|()| Journal::read(home)).filter(is_due)
    else {
        return Ok(None);
    };
    let is_first = journal.attempted.is_none();
    journal.begin(home)?;
    let mut command = belljar_sys::child::myself().at("find", OWN_BINARY)?;
    dirs.hand_to(&mut command).args(["intel", "sync", "--background"]);
    command.current_dir("/").stdin(Stdio::null());
    command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().at("run", OWN_BINARY)?;

    let feeds: Vec<_> = feeds.iter().map(|(feed, host)| format!("{feed} ({host})")).collect();
    let size = settings.address("osv").map_or("", |_| " OSV's is a few hundred MB.");
    Ok(is_first.then(|| {
        format!(
            "fetching lists of malicious packages in the background, from {}.{size} \
             See `belljar intel status`; intel.refresh = \"none\" stops this.",
            feeds.join(", ")
        )
    }))
}
