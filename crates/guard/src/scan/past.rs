//! The sessions that downloaded what is now known as malware.

use std::collections::BTreeMap;

use belljar_event::{Body, Package, Timestamp, Verdict};
use belljar_intel::{Index, Outcome};
use belljar_record::{Session, Store};
use belljar_sys::Dirs;

use super::{Result, config_for};

#[derive(Clone)]
pub struct Downloaded {
    pub package: Package,
    pub session: Session,
    pub reason: String,
    pub time: Timestamp,
    pub project: String,
}

/// Session by session.
pub fn downloads(dirs: &Dirs, index: &Index) -> Result<Vec<Downloaded>> {
    let mut found = Vec::new();
    for session in Store::new(&dirs.state).sessions()? {
        let Some((project, fetched)) = fetched(&session).filter(|it| !it.1.is_empty()) else {
            continue;
        };
        let config = config_for(dirs, project.as_ref())?;
        for (package, time) in fetched {
            let judgement = index.judge(&package, &config.intel, || false)?;
            if judgement.outcome > Outcome::Warn {
                let (session, project) = (session.clone(), project.clone());
                found.push(Downloaded {
                    package,
                    session,
                    reason: judgement.reason,
                    time,
                    project,
                });
            }
        }
    }
    Ok(found)
}

/// A jar's project, and when each public package first reached it. Only a jar's gateway sees that.
fn fetched(session: &Session) -> Option<(String, BTreeMap<Package, Timestamp>)> {
    let mut events = session.events().ok()?.without_bodies().flatten().map(|it| it.event);
    let start = match events.next()?.body {
        Body::SessionStart(start) if start.jarred => start,
        _ => return None,
    };
    let mut fetched = BTreeMap::new();
    for event in events {
        if let Body::Download(download) = event.body
            && download.verdict == Verdict::Allow
            && !download.private
        {
            fetched.entry(download.package).or_insert(event.time);
        }
    }
    Some((start.project, fetched))
}
