//! Turns command text into its effects.
//!
//! `syntax` parses, `walk` follows the command as a shell would without running anything, and
//! `programs` says what each program does with its arguments.

mod braces;
mod effect;
mod expand;
pub mod glob;
mod inline;
mod io;
pub mod limits;
mod machine;
mod parameter;
mod programs;
mod redirect;
mod scope;
mod shell;
mod syntax;
mod target;
mod value;
mod walk;
mod ways;

pub use belljar_event::Ecosystem;
pub use effect::{Effect, Install, Listing, Operation, Source};
pub use machine::{FileKind, Machine, NoFiles};
pub use programs::{destroys_data, remote_host, url_host};
pub use target::{Target, usual_path};

/// Stands for text that is only known once the command runs.
pub const UNKNOWN: char = '\u{fffd}';

/// How a path starts that is in a container or on another host. `/~` follows for the home there.
pub const ELSEWHERE: &str = "\u{fffd}:";

/// Everything that `command` may do when run in `directory`, in order and without repeats.
pub fn analyse(command: &str, directory: &str, machine: &dyn Machine) -> Vec<Effect> {
    shell::Shell::new(machine, directory).analyse(command)
}
