//! A signed statement of how far the ledger had come, to be kept where this account cannot change it.

use std::fs::{self, File};
use std::path::PathBuf;

use belljar_event::Timestamp;
use belljar_sys::files::{AtPath, if_exists};
use serde::{Deserialize, Serialize};

use crate::store::OPEN;
use crate::{Error, FORMAT, Head, PublicKey, Result, Store, keys};

pub(crate) const ANCHOR: &str = "anchor";
const DUE: &str = "due";

/// Says nothing of any session.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Receipt {
    pub format: u64,
    pub time: String,
    #[serde(flatten)]
    pub ledger: Head,
    pub key: PublicKey,
    signature: String,
}

impl Receipt {
    pub(crate) fn is_signed(&self) -> bool {
        self.key.signed(self.message().as_bytes(), &self.signature)
    }

    fn message(&self) -> String {
        format!("belljar anchor {} {} {}", self.ledger.seq, self.ledger.hash, self.time)
    }
}

impl Store {
    /// Vouches for everything recorded so far, open sessions included.
    pub fn receipt(&self) -> Result<Receipt> {
        for id in self.ids_in(OPEN)? {
            match self.session(id).checkpoint() {
                Err(Error::Gone(_)) => {}
                signed => signed?,
            }
        }
        let key = self.signing_key()?;
        let mut receipt = Receipt {
            format: FORMAT,
            time: format!("{:.0}", Timestamp::now()),
            ledger: self.ledger()?.watermark.unwrap_or(Head::origin("ledger")),
            key: PublicKey::of(key),
            signature: String::new(),
        };
        receipt.signature = keys::sign(key, receipt.message().as_bytes());
        Ok(receipt)
    }

    /// Where the choice of an anchor is kept. While it exists, each seal makes a receipt due.
    pub fn anchor_dir(&self) -> PathBuf {
        self.path(ANCHOR)
    }

    /// Whether a receipt has become due. Only one caller is told.
    pub fn take_due_receipt(&self) -> bool {
        fs::remove_file(self.anchor_dir().join(DUE)).is_ok()
    }

    pub(crate) fn make_receipt_due(&self) -> Result<()> {
        let path = self.anchor_dir().join(DUE);
        if_exists(File::create(&path)).at("create", &path)?;
        Ok(())
    }
}
