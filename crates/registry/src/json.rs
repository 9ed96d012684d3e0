//! Walks JSON of any size in bounded memory and tells where each part lies, so that a document
//! can be edited without being rewritten. Values that are wanted are handed to serde.

use std::io::{self, BufRead};
use std::ops::Range;

use serde::Deserialize;

use crate::{MAX_ENTRY, malformed};

pub struct Json<R> {
    input: R,
    offset: u64,
    /// The text of the last value that was read.
    text: Vec<u8>,
}

impl<R: BufRead> Json<R> {
    pub fn new(input: R) -> Self {
        Self { input, offset: 0, text: Vec::new() }
    }

    /// Calls `visit` with each key of an object and where that key starts. It must take the value.
    pub fn members(
        &mut self,
        mut visit: impl FnMut(&mut Self, String, u64) -> io::Result<()>,
    ) -> io::Result<()> {
        self.sequence(*b"{}", |json| {
            let start = json.start()?;
            let key = json.value()?.ok_or_else(|| malformed("a key is not a string"))?;
            json.expect(b':')?;
            visit(json, key, start)
        })
    }

    /// Calls `visit` at each item of an array. It must take the item.
    pub fn items(&mut self, visit: impl FnMut(&mut Self) -> io::Result<()>) -> io::Result<()> {
        self.sequence(*b"[]", visit)
    }

    /// Takes a value. `None` if it is not a `T`.
    pub fn value<'a, T: Deserialize<'a>>(&'a mut self) -> io::Result<Option<T>> {
        self.take(true)?;
        Ok(serde_json::from_slice(&self.text).ok())
    }

    /// Takes a value, and returns where it lay.
    pub fn skip(&mut self) -> io::Result<Range<u64>> {
        let start = self.start()?;
        self.take(false)?;
        Ok(start..self.offset)
    }

    /// Where the next value starts.
    pub fn start(&mut self) -> io::Result<u64> {
        self.peek().map(|_| self.offset)
    }

    /// Where the last value ended.
    pub fn end(&self) -> u64 {
        self.offset
    }

    fn sequence(
        &mut self,
        [open, close]: [u8; 2],
        mut visit: impl FnMut(&mut Self) -> io::Result<()>,
    ) -> io::Result<()> {
        self.expect(open)?;
        if self.peek()? != close {
            visit(self)?;
            while self.peek()? == b',' {
                self.advance(1);
                visit(self)?;
            }
        }
        self.expect(close)
    }

    fn take(&mut self, keep: bool) -> io::Result<()> {
        let is_bare = !b"{[\"".contains(&self.peek()?);
        let mut scan = Scan::default();
        self.text.clear();
        loop {
            let bytes = self.input.fill_buf()?;
            if bytes.is_empty() {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            let end = match is_bare {
                true => bytes.iter().position(|byte| b",}] \t\r\n".contains(byte)),
                false => scan.find_end(bytes),
            };
            let length = end.unwrap_or(bytes.len());
            if keep {
                if self.text.len() + length > MAX_ENTRY {
                    return Err(malformed("an entry is too large"));
                }
                self.text.extend_from_slice(&bytes[..length]);
            }
            self.advance(length);
            if end.is_some() {
                return Ok(());
            }
        }
    }

    fn expect(&mut self, byte: u8) -> io::Result<()> {
        if self.peek()? != byte {
            return Err(malformed("it is not the JSON that was expected"));
        }
        self.advance(1);
        Ok(())
    }

    /// The next byte that is not white space or part of a byte order mark.
    fn peek(&mut self) -> io::Result<u8> {
        loop {
            match self.input.fill_buf()?.first() {
                None => return Err(io::ErrorKind::UnexpectedEof.into()),
                Some(b' ' | b'\t' | b'\r' | b'\n' | 0xef | 0xbb | 0xbf) => self.advance(1),
                Some(&byte) => return Ok(byte),
            }
        }
    }

    fn advance(&mut self, length: usize) {
        self.input.consume(length);
        self.offset += length as u64;
    }
}

/// How far a string, object or array has been read.
#[derive(Default)]
struct Scan {
    depth: u64,
    in_string: bool,
    escaped: bool,
}

impl Scan {
    fn find_end(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut at = 0;
        while at < bytes.len() {
            if self.escaped {
                self.escaped = false;
            } else if self.in_string {
                at += memchr::memchr2(b'"', b'\\', &bytes[at..])?;
                self.escaped = bytes[at] == b'\\';
                self.in_string = self.escaped;
            } else {
                match bytes[at] {
                    b'"' => self.in_string = true,
                    b'{' | b'[' => self.depth += 1,
                    b'}' | b']' => self.depth -= 1,
                    _ => {}
                }
            }
            at += 1;
            if self.depth == 0 && !self.in_string {
                return Some(at);
            }
        }
        None
    }
}
