//! Carries one connection's bytes both ways. What leaves the jar passes the inspector and the gate.

use std::cell::Cell;
use std::io;
use std::pin::pin;
use std::time::Duration;

use belljar_event::Refusal;
use tokio::io::Interest;
use tokio::net::TcpStream;
use tokio::task::yield_now;

use crate::context::{Context, Gate};
use crate::inspect::{Checked, Inspector};
use crate::stop::Stop;
use crate::stream::{self, CHUNK};

/// How long a server has to finish its responses when a later request is refused.
const LAST_RESPONSES: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Tally {
    pub sent: Cell<u64>,
    pub received: Cell<u64>,
    /// Read from the jar and not passed on.
    pub withheld: Cell<u64>,
    /// The jar may be partway through a reply, so nothing of the gateway's own can follow.
    pub mid_reply: Cell<bool>,
}

pub struct Relay<'a> {
    pub context: &'a Context,
    pub gate: Gate<'a>,
    pub inside: &'a TcpStream,
    pub outside: &'a TcpStream,
    pub tally: &'a Tally,
}

/// How one direction ended.
enum End {
    Closed,
    InsideGone,
    OutsideGone(io::Error),
    Refused(Refusal),
}

impl Relay<'_> {
    /// `opening` is what was already read from the jar.
    pub async fn run(&self, opening: Vec<u8>, inspector: &mut Inspector) -> Result<(), Stop> {
        let outcome = tokio::select! {
            biased;
            () = self.gate.closed() => Err(Refusal::Contained.into()),
            outcome = self.both_ways(opening, inspector) => outcome,
        };
        if outcome.is_err() {
            stream::abort(self.outside);
        }
        outcome
    }

    async fn both_ways(&self, opening: Vec<u8>, inspector: &mut Inspector) -> Result<(), Stop> {
        let failed = |error: io::Error| Stop::Failed(error.to_string());
        let mut inward = pin!(self.inward());
        let mut inward_open = true;
        let outward = {
            let mut outward = pin!(self.outward(opening, inspector));
            loop {
                tokio::select! {
                    biased;
                    end = &mut outward => break end,
                    end = &mut inward, if inward_open => {
                        if let End::OutsideGone(error) = end {
                            return Err(failed(error));
                        }
                        // Even a client that has gone may have left bytes to pass on.
                        inward_open = false;
                        stream::half_close(self.inside);
                    }
                }
            }
        };
        match outward {
            End::Refused(refusal) => {
                if refusal != Refusal::Contained && inward_open && inspector.passed_a_request() {
                    stream::half_close(self.outside);
                    let end = tokio::time::timeout(LAST_RESPONSES, inward).await;
                    self.tally.mid_reply.set(!matches!(end, Ok(End::Closed)));
                }
                Err(refusal.into())
            }
            End::InsideGone => Ok(()),
            _ if !inward_open => Ok(()),
            // A server that stops reading may still have said why.
            End::Closed | End::OutsideGone(_) => {
                stream::half_close(self.outside);
                tokio::select! {
                    biased;
                    end = inward => match end {
                        End::OutsideGone(error) => Err(failed(error)),
                        _ => Ok(()),
                    },
                    _ = self.inside.ready(Interest::ERROR) => Ok(()),
                    () = self.context.finishing() => Ok(()),
                }
            }
        }
    }

    async fn outward(&self, mut chunk: Vec<u8>, inspector: &mut Inspector) -> End {
        let Tally { sent, withheld, .. } = self.tally;
        loop {
            if chunk.is_empty() {
                chunk = match stream::read(self.inside).await {
                    Ok(chunk) if chunk.is_empty() => return End::Closed,
                    Ok(chunk) => chunk,
                    Err(_) => return End::InsideGone,
                };
            }
            let length = chunk.len();
            withheld.update(|bytes| bytes + length as u64);
            let Checked { bytes, refusal } = inspector.check(std::mem::take(&mut chunk));
            // Only now, with the bytes in hand: whatever the jar did before writing them counts.
            if let Err(refusal) = self.gate.check() {
                return End::Refused(refusal);
            }
            let count = |length| {
                sent.update(|bytes| bytes + length as u64);
                withheld.update(|bytes| bytes.saturating_sub(length as u64));
            };
            if let Err(error) = stream::write(self.outside, &bytes, count).await {
                return End::OutsideGone(error);
            }
            withheld.set(inspector.held() as u64);
            if let Some(refusal) = refusal {
                return End::Refused(refusal);
            }
            if length >= CHUNK {
                drop(bytes);
                yield_now().await;
            }
        }
    }

    async fn inward(&self) -> End {
        let mut bulk = false;
        loop {
            let moved = match bulk {
                #[cfg(target_os = "linux")]
                true => self.splice_inward().await,
                _ => self.copy_inward().await,
            };
            match moved {
                Ok(0) => return End::Closed,
                Ok(..CHUNK) => {}
                Ok(_) => {
                    bulk = true;
                    yield_now().await;
                }
                Err(end) => return end,
            }
        }
    }

    async fn copy_inward(&self) -> Result<usize, End> {
        let chunk = stream::read(self.outside).await.map_err(End::OutsideGone)?;
        let written = stream::write(self.inside, &chunk, |length| self.count_inward(length)).await;
        written.map(|()| chunk.len()).map_err(|_| End::InsideGone)
    }

    /// Moves the bytes within the kernel, if a pipe is free.
    #[cfg(target_os = "linux")]
    async fn splice_inward(&self) -> Result<usize, End> {
        let pipes = &self.context.pipes;
        loop {
            stream::readable(self.outside).await.map_err(End::OutsideGone)?;
            let Some(mut pipe) = pipes.lend() else { return self.copy_inward().await };
            let filled = pipe.fill(self.outside);
            let emptied = pipe.empty(self.inside, |length| self.count_inward(length)).await;
            pipes.give_back(pipe);
            emptied.map_err(|_| End::InsideGone)?;
            match filled {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                filled => return filled.map_err(End::OutsideGone),
            }
        }
    }

    fn count_inward(&self, length: usize) {
        self.tally.received.update(|bytes| bytes + length as u64);
        self.tally.mid_reply.set(true);
    }
}
