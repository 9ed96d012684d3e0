//! Puts the probes' records, which `probes/records.h` defines, together into sightings.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use belljar_event::Timestamp;
use rustix::time::{ClockId, clock_gettime};

use crate::sighting::{Command, Deed, Owner, Sighting, words};

const FIRST_PIECE: u32 = 16;
/// Pieces whose event found no room are dropped once this many threads have left some.
const MOST_UNFINISHED: usize = 4096;

pub(crate) struct Seen {
    pub tree: u64,
    /// `None` once the process has gone.
    pub owner: Option<Owner>,
    pub sighting: Sighting,
}

#[derive(Default)]
pub(crate) struct Assembler {
    /// For each thread, the time of its unfinished event and the bytes of each kind of piece.
    pieces: HashMap<u32, (u64, [Vec<u8>; 5])>,
}

struct Fields<'a>(&'a [u8]);

impl Assembler {
    /// Returns a sighting if this record completes one.
    pub fn take(&mut self, record: &[u8], booted: Timestamp) -> Option<Seen> {
        let mut fields = Fields(record);
        let (kind, thread, time) = (fields.u32()?, fields.u32()?, fields.u64()?);
        if let Some(piece) = kind.checked_sub(FIRST_PIECE) {
            let length = usize::try_from(fields.u64()?).ok()?;
            if self.pieces.len() >= MOST_UNFINISHED {
                self.pieces.retain(|_, (begun, _)| time.saturating_sub(*begun) < 1_000_000_000);
            }
            let pieces = self.pieces.entry(thread).or_default();
            if pieces.0 != time {
                *pieces = (time, Default::default());
            }
            pieces.1.get_mut(piece as usize)?.extend(fields.0.get(..length)?);
            return None;
        }
        let (_, pieces) = self.pieces.remove(&thread).filter(|it| it.0 == time).unwrap_or_default();
        let (tree, uid, gid) = (fields.u64()?, fields.u32()?, fields.u32()?);
        let (pid, parent, inner) = (fields.u32()?, fields.u32()?, fields.u32()?);
        let deed = deed(kind, fields.u32()?, pieces)?;
        let name = words(fields.0).next()?;
        let time = booted.checked_add(Duration::from_nanos(time)).ok()?;
        let owner = (uid != u32::MAX).then_some(Owner { uid, gid });
        Some(Seen { tree, owner, sighting: Sighting { time, pid, parent, inner, name, deed } })
    }
}

/// When the machine started, by the clock as it is set now.
pub(crate) fn booted() -> Timestamp {
    let up = Duration::try_from(clock_gettime(ClockId::Boottime)).unwrap_or_default();
    Timestamp::now() - up
}

fn deed(kind: u32, value: u32, pieces: [Vec<u8>; 5]) -> Option<Deed> {
    let [directory, resolved, text, arguments, environment] = pieces;
    let name = String::from_utf8_lossy(&text);
    let given = || Path::new(&path(&directory)).join(&*name).components().collect::<PathBuf>();
    let given = || given().to_string_lossy().into_owned();
    Some(match kind {
        1 => Deed::Fork,
        2 => {
            let mut command = Command::new(&given(), path(&directory), &arguments, &environment);
            // The kernel puts a script's interpreter in front, which its caller did not ask for.
            let script = command.args.iter().position(|word| *word == name);
            command.args.drain(..script.filter(|_| value != 0).unwrap_or(0));
            Deed::Exec(command)
        }
        3 => Deed::Exit,
        4 => {
            let paths = vec![given(), path(&resolved)];
            Deed::File { paths, reads: value & 1 != 0, writes: value & 2 != 0 }
        }
        5 => Deed::File { paths: vec![given()], reads: false, writes: true },
        6 => Deed::Connect { address: address(&text)?, errno: value.cast_signed().wrapping_neg() },
        7 => Deed::Dns(text),
        8 => Deed::Reach(value),
        _ => return None,
    })
}

fn path(names: &[u8]) -> String {
    format!("/{}", Vec::from_iter(words(names).rev()).join("/"))
}

/// Reads a `sockaddr_in` or a `sockaddr_in6`.
fn address(bytes: &[u8]) -> Option<SocketAddr> {
    let mut fields = Fields(bytes);
    let (family, port) = (u16::from_ne_bytes(fields.take()?), u16::from_be_bytes(fields.take()?));
    let four = fields.take::<4>()?;
    let host = if family == 2 { IpAddr::from(four) } else { IpAddr::from(fields.take::<16>()?) };
    Some(SocketAddr::new(host.to_canonical(), port))
}

impl Fields<'_> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (field, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*field)
    }

    fn u32(&mut self) -> Option<u32> {
        self.take().map(u32::from_ne_bytes)
    }

    fn u64(&mut self) -> Option<u64> {
        self.take().map(u64::from_ne_bytes)
    }
}
