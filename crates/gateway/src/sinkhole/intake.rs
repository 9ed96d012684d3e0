//! The bytes of one connection or request, kept in memory only until they are searched.

use std::collections::HashSet;
use std::rc::Rc;

use belljar_event::{Bait, Body, Exfiltration, Sinkhole};
use tokio::task::spawn_blocking;

use crate::connection::Connection;
use crate::inspect::Destination;

/// How much is searched at once. A compressed stream is followed to the end of its window.
const WINDOW: usize = 16 << 20;
/// How much of one window the next repeats, for a value that lies across the two.
const OVERLAP: usize = 16 << 10;
/// Past this much in all connections together, each is searched without waiting for more.
const MOST_WAITING: usize = 64 << 20;
const MOST_RECEIVED: u64 = 256 << 20;

/// Records its end when it is dropped.
pub struct Intake {
    connection: Rc<Connection>,
    window: Vec<u8>,
    /// How many of the window's last bytes have not been searched.
    unsearched: usize,
    received: u64,
    is_partial: bool,
    reported: HashSet<Bait>,
}

impl Intake {
    pub fn new(connection: &Rc<Connection>) -> Self {
        let (window, unsearched, received, is_partial, reported) = Default::default();
        Self { connection: connection.clone(), window, unsearched, received, is_partial, reported }
    }

    pub fn received(&self) -> u64 {
        self.received
    }

    pub fn ends_with(&self, bytes: &[u8]) -> bool {
        self.window.ends_with(bytes)
    }

    /// Returns whether there was room.
    pub async fn push(&mut self, bytes: &[u8]) -> bool {
        if self.received >= MOST_RECEIVED {
            self.is_partial = true;
            return false;
        }
        self.window.extend(bytes);
        self.received += bytes.len() as u64;
        self.set_unsearched(self.unsearched + bytes.len());
        let is_crowded = self.connection.context.sinkhole.waiting.get() >= MOST_WAITING;
        if self.unsearched >= WINDOW || is_crowded {
            self.search().await;
        }
        true
    }

    pub async fn search(&mut self) {
        let connection = self.connection.clone();
        let Connection { context, destination: Destination { host, port }, .. } = &*connection;
        let Some(vault) = context.supervisor.vault().filter(|_| self.unsearched > 0) else {
            return;
        };
        let _turn = context.sinkhole.turn.lock().await;
        let overlap = self.window[self.window.len().saturating_sub(OVERLAP)..].to_vec();
        let (window, baits) = (std::mem::replace(&mut self.window, overlap), vault.baits());
        let searched = spawn_blocking(move || (baits.search.in_bytes(&window), baits)).await;
        let Ok((findings, baits)) = searched else { return };
        self.set_unsearched(0);
        self.is_partial |= findings.is_partial;
        for (index, encodings) in findings.found {
            let (bait, recipients) = &baits.baits[index];
            // Honest work goes on sending a stand-in to the host that it is for.
            let is_honest = recipients.iter().any(|it| it.includes(host, *port));
            if !is_honest && self.reported.insert(bait.clone()) {
                context.supervisor.record(Body::Exfiltration(Exfiltration {
                    bait: bait.clone(),
                    encodings: encodings.into_iter().map(String::from).collect(),
                    host: connection.host(),
                    port: Some(*port),
                    process: connection.process.clone(),
                }));
            }
        }
    }

    fn set_unsearched(&mut self, bytes: usize) {
        let before = std::mem::replace(&mut self.unsearched, bytes);
        self.connection.context.sinkhole.waiting.update(|all| all + bytes - before);
    }
}

impl Drop for Intake {
    fn drop(&mut self) {
        let partly_searched = self.is_partial || self.unsearched > 0;
        self.set_unsearched(0);
        let connection = &self.connection;
        connection.context.supervisor.record(Body::Sinkhole(Sinkhole {
            connection: connection.number,
            host: connection.host(),
            port: connection.destination.port,
            bytes: self.received,
            partly_searched,
            process: connection.process.clone(),
        }));
    }
}
