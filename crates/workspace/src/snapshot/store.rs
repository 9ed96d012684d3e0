//! A project's snapshots on disk, and how long they are kept.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use belljar_sys::files::{AtPath, create_private_dir};
use belljar_sys::lock::Lock;

use super::journal::{Journal, Point};
use super::objects::{Hash, Objects};
use super::save::{Progress, save};
use super::tree::entries;
use crate::scan::{Scan, file_clock};
use crate::{Project, Result};

const KEEP_SESSIONS: usize = 100;
pub const KEEP_BYTES: u64 = 10 << 30;

/// Held under an exclusive lock.
pub struct Store {
    pub objects: Objects,
    pub journal: Journal,
    dir: PathBuf,
    lock: Lock,
}

#[derive(Default)]
struct Marks {
    wanted: HashSet<Hash>,
    /// Kept apart, because a file can have the same bytes as a directory.
    dirs: HashSet<Hash>,
}

pub fn dir_in(state_dir: &Path) -> PathBuf {
    state_dir.join("snapshots")
}

impl Store {
    pub fn open(state_dir: &Path) -> Result<Self> {
        let dir = dir_in(state_dir);
        if !dir.is_dir() {
            create_private_dir(&dir)?;
        }
        let lock = Lock::on(&dir)?;
        Ok(Self { objects: Objects::open(&dir)?, journal: Journal::load(&dir)?, dir, lock })
    }

    pub fn save(
        &mut self,
        project: &Project,
        scan: &Scan,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Hash> {
        let latest = self.journal.points().next_back().map(|point| point.tree());
        save(project, scan, &mut self.objects, latest, progress)
    }

    /// Makes everything saved so far survive a power cut.
    pub fn sync(&self) -> Result<()> {
        let sync = || -> io::Result<()> {
            for entry in fs::read_dir(&self.dir)? {
                File::open(entry?.path())?.sync_data()?;
            }
            self.lock.sync_all()
        };
        Ok(sync().at("write", &self.dir)?)
    }

    /// Drops the sessions that are past the retention, but never the latest. Each limit has some
    /// slack, so that most exits find nothing to do.
    pub fn expire(mut self, keep: Duration) -> Result<()> {
        let (now, keep) = (file_clock(), i64::try_from(keep.as_nanos()).unwrap_or(i64::MAX));
        let is_due =
            self.journal.points().next().is_some_and(|first| now - first.time - keep / 30 > keep)
                || self.journal.session_count() > KEEP_SESSIONS + KEEP_SESSIONS / 4
                || self.objects.size() > KEEP_BYTES;
        if !is_due {
            return Ok(());
        }
        let points: Vec<_> = self.journal.points().collect();
        let (mut kept, mut marks, mut size) = (HashSet::new(), Marks::default(), 0);
        for latest in points.iter().rev() {
            // One that ran while the clock was behind says nothing of the age of those before it.
            if kept.contains(&latest.session) || !kept.is_empty() && now - latest.time > keep {
                continue;
            }
            let is_surplus = kept.len() == KEEP_SESSIONS;
            let session = points.iter().filter(|point| point.session == latest.session);
            let added = self.mark(session, &mut marks);
            let more: u64 = added.iter().map(|hash| self.objects.size_of(hash)).sum();
            if !kept.is_empty() && (is_surplus || size + more > KEEP_BYTES / 4 * 3) {
                for hash in &added {
                    marks.wanted.remove(hash);
                }
                break;
            }
            size += more;
            kept.insert(&latest.session);
        }
        let remaining: Vec<_> =
            points.iter().filter(|point| kept.contains(&point.session)).cloned().collect();
        self.journal.replace(&remaining)?;
        // Copying a large pack to free a little of it is not worth an exit's time.
        if size < self.objects.size() / 4 * 3 {
            self.objects.keep_only(&marks.wanted)
        } else {
            Ok(())
        }
    }

    /// Removes these snapshots, and every byte that no other snapshot needs.
    pub fn erase(mut self, is_erased: impl Fn(&Point) -> bool) -> Result<()> {
        let remaining: Vec<_> = self.journal.points().filter(|point| !is_erased(point)).collect();
        let mut marks = Marks::default();
        self.mark(remaining.iter(), &mut marks);
        // In this order, an erasure that is interrupted can be asked for again.
        self.objects.keep_only(&marks.wanted)?;
        self.journal.replace(&remaining)
    }

    /// Marks what these snapshots need, and returns whatever was not marked before.
    fn mark<'a>(&self, points: impl Iterator<Item = &'a Point>, marks: &mut Marks) -> Vec<Hash> {
        let (mut dirs, mut added) = (points.map(Point::tree).collect::<Vec<_>>(), Vec::new());
        while let Some(dir) = dirs.pop() {
            if !marks.dirs.insert(dir) {
                continue;
            }
            // What a damaged directory held is beyond reach in any case.
            let entries = entries(&self.objects, &dir).unwrap_or_default();
            dirs.extend(entries.iter().filter_map(|entry| entry.dir()));
            let contents = entries.iter().filter_map(|entry| entry.saved()).chain([dir]);
            added.extend(contents.filter(|&hash| marks.wanted.insert(hash)));
        }
        added
    }
}
