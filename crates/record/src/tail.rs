//! The growing end of a chain's file, and the mark that remembers where it was.

use std::fs::File;
use std::io::{self, BufReader, Seek, SeekFrom};
use std::os::unix::fs::FileExt;

use serde::{Deserialize, Serialize};

use crate::chain::{Head, Line};
use crate::packed::read_line;

/// A mark is padded to this size, so that one write replaces it whole.
const MARK_SIZE: usize = 256;

/// Where a chain ended after its last append. With it an append reads nothing of the chain, and
/// lines that are cut from the end are missed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Mark {
    #[serde(flatten)]
    pub head: Head,
    pub bytes: u64,
    /// A supervisor began the session and has yet to record its end.
    pub supervised: bool,
    /// The ledger may hold the session as sealed, and must be told before another line is added.
    pub sealed: bool,
    /// The last line that the ledger holds, and when it was entered, in Unix seconds.
    pub entered: (u64, i64),
}

impl Mark {
    pub fn new(head: Head) -> Self {
        Self { head, bytes: 0, supervised: false, sealed: false, entered: (0, 0) }
    }

    /// `None` if its writer died before filling it.
    pub fn read(file: &File) -> io::Result<Option<Self>> {
        let mut bytes = [0; MARK_SIZE];
        let size = file.read_at(&mut bytes, 0)?;
        Ok(serde_json::from_slice(&bytes[..size]).ok())
    }

    pub fn write(&self, file: &File) -> io::Result<()> {
        file.write_all_at(&self.to_bytes()?, 0)
    }

    pub fn to_bytes(&self) -> io::Result<[u8; MARK_SIZE]> {
        let mut bytes = [b' '; MARK_SIZE];
        serde_json::to_writer(&mut bytes[..MARK_SIZE - 1], self)?;
        bytes[MARK_SIZE - 1] = b'\n';
        Ok(bytes)
    }

    /// Brings the mark to the end of `chain`, whose lock the caller holds.
    ///
    /// Whole lines past the mark are kept, and half a line, which nobody was told had been
    /// recorded, is dropped. A file that has shrunk keeps its gap, for `verify` to find.
    pub fn catch_up(&mut self, chain: &File) -> io::Result<()> {
        let size = chain.metadata()?.len();
        if size < self.bytes {
            self.bytes = size;
            let mut last = [b'\n'];
            chain.read_at(&mut last, size.saturating_sub(1))?;
            if last != [b'\n'] {
                self.append(chain, b"\n")?;
            }
        } else if size > self.bytes {
            let mut lines = BufReader::new(chain);
            lines.seek(SeekFrom::Start(self.bytes))?;
            let mut line = Vec::new();
            while read_line(&mut lines, &mut line)? {
                self.bytes += line.len() as u64;
                if let Some(line) = Line::parse(&line).filter(|line| line.head.seq > self.head.seq)
                {
                    self.head = line.head;
                }
            }
            if self.bytes < size {
                chain.set_len(self.bytes)?;
            }
        }
        Ok(())
    }

    /// Adds all of `lines` or, when the disk is full, none of them.
    pub fn append(&mut self, chain: &File, lines: &[u8]) -> io::Result<()> {
        if let Err(error) = chain.write_all_at(lines, self.bytes) {
            chain.set_len(self.bytes)?;
            return Err(error);
        }
        self.bytes += lines.len() as u64;
        Ok(())
    }
}
