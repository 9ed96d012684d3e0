//! The project around the current directory, for commands that read or change its configuration.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use belljar_guard::config::{self, Config, Flags};
use belljar_sys::Dirs;
use belljar_workspace::Project;

use crate::text;

pub struct Here {
    pub dirs: Dirs,
    pub cwd: PathBuf,
    pub project: PathBuf,
}

impl Here {
    pub fn find() -> anyhow::Result<Self> {
        ensure!(
            !belljar_guard::in_jar(),
            "this works only outside the jar; the user can run it in their own terminal"
        );
        let dirs = Dirs::from_env()?;
        let cwd = env::current_dir().context("cannot tell the current directory")?;
        Ok(Self { project: Project::root_around(&cwd, &dirs), dirs, cwd })
    }

    /// Loads the configuration, and says what in it has no effect.
    pub fn config(&self, profile: Option<String>) -> anyhow::Result<Config> {
        let config =
            config::load(&self.dirs, &self.project, &Flags { profile, ..Flags::default() })?;
        for notice in &config.notices {
            eprintln!("belljar: {}", text::inert(&notice.to_string()));
        }
        Ok(config)
    }

    pub fn user_file(&self) -> String {
        self.dirs.display(&config::user_file(&self.dirs))
    }
}
