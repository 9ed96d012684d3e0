//! Running helper programs.

use std::fs::File;
use std::io::{self, Seek};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::files::read_limited;
use crate::os;

/// A jar chooses what git finds in a repository, and a small object can inflate without end.
const MOST_OUTPUT: u64 = 256 << 20;
/// How often the size of the output is checked.
const GLANCE: Duration = Duration::from_millis(20);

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
/// Output without end is an error.
pub fn output_within(command: &mut Command, limit: Duration) -> io::Result<Output> {
    bounded_output(command, limit, MOST_OUTPUT)
}

fn bounded_output(command: &mut Command, limit: Duration, most: u64) -> io::Result<Output> {
    let (stdout, stderr) = (os::scratch_file()?, os::scratch_file()?);
    let mut child =
        command.process_group(0).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn()?;
    let began = Instant::now();
    let ends = || -> io::Result<bool> {
        while began.elapsed() < limit
            && stdout.metadata()?.len().max(stderr.metadata()?.len()) <= most
        {
            if ends_within(child.id(), GLANCE)? {
                return Ok(true);
            }
        }
        Ok(false)
    };
    let ended = ends();
    if !matches!(ended, Ok(true)) {
        kill_process_group(Pid::from_child(&child), Signal::KILL)?;
    }
    let status = ended.and(child.wait())?;
    let read = |mut file: File| file.rewind().and_then(|()| read_limited(file, most));
    Ok(Output { status, stdout: read(stdout)?, stderr: read(stderr)? })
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
pub fn exit_of(pid: u32) -> io::Result<OwnedFd> {
    let pid = Pid::from_raw(pid.cast_signed()).ok_or(io::ErrorKind::InvalidInput)?;
    os::exit_of(pid)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_helper_is_stopped_for_its_time_or_for_its_output() {
        let (long, short) = (Duration::from_secs(600), Duration::from_millis(1));
        assert_eq!(output_within(Command::new("echo").arg("a"), long).unwrap().stdout, b"a\n");
        let slept = output_within(Command::new("sleep").arg("600"), short).unwrap();
        assert_eq!(slept.status.code(), None);
        let flood = bounded_output(&mut Command::new("yes"), long, 1000).unwrap_err();
        assert_eq!(flood.kind(), io::ErrorKind::FileTooLarge);
    }
}
