//! Runs git on a repository's data without letting it see the repository.
//!
//! Git is given an empty git directory of belljar's own and no configuration at all, so there is no
//! fsmonitor, filter, hook, pager, include or promisor remote for it to run.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use belljar_sys::child::output_within;
use tempfile::TempDir;

use crate::{GitDirs, Project};

/// A FIFO among the objects would otherwise hold git for ever.
const DEADLINE: Duration = Duration::from_secs(10);

pub struct SealedGit {
    program: PathBuf,
    scratch: TempDir,
    repository: Option<GitDirs>,
}

impl SealedGit {
    /// A git that knows no repository, to parse configuration.
    pub fn new(project: &Project) -> io::Result<Self> {
        let writable = project.jar_writable();
        let program = writable.find_program("git").ok_or_else(|| {
            io::Error::other("no git on PATH, outside the directories that a jar can write")
        })?;
        // TMPDIR could lie in a project, unless no jar has ever had one.
        let scratch = match writable.projects_dir() {
            projects if projects.is_dir() => TempDir::with_prefix_in("git-", projects)?,
            _ => TempDir::new()?,
        };
        Ok(Self { program, scratch, repository: None })
    }

    /// A git that can read the repository's objects.
    pub fn on(project: &Project, repository: &GitDirs) -> io::Result<Self> {
        let git = Self { repository: Some(repository.clone()), ..Self::new(project)? };
        let scratch = git.scratch.path();
        fs::create_dir(scratch.join("refs"))?;
        fs::write(scratch.join("HEAD"), "ref: refs/heads/none\n")?;
        let config = project.disk.read(&repository.common.join("config")).unwrap_or_default();
        if String::from_utf8_lossy(&config).contains("objectformat = sha256") {
            let format =
                "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n";
            fs::write(scratch.join("config"), format)?;
        }
        if let Ok(shallow) = project.disk.read(&repository.common.join("shallow")) {
            fs::write(scratch.join("shallow"), shallow)?;
        }
        Ok(git)
    }

    /// The entries of an index, each as `MODE ID STAGE\tPATH\0`.
    pub fn list_index(project: &Project, repository: &GitDirs, index: File) -> io::Result<Vec<u8>> {
        let git = Self::on(project, repository)?;
        for name in project.disk.names(&repository.dir)? {
            if name.as_bytes().starts_with(b"sharedindex.") {
                symlink(repository.dir.join(&name), git.scratch.path().join(&name))?;
            }
        }
        git.run_on(&["ls-files", "--stage", "-z"], index)
    }

    /// Git's working directory.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    pub fn run(&self, args: &[&str], input: &[u8]) -> io::Result<Vec<u8>> {
        self.run_on(args, in_memory(input)?)
    }

    fn run_on(&self, args: &[&str], input: File) -> io::Result<Vec<u8>> {
        let mut command = Command::new(&self.program);
        command
            .args(args)
            .current_dir(self.scratch.path())
            .env_clear()
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_DIR", self.scratch.path())
            .env("GIT_INDEX_FILE", "/dev/fd/0")
            .envs(
                self.repository
                    .iter()
                    .map(|git| ("GIT_OBJECT_DIRECTORY", git.common.join("objects"))),
            )
            .stdin(input);
        let output = output_within(&mut command, DEADLINE)?;
        if !output.status.success() {
            return Err(io::Error::other(format!("git {} ended with {}", args[0], output.status)));
        }
        Ok(output.stdout)
    }
}

pub fn in_memory(bytes: &[u8]) -> io::Result<File> {
    let mut file = belljar_sys::os::scratch_file()?;
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file)
}
