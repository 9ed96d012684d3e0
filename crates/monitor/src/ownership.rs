//! Keeps root out of users' files.

use std::fs::{self, DirBuilder, Metadata};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Component, Path, PathBuf};

/// As many as the kernel follows.
const MOST_LINKS: usize = 40;
const STICKY: u32 = 0o1000;

/// Whether no user can change anything on the way to `path`, now or later, and so put a link there.
pub(crate) fn is_roots(path: &Path) -> bool {
    path.is_absolute() && follow(PathBuf::new(), path, &mut 0).is_some()
}

/// A user may look wherever the kernel allows. Root looks only at what is root's.
pub(crate) fn may_read(path: &Path) -> bool {
    !rustix::process::geteuid().is_root() || is_roots(path)
}

/// As [`may_read`], once root has taken a name on the way that was still free, as one in /tmp is.
pub(crate) fn may_keep(directory: &Path) -> bool {
    let is_free = |it: &&Path| it.parent().is_some_and(is_roots) && !is_roots(it);
    may_read(directory)
        || directory.ancestors().find(is_free).is_some_and(|free| {
            DirBuilder::new().mode(0o700).create(free).is_ok() && is_roots(directory)
        })
}

/// Where `path` leads from `at`. Each step is checked before it is taken, a link's steps too.
fn follow(mut at: PathBuf, path: &Path, links: &mut usize) -> Option<PathBuf> {
    for step in path.components() {
        if step == Component::ParentDir {
            at.pop();
            continue;
        }
        let next = at.join(step);
        at = match fs::symlink_metadata(&next) {
            // In /tmp, a name that is still free is anybody's.
            Err(_) if fs::metadata(&at).is_ok_and(|it| is_shared(&it)) => return None,
            Err(_) => next,
            Ok(it) if it.uid() != 0 || *links == MOST_LINKS => return None,
            Ok(it) if it.is_symlink() => {
                *links += 1;
                follow(at, &fs::read_link(next).ok()?, links)?
            }
            Ok(it) if is_shared(&it) && !(it.is_dir() && it.mode() & STICKY != 0) => return None,
            Ok(_) => next,
        };
    }
    Some(at)
}

fn is_shared(status: &Metadata) -> bool {
    status.mode() & 0o002 != 0 || status.mode() & 0o020 != 0 && status.gid() != 0
}
