//! Running helper programs.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Output};
use std::time::Duration;

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open};

/// Has the child start with no signal blocked, and be killed if the thread that starts it ends.
pub fn tie_to_parent(command: &mut Command) -> &mut Command {
    let prepare = || {
        crate::signals::unblock_all()?;
        Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?)
    };
    // SAFETY: between fork and exec it makes two system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(prepare) }
}

/// As `Command::output`, but out of reach of the terminal's Ctrl-C, and killed after `limit`.
pub fn output_within(command: &mut Command, limit: Duration) -> io::Result<Output> {
    let capture = || memfd_create("output", MemfdFlags::CLOEXEC).map(File::from);
    let (stdout, stderr) = (capture()?, capture()?);
    let mut child =
        command.process_group(0).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn()?;
    let pid = Pid::from_child(&child);
    let exit = pidfd_open(pid, PidfdFlags::empty())?;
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
