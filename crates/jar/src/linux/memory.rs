//! Reads a waiting system call's arguments out of its process.

use belljar_sys::process::read_memory;

/// No larger than any architecture's page, so a block is mapped whole or not at all.
const BLOCK: usize = 4096;
/// Strings and their pointers mostly lie together, so a few blocks serve a whole call.
const KEPT_BLOCKS: usize = 16;

pub(crate) struct Memory {
    thread: u32,
    /// With their addresses, oldest first.
    blocks: Vec<(u64, Vec<u8>)>,
    /// What was last read.
    bytes: Vec<u8>,
}

impl Memory {
    pub(crate) fn of(thread: u32) -> Self {
        Self { thread, blocks: Vec::new(), bytes: Vec::with_capacity(256) }
    }

    /// A C string, or its first `limit` bytes.
    pub(crate) fn string(&mut self, address: u64, limit: usize) -> Option<&[u8]> {
        self.read(address, limit, |bytes| memchr::memchr(0, bytes))
    }

    /// An array of pointers that ends with a null one, or its first `limit` entries.
    pub(crate) fn pointers(&mut self, address: u64, limit: usize) -> Vec<u64> {
        let pointer = |index: u64| {
            let bytes = self.read(address.checked_add(index * 8)?, 8, |_| None)?;
            Some(u64::from_ne_bytes(bytes.try_into().ok()?)).filter(|pointer| *pointer != 0)
        };
        (0..limit as u64).map_while(pointer).collect()
    }

    fn read(
        &mut self,
        address: u64,
        limit: usize,
        end: impl Fn(&[u8]) -> Option<usize>,
    ) -> Option<&[u8]> {
        self.bytes.clear();
        while self.bytes.len() < limit {
            let next = address.checked_add(self.bytes.len() as u64)?;
            let offset = next as usize % BLOCK;
            let index = self.load(next - offset as u64)?;
            let available = &self.blocks[index].1[offset..];
            let wanted = &available[..available.len().min(limit - self.bytes.len())];
            let found = end(wanted);
            self.bytes.extend_from_slice(&wanted[..found.unwrap_or(wanted.len())]);
            if found.is_some() {
                break;
            }
        }
        Some(&self.bytes)
    }

    /// The index of the block at `start`.
    fn load(&mut self, start: u64) -> Option<usize> {
        self.blocks.iter().rposition(|(known, _)| *known == start).or_else(|| {
            let mut block = if self.blocks.len() == KEPT_BLOCKS {
                self.blocks.remove(0).1
            } else {
                vec![0; BLOCK]
            };
            read_memory(self.thread, start, &mut block).ok()?;
            self.blocks.push((start, block));
            Some(self.blocks.len() - 1)
        })
    }
}
