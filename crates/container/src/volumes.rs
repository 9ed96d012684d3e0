//! The two volumes that a session needs: belljar's own binary, and the project's store. The engine
//! fills them from a tar stream, so that no other file of the host need be shared.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use belljar_sys::files::{AtPath, create_private_dir};

use crate::error::Result;
use crate::{Engine, Image};

/// Where the container finds belljar.
pub const BINARY: &str = "/.belljar-binary/belljar";
/// A directory that the container may write, and that lasts from one session to the next.
pub const STORE: &str = "/.belljar-store/store";
/// A directory in belljar's state, which exists once a container has been used.
pub const SCRATCH: &str = "containers";
/// Ends the name of an empty volume which says that another was filled to the end.
const FILLED: &str = "-filled";
const LABEL: &str = "belljar";

pub(crate) struct Volume {
    pub(crate) name: String,
    pub(crate) target: &'static str,
}

impl Image {
    pub(crate) fn volumes(
        &self,
        binary: &Path,
        owner: &Path,
        scratch: &Path,
    ) -> Result<[Volume; 2]> {
        create_private_dir(scratch)?;
        let turn = File::open(scratch).at("open", scratch)?;
        turn.lock().at("lock", scratch)?;
        let existing = self.engine.own_volumes()?;
        let create = |name: &String| match existing.contains(name) {
            true => Ok(()),
            false => {
                self.engine.call(&["volume", "create", "--label", LABEL, name], None).map(drop)
            }
        };
        let provide =
            |volume: &Volume, fill: &dyn Fn(&mut tar::Builder<File>) -> io::Result<()>| {
                let receipt = format!("{}{FILLED}", volume.name);
                if existing.contains(&volume.name) && existing.contains(&receipt) {
                    return Result::Ok(false);
                }
                let archive = || {
                    let mut archive = tar::Builder::new(tempfile::tempfile_in(scratch)?);
                    fill(&mut archive)?;
                    let mut file = archive.into_inner()?;
                    file.rewind().map(|()| file)
                };
                create(&volume.name)?;
                self.unpack(archive().at("pack", binary)?, volume)?;
                create(&receipt)?;
                Ok(true)
            };

        let status = fs::metadata(binary).at("read", binary)?;
        let build = format!("{} {} {}", status.len(), status.mtime(), status.mtime_nsec());
        let own = Volume::new("binary", build.as_bytes(), BINARY);
        let is_new = provide(&own, &|archive| {
            let mut header = header(tar::EntryType::Regular, 0o755, status.len());
            archive.append_data(&mut header, last_name(BINARY), File::open(binary)?)
        })?;
        let is_outdated =
            |name: &&String| name.contains("-binary-") && !name.starts_with(&own.name);
        for outdated in existing.iter().filter(|_| is_new).filter(is_outdated) {
            // The engine refuses while a session uses it.
            self.engine.call(&["volume", "rm", outdated], None).ok();
        }
        let store = Volume::new("store", owner.as_os_str().as_encoded_bytes(), STORE);
        provide(&store, &|archive| {
            // Docker gives a new volume to root, whoever will use it.
            let mut header = header(tar::EntryType::Directory, 0o777, 0);
            archive.append_data(&mut header, last_name(STORE), io::empty())
        })?;
        Ok([own, store])
    }

    /// Through a container that is never started.
    fn unpack(&self, archive: File, Volume { name, target }: &Volume) -> Result<()> {
        let volume = format!("--volume={name}:{target}");
        let create = ["create", "--pull=never", "--network=none", &volume, &self.id, BINARY];
        let container = self.engine.call(&create, None)?;
        let copied =
            self.engine.call(&["cp", "-", &format!("{container}:{target}")], Some(archive));
        self.engine.call(&["rm", "--volumes", &container], None)?;
        copied.map(drop)
    }
}

impl Engine {
    /// Returns how many there were.
    pub fn remove_volumes(&self) -> Result<usize> {
        let volumes = self.own_volumes()?;
        volumes.iter().try_for_each(|name| self.call(&["volume", "rm", name], None).map(drop))?;
        Ok(volumes.len())
    }

    fn own_volumes(&self) -> Result<Vec<String>> {
        let filter = format!("label={LABEL}");
        let names = self.call(&["volume", "ls", "--quiet", "--filter", &filter], None)?;
        Ok(names.lines().filter(|name| name.starts_with(&prefix())).map(str::to_owned).collect())
    }
}

impl Volume {
    /// The volume that holds `content`.
    fn new(kind: &str, identity: &[u8], content: &'static str) -> Self {
        let target = content.rsplit_once('/').unwrap_or_default().0;
        Self { name: format!("{}{kind}-{:.16}", prefix(), blake3::hash(identity).to_hex()), target }
    }
}

/// Several users can share one Docker.
fn prefix() -> String {
    format!("{LABEL}-{}-", belljar_sys::own_user().0)
}

fn last_name(path: &str) -> &str {
    path.rsplit_once('/').unwrap_or_default().1
}

fn header(kind: tar::EntryType, mode: u32, size: u64) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header
}
