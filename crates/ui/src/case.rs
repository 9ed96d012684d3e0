//! A session that has been read: its findings and its outline. Events are fetched as pages need them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use belljar_event::{Body, Recorded, Severity, UserAction};
use belljar_findings::{Finding, Outline, Report, Role};
use belljar_guard::grant::Grant;
use belljar_reading::Reading;
use belljar_record::{Events, Session, SessionId};
use belljar_sys::sync::Shared;

use crate::digest::Title;
use crate::row::Row;

/// How many sessions stay read, and how many events they may have between them.
const KEPT: (usize, u64) = (4, 200_000);
/// A running session is read again only after this many times as long as its reading took.
const REST: u32 = 4;
/// A reading that took less than this many milliseconds is never worth showing stale.
const CHEAP: u128 = 150;

#[derive(Clone)]
pub struct Case {
    pub session: Session,
    pub reading: Reading,
    pub outline: Arc<Outline>,
    pub title: String,
    pub pulse: u64,
    /// The events that findings cite, each with the worst of their severities.
    pub cited: BTreeMap<u64, Severity>,
    /// What the user allowed while it ran.
    pub granted: BTreeSet<String>,
}

impl Case {
    pub fn read(session: &Session) -> anyhow::Result<Self> {
        let pulse = session.pulse()?;
        let (mut outline, mut title) = (Outline::default(), Title::default());
        let mut granted = BTreeSet::new();
        let reading = Reading::watching(session, &mut |recorded| {
            outline.observe(recorded);
            title.observe(recorded);
            granted.extend(match &recorded.event.body {
                Body::UserAction(UserAction::AllowHost { host }) => Some(host.clone()),
                Body::UserAction(UserAction::AllowHostPort { port }) => {
                    Some(Grant::HostPort(*port).to_string())
                }
                _ => None,
            });
        })?;
        let mut cited = BTreeMap::new();
        for finding in reading.report.at_least(Severity::Low).iter().rev() {
            cited
                .extend(finding.evidence.iter().map(|seq| (outline.owner(*seq), finding.severity)));
        }
        let (session, title) = (session.clone(), title.or_command(&reading.report.start));
        Ok(Self { session, reading, outline: Arc::new(outline), title, pulse, cited, granted })
    }

    pub fn report(&self) -> &Report {
        &self.reading.report
    }

    pub fn findings_on(&self, seq: u64) -> impl Iterator<Item = &Finding> {
        let is_it = move |cited: &u64| *cited == seq || self.outline.owner(*cited) == seq;
        self.report().findings.iter().filter(move |finding| finding.evidence.iter().any(is_it))
    }

    /// These events with their bodies, oldest first. What cannot be read is passed over.
    pub fn fetch(&self, wanted: BTreeSet<u64>) -> anyhow::Result<impl Iterator<Item = Recorded>> {
        Ok(pick(self.session.events()?, wanted))
    }

    /// A row for each of these events, with what its details add, such as a call's result.
    pub fn rows(&self, wanted: &BTreeSet<u64>) -> anyhow::Result<BTreeMap<u64, Row>> {
        let outline = &self.outline;
        let has_end =
            |seq: &u64| matches!(outline.role(*seq), Role::Call | Role::Edit | Role::Host);
        let ended: Vec<_> = wanted.iter().copied().filter(has_end).collect();
        let branch = outline.branch(ended.iter().copied());
        let details = ended.iter().flat_map(|seq| branch.details(*seq).take(4));
        let all = wanted.iter().copied().chain(details).collect();

        let mut rows = BTreeMap::<u64, Row>::new();
        for recorded in pick(self.session.events()?.without_contents(), all) {
            if let Some(owner) = rows.get_mut(&outline.owner(recorded.seq)) {
                owner.conclude(&recorded);
            }
            if wanted.contains(&recorded.seq) {
                let severity = self.cited.get(&recorded.seq).copied();
                let mut row = Row::of(&recorded, &self.report().start);
                row.severity = severity;
                rows.insert(recorded.seq, row);
            }
        }
        Ok(rows)
    }

    /// [`Self::rows`], in the order of the log.
    pub fn listed(&self, wanted: impl IntoIterator<Item = u64>) -> anyhow::Result<Vec<Row>> {
        Ok(self.rows(&wanted.into_iter().collect())?.into_values().collect())
    }
}

fn pick(mut events: Events, mut wanted: BTreeSet<u64>) -> impl Iterator<Item = Recorded> {
    std::iter::from_fn(move || {
        loop {
            events.skip_to(*wanted.first()?);
            let Ok(recorded) = events.next()? else { continue };
            wanted = wanted.split_off(&recorded.seq);
            if wanted.remove(&recorded.seq) {
                return Some(recorded);
            }
        }
    })
}

/// The sessions that were looked at last. One is read at a time, which bounds memory.
#[derive(Default)]
pub struct Cases {
    kept: Shared<VecDeque<Kept>>,
    /// The session whose reading began last.
    latest: Shared<Option<SessionId>>,
}

struct Kept {
    case: Arc<Case>,
    ledger_pulse: u64,
    /// Until when it may be shown although the session has gone on.
    good_until: Instant,
}

impl Cases {
    pub fn open(&self, session: &Session) -> anyhow::Result<Arc<Case>> {
        let mut cases = self.kept.lock();
        let (began, ledger_pulse) = (Instant::now(), session.store().ledger_pulse());
        let known = cases.iter().position(|kept| kept.case.session.id() == session.id());
        let kept = match known.and_then(|index| cases.remove(index)) {
            Some(kept) if began < kept.good_until && session.is_running()? => kept,
            Some(mut kept) if kept.case.pulse == session.pulse()? => {
                if std::mem::replace(&mut kept.ledger_pulse, ledger_pulse) != ledger_pulse {
                    Arc::make_mut(&mut kept.case).reading.record = session.verify()?;
                }
                kept
            }
            stale => {
                drop(stale);
                let mut events = 0;
                cases.retain(|kept| {
                    events += kept.case.reading.record.events;
                    events <= KEPT.1
                });
                cases.truncate(KEPT.0 - 1);
                *self.latest.lock() = Some(session.id().clone());
                let (case, took) = (Arc::new(Case::read(session)?), began.elapsed());
                let rests = if took.as_millis() < CHEAP { 0 } else { REST };
                Kept { case, ledger_pulse, good_until: Instant::now() + took * rests }
            }
        };
        let case = kept.case.clone();
        cases.push_front(kept);
        Ok(case)
    }

    /// Whether a page is reading it, or was the last to read anything.
    pub fn is_latest(&self, session: &Session) -> bool {
        self.latest.lock().as_ref() == Some(session.id())
    }

    /// As it was last read. Waits for a reading that is under way.
    pub fn known(&self, session: &Session) -> Option<Arc<Case>> {
        let cases = self.kept.lock();
        cases.iter().find(|it| it.case.session.id() == session.id()).map(|it| it.case.clone())
    }

    pub fn forget(&self, session: &Session) {
        self.kept.lock().retain(|kept| kept.case.session.id() != session.id());
    }
}
