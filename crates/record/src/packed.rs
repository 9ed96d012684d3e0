//! A session's files, which are plain while it is open and compressed once it is sealed.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use belljar_sys::files::{AtPath, FileError, if_exists, is_out_of_room};

use crate::store::private;

/// A file of one disk block has nothing to gain from compression.
const BLOCK: u64 = 4096;
/// A window of 512 KiB keeps the compressor within a supervisor's memory.
const WINDOW_LOG: u32 = 19;
/// Far above any event, since large bodies are blobs.
const LONGEST_LINE: u64 = 256 << 20;

pub(crate) type Reader = BufReader<Box<dyn Read + Send>>;

/// `NAME` or `NAME.zst`. Both exist only after a crash between the two, and `NAME` is then whole.
#[derive(Clone, Debug)]
pub(crate) struct Packed(pub PathBuf);

impl Packed {
    /// The contents as they are now, whatever is appended later.
    pub fn read(&self) -> Result<Option<Reader>, FileError> {
        let open = || -> io::Result<Option<Box<dyn Read + Send>>> {
            if let Some(plain) = if_exists(File::open(&self.0))? {
                let size = plain.metadata()?.len();
                return Ok(Some(Box::new(plain.take(size))));
            }
            let Some(packed) = if_exists(File::open(self.compressed()))? else { return Ok(None) };
            Ok(Some(Box::new(zstd::Decoder::new(packed)?)))
        };
        Ok(open().at("read", &self.0)?.map(|file| BufReader::with_capacity(64 << 10, file)))
    }

    /// What the plain file holds past `offset`, which moves to its end.
    pub fn read_from(&self, offset: &mut u64) -> Result<Option<Reader>, FileError> {
        let open = |mut plain: File| {
            let end = plain.metadata()?.len();
            let start = plain.seek(SeekFrom::Start(std::mem::replace(offset, end).min(end)))?;
            Ok(Reader::new(Box::new(plain.take(end - start))))
        };
        if_exists(File::open(&self.0).and_then(open)).at("read", &self.0)
    }

    /// Opens the plain file for writing, decompressing it first if need be.
    pub fn unpack(&self) -> Result<Option<File>, FileError> {
        if let Some(plain) = if_exists(private().open(&self.0)).at("write", &self.0)? {
            return Ok(Some(plain));
        }
        let compressed = self.compressed();
        let Some(packed) = if_exists(File::open(&compressed)).at("read", &compressed)? else {
            return Ok(None);
        };
        let plain =
            self.convert(&compressed, &self.0, true, |to| zstd::stream::copy_decode(packed, to));
        plain.map(Some).at("decompress", &compressed)
    }

    pub fn unpack_or_create(&self) -> Result<File, FileError> {
        match self.unpack()? {
            Some(file) => Ok(file),
            None => private().create(true).open(&self.0).at("create", &self.0),
        }
    }

    /// `durable` makes sure that a power cut cannot take both forms. With no room for the
    /// compressed form, the plain one stays.
    pub fn pack(&self, durable: bool) -> Result<(), FileError> {
        let pack = || -> io::Result<()> {
            let Some(mut plain) = if_exists(File::open(&self.0))? else { return Ok(()) };
            let size = plain.metadata()?.len();
            if size <= BLOCK {
                return Ok(());
            }
            self.convert(&self.0, &self.compressed(), durable, |to| {
                let mut encoder = zstd::Encoder::new(to, 2)?;
                encoder.set_pledged_src_size(Some(size))?;
                encoder.window_log(WINDOW_LOG)?;
                io::copy(&mut plain, &mut encoder)?;
                encoder.finish().map(drop)
            })
            .map(drop)
        };
        match pack() {
            Err(error) if is_out_of_room(&error) => Ok(()),
            packed => packed.at("compress", &self.0),
        }
    }

    /// Every name that it may have.
    pub fn forms(&self) -> [PathBuf; 3] {
        [self.0.clone(), self.compressed(), self.draft()]
    }

    /// The session's lock makes one name enough, and the next try reuses what a crash left.
    fn draft(&self) -> PathBuf {
        self.0.with_added_extension("draft")
    }

    fn compressed(&self) -> PathBuf {
        self.0.with_added_extension("zst")
    }

    fn convert(
        &self,
        from: &Path,
        to: &Path,
        durable: bool,
        write: impl FnOnce(&File) -> io::Result<()>,
    ) -> io::Result<File> {
        let draft = self.draft();
        let file = private().create(true).truncate(true).open(&draft)?;
        let written = write(&file).and_then(|()| if durable { file.sync_data() } else { Ok(()) });
        if let Err(error) = written {
            fs::remove_file(&draft)?;
            return Err(error);
        }
        fs::rename(&draft, to)?;
        fs::remove_file(from)?;
        Ok(file)
    }
}

/// Reads the next line with its newline. At the end it is false, and `line` holds any half line.
pub(crate) fn read_line(from: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    line.clear();
    if from.take(LONGEST_LINE).read_until(b'\n', line)? as u64 == LONGEST_LINE {
        return Err(io::Error::new(io::ErrorKind::InvalidData, "a line is longer than 256 MiB"));
    }
    Ok(line.ends_with(b"\n"))
}
