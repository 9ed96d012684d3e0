//! The socket and resolver calls that the standard library lacks.

mod datagram;

use std::io;
use std::net::{IpAddr, Ipv4Addr, ToSocketAddrs};
use std::os::fd::OwnedFd;

pub use datagram::{Exchange, note_destinations, receive, reply};
use rustix::net::SendFlags;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// A jar's own address, just past those that stand for names. Without one besides loopback,
/// `getaddrinfo` decides that there is no IPv4.
pub const JAR_ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 19, 255, 254);

/// Sending to a peer that has gone is then an error, and raises no signal.
pub const NO_SIGNAL: SendFlags = SendFlags::from_bits_retain(libc::MSG_NOSIGNAL.cast_unsigned());

/// Looks a name up in the hosts file and DNS. Blocks.
pub fn resolve(name: &str) -> io::Result<Vec<IpAddr>> {
    crate::os::prepare_resolver();
    Ok((name, 0).to_socket_addrs()?.map(|address| address.ip()).collect())
}

/// Lets the current runtime wait for input on a socket of any kind.
pub fn register(socket: OwnedFd) -> io::Result<AsyncFd<OwnedFd>> {
    register_for(socket, Interest::READABLE)
}

/// The same for other events, and for a pipe or a terminal too.
pub fn register_for(socket: OwnedFd, events: Interest) -> io::Result<AsyncFd<OwnedFd>> {
    rustix::io::ioctl_fionbio(&socket, true)?;
    // SAFETY: an `OwnedFd` stays open, and the same, until it is dropped.
    Ok(unsafe { AsyncFd::register_with_interest(socket, events) }?)
}

/// Whether the user has told belljar to fetch nothing by itself.
pub fn is_offline() -> bool {
    std::env::var_os("BELLJAR_OFFLINE").is_some_and(|value| !value.is_empty() && value != "0")
}
