//! The ways in which a value is commonly written.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// At each of the three alignments, the characters that do not depend on what surrounds the value.
pub(crate) fn base64_cores(value: &[u8]) -> [String; 3] {
    [0, 1, 2].map(|before| {
        let mut encoded = base64_after(before, value);
        if !(before + value.len()).is_multiple_of(3) {
            encoded.pop();
        }
        encoded
    })
}

/// A value that ends a text in which `before` bytes precede it, without their characters.
pub(crate) fn base64_after(before: usize, value: &[u8]) -> String {
    let encoded = STANDARD_NO_PAD.encode([&[0; 2][..before], value].concat());
    encoded[(before * 8).div_ceil(6)..].to_owned()
}

pub(crate) fn percent_encoded(value: &str) -> String {
    utf8_percent_encode(value, RESERVED).to_string()
}

/// As in a JSON string.
pub(crate) fn escaped(value: &str) -> String {
    value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n")
}
