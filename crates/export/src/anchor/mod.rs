//! Keeping receipts for the ledger somewhere else, so that whoever can rewrite the record and
//! read its key still cannot do so unseen.

mod git;
mod target;

use std::fs::File;
use std::path::PathBuf;

use belljar_record::{Receipt, Store};
use belljar_sys::Dirs;
use belljar_sys::files::{self, AtPath, create_private_dir, if_exists};
use belljar_sys::lock::Lock;
use serde::{Deserialize, Serialize};

pub use self::target::Target;
use crate::{Error, Result};

/// The anchor that the user chose, and how the last try went.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Anchor {
    pub target: Target,
    /// The last receipt that was delivered.
    pub receipt: Receipt,
    /// Why a later one was not.
    pub failure: Option<String>,
}

impl Anchor {
    pub fn chosen(dirs: &Dirs) -> Result<Option<Self>> {
        let path = path(dirs);
        let bytes = files::read(&path)?;
        let remedy = "choose again with `belljar anchor --to`";
        let parse = |bytes: Vec<u8>| serde_json::from_slice(&bytes);
        bytes.map(parse).transpose().map_err(|cause| Error::Damaged { path, cause, remedy })
    }

    /// Delivers a receipt and, only if that works, makes `target` the anchor from now on.
    pub fn choose(dirs: &Dirs, target: Target) -> Result<Self> {
        let store = Store::new(&dirs.state);
        let receipt = store.receipt()?;
        target.deliver(dirs, &receipt)?;
        create_private_dir(&store.anchor_dir())?;
        let _lock = lock(&store)?;
        let anchor = Self { target, receipt, failure: None };
        anchor.save(dirs).map(|()| anchor)
    }

    /// Delivers a receipt to the chosen anchor. A failure is also kept, for `verify` to mention.
    pub fn renew(dirs: &Dirs) -> Result<Self> {
        let store = Store::new(&dirs.state);
        let _lock = lock(&store)?;
        let mut anchor = Self::chosen(dirs)?.ok_or(Error::NoAnchor)?;
        let delivered = store.receipt().map_err(Error::from).and_then(|receipt| {
            anchor.target.deliver(dirs, &receipt).map(|()| anchor.receipt = receipt)
        });
        anchor.failure = delivered.as_ref().err().map(Error::to_string);
        anchor.save(dirs)?;
        delivered.map(|()| anchor)
    }

    /// Sends no more receipts. Those already sent stay where they are.
    pub fn forget(dirs: &Dirs) -> Result<()> {
        Ok(files::remove_tree(&Store::new(&dirs.state).anchor_dir())?)
    }

    fn save(&self, dirs: &Dirs) -> Result<()> {
        Ok(files::replace_json(&path(dirs), self)?)
    }
}

fn path(dirs: &Dirs) -> PathBuf {
    Store::new(&dirs.state).anchor_dir().join("choice.json")
}

fn lock(store: &Store) -> Result<Lock> {
    let dir = store.anchor_dir();
    let file = if_exists(File::open(&dir)).at("open", &dir)?.ok_or(Error::NoAnchor)?;
    Ok(Lock::exclusive(file).at("lock", &dir)?)
}
