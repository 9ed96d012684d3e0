use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the monitor cannot start:\n  {}", .0.join("\n  "))]
    Missing(Vec<String>),
    #[error(
        "the kernel did not take the monitor's probes; it needs Linux 5.15 or later with \
        CONFIG_BPF_EVENTS and CONFIG_FTRACE_SYSCALLS, and no lockdown in confidentiality mode"
    )]
    Probes(#[source] Box<dyn std::error::Error + Send + Sync>),
    #[error("there is no process {0}")]
    NoProcess(u32),
    #[error("there is no user {0:?}; give a name that `id` knows, or a uid")]
    NoUser(String),
    #[error("--program takes a file name such as `aider`, not {0:?}")]
    NotAName(String),
    #[error(
        "{0} is not a directory of the cgroup v2 file system; a process's is the `0::` line of \
        /proc/PID/cgroup, under the mount that `findmnt -t cgroup2` shows"
    )]
    NotACgroup(PathBuf),
    #[error(
        "root would run {0}, which a user, and so an agent, could replace; copy it first with \
        `sudo install {0} /usr/local/bin/belljar`"
    )]
    Replaceable(PathBuf),
    #[error("{0} is not this user's to write")]
    NotOwn(PathBuf),
    #[error(transparent)]
    Dirs(#[from] belljar_sys::dirs::DirsError),
    #[error(transparent)]
    Record(#[from] belljar_record::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}
