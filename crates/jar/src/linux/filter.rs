//! The seccomp filter: an allow-list, a few calls that the supervisor hears of, and three that
//! depend on their arguments.

use std::str::FromStr;

use belljar_sys::seccomp::Instruction;
use libc::{
    BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JGT, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, SECCOMP_RET_ALLOW,
    SECCOMP_RET_ERRNO, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_USER_NOTIF,
};
use syscalls::Sysno;

#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: u32 = 0xc000_00b7;

// Offsets in `struct seccomp_data`. An argument's offset is that of its low half, which is all
// that the kernel reads of the arguments tested here.
const NUMBER: u32 = 0;
const CALLER_ARCHITECTURE: u32 = 4;
const FIRST_ARGUMENT: u32 = 16;
const SECOND_ARGUMENT: u32 = 24;

const NOTIFIED: [Sysno; 6] = [
    Sysno::execve,
    Sysno::execveat,
    Sysno::connect,
    Sysno::listen,
    Sysno::process_vm_readv,
    Sysno::process_vm_writev,
];

pub(crate) fn program(watched: bool) -> Vec<Instruction> {
    let notify = if watched { SECCOMP_RET_USER_NOTIF } else { SECCOMP_RET_ALLOW };
    let mut program = vec![
        load(CALLER_ARCHITECTURE),
        jump(BPF_JEQ, ARCHITECTURE, 1, 0),
        // A 32-bit call's number means something else, and even its exit would be refused.
        verdict(SECCOMP_RET_KILL_PROCESS),
        load(NUMBER),
    ];
    // These would type into a terminal.
    let typing = [libc::TIOCSTI as u32, libc::TIOCLINUX as u32];
    program.extend(by_argument(
        Sysno::ioctl,
        SECOND_ARGUMENT,
        &typing,
        fail(libc::EPERM),
        SECCOMP_RET_ALLOW,
    ));
    // Other families, such as vsock, are not confined by a network namespace.
    let families =
        [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK].map(i32::cast_unsigned);
    program.extend(by_argument(
        Sysno::socket,
        FIRST_ARGUMENT,
        &families,
        SECCOMP_RET_ALLOW,
        fail(libc::EAFNOSUPPORT),
    ));
    let attaching = [libc::PTRACE_ATTACH, libc::PTRACE_SEIZE];
    program.extend(by_argument(
        Sysno::ptrace,
        FIRST_ARGUMENT,
        &attaching,
        notify,
        SECCOMP_RET_ALLOW,
    ));
    for call in NOTIFIED {
        program.extend([jump(BPF_JEQ, call as u32, 0, 1), verdict(notify)]);
    }
    let mut allowed: Vec<u32> = allowed_calls::<Sysno>().map(|call| call as u32).collect();
    allowed.sort_unstable();
    // Ranges keep the program short: the kernel runs it once for every number when loading it.
    for run in allowed.chunk_by(|a, b| b - a <= 1) {
        let (first, last) = (run[0], run[run.len() - 1]);
        program.extend([
            jump(BPF_JGT, last, 3, 0),
            jump(BPF_JGE, first, 0, 1),
            verdict(SECCOMP_RET_ALLOW),
            verdict(fail(libc::ENOSYS)),
        ]);
    }
    program.push(verdict(fail(libc::ENOSYS)));
    program
}

fn allowed_names() -> impl Iterator<Item = &'static str> {
    let lines = include_str!("allowed_calls.txt").lines();
    lines.filter(|line| !line.starts_with('#')).flat_map(str::split_ascii_whitespace)
}

fn allowed_calls<Call: FromStr>() -> impl Iterator<Item = Call> {
    allowed_names().filter_map(|name| name.parse().ok())
}

fn by_argument(
    call: Sysno,
    argument: u32,
    values: &[u32],
    matched: u32,
    otherwise: u32,
) -> Vec<Instruction> {
    let count = values.len() as u8;
    let mut block = vec![jump(BPF_JEQ, call as u32, 0, count + 3), load(argument)];
    block.extend(
        values.iter().zip((1..=count).rev()).map(|(value, left)| jump(BPF_JEQ, *value, left, 0)),
    );
    block.extend([verdict(otherwise), verdict(matched)]);
    block
}

fn fail(errno: i32) -> u32 {
    SECCOMP_RET_ERRNO | errno.cast_unsigned()
}

fn load(offset: u32) -> Instruction {
    statement(BPF_LD | BPF_W | BPF_ABS, offset)
}

pub(crate) fn verdict(value: u32) -> Instruction {
    statement(BPF_RET | BPF_K, value)
}

pub(crate) fn statement(code: u32, k: u32) -> Instruction {
    Instruction { code: code as u16, jt: 0, jf: 0, k }
}

/// Skips `if_true` or `if_false` instructions.
pub(crate) fn jump(test: u32, k: u32, if_true: u8, if_false: u8) -> Instruction {
    Instruction { jt: if_true, jf: if_false, ..statement(BPF_JMP | BPF_K | test, k) }
}

#[cfg(test)]
mod tests {
    use syscalls::{aarch64, x86_64};

    use super::*;

    #[test]
    fn every_allowed_name_is_a_call_on_some_architecture() {
        for name in allowed_names() {
            let known =
                name.parse::<x86_64::Sysno>().is_ok() || name.parse::<aarch64::Sysno>().is_ok();
            assert!(known, "{name}");
        }
    }

    #[test]
    fn arm64_has_what_a_c_library_needs() {
        let allowed: Vec<i32> = allowed_calls::<aarch64::Sysno>().map(|call| call.id()).collect();
        // fstatat, fstat, sync_file_range, clone and fadvise64 have other names in other tables.
        for number in [79, 80, 84, 220, 223] {
            assert!(allowed.contains(&number), "{number}");
        }
    }
}
