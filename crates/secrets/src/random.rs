//! Random values that depend only on a seed and on what they are for.

use crate::Seed;

pub(crate) const DIGITS: &str = "0123456789";
pub(crate) const HEX: &str = "0123456789abcdef";
pub(crate) const LOWER: &str = "abcdefghijklmnopqrstuvwxyz";
pub(crate) const UPPER: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
pub(crate) const ALPHANUMERIC: &str =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

pub(crate) struct Random {
    stream: blake3::OutputReader,
    /// The stream is read a block at a time, as each read computes a whole one.
    block: Vec<u8>,
}

impl Random {
    pub fn new(seed: &Seed, purpose: &[u8]) -> Self {
        Self {
            stream: blake3::Hasher::new_keyed(seed).update(purpose).finalize_xof(),
            block: vec![],
        }
    }

    pub fn bytes(&mut self, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        self.stream.fill(&mut bytes);
        bytes
    }

    pub fn pick(&mut self, alphabet: &str) -> char {
        loop {
            match self.block.pop() {
                Some(byte) => {
                    return alphabet.as_bytes()[usize::from(byte) % alphabet.len()].into();
                }
                None => self.block = self.bytes(blake3::BLOCK_LEN),
            }
        }
    }

    pub fn text(&mut self, alphabet: &str, length: usize) -> String {
        (0..length).map(|_| self.pick(alphabet)).collect()
    }
}
