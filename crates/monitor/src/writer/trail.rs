//! One agent's or editor's events, and the session that they go to.
//!
//! Hooks write to a session of their own. When one is seen doing so, the trail moves there, so that
//! what the agent said and what the kernel saw are in one log.

use std::collections::VecDeque;
use std::mem;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use belljar_event::{
    Action, Body, Event, Followed, Gap, SessionEnd, SessionStart, Timestamp, Verdict, Witness,
};
use belljar_record::{Session, SessionId, Store};
use belljar_session::Installation;
use belljar_session::runs::Runs;

use crate::Result;

/// How long an agent gets to fire its first hook, before its trail gets a session of its own.
const HOLD: Duration = Duration::from_secs(10);
const MOST_HELD: usize = 10_000;
const MOST_JOINED: usize = 256;
const STOPPED: &str = "the host monitor stopped while processes were still running";

pub(super) struct Trail {
    pub runs: Runs,
    pub project: PathBuf,
    pub installation: Option<Installation>,
    pub connections: u64,
    start: SessionStart,
    /// The event that opens it in each session.
    opening: Option<Event>,
    pending: Vec<Event>,
    held_until: Instant,
    own: Option<Session>,
    /// Hooks' sessions, the present one last, each with how far its log has been read.
    joined: VecDeque<(Session, u64)>,
    /// What hooks said, until the kernel's events catch up with it.
    said: VecDeque<Event>,
    began: Timestamp,
}

impl Trail {
    pub fn new(start: SessionStart, time: Timestamp, expects_hooks: bool) -> Self {
        Self {
            // A session that is resumed has the runs of an earlier trail.
            runs: Runs::after(time.as_microsecond().unsigned_abs()),
            project: start.project.clone().into(),
            installation: None,
            connections: time.as_microsecond().unsigned_abs(),
            start,
            opening: None,
            pending: Vec::new(),
            held_until: Instant::now() + if expects_hooks { HOLD } else { Duration::ZERO },
            own: None,
            joined: VecDeque::new(),
            said: VecDeque::new(),
            began: time,
        }
    }

    pub fn open(&mut self, followed: Followed) {
        self.add(self.began, Body::Followed(followed));
        self.opening = self.pending.last().cloned();
    }

    pub fn add(&mut self, time: Timestamp, body: Body) {
        self.pending.push(Event { time, witness: Witness::Kernel, body });
    }

    pub fn is_holding(&self) -> bool {
        !self.pending.is_empty()
    }

    /// A hook has written to this session. `living` are the execs of the trail's live processes.
    pub fn join(&mut self, store: &Store, id: SessionId, living: Vec<Event>) -> Result<()> {
        let is_placed = self.own.is_some() || !self.joined.is_empty();
        if is_placed {
            self.write(store)?;
        }
        let known = self.joined.iter().position(|(session, _)| *session.id() == id);
        let (session, mut offset) = match known.and_then(|index| self.joined.remove(index)) {
            Some(known) => known,
            None => {
                if is_placed {
                    self.pending.extend(self.opening.iter().cloned().chain(living));
                }
                self.announce(&id);
                (store.session(id), 0)
            }
        };
        if let Some(own) = self.own.take() {
            close(&own, Some(format!("continued in session {}", session.id())))?;
        }
        let is_call = |it: &Event| matches!(it.body, Body::ToolCall(_) | Body::ToolResult(_));
        let events = session.events_from(&mut offset)?.flatten().map(|recorded| recorded.event);
        self.said.extend(events.filter(|event| is_call(event) && event.time >= self.began));
        if self.joined.len() == MOST_JOINED {
            self.joined.pop_front();
        }
        self.joined.push_back((session, offset));
        Ok(())
    }

    /// Brings the tool calls that are under way up to `time`.
    pub fn catch_up(&mut self, time: Timestamp) {
        while let Some(event) = self.said.pop_front_if(|event| event.time <= time) {
            match event.body {
                Body::ToolCall(call) if call.decision.verdict != Verdict::Deny => {
                    let command = call.actions.iter().find_map(|action| match action {
                        Action::Shell { command, .. } => Some(command.as_str()),
                        _ => None,
                    });
                    self.runs.call_began(&call.call, command);
                }
                Body::ToolResult(result) => self.runs.call_ended(&result.call),
                _ => {}
            }
        }
    }

    pub fn write(&mut self, store: &Store) -> Result<()> {
        let may_wait = Instant::now() < self.held_until && self.pending.len() < MOST_HELD;
        if self.pending.is_empty() {
            return Ok(());
        }
        if self.own.is_none() && self.joined.is_empty() && !may_wait {
            let session = store.start(self.start.clone())?;
            self.announce(session.id());
            self.own = Some(session);
        }
        if let Some(session) = self.own.as_ref().or(self.joined.back().map(|(it, _)| it)) {
            session.append(&mem::take(&mut self.pending))?;
        }
        Ok(())
    }

    /// `is_cut_short` says that its processes go on unwatched.
    pub fn end(&mut self, store: &Store, is_cut_short: bool) -> Result<()> {
        if is_cut_short && !self.joined.is_empty() {
            self.add(Timestamp::now(), Body::Gap(Gap { reason: STOPPED.to_owned(), lost: None }));
        }
        self.held_until = Instant::now();
        self.write(store)?;
        if let Some(own) = &self.own {
            close(own, is_cut_short.then(|| STOPPED.to_owned()))?;
        }
        let mut remaining = self.joined.iter().filter(|(session, _)| session.dir().exists());
        Ok(remaining.try_for_each(|(session, _)| session.seal())?)
    }

    /// The monitor passes this on to its terminal or the journal.
    fn announce(&self, id: &SessionId) {
        let Some(Event { body: Body::Followed(followed), .. }) = &self.opening else { return };
        let Followed { process, reason, .. } = followed;
        eprintln!("{:?} (pid {}) is in session {id}: {reason}", process.name, process.pid);
    }
}

fn close(session: &Session, reason: Option<String>) -> Result<()> {
    let end = Body::SessionEnd(SessionEnd { exit_code: None, reason });
    session.append(&[Event::now(Witness::Kernel, end)])?;
    Ok(session.seal()?)
}
