//! The sessions that downloaded what is now known as malware, and what they could reach.

use std::collections::BTreeMap;
use std::path::Path;

use belljar_event::{Body, Package, Protections, Timestamp, Verdict};
use belljar_intel::{Index, Outcome};
use belljar_record::{Session, SessionId, Store};
use belljar_sys::Dirs;
use serde::Serialize;

use super::sweep::config_for;
use crate::text::local;

#[derive(Serialize)]
#[serde(tag = "kind", rename = "download")]
pub struct Download {
    #[serde(flatten)]
    pub package: Package,
    pub session: SessionId,
    pub reason: String,
    time: Timestamp,
    project: String,
    /// Real secrets that were in the jar.
    secrets: Vec<String>,
    allowed_hosts: Vec<String>,
    host_ports: Vec<u16>,
    /// The hosts to which it did connect.
    contacted: Vec<String>,
}

pub fn downloads(dirs: &Dirs, index: &Index) -> anyhow::Result<Vec<Download>> {
    let mut found = Vec::new();
    for session in Store::new(&dirs.state).sessions()? {
        let Some((project, fetched)) = fetched(&session).filter(|it| !it.1.is_empty()) else {
            continue;
        };
        let config = config_for(dirs, project.as_ref())?;
        let mut report = None;
        for (package, time) in fetched {
            let judgement = index.judge(&package, &config.intel, || false)?;
            if judgement.outcome <= Outcome::Warn {
                continue;
            }
            let report = match &mut report {
                Some(report) => report,
                none => none.insert(belljar_reading::Reading::of(&session)?.report),
            };
            let Protections {
                mut allowed_hosts,
                allowed_requests,
                host_ports,
                passed_variables,
                passed_files,
                ..
            } = report.protections.clone().unwrap_or_default();
            allowed_hosts.extend(allowed_requests);
            let variables = passed_variables.iter().map(|name| format!("${name}"));
            let mut secrets = Vec::from_iter(variables.chain(passed_files));
            for secret in &report.blast.secrets {
                if secret.nature == belljar_findings::Nature::Real
                    && !secrets.contains(&secret.name)
                {
                    secrets.push(secret.name.clone());
                }
            }
            let contacted = report.blast.hosts.iter().filter(|host| host.connections > 0);
            found.push(Download {
                package,
                session: session.id().clone(),
                reason: judgement.reason,
                time,
                project: project.clone(),
                secrets,
                allowed_hosts,
                host_ports,
                contacted: contacted.map(|host| host.host.clone()).collect(),
            });
        }
    }
    Ok(found)
}

/// A jar's project, and when each public package first reached it. Only a jar's gateway sees that.
fn fetched(session: &Session) -> Option<(String, BTreeMap<Package, Timestamp>)> {
    let mut events = session.events().ok()?.without_bodies().flatten().map(|it| it.event);
    let start = match events.next()?.body {
        Body::SessionStart(start) if start.jarred => start,
        _ => return None,
    };
    let mut fetched = BTreeMap::new();
    for event in events {
        if let Body::Download(download) = event.body
            && download.verdict == Verdict::Allow
            && !download.private
        {
            fetched.entry(download.package).or_insert(event.time);
        }
    }
    Some((start.project, fetched))
}

impl Download {
    pub fn lines(&self, dirs: &Dirs) -> Vec<String> {
        let list =
            |items: &[String]| if items.is_empty() { "none".to_owned() } else { items.join(", ") };
        let ports = self.host_ports.iter().map(|port| format!("this machine's port {port}"));
        let allowed = Vec::from_iter(self.allowed_hosts.iter().cloned().chain(ports));
        let (session, project) = (&self.session, dirs.display(Path::new(&self.project)));
        vec![
            format!(
                "downloaded by session {session} on {}, in {project}",
                local(self.time, "%F at %R")
            ),
            format!("  real secrets in its jar: {}", list(&self.secrets)),
            format!("  hosts allowed, besides registries: {}", list(&allowed)),
            format!("  hosts contacted: {}", list(&self.contacted)),
            format!("  `belljar blast {session}` lists all that it touched"),
        ]
    }
}
