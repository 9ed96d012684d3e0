//! Contents stored once each, by SHA-256, in one append-only pack with an index beside it.
//!
//! `index` begins with the format and the number of the pack that it describes. Each record after
//! that is a hash, an offset and a length whose top bit marks zstd compression.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use belljar_sys::files::{self, AtPath};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use zstd::bulk::Compressor;

use crate::{Error, Result};

const FORMAT: [u8; 8] = *b"bjpack1\n";
const HEADER: usize = 16;
const RECORD: usize = 48;
const COMPRESSED: u64 = 1 << 63;
/// Larger files are streamed and stored as they are; most are compressed already.
const CHUNK: usize = 1 << 20;
const WORTH_COMPRESSING: usize = 256;
/// Snapshots never take the last of a disk.
const KEEP_FREE: u64 = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hash(pub [u8; 32]);

/// Changing it requires the store's lock. Reading needs the lock only while opening.
pub struct Objects {
    dir: PathBuf,
    generation: u64,
    pack: File,
    written: u64,
    places: HashMap<Hash, Place>,
    /// How much of the index file is sound.
    index_length: u64,
    unwritten_data: Vec<u8>,
    unwritten_index: Vec<u8>,
    compressor: Option<Compressor<'static>>,
}

#[derive(Clone, Copy)]
struct Place {
    offset: u64,
    length: u64,
    compressed: bool,
}

/// A part of it is as good as the whole, and quicker to hash again.
impl std::hash::Hash for Hash {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u64(number(&self.0[..8]));
    }
}

impl Hash {
    pub fn of(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// Hashes what is read, and hands it to `sink` piece by piece.
    pub fn while_reading(
        mut source: impl Read,
        mut sink: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<Self> {
        let (mut hasher, mut piece) = (Sha256::new(), Vec::new());
        while source.by_ref().take(CHUNK as u64).read_to_end(&mut piece)? > 0 {
            hasher.update(&piece);
            sink(&piece)?;
            piece.clear();
        }
        Ok(Self(hasher.finalize().into()))
    }
}

impl Objects {
    pub fn open(dir: &Path) -> Result<Self> {
        let path = dir.join("index");
        let index = files::read(&path)?.unwrap_or_default();
        let (generation, records) = match index.split_at_checked(HEADER) {
            Some((header, records)) if header[..8] == FORMAT => (number(&header[8..]), records),
            Some(_) => return Err(Error::Unreadable(path)),
            None => (0, &[][..]),
        };
        let mut objects = Self::empty(dir, generation)?;
        objects.places.reserve(records.len() / RECORD);
        for (hash, place) in records.chunks_exact(RECORD).map(decode) {
            // After a power cut the index can be ahead of the pack.
            if place.offset.saturating_add(place.length) > objects.written {
                break;
            }
            objects.places.insert(hash, place);
            objects.index_length = objects.index_length.max(HEADER as u64) + RECORD as u64;
        }
        Ok(objects)
    }

    pub fn contains(&self, hash: &Hash) -> bool {
        self.places.contains_key(hash)
    }

    pub fn size(&self) -> u64 {
        self.written + self.unwritten_data.len() as u64
    }

    pub fn size_of(&self, hash: &Hash) -> u64 {
        self.places.get(hash).map_or(0, |place| place.length)
    }

    pub fn read(&self, hash: &Hash) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(self.size_of(hash) as usize);
        self.copy(hash, &mut bytes).at("read", self.pack_path())?;
        Ok(bytes)
    }

    /// Fails, perhaps after writing, if the stored bytes do not have this hash.
    pub fn copy(&self, hash: &Hash, to: &mut impl Write) -> io::Result<()> {
        let damaged = || io::Error::other("the saved copy is missing or damaged");
        let place = self.places.get(hash).ok_or_else(damaged)?;
        let found = if place.length > CHUNK as u64 {
            (&self.pack).seek(SeekFrom::Start(place.offset))?;
            Hash::while_reading((&self.pack).take(place.length), |piece| to.write_all(piece))?
        } else {
            let mut bytes = vec![0; place.length as usize];
            self.pack.read_exact_at(&mut bytes, place.offset)?;
            if place.compressed {
                bytes = zstd::bulk::decompress(&bytes, CHUNK).map_err(|_| damaged())?;
            }
            to.write_all(&bytes)?;
            Hash::of(&bytes)
        };
        if found == *hash { Ok(()) } else { Err(damaged()) }
    }

    /// Adds bytes that are read often or would not shrink. They can be read after a flush.
    pub fn add(&mut self, bytes: &[u8]) -> Result<Hash> {
        let hash = Hash::of(bytes);
        if !self.contains(&hash) {
            self.append(hash, bytes, false)?;
        }
        Ok(hash)
    }

    /// Adds at most `size` bytes of a file. The inner error is the file's, the outer the store's.
    pub fn add_file(&mut self, file: File, size: u64) -> Result<io::Result<Hash>> {
        if size > CHUNK as u64 {
            return self.add_large(file, size);
        }
        let mut bytes = Vec::with_capacity(size as usize);
        if let Err(error) = file.take(size).read_to_end(&mut bytes) {
            return Ok(Err(error));
        }
        let hash = Hash::of(&bytes);
        if !self.contains(&hash) {
            match self.compress(&bytes).at("write", &self.dir)? {
                Some(smaller) => self.append(hash, &smaller, true)?,
                None => self.append(hash, &bytes, false)?,
            }
        }
        Ok(Ok(hash))
    }

    /// Writes out what was added: the pack first, so that the index never leads it.
    pub fn flush(&mut self) -> Result<()> {
        if self.unwritten_index.is_empty() {
            return Ok(());
        }
        self.flush_data(0)?;
        let path = self.dir.join("index");
        let mut index = files::open_log(&path)?;
        let bytes = self.take_index();
        index
            .set_len(self.index_length)
            .and_then(|()| index.write_all(&bytes))
            .at("write", &path)?;
        self.index_length += bytes.len() as u64;
        Ok(())
    }

    /// Replaces the pack with one that holds only `wanted`. Readers keep the pack that they opened.
    pub fn keep_only(self, wanted: &HashSet<Hash>) -> Result<()> {
        let mut next = Self::empty(&self.dir, self.generation + 1)?;
        let mut kept: Vec<_> =
            self.places.iter().filter(|(hash, _)| wanted.contains(hash)).collect();
        kept.sort_unstable_by_key(|(_, place)| place.offset);
        let mut copy = || -> io::Result<()> {
            next.pack.set_len(0)?;
            let (mut to, mut offset) = (io::BufWriter::with_capacity(CHUNK, &next.pack), 0);
            for (hash, place) in &kept {
                (&self.pack).seek(SeekFrom::Start(place.offset))?;
                let length = io::copy(&mut (&self.pack).take(place.length), &mut to)?;
                next.unwritten_index.extend(encode(hash, Place { offset, length, ..**place }));
                offset += length;
            }
            to.flush()?;
            next.pack.sync_data()
        };
        if let Err(cause) = copy() {
            fs::remove_file(next.pack_path()).at("remove", next.pack_path())?;
            return Ok(Err(cause).at("write", next.pack_path())?);
        }
        files::replace(&self.dir.join("index"), &next.take_index())?;
        // A rewrite that was killed can have left an older pack too.
        for old in (0..=self.generation).rev().take(2).map(|old| pack_path(&self.dir, old)) {
            files::remove(&old)?;
        }
        Ok(())
    }

    fn empty(dir: &Path, generation: u64) -> Result<Self> {
        let pack = files::open_log(&pack_path(dir, generation))?;
        Ok(Self {
            written: pack.metadata().at("read", dir)?.len(),
            dir: dir.to_owned(),
            generation,
            pack,
            places: HashMap::new(),
            index_length: 0,
            unwritten_data: Vec::new(),
            unwritten_index: Vec::new(),
            compressor: None,
        })
    }

    fn add_large(&mut self, file: File, size: u64) -> Result<io::Result<Hash>> {
        self.flush_data(size)?;
        let (mut length, mut pack_failed) = (0, false);
        let hashed = Hash::while_reading(file.take(size), |piece| {
            length += piece.len() as u64;
            (&self.pack).write_all(piece).inspect_err(|_| pack_failed = true)
        });
        match hashed {
            Ok(hash) if !self.contains(&hash) => {
                self.note(hash, Place { offset: self.written, length, compressed: false });
                self.written += length;
            }
            _ => self.pack.set_len(self.written).at("write", self.pack_path())?,
        }
        if pack_failed { Ok(Ok(hashed.at("write", self.pack_path())?)) } else { Ok(hashed) }
    }

    fn compress(&mut self, bytes: &[u8]) -> io::Result<Option<Vec<u8>>> {
        if bytes.len() < WORTH_COMPRESSING {
            return Ok(None);
        }
        let compressor = match &mut self.compressor {
            Some(compressor) => compressor,
            none => none.insert(Compressor::new(1)?),
        };
        Ok(Some(compressor.compress(bytes)?).filter(|smaller| smaller.len() < bytes.len()))
    }

    fn append(&mut self, hash: Hash, bytes: &[u8], compressed: bool) -> Result<()> {
        self.note(hash, Place { offset: self.size(), length: bytes.len() as u64, compressed });
        self.unwritten_data.extend_from_slice(bytes);
        if self.unwritten_data.len() < CHUNK { Ok(()) } else { self.flush_data(0) }
    }

    fn note(&mut self, hash: Hash, place: Place) {
        self.places.insert(hash, place);
        self.unwritten_index.extend(encode(&hash, place));
    }

    /// Also checks that `more` bytes would fit.
    fn flush_data(&mut self, more: u64) -> Result<()> {
        let disk = rustix::fs::fstatvfs(&self.pack).at("read", &self.dir)?;
        let reserve = KEEP_FREE.min(disk.f_blocks.saturating_mul(disk.f_frsize) / 20);
        let needed = reserve + more + self.unwritten_data.len() as u64;
        if disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < needed {
            return Err(Error::DiskFull(self.dir.clone()));
        }
        self.pack.write_all(&self.unwritten_data).at("write", self.pack_path())?;
        self.written = self.size();
        self.unwritten_data.clear();
        Ok(())
    }

    fn take_index(&mut self) -> Vec<u8> {
        let records = std::mem::take(&mut self.unwritten_index);
        match self.index_length {
            0 => [&FORMAT, &self.generation.to_le_bytes(), &records[..]].concat(),
            _ => records,
        }
    }

    fn pack_path(&self) -> PathBuf {
        pack_path(&self.dir, self.generation)
    }
}

fn pack_path(dir: &Path, generation: u64) -> PathBuf {
    dir.join(format!("pack-{generation}"))
}

fn encode(hash: &Hash, place: Place) -> impl Iterator<Item = u8> {
    let length = place.length | if place.compressed { COMPRESSED } else { 0 };
    hash.0.into_iter().chain(place.offset.to_le_bytes()).chain(length.to_le_bytes())
}

fn decode(record: &[u8]) -> (Hash, Place) {
    let hash = Hash(record[..32].try_into().expect("a record begins with a hash"));
    let (offset, length) = (number(&record[32..40]), number(&record[40..]));
    (hash, Place { offset, length: length & !COMPRESSED, compressed: length >= COMPRESSED })
}

fn number(bytes: &[u8]) -> u64 {
    u64::from_le_bytes(bytes.try_into().expect("a number has eight bytes"))
}
