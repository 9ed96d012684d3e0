//! Classic BPF filters, and the listener that a seccomp filter can wake.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::{io, mem};

pub use libc::sock_filter as Instruction;
use rustix::io::Errno;

use crate::checked;

const SYNC_WAKE_UP: libc::c_ulong = 1;

/// Filters this thread and all that it starts. No-new-privileges must be set.
pub fn install_without_listener(program: &[Instruction]) -> io::Result<()> {
    set_filter(program, 0).map(drop)
}

/// False if another program supervises this one: the kernel allows one listener.
pub fn listener_is_free() -> bool {
    let is_taken = || {
        let allow = libc::SECCOMP_RET_ALLOW;
        let all = [Instruction { code: libc::BPF_RET as u16, jt: 0, jf: 0, k: allow }];
        let tried =
            rustix::thread::set_no_new_privs(true).map_err(Into::into).and_then(|()| install(&all));
        tried.is_err_and(|error| error.kind() == io::ErrorKind::ResourceBusy)
    };
    // SAFETY: this request takes no argument.
    let is_filtered = unsafe { libc::prctl(libc::PR_GET_SECCOMP) } != 0;
    // A filter lasts as long as its thread.
    !(is_filtered && std::thread::spawn(is_taken).join().unwrap_or(false))
}

fn set_filter(program: &[Instruction], flags: libc::c_ulong) -> io::Result<libc::c_long> {
    // Without SPEC_ALLOW, kernels before 5.16 slow every filtered process with a mitigation.
    let (program, flags) = (header(program), flags | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW);
    let mode = libc::SECCOMP_SET_MODE_FILTER;
    // SAFETY: the header describes a live slice.
    checked(unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &program) })
}

/// The same, with a listener for the calls that the filter hands over.
pub fn install(program: &[Instruction]) -> io::Result<OwnedFd> {
    // SAFETY: with that flag the result is a new descriptor, which nothing else owns.
    let load =
        |flags| set_filter(program, flags).map(|fd| unsafe { OwnedFd::from_raw_fd(fd as i32) });
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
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
