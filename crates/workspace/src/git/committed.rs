//! The versions of a file that were committed outside any jar, which a checkout may bring back.
//!
//! A jar can rewrite the object database, so git only fetches objects: every hash from a trusted
//! tip down to the file is checked here.

use std::collections::{HashMap, HashSet};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use belljar_event::Moment;
use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::refs::Refs;
use super::sealed::SealedGit;
use crate::snapshot::{Stage, Store, Trees};
use crate::{GitDirs, Project, Result};

/// How far behind the tips a checkout is still recognised.
const RECENT_COMMITS: &str = "--max-count=1000";

/// Keeps what it has worked out, by git directory and then by path in the work tree.
#[derive(Default)]
pub struct Committed {
    repositories: HashMap<PathBuf, Repository>,
}

struct Repository {
    trees: HashSet<String>,
    /// Each version's mode, as git writes it, and id.
    files: HashMap<PathBuf, HashSet<(String, String)>>,
}

impl Committed {
    /// Whether `path` had this mode and these contents in such a commit. If in doubt, it had not.
    pub fn has(&mut self, project: &Project, path: &Path, mode: u32, contents: &[u8]) -> bool {
        let mut tops = path.ancestors().skip(1).take_while(|dir| dir.starts_with(project.root()));
        let nearest = tops.find_map(|top| {
            Some((path.strip_prefix(top).ok()?, GitDirs::claimed_by(&project.disk, top)?))
        });
        let Some((path, git)) = nearest.filter(|(_, git)| project.contains(&git.common)) else {
            return false;
        };
        let mode = match mode {
            _ if belljar_sys::tree::kind_of(mode).is_symlink() => "120000",
            _ if mode & 0o100 != 0 => "100755",
            _ => "100644",
        };
        // A checkout may have turned LF into CRLF.
        let unix = String::from_utf8_lossy(contents).replace("\r\n", "\n");
        let is_same = |(found, id): &(String, String)| {
            found == mode
                && [contents, unix.as_bytes()].iter().any(|bytes| is_id_of(id, "blob", bytes))
        };
        self.versions(project, &git, path).is_some_and(|versions| versions.iter().any(is_same))
    }

    fn versions(
        &mut self,
        project: &Project,
        git: &GitDirs,
        path: &Path,
    ) -> Option<&HashSet<(String, String)>> {
        let is_known =
            self.repositories.get(&git.common).is_some_and(|known| known.files.contains_key(path));
        if !is_known {
            let sealed = SealedGit::on(project, git).ok()?;
            if !self.repositories.contains_key(&git.common) {
                let trees = verified_trees(&sealed, tips_from_outside(project, git).ok()?).ok()?;
                self.repositories
                    .insert(git.common.clone(), Repository { trees, files: HashMap::new() });
            }
            let repository = self.repositories.get_mut(&git.common)?;
            let versions = entries_at(&sealed, &repository.trees, path).ok()?;
            repository.files.insert(path.to_owned(), versions);
        }
        self.repositories.get(&git.common)?.files.get(path)
    }
}

/// The ref values that first appeared while no session was running.
fn tips_from_outside(project: &Project, git: &GitDirs) -> Result<HashSet<String>> {
    let store = Store::open(project.state_dir())?;
    let trees = Trees::new(project, &store.objects);
    let (mut seen, mut states, mut tips, mut was_quiet) =
        (HashSet::new(), HashSet::new(), HashSet::new(), true);
    for point in store.journal.points() {
        let is_outside = was_quiet && point.is(Moment::Start);
        was_quiet = point.is(Moment::Exit) || !matches!(point.stage, Stage::Session(_));
        if !is_outside && !point.is(Moment::Exit) {
            continue;
        }
        let mut state = Vec::new();
        for path in [git.common.join("refs"), git.common.join("packed-refs"), git.dir.join("HEAD")]
        {
            state.push(
                trees.entry(point.tree(), &path)?.and_then(|entry| entry.dir().or(entry.saved())),
            );
        }
        if states.insert(state) {
            let refs = Refs::in_snapshot(&trees, point.tree(), git)?;
            let new = refs
                .0
                .keys()
                .filter_map(|name| refs.commit(name))
                .filter(|&id| seen.insert(id.to_owned()));
            tips.extend(new.filter(|_| is_outside).map(str::to_owned));
        }
    }
    Ok(tips)
}

/// The root trees of the tips and of their recent ancestors.
fn verified_trees(git: &SealedGit, tips: HashSet<String>) -> io::Result<HashSet<String>> {
    if tips.is_empty() {
        return Ok(tips);
    }
    let recent = git.run(
        &["rev-list", "--ignore-missing", RECENT_COMMITS, "--stdin"],
        lines(&tips).as_bytes(),
    )?;
    let recent = String::from_utf8_lossy(&recent);
    let mut objects =
        fetch(git, &recent.lines().map(str::to_owned).chain(tips.iter().cloned()).collect())?;
    let (mut reached, mut trees) = (Vec::from_iter(tips), HashSet::new());
    while let Some(id) = reached.pop() {
        let Some(object) = objects.remove(&id) else { continue };
        for line in String::from_utf8_lossy(&object).lines().take_while(|line| !line.is_empty()) {
            match line.split_once(' ') {
                Some(("tree", id)) => drop(trees.insert(id.to_owned())),
                Some(("parent" | "object", id)) => reached.push(id.to_owned()),
                _ => {}
            }
        }
    }
    Ok(trees)
}

fn entries_at(
    git: &SealedGit,
    roots: &HashSet<String>,
    path: &Path,
) -> io::Result<HashSet<(String, String)>> {
    let (mut trees, mut found) = (roots.clone(), HashSet::new());
    for name in path {
        let objects = fetch(git, &trees)?;
        found = objects
            .iter()
            .filter_map(|(id, tree)| entry_in(tree, name.as_bytes(), id.len() / 2))
            .collect();
        trees =
            found.iter().filter(|(mode, _)| mode == "40000").map(|(_, id)| id.clone()).collect();
    }
    Ok(found)
}

/// A tree is a run of `MODE NAME\0ID`.
fn entry_in(mut tree: &[u8], wanted: &[u8], id_length: usize) -> Option<(String, String)> {
    loop {
        let (label, rest) = tree.split_at(memchr::memchr(0, tree)?);
        let (mode, name) = label.split_at(memchr::memchr(b' ', label)?);
        let (id, rest) = rest[1..].split_at_checked(id_length)?;
        if &name[1..] == wanted {
            return Some((String::from_utf8_lossy(mode).into(), hex::encode(id)));
        }
        tree = rest;
    }
}

/// Those of the objects that exist and have the contents that their ids promise.
fn fetch(git: &SealedGit, ids: &HashSet<String>) -> io::Result<HashMap<String, Vec<u8>>> {
    let mut objects = HashMap::new();
    if ids.is_empty() {
        return Ok(objects);
    }
    let output = git.run(&["cat-file", "--batch", "--buffer"], lines(ids).as_bytes())?;
    let mut rest = &output[..];
    while let Some(end) = memchr::memchr(b'\n', rest) {
        let header = String::from_utf8_lossy(&rest[..end]);
        rest = &rest[end + 1..];
        let [id, kind, size] = header.split(' ').collect::<Vec<_>>()[..] else { continue };
        let Some((body, after)) = size.parse().ok().and_then(|size| rest.split_at_checked(size))
        else {
            break;
        };
        if ids.contains(id) && is_id_of(id, kind, body) {
            objects.insert(id.to_owned(), body.to_vec());
        }
        rest = after.get(1..).unwrap_or_default();
    }
    Ok(objects)
}

fn is_id_of(id: &str, kind: &str, body: &[u8]) -> bool {
    let header = format!("{kind} {}\0", body.len());
    id == match id.len() {
        40 => hex::encode(Sha1::new_with_prefix(header).chain_update(body).finalize()),
        _ => hex::encode(Sha256::new_with_prefix(header).chain_update(body).finalize()),
    }
}

fn lines(ids: &HashSet<String>) -> String {
    ids.iter().flat_map(|id| [id, "\n"]).collect()
}
