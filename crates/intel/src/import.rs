//! Feeds from files, for machines that fetch none.

use std::path::Path;

use belljar_catalog::packages::ecosystem;
use belljar_sys::Dirs;

use crate::formats::{Batch, Format, Tally};
use crate::home::Home;
use crate::store::{Origin, Source};
use crate::table::{Rebuilt, begin, rebuild};
use crate::{Error, documents};

#[derive(Debug)]
pub struct Imported {
    pub tally: Tally,
    /// Whether what was imported of this feed before was damaged, and so is gone.
    pub lost_earlier: bool,
    pub index: Rebuilt,
}

/// Adds to earlier imports. A later revision of a record replaces the earlier, or withdraws it.
pub fn import(dirs: &Dirs, format: Format, path: &Path) -> Result<Imported, Error> {
    let (home, source) = (Home::of(dirs), Source::imported(format.feed()));
    let mut batch = Batch::default();
    let mut read = |name: &str, bytes: &[u8]| {
        // A zip's entries are named by their paths within it.
        if Path::new(name).starts_with(path) || !is_foreign(format, name) {
            batch.read(format, name, bytes);
        }
    };
    documents::in_path(path, |name| is_foreign(format, name), &mut read)?;
    let Batch { records: new, tally, .. } = batch;
    if tally.understood() == 0 {
        let why = match tally.examples.first() {
            Some(example) => format!("nothing in it is in {}'s format ({example})", format.feed()),
            None => "it holds no records".to_owned(),
        };
        return Err(Error::Unreadable { name: path.display().to_string(), why });
    }

    let writing = home.write()?;
    begin(&writing)?;
    let earlier = source.load(&home);
    let lost_earlier = earlier.is_none() && Source::stored(&home)?.contains(&source);
    let mut records = earlier.unwrap_or_default().1;
    records.merge(new);
    source.save(&writing, Origin { malformed: tally.malformed, ..Origin::default() }, &records)?;
    drop(records);
    Ok(Imported { tally, lost_earlier, index: rebuild(&writing)? })
}

/// DataDog's manifests do not say which ecosystem they are for, and its repository keeps both
/// beside zips of the malware itself.
fn is_foreign(format: Format, name: &str) -> bool {
    let Format::Datadog(own) = format else { return false };
    let named: Vec<_> = name.split(|c: char| !c.is_alphanumeric()).filter_map(ecosystem).collect();
    !documents::is_json(name) || !named.is_empty() && !named.contains(&own)
}

/// Drops all that was imported or fetched of a feed.
pub fn forget(dirs: &Dirs, feed: &str) -> Result<Rebuilt, Error> {
    let home = Home::of(dirs);
    let writing = home.write()?;
    let mut sources = Source::stored(&home)?;
    sources.retain(|source| source.feed == feed);
    if sources.is_empty() {
        let why = format!("no feed is called {feed}; `belljar intel status` lists them");
        return Err(Error::Refused(why));
    }
    sources.iter().try_for_each(|source| writing.remove(&source.file_name()))?;
    Ok(rebuild(&writing)?)
}
