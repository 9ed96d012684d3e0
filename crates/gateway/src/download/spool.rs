//! Holds a reply's body so that it can be read twice: in memory if it is small, else on disk.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;
use std::pin::Pin;
use std::task::{Context, Poll};

use belljar_registry::Edit;
use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use http::HeaderMap;
use http::header::CONTENT_ENCODING;
use http_body_util::BodyExt;
use hyper::body::{Frame, SizeHint};
use tempfile::{SpooledTempFile, spooled_tempfile_in};

use crate::pipeline::{Body, Fault, failure};
use crate::stop::Stop;
use crate::stream::CHUNK;

const IN_MEMORY: usize = 128 * 1024;
/// Before and after unpacking. Several times the largest real listing.
const MAX_SIZE: u64 = 1 << 30;
/// For the documents that are read whole.
const MAX_SMALL: u64 = 4 << 20;

pub struct Spool {
    file: SpooledTempFile,
    /// What is left to send.
    pub length: u64,
    is_packed: bool,
}

impl Spool {
    pub async fn fill(headers: &HeaderMap, mut body: Body, scratch: &Path) -> Result<Self, Stop> {
        let is_packed = super::text(headers, CONTENT_ENCODING).contains("gzip");
        let mut spool =
            Self { file: spooled_tempfile_in(IN_MEMORY, scratch), length: 0, is_packed };
        while let Some(frame) = body.frame().await {
            let Ok(bytes) = frame.map_err(|fault| failure(&*fault))?.into_data() else { continue };
            spool.length += bytes.len() as u64;
            if spool.length > MAX_SIZE {
                return Err(Stop::Failed("its list of versions is larger than 1 GiB".to_owned()));
            }
            spool.file.write_all(&bytes).map_err(unkept)?;
        }
        Ok(spool)
    }

    /// From the start, unpacked.
    pub fn text(&mut self) -> io::Result<impl BufRead> {
        self.file.rewind()?;
        let text: Box<dyn Read> = match self.is_packed {
            true => Box::new(MultiGzDecoder::new(&mut self.file)),
            false => Box::new(&mut self.file),
        };
        Ok(BufReader::with_capacity(CHUNK, text.take(MAX_SIZE)))
    }

    pub fn small(&mut self) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        self.text().ok()?.take(MAX_SMALL).read_to_end(&mut bytes).ok()?;
        Some(bytes)
    }

    /// The copy is not packed, since it has only the loopback to cross.
    pub fn edited(&mut self, edits: &[Edit], scratch: &Path) -> io::Result<Self> {
        let mut copy = BufWriter::with_capacity(CHUNK, spooled_tempfile_in(IN_MEMORY, scratch));
        belljar_registry::apply(edits, self.text()?, &mut copy)?;
        let mut file = copy.into_inner()?;
        Ok(Self { length: file.stream_position()?, file, is_packed: false })
    }

    pub fn into_body(mut self) -> Result<Body, Stop> {
        self.file.rewind().map_err(unkept)?;
        Ok(Box::pin(self))
    }
}

pub fn unkept(error: io::Error) -> Stop {
    Stop::Failed(format!("its reply could not be kept for reading: {error}"))
}

impl hyper::body::Body for Spool {
    type Data = Bytes;
    type Error = Fault;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Fault>>> {
        let mut chunk = vec![0; self.length.min(CHUNK as u64) as usize];
        self.file.read_exact(&mut chunk)?;
        self.length -= chunk.len() as u64;
        Poll::Ready((!chunk.is_empty()).then(|| Ok(Frame::data(chunk.into()))))
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.length)
    }
}
