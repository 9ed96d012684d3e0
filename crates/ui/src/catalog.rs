//! Every session, with its digest. A thread reads the logs that are new, so that no list waits for it.

use std::sync::{Arc, Condvar, MutexGuard};
use std::time::{Duration, Instant};
use std::{io, thread};

use belljar_record::{Session, Standing, State, Store};
use belljar_sys::sync::{Shared, unpoisoned};

use crate::case::Cases;
use crate::digest::{self, Digest, Digests};

/// So few events are read before anyone could notice the wait.
const FEW: u64 = 4000;
/// Longer sessions are read after all the others.
const LONG: u64 = 20_000;
const PATIENCE: Duration = Duration::from_secs(3);

pub struct Catalog {
    store: Store,
    cases: Arc<Cases>,
    shelf: Shared<Shelf>,
    changed: Condvar,
}

#[derive(Default)]
struct Shelf {
    store_pulse: Option<u64>,
    standings: Vec<Standing>,
    digests: Digests,
    /// How many digests have been made.
    made: u64,
}

/// The sessions at one moment, newest first.
pub struct Listing {
    pub sessions: Vec<(Standing, Option<Arc<Digest>>)>,
    pub pulse: u64,
}

impl Catalog {
    pub fn new(store: &Store, cases: Arc<Cases>) -> Arc<Self> {
        let shelf = Shared::new(Shelf { digests: digest::load(store), ..Shelf::default() });
        Arc::new(Self { store: store.clone(), cases, shelf, changed: Condvar::new() })
    }

    pub fn start(self: &Arc<Self>) -> io::Result<()> {
        let catalog = self.clone();
        thread::Builder::new().spawn(move || catalog.keep_up()).map(drop)
    }

    /// Changes whenever a listing would.
    pub fn pulse(&self) -> anyhow::Result<u64> {
        Ok(self.refreshed()?.pulse())
    }

    /// With `needs_all`, it waits a while even for many events to be read.
    pub fn list(&self, needs_all: bool) -> anyhow::Result<Listing> {
        let shelf = self.refreshed()?;
        let unread: u64 = shelf.behind().map(|standing| standing.events).sum();
        let patience = if needs_all || unread <= FEW { PATIENCE } else { Duration::ZERO };
        let is_behind = |shelf: &mut Shelf| shelf.behind().next().is_some();
        let waited = self.changed.wait_timeout_while(shelf, patience, is_behind);
        let shelf = unpoisoned(waited).0;
        let entry = |it: &Standing| (it.clone(), shelf.digests.get(&it.id).cloned());
        Ok(Listing { sessions: shelf.standings.iter().map(entry).collect(), pulse: shelf.pulse() })
    }

    fn refreshed(&self) -> anyhow::Result<MutexGuard<'_, Shelf>> {
        let mut shelf = self.shelf.lock();
        let pulse = Some(self.store.pulse()?);
        if shelf.store_pulse != pulse {
            let standings = self.store.standings()?;
            shelf.digests.retain(|id, _| standings.binary_search_by(|it| id.cmp(&it.id)).is_ok());
            (shelf.store_pulse, shelf.standings) = (pulse, standings);
            self.changed.notify_all();
        }
        Ok(shelf)
    }

    fn keep_up(&self) {
        // A page meets the same failure, and shows it.
        drop(self.refreshed());
        loop {
            let is_idle = |shelf: &mut Shelf| shelf.behind().next().is_none();
            let shelf = self.changed.wait_while(self.shelf.lock(), is_idle);
            let mut behind: Vec<_> = unpoisoned(shelf).behind().cloned().collect();
            behind.sort_by_key(|standing| standing.events > LONG);
            let began = Instant::now();
            for Standing { id, events, .. } in &behind {
                let digest = self.digest(&self.store.session(id.clone()), *events);
                let mut shelf = self.shelf.lock();
                shelf.digests.insert(id.clone(), Arc::new(digest));
                shelf.made += 1;
            }
            self.changed.notify_all();
            if behind.iter().all(|standing| standing.state == State::Running) {
                // A long session that keeps growing must not take a whole core.
                thread::sleep(began.elapsed());
            } else if let Err(error) = self.save() {
                eprintln!("belljar: the list of sessions will be slow next time: {error:#}");
            }
        }
    }

    /// Gives way to a page that reads the same long session, and takes the digest from that.
    fn digest(&self, session: &Session, events: u64) -> Digest {
        let from_page = || {
            let case = self.cases.known(session).filter(|it| it.reading.record.events == events)?;
            Some(Digest::of(session, case.title.clone(), case.report(), events))
        };
        Digest::read(session, events, || events > LONG && self.cases.is_latest(session))
            .or_else(from_page)
            .or_else(|| Digest::read(session, events, || false))
            .unwrap_or_default()
    }

    /// Without the sessions that were erased meanwhile.
    fn save(&self) -> anyhow::Result<()> {
        let mut digests = self.refreshed()?.digests.clone();
        digests.retain(|id, _| self.store.session(id.clone()).dir().exists());
        if digests.is_empty() { Ok(()) } else { digest::save(&self.store, &digests) }
    }
}

impl Shelf {
    fn behind(&self) -> impl Iterator<Item = &Standing> {
        let is_read = |it: &Standing| self.digests.get(&it.id).is_some_and(|d| d.covers(it.events));
        self.standings.iter().filter(move |standing| !is_read(standing))
    }

    fn pulse(&self) -> u64 {
        self.store_pulse.unwrap_or_default().wrapping_add(self.made)
    }
}
