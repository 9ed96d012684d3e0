//! Where an export goes, and how far it has come there.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use belljar_event::Severity;
use belljar_record::{SessionId, Store};
use belljar_sys::files::{self, AtPath, create_private_dir, if_exists};
use belljar_sys::lock::Lock;
use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

use crate::endpoint::Client;
use crate::{Destination, Endpoint, Error, Export, Format, Result, otlp};

pub(crate) type Print<'a> = &'a mut dyn FnMut(&str) -> io::Result<()>;

/// What a destination has been sent.
#[derive(Default, Serialize, Deserialize)]
struct Place {
    sessions: BTreeMap<SessionId, Sent>,
    /// A file's inode and size, while an export is adding to it. What lies past that size after a
    /// crash is part of a batch that will be sent again.
    writing: Option<(u64, u64)>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Sent {
    pub seq: u64,
    pub findings: BTreeMap<String, Severity>,
}

pub(crate) struct Sink<'a> {
    out: Out<'a>,
    place: Place,
    /// Where the place is kept, and the lock that lets one export use it at a time.
    kept: Option<(PathBuf, Lock)>,
}

enum Out<'a> {
    Stdout(Print<'a>),
    File(&'a Path, File),
    Web(&'a Endpoint, Client<'a>),
}

impl<'a> Sink<'a> {
    pub fn open(store: &Store, export: &'a Export, print: Print<'a>) -> Result<Self> {
        let keep = |name: &[u8]| lock_place(store, name, export.format);
        let mut sink = match &export.to {
            Destination::Stdout => {
                Self { out: Out::Stdout(print), place: Place::default(), kept: None }
            }
            Destination::File(path) => {
                let kept = keep(path.as_os_str().as_encoded_bytes())?;
                let place = Place::read(&kept.0, export.again || !path.exists())?;
                place.drop_unfinished(path).at("write", path)?;
                Self { out: Out::File(path, open_for_lines(path)?), place, kept: Some(kept) }
            }
            Destination::Web(endpoint) => {
                let out = Out::Web(endpoint, endpoint.client()?);
                let kept = keep(endpoint.url().as_bytes())?;
                Self { out, place: Place::read(&kept.0, export.again)?, kept: Some(kept) }
            }
        };
        sink.save(true).map(|()| sink)
    }

    /// What is noted here is kept once the next batch has gone.
    pub fn sent(&mut self, session: &SessionId) -> &mut Sent {
        self.place.sessions.entry(session.clone()).or_default()
    }

    pub fn send(&mut self, content_type: &str, batch: &[u8]) -> Result<()> {
        let mut rejection = None;
        match &mut self.out {
            Out::Stdout(print) => print(&String::from_utf8_lossy(batch)).map_err(Error::Output)?,
            Out::File(path, file) => file.write_all(batch).at("write", path)?,
            Out::Web(endpoint, client) => {
                let why = otlp::rejection(&client.post(content_type, batch)?);
                rejection = why.map(|body| Error::Refused {
                    endpoint: endpoint.to_string(),
                    status: 200,
                    body,
                });
            }
        }
        // OTLP forbids sending a batch again once part of it was accepted.
        self.save(true)?;
        rejection.map_or(Ok(()), Err)
    }

    pub fn finish(mut self) -> Result<()> {
        self.save(false)
    }

    fn save(&mut self, is_writing: bool) -> Result<()> {
        self.place.writing = match &self.out {
            Out::File(path, file) if is_writing => {
                Some(file.metadata().map(|it| (it.ino(), it.len())).at("read", path)?)
            }
            _ => None,
        };
        let Some((path, _)) = &self.kept else { return Ok(()) };
        Ok(files::replace_json(path, &self.place)?)
    }
}

impl Place {
    fn read(path: &Path, afresh: bool) -> Result<Self> {
        let bytes = files::read(path)?.filter(|_| !afresh);
        let remedy = "start over with --again";
        bytes
            .map_or(Ok(Self::default()), |bytes| serde_json::from_slice(&bytes))
            .map_err(|cause| Error::Damaged { path: path.to_owned(), cause, remedy })
    }

    fn drop_unfinished(&self, path: &Path) -> io::Result<()> {
        let Some((inode, size)) = self.writing else { return Ok(()) };
        let file = open_plain(path)?;
        let now = file.metadata()?;
        if now.ino() == inode && now.len() > size { file.set_len(size) } else { Ok(()) }
    }
}

fn lock_place(store: &Store, destination: &[u8], format: Format) -> Result<(PathBuf, Lock)> {
    let dir = store.exports_dir();
    create_private_dir(&dir)?;
    let name = format!("{format:?}-{}.lock", &blake3::hash(destination).to_hex()[..24]);
    let path = dir.join(name.to_lowercase());
    Ok((path.with_extension("json"), Lock::creating(&path)?))
}

/// Opens a file to add lines to, after whatever it holds. A link is refused, since a jar may have
/// left it there.
pub(crate) fn open_for_lines(path: &Path) -> Result<File> {
    let open = || {
        let mut file = open_plain(path)?;
        let mut last = [b'\n'];
        file.read_at(&mut last, file.metadata()?.len().saturating_sub(1))?;
        if last != [b'\n'] {
            file.write_all(b"\n")?;
        }
        Ok::<_, io::Error>(file)
    };
    Ok(open().at("write", path)?)
}

fn open_plain(path: &Path) -> io::Result<File> {
    if if_exists(fs::symlink_metadata(path))?.is_some_and(|it| !it.is_file()) {
        return Err(io::Error::other("it is a link, a directory or a device, not a plain file"));
    }
    let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits().cast_signed();
    File::options().read(true).append(true).create(true).mode(0o600).custom_flags(flags).open(path)
}
