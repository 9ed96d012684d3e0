//! Reads a waiting system call's arguments out of its process.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use belljar_sys::process::read_memory;

/// No larger than any architecture's page, so a block is mapped whole or not at all.
const BLOCK: u64 = 4096;

pub(crate) struct Memory {
    thread: u32,
    blocks: HashMap<u64, Vec<u8>>,
}

impl Memory {
    pub(crate) fn of(thread: u32) -> Self {
        Self { thread, blocks: HashMap::new() }
    }

    /// A C string, or its first `limit` bytes.
    pub(crate) fn string(&mut self, address: u64, limit: usize) -> Option<Vec<u8>> {
        self.read(address, limit, |bytes| bytes.iter().position(|byte| *byte == 0))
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
    ) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        while bytes.len() < limit {
            let available = self.block_from(address.checked_add(bytes.len() as u64)?)?;
            let wanted = &available[..available.len().min(limit - bytes.len())];
            let found = end(wanted);
            bytes.extend_from_slice(&wanted[..found.unwrap_or(wanted.len())]);
            if found.is_some() {
                break;
            }
        }
        Some(bytes)
    }

    fn block_from(&mut self, address: u64) -> Option<&[u8]> {
        let offset = address % BLOCK;
        let block = match self.blocks.entry(address - offset) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let mut block = vec![0; BLOCK as usize];
                read_memory(self.thread, *entry.key(), &mut block).ok()?;
                entry.insert(block)
            }
        };
        Some(&block[offset as usize..])
    }
}
