//! A request's parameters, and the addresses that a page links to.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::str::FromStr;

use belljar_event::Timestamp;
use belljar_reading::when;
use jiff::civil::Date;

use crate::visit::Mistake;

/// Parameters that belong to one moment, and that no link carries on.
const PASSING: [&str; 3] = ["done", "event", "format"];

/// A query or a form. An empty value counts as absent, since that is what a blank field sends.
#[derive(Clone, Default, serde::Deserialize)]
#[serde(transparent)]
pub struct Params(BTreeMap<String, String>);

impl Params {
    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    /// For filling a form in again.
    pub fn value(&self, name: &str) -> &str {
        self.text(name).unwrap_or_default()
    }

    pub fn is(&self, name: &str, value: impl AsRef<str>) -> bool {
        self.value(name) == value.as_ref()
    }

    pub fn needed(&self, name: &str) -> Result<&str, Mistake> {
        self.text(name).ok_or_else(|| Mistake::bad(format!("the request has no `{name}`")))
    }

    pub fn number<N: FromStr>(&self, name: &str) -> Result<Option<N>, Mistake> {
        let parse = |text: &str| {
            text.parse().map_err(|_| Mistake::bad(format!("`{name}` must be a whole number")))
        };
        self.text(name).map(parse).transpose()
    }

    /// From `since` to `until`. A date as `until` includes that day.
    pub fn period(&self) -> Result<(Option<Timestamp>, Option<Timestamp>), Mistake> {
        let moment = |name| {
            let text = self.text(name)?;
            let is_whole_day = name == "until" && text.len() == 10 && text.parse::<Date>().is_ok();
            let time = if is_whole_day { "T23:59:59.999999999" } else { "" };
            let moment = when::moment(&format!("{text}{time}"));
            Some(moment.map_err(|error| Mistake::bad(format!("`{name}`: {error}"))))
        };
        Ok((moment("since").transpose()?, moment("until").transpose()?))
    }

    pub fn with(mut self, name: &str, value: impl Display) -> Self {
        self.0.insert(name.to_owned(), value.to_string());
        self
    }

    fn lasting(&self) -> Self {
        let mut lasting = self.clone();
        lasting.0.retain(|name, value| !PASSING.contains(&name.as_str()) && !value.is_empty());
        lasting
    }

    fn after(&self, path: &str) -> String {
        let query = serde_urlencoded::to_string(&self.0).unwrap_or_default();
        format!("{path}{}{query}", if query.is_empty() { "" } else { "?" })
    }
}

#[derive(Default)]
pub struct Links {
    /// `/TOKEN`. Empty in a report, whose only links lead within it.
    pub base: String,
    /// Of this page, after the base.
    pub path: String,
    pub params: Params,
    pub session: String,
    /// The events that a report has in its appendix.
    pub appended: BTreeSet<u64>,
}

impl Links {
    pub fn is_live(&self) -> bool {
        !self.base.is_empty()
    }

    pub fn to(&self, path: &str) -> String {
        format!("{}{path}", self.base)
    }

    /// Something of the session's, such as `timeline`. The overview has no name.
    pub fn tab(&self, name: &str) -> String {
        match (self.is_live(), name) {
            (false, _) => format!("#{name}"),
            (true, "") => format!("{}/sessions/{}", self.base, self.session),
            (true, _) => format!("{}/sessions/{}/{name}", self.base, self.session),
        }
    }

    pub fn tab_with(&self, name: &str, parameter: &str, value: impl Display) -> String {
        Params::default().with(parameter, value).after(&self.tab(name))
    }

    /// This page, with one parameter changed.
    pub fn with(&self, name: &str, value: impl Display) -> String {
        self.params.lasting().with(name, value).after(&self.to(&self.path))
    }

    pub fn in_timeline(&self, seq: &u64) -> String {
        format!("{}?at={seq}&event={seq}#e-{seq}", self.tab("timeline"))
    }

    /// Where an action returns to, after the base.
    pub fn back(&self) -> String {
        self.params.lasting().after(&self.path)
    }

    /// This page, with an event's evidence beside it.
    pub fn event(&self, seq: &u64) -> Option<String> {
        match self.is_live() {
            true => Some(self.with("event", seq)),
            false => self.appended.contains(seq).then(|| format!("#event-{seq}")),
        }
    }
}
