//! Messages on a stream, one to a line.

use std::io::{self, BufRead, BufReader, Read};

use serde_json::Value;

use crate::message::{self, Fault, INVALID_REQUEST, LIMIT};
use crate::outline::Outline;

const BUFFER: usize = 64 << 10;

pub struct Lines<R> {
    source: BufReader<R>,
    line: Vec<u8>,
}

pub type Parsed = Result<Value, Box<(Fault, Outline)>>;

impl<R: Read> Lines<R> {
    pub fn new(source: R) -> Self {
        Self { source: BufReader::with_capacity(BUFFER, source), line: Vec::new() }
    }

    /// The next line that is not blank, with its ending, and what it holds. `None` at the end.
    pub fn next(&mut self) -> Option<(&[u8], Parsed)> {
        self.line.clear();
        self.line.shrink_to(BUFFER);
        while self.line.trim_ascii().is_empty() && self.line.len() <= LIMIT {
            self.read(LIMIT + 1).ok().filter(|count| *count > 0)?;
        }
        if self.line.len() > LIMIT {
            let mut outline = Outline::of(&self.line);
            while !self.line.ends_with(b"\n") && self.read(BUFFER).is_ok_and(|count| count > 0) {
                outline.feed(&self.line);
            }
            return Some((b"", Err(Box::new((Fault::too_large(), outline)))));
        }
        // Python ends a line there too, and would find another message inside this one.
        let parsed = match memchr::memchr(b'\r', self.line.trim_ascii()) {
            Some(_) => Err(Fault::new(INVALID_REQUEST, "it holds a carriage return")),
            None => message::parse(&self.line),
        };
        Some((&self.line, parsed.map_err(|fault| Box::new((fault, Outline::of(&self.line))))))
    }

    fn read(&mut self, most: usize) -> io::Result<usize> {
        self.line.clear();
        self.source.by_ref().take(most as u64).read_until(b'\n', &mut self.line)
    }
}
