//! The list of sessions: those that need review first.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use askama::Template;
use axum::response::Response;
use belljar_event::{Severity, Timestamp};
use belljar_record::{SessionId, Standing, State};
use belljar_sys::Dirs;
use serde::Serialize;

use super::Pager;
use crate::catalog::Listing;
use crate::digest::{Assessment, Digest};
use crate::links::{Links, Params};
use crate::visit::{Mistake, Visit};
use crate::words;

const PER_PAGE: usize = 50;
const FILTERS: [&str; 6] = ["project", "agent", "severity", "host", "since", "until"];
/// How many values a filter's menu offers.
const MOST_CHOICES: usize = 200;

#[derive(Template, Serialize)]
#[template(path = "sessions.html")]
struct Sessions<'a> {
    #[serde(skip)]
    links: &'a Links,
    #[serde(skip)]
    choices: Choices,
    #[serde(skip)]
    is_filtered: bool,
    sessions: Vec<Entry>,
    /// How many of those that match have unreviewed findings from medium up.
    to_review: u64,
    /// How many logs have yet to be read. Until then no filter matches them.
    pending: u64,
    #[serde(flatten)]
    pager: Pager<'a>,
}

#[derive(Serialize)]
struct Entry {
    id: SessionId,
    state: State,
    events: u64,
    #[serde(skip)]
    group: &'static str,
    #[serde(skip)]
    place: String,
    #[serde(flatten)]
    digest: Arc<Digest>,
}

/// The values that the filters' menus offer, each with how it is shown.
pub struct Choices {
    pub projects: Vec<(String, String)>,
    pub agents: Vec<(String, String)>,
}

struct Filter<'a> {
    params: &'a Params,
    severity: Option<Severity>,
    host: Option<String>,
    period: (Option<Timestamp>, Option<Timestamp>),
}

pub fn page(visit: &Visit) -> anyhow::Result<Response> {
    let (app, links) = (&visit.app, &visit.links);
    let filter = Filter::new(&links.params)?;
    let is_filtered = FILTERS.iter().any(|name| links.params.text(name).is_some());
    let listing = app.catalog.list(is_filtered)?;
    let choices = Choices::of(&listing, &links.params, &app.dirs);
    let Listing { mut sessions, pulse } = listing;
    let pending = sessions.iter().filter(|(_, digest)| digest.is_none()).count() as u64;
    sessions.retain(|(standing, digest)| {
        standing.events > 0 && (!is_filtered || digest.as_ref().is_some_and(|it| filter.admits(it)))
    });
    let urgency =
        |digest: &Option<Arc<Digest>>| digest.as_ref()?.assessment.as_ref()?.worst_unreviewed;
    sessions.sort_by_key(|(it, digest)| Reverse((urgency(digest), it.state == State::Running)));
    let to_review = sessions.partition_point(|(_, digest)| urgency(digest).is_some()) as u64;

    let pager = Pager::new(links, ("page", "Sessions"), (sessions.len(), PER_PAGE), 0)?;
    let mut entries = Vec::new();
    for (standing, digest) in pager.of(sessions) {
        let group = match (urgency(&digest), standing.state) {
            (Some(_), _) => "Needs review",
            (None, State::Running) => "Running",
            (None, _) => "Recent",
        };
        let digest = match digest {
            Some(digest) => digest,
            None => {
                app.store.summary(standing.clone())?.map(Digest::glance).unwrap_or_default().into()
            }
        };
        let (Standing { id, state, events }, place) =
            (standing, app.dirs.display(digest.project.as_ref()));
        entries.push(Entry { id, state, events, group, place, digest });
    }
    let view =
        Sessions { links, choices, is_filtered, sessions: entries, to_review, pending, pager };
    visit.show("Sessions", Some(pulse), &view)
}

impl Sessions<'_> {
    fn groups(&self) -> impl Iterator<Item = &[Entry]> {
        self.sessions.chunk_by(|one, next| one.group == next.group)
    }

    fn severities(&self) -> [(&'static str, String); 5] {
        Severity::ALL.map(|it| (it.name(), format!("{} or above", it.name())))
    }
}

impl Entry {
    fn verdict(&self) -> &'static str {
        match &self.digest.assessment {
            None => "reading",
            Some(Assessment { worst: Some(worst), .. }) if *worst >= Severity::Medium => {
                worst.name()
            }
            Some(it) if it.damaged || matches!(self.state, State::Crashed | State::Running) => {
                "uncertain"
            }
            Some(_) => "quiet",
        }
    }

    fn project_name(&self) -> &str {
        self.place.rsplit('/').next().unwrap_or_default()
    }
}

impl Choices {
    /// Whatever the address names is among them, so that the form shows it.
    pub fn of(listing: &Listing, params: &Params, dirs: &Dirs) -> Self {
        let distinct = |name, value: fn(&Digest) -> Option<&str>| {
            let mut values = BTreeSet::from_iter(params.text(name));
            for digest in listing.sessions.iter().filter_map(|(_, digest)| digest.as_deref()) {
                values.extend(
                    value(digest).filter(|it| !it.is_empty() && values.len() < MOST_CHOICES),
                );
            }
            let shown = |it: &str| words::clipped(&dirs.display(it.as_ref()), 80);
            values.into_iter().map(|it| (it.to_owned(), shown(it))).collect()
        };
        Self {
            projects: distinct("project", |digest| Some(&digest.project)),
            agents: distinct("agent", |digest| digest.agent.as_deref()),
        }
    }
}

impl<'a> Filter<'a> {
    fn new(params: &'a Params) -> Result<Self, Mistake> {
        let severity = params.text("severity").map(|name| {
            let found = Severity::ALL.into_iter().find(|it| it.name().eq_ignore_ascii_case(name));
            found.ok_or(Mistake::bad("`severity` must be info, low, medium, high or critical"))
        });
        let host = params.text("host").map(str::to_lowercase);
        Ok(Self { params, severity: severity.transpose()?, host, period: params.period()? })
    }

    fn admits(&self, digest: &Digest) -> bool {
        let Some(assessment) = &digest.assessment else { return false };
        let reached = |host: &String| assessment.hosts.iter().any(|it| it.contains(host));
        self.params.text("project").is_none_or(|dir| Path::new(&digest.project).starts_with(dir))
            && self.params.text("agent").is_none_or(|it| digest.agent.as_deref() == Some(it))
            && self.severity <= assessment.worst
            && self.host.as_ref().is_none_or(reached)
            && self.period.0 <= assessment.until
            && self.period.1.is_none_or(|until| digest.started <= Some(until))
    }
}
