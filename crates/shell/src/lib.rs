//! Turns command text into its effects.

mod effect;
pub mod glob;
mod machine;
mod target;

pub use effect::{Ecosystem, Effect, Operation, Source};
pub use machine::{FileKind, Machine, NoFiles};
pub use target::Target;

/// Stands for text that is only known once the command runs.
pub const UNKNOWN: char = '\u{fffd}';
