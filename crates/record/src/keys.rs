//! The store's two secrets, each made on first use.

use std::fmt;
use std::io::{self, Write};
use std::path::Path;
use std::str::FromStr;

use belljar_sys::files::{self, AtPath, create_private_dir};
use ed25519_dalek::{Signature, SigningKey, VerifyingKey};
use hex::FromHex;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

pub(crate) type Secret = [u8; 32];

/// The public half of a store's signing key, written as 64 hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PublicKey(VerifyingKey);

impl PublicKey {
    pub(crate) fn of(key: &SigningKey) -> Self {
        Self(key.verifying_key())
    }

    pub(crate) fn signed(&self, message: &[u8], signature: &str) -> bool {
        <[u8; 64]>::from_hex(signature).is_ok_and(|bytes| {
            self.0.verify_strict(message, &Signature::from_bytes(&bytes)).is_ok()
        })
    }
}

impl FromStr for PublicKey {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bytes =
            <[u8; 32]>::from_hex(text.trim()).map_err(|_| "a key has 64 hexadecimal digits")?;
        VerifyingKey::from_bytes(&bytes).map(Self).map_err(|_| "this is not an Ed25519 public key")
    }
}

impl TryFrom<String> for PublicKey {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<PublicKey> for String {
    fn from(key: PublicKey) -> Self {
        hex::encode(key.0)
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&String::from(*self))
    }
}

/// In hexadecimal.
pub(crate) fn sign(key: &SigningKey, message: &[u8]) -> String {
    hex::encode(ed25519_dalek::Signer::sign(key, message).to_bytes())
}

pub(crate) fn read(path: &Path) -> Result<Option<Secret>> {
    let Some(text) = files::read(path)? else { return Ok(None) };
    Secret::from_hex(text.trim_ascii()).map(Some).map_err(|_| Error::DamagedKey(path.to_owned()))
}

/// Of several processes that make the key at once, all get the first one's.
pub(crate) fn read_or_make(directory: &Path, name: &str) -> Result<Secret> {
    let path = directory.join(name);
    loop {
        if let Some(key) = read(&path)? {
            return Ok(key);
        }
        let mut key = Secret::default();
        getrandom::fill(&mut key).map_err(Error::Random)?;
        create_private_dir(directory)?;
        let publish = || -> io::Result<()> {
            let mut draft = tempfile::NamedTempFile::new_in(directory)?;
            draft.write_all(hex::encode(key).as_bytes())?;
            // Once in a store's life: a key lost to a power cut would void every signature.
            draft.as_file().sync_data()?;
            draft.persist_noclobber(&path)?;
            Ok(())
        };
        match publish() {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists && path.exists() => {}
            published => return Ok(published.at("create", &path).map(|()| key)?),
        }
    }
}
