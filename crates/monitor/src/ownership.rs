//! Keeps root out of users' files.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use belljar_sys::dirs::real_path;

/// Whether no user owns anything on the way to `path`, and so could put a link there.
pub(crate) fn is_roots(path: &Path) -> bool {
    let is_owned = |path: &Path| {
        // From the top, so that the first of a user's directories ends the search.
        let mut steps = Vec::from_iter(path.ancestors()).into_iter().rev();
        steps.all(|step| fs::symlink_metadata(step).ok().is_none_or(|it| it.uid() == 0))
    };
    path.is_absolute() && is_owned(path) && is_owned(&real_path(path))
}

/// A user may look wherever the kernel allows. Root looks only at what is root's.
pub(crate) fn may_read(path: &Path) -> bool {
    !rustix::process::geteuid().is_root() || is_roots(path)
}
