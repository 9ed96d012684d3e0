//! Whether known malware would be recognised.

use std::time::Duration;

use belljar_intel::{is_within, recalled};

use super::{Check, Status};
use crate::here::Here;
use crate::intel::status::{describe_feed, describe_index, title};

/// Most malicious versions do their harm within days of their release.
const STALE: Duration = Duration::from_hours(48);

pub(super) fn checks(here: &Here) -> Vec<Check> {
    let status = match belljar_intel::status(&here.dirs) {
        Ok(status) => status,
        Err(error) => return vec![check("index".into(), Status::Problem, error.to_string())],
    };
    let index = level(status.fault.is_some(), status.packages == 0);
    let mut checks = vec![check("index".into(), index, describe_index(&status))];
    checks.extend(status.feeds.iter().map(|feed| {
        let is_fresh = feed.updated.is_some_and(|then| is_within(then, STALE));
        let level = level(feed.damaged, feed.failure.is_some() || !is_fresh);
        check(title(feed), level, describe_feed(feed))
    }));
    checks.extend(recalled(&here.dirs).map(|why| check("belljar".into(), Status::Problem, why)));
    checks
}

fn level(is_broken: bool, is_notable: bool) -> Status {
    match (is_broken, is_notable) {
        (true, _) => Status::Problem,
        (false, true) => Status::Note,
        (false, false) => Status::Ok,
    }
}

fn check(subject: String, status: Status, detail: String) -> Check {
    Check { area: "Threat feeds", subject, status, detail, fix: None }
}
