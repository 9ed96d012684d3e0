//! Changes a few places in a document, and leaves every other byte as it was.

use std::io::{self, BufRead, Read, Write};
use std::ops::Range;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    pub(crate) place: Range<u64>,
    pub(crate) text: String,
}

impl Edit {
    pub(crate) fn remove(place: Range<u64>) -> Self {
        Self { place, text: String::new() }
    }
}

/// `edits` are in order and do not overlap.
pub fn apply(edits: &[Edit], mut input: impl BufRead, output: &mut impl Write) -> io::Result<()> {
    let mut offset = 0;
    for Edit { place, text } in edits {
        io::copy(&mut input.by_ref().take(place.start - offset), output)?;
        io::copy(&mut input.by_ref().take(place.end - place.start), &mut io::sink())?;
        output.write_all(text.as_bytes())?;
        offset = place.end;
    }
    io::copy(&mut input, output).map(drop)
}
