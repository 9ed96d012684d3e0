//! The last steps before the command runs: giving up every privilege.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use belljar_sys::channel::Channel;
use belljar_sys::{seccomp, signals};
use rustix::process::{Resource, Rlimit};
use rustix::thread::{self, CapabilitySet, CapabilitySets};

use super::failure::During;
use super::filter;
use super::protocol::Progress;
use super::pty::Pty;
use crate::{JarError, Notice, Plan};

/// Returns only if the command could not be started.
pub(crate) fn main(plan: &Plan, notices: &Channel, pty: Option<&Pty>) -> i32 {
    let told = match confine(plan, notices, pty) {
        Ok(()) => notices.send(&Notice::Failed(exec(plan)), &[]),
        Err(error) => notices.send(&Progress::Err(error), &[]),
    };
    i32::from(told.is_err())
}

fn confine(plan: &Plan, notices: &Channel, pty: Option<&Pty>) -> Result<(), JarError> {
    rustix::process::setpgid(None, None).during("start a process group")?;
    pty.map(Pty::adopt).transpose().during("attach the terminal")?;
    signals::unblock_all().during("unblock signals")?;
    std::env::set_current_dir(&plan.cwd).during(format_args!("enter {}", plan.cwd.display()))?;
    if let Some(most) = plan.max_processes {
        // The kernel counts this per user namespace, which includes the jar's first process.
        let limit = Rlimit { current: Some(most + 1), maximum: Some(most + 1) };
        rustix::process::setrlimit(Resource::Nproc, limit).during("limit processes")?;
    }
    drop_capabilities().during("drop capabilities")?;
    let program = filter::program(plan.watched);
    let listener = match plan.watched {
        true => seccomp::install(&program).map(Some),
        false => seccomp::install_without_listener(&program).map(|()| None),
    };
    let listener = listener.during("install the seccomp filter")?;
    let fds = Vec::from_iter(listener.iter().map(AsFd::as_fd).chain(pty.map(|pty| pty.ends()[0])));
    notices.send(&Progress::Ok(()), &fds).during("report")?;
    if !plan.watched {
        notices.receive::<()>().during("wait for the supervisor")?;
    }
    Ok(())
}

fn drop_capabilities() -> io::Result<()> {
    // An empty bounding set keeps even uid 0 from regaining any at exec.
    for bit in 0..u64::BITS {
        match thread::remove_capability_from_bounding_set(CapabilitySet::from_bits_retain(1 << bit))
        {
            Err(rustix::io::Errno::INVAL) if bit > 0 => break,
            other => other?,
        }
    }
    let none = CapabilitySet::empty();
    thread::set_capabilities(
        None,
        CapabilitySets { effective: none, permitted: none, inheritable: none },
    )?;
    Ok(thread::set_no_new_privs(true)?)
}

fn exec(plan: &Plan) -> JarError {
    let Some((program, args)) = plan.command.split_first() else {
        return JarError::CommandNotFound { program: String::new() };
    };
    let error = Command::new(program).args(args).env_clear().envs(plan.environment.clone()).exec();
    let program = program.display().to_string();
    match error.kind() {
        io::ErrorKind::NotFound => JarError::CommandNotFound { program },
        _ => JarError::CommandNotExecutable { program, cause: error.to_string() },
    }
}
