//! Lines of JSON in which each line's hash covers its own bytes and the hash before it.

use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const HEX: &[u8; 16] = b"0123456789abcdef";
const OPENING: &[u8] = br#"{"seq":"#;
const CHAIN: &[u8] = br#","chain":""#;
const CLOSING: &[u8] = b"\"}\n";

/// A SHA-256 digest in lowercase hexadecimal, which is how it is stored and how it is chained.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Hash([u8; 64]);

impl Hash {
    pub(crate) fn of(parts: &[&[u8]]) -> Self {
        let mut hasher = Sha256::new();
        parts.iter().for_each(|part| hasher.update(part));
        hasher.into()
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl From<Sha256> for Hash {
    fn from(hasher: Sha256) -> Self {
        let mut digits = [0; 64];
        for (pair, byte) in digits.as_chunks_mut().0.iter_mut().zip(hasher.finalize()) {
            *pair = [HEX[usize::from(byte >> 4)], HEX[usize::from(byte & 15)]];
        }
        Self(digits)
    }
}

impl TryFrom<String> for Hash {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.as_bytes().try_into().map(Self).map_err(|_| "a hash has 64 digits")
    }
}

impl From<Hash> for String {
    fn from(hash: Hash) -> Self {
        String::from_utf8_lossy(&hash.0).into_owned()
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&String::from(*self))
    }
}

impl fmt::Debug for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The end of a chain, which stands for everything before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    /// The last line's number, counted from 1.
    pub seq: u64,
    pub hash: Hash,
}

impl Head {
    /// The head of an empty chain. The name keeps one chain from standing in for another.
    pub(crate) fn origin(name: &str) -> Self {
        Self { seq: 0, hash: Hash::of(&[b"belljar ", name.as_bytes()]) }
    }

    /// Starts the next line in `out`. Fields follow, each after a comma.
    pub(crate) fn begin_line(&self, out: &mut Vec<u8>) {
        out.extend(OPENING);
        out.extend(self.seq.saturating_add(1).to_string().bytes());
        if self.seq == 0 {
            out.extend(format!(r#","format":{}"#, crate::FORMAT).bytes());
        }
    }

    /// Ends the line that began at `out[start]`, which becomes the head.
    pub(crate) fn end_line(&mut self, out: &mut Vec<u8>, start: usize) {
        *self = Self { seq: self.seq.saturating_add(1), hash: self.hash_next(&out[start..]) };
        [CHAIN, self.hash.as_bytes(), CLOSING].iter().for_each(|part| out.extend(*part));
    }

    pub(crate) fn hash_next(&self, covered: &[u8]) -> Hash {
        Hash::of(&[self.hash.as_bytes(), covered])
    }
}

/// A stored line, taken apart without parsing its JSON.
pub(crate) struct Line<'a> {
    /// The number and hash that the line claims.
    pub head: Head,
    /// The bytes that its hash covers.
    pub covered: &'a [u8],
}

impl<'a> Line<'a> {
    /// `line` includes its newline.
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let (rest, hash) = line.strip_suffix(CLOSING)?.split_last_chunk()?;
        let covered = rest.strip_suffix(CHAIN)?;
        let seq = leading_number(covered.strip_prefix(OPENING)?)?;
        Some(Self { head: Head { seq, hash: Hash(*hash) }, covered })
    }

    /// The format that a chain's first line states.
    pub fn format(&self) -> Option<u64> {
        leading_number(self.covered.strip_prefix(br#"{"seq":1,"format":"#)?)
    }
}

fn leading_number(bytes: &[u8]) -> Option<u64> {
    let digits = bytes.split(|byte| !byte.is_ascii_digit()).next()?;
    str::from_utf8(digits).ok()?.parse().ok()
}

/// Adds the fields of a JSON object to a line, each after a comma.
pub(crate) fn write_fields(out: &mut Vec<u8>, object: &impl Serialize) -> crate::Result<()> {
    let start = out.len();
    serde_json::to_writer(&mut *out, object).map_err(crate::Error::Encode)?;
    out[start] = b',';
    out.truncate(if out.len() - start == "{}".len() { start } else { out.len() - 1 });
    Ok(())
}
