//! Events from every session in the order of time: those that match, or else the latest.

use std::cmp::Reverse;

use askama::Template;
use axum::response::Response;
use belljar_record::{Found, Hit, Query, Store};
use serde::Serialize;

use super::sessions::Choices;
use crate::catalog::Listing;
use crate::links::Links;
use crate::row::kind_title;
use crate::visit::Visit;
use crate::words;

const STEP: usize = 100;
const MOST: usize = 1000;
/// How many other sessions that ran at the same time are woven in.
const MOST_OVERLAPPING: usize = 16;
/// What is listed when nothing is searched for.
const NOTABLE: [&str; 10] = [
    "session_start",
    "prompt",
    "tool_call",
    "file_open",
    "connect",
    "download",
    "exfiltration",
    "contained",
    "held",
    "user_action",
];

const WITNESSES: [(&str, &str); 5] = [
    ("agent", "The agent"),
    ("kernel", "The kernel"),
    ("gateway", "The gateway"),
    ("git", "Snapshots"),
    ("user", "You"),
];
const VERDICTS: [(&str, &str); 3] = [("allow", "Allowed"), ("ask", "Asked"), ("deny", "Denied")];

#[derive(Template, Serialize)]
#[template(path = "search.html")]
struct Search<'a> {
    #[serde(skip)]
    links: &'a Links,
    #[serde(skip)]
    choices: Choices,
    #[serde(skip)]
    listing: &'a Listing,
    #[serde(skip)]
    limit: usize,
    hits: Vec<Hit>,
    more: bool,
    /// Sessions that could not be searched whole.
    damaged: Vec<String>,
}

pub fn page(visit: &Visit) -> anyhow::Result<Response> {
    let (app, links, params) = (&visit.app, &visit.links, visit.params());
    let owned = |name| params.text(name).map(str::to_owned);
    let (since, until) = params.period()?;
    let is_open_ended = ["q", "witness", "verdict"].iter().all(|name| params.text(name).is_none());
    let query = Query {
        text: params.value("q").to_owned(),
        session: None,
        agent: owned("agent"),
        project: params.text("project").map(Into::into),
        kinds: NOTABLE.iter().filter(|_| is_open_ended).map(|kind| kind.to_string()).collect(),
        witness: owned("witness"),
        verdict: owned("verdict"),
        since,
        until,
        limit: params.number("limit")?.unwrap_or(STEP).clamp(1, MOST),
    };
    let listing = &app.catalog.list(false)?;
    let Found { hits, more, damaged } = match listing.sessions.is_empty() {
        true => Found::default(),
        false => woven(&app.store, &query, listing)?,
    };
    let choices = Choices::of(listing, params, &app.dirs);
    let view = Search { links, choices, listing, limit: query.limit, hits, more, damaged };
    visit.show("Activity", is_open_ended.then_some(listing.pulse), &view)
}

/// The index answers session by session, so older sessions that were still going are asked too.
fn woven(store: &Store, query: &Query, listing: &Listing) -> anyhow::Result<Found> {
    let mut found = store.search(query, |_| ())?;
    if let Some(last) = found.hits.last().filter(|_| found.more).cloned() {
        let overlapping = listing.sessions.iter().filter(|(standing, digest)| {
            let until = digest.as_ref().and_then(|it| it.assessment.as_ref()?.until);
            standing.id.as_str() < last.session.as_str() && until > Some(last.time)
        });
        for (standing, _) in overlapping.take(MOST_OVERLAPPING) {
            let one = Query { session: Some(standing.id.clone()), ..query.clone() };
            found.hits.extend(store.search(&one, |_| ())?.hits);
        }
    }
    found.hits.sort_by_cached_key(|hit| Reverse((hit.time, hit.session.clone(), hit.seq)));
    found.hits.dedup_by(|one, other| (&one.session, one.seq) == (&other.session, other.seq));
    found.hits.truncate(query.limit);
    Ok(found)
}

impl Search<'_> {
    fn runs(&self) -> impl Iterator<Item = &[Hit]> {
        self.hits.chunk_by(|one, next| one.session == next.session)
    }

    fn title_of<'b>(&'b self, session: &'b str) -> &'b str {
        let found = self.listing.sessions.iter().find(|(it, _)| it.id.as_str() == session);
        found.and_then(|(_, digest)| digest.as_deref()).map_or(session, |digest| &digest.title)
    }

    fn further(&self) -> Option<usize> {
        (self.limit < MOST).then_some(self.limit + STEP)
    }
}
