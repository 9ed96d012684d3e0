//! Records one tree, with its user's privileges and no others.

mod files;
mod hosts;
mod launch;
mod life;
mod packages;
mod trail;
mod tree;

use std::env;
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use belljar_sys::channel::Channel;
use belljar_sys::{Dirs, poll};
use rustix::fs::Access;
use rustix::process::{getgid, getuid};

use self::tree::Tree;
use crate::ownership::may_keep;
use crate::sighting::Batch;
use crate::{Error, Result};

/// How often it looks at events that wait for a hook to name their session.
const TICK: Duration = Duration::from_millis(250);

/// Becomes this user, and records what the monitor sends on standard input until it sends no more.
pub fn write(uid: u32, gid: u32) -> Result<()> {
    let mut again = Command::new("/proc/self/exe");
    again.arg0("belljar").args(env::args_os().skip(1));
    if (getuid().as_raw(), getgid().as_raw()) != (uid, gid) {
        return Err(again.uid(uid).gid(gid).exec().into());
    }
    let dirs = match own_dirs() {
        // A container's or another user's places mean nothing here, so the account's home is used.
        Err(_) if env::vars_os().next().is_some() => return Err(again.env_clear().exec().into()),
        dirs => dirs?,
    };
    let channel = Channel::from(UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?));
    let mut tree = Tree::new(&dirs, channel.receive()?.0);
    loop {
        if poll::readable([channel.as_fd()], Some(TICK).filter(|_| tree.is_holding()))? == [true] {
            match channel.receive::<Batch>() {
                Ok((batch, _)) => tree.take(batch)?,
                Err(end) if is_end(&end) => return tree.end(),
                Err(error) => return Err(error.into()),
            }
        }
        tree.write()?;
    }
}

fn is_end(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset)
}

fn own_dirs() -> Result<Dirs> {
    let dirs = Dirs::from_env()?;
    let is_writable = |path: &Path| rustix::fs::access(path, Access::WRITE_OK).is_ok();
    let is_own = may_keep(&dirs.state)
        && may_keep(&dirs.config)
        && dirs.state.ancestors().find(|path| path.exists()).is_some_and(is_writable);
    if is_own { Ok(dirs) } else { Err(Error::NotOwn(dirs.state)) }
}
