//! Where a work tree keeps its git data.

use std::path::{Path, PathBuf};

use belljar_sys::dirs::real_path;
use rustix::fs::FileType;
use serde::{Deserialize, Serialize};

use crate::disk::{Disk, path_from};
use crate::state::raw_path;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GitDirs {
    /// Holds this work tree's `HEAD` and index. It is `common` or lies inside it.
    #[serde(with = "raw_path")]
    pub dir: PathBuf,
    /// Holds the objects, refs, hooks and config that linked worktrees share.
    #[serde(with = "raw_path")]
    pub common: PathBuf,
}

impl GitDirs {
    /// A git directory that shares nothing with another.
    pub(crate) fn at(dir: &Path) -> Self {
        Self { dir: dir.to_owned(), common: dir.to_owned() }
    }

    /// Where `work_tree/.git` claims that they are. `commondir` is never read: a jar can plant one,
    /// and git itself only ever makes it lead two levels up.
    pub(crate) fn claimed_by(disk: &Disk, work_tree: &Path) -> Option<Self> {
        let dot_git = work_tree.join(".git");
        let target = match disk.status(&dot_git).ok()?.kind() {
            FileType::Directory => return Some(Self::at(&dot_git)),
            FileType::Symlink => disk.read_link(&dot_git).ok()?,
            _ => path_from(disk.read(&dot_git).ok()?.strip_prefix(b"gitdir: ")?.trim_ascii_end()),
        };
        let dir = real_path(&work_tree.join(target));
        let common = match dir.parent().filter(|parent| parent.ends_with("worktrees")) {
            Some(worktrees) if disk.status(&dir.join("objects")).is_err() => worktrees.parent()?,
            _ => &dir,
        };
        Some(Self { common: common.to_owned(), dir })
    }

    /// Whether these are real git directories that name `work_tree` as theirs.
    pub(crate) fn link_back_to(&self, disk: &Disk, work_tree: &Path) -> bool {
        let leads_to = |text: &[u8], expected: &Path| {
            real_path(&self.dir.join(path_from(text.trim_ascii()))) == expected
        };
        if ["HEAD", "objects"].iter().any(|name| disk.status(&self.common.join(name)).is_err()) {
            return false;
        }
        if self.dir != self.common {
            let link = disk.read(&self.dir.join("gitdir"));
            return link.is_ok_and(|link| leads_to(&link, &work_tree.join(".git")));
        }
        // Submodules and separate git directories say `worktree = PATH`, as git writes it.
        ["config", "config.worktree"].iter().any(|name| {
            let config = disk.read(&self.dir.join(name)).unwrap_or_default();
            config.split(|&byte| byte == b'\n').any(|line| {
                line.trim_ascii().strip_prefix(b"worktree = ").is_some_and(|value| {
                    let unquoted = value.strip_prefix(b"\"").and_then(|v| v.strip_suffix(b"\""));
                    leads_to(unquoted.unwrap_or(value), work_tree)
                })
            })
        })
    }
}
