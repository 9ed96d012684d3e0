//! DataDog's manifests: each name with its versions, or with none for all.

use std::collections::BTreeMap;

use belljar_event::{Ecosystem, Severity};
use belljar_policy::packages::Versions;
use serde_json::value::RawValue;

use super::Batch;
use crate::store::Affected;

pub(super) fn read(batch: &mut Batch, bytes: &[u8], ecosystem: Ecosystem) -> Result<(), String> {
    let manifest: BTreeMap<String, &RawValue> =
        serde_json::from_slice(bytes).map_err(|error| error.to_string())?;
    // Read as a manifest, an advisory's "aliases": [] would condemn a package of that name.
    let is_text = |key| manifest.get(key).is_some_and(|value| value.get().starts_with('"'));
    if is_text("schema_version") || is_text("id") {
        return Err("this is another feed's document, not a manifest".into());
    }
    for (name, versions) in manifest {
        let versions = match serde_json::from_str::<Option<Vec<String>>>(versions.get()) {
            Ok(Some(listed)) if !listed.is_empty() => Ok(Versions::exactly(listed)),
            Ok(_) => Ok(Versions::all()),
            Err(_) => Err(format!("{name} has neither null nor a list of versions")),
        };
        let affected = versions.map(|versions| Affected::new(ecosystem, &name, versions));
        let listed = affected.and_then(|affected| batch.list("", Severity::Critical, affected));
        batch.count(listed);
    }
    Ok(())
}
