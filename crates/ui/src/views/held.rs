//! The changes of a session that wait for the user's decision.

use belljar_event::Held;
use belljar_reading::patch;
use belljar_sys::Dirs;
use belljar_workspace::{HeldChange, Project};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::diff::{Diff, LARGEST};
use crate::case::Case;

const MOST_LINES: usize = 2000;

#[derive(Serialize)]
pub struct Waiting {
    #[serde(flatten)]
    pub held: Held,
    pub diff: Diff,
    /// A decision names this, and so holds only for what was shown.
    pub seen: String,
    /// Only a change that is shown whole can be accepted here.
    pub is_whole: bool,
}

/// `None` if no jar has run in the session's project.
pub fn waiting(case: &Case, dirs: &Dirs) -> anyhow::Result<Option<(Project, Vec<HeldChange>)>> {
    let start = &case.report().start;
    let known = start.jarred.then(|| Project::known_at(start.project.as_ref(), dirs));
    let Some(project) = known.transpose()?.flatten() else { return Ok(None) };
    belljar_session::sweep_after_crashes(&project, dirs)?;
    let mut changes = project.held_changes()?;
    changes.retain(|change| change.session == case.session.id().as_str());
    Ok(Some((project, changes)))
}

pub fn fingerprint(change: &HeldChange) -> String {
    let side = |side: &Option<(u32, Vec<u8>)>| {
        side.as_ref().map(|(mode, bytes)| (*mode, hex::encode(Sha256::digest(bytes))))
    };
    let sides = format!("{:?}", (&change.path, side(&change.before), side(&change.after)));
    hex::encode(Sha256::digest(sides))
}

impl From<&HeldChange> for Waiting {
    fn from(change: &HeldChange) -> Self {
        let held = change.summary.clone();
        let [before, after] = [&change.before, &change.after].map(patch::side);
        let can_show =
            |(_, bytes): &(u32, &[u8])| bytes.len() as u64 <= LARGEST && !patch::is_binary(bytes);
        let is_shown = change.aside.is_none() && [before, after].iter().flatten().all(can_show);
        let patch = is_shown.then(|| patch::unified(&held.path, before, after));
        let diff = Diff::new(&held.path, held.change.name(), patch.as_deref(), MOST_LINES);
        Self { is_whole: patch.is_some() && !diff.is_cut, seen: fingerprint(change), held, diff }
    }
}
