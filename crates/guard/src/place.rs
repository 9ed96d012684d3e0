//! The facts about this machine that the rules ask for.

use std::cell::{OnceCell, RefCell};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use belljar_catalog::credentials;
use belljar_policy::config::{Config, SYSTEM_FILE, Treatment};
use belljar_policy::{Facts, FileKind, Install, Machine, Suspicion};
use belljar_sys::case::{self, Spellings};
use belljar_sys::dirs::real_path;
use belljar_sys::{Dirs, Tree};

/// Where a call runs, as this process sees it.
pub struct Place<'a> {
    pub(crate) dirs: &'a Dirs,
    pub(crate) config: &'a Config,
    pub(crate) project: &'a Path,
    cwd: &'a Path,
    pub(crate) in_jar: bool,
    /// A line to the jar's supervisor, if one is open already.
    pub(crate) supervisor: Option<&'a UnixStream>,
    notices: RefCell<Vec<String>>,
    own_paths: OnceCell<Vec<PathBuf>>,
    spellings: Spellings,
}

impl<'a> Place<'a> {
    pub fn new(dirs: &'a Dirs, config: &'a Config, project: &'a Path, cwd: &'a Path) -> Self {
        let (supervisor, notices, own_paths, spellings) = Default::default();
        let in_jar = crate::in_jar();
        Self { dirs, config, project, cwd, in_jar, supervisor, notices, own_paths, spellings }
    }

    /// What the user should know of the facts behind the decisions so far.
    pub fn take_notices(&self) -> Vec<String> {
        self.notices.take()
    }

    pub(crate) fn notify(&self, notice: Option<String>) {
        let mut notices = self.notices.borrow_mut();
        let notice = notice.filter(|notice| !notices.contains(notice));
        notices.extend(notice);
    }

    pub(crate) fn read_bytes(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        let path = fs::canonicalize(path)?;
        if self.in_jar && self.is_secret(&path) {
            return Err(io::Error::other("it holds secrets"));
        }
        let (directory, name) = belljar_sys::tree::split(&path)?;
        Tree::open(directory)?.read(name, limit)
    }

    /// In a jar such a file is watched, and the guard's own look would set off the alarm.
    fn is_secret(&self, path: &Path) -> bool {
        let in_home = path.strip_prefix(&self.dirs.home).map(Path::to_string_lossy);
        in_home.is_ok_and(|path| credentials::home_credential(&path).is_some())
            || credentials::project_file(&path.to_string_lossy())
                .is_some_and(|kind| !(kind.mostly_settings && belljar_sys::files::is_program(path)))
            || self.config.treatment(path, &self.dirs.home, self.project) > Some(Treatment::Allow)
    }
}

impl Machine for Place<'_> {
    fn home(&self) -> &Path {
        &self.dirs.home
    }

    fn cwd(&self) -> &Path {
        self.cwd
    }

    fn variable(&self, name: &str) -> Option<String> {
        env::var_os(name).map(|value| value.to_string_lossy().into_owned())
    }

    fn kind(&self, path: &Path) -> Option<FileKind> {
        Some(match fs::symlink_metadata(path).ok()? {
            status if status.is_symlink() => FileKind::Link(fs::read_link(path).ok()?),
            status if status.is_dir() => FileKind::Directory,
            _ => FileKind::File,
        })
    }

    /// Where case usually matters, the file system is asked only about a name with capitals, and
    /// not about the way to the project or a file like its `README.md`: the rules for a project's
    /// files ignore case everywhere.
    fn stored_name(&self, path: &Path) -> Option<String> {
        let is_suspect = |name: &str| {
            let is_everyday = path.starts_with(self.project)
                && path.extension().is_some()
                && !name.starts_with('.');
            !is_everyday && case::fold(name) != name && !self.project.starts_with(path)
        };
        let name = path.file_name()?.to_str()?;
        (case::IS_USUALLY_IGNORED || is_suspect(name)).then(|| self.spellings.of(path))?
    }

    fn list(&self, directory: &Path, limit: usize) -> Vec<String> {
        let entries = fs::read_dir(directory).into_iter().flatten().flatten();
        entries.take(limit).map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
    }

    fn read(&self, path: &Path, limit: usize) -> Option<String> {
        Some(belljar_sys::files::decode(&self.read_bytes(path, limit as u64).ok()?).into_owned())
    }
}

impl Facts for Place<'_> {
    fn project(&self) -> &Path {
        self.project
    }

    fn own_paths(&self) -> &[PathBuf] {
        self.own_paths.get_or_init(|| {
            let Dirs { state, config, .. } = self.dirs;
            let mut paths = vec![state.clone(), config.clone()];
            // People link their configuration into a repository of dotfiles.
            let linked =
                [state, config, &crate::config::user_file(self.dirs)].map(|it| real_path(it));
            for path in linked {
                if !paths.iter().any(|known| path.starts_with(known)) {
                    paths.push(path);
                }
            }
            paths.extend(Path::new(SYSTEM_FILE).parent().map(Path::to_owned));
            paths.extend(env::current_exe());
            paths
        })
    }

    fn in_jar(&self) -> bool {
        self.in_jar
    }

    fn vet(&self, install: &Install) -> Vec<Suspicion> {
        self.suspicions(install)
    }
}
