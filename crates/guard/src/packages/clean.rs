//! Remembering that a command's files hold nothing listed, so that each build need not read them.

use std::cell::RefCell;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use belljar_policy::Listing;
use belljar_sys::Dirs;
use belljar_workspace::file_clock;
use serde::{Deserialize, Serialize};

use crate::Place;
use crate::memo::Memo;

pub(super) const DIRECTORY: &str = "clean";
/// The jar's own, which ends with the session. A program there that could forge a memo could as
/// well start the package manager itself, and the gateway checks each download regardless.
const IN_JAR: &str = "/tmp/.belljar-clean";

/// A file's inode, size and change time, if it is there.
type Stamp = Option<(u64, u64, i64)>;

/// Differs whenever the index does. Take it before opening the index, so that a sync in between
/// is noticed next time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edition(Stamp);

#[derive(Default, Serialize, Deserialize)]
struct Known {
    index: Option<Edition>,
    files: Vec<(PathBuf, Stamp)>,
}

pub(super) struct Clean {
    memo: Memo<Known>,
    index: Edition,
    /// All the files that the answer will depend on.
    seen: RefCell<Vec<(PathBuf, Stamp)>>,
    began: i64,
}

impl Edition {
    pub fn current(dirs: &Dirs) -> Option<Self> {
        let (now, stamp) = (file_clock(), stamp(&belljar_intel::directory(dirs)));
        is_settled(stamp, now).then_some(Self(stamp))
    }
}

impl Clean {
    pub fn open(place: &Place, files: &[Listing], index: Edition) -> Option<Self> {
        let Place { dirs, config, in_jar, .. } = place;
        if files.iter().any(|file| file.written.is_some()) {
            return None;
        }
        let key =
            format!("{:?}", (env!("CARGO_PKG_VERSION"), files, &config.intel, &config.downloads));
        let name = blake3::hash(key.as_bytes()).to_hex();
        let directory = if *in_jar { IN_JAR.into() } else { dirs.state.join(DIRECTORY) };
        let memo = Memo::open_in(&directory, &name[..24]).ok()?;
        Some(Self { memo, index, seen: RefCell::default(), began: file_clock() })
    }

    pub fn still_holds(&self) -> bool {
        let Known { index, files } = &self.memo.value;
        *index == Some(self.index) && files.iter().all(|(path, then)| stamp(path) == *then)
    }

    pub fn depend_on(&self, path: &Path) {
        self.seen.borrow_mut().push((path.to_owned(), stamp(path)));
    }

    pub fn remember(mut self) {
        self.memo.value = Known { index: Some(self.index), files: self.seen.take() };
        if self.memo.value.files.iter().all(|(_, stamp)| is_settled(*stamp, self.began)) {
            // Without it the files are only read again.
            self.memo.save().ok();
        }
    }
}

/// Within one tick of the clock, a file could change again and look the same.
fn is_settled(stamp: Stamp, taken_after: i64) -> bool {
    stamp.is_none_or(|(.., changed)| changed < taken_after)
}

fn stamp(path: &Path) -> Stamp {
    let status = fs::metadata(path).ok()?;
    Some((status.ino(), status.size(), status.ctime() * 1_000_000_000 + status.ctime_nsec()))
}
