//! Checksums on the pieces of a stored file, so that a reader verifies only what it reads.

use serde::{Deserialize, Serialize};

pub(crate) type Checksum = [u8; 16];

pub(crate) fn checksum(bytes: &[u8]) -> Checksum {
    let hash = blake3::hash(bytes);
    std::array::from_fn(|at| hash.as_bytes()[at])
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("plain data can be encoded")
}

/// For bytes that have been verified.
pub(crate) fn decode_each<'a, T: Deserialize<'a>>(mut bytes: &'a [u8]) -> impl Iterator<Item = T> {
    std::iter::from_fn(move || {
        let value;
        (value, bytes) = postcard::take_from_bytes(bytes).ok()?;
        Some(value)
    })
}

/// Exactly `size` bytes: the value, padding and a checksum of both.
pub(crate) fn seal(value: &impl Serialize, size: usize) -> Vec<u8> {
    let mut bytes = encode(value);
    assert!(bytes.len() + size_of::<Checksum>() <= size, "the value outgrew its place");
    bytes.resize(size - size_of::<Checksum>(), 0);
    bytes.extend(checksum(&bytes));
    bytes
}

pub(crate) fn unseal<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<T> {
    let (contents, expected) = bytes.split_last_chunk()?;
    (checksum(contents) == *expected).then(|| postcard::from_bytes(contents).ok())?
}
