//! Takes a session's events through an analysis, with several cores if there are many.

use std::thread;

use belljar_event::Recorded;
use belljar_findings::{Analysis, Report};
use belljar_record::{Error, Events};
use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

const BATCH_EVENTS: usize = 256;
const BATCH_BYTES: u64 = 1 << 20;
/// So many events take less time than it would repay to start threads.
const FEW: usize = 1024;
/// With more, the others only wait for the one that reads.
const MOST_THREADS: usize = 4;

pub type Watch<'a> = &'a mut (dyn FnMut(&Recorded) + Send);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unreadable {
    Fails,
    IsSkipped,
}

pub(crate) fn fold(
    mut events: Events,
    unreadable: Unreadable,
    watch: Watch,
) -> anyhow::Result<Report> {
    let is_kept = |it: &Result<Recorded, Error>| it.is_ok() || unreadable == Unreadable::Fails;
    let mut analysis = Analysis::default();
    for recorded in events.by_ref().filter(is_kept).take(FEW) {
        let recorded = recorded?;
        analysis.observe(&recorded);
        watch(&recorded);
    }
    let mut next = events.batch(BATCH_EVENTS, BATCH_BYTES);
    if next.is_empty() {
        return Ok(analysis.finish());
    }

    let threads = thread::available_parallelism()?.get().min(MOST_THREADS);
    // Following a deeply nested command takes the stack that the main thread has.
    let pool = ThreadPoolBuilder::new().num_threads(threads).stack_size(8 << 20).build()?;
    pool.install(|| {
        while !next.is_empty() {
            let batch = next.into_iter().filter(is_kept).collect::<Result<Vec<_>, _>>()?;
            let observe = || {
                let effects: Vec<_> = batch.par_iter().map(|it| analysis.effects_of(it)).collect();
                for (recorded, effects) in batch.into_iter().zip(effects) {
                    analysis.observe_with(&recorded, &effects);
                    watch(&recorded);
                }
            };
            next = rayon::join(observe, || events.batch(BATCH_EVENTS, BATCH_BYTES)).1;
        }
        Ok(analysis.finish())
    })
}
