//! The index file: a header, a slot for each shard of names, and each shard's claims.
//!
//! A slot holds a Bloom filter, so a name that is not listed costs one small read. Every piece
//! has a checksum. The file is read, not mapped: one that is cut short must not kill its reader.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::os::unix::fs::FileExt;

use belljar_catalog::packages::fold_name;
use belljar_event::Ecosystem;
use belljar_policy::packages::Claim;
use belljar_sys::files::{FileError, if_exists};
use serde::{Deserialize, Deserializer, Serialize};

use crate::home::{Home, Writing};
use crate::recall;
use crate::seal::{Checksum, checksum, decode_each, encode, seal, unseal};
use crate::store::{Affected, Records, Source};

pub(crate) const FILE: &str = "index";
const FORMAT: u32 = 1;
/// Of the header too.
const SLOT_SIZE: usize = 512;
const FILTER_SIZE: usize = 448;
const NAMES_PER_SHARD: usize = 224;

#[derive(Debug)]
pub(crate) struct Damaged;

#[derive(Debug)]
pub(crate) struct Table {
    file: File,
    pub header: Header,
    slots: HashMap<u32, Slot>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Header {
    format: u32,
    shards: u32,
    pub packages: u64,
    /// Of the stores that it was built from.
    stores: Checksum,
    /// Whether claims were lost: a store was damaged, and no earlier index had them.
    pub is_incomplete: bool,
}

#[derive(Debug, Serialize, Deserialize)]
struct Slot {
    shard: u32,
    #[serde(deserialize_with = "copied_at_once")]
    filter: Vec<u8>,
    offset: u64,
    length: u32,
    block: Checksum,
}

/// A block is a run of these: a folded name, and an encoded claim.
type Entry<'a> = (Ecosystem, &'a str, &'a [u8]);

#[derive(Debug, Default)]
pub struct Rebuilt {
    pub packages: u64,
    /// How many claims the index did not hold before, or held otherwise.
    pub new: u64,
    /// Whether the index that this one replaces was damaged.
    pub repaired: bool,
    /// Feeds whose stored records are damaged. What the last index held of them is kept.
    pub damaged_feeds: Vec<String>,
}

struct Place(Checksum);

impl Place {
    fn of(ecosystem: Ecosystem, folded: &str) -> Self {
        Self(checksum(&[&[ecosystem as u8], folded.as_bytes()].concat()))
    }

    fn shard(&self, shards: u32) -> u32 {
        u32::from_le_bytes([self.0[0], self.0[1], self.0[2], self.0[3]]) % shards
    }

    /// A byte of the filter and a bit of that byte, six times.
    fn bits(&self) -> impl Iterator<Item = (usize, u8)> {
        self.0[4..].as_chunks().0.iter().map(|pair| {
            let bit = usize::from(u16::from_le_bytes(*pair));
            (bit / 8 % FILTER_SIZE, 1 << (bit % 8))
        })
    }
}

impl Table {
    pub fn open(home: &Home) -> Result<Option<Self>, Damaged> {
        let Some(file) = if_exists(File::open(home.file(FILE))).map_err(|_| Damaged)? else {
            return Ok(None);
        };
        let header = unseal(&read(&file, 0, SLOT_SIZE)?)
            .filter(|header: &Header| header.format == FORMAT && header.shards > 0);
        Ok(Some(Self { file, header: header.ok_or(Damaged)?, slots: HashMap::new() }))
    }

    pub fn claims(&mut self, ecosystem: Ecosystem, folded: &str) -> Result<Vec<Claim>, Damaged> {
        let place = Place::of(ecosystem, folded);
        let shard = place.shard(self.header.shards);
        if !self.slots.contains_key(&shard) {
            self.slots.insert(shard, self.slot(shard)?);
        }
        let slot = &self.slots[&shard];
        if place.bits().any(|(byte, bit)| slot.filter[byte] & bit == 0) {
            return Ok(Vec::new());
        }
        let block = self.block(slot)?;
        let own =
            decode_each::<Entry>(&block).filter(|entry| (entry.0, entry.1) == (ecosystem, folded));
        own.map(|entry| postcard::from_bytes(entry.2).map_err(|_| Damaged)).collect()
    }

    /// Reads, and so verifies, the whole file.
    pub fn each(&self, mut visit: impl FnMut(Entry)) -> Result<(), Damaged> {
        (0..self.header.shards).try_for_each(|shard| {
            decode_each(&self.block(&self.slot(shard)?)?).for_each(&mut visit);
            Ok(())
        })
    }

    pub fn is_intact(&self) -> bool {
        self.each(|_| ()).is_ok()
    }

    fn slot(&self, shard: u32) -> Result<Slot, Damaged> {
        let bytes = read(&self.file, (u64::from(shard) + 1) * SLOT_SIZE as u64, SLOT_SIZE)?;
        let is_sound = |slot: &Slot| slot.shard == shard && slot.filter.len() == FILTER_SIZE;
        unseal(&bytes).filter(is_sound).ok_or(Damaged)
    }

    fn block(&self, slot: &Slot) -> Result<Vec<u8>, Damaged> {
        let block = read(&self.file, slot.offset, slot.length as usize)?;
        if checksum(&block) == slot.block { Ok(block) } else { Err(Damaged) }
    }
}

/// Call before saving a store. Stores without an index are damage, which a lookup would repair.
pub(crate) fn begin(to: &Writing) -> Result<(), FileError> {
    let is_new = !to.home.file(FILE).exists() && Source::stored(to.home)?.is_empty();
    if is_new { rebuild(to).map(drop) } else { Ok(()) }
}

/// Brings the index into line with the stores, if it is not.
pub(crate) fn rebuild(to: &Writing) -> Result<Rebuilt, FileError> {
    let home = to.home;
    let sources = Source::stored(home)?;
    let headers: Vec<_> = sources.iter().map(|it| (it.file_name(), it.header(home))).collect();
    let describe = |(name, header): &(String, Option<crate::store::Header>)| {
        encode(&(name, header.as_ref().map(|it| (it.body, it.origin.signed.is_some()))))
    };
    let stores = checksum(&headers.iter().flat_map(describe).collect::<Vec<_>>());

    let old = Table::open(home);
    let mut before = HashSet::new();
    let mut remember = |entry: Entry| _ = before.insert(checksum(&encode(&entry)));
    let old = old.and_then(|old| old.map(|it| it.each(&mut remember).map(|()| it)).transpose());
    let mut rebuilt = Rebuilt { repaired: old.is_err(), ..Rebuilt::default() };
    let old = old.unwrap_or_default();
    if let Some(old) = old.as_ref().filter(|old| old.header.stores == stores) {
        return Ok(Rebuilt { packages: old.header.packages, ..rebuilt });
    }

    let records: u64 = headers.iter().filter_map(|(_, it)| Some(it.as_ref()?.live)).sum();
    let expected = records.max(old.as_ref().map_or(0, |old| old.header.packages));
    let mut builder = Builder::new(expected as usize);
    for parts in sources.chunk_by(|a, b| a.feed == b.feed) {
        let feed = &parts[0].feed;
        if !builder.add_feed(home, parts) {
            rebuilt.damaged_feeds.push(feed.clone());
            let keep = |entry: Entry| {
                if postcard::from_bytes::<Claim>(entry.2).is_ok_and(|claim| claim.feed == *feed) {
                    builder.add(entry);
                }
            };
            rebuilt.repaired |= old.as_ref().is_some_and(|old| old.each(keep).is_err());
        }
    }
    rebuilt.packages = builder.names.len() as u64;
    rebuilt.new = builder.entries.difference(&before).count() as u64;
    let has_all = rebuilt.damaged_feeds.is_empty();
    let is_incomplete =
        !has_all && (rebuilt.repaired || old.is_none_or(|it| it.header.is_incomplete));
    // An index without all of its stores is never up to date.
    let stores = if has_all { stores } else { Checksum::default() };
    let is_recalled = builder.lists_belljar;
    if is_recalled {
        to.replace(recall::MARKER, b"")?;
    }
    to.replace(FILE, &builder.finish(stores, is_incomplete))?;
    if !is_recalled {
        to.remove(recall::MARKER)?;
    }
    Ok(rebuilt)
}

struct Builder {
    /// Each one's filter and block.
    shards: Vec<(Vec<u8>, Vec<u8>)>,
    names: HashSet<Checksum>,
    entries: HashSet<Checksum>,
    lists_belljar: bool,
}

impl Builder {
    fn new(expected: usize) -> Self {
        let shards = vec![(vec![0; FILTER_SIZE], Vec::new()); expected / NAMES_PER_SHARD + 1];
        Self { shards, names: HashSet::new(), entries: HashSet::new(), lists_belljar: false }
    }

    /// A feed's parts are read together, since one may withdraw another's record.
    /// False if one is damaged.
    fn add_feed(&mut self, home: &Home, parts: &[Source]) -> bool {
        let (mut records, mut signed, mut loaded) = (Records::default(), true, 0);
        for (header, part) in parts.iter().filter_map(|part| part.load(home)) {
            signed &= header.origin.signed.is_some();
            records.merge(part);
            loaded += 1;
        }
        for (key, record) in records.0 {
            for Affected { ecosystem, name, versions } in record.affected() {
                let (feed, id, severity) = (parts[0].feed.clone(), key.id.clone(), record.severity);
                let claim = encode(&Claim { feed, id, signed, severity, versions });
                self.add((ecosystem, &fold_name(ecosystem, &name), &claim));
            }
        }
        loaded == parts.len()
    }

    fn add(&mut self, entry: Entry) {
        let bytes = encode(&entry);
        if !self.entries.insert(checksum(&bytes)) {
            return;
        }
        let place = Place::of(entry.0, entry.1);
        let shard = place.shard(self.shards.len() as u32);
        let (filter, block) = &mut self.shards[shard as usize];
        place.bits().for_each(|(byte, bit)| filter[byte] |= bit);
        block.extend(bytes);
        self.names.insert(place.0);
        self.lists_belljar |= (entry.0, entry.1) == recall::OWN_NAME;
    }

    fn finish(self, stores: Checksum, is_incomplete: bool) -> Vec<u8> {
        let (shards, packages) = (self.shards.len() as u32, self.names.len() as u64);
        let mut file =
            seal(&Header { format: FORMAT, shards, packages, stores, is_incomplete }, SLOT_SIZE);
        let (filters, blocks): (Vec<_>, Vec<_>) = self.shards.into_iter().unzip();
        let mut offset = (u64::from(shards) + 1) * SLOT_SIZE as u64;
        for ((shard, filter), block) in (0..).zip(filters).zip(&blocks) {
            let (length, block) = (block.len() as u32, checksum(block));
            file.extend(seal(&Slot { shard, filter, offset, length, block }, SLOT_SIZE));
            offset += u64::from(length);
        }
        blocks.into_iter().for_each(|block| file.extend(block));
        file
    }
}

fn copied_at_once<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
    <&[u8]>::deserialize(from).map(<[u8]>::to_vec)
}

fn read(file: &File, offset: u64, length: usize) -> Result<Vec<u8>, Damaged> {
    let mut bytes = vec![0; length];
    file.read_exact_at(&mut bytes, offset).map_err(|_| Damaged)?;
    Ok(bytes)
}
