//! Fetching the feeds. Each part is replaced whole or left as it was, and the index follows last.

mod company;
mod http;
mod lists;
mod osv;
mod socket;

use std::fs::TryLockError;

use belljar_event::{Package, Timestamp};
use belljar_policy::packages::{CompanyFeed, IntelSettings};
use belljar_sys::Dirs;
use belljar_sys::files::AtPath;

use self::http::{Failure, Http};
use crate::Error;
use crate::formats::{Batch, Tally};
use crate::home::Home;
use crate::journal::{self, Journal};
use crate::seal::checksum;
use crate::store::{Header, Origin, Records, Source};
use crate::table::{Rebuilt, begin, rebuild};

const SOCKET_TOKEN: &str = "BELLJAR_SOCKET_TOKEN";

pub struct Syncer<'a> {
    pub settings: &'a IntelSettings,
    pub agent: &'a ureq::Agent,
    /// Socket has no list to download, and is asked about these.
    pub packages_in_use: &'a dyn Fn() -> Result<Vec<Package>, String>,
    pub allow_shrink: bool,
    pub progress: &'a dyn Fn(&str),
    /// Hears of each feed as it is done.
    pub done: &'a dyn Fn(&FeedReport),
}

#[derive(Debug, Default)]
pub struct FeedReport {
    pub feed: String,
    pub tally: Tally,
    /// One for each part that was left as it was.
    pub failures: Vec<String>,
}

#[derive(Debug)]
pub struct Synced {
    pub all_succeeded: bool,
    pub index: Rebuilt,
}

enum Plan<'a> {
    Osv(&'a str),
    Datadog(&'a str),
    Bumblebee(&'a str),
    Socket { base: &'a str, token: String },
    Company(&'a CompanyFeed),
}

/// What a feed's fetcher works with.
struct Job<'a> {
    http: Http<'a>,
    allow_shrink: bool,
    report: FeedReport,
}

/// One store, and how it stood before this sync.
struct Part {
    source: Source,
    /// `None` if it is absent or damaged.
    old: Option<Header>,
    /// The old one, if that came from the same address.
    origin: Origin,
}

/// The feeds that a sync would fetch, each with the host that it comes from.
pub fn planned(settings: &IntelSettings) -> Vec<(String, String)> {
    let host = |url: &str| Some(url.parse::<ureq::http::Uri>().ok()?.host()?.to_owned());
    let describe = |(feed, plan): (&str, Plan)| {
        let url = match plan {
            Plan::Osv(url) | Plan::Datadog(url) | Plan::Bumblebee(url) => url,
            Plan::Socket { base, .. } => base,
            Plan::Company(company) => &company.url,
        };
        (feed.to_owned(), host(url).unwrap_or_default())
    };
    plans(settings).into_iter().map(describe).collect()
}

impl Syncer<'_> {
    pub fn run(&self, dirs: &Dirs) -> Result<Synced, Error> {
        let home = Home::of(dirs);
        let lock = home.lock_file(journal::LOCK)?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            (self.progress)("waiting for another sync to finish");
        }
        lock.lock().at("lock", home.file(journal::LOCK))?;

        begin(&home.write()?)?;
        let mut journal = Journal::read(&home);
        let mut all_succeeded = true;
        for (feed, plan) in plans(self.settings) {
            let report = self.fetch(&home, feed, plan);
            all_succeeded &= report.failures.is_empty();
            journal.note(feed, &report.failures);
            (self.done)(&report);
        }

        (self.progress)("building the index");
        let writing = home.write()?;
        let is_configured = |feed: &str| {
            self.settings.address(feed).is_some()
                || self.settings.company_feeds.iter().any(|company| company.name == feed)
        };
        for source in Source::stored(&home)? {
            if !source.is_imported() && !is_configured(&source.feed) {
                writing.remove(&source.file_name())?;
            }
        }
        let index = rebuild(&writing)?;
        journal.feeds.retain(|feed, _| is_configured(feed));
        journal.finish(&home, all_succeeded)?;
        Ok(Synced { all_succeeded, index })
    }

    fn fetch(&self, home: &Home, feed: &str, plan: Plan) -> FeedReport {
        let mut job = Job {
            http: Http { agent: self.agent, home, progress: self.progress },
            allow_shrink: self.allow_shrink,
            report: FeedReport { feed: feed.to_owned(), ..FeedReport::default() },
        };
        (self.progress)(&format!("{feed}: checking"));
        let fetched = match plan {
            Plan::Osv(base) => osv::fetch(&mut job, base),
            Plan::Datadog(base) => lists::datadog(&mut job, base),
            Plan::Bumblebee(listing) => lists::bumblebee(&mut job, listing),
            Plan::Company(feed) => company::fetch(&mut job, feed),
            Plan::Socket { base, token } => {
                let org = self.settings.socket_org.as_deref();
                let packages = (self.packages_in_use)().map_err(Failure::Other);
                packages.and_then(|packages| socket::fetch(&mut job, base, &token, org, packages))
            }
        };
        job.note(fetched);
        job.report
    }
}

fn plans(settings: &IntelSettings) -> Vec<(&str, Plan<'_>)> {
    let token = std::env::var(SOCKET_TOKEN).ok().map(|token| token.trim().to_owned());
    let socket = settings.address("socket").zip(token.filter(|token| !token.is_empty()));
    let built_in = [
        ("osv", settings.address("osv").map(Plan::Osv)),
        ("datadog", settings.address("datadog").map(Plan::Datadog)),
        ("bumblebee", settings.address("bumblebee").map(Plan::Bumblebee)),
        ("socket", socket.map(|(base, token)| Plan::Socket { base, token })),
    ];
    let company = settings.company_feeds.iter().map(|it| (it.name.as_str(), Plan::Company(it)));
    built_in.into_iter().filter_map(|(feed, plan)| Some((feed, plan?))).chain(company).collect()
}

impl Job<'_> {
    fn note(&mut self, outcome: Result<(), Failure>) {
        self.report.failures.extend(outcome.err().map(|failure| failure.to_string()));
    }

    fn part(&self, name: &str, address: &str) -> Part {
        let (source, address) =
            (Source::new(&self.report.feed, name), checksum(address.as_bytes()));
        let old = source.header(self.http.home).filter(|_| source.is_intact(self.http.home));
        let origin = old.as_ref().map(|old| old.origin.clone()).filter(|it| it.address == address);
        Part { source, old, origin: origin.unwrap_or(Origin { address, ..Origin::default() }) }
    }

    fn records(&self, part: &Part) -> Records {
        part.source.load(self.http.home).unwrap_or_default().1
    }

    /// Takes a whole new copy, unless it looks broken.
    fn replace(&mut self, part: &mut Part, mut batch: Batch) -> Result<(), Failure> {
        let name = &part.source.part;
        if let (0, Some(example)) = (batch.tally.understood(), batch.tally.examples.first()) {
            return Err(Failure::Other(format!("nothing in it can be read ({example})")));
        }
        // A withdrawal is no loss, since the feed still accounts for the record.
        let (had, has) =
            (part.old.as_ref().map_or(0, |old| old.live), batch.records.0.len() as u64);
        let lost = had.saturating_sub(has);
        if lost * 10 > had && (lost > 1 || has == 0) && !self.allow_shrink {
            return Err(Failure::Other(format!(
                "its {name} list shrank from {had} records to {has}; \
                 if that is right, run `belljar intel sync --allow-shrink`"
            )));
        }
        part.origin.fetched_whole = Some(Timestamp::now());
        // What a document held before it became unreadable has not been taken back.
        if batch.has_unreadable_document {
            let new = std::mem::replace(&mut batch.records, self.records(part));
            batch.records.merge(new);
            part.origin.etag = None;
        }
        self.save(part, batch)
    }

    fn save(&mut self, part: &mut Part, batch: Batch) -> Result<(), Failure> {
        part.origin.malformed = batch.tally.malformed;
        part.source.save(&self.http.home.write()?, part.origin.clone(), &batch.records)?;
        self.report.tally.add(batch.tally);
        Ok(())
    }
}
