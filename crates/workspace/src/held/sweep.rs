//! Takes planted changes off the host. Doing so twice changes nothing more.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use belljar_catalog::code_paths::Runner;
use belljar_event::Held;
use belljar_sys::files::AtPath;
use rustix::fs::RenameFlags;

use super::baseline::search_at;
use super::blob::{Blob, Found, put, put_over};
use super::judge::{Judge, Objection, Verdict};
use super::scope::Role;
use super::shelf::Item;
use super::{Desk, covers, everyday};
use crate::git::{Committed, Facts};
use crate::scan::{MAX_DEPTH, Scan, file_clock};
use crate::{Error, Result};

/// How often a file may change under a judgement before it is left to its next event.
const ATTEMPTS: usize = 4;

pub struct Sweep<'a, 'd> {
    pub desk: &'a mut Desk<'d>,
    session: &'a str,
    committed: &'a mut Committed,
    /// No jar is left, so nothing is half-written or still needed.
    is_last: bool,
    pub outcome: Outcome,
}

#[derive(Default)]
pub struct Outcome {
    pub held: Vec<Held>,
    /// Files that lost their names while something may still have been writing them.
    pub displaced: Vec<(File, Item, u64)>,
    /// One path's failure does not spare the others.
    pub failure: Option<Error>,
    changed_files: bool,
}

impl<'a, 'd> Sweep<'a, 'd> {
    pub fn new(
        desk: &'a mut Desk<'d>,
        session: &'a str,
        committed: &'a mut Committed,
        is_last: bool,
    ) -> Self {
        Self { desk, session, committed, is_last, outcome: Outcome::default() }
    }

    /// Examines the whole project, and returns a walk of it as it then is.
    pub fn everything(&mut self) -> Result<Scan> {
        let project = self.desk.project;
        let mut scan = self.walk()?;
        // Taking a link away can bring a directory back into view.
        for _ in 0..ATTEMPTS {
            let baseline = &mut self.desk.baseline;
            let mut paths: BTreeSet<_> =
                baseline.files.keys().map(|path| path.to_path_buf()).collect();
            for place in &scan.places {
                baseline.scope.search(project, place, &mut paths);
            }
            for path in baseline.scope.off_the_walk() {
                search_at(project, &mut baseline.scope, path, &mut paths);
            }
            self.examine(paths);
            if !std::mem::take(&mut self.outcome.changed_files) {
                break;
            }
            scan = self.walk()?;
        }
        self.examine_copies();
        Ok(scan)
    }

    pub fn examine(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        for path in paths {
            for _ in 0..ATTEMPTS {
                match self.examine_one(&path) {
                    Err(Error::File(error)) if error.cause.kind() == io::ErrorKind::Interrupted => {
                    }
                    done => {
                        self.note(done);
                        break;
                    }
                }
            }
        }
    }

    /// Holds what the jar has written to its private copies. It keeps them until the next session.
    pub fn examine_copies(&mut self) {
        let targets: Vec<_> = self.desk.baseline.covered.keys().cloned().collect();
        for target in targets {
            for (path, copy) in covers::pairs(self.desk.project, &self.desk.baseline, &target) {
                let done = self.examine_copy(&path, &copy);
                self.note(done);
            }
        }
    }

    /// Brings an item up to date with what was written to its file after it was taken off the host.
    pub fn catch_up(&mut self, (file, item, id): &mut (File, Item, u64)) {
        let Ok(Some(now)) = Blob::read(file) else { return };
        if item.after.as_ref() != Some(&now) {
            let earlier = *id;
            item.after = Some(now);
            let shelved = self.shelve(item).and_then(|later| {
                *id = later;
                let labels = self.desk.shelf.labels()?;
                let stale = labels.iter().find(|label| label.id == earlier && later != earlier);
                stale.map_or(Ok(()), |label| self.desk.shelf.remove(label))
            });
            self.note(shelved);
        }
    }

    /// Git and other programs need no permission to list a directory, but a walk does.
    fn walk(&self) -> Result<Scan> {
        let project = self.desk.project;
        for place in project.places() {
            project.disk.unlock_dir(&place).at("open", &place)?;
        }
        for _ in 0..MAX_DEPTH {
            let scan = Scan::now(project)?;
            let hidden = scan
                .unseen()
                .into_iter()
                .filter(|dir| !self.desk.baseline.unseen.contains(dir.as_path()));
            if hidden.filter(|dir| matches!(project.disk.unlock_dir(dir), Ok(Some(_)))).count() == 0
            {
                return Ok(scan);
            }
        }
        Scan::now(project)
    }

    fn examine_one(&mut self, path: &Path) -> Result<()> {
        let (project, baseline) = (self.desk.project, &self.desk.baseline);
        let status = project.disk.status(path).ok();
        let is_link = status.is_some_and(|status| status.kind().is_symlink());
        let Some(role) = baseline.scope.role(project, path, is_link) else { return Ok(()) };
        if baseline.masked.contains(path) && !is_link
            || status.is_some() && baseline.opaque.get(path) == status.as_ref()
        {
            return Ok(());
        }
        let (found, old) =
            (Found::at(&project.disk, path).at("read", path)?, baseline.files.get(path));
        if found.blob().zip(old).is_some_and(|(new, old)| new.acts_like(old)) {
            return Ok(());
        }
        if covers::is_out_of_reach(project, baseline, path) || project.disk.is_foreign(path) {
            return self.take_as_users(path, found);
        }
        let (new, file) = match found {
            Found::Nothing => return self.examine_deleted(path, role),
            Found::Other => return self.set_aside(path, role),
            // An empty file runs nothing, and is usually about to be filled.
            Found::Blob(new, _) if new.bytes.is_empty() && (!self.is_last || old.is_none()) => {
                return Ok(());
            }
            Found::Blob(new, file) => (new, file),
        };
        let objection = match (Judge { project, baseline, committed: self.committed })
            .judge(path, role, &new)
        {
            Verdict::Hold(objection) if objection.can_wait && !self.is_last => return Ok(()),
            Verdict::Hold(objection) => objection,
            Verdict::Allow => {
                self.desk.baseline.allow(path, role, new);
                if let Some(top) = path.parent().filter(|_| role == Role::GitFile) {
                    self.desk.baseline.scope.note_git_dirs_of(project, top);
                }
                return Ok(());
            }
        };
        let item = self.item(path, role, Some(new), objection);
        let seen = status.filter(|status| project.disk.status(path).ok() == Some(*status));
        let seen = seen.ok_or(io::ErrorKind::Interrupted).at("read", path)?;
        // Stored first, so that a crash at any point loses nothing.
        let Ok(id) = self.shelve(&item) else { return self.set_aside(path, role) };
        match put_over(&project.disk, path, item.before.as_ref(), &seen) {
            Err(error) if error.kind() != io::ErrorKind::Interrupted => {
                return self.set_aside(path, role);
            }
            put => put.at("restore", path)?,
        }
        self.outcome.changed_files = true;
        self.desk.baseline.files.extend(item.before.clone().map(|before| (path.into(), before)));
        self.outcome.displaced.extend(file.map(|file| (file, item, id)));
        Ok(())
    }

    /// The change stays, and the jar's copy follows it unless the jar has changed that too.
    fn take_as_users(&mut self, path: &Path, found: Found) -> Result<()> {
        let (project, baseline) = (self.desk.project, &mut self.desk.baseline);
        let old = baseline.files.remove(path);
        baseline.files.extend(found.blob().map(|new| (path.into(), new.clone())));
        let Some(copy) = covers::copy_of(project, baseline, path) else { return Ok(()) };
        let follow = || match found.blob() {
            _ if Found::at(&project.disk, &copy)?.blob() != old.as_ref() => Ok(()),
            // The jar has this very inode mounted.
            Some(new) if baseline.covered.contains_key(path) => {
                project.disk.truncated(&copy)?.write_all(&new.bytes)
            }
            new => put(&project.disk, &copy, new),
        };
        Ok(follow().at("write", &copy)?)
    }

    /// Deleting runs no code, but it can take away the rules that bind an agent or the next jar.
    fn examine_deleted(&mut self, path: &Path, role: Role) -> Result<()> {
        let project = self.desk.project;
        let binds = matches!(role, Role::Run(Runner::Agent | Runner::Belljar));
        let Some(old) =
            self.desk.baseline.files.get(path).filter(|_| binds && self.is_last).cloned()
        else {
            return Ok(());
        };
        let below = project.name_of(path);
        let is_at_root =
            belljar_catalog::code_paths::project_paths().any(|code| code.covers(&below));
        if !is_at_root || self.went_with_a_checkout(path, &old) {
            return Ok(());
        }
        let everyday = role != Role::Run(Runner::Belljar);
        let item = self.item(
            path,
            role,
            None,
            Objection { instead: Some(old), everyday, ..Objection::default() },
        );
        if project.disk.status(path).is_ok() {
            self.move_aside(path)?;
        }
        put(&project.disk, path, item.before.as_ref()).at("restore", path)?;
        self.outcome.changed_files = true;
        self.shelve(&item).map(drop)
    }

    fn went_with_a_checkout(&mut self, path: &Path, old: &Blob) -> bool {
        let project = self.desk.project;
        let head = project.disk.status(&project.git_or_default().dir.join("HEAD"));
        head.is_ok_and(|head| head.changed >= self.desk.began(self.session))
            && !Facts::new(project).may_be_tracked(path)
            && self.committed.has(project, path, old.mode, &old.bytes)
    }

    fn examine_copy(&mut self, path: &Path, copy: &Path) -> Result<()> {
        let (project, baseline) = (self.desk.project, &self.desk.baseline);
        let Some(role) = baseline.scope.role(project, path, false) else { return Ok(()) };
        let (found, old) =
            (Found::at(&project.disk, copy).at("read", copy)?, baseline.files.get(path));
        let objection = match (found.blob(), old) {
            (Some(new), Some(old)) if new.acts_like(old) => return Ok(()),
            (Some(new), _) if !new.bytes.is_empty() => {
                Judge { project, baseline, committed: self.committed }.objection(path, role, new)
            }
            (_, Some(old)) if self.is_last => {
                Objection { instead: Some(old.clone()), everyday: true, ..Objection::default() }
            }
            _ => return Ok(()),
        };
        let item =
            Item { prevented: true, ..self.item(path, role, found.blob().cloned(), objection) };
        self.shelve(&item).map(drop)
    }

    /// What cannot be stored is moved to a name that nothing runs, which needs no free space.
    fn set_aside(&mut self, path: &Path, role: Role) -> Result<()> {
        let instead = self.desk.baseline.files.get(path).cloned();
        let item = self.item(path, role, None, Objection { instead, ..Objection::default() });
        let item = Item { aside: Some(self.move_aside(path)?.into()), ..item };
        self.outcome.changed_files = true;
        put(&self.desk.project.disk, path, item.before.as_ref()).at("restore", path)?;
        self.shelve(&item).map(drop)
    }

    fn move_aside(&self, path: &Path) -> Result<PathBuf> {
        let project = self.desk.project;
        let place = project.places().into_iter().find(|place| path.starts_with(place));
        let names = (file_clock()..).map(|number| format!(".belljar-held-{number}"));
        let mut free = names.map(|name| place.as_deref().unwrap_or(project.root()).join(name));
        let aside = free.find(|path| project.disk.status(path).is_err()).unwrap_or_default();
        project.disk.rename(path, &aside, RenameFlags::empty()).at("move aside", path)?;
        Ok(aside)
    }

    fn item(&self, path: &Path, role: Role, after: Option<Blob>, objection: Objection) -> Item {
        Item {
            session: self.session.to_owned(),
            path: path.into(),
            before: objection.instead,
            after,
            aside: None,
            what: role.describe().to_owned(),
            keys: objection.keys,
            settings: objection.settings,
            everyday: objection.everyday,
            prevented: false,
            is_lent: objection.can_wait && everyday::holds_saved_permissions(path),
        }
    }

    fn shelve(&mut self, item: &Item) -> Result<u64> {
        let (id, is_news) = self.desk.shelf.add(item)?;
        self.outcome.held.extend(is_news.then(|| item.event(self.desk.project, id)));
        Ok(id)
    }

    fn note(&mut self, done: Result<()>) {
        self.outcome.failure = self.outcome.failure.take().or(done.err());
    }
}
