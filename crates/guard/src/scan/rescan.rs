//! Looking again, when the feeds say something new, at all that belljar has seen.

use std::collections::BTreeSet;
use std::path::PathBuf;

use belljar_intel::{Index, Outcome};
use belljar_sys::Dirs;
use belljar_sys::files;

use super::{Downloaded, Hit, Result, Sweep, downloads};

/// In the state directory: what the last rescan found, which is no longer news.
const TOLD: &str = "rescan-told";

/// What the user has not been told of yet.
pub struct Rescan {
    pub hits: Vec<Hit>,
    pub downloads: Vec<Downloaded>,
    /// All that was found, if that differs from last time.
    changed: Option<BTreeSet<String>>,
    path: PathBuf,
}

impl Rescan {
    pub fn run(dirs: &Dirs) -> Result<Self> {
        let index = Index::open(dirs)?;
        let mut sweep = Sweep::new(dirs, &index);
        sweep.known_projects()?;
        sweep.extensions()?;
        let (mut hits, mut downloads) = (sweep.hits, downloads(dirs, &index)?);

        let path = dirs.state.join(TOLD);
        let told = files::read(&path)?.unwrap_or_default();
        let told: BTreeSet<String> = serde_json::from_slice(&told).unwrap_or_default();
        let mut current = BTreeSet::new();
        let mut is_news = |key: String| !told.contains(&key) & current.insert(key);
        hits.retain(|hit| {
            let (outcome, corroborated) = (hit.judgement.outcome, hit.judgement.corroborated);
            outcome > Outcome::Warn
                && is_news(format!("{} {} {corroborated}", hit.package, hit.path.display()))
        });
        downloads.retain(|it| is_news(format!("{} {}", it.package, it.session.id())));
        Ok(Self { hits, downloads, changed: (current != told).then_some(current), path })
    }

    /// Call once the user has been told.
    pub fn remember(self) -> Result<()> {
        let Some(found) = self.changed else { return Ok(()) };
        Ok(files::replace_json(&self.path, &found)?)
    }
}
