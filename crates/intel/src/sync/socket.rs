//! Socket, which answers only about packages that are named to it.

use std::collections::{BTreeMap, BTreeSet};

use belljar_catalog::packages::{ecosystem, fold_name};
use belljar_event::{Ecosystem, Package};
use belljar_policy::packages::Versions;
use percent_encoding::utf8_percent_encode;
use serde::Deserialize;
use serde_json::json;

use super::Job;
use super::http::{Call, Failure};
use super::osv::RESERVED;
use crate::formats::{Batch, severity};
use crate::store::{Affected, Key, Record};

const MOST_IN_ONE_CALL: usize = 1024;

#[derive(Deserialize)]
struct Artifact {
    #[serde(rename = "type")]
    kind: String,
    namespace: Option<String>,
    name: String,
    version: String,
    #[serde(default)]
    alerts: Vec<Alert>,
}

#[derive(Deserialize)]
struct Alert {
    #[serde(rename = "type")]
    kind: String,
    severity: Option<String>,
}

#[derive(Deserialize)]
struct Organizations {
    organizations: BTreeMap<String, Organization>,
}

#[derive(Deserialize)]
struct Organization {
    slug: String,
}

pub(super) fn fetch(
    job: &mut Job,
    base: &str,
    token: &str,
    org: Option<&str>,
    packages: Vec<Package>,
) -> Result<(), Failure> {
    let org = org.map_or_else(|| only_organization(job, base, token), |org| Ok(org.to_owned()))?;
    let url = format!("{base}/v0/orgs/{}/purl?alerts=true", utf8_percent_encode(&org, RESERVED));
    let purls = Vec::from_iter(packages.iter().filter_map(purl).collect::<BTreeSet<_>>());
    let mut part = job.part("whole", base);
    let mut batch = Batch::updating(job.records(&part));
    let asked = purls.chunks(MOST_IN_ONE_CALL).try_for_each(|purls| {
        let components: Vec<_> = purls.iter().map(|purl| json!({"purl": purl})).collect();
        let json = json!({"components": components}).to_string();
        let reply =
            job.http.bytes(Call { token: Some(token), json: Some(&json), ..Call::get(&url) })?;
        for line in reply.split(|&byte| byte == b'\n').filter(|it| !it.trim_ascii().is_empty()) {
            let read = serde_json::from_slice(line).map(|artifact| add(&mut batch, artifact));
            batch.count(read);
        }
        Ok(())
    });
    // What was answered before the quota ran out still holds.
    job.save(&mut part, batch).and(asked)
}

fn only_organization(job: &Job, base: &str, token: &str) -> Result<String, Failure> {
    let url = format!("{base}/v0/organizations");
    let reply = job.http.bytes(Call { token: Some(token), ..Call::get(&url) })?;
    let all = serde_json::from_slice::<Organizations>(&reply).map(|it| it.organizations);
    match all.unwrap_or_default().into_values().collect::<Vec<_>>().as_slice() {
        [only] => Ok(only.slug.clone()),
        _ => Err(Failure::Other("cannot tell your organisation; set intel.socket_org".into())),
    }
}

fn add(batch: &mut Batch, Artifact { kind, namespace, name, version, alerts }: Artifact) {
    let Some(ecosystem) = ecosystem(&kind) else { return };
    let separator = if ecosystem == Ecosystem::Maven { ':' } else { '/' };
    let name = match namespace.filter(|namespace| !namespace.is_empty()) {
        Some(namespace) => format!("{namespace}{separator}{name}"),
        None => name,
    };
    let package = format!("{ecosystem}:{}@{version}", fold_name(ecosystem, &name));
    let key = Key { id: String::new(), package };
    let alert = |kind| alerts.iter().find(|alert| alert.kind == kind);
    if let Some(malware) = alert("malware") {
        let affected = [Affected::new(ecosystem, &name, Versions::exactly(vec![version]))];
        let severity = severity(malware.severity.as_deref());
        batch.records.add(key, Record::new(0, severity, &affected));
        batch.tally.malware += 1;
    } else if alert("pendingScan").or(alert("notFound")).is_none() {
        batch.tally.withdrawn += u64::from(batch.records.0.remove(&key).is_some());
    }
}

fn purl(Package { ecosystem, name, version }: &Package) -> Option<String> {
    use Ecosystem::*;
    let kind = match ecosystem {
        Npm | Pypi | Cargo | Maven | Nuget => ecosystem.name(),
        Go => "golang",
        Rubygems => "gem",
        Packagist => "composer",
        Jsr | Extension | Conda | System => return None,
    };
    let encoded = |text| utf8_percent_encode(text, RESERVED).to_string();
    let path: Vec<_> = name.split(['/', ':']).map(encoded).collect();
    Some(format!("pkg:{kind}/{}@{}", path.join("/"), encoded(version.as_deref()?)))
}
