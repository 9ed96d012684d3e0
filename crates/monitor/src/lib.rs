//! The host monitor: watches agents and editors that run outside the jar. It only detects.
//!
//! The probes decide in the kernel which processes are followed. [`watch`] runs as root, and does
//! no more than hand each tree's sightings to a process of that tree's user. There [`write`] turns
//! them into events and records them.

mod courier;
mod error;
mod names;
mod needs;
mod ownership;
mod probes;
mod programs;
mod records;
mod running;
mod scope;
mod sighting;
mod unit;
mod watch;
mod writer;

pub use error::Error;
pub use running::monitors;
pub use scope::Scope;
pub use unit::unit;
pub use watch::watch;
pub use writer::write;

type Result<T> = std::result::Result<T, Error>;
