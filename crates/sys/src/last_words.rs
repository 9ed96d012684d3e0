//! What a process prints, and how it exits, if it crashes or runs out of time.

use std::ffi::{CString, c_int};
use std::sync::atomic::{AtomicPtr, Ordering};
use std::time::Duration;
use std::{io, mem, ptr};

use rustix::fs::{Mode, OFlags};

use crate::checked;

/// A stack overflow is a `SIGSEGV`, and running out of memory a `SIGABRT`.
const FATAL: [c_int; 5] = [libc::SIGALRM, libc::SIGSEGV, libc::SIGBUS, libc::SIGABRT, libc::SIGILL];
const STACK: usize = 64 << 10;

static WILL: AtomicPtr<Will> = AtomicPtr::new(ptr::null_mut());

/// Prepared in advance, because a signal handler may not allocate.
#[derive(Debug)]
pub struct Will {
    pub on_crash: Words,
    pub on_timeout: Words,
    pub note: Option<Note>,
}

#[derive(Clone, Debug)]
pub struct Words {
    pub stdout: String,
    pub stderr: String,
    pub code: u8,
}

/// A line to append to the first of these files that takes it.
#[derive(Clone, Debug)]
pub struct Note {
    pub files: Vec<CString>,
    pub line: Vec<u8>,
}

/// From now on, a crash or the end of `limit` carries out `will`.
pub fn arm(will: Will, limit: Duration) -> io::Result<()> {
    revise(will);
    let stack = Vec::<u8>::with_capacity(STACK).leak().as_mut_ptr();
    // SAFETY: the stack is never freed, all zeroes is a valid `sigaction`, and the handler makes
    // only async-signal-safe calls.
    unsafe {
        let stack = libc::stack_t { ss_sp: stack.cast(), ss_flags: 0, ss_size: STACK };
        checked(libc::sigaltstack(&stack, ptr::null_mut()))?;
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = carry_out as *const () as usize;
        action.sa_flags = libc::SA_ONSTACK;
        libc::sigfillset(&mut action.sa_mask);
        for signal in FATAL {
            checked(libc::sigaction(signal, &action, ptr::null_mut()))?;
        }
        // A limit on the size of files then fails the write and spares the process.
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
    }
    crate::signals::unblock_all()?;
    allow(limit);
    Ok(())
}

pub fn revise(will: Will) {
    // The earlier one is leaked, since a handler may be reading it.
    WILL.store(Box::into_raw(Box::new(will)), Ordering::Release);
}

/// Starts the clock anew, in whole seconds. Zero stops it.
pub fn allow(limit: Duration) {
    // SAFETY: `alarm` touches no memory.
    unsafe { libc::alarm(limit.as_secs().try_into().unwrap_or(u32::MAX)) };
}

impl Note {
    /// Whether any file took it. Allocates nothing.
    pub fn leave(&self) -> bool {
        let flags = OFlags::WRONLY | OFlags::APPEND | OFlags::CREATE;
        let wary = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        self.files.iter().any(|path| {
            rustix::fs::open(path.as_c_str(), flags | wary, Mode::RUSR | Mode::WUSR).is_ok_and(
                |file| {
                    let owner = rustix::fs::fstat(&file).map(|status| status.st_uid);
                    owner == Ok(rustix::process::geteuid().as_raw())
                        && rustix::io::write(&file, &self.line) == Ok(self.line.len())
                },
            )
        })
    }
}

extern "C" fn carry_out(signal: c_int) {
    // SAFETY: `arm` stores a will before it installs this handler, and none is ever freed.
    let will = unsafe { &*WILL.load(Ordering::Acquire) };
    let words = if signal == libc::SIGALRM { &will.on_timeout } else { &will.on_crash };
    for (fd, text) in [(libc::STDOUT_FILENO, &words.stdout), (libc::STDERR_FILENO, &words.stderr)] {
        // SAFETY: the pointer and the length are those of one live string.
        unsafe { libc::write(fd, text.as_ptr().cast(), text.len()) };
    }
    will.note.as_ref().map(Note::leave);
    // SAFETY: `_exit` runs no code of ours.
    unsafe { libc::_exit(words.code.into()) }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;
    use std::process::Command;

    use super::*;

    const CHILD: &str = "LAST_WORDS_CHILD";

    fn descend(depth: u64) -> u64 {
        let frame = black_box([depth; 64]);
        if frame[0] == u64::MAX { 0 } else { descend(depth + 1) + frame[1] }
    }

    #[test]
    fn a_stack_overflow_says_them() {
        if std::env::var_os(CHILD).is_some() {
            let words = |text: &str| Words { stdout: String::new(), stderr: text.into(), code: 7 };
            let will = Will { on_crash: words("crashed"), on_timeout: words("late"), note: None };
            arm(will, Duration::from_secs(60)).unwrap();
            descend(0);
        }
        let mut child = Command::new(std::env::current_exe().unwrap());
        let output = child.arg("a_stack_overflow_says_them").env(CHILD, "1").output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(7), &b"crashed"[..]));
    }
}
