//! Running a command in a jar.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use belljar_sys::Dirs;
use belljar_workspace::JarWritable;

use crate::Error;

/// The settings of a jar, on top of the user's configuration. Each command gets a jar of its own.
///
/// The installed `belljar` supervises it: a jar must be built by a process that has no threads,
/// and its supervisor must not share memory with an agent.
#[derive(Clone, Debug)]
#[must_use]
pub struct Jar {
    binary: PathBuf,
    cwd: PathBuf,
    flags: Vec<OsString>,
}

impl Jar {
    /// The status of a command that belljar itself could not run, or could no longer watch.
    pub const FAILED: i32 = 125;

    /// A jar for the project around `cwd`, with the first `belljar` on PATH that no jar could have
    /// written.
    pub fn find(cwd: &Path) -> Result<Self, Error> {
        let writable = JarWritable::load(&Dirs::from_env().map_err(Error::of)?);
        let binary = writable.map_err(Error::of)?.find_program("belljar");
        let missing = "found no `belljar` on PATH; install it, or name it with `Jar::with_binary`";
        Ok(Self::with_binary(&binary.ok_or_else(|| Error::of(missing))?, cwd))
    }

    /// The same, with a `belljar` that you ship. Keep it outside every project.
    pub fn with_binary(binary: &Path, cwd: &Path) -> Self {
        Self { binary: binary.to_owned(), cwd: cwd.to_owned(), flags: Vec::new() }
    }

    /// `dev`, `ci`, `review`, `offline`, or one of the user's own.
    pub fn profile(self, name: &str) -> Self {
        self.flag("profile", name)
    }

    /// `HOST[:PORT]` or `*.DOMAIN`, on ports 80 and 443 unless one is given.
    pub fn allow_host(self, host: &str) -> Self {
        self.flag("allow-host", host)
    }

    /// Offers a port of the host's loopback.
    pub fn host_port(self, port: u16) -> Self {
        self.flag("host-port", port.to_string())
    }

    /// Gives the jar a stand-in for a variable, which becomes the real value only at `host`.
    pub fn secret(self, variable: &str, host: &str) -> Self {
        self.flag("secret", format!("{variable}={host}"))
    }

    /// Any other flag of `belljar run`, by its name without the dashes.
    pub fn flag(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        let mut flag = OsString::from(format!("--{name}="));
        flag.push(value);
        self.flags.push(flag);
        self
    }

    /// A command that runs `program` in the jar. Add its arguments, variables and streams as usual.
    /// It exits as the program did, or with [`Self::FAILED`]; killing it ends the whole jar.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(&self.binary);
        command.current_dir(&self.cwd).args(["run", "--quiet"]).args(&self.flags);
        command.arg("--").arg(program);
        command
    }
}
