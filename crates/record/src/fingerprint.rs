//! Standing in for text that is not kept.

use std::sync::PoisonError;

use crate::{Hash, Result, Store};

impl Store {
    /// The SHA-256 that `text` would have as a blob: of what is left once it is redacted.
    pub fn fingerprint(&self, text: &str) -> Result<Hash> {
        let redactor = self.redactor()?.read().unwrap_or_else(PoisonError::into_inner);
        Ok(Hash::of(&[redactor.redact(text).as_bytes()]))
    }
}
