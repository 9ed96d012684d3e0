//! Where the user's home and belljar's own files are.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use etcetera::BaseStrategy;
use etcetera::base_strategy::Xdg;

#[derive(Clone, Debug, PartialEq)]
pub struct Dirs {
    pub home: PathBuf,
    /// Holds `config.toml`.
    pub config: PathBuf,
    pub state: PathBuf,
}

#[derive(Debug, thiserror::Error)]
pub enum DirsError {
    #[error("cannot tell where your home is; set HOME to an absolute path")]
    NoHome,
    #[error("BELLJAR_HOME is {0:?}, which would differ in each directory; use an absolute path")]
    Relative(PathBuf),
}

impl Dirs {
    /// `BELLJAR_HOME` when it is set, otherwise the XDG directories.
    pub fn from_env() -> Result<Self, DirsError> {
        let xdg = Xdg::new().map_err(|_| DirsError::NoHome)?;
        let home = xdg.home_dir().to_owned();
        if home.is_relative() {
            return Err(DirsError::NoHome);
        }
        let (config, state) = match env::var_os("BELLJAR_HOME").filter(|dir| !dir.is_empty()) {
            Some(dir) if Path::new(&dir).is_relative() => {
                return Err(DirsError::Relative(dir.into()));
            }
            Some(dir) => (PathBuf::from(&dir), PathBuf::from(dir)),
            None => (
                xdg.config_dir().join("belljar"),
                xdg.state_dir().ok_or(DirsError::NoHome)?.join("belljar"),
            ),
        };
        Ok(Self { home, config, state })
    }

    /// Whether they are where they would be with no variable but `HOME` set.
    pub fn are_usual(&self) -> bool {
        self.config == self.home.join(".config/belljar")
            && self.state == self.home.join(".local/state/belljar")
    }

    /// Has another belljar find these same directories, even if no variable named them here.
    pub fn hand_to<'a>(&self, belljar: &'a mut Command) -> &'a mut Command {
        match self.config.parent().zip(self.state.parent()) {
            _ if Self::from_env().is_ok_and(|found| found == *self) => belljar,
            Some((config, state)) if self.config != self.state => belljar
                .env_remove("BELLJAR_HOME")
                .envs([("XDG_CONFIG_HOME", config), ("XDG_STATE_HOME", state)]),
            _ => belljar.env("BELLJAR_HOME", &self.state),
        }
    }

    /// A path as people write it, with `~` for the home.
    pub fn display(&self, path: &Path) -> String {
        tilde(&self.home, path)
    }
}

/// The same, for where only the home is known.
pub fn tilde(home: &Path, path: &Path) -> String {
    match path.strip_prefix(home) {
        Ok(rest) if rest.as_os_str().is_empty() => "~".to_owned(),
        Ok(rest) => format!("~/{}", rest.display()),
        Err(_) => path.display().to_string(),
    }
}

/// Resolves the links in as much of `path` as exists.
pub fn real_path(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => real_path(parent).join(name),
        _ => path.to_owned(),
    })
}
