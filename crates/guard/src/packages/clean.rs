//! Remembering that a command's files hold nothing listed, so that each build need not read them.

use std::cell::RefCell;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use belljar_policy::Listing;
use belljar_policy::config::Config;
use belljar_sys::Dirs;
use belljar_workspace::file_clock;

use crate::memo::Memo;

pub(super) const DIRECTORY: &str = "clean";

/// A file's inode, size and change time, if it is there.
type Stamp = Option<(u64, u64, i64)>;

pub(super) struct Clean {
    memo: Memo<Vec<(PathBuf, Stamp)>>,
    /// All that the answer will depend on.
    seen: RefCell<Vec<(PathBuf, Stamp)>>,
    began: i64,
}

impl Clean {
    /// Must be opened before the index is, so that a sync in between is noticed next time.
    pub fn open(dirs: &Dirs, config: &Config, files: &[Listing]) -> Option<Self> {
        if files.is_empty() || files.iter().any(|file| file.written.is_some()) {
            return None;
        }
        let key =
            format!("{:?}", (env!("CARGO_PKG_VERSION"), files, &config.intel, &config.downloads));
        let name = blake3::hash(key.as_bytes()).to_hex();
        let memo = Memo::open_in(&dirs.state.join(DIRECTORY), &name[..24]).ok()?;
        let clean = Self { memo, seen: RefCell::default(), began: file_clock() };
        clean.depend_on(&belljar_intel::directory(dirs));
        Some(clean)
    }

    pub fn still_holds(&self) -> bool {
        let known = &self.memo.value;
        !known.is_empty() && known.iter().all(|(path, then)| stamp(path) == *then)
    }

    pub fn depend_on(&self, path: &Path) {
        self.seen.borrow_mut().push((path.to_owned(), stamp(path)));
    }

    pub fn remember(mut self) {
        self.memo.value = self.seen.take();
        // Within one tick of the clock, a file could change again and look the same.
        if self.memo.value.iter().filter_map(|it| it.1).all(|(.., time)| time < self.began) {
            // Without it the files are only read again.
            self.memo.save().ok();
        }
    }
}

fn stamp(path: &Path) -> Stamp {
    let status = fs::metadata(path).ok()?;
    Some((status.ino(), status.size(), status.ctime() * 1_000_000_000 + status.ctime_nsec()))
}
