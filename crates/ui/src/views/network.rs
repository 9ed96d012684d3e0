//! The hosts that a session asked for, its requests and its packages.

use std::cmp::Reverse;

use askama::Template;
use axum::response::Response;
use belljar_event::{Severity, Witness};
use belljar_findings::{HostContact, Role};
use belljar_guard::config::{self, Flags};
use belljar_guard::grant::Grant;
use belljar_sys::{Dirs, ui_port};
use serde::Serialize;

use super::Pager;
use crate::case::Case;
use crate::links::Links;
use crate::row::Row;
use crate::visit::Visit;
use crate::words;

const PER_PAGE: usize = 100;
const IN_REPORT: usize = 1000;

#[derive(Template, Serialize)]
#[template(path = "network.html")]
pub struct Network<'a> {
    #[serde(skip)]
    links: &'a Links,
    #[serde(skip)]
    case: &'a Case,
    /// The gateway or the host monitor watched. Otherwise the hosts are those that tool calls named.
    observed: bool,
    hosts: Vec<Host<'a>>,
    #[serde(flatten)]
    pager: Pager<'a>,
    packages: List<'a>,
    requests: List<'a>,
}

#[derive(Serialize)]
struct Host<'a> {
    #[serde(flatten)]
    contact: &'a HostContact,
    verdict: &'static str,
    /// Of the worst finding that is about it.
    severity: Option<Severity>,
    offer: Option<Offer>,
}

#[derive(Serialize)]
struct List<'a> {
    rows: Vec<Row>,
    #[serde(flatten)]
    pager: Pager<'a>,
}

/// A refused host that the user could allow. A suspect's host is never one.
#[derive(Clone, Serialize)]
pub struct Offer {
    #[serde(skip)]
    host: String,
    pub grant: String,
    /// The user has allowed it since: for this session while it runs, or for the project.
    pub allowed: bool,
}

pub fn page(visit: &Visit) -> anyhow::Result<Response> {
    let case = visit.case()?;
    visit.show_tab(&case, "network", &Network::of(&case, &visit.links, &visit.app.dirs)?)
}

impl<'a> Network<'a> {
    pub fn of(case: &'a Case, links: &'a Links, dirs: &Dirs) -> anyhow::Result<Self> {
        let (report, offers) = (case.report(), Offer::all(case, links, dirs));
        let serious = report.at_least(Severity::Medium);
        let host = |contact: &'a HostContact| Host {
            contact,
            verdict: match (contact.witness, contact.connections, contact.refusals) {
                (Witness::Agent, ..) => "claimed",
                _ if !report.start.jarred => "seen",
                (_, _, 0) => "allowed",
                (_, 0, _) => "refused",
                _ => "partly refused",
            },
            severity: serious.iter().find(|it| it.subject == contact.host).map(|it| it.severity),
            offer: offers.iter().find(|offer| offer.host == contact.host).cloned(),
        };
        let mut hosts: Vec<_> = report.blast.hosts.iter().map(host).collect();
        hosts.sort_by_key(|it| Reverse((it.severity, it.contact.refusals > 0, it.contact.sent)));
        let per_page = if links.is_live() { PER_PAGE } else { IN_REPORT };
        let pager = Pager::new(links, ("page", "Hosts"), (hosts.len(), per_page), 0)?;
        let list = |role, names| {
            // What a finding cites comes first.
            let (mut all, rest): (Vec<_>, Vec<_>) =
                case.outline.with_role(role).partition(|seq| case.cited.contains_key(seq));
            all.extend(rest);
            let pager = Pager::new(links, names, (all.len(), per_page), 0)?;
            let mut rows = case.listed(pager.of(all))?;
            rows.sort_by_key(|row| Reverse(row.severity));
            anyhow::Ok(List { rows, pager })
        };
        Ok(Self {
            links,
            case,
            observed: report.start.is_observed(),
            hosts: pager.of(hosts).collect(),
            packages: list(Role::Package, ("packages", "Packages"))?,
            requests: list(Role::Request, ("requests", "Requests"))?,
            pager,
        })
    }
}

impl Offer {
    pub fn all(case: &Case, links: &Links, dirs: &Dirs) -> Vec<Self> {
        let report = case.report();
        let refused = report.blast.hosts.iter().filter(|it| links.is_live() && it.flag.is_some());
        let config = (refused.clone().next()).and_then(|_| {
            config::load(dirs, report.start.project.as_ref(), &Flags::default()).ok()
        });
        let offer = |contact: &HostContact| {
            let grant: Grant =
                shell_words::split(contact.flag.as_ref()?).ok()?.pop()?.parse().ok()?;
            // The jar chose the name, which must not read as a grant of another kind.
            let is_a_place =
                matches!(grant, Grant::Host(_) | Grant::HostPort(_) | Grant::Request(_));
            let is_own = matches!(grant, Grant::HostPort(port) if ui_port::is_reserved(port));
            let allowed = config.as_ref().is_some_and(|config| grant.is_in(config))
                || case.reading.running && case.granted.contains(&grant.to_string());
            (is_a_place && !is_own).then(|| Self {
                host: contact.host.clone(),
                grant: grant.to_string(),
                allowed,
            })
        };
        refused.filter_map(offer).collect()
    }
}
