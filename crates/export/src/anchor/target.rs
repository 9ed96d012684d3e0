//! The three kinds of place that can keep receipts.

use std::io::Write;
use std::path::{self, Component, Path, PathBuf};
use std::{env, fmt, fs, io};

use belljar_record::Receipt;
use belljar_sys::Dirs;
use belljar_sys::files::{AtPath, without_bom};
use belljar_sys::net::is_offline;
use belljar_workspace::JarWritable;
use serde::{Deserialize, Serialize};

use super::git::Scratch;
use crate::sink::open_for_lines;
use crate::{Endpoint, Error, Header, Result};

const DEFAULT_REF: &str = "refs/belljar/anchors";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// Each receipt is appended as a line.
    File(PathBuf),
    /// Each receipt is the message of a commit on the ref.
    Git { repository: String, name: String },
    /// Each receipt is posted, and a GET returns them all.
    Web(Endpoint),
}

impl Target {
    /// `FILE`, `git:REPOSITORY[#REF]` or `URL`.
    pub fn parse(text: &str, headers: Vec<Header>, dirs: &Dirs) -> Result<Self> {
        let absolute = |text: &str| match text.strip_prefix("~/") {
            Some(rest) => Ok(dirs.home.join(rest)),
            None => from_here(text).at("find", text),
        };
        let is_git_address = ["git://", "git@", "ssh://"].iter().any(|it| text.starts_with(it));
        let git = if is_git_address { Some(text) } else { text.strip_prefix("git:") };
        let Some(git) = git else {
            return Ok(match Endpoint::parse(text, headers)? {
                Some(endpoint) => Self::Web(endpoint),
                None => Self::File(absolute(text)?),
            });
        };
        let (repository, name) = git.rsplit_once('#').unwrap_or((git, DEFAULT_REF));
        if !name.starts_with("refs/") {
            return Err(Error::BadRef(name.to_owned()));
        }
        let repository = repository.strip_prefix("file://").unwrap_or(repository);
        // Git's own rule: a colon before the first slash makes it an address.
        let repository = match repository.split('/').next().is_some_and(|it| it.contains(':')) {
            true => repository.to_owned(),
            false => absolute(repository)?.to_string_lossy().into_owned(),
        };
        Ok(Self::Git { repository, name: name.to_owned() })
    }

    /// Its path, unless it is reached over the network.
    pub fn local_path(&self) -> Option<&Path> {
        match self {
            Self::File(path) => Some(path),
            Self::Git { repository, .. } => {
                Some(Path::new(repository)).filter(|it| it.is_absolute())
            }
            Self::Web(_) => None,
        }
    }

    pub fn receipts(&self, dirs: &Dirs) -> Result<Vec<Receipt>> {
        let bytes = match self {
            Self::File(path) => fs::read(path).at("read", path)?,
            Self::Git { repository, name } => {
                Scratch::new(&self.check(dirs)?)?.messages(repository, name)?
            }
            Self::Web(endpoint) => endpoint.client()?.get()?,
        };
        let json = without_bom(&bytes);
        let receipts = match json.trim_ascii_start().starts_with(b"[") {
            true => serde_json::from_slice(json),
            false => serde_json::Deserializer::from_slice(json).into_iter().collect(),
        };
        let receipts: Vec<_> =
            receipts.map_err(|cause| Error::NotReceipts { target: self.to_string(), cause })?;
        if receipts.is_empty() { Err(Error::NoReceipts(self.to_string())) } else { Ok(receipts) }
    }

    pub(super) fn deliver(&self, dirs: &Dirs, receipt: &Receipt) -> Result<()> {
        let writable = self.check(dirs)?;
        let line = serde_json::to_string(receipt).map_err(Error::Encode)? + "\n";
        match self {
            Self::File(path) => {
                let mut file = open_for_lines(&belljar_sys::dirs::real_path(path))?;
                Ok(file.write_all(line.as_bytes()).at("write", path)?)
            }
            Self::Git { repository, name } => Scratch::new(&writable)?.add(repository, name, &line),
            Self::Web(endpoint) => {
                endpoint.client()?.post("application/json", line.as_bytes()).map(drop)
            }
        }
    }

    /// In a place that a jar can write, a link or a git hook could turn a delivery against the host.
    fn check(&self, dirs: &Dirs) -> Result<JarWritable> {
        let writable = JarWritable::load(dirs)?;
        match self.local_path() {
            Some(path) if writable.contains(path) => Err(Error::JarWritable(path.to_owned())),
            None if is_offline() => Err(Error::Offline(self.to_string())),
            _ => Ok(writable),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Git { repository, name } => match Endpoint::parse(repository, Vec::new()) {
                Ok(Some(without_password)) => write!(f, "git:{without_password}#{name}"),
                _ => write!(f, "git:{repository}#{name}"),
            },
            Self::Web(endpoint) => endpoint.fmt(f),
        }
    }
}

/// Leading `..` are taken off the current directory, so that a path which leaves a project does not
/// pass through it.
fn from_here(text: &str) -> io::Result<PathBuf> {
    let mut parts = Path::new(text).components().peekable();
    if parts.peek() != Some(&Component::ParentDir) {
        return path::absolute(text);
    }
    let mut path = env::current_dir()?;
    while parts.next_if_eq(&Component::ParentDir).is_some() {
        path.pop();
    }
    path.extend(parts);
    Ok(path)
}
