//! One session as a signed archive that verifies on another machine.
//!
//! The archive is a store of its own, with the whole ledger and one session, and a manifest.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};

use belljar_event::Timestamp;
use belljar_sys::files::{AtPath, create_private_dir, if_exists};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::ledger::{LEDGER, WATERMARK};
use crate::store::{OPEN, SESSIONS};
use crate::tail::Mark;
use crate::{Checks, Error, FORMAT, Fault, FaultKind, Hash, PublicKey, Report, Result};
use crate::{Session, SessionId, State, Store, keys};

const MANIFEST: &str = "manifest.json";
const SIGNATURE: &str = "manifest.sig";

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u64,
    session: SessionId,
    created: Timestamp,
    key: PublicKey,
    /// The SHA-256 of each of the other files.
    files: BTreeMap<PathBuf, Hash>,
}

struct Writer<W: Write> {
    archive: tar::Builder<W>,
    manifest: Manifest,
}

impl Session {
    /// Writes a tar archive of the session and of `extras`, such as a report, all signed.
    pub fn bundle(&self, extras: &[(&str, &[u8])], out: impl Write) -> Result<()> {
        self.checkpoint()?;
        let key = self.store().signing_key()?;
        let manifest = Manifest {
            format: FORMAT,
            session: self.id().clone(),
            created: Timestamp::now(),
            key: PublicKey::of(key),
            files: BTreeMap::new(),
        };
        let mut writer = Writer { archive: tar::Builder::new(out), manifest };

        let lock = self.lock_shared()?;
        let (ledger, open) = (self.store().ledger()?, self.open_state()?);
        let mut stored = Vec::new();
        for path in self.log().forms().into_iter().chain(self.blobs().forms()) {
            let open = File::open(&path).and_then(|file| Ok((file.metadata()?.len(), file)));
            stored.extend(if_exists(open).at("read", &path)?.map(|opened| (opened, path)));
        }
        drop(lock);

        let write = || {
            for ((size, file), path) in stored {
                let name = Path::new(SESSIONS).join(self.id().as_str());
                writer.add(name.join(path.file_name().unwrap_or_default()), size, file)?;
            }
            if let Some((state, mark)) = open {
                // Elsewhere no supervisor is alive, and that must not read as a crash.
                let mark = Mark { supervised: state == State::Crashed, ..mark };
                writer.add_bytes(Path::new(OPEN).join(self.id().as_str()), &mark.to_bytes()?)?;
            }
            writer.add_bytes(LEDGER, &ledger.bytes)?;
            if let Some(head) = ledger.watermark {
                writer.add_bytes(WATERMARK, &Mark::new(head).to_bytes()?)?;
            }
            extras.iter().try_for_each(|(name, bytes)| writer.add_bytes(name, bytes))?;
            let manifest = serde_json::to_vec_pretty(&writer.manifest)?;
            writer.add_bytes(MANIFEST, &manifest)?;
            writer.add_bytes(SIGNATURE, keys::sign(key, &message(&manifest)).as_bytes())?;
            writer.archive.into_inner()?.flush()
        };
        Ok(write().at("write", "the bundle")?)
    }
}

impl<W: Write> Writer<W> {
    fn add(&mut self, name: PathBuf, size: u64, contents: impl Read) -> io::Result<()> {
        let mut header = tar::Header::new_gnu();
        header.set_size(size);
        header.set_mode(0o600);
        header.set_mtime(self.manifest.created.as_second().cast_unsigned());
        let path = Path::new(&format!("belljar-{}", self.manifest.session)).join(&name);
        let mut contents = Hashing::new(contents.take(size));
        self.archive.append_data(&mut header, path, &mut contents)?;
        self.manifest.files.insert(name, contents.hash());
        Ok(())
    }

    fn add_bytes(&mut self, name: impl Into<PathBuf>, bytes: &[u8]) -> io::Result<()> {
        self.add(name.into(), bytes.len() as u64, bytes)
    }
}

/// Checks a bundle with nothing of this machine's. Unless `checks` names a key, the bundle's own
/// word is taken for whose it is.
pub fn verify_bundle(path: &Path, mut checks: Checks) -> Result<Report> {
    let scratch = TempDir::new().at("create", std::env::temp_dir())?;
    let root = scratch.path();
    let mut found =
        unpack(File::open(path).at("read", path)?, root).at("unpack the bundle", path)?;
    let not_a_bundle = || Error::NotABundle(path.to_owned());
    let bytes = fs::read(root.join(MANIFEST)).map_err(|_| not_a_bundle())?;
    let manifest: Manifest = serde_json::from_slice(&bytes).map_err(|_| not_a_bundle())?;
    if manifest.format > FORMAT {
        return Err(Error::NewerFormat(manifest.format));
    }

    let key = checks.key.unwrap_or(manifest.key);
    let mut faults = Vec::new();
    let signature = fs::read_to_string(root.join(SIGNATURE)).unwrap_or_default();
    if !key.signed(&message(&bytes), signature.trim()) {
        let kind = if key == manifest.key { FaultKind::BadSignature } else { FaultKind::OtherKey };
        faults.push(Fault::new(kind, format!("the bundle's manifest was not signed with {key}")));
    }
    found.retain(|name, _| name != MANIFEST && name != SIGNATURE);
    let planted = found.keys().filter(|name| !manifest.files.contains_key(*name));
    let altered = manifest.files.iter().filter(|(name, hash)| found.get(*name) != Some(hash));
    for name in planted.chain(altered.map(|(name, _)| name)) {
        let message = format!("the bundle's {} is not as its manifest says", name.display());
        faults.push(Fault::new(FaultKind::Edited, message));
    }

    // The ledger went on after the bundle was made, which is no rollback.
    let store = Store::new(root);
    let length = store.ledger()?.lines().count() as u64;
    checks.receipts.retain(|receipt| receipt.key != key || receipt.ledger.seq <= length);
    let checks = Checks { session: Some(manifest.session), key: Some(key), ..checks };
    let mut report = store.verify(&checks)?;
    report.faults.splice(..0, faults);
    Ok(report)
}

/// Copies out plain files only, below the archive's one directory, and returns their hashes.
fn unpack(archive: File, root: &Path) -> io::Result<BTreeMap<PathBuf, Hash>> {
    let mut found = BTreeMap::new();
    for entry in tar::Archive::new(archive).entries()? {
        let entry = entry?;
        let kind = entry.header().entry_type();
        if kind.is_dir() {
            continue;
        }
        let path = entry.path()?.into_owned();
        let name: PathBuf =
            path.components().filter(|it| *it != Component::CurDir).skip(1).collect();
        if !kind.is_file() || !name.components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(io::Error::other(format!("{} is not a plain file", path.display())));
        }
        let copy = root.join(&name);
        create_private_dir(copy.parent().unwrap_or(root)).map_err(|error| error.cause)?;
        let mut contents = Hashing::new(entry);
        io::copy(&mut contents, &mut File::create_new(copy)?)?;
        found.insert(name, contents.hash());
    }
    Ok(found)
}

/// Hashes what is read through it.
struct Hashing<R>(R, Sha256);

impl<R> Hashing<R> {
    fn new(reader: R) -> Self {
        Self(reader, Sha256::new())
    }

    fn hash(self) -> Hash {
        self.1.into()
    }
}

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&size| self.1.update(&buffer[..size]))
    }
}

fn message(manifest: &[u8]) -> Vec<u8> {
    [b"belljar bundle ", Hash::of(&[manifest]).as_bytes()].concat()
}
