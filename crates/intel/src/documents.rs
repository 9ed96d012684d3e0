//! The JSON documents in a file, a directory or a zip, one at a time.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::Path;

use belljar_sys::files::AtPath;
use flate2::read::DeflateDecoder;
use rawzip::{CompressionMethod, RECOMMENDED_BUFFER_SIZE, ZipArchive};
use walkdir::WalkDir;

use crate::Error;

/// The most that one document may hold.
pub(crate) const SIZE_LIMIT: u64 = 128 << 20;
/// The most that a zip may expand to.
const EXPANDED_LIMIT: u64 = 16 << 30;

/// Takes a document's name and its bytes.
pub(crate) type Visit<'a> = &'a mut dyn FnMut(&str, &[u8]);

/// `is_foreign` picks out, by their path below it, the files of a directory to leave unread.
pub(crate) fn in_path(
    path: &Path,
    is_foreign: impl Fn(&str) -> bool,
    visit: Visit,
) -> Result<(), Error> {
    let is_hidden = |entry: &walkdir::DirEntry| {
        entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    path.metadata().at("read", path)?;
    let walk = WalkDir::new(path).follow_links(true).sort_by_file_name();
    for entry in walk.into_iter().filter_entry(|entry| !is_hidden(entry)) {
        let entry = entry.at("read", path)?;
        let name = entry.path().to_string_lossy();
        let is_wanted = if entry.depth() == 0 {
            !entry.file_type().is_dir()
        } else {
            let below = entry.path().strip_prefix(path).unwrap_or(entry.path()).to_string_lossy();
            entry.file_type().is_file()
                && (is_json(&name) || has_extension(&name, "zip"))
                && !is_foreign(&below)
        };
        if is_wanted {
            in_file(File::open(entry.path()).at("read", entry.path())?, &name, visit)?;
        }
    }
    Ok(())
}

pub(crate) fn in_file(mut file: File, name: &str, visit: Visit) -> Result<(), Error> {
    let mut start = [0; 2];
    if file.read_exact_at(&mut start, 0).is_ok() {
        if start == *b"PK" {
            return in_zip(file, visit).map_err(|why| {
                unreadable(name, format!("the zip is damaged or cut short ({why})"))
            });
        }
        file.rewind().at("read", name)?;
    }
    let mut bytes = Vec::new();
    read_limited(file, &mut bytes).map_err(|why| unreadable(name, why))?;
    visit(name, &bytes);
    Ok(())
}

pub(crate) fn read_limited(from: impl Read, into: &mut Vec<u8>) -> io::Result<()> {
    into.clear();
    if from.take(SIZE_LIMIT + 1).read_to_end(into)? as u64 > SIZE_LIMIT {
        let limit = SIZE_LIMIT >> 20;
        return Err(io::Error::other(format!("one document is over {limit} MiB; split it")));
    }
    Ok(())
}

pub(crate) fn is_json(name: &str) -> bool {
    ["json", "jsonl", "ndjson"].iter().any(|extension| has_extension(name, extension))
}

fn has_extension(name: &str, wanted: &str) -> bool {
    Path::new(name).extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

fn in_zip(file: File, visit: Visit) -> Result<(), Box<dyn std::error::Error>> {
    let mut buffer = vec![0; RECOMMENDED_BUFFER_SIZE];
    let archive = ZipArchive::from_file(file, &mut buffer)?;
    let mut entries = archive.entries(&mut buffer);
    // One decoder serves all entries: making one costs more than inflating a record.
    let mut decoder = DeflateDecoder::new(Box::new(io::empty()) as Box<dyn Read>);
    let (mut bytes, mut seen, mut expanded) = (Vec::new(), 0, 0);
    while let Some(header) = entries.next_entry()? {
        seen += 1;
        let name = String::from_utf8_lossy(header.file_path().as_ref()).into_owned();
        // macOS adds a "._" twin for each file.
        if !is_json(&name) || name.rsplit('/').next().is_some_and(|last| last.starts_with('.')) {
            continue;
        }
        let entry = archive.get_entry(header.wayfinder())?;
        match header.compression_method() {
            CompressionMethod::STORE => {
                read_limited(entry.verifying_reader(entry.reader()), &mut bytes)?;
            }
            CompressionMethod::DEFLATE => {
                decoder.reset(Box::new(entry.reader()));
                read_limited(entry.verifying_reader(&mut decoder), &mut bytes)?;
            }
            _ => return Err("only stored and deflated entries can be read".into()),
        }
        expanded += bytes.len() as u64;
        if expanded > EXPANDED_LIMIT {
            return Err(format!("it expands past {} GiB", EXPANDED_LIMIT >> 30).into());
        }
        visit(&name, &bytes);
    }
    if seen < archive.entries_hint() {
        return Err("entries are missing".into());
    }
    Ok(())
}

fn unreadable(name: &str, why: impl Display) -> Error {
    Error::Unreadable { name: name.to_owned(), why: why.to_string() }
}
