//! Which loopback ports serve belljar's own web pages, which no jar may reach.
//!
//! The server holds an abstract socket that is named after its port. Like the port, that belongs to
//! the network namespace and ends with the process, whichever user or `BELLJAR_HOME` started it.

use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

/// The port counts as reserved for as long as the result lives.
pub fn reserve(port: u16) -> io::Result<UnixDatagram> {
    UnixDatagram::bind_addr(&name(port)?)
}

/// In doubt, it is.
pub fn is_reserved(port: u16) -> bool {
    let probe = || UnixDatagram::unbound()?.connect_addr(&name(port)?);
    !probe().is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
}

#[derive(Debug, thiserror::Error)]
#[error("port {0} serves `belljar ui`, which can loosen a jar, so no jar is ever offered it")]
pub struct Reserved(u16);

pub fn check(port: u16) -> Result<(), Reserved> {
    if is_reserved(port) { Err(Reserved(port)) } else { Ok(()) }
}

fn name(port: u16) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("belljar-ui-{port}"))
}
