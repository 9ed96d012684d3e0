//! Reads the layers of configuration from where they are kept.

use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use belljar_event::Layer;
pub use belljar_policy::config::{Config, Flags};
use belljar_policy::config::{
    ConfigError, Document, Layers, PROJECT_FILE, SYSTEM_FILE, Written, loosenings, resolve,
};
use belljar_sys::files::{self, AtPath, FileError, if_exists, write_private};
use belljar_sys::{Dirs, Tree};

/// The most that a project's file may hold, in bytes.
const PROJECT_FILE_LIMIT: u64 = 256 << 10;

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Invalid(#[from] ConfigError),
    #[error("{0} is not UTF-8 text; save it again as UTF-8")]
    NotText(String),
}

/// The configuration for a project, with the chosen profile resolved.
pub fn load(dirs: &Dirs, project: &Path, flags: &Flags) -> Result<Config, LoadError> {
    let mut config = OwnLayers::read(dirs)?.with_project(project, flags)?;
    // macOS has no jar of its own.
    if cfg!(target_os = "macos") {
        config.jar.image.get_or_insert_with(|| belljar_catalog::toolchains::DEFAULT_IMAGE.into());
    }
    Ok(config)
}

/// The layers that no project has a say in.
#[derive(Debug)]
pub struct OwnLayers<'a> {
    dirs: &'a Dirs,
    layers: Layers,
}

impl<'a> OwnLayers<'a> {
    pub fn read(dirs: &'a Dirs) -> Result<Self, LoadError> {
        let system = read_own(dirs, Path::new(SYSTEM_FILE), Layer::System)?;
        let user = read_own(dirs, &user_file(dirs), Layer::User)?;
        Ok(Self { dirs, layers: Layers { system, user, ..Layers::default() } })
    }

    pub fn alone(&self) -> Result<Config, LoadError> {
        Ok(resolve(&self.layers, &Flags::default(), &self.dirs.home)?)
    }

    pub(crate) fn with_project(&self, project: &Path, flags: &Flags) -> Result<Config, LoadError> {
        let mut layers = self.layers.clone();
        layers.grants = read_own(self.dirs, &grants_file(self.dirs, project), Layer::User)?;
        if let Some(file) = ProjectFile::read(self.dirs, project)? {
            (layers.project, layers.trusted) = (file.document()?, file.is_trusted()?);
        }
        Ok(resolve(&layers, flags, &self.dirs.home)?)
    }
}

pub fn user_file(dirs: &Dirs) -> PathBuf {
    dirs.config.join("config.toml")
}

/// Holds what the user allowed for one project, out of that project's reach.
pub fn grants_file(dirs: &Dirs, project: &Path) -> PathBuf {
    per_project(dirs, "grants", project)
}

/// A project's file as it was read once, so that what the user is shown is what they trust.
#[derive(Debug)]
pub struct ProjectFile<'a> {
    dirs: &'a Dirs,
    project: &'a Path,
    bytes: Vec<u8>,
}

impl<'a> ProjectFile<'a> {
    pub fn read(dirs: &'a Dirs, project: &'a Path) -> Result<Option<Self>, LoadError> {
        Ok(read_project_file(project)?.map(|bytes| Self { dirs, project, bytes }))
    }

    pub fn is_trusted(&self) -> Result<bool, FileError> {
        Ok(files::read(&trusted_copy(self.dirs, self.project))?
            .is_some_and(|copy| copy == self.bytes))
    }

    /// The settings that only trust would put in force.
    pub fn loosenings(&self) -> Result<Vec<Written>, LoadError> {
        let mut layers = OwnLayers::read(self.dirs)?.layers;
        layers.project = self.document()?;
        Ok(loosenings(&layers, &self.dirs.home)?)
    }

    fn document(&self) -> Result<Document, LoadError> {
        parse(&self.bytes, PROJECT_FILE, Layer::Project)
    }

    pub fn trust(&self) -> Result<(), FileError> {
        write_private(&trusted_copy(self.dirs, self.project), &self.bytes)
    }
}

/// Whether there was any trust to withdraw.
pub fn revoke_trust(dirs: &Dirs, project: &Path) -> Result<bool, FileError> {
    files::remove(&trusted_copy(dirs, project))
}

fn read_own(dirs: &Dirs, path: &Path, layer: Layer) -> Result<Document, LoadError> {
    files::read(path)?
        .map_or_else(|| Ok(Document::default()), |bytes| parse(&bytes, &dirs.display(path), layer))
}

fn read_project_file(project: &Path) -> Result<Option<Vec<u8>>, FileError> {
    let path = project.join(PROJECT_FILE);
    let read = || {
        // Most projects have none, and asking costs less than opening the tree.
        if fs::symlink_metadata(&path)?.is_symlink() {
            return Err(io::Error::other("it is a link; put the file itself there"));
        }
        Tree::open(project)?.read(PROJECT_FILE.as_ref(), PROJECT_FILE_LIMIT)
    };
    if_exists(read()).at("read", &path)
}

fn parse(bytes: &[u8], name: &str, layer: Layer) -> Result<Document, LoadError> {
    let text = str::from_utf8(bytes).map_err(|_| LoadError::NotText(name.to_owned()))?;
    Ok(Document::parse(text, name, layer)?)
}

fn trusted_copy(dirs: &Dirs, project: &Path) -> PathBuf {
    per_project(dirs, "trusted", project)
}

fn per_project(dirs: &Dirs, kind: &str, project: &Path) -> PathBuf {
    dirs.state.join(kind).join(format!("{}.toml", project_key(project)))
}

/// What a project's files in the state directory are named after.
pub(crate) fn project_key(project: &Path) -> String {
    blake3::hash(project.as_os_str().as_bytes()).to_hex()[..24].to_owned()
}
