//! `belljar intel status`.

use std::io::Write;
use std::process::ExitCode;

use belljar_event::Timestamp;
use belljar_intel::{FeedStatus, Status};

use crate::here::Here;
use crate::output::Output;
use crate::text::{self, count, inert};

/// Show each feed's age and size. Exits 1 if stored data is damaged
#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, here: &Here) -> anyhow::Result<ExitCode> {
        let status = belljar_intel::status(&here.dirs)?;
        let out = &mut Output;
        if self.json {
            text::json_line(out, &status)?;
        } else {
            writeln!(out, "Index: {}.", inert(&describe_index(&status)))?;
            let row = |feed| [title(feed), describe_feed(feed)].map(|it| inert(&it).into_owned());
            text::indented_table(out, "  ", &status.feeds.iter().map(row).collect::<Vec<_>>())?;
        }
        let is_damaged = status.fault.is_some() || status.feeds.iter().any(|feed| feed.damaged);
        Ok(if is_damaged { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}

pub fn describe_index(status: &Status) -> String {
    let mut text = match (&status.fault, status.packages) {
        (Some(fault), _) => fault.clone(),
        (None, 0) if status.is_syncing => "empty, so no package is blocked yet".to_owned(),
        (None, 0) => "empty, so no package is blocked; run `belljar intel sync`".to_owned(),
        (None, packages) => {
            let megabytes = (status.bytes as f64 / 1e6).max(0.1);
            format!("{}, {megabytes:.1} MB on disk", count(packages, "package"))
        }
    };
    if let Some(then) = status.repaired {
        text += &format!("; it was found damaged and rebuilt {}", ago(then));
    }
    if status.is_syncing {
        text += "; a sync is running";
    }
    text
}

pub fn title(feed: &FeedStatus) -> String {
    format!("{}{}", feed.feed, if feed.imported { " (imported)" } else { "" })
}

pub fn describe_feed(feed: &FeedStatus) -> String {
    let mut text = match feed.updated {
        _ if feed.damaged => format!(
            "DAMAGED: {} it again, or run `belljar intel forget {}`",
            if feed.imported { "import" } else { "sync" },
            feed.feed
        ),
        Some(then) => {
            let signed = if feed.signed { "signature verified" } else { "unsigned" };
            format!("{}, updated {}, {signed}", count(feed.records, "record"), ago(then))
        }
        None => "never fetched".to_owned(),
    };
    if feed.malformed > 0 {
        text += &format!(", {} malformed skipped", feed.malformed);
    }
    if let Some(failure) = &feed.failure {
        text += &format!("; the last sync failed: {failure}");
    }
    text
}

fn ago(then: Timestamp) -> String {
    let minutes = Timestamp::now().duration_since(then).as_mins().max(0) as u64;
    match minutes {
        0 => "just now".to_owned(),
        1..120 => format!("{} ago", count(minutes, "minute")),
        120..2880 => format!("{} ago", count(minutes / 60, "hour")),
        _ => format!("{} ago", count(minutes / 1440, "day")),
    }
}
