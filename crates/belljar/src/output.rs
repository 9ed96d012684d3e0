//! Standard output for a command that acts, or whose exit status is a verdict.
//!
//! A command that only lists may stop when its reader does. These must not: `belljar undo --yes |
//! head` has to undo, and `belljar doctor | head` has to fail.

use std::io::{self, ErrorKind, Write};

/// Drops what nobody reads any more.
pub struct Output;

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        unless_closed(io::stdout().write(bytes), bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_closed(io::stdout().flush(), ())
    }
}

fn unless_closed<T>(result: io::Result<T>, otherwise: T) -> io::Result<T> {
    match result {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(otherwise),
        result => result,
    }
}
