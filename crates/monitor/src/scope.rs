//! Whom to follow.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use belljar_jar::Task;

use crate::programs::Programs;
use crate::sighting::Owner;
use crate::{Error, Result};

const CGROUP2_MAGIC: u64 = 0x6367_7270;
const NO_GROUP: u32 = 65534;

/// As the user gave it.
pub struct Scope {
    /// The agents and editors that belljar knows.
    pub known: bool,
    pub programs: Vec<String>,
    pub pids: Vec<u32>,
    pub cgroups: Vec<PathBuf>,
    /// If there are any, a program is followed by its name only when one of them starts it.
    pub users: Vec<String>,
}

/// A scope that has been checked and looked up.
pub(crate) struct Targets {
    pub programs: Programs,
    pub pids: Vec<u32>,
    /// By their ids.
    pub cgroups: HashMap<u64, Cgroup>,
    pub users: Vec<u32>,
}

pub(crate) struct Cgroup {
    pub path: PathBuf,
    pub owner: Owner,
}

impl Scope {
    pub(crate) fn resolve(&self) -> Result<Targets> {
        if let Some(name) = self.programs.iter().find(|it| it.is_empty() || it.contains('/')) {
            return Err(Error::NotAName(name.clone()));
        }
        let pid = |pid: &u32| Task::of(*pid).map(|task| task.pid).ok_or(Error::NoProcess(*pid));
        Ok(Targets {
            programs: Programs { known: self.known, listed: self.programs.clone() },
            pids: self.pids.iter().map(pid).collect::<Result<_>>()?,
            cgroups: self.cgroups.iter().map(|path| cgroup(path)).collect::<Result<_>>()?,
            users: self.users.iter().map(|user| uid(user)).collect::<Result<_>>()?,
        })
    }

    pub(crate) fn describe(&self) -> String {
        let whose = match self.users.is_empty() {
            true => String::new(),
            false => format!(" of user {}", self.users.join(" or ")),
        };
        let known = self.known.then(|| "the known agents and editors".to_owned());
        let named = known.into_iter().chain(self.programs.clone()).map(|name| name + &whose);
        let pids = self.pids.iter().map(|pid| format!("process {pid}"));
        let cgroups = self.cgroups.iter().map(|path| format!("the cgroup {}", path.display()));
        Vec::from_iter(named.chain(pids).chain(cgroups)).join(", ")
    }
}

fn cgroup(given: &Path) -> Result<(u64, Cgroup)> {
    let is_cgroup = |path: &PathBuf| {
        path.is_dir() && rustix::fs::statfs(path).is_ok_and(|it| it.f_type as u64 == CGROUP2_MAGIC)
    };
    let path = fs::canonicalize(given).ok().filter(is_cgroup);
    let path = path.ok_or_else(|| Error::NotACgroup(given.to_owned()))?;
    let status = fs::metadata(&path)?;
    // A cgroup may be given to a user and stay in root's group, which the user's writer must not get.
    let gid = if status.uid() != 0 && status.gid() == 0 { NO_GROUP } else { status.gid() };
    Ok((status.ino(), Cgroup { path, owner: Owner { uid: status.uid(), gid } }))
}

/// Through `id`, since a static binary cannot ask a directory service itself.
fn uid(user: &str) -> Result<u32> {
    let ask = || {
        let answer = Command::new("id").args(["-u", "--", user]).output().ok()?;
        str::from_utf8(&answer.stdout).ok()?.trim().parse().ok()
    };
    user.parse().ok().or_else(ask).ok_or_else(|| Error::NoUser(user.to_owned()))
}
