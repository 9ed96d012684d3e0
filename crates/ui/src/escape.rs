//! The escaper through which every value in every template passes.

use std::fmt::{self, Write};

use askama::filters::{Escaper, Html};
use belljar_reading::patch::inert_lines;

/// Escapes markup, and spells out the characters that would reorder or hide text.
#[derive(Clone, Copy)]
pub struct Inert;

impl Escaper for Inert {
    fn write_escaped_str<W: Write>(&self, out: W, text: &str) -> fmt::Result {
        match text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            true => Html.write_escaped_str(out, text),
            false => Html.write_escaped_str(out, &inert_lines(text)),
        }
    }
}
