//! NuGet gives a version's time in a registration, which its list of services leads to.

use belljar_catalog::packages::compare_versions;
use belljar_event::{Ecosystem, Timestamp};
use serde_json::Value;

use crate::path::directory;

/// The address of one version's registration.
pub fn registration(services: &[u8], id: &str, version: &str) -> Option<String> {
    let services: Value = serde_json::from_slice(services).ok()?;
    let kinds = services["resources"].as_array()?.iter().filter_map(|resource| {
        let kind = resource["@type"].as_str()?.strip_prefix("RegistrationsBaseUrl")?;
        Some((kind == "/3.6.0", resource["@id"].as_str()?))
    });
    // Only that edition holds every version.
    let (_, base) = kinds.max_by_key(|(is_complete, _)| *is_complete)?;
    let leaf = directory(&[id.to_lowercase(), format!("{}.json", version.to_lowercase())]);
    Some(format!("{}{}", base.trim_end_matches('/'), leaf.trim_end_matches('/')))
}

/// The address of the registration of all versions, for a server that has none for each.
pub fn all_versions(registration: &str) -> Option<String> {
    Some(format!("{}/index.json", registration.rsplit_once('/')?.0))
}

/// Reads either kind of registration. A version that is unlisted is dated 1900, and so has no time.
pub fn published(registration: &[u8], version: &str) -> Option<Timestamp> {
    let registration: Value = serde_json::from_slice(registration).ok()?;
    let items = |of: &'_ Value| of["items"].as_array().cloned().unwrap_or_default();
    let is_this = |entry: &Value| {
        let listed = entry["version"].as_str().unwrap_or_default();
        compare_versions(Ecosystem::Nuget, listed, version).is_eq()
    };
    let leaves = items(&registration).into_iter().flat_map(|page| items(&page));
    let entry = leaves.map(|mut leaf| leaf["catalogEntry"].take()).find(is_this);
    let time = super::time(entry.as_ref().unwrap_or(&registration)["published"].as_str()?)?;
    (time > Timestamp::UNIX_EPOCH).then_some(time)
}
