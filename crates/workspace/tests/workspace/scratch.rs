//! A scratch home with a git repository in it.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use belljar_event::{Moment, Snapshot};
use belljar_sys::Dirs;
use belljar_workspace::{Project, Result, Survey};
use tempfile::TempDir;

pub struct Scratch {
    pub dirs: Dirs,
    pub root: PathBuf,
    _home: TempDir,
}

/// Surveys a project, and masks each untracked secret file that is not empty.
pub fn masking(project: &Project) -> Survey {
    let survey = project.survey().unwrap();
    let masked = survey.secrets.iter().filter(|file| !file.tracked).map(|file| file.path.clone());
    let masked = masked.filter(|path| path.metadata().unwrap().len() > 0);
    project.remember_masked(&masked.collect::<Vec<_>>()).unwrap();
    survey
}

pub fn take(project: &Project, id: &str, moment: Moment) -> Snapshot {
    project.snapshot(id, moment).unwrap().unwrap()
}

impl Scratch {
    /// Runs `setup` in a repository that has one commit.
    pub fn new(setup: &str) -> Self {
        let temporary = TempDir::new().unwrap();
        let home = fs::canonicalize(&temporary).unwrap();
        let root = home.join("project");
        fs::create_dir(&root).unwrap();
        let config = "[user]\nname = T\nemail = t@example.com\n[protocol]\nallow = always\n";
        fs::write(home.join(".gitconfig"), config).unwrap();
        let dirs = Dirs { config: home.join("config"), state: home.join("state"), home };
        let scratch = Self { dirs, root, _home: temporary };
        scratch.sh("git init -qb main; echo hi >README; git add -A; git commit -qm start");
        scratch.sh(setup);
        scratch
    }

    pub fn sh(&self, script: &str) -> String {
        let output = Command::new("bash")
            .args(["-ec", script])
            .current_dir(&self.root)
            .env_clear()
            .env("PATH", env::var_os("PATH").unwrap())
            .env("HOME", &self.dirs.home)
            .output()
            .unwrap();
        assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    pub fn discover(&self, from: &str) -> Result<Project> {
        Project::discover(&self.root.join(from), &self.dirs)
    }

    pub fn project(&self) -> Project {
        self.discover("").unwrap()
    }

    /// Runs `script` between a session's first and last snapshots, and returns the last.
    pub fn session(&self, id: &str, script: &str) -> Snapshot {
        let project = self.begin(id);
        self.sh(script);
        project.finish(id, Some(Duration::from_hours(24))).snapshot.unwrap().unwrap()
    }

    pub fn begin(&self, id: &str) -> Project {
        let project = self.project();
        project.first_snapshot(id, &masking(&project), &mut |_| ()).unwrap();
        project
    }
}
