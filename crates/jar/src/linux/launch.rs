//! What an exec asks for.

use std::ffi::OsStr;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use belljar_sys::Tree;
use belljar_sys::seccomp::Call;
use rustix::fs::{self, Mode, OFlags, ResolveFlags};
use syscalls::Sysno;

use super::Task;
use super::memory::Memory;

const MAX_ARGUMENT_BYTES: usize = 128 * 1024;
const MAX_ENTRIES: usize = 16 * 1024;
const MAX_VARIABLE_BYTES: usize = 4096;

/// Another thread can rewrite these after they are read: they are evidence, not a boundary.
#[derive(Debug)]
pub struct Launch {
    pub program: PathBuf,
    pub args: Vec<String>,
    pub truncated: bool,
    pub cwd: PathBuf,
    /// Those that the watcher asked for.
    pub variables: Vec<(String, String)>,
    /// Where the last argument lies in the caller's memory.
    pub last_argument: Option<u64>,
}

/// What becomes of an exec.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    Go,
    /// It goes ahead with an empty last argument or, if that cannot be done, is refused.
    WithoutLastArgument,
    Refuse,
}

impl Launch {
    /// `None` for an exec that must fail, such as each miss of a search along PATH.
    pub(crate) fn read(
        call: &Call,
        task: &Task,
        root: &Tree,
        wanted: impl Fn(&str) -> bool,
    ) -> Option<Self> {
        let mut memory = Memory::of(call.thread);
        let (directory, [path, argv, envp]) = match call.args {
            [fd, path, argv, envp, ..] if call.number == Sysno::execveat.id() => {
                (fd as i32, [path, argv, envp])
            }
            [path, argv, envp, ..] => (libc::AT_FDCWD, [path, argv, envp]),
        };
        let path = PathBuf::from(OsStr::from_bytes(memory.string(path, libc::PATH_MAX as usize)?));
        let cwd = task.link("cwd").unwrap_or_default();
        let base = if directory == libc::AT_FDCWD {
            cwd.clone()
        } else {
            task.link(&format!("fd/{directory}"))?
        };
        let program: PathBuf = base.join(path).components().collect();
        if directory == libc::AT_FDCWD && is_absent(&program, task, root) {
            return None;
        }

        let pointers = memory.pointers(argv, MAX_ENTRIES);
        let mut room = MAX_ARGUMENT_BYTES;
        let argument = |pointer: &u64| {
            let bytes = memory.string(*pointer, room).filter(|_| room > 0)?;
            room -= bytes.len();
            Some(String::from_utf8_lossy(bytes).into_owned())
        };
        let args = pointers.iter().map_while(argument).collect();
        let truncated = room == 0 || pointers.len() == MAX_ENTRIES;

        let variables = memory.pointers(envp, MAX_ENTRIES).into_iter().filter_map(|pointer| {
            let entry = memory.string(pointer, MAX_VARIABLE_BYTES)?;
            let (name, value) = entry.split_at(memchr::memchr(b'=', entry)?);
            let name = str::from_utf8(name).ok().filter(|name| wanted(name))?;
            Some((name.to_owned(), String::from_utf8_lossy(&value[1..]).into_owned()))
        });
        let (variables, last_argument) = (variables.collect(), pointers.last().copied());
        Some(Self { program, args, truncated, cwd, variables, last_argument })
    }

    /// What a process is running, as `/proc` tells it. The process may have changed any of it.
    pub fn of(task: &Task, wanted: impl Fn(&str) -> bool) -> Option<Self> {
        let mut args = task.words("cmdline");
        // A program that names itself, as npm does, leaves one word in place of its arguments.
        if let [title] = &args[..] {
            args = title.split(' ').map(str::to_owned).collect();
        }
        let variables = task.words("environ").into_iter().filter_map(|entry| {
            let (name, value) = entry.split_once('=').filter(|(name, _)| wanted(name))?;
            Some((name.to_owned(), value.to_owned()))
        });
        Some(Self::new(task.link("exe")?, args, task.link("cwd")?, variables.collect()))
    }

    pub fn new(
        program: PathBuf,
        args: Vec<String>,
        cwd: PathBuf,
        variables: Vec<(String, String)>,
    ) -> Self {
        Self { program, args, truncated: false, cwd, variables, last_argument: None }
    }

    /// Returns whether it may then go ahead.
    pub(crate) fn adapt(&mut self, start: Start, call: &Call) -> bool {
        match (start, self.last_argument, self.args.last_mut()) {
            (Start::WithoutLastArgument, Some(address), Some(last)) => {
                belljar_sys::process::empty_string(call.thread, address)
                    .map(|()| last.clear())
                    .is_ok()
            }
            _ => start == Start::Go,
        }
    }
}

fn is_absent(program: &Path, task: &Task, root: &Tree) -> bool {
    let lacks = |root: &Tree| {
        resolve_in(root, program).is_err_and(|errno| errno == rustix::io::Errno::NOENT)
    };
    // These paths mean something only to the process itself.
    let is_magic = program.starts_with("/proc") || program.starts_with("/dev");
    // A sandbox inside the jar has a root of its own.
    let own_root = || Tree::open(format!("/proc/{}/root", task.pid).as_ref());
    !is_magic && lacks(root) && own_root().is_ok_and(|root| lacks(&root))
}

/// Follows links as a process with this root would.
pub(crate) fn resolve_in(root: &Tree, path: &Path) -> rustix::io::Result<OwnedFd> {
    fs::openat2(root, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::IN_ROOT)
}
