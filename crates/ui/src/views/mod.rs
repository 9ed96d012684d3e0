//! The views, and the frame that they share.

pub mod changes;
mod diff;
pub mod events;
pub mod evidence;
pub mod graph;
pub mod health;
pub mod held;
pub mod network;
pub mod overview;
pub mod search;
pub mod sessions;
pub mod timeline;

use std::ops::Range;

use askama::Template;
use axum::response::{IntoResponse, Response};
use belljar_reading::text::lasted;
use belljar_record::Integrity;
use belljar_sys::Dirs;
use belljar_sys::dirs::tilde;
use serde::Serialize;

use self::evidence::Evidence;
use crate::app::Notice;
use crate::case::Case;
use crate::links::Links;
use crate::visit::{Mistake, Visit};
use crate::words;

const TABS: [(&str, &str); 6] = [
    ("", "Overview"),
    ("timeline", "Timeline"),
    ("changes", "Changes"),
    ("network", "Network and packages"),
    ("graph", "Graph"),
    ("events", "Events"),
];

#[derive(Template)]
#[template(path = "shell.html")]
pub struct Shell<'a> {
    pub links: &'a Links,
    pub title: String,
    pub header: Option<Header<'a>>,
    /// A view, rendered.
    pub body: String,
    pub evidence: Option<Evidence<'a>>,
    pub notice: Option<Notice>,
    /// Where to ask whether the page is out of date, and the answer that means that it is not.
    pub pulse: Option<(String, u64)>,
}

/// The top of each of a session's pages.
#[derive(Template)]
#[template(path = "header.html")]
pub struct Header<'a> {
    links: &'a Links,
    pub case: &'a Case,
    tab: &'static str,
    project: String,
    length: Option<String>,
}

impl<'a> Header<'a> {
    pub fn new(case: &'a Case, tab: &'static str, links: &'a Links, dirs: &Dirs) -> Self {
        let (start, activity) = (&case.report().start, &case.report().activity);
        let length = activity.began.zip(activity.until).map(|(began, until)| lasted(began, until));
        Self { links, case, tab, project: project(dirs, &start.project, &start.home), length }
    }

    pub fn tab_title(&self) -> &'static str {
        TABS.iter().find(|(name, _)| *name == self.tab).map_or("", |(_, title)| title)
    }

    /// Each with whether it is this page. A report has no flat list of events.
    fn tabs(&self) -> Vec<(&'static str, &'static str, bool)> {
        let is_live = self.links.is_live();
        let tabs = TABS.into_iter().filter(|(name, _)| is_live || *name != "events");
        tabs.map(|(name, title)| (name, title, is_live && name == self.tab)).collect()
    }

    fn fault(&self) -> Option<String> {
        let reading = &self.case.reading;
        reading.doubt().filter(|_| reading.record.integrity > Integrity::Open)
    }
}

/// With `~` for the home that the session had.
fn project(dirs: &Dirs, path: &str, home: &str) -> String {
    tilde(if home.is_empty() { &dirs.home } else { home.as_ref() }, path.as_ref())
}

#[derive(Template, Serialize)]
#[template(path = "failure.html")]
pub struct Failure<'a> {
    #[serde(skip)]
    pub links: &'a Links,
    #[serde(skip)]
    pub title: &'static str,
    pub error: String,
}

/// One page of a long list.
#[derive(Template, Serialize)]
#[template(path = "pager.html")]
pub struct Pager<'a> {
    #[serde(skip)]
    links: &'a Links,
    #[serde(skip)]
    parameter: &'static str,
    /// What the list is of.
    #[serde(skip)]
    things: &'static str,
    page: usize,
    pages: usize,
    per_page: usize,
    total: usize,
}

impl<'a> Pager<'a> {
    /// Unless the address names a page, it is the one that holds the item at `usual`.
    pub fn new(
        links: &'a Links,
        (parameter, things): (&'static str, &'static str),
        (total, per_page): (usize, usize),
        usual: usize,
    ) -> Result<Self, Mistake> {
        let pages = total.div_ceil(per_page).max(1);
        let page = links.params.number(parameter)?.unwrap_or(usual / per_page + 1).clamp(1, pages);
        Ok(Self { links, parameter, things, page, pages, per_page, total })
    }

    pub fn range(&self) -> Range<usize> {
        (self.page - 1) * self.per_page..self.total.min(self.page * self.per_page)
    }

    pub fn of<T>(&self, all: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
        all.into_iter().skip(self.range().start).take(self.per_page)
    }

    fn place(&self) -> String {
        let [first, last, total] = [self.range().start + 1, self.range().end, self.total]
            .map(|it| words::number(&(it as u64)));
        format!("{} {first}–{last} of {total}", self.things)
    }
}

pub fn pulse(visit: &Visit) -> anyhow::Result<Response> {
    let pulse = match visit.params().text("session") {
        Some(id) => visit.app.store.find(id)?.pulse()?,
        None => visit.app.catalog.pulse()?,
    };
    Ok(pulse.to_string().into_response())
}
