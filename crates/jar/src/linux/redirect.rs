//! Points a client's own socket at the gateway, whatever address and port it asked for.
//!
//! The socket stays in the jar's network, so a connect that slips past this reaches nothing.

use std::ffi::OsStr;
use std::fs;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use belljar_sys::net::JAR_ADDRESS;
use belljar_sys::process::read_memory;
use belljar_sys::seccomp::{Answer, Call};
use belljar_sys::{Tree, kernel};
use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
use rustix::io::Errno;
use rustix::net::{self, SocketType, sockopt};

use super::launch::resolve_in;
use super::network::{DNS_PORT, GATEWAY_PORT};
use super::{Task, Watcher};

#[derive(Debug)]
pub(crate) struct Network {
    /// Tells the jar's network from that of a sandbox inside it.
    pub(crate) cookie: u64,
    pub(crate) init: u32,
    pub(crate) root: Tree,
}

#[derive(Debug, PartialEq)]
enum Address {
    Internet(SocketAddr),
    Path(PathBuf),
}

impl Network {
    pub(crate) fn connect(
        &self,
        call: &Call,
        task: &Task,
        socket: impl Fn() -> Option<OwnedFd>,
        watcher: &impl Watcher,
    ) -> Answer {
        let mut raw = [0; size_of::<libc::sockaddr_un>()];
        let length = raw.len().min(call.args[2] as u32 as usize);
        let read = read_memory(call.thread, call.args[1], &mut raw[..length]);
        let answer = match read.ok().and_then(|length| decode(&raw[..length])) {
            Some(Address::Internet(address)) => socket()
                .filter(|socket| self.owns(socket))
                .and_then(|socket| connect_internet(&socket, address, task, watcher)),
            Some(Address::Path(path)) => self
                .host_socket(&path, task)
                .filter(|path| !watcher.offers_socket(task, path))
                .map(|_| Answer::Done(Err(Errno::ACCESS))),
            None => None,
        };
        answer.unwrap_or(Answer::Continue)
    }

    /// The port of a bound socket in the jar's own network.
    pub(crate) fn port_of(&self, socket: &OwnedFd) -> Option<u16> {
        Some(local_address(socket)?.port()).filter(|port| *port != 0 && self.owns(socket))
    }

    fn owns(&self, socket: &OwnedFd) -> bool {
        kernel::network_of(socket.as_fd()).is_ok_and(|cookie| cookie == self.cookie)
    }

    /// Catches a socket that the host made in a shared directory after the session began. Those
    /// that were there before are masked.
    fn host_socket(&self, path: &Path, task: &Task) -> Option<PathBuf> {
        let found = resolve_in(&self.root, &task.link("cwd")?.join(path)).ok()?;
        let path = fs::read_link(belljar_sys::tree::path_of(&found)).ok()?;
        let is_ours = [task.pid, self.init].iter().any(|pid| binds_socket(*pid, &path));
        (!is_ours).then_some(path)
    }
}

/// Whether a Unix socket of this name is bound in the network of that process.
pub fn binds_socket(pid: u32, path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_bytes();
    let table = fs::read(format!("/proc/{pid}/net/unix")).unwrap_or_default();
    table.split(|byte| *byte == b'\n').any(|row| {
        row.strip_suffix(name).is_some_and(|rest| matches!(rest.last(), Some(b'/' | b' ')))
    })
}

fn connect_internet(
    socket: &OwnedFd,
    address: SocketAddr,
    task: &Task,
    watcher: &impl Watcher,
) -> Option<Answer> {
    let ip = address.ip().to_canonical();
    let is_loopback = ip.is_loopback() || ip.is_unspecified();
    let stays_inside = is_loopback || ip == JAR_ADDRESS;
    match sockopt::socket_type(socket).ok()? {
        SocketType::DGRAM if !stays_inside || address.port() == DNS_PORT => {
            let connected = net::connect(socket, &address);
            watcher.aimed_datagrams(task, local_address(socket)?.port());
            Some(Answer::Done(connected))
        }
        SocketType::STREAM if !stays_inside => to_gateway(socket, address, task, watcher),
        SocketType::STREAM if is_loopback && watcher.offers_port(task, address.port()) => {
            to_gateway(socket, address, task, watcher)
        }
        _ => None,
    }
}

fn to_gateway(
    socket: &OwnedFd,
    address: SocketAddr,
    task: &Task,
    watcher: &impl Watcher,
) -> Option<Answer> {
    let wanted = match address.ip().to_canonical() {
        ip if ip.is_unspecified() => Ipv4Addr::LOCALHOST.into(),
        ip => ip,
    };
    // Where it can, the client keeps the address that it asked for, and only the port changes.
    let inner = match wanted {
        IpAddr::V4(ip) if !ip.is_multicast() && !ip.is_broadcast() => ip,
        ip if ip.is_loopback() => Ipv4Addr::LOCALHOST,
        _ => JAR_ADDRESS,
    };
    let gateway = SocketAddr::from((inner, GATEWAY_PORT));
    let target = match address {
        SocketAddr::V4(_) => gateway,
        SocketAddr::V6(_) => {
            // Refused only for a socket that is already bound, whose connect then says what is wrong.
            sockopt::set_ipv6_v6only(socket, false).ok();
            (inner.to_ipv6_mapped(), GATEWAY_PORT).into()
        }
    };

    let flags = fcntl_getfl(socket).ok()?;
    let blocking = !flags.contains(OFlags::NONBLOCK);
    if blocking {
        fcntl_setfl(socket, flags | OFlags::NONBLOCK).ok()?;
    }
    let mut connected = Ok(());
    watcher.redirect(task, (wanted, address.port()).into(), &mut || {
        connected = net::connect(socket, &target);
        Some([local_address(socket)?, gateway]).filter(|_| connected == Err(Errno::INPROGRESS))
    });
    if blocking {
        fcntl_setfl(socket, flags).ok()?;
    }
    Some(match connected {
        // On a socket that is connecting, the caller's own call ignores its address and waits.
        Err(Errno::INPROGRESS | Errno::ALREADY) if blocking => Answer::Continue,
        result => Answer::Done(result),
    })
}

fn local_address(socket: &OwnedFd) -> Option<SocketAddr> {
    net::getsockname(socket).ok()?.try_into().ok()
}

fn decode(raw: &[u8]) -> Option<Address> {
    let (family, rest) = raw.split_first_chunk()?;
    let port = || Some(u16::from_be_bytes(*rest.first_chunk()?));
    match u16::from_ne_bytes(*family).into() {
        libc::AF_INET => {
            let ip = Ipv4Addr::from(*rest.get(2..)?.first_chunk::<4>()?);
            Some(Address::Internet((ip, port()?).into()))
        }
        libc::AF_INET6 => {
            let ip = Ipv6Addr::from(*rest.get(6..)?.first_chunk::<16>()?);
            Some(Address::Internet((ip, port()?).into()))
        }
        libc::AF_UNIX => {
            // An abstract name starts with a zero, and belongs to the network namespace.
            let path = rest.split(|byte| *byte == 0).next().filter(|path| !path.is_empty())?;
            Some(Address::Path(OsStr::from_bytes(path).into()))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(family: i32, rest: &[u8]) -> Option<Address> {
        decode(&[&(family as u16).to_ne_bytes(), rest].concat())
    }

    #[test]
    fn addresses_are_decoded_and_short_ones_are_left_to_the_kernel() {
        let web = Address::Internet(([203, 0, 113, 10], 443).into());
        assert_eq!(address(libc::AF_INET, &[1, 187, 203, 0, 113, 10]), Some(web));
        assert_eq!(address(libc::AF_INET, &[1, 187, 203]), None);
        assert_eq!(address(libc::AF_INET6, &[0; 21]), None);
        assert_eq!(address(libc::AF_UNIX, b"a.sock\0junk"), Some(Address::Path("a.sock".into())));
        assert_eq!(address(libc::AF_UNIX, b"\0abstract"), None);
    }
}
