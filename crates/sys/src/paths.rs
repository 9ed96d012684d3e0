//! Working out where a path leads.

use std::fs;
use std::path::{Component, Path, PathBuf};

/// As many links as the kernel follows in one path.
const MOST_LINKS: usize = 40;

/// Joins two paths and removes `.` and `..`, without looking at the disk.
pub fn join_lexically(base: &Path, path: &Path) -> PathBuf {
    let mut joined = base.to_owned();
    path.components().for_each(|component| step(&mut joined, component));
    joined
}

/// An absolute path, as a [`crate::Tree`] at `/` takes it.
pub fn below_root(path: &Path) -> &Path {
    path.strip_prefix("/").unwrap_or(path)
}

/// Follows `path` one name at a time. `admit` is shown each place on the way, with its text if it
/// is a link. `None` if it refuses one, or the links go round.
pub fn resolve(
    path: &Path,
    mut admit: impl FnMut(&Path, Option<&Path>) -> bool,
) -> Option<PathBuf> {
    follow(PathBuf::new(), path, &mut admit, &mut 0)
}

fn follow(
    mut reached: PathBuf,
    path: &Path,
    admit: &mut dyn FnMut(&Path, Option<&Path>) -> bool,
    links: &mut usize,
) -> Option<PathBuf> {
    for component in path.components() {
        step(&mut reached, component);
        let link = fs::read_link(&reached).ok();
        *links += usize::from(link.is_some());
        if *links > MOST_LINKS || !admit(&reached, link.as_deref()) {
            return None;
        }
        if let Some(target) = link {
            reached.pop();
            reached = follow(reached, &target, admit, links)?;
        }
    }
    Some(reached)
}

fn step(path: &mut PathBuf, component: Component) {
    match component {
        Component::CurDir => {}
        Component::ParentDir => drop(path.pop()),
        name => path.push(name),
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_link_is_followed_only_if_it_is_admitted_and_ends() {
        let scratch = tempfile::tempdir().unwrap();
        let at = |name| scratch.path().canonicalize().unwrap().join(name);
        symlink("./a/../real", at("link")).unwrap();
        symlink("loop", at("loop")).unwrap();
        assert_eq!(resolve(&at("link/file"), |_, _| true), Some(at("real/file")));
        assert_eq!(resolve(&at("link/file"), |_, link| link.is_none()), None);
        assert_eq!(resolve(&at("loop"), |_, _| true), None);
    }
}
