//! One run of a program, with what the writer knows of it.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use belljar_catalog::build_files::is_generated_directory;
use belljar_catalog::paths::TEMPORARY_DIRECTORIES;
use belljar_event::{Body, Event, Timestamp};
use belljar_record::SessionId;
use belljar_session::runs::Run;

use super::trail::Trail;
use crate::programs::Known;

/// Past this, a run's files and names are recorded again if they come again.
const MOST_REMEMBERED: usize = 4096;

/// Forks share their parent's until they call exec.
pub(super) struct Life {
    pub run: Arc<Run>,
    pub trail: Rc<RefCell<Trail>>,
    /// Its exec, for a session that it joins later.
    pub exec: Option<Event>,
    /// The script that it runs, or else the program.
    pub tool: PathBuf,
    /// The agent or editor of which it is a part.
    pub known: Option<Known>,
    /// What `~` means to it.
    pub homes: Rc<[PathBuf]>,
    /// It runs a package that threat intel lists, or descends from a process that does.
    pub is_flagged: Cell<bool>,
    /// If it is a hook, the session that it last wrote to.
    pub session: RefCell<Option<SessionId>>,
    pub remembered: RefCell<HashSet<(&'static str, String)>>,
}

impl Life {
    pub fn record(&self, time: Timestamp, body: Body) {
        self.trail.borrow_mut().add(time, body);
    }

    /// Whether this is the first time that it does `what` to `subject`.
    pub fn is_first(&self, what: &'static str, subject: &str) -> bool {
        let mut remembered = self.remembered.borrow_mut();
        if remembered.len() == MOST_REMEMBERED {
            remembered.clear();
        }
        remembered.insert((what, subject.to_owned()))
    }

    /// The name of its tool, unless that may only be a disguise: a file in a temporary directory or
    /// among the project's own, one that a package's script brought, or one with code injected.
    pub fn trusted_name(&self) -> Option<&str> {
        let in_home = self.in_home(&self.tool).is_some();
        let is_temporary =
            !in_home && TEMPORARY_DIRECTORIES.iter().any(|it| self.tool.starts_with(it));
        let is_installed =
            |inside: &Path| self.run.script.is_none() && is_generated(&inside.to_string_lossy());
        let is_the_project_s = self.in_project(&self.tool).is_some_and(|it| !is_installed(it));
        let is_trusted = !(is_temporary || is_the_project_s || self.run.is_injected());
        self.tool.file_name()?.to_str().filter(|_| is_trusted)
    }

    /// A supervisor or a hook reads secrets in order to hide them, and has its own record.
    pub fn is_belljar(&self) -> bool {
        self.trusted_name() == Some("belljar")
    }

    pub fn in_home<'a>(&self, path: &'a Path) -> Option<&'a str> {
        self.homes.iter().find_map(|home| path.strip_prefix(home).ok()?.to_str())
    }

    /// An editor that was started in the home has no project.
    pub fn in_project<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let project = &self.trail.borrow().project;
        path.strip_prefix(project)
            .ok()
            .filter(|_| !self.homes.iter().any(|it| it.starts_with(project)))
    }
}

/// Whether a relative path leads through dependencies or build output.
pub(super) fn is_generated(path: &str) -> bool {
    path.rsplit('/').skip(1).any(is_generated_directory)
}
