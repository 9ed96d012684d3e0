//! The project's package caches, which are too large to copy and so stay in the store.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use belljar_catalog::toolchains::CACHE_DIRECTORIES;
use belljar_container::STORE;
use belljar_event::Ecosystem;
use belljar_jar::{Access, Mount, Source};
use belljar_sys::Tree;

use crate::downloads::caches::{Era, empty_caches};
use crate::enclosure::Blueprint;

/// Within the store. It is laid out as a home is.
const CACHES: &str = "caches";

pub(super) fn mount(blueprint: &mut Blueprint) -> io::Result<()> {
    let store = Tree::open(Path::new(STORE))?;
    store.create_dir(CACHES.as_ref())?;
    let (home, mounts) = (&blueprint.duties.home, blueprint.plan.mounts.clone());
    // What the user passed in stays as it is.
    let is_free = |cache: &&&str| {
        let holds =
            |mount: &Mount| mount.target() != home && home.join(cache).starts_with(mount.target());
        !mounts.iter().any(holds)
    };
    for cache in CACHE_DIRECTORIES.iter().filter(is_free) {
        let kept = Path::new(CACHES).join(cache);
        store.create_dir(&kept)?;
        let source = Source::Host(in_store(kept).into(), Access::Writable);
        blueprint.plan.mounts.insert(0, Mount::place(home.join(cache), source));
    }
    Ok(())
}

/// Empties an ecosystem's caches unless they are of this era. `state` is the session's workspace.
pub(super) fn renew(ecosystem: Ecosystem, era: Era, state: &Path) -> io::Result<()> {
    // Beside the caches, where no jar can write.
    let path = in_store(format!("era-{ecosystem}.v1.json"));
    let mut mark =
        File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    mark.lock()?;
    let (mut borne, wanted) = (Vec::new(), serde_json::to_vec(&era)?);
    mark.read_to_end(&mut borne)?;
    if era.is_some() && borne == wanted {
        return Ok(());
    }
    empty_caches(ecosystem, &Tree::open(&in_store(CACHES))?, state)?;
    mark.set_len(0)?;
    mark.write_all_at(&wanted, 0)
}

fn in_store(path: impl AsRef<Path>) -> PathBuf {
    Path::new(STORE).join(path)
}

#[cfg(test)]
mod tests {
    use belljar_catalog::programs::PACKAGE_CACHES;

    use super::*;

    #[test]
    fn every_cache_that_may_need_emptying_is_in_the_store() {
        for cache in PACKAGE_CACHES.iter().flat_map(|(_, paths)| *paths) {
            assert!(CACHE_DIRECTORIES.iter().any(|it| Path::new(cache).starts_with(it)), "{cache}");
        }
    }
}
