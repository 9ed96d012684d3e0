//! Running helper programs.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Output};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

use crate::os;

/// A command that runs this very program.
pub fn myself() -> io::Result<Command> {
    os::own_binary().map(Command::new)
}

/// Has the child start with no signal blocked and, on Linux, be killed if the thread that starts it ends.
pub fn tie_to_parent(command: &mut Command) -> &mut Command {
    let prepare = || {
        crate::signals::unblock_all()?;
        os::end_with_parent()
    };
    // SAFETY: between fork and exec it makes two system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(prepare) }
}

/// As `Command::output`, but out of reach of the terminal's Ctrl-C, and killed after `limit`.
pub fn output_within(command: &mut Command, limit: Duration) -> io::Result<Output> {
    let (stdout, stderr) = (os::scratch_file()?, os::scratch_file()?);
    let mut child =
        command.process_group(0).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn()?;
    let pid = Pid::from_child(&child);
    let exit = os::exit_of(pid)?;
    if crate::poll::readable([exit.as_fd()], Some(limit))? == [false] {
        kill_process_group(pid, Signal::KILL)?;
    }
    let read = |mut file: File| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map(|_| bytes)
    };
    Ok(Output { status: child.wait()?, stdout: read(stdout)?, stderr: read(stderr)? })
}

/// Takes the terminal from the command before it runs, so that it can never type into it.
pub fn without_terminal(command: &mut Command) -> &mut Command {
    // SAFETY: one system call, which neither allocates nor locks.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) }
}

/// Whether a process ends in time. It may be a child that has not been waited for, or any other.
pub fn ends_within(pid: u32, limit: Duration) -> io::Result<bool> {
    Ok(crate::poll::readable([exit_of(pid)?.as_fd()], Some(limit))? == [true])
}

/// Readable once the process has ended.
pub fn exit_of(pid: u32) -> io::Result<std::os::fd::OwnedFd> {
    let pid = Pid::from_raw(pid.cast_signed()).ok_or(io::ErrorKind::InvalidInput)?;
    os::exit_of(pid)
}
