//! Which loopback ports serve belljar's own web pages, which no jar may reach.
//!
//! The server claims a name that is made from its port. Like the port, that ends with the process,
//! whichever user or `BELLJAR_HOME` started it.

use std::io;
use std::os::fd::OwnedFd;

use crate::os;

/// The port counts as reserved for as long as the result lives.
pub fn reserve(port: u16) -> io::Result<OwnedFd> {
    os::claim(&name(port))
}

/// In doubt, it is.
pub fn is_reserved(port: u16) -> bool {
    os::is_claimed(&name(port))
}

#[derive(Debug, thiserror::Error)]
#[error("port {0} serves `belljar ui`, which can loosen a jar, so no jar is ever offered it")]
pub struct Reserved(u16);

pub fn check(port: u16) -> Result<(), Reserved> {
    if is_reserved(port) { Err(Reserved(port)) } else { Ok(()) }
}

fn name(port: u16) -> String {
    format!("belljar-ui-{port}")
}
