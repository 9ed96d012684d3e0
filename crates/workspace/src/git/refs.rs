//! A repository's refs as a snapshot holds them, and the commits between two such states.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use belljar_event::{Commit, RefChange};

use super::sealed::SealedGit;
use crate::snapshot::{Difference, Hash, Trees};
use crate::{GitDirs, Project, Result};

const MAX_COMMITS: &str = "--max-count=200";
/// Each takes a run of git.
const MAX_REWRITE_CHECKS: usize = 20;
/// Far more than one line.
const MAX_LOOSE_REF: u64 = 4096;

/// Each full name, and `HEAD`, with a commit id or `ref: OTHER`.
#[derive(Debug, Default, PartialEq)]
pub struct Refs(pub BTreeMap<String, String>);

impl Project {
    /// The refs as they are now, for a session that has no snapshots.
    pub fn refs(&self) -> Refs {
        let (git, disk) = (self.git_or_default(), &self.disk);
        let mut refs =
            Refs::packed(&disk.read(&git.common.join("packed-refs")).unwrap_or_default());
        let mut names = vec!["refs".to_owned(), "HEAD".to_owned()];
        while let Some(name) = names.pop() {
            let path = if name == "HEAD" { &git.dir } else { &git.common }.join(&name);
            match disk.read(&path) {
                Ok(text) if !name.ends_with(".lock") => {
                    drop(refs.0.insert(name, first_line(&text)))
                }
                _ => names.extend(
                    disk.names(&path)
                        .iter()
                        .flatten()
                        .map(|inside| format!("{name}/{}", inside.display())),
                ),
            }
        }
        refs
    }
}

impl Refs {
    pub(crate) fn in_snapshot(trees: &Trees, top: Hash, git: &GitDirs) -> Result<Self> {
        let packed = trees.read(top, &git.common.join("packed-refs"))?.unwrap_or_default();
        let mut refs = Self::packed(&packed);
        let mut loose = Vec::new();
        trees.visit(top, &git.common.join("refs"), &mut |path, entry| {
            let name = path.strip_prefix(&git.common).ok().and_then(Path::to_str);
            let name =
                name.filter(|name| !name.ends_with(".lock") && entry.status.size < MAX_LOOSE_REF);
            loose.extend(name.map(str::to_owned).zip(entry.saved()));
        })?;
        for (name, hash) in loose {
            refs.0.insert(name, first_line(&trees.objects.read(&hash)?));
        }
        refs.0.extend(head_in(trees, top, git)?.map(|head| ("HEAD".to_owned(), head)));
        Ok(refs)
    }

    /// The commit that a name leads to.
    pub fn commit(&self, name: &str) -> Option<&str> {
        let value = self.0.get(name)?;
        let value = value.strip_prefix("ref: ").map_or(Some(value), |other| self.0.get(other))?;
        is_object_id(value).then_some(value)
    }

    /// The full name of the branch that is checked out.
    pub fn branch(&self) -> Option<&str> {
        self.0.get("HEAD")?.strip_prefix("ref: ")
    }

    /// The shared refs, so not `HEAD`, whose values differ.
    pub fn differing<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a str> {
        let differs = |name: &&str| *name != "HEAD" && self.0.get(*name) != other.0.get(*name);
        self.names_with(other).into_iter().filter(differs)
    }

    fn names_with<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a str> {
        self.0.keys().chain(other.0.keys()).map(String::as_str).collect()
    }

    /// What moved between this state and a later one. Where git cannot read the history, as after
    /// `rm -rf .git`, the refs are listed without commits.
    pub fn changes_to(&self, later: &Self, project: &Project) -> (Vec<RefChange>, Vec<Commit>) {
        let change = |name: &str| {
            let [from, to] = [self, later].map(|refs| refs.commit(name).map(str::to_owned));
            (from != to).then(|| RefChange { name: name.to_owned(), from, to, rewritten: false })
        };
        let mut changes: Vec<_> = self.names_with(later).into_iter().filter_map(change).collect();
        let sealed = changes
            .iter()
            .any(|change| change.to.is_some())
            .then(|| SealedGit::on(project, &project.git_or_default()));
        let Some(Ok(sealed)) = sealed else { return (changes, Vec::new()) };
        let is_local = |change: &RefChange| change.name.starts_with("refs/heads/");
        for change in changes.iter_mut().filter(|change| is_local(change)).take(MAX_REWRITE_CHECKS)
        {
            if let (Some(from), Some(to)) = (&change.from, &change.to) {
                let lost = sealed.run(&["rev-list", "-1", from, &format!("^{to}")], b"");
                change.rewritten = lost.is_ok_and(|lost| !lost.is_empty());
            }
        }
        let moved = changes.iter().filter(|change| is_local(change) || change.name == "HEAD");
        let tips = moved.filter_map(|change| change.to.as_deref());
        let commits = self.commits_beyond(tips, &sealed).unwrap_or_default();
        (changes, commits)
    }

    fn commits_beyond<'a>(
        &self,
        tips: impl Iterator<Item = &'a str>,
        git: &SealedGit,
    ) -> io::Result<Vec<Commit>> {
        let known = self.0.values().filter(|id| is_object_id(id)).map(|id| format!("^{id}\n"));
        let revisions: String = tips.map(|id| format!("{id}\n")).chain(known).collect();
        let format = "--format=%H%x00%<(100,trunc)%an%x00%<(200,trunc)%s";
        let args = ["rev-list", "--ignore-missing", MAX_COMMITS, format, "--stdin"];
        let listing = git.run(&args, revisions.as_bytes())?;
        let commit = |line: &str| {
            let mut fields = line.split('\0').map(|field| field.trim_end().to_owned());
            Some(Commit { id: fields.next()?, author: fields.next()?, subject: fields.next()? })
        };
        Ok(String::from_utf8_lossy(&listing).lines().filter_map(commit).collect())
    }

    fn packed(text: &[u8]) -> Self {
        let text = String::from_utf8_lossy(text);
        let pairs = text.lines().filter_map(|line| line.split_once(' '));
        let refs = pairs.filter(|(id, name)| is_object_id(id) && is_ref_name(name));
        Self(refs.map(|(id, name)| (name.to_owned(), id.to_owned())).collect())
    }
}

/// What `HEAD` says.
pub fn head_in(trees: &Trees, top: Hash, git: &GitDirs) -> Result<Option<String>> {
    let head =
        trees.entry(top, &git.dir.join("HEAD"))?.filter(|head| head.status.size < MAX_LOOSE_REF);
    head.and_then(|head| head.saved())
        .map(|hash| Ok(first_line(&trees.objects.read(&hash)?)))
        .transpose()
}

/// Whether this is a change to one of the files that hold a repository's shared refs.
pub fn is_ref_storage(difference: &Difference, git: &GitDirs) -> bool {
    let below = difference.path.strip_prefix(&git.common);
    below.is_ok_and(|path| path.starts_with("refs") || path == Path::new("packed-refs"))
}

/// A `packed-refs` file without some of its refs.
pub fn packed_without(text: &[u8], names: &[&str]) -> Vec<u8> {
    let mut is_dropped = false;
    let keep = |line: &&[u8]| {
        // A line that begins with `^` belongs to the tag above it.
        if !line.starts_with(b"^") {
            let name = line.trim_ascii_end().splitn(2, |&byte| byte == b' ').nth(1);
            is_dropped = names.iter().any(|dropped| name == Some(dropped.as_bytes()));
        }
        !is_dropped
    };
    text.split_inclusive(|&byte| byte == b'\n').filter(keep).flatten().copied().collect()
}

fn is_object_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A name that is safe to use as a path in the git directory.
fn is_ref_name(name: &str) -> bool {
    name.starts_with("refs/") && !name.contains("..")
}

fn first_line(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).lines().next().unwrap_or_default().to_owned()
}
