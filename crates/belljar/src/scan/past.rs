//! What the sessions that downloaded malware could reach.

use std::path::Path;

use belljar_event::{Package, Protections, Timestamp};
use belljar_guard::scan::Downloaded;
use belljar_record::SessionId;
use belljar_sys::Dirs;
use serde::Serialize;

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

/// Adds to each download what its session could reach.
pub fn with_reach(downloads: &[Downloaded]) -> anyhow::Result<Vec<Download>> {
    let mut found = Vec::new();
    for of_one in downloads.chunk_by(|one, next| one.session.id() == next.session.id()) {
        let report = belljar_reading::Reading::of(&of_one[0].session)?.report;
        for Downloaded { package, session, reason, time, project } in of_one.iter().cloned() {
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
                reason,
                time,
                project,
                secrets,
                allowed_hosts,
                host_ports,
                contacted: contacted.map(|host| host.host.clone()).collect(),
            });
        }
    }
    Ok(found)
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
