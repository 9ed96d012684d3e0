//! Removing bodies, sessions or the whole record, each on purpose and, but for the last, on record.

use std::fs;
use std::path::Path;

use belljar_event::Timestamp;
use belljar_sys::files::{self, AtPath, if_exists, remove_tree};

use crate::ledger::{Heads, Kind, LEDGER, WATERMARK};
use crate::receipt::ANCHOR;
use crate::store::{EXPORTS, KEYS, LATEST, NAMES, OPEN, SESSIONS};
use crate::{Error, Result, Session, Store};

impl Session {
    /// Whether it has ended, or at least been quiet, since before `time`.
    pub fn is_quiet_since(&self, time: Timestamp) -> Result<bool> {
        if self.is_running()? {
            return Ok(false);
        }
        // An event that cannot be read may be a recent one.
        Ok(self.events()?.without_bodies().all(|read| read.is_ok_and(|it| it.event.time < time)))
    }

    /// The disk space that its blobs take.
    pub fn blob_bytes(&self) -> Result<u64> {
        let size = |path: &Path| if_exists(fs::metadata(path)).at("read", path);
        let sizes = self.blobs().forms().map(|path| Ok(size(&path)?.map_or(0, |it| it.len())));
        sizes.into_iter().sum()
    }

    /// Seals the session and removes its blobs. Their hashes stay, and the log still verifies.
    /// The caller then drops the index, which holds their words.
    pub fn prune(&self, heads: &mut Heads) -> Result<()> {
        self.seal()?;
        let _lock = self.lock()?;
        if self.open_state()?.is_some() {
            return Err(Error::Running(self.id().clone()));
        }
        self.enter_removal(Kind::Prune, heads)?;
        Ok(self.blobs().forms().iter().try_for_each(|path| remove_tree(path))?)
    }

    /// Removes the session, or acknowledges its loss. The ledger keeps its id, times and hashes.
    pub fn erase(&self) -> Result<()> {
        let store = self.store();
        let lock = match self.lock() {
            Err(Error::Gone(_)) => None,
            lock => Some(lock?),
        };
        if self.is_running()? {
            return Err(Error::Running(self.id().clone()));
        }
        self.enter_removal(Kind::Erase, &mut Heads::default())?;
        let names = store.path(NAMES);
        let links = files::list(&names)?.into_iter().map(|name| names.join(name));
        for link in links.chain([store.path(LATEST)]) {
            if store.follow(&link)?.is_some_and(|linked| linked.id() == self.id()) {
                remove_tree(&link)?;
            }
        }
        remove_tree(&self.mark_path())?;
        remove_tree(&self.dir())?;
        // A search holds the index while it waits for this session.
        drop(lock);
        store.drop_index()
    }

    /// First, so that no crash makes a removal look like tampering.
    fn enter_removal(&self, kind: Kind, heads: &mut Heads) -> Result<()> {
        let head = heads.last_of(self)?.unwrap_or(self.origin());
        self.store().enter(kind, self.id(), head)
    }
}

impl Store {
    /// Fails if a session is running, which nothing may erase.
    pub fn ensure_none_running(&self) -> Result<()> {
        for id in self.ids_in(OPEN)? {
            if self.session(id.clone()).is_running()? {
                return Err(Error::Running(id));
            }
        }
        Ok(())
    }

    /// Removes every session, the ledger, the keys and the choice of an anchor.
    pub fn erase_all(self) -> Result<()> {
        self.ensure_none_running()?;
        let parts = [LATEST, NAMES, SESSIONS, OPEN, LEDGER, WATERMARK, ANCHOR, EXPORTS, KEYS];
        parts.iter().try_for_each(|part| remove_tree(&self.path(part)))?;
        self.drop_index()
    }
}
