//! Classic BPF filters, and the listener that a seccomp filter can wake.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::{io, mem};

pub use libc::sock_filter as Instruction;
use rustix::io::Errno;

use crate::checked;

const SYNC_WAKE_UP: libc::c_ulong = 1;

/// Filters this thread and all that it starts. No-new-privileges must be set.
pub fn install(program: &[Instruction]) -> io::Result<OwnedFd> {
    let load = |flags: libc::c_ulong| {
        let program = header(program);
        // SAFETY: the header describes a live slice, and nothing else owns the new descriptor.
        unsafe {
            let mode = libc::SECCOMP_SET_MODE_FILTER;
            let fd = checked(libc::syscall(libc::SYS_seccomp, mode, flags, &program))?;
            Ok(OwnedFd::from_raw_fd(fd as i32))
        }
    };
    // Without SPEC_ALLOW, kernels before 5.16 slow every filtered process with a mitigation.
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // Since 5.19, a call that is being examined need not be interrupted by signals.
    load(flags | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|error: io::Error| {
        if error.raw_os_error() == Some(libc::EINVAL) { load(flags) } else { Err(error) }
    })
}

/// Makes a socket receive only the packets that `program` accepts.
pub fn filter_socket(socket: BorrowedFd, program: &[Instruction]) -> io::Result<()> {
    let program = header(program);
    let (value, size) = ((&raw const program).cast(), size_of_val(&program) as libc::socklen_t);
    // SAFETY: the option's value is a header of that size, which describes a live slice.
    checked(unsafe {
        libc::setsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_ATTACH_FILTER, value, size)
    })
    .map(drop)
}

#[derive(Debug)]
pub struct Listener(OwnedFd);

/// A system call that waits for its answer.
#[derive(Debug)]
pub struct Call {
    id: u64,
    pub thread: u32,
    pub number: i32,
    pub args: [u64; 6],
}

#[derive(Clone, Copy, Debug)]
pub enum Answer {
    /// Let the kernel carry it out.
    Continue,
    /// It was carried out on the caller's behalf.
    Done(Result<(), Errno>),
}

impl Listener {
    pub fn new(fd: OwnedFd) -> Self {
        // Handing over on one CPU is several times faster; kernels before 6.6 refuse, harmlessly.
        // SAFETY: this request takes its flags by value.
        unsafe { libc::ioctl(fd.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
        Self(fd)
    }

    /// Waits for a call. `None` means that its caller was interrupted or that no caller is left.
    pub fn receive(&self) -> io::Result<Option<Call>> {
        // SAFETY: all zeroes is a valid notification, and the kernel requires it.
        let mut call: libc::seccomp_notif = unsafe { mem::zeroed() };
        // SAFETY: the request fills in exactly this type.
        let result =
            unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) };
        Ok(unless_gone(result)?.then_some(Call {
            id: call.id,
            thread: call.pid,
            number: call.data.nr,
            args: call.data.args,
        }))
    }

    /// Whether the caller still waits, which proves that its pid still names it.
    pub fn is_waiting(&self, call: &Call) -> bool {
        // SAFETY: the request reads one u64.
        unsafe {
            libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &call.id) == 0
        }
    }

    /// Returns whether the caller was still there to be answered.
    pub fn answer(&self, call: &Call, answer: Answer) -> io::Result<bool> {
        let (error, flags) = match answer {
            Answer::Continue => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Answer::Done(result) => (result.err().map_or(0, |errno| -errno.raw_os_error()), 0),
        };
        let reply = libc::seccomp_notif_resp { id: call.id, val: 0, error, flags };
        // SAFETY: the request reads exactly this type.
        unless_gone(unsafe {
            libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &reply)
        })
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

fn unless_gone(result: libc::c_int) -> io::Result<bool> {
    match checked(result) {
        Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::EINTR)) => Ok(false),
        other => other.map(|_| true),
    }
}

fn header(program: &[Instruction]) -> libc::sock_fprog {
    libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut() }
}
