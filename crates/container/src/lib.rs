//! A container that shares with its host only some directories and one byte stream, as it must
//! when the engine runs in a virtual machine.

mod engine;
mod error;
mod launch;
pub mod mirror;
pub mod tunnel;
mod volumes;

pub use engine::{ENGINES, Engine, Image, engine_variables};
pub use error::Error;
pub use launch::{Container, Spec, Stream};
pub use volumes::{BINARY, SCRATCH, STORE};

/// Of the default image.
pub const RECIPE: &str = include_str!("Containerfile");
