//! The session's log as a flat list.

use askama::Template;
use axum::response::Response;
use serde::Serialize;

use super::Pager;
use crate::links::Links;
use crate::row::Row;
use crate::visit::Visit;

const PER_PAGE: usize = 200;

#[derive(Template, Serialize)]
#[template(path = "events.html")]
struct Events<'a> {
    #[serde(skip)]
    links: &'a Links,
    events: Vec<Row>,
    #[serde(flatten)]
    pager: Pager<'a>,
}

pub fn page(visit: &Visit) -> anyhow::Result<Response> {
    let (case, links) = (visit.case()?, &visit.links);
    let total = case.outline.last() as usize;
    let end = if case.reading.running { total } else { 0 };
    let usual = links.params.number("at")?.unwrap_or(end).saturating_sub(1);
    let pager = Pager::new(links, ("page", "Events"), (total, PER_PAGE), usual)?;
    let events = case.listed(pager.range().map(|index| index as u64 + 1))?;
    visit.show_tab(&case, "events", &Events { links, events, pager })
}
