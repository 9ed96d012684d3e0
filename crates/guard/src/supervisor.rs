//! The supervisor's end of a hook in a jar.
//!
//! Anything in the jar can connect, so the peer is bounded in time and memory, and all that it
//! says is recorded as the agent's claim.

use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::MutexGuard;
use std::time::Instant;

use belljar_agents::PAYLOAD_LIMIT;
use belljar_event::{Action, Body, Event, Gap, Lifecycle, Timestamp, Verdict, Witness};
use belljar_intel::spec::Wanted;
use belljar_sys::sync::Shared;

use crate::hook::DEADLINE;
use crate::packages::Adviser;
use crate::wire::{self, Greeting, Submission};
use crate::{Receipt, Recorder, Report, config, transcript};

/// Reports larger than this are taken one at a time.
const LARGE: usize = 1 << 20;
/// How many JSON values a report may hold. Each costs far more memory than text.
const MOST_VALUES: usize = 200_000;
/// How many characters of a call's id and command the session holds while the call runs.
const KEPT: usize = 1024;

static LARGE_REPORT: Shared<()> = Shared::new(());

/// What the session does about a hook. The agent waits for each of these to return.
pub trait Observer {
    fn prompted(&self);
    fn turn_ended(&self);
    /// A call that may go ahead, with its command if it is a shell's.
    fn call_began(&self, id: &str, command: Option<&str>);
    fn call_ended(&self, id: &str);
    /// Takes what the model has yet to be told.
    fn notices(&self) -> Vec<String>;
    fn record_failed(&self, cause: &str);
}

enum Message {
    Inquiry(Vec<Wanted>),
    Submission(Box<Submission>),
}

/// The session's side of its hooks.
pub struct Server<'a> {
    pub recorder: Recorder<'a>,
    pub project: &'a Path,
    pub started: Timestamp,
    pub observer: &'a dyn Observer,
}

impl Server<'_> {
    /// Serves one connection. A hook that gets no receipt refuses its call, so an error here
    /// needs no handling beyond closing the connection.
    pub fn serve(&self, stream: &UnixStream) -> io::Result<()> {
        let Recorder { dirs, config, .. } = self.recorder;
        stream.set_write_timeout(Some(DEADLINE))?;
        let greeting = Greeting {
            project: self.project.to_string_lossy().into_owned(),
            user_file: dirs.display(&config::user_file(dirs)),
            rules: config.handover(),
            started: self.started,
        };
        wire::send(stream, &greeting)?;
        let mut has_inquired = false;
        let received = loop {
            match receive(stream) {
                Ok((Message::Inquiry(wanted), _turn)) => {
                    let adviser = Adviser::local(dirs, config, self.project);
                    wire::send(
                        stream,
                        &adviser.and_then(|it| it.advise(&Vec::from_iter(&wanted))),
                    )?;
                    has_inquired = true;
                }
                Ok((Message::Submission(submission), turn)) => break Ok((*submission, turn)),
                // It wanted only advice.
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof && has_inquired => {
                    return Ok(());
                }
                Err(error) => break Err(error),
            }
        };
        let receipt = match received {
            Ok((submission, _turn)) => Ok(self.accept(submission)),
            // No call went ahead on it, and agents do kill their last hooks as they exit.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                let event = "a hook ended before it had reported".to_owned();
                self.append(&[Event::now(Witness::Agent, Body::Lifecycle(Lifecycle { event }))]);
                return Err(error);
            }
            Err(error) => {
                let reason = format!("a hook's report could not be read: {error}");
                let gap = Body::Gap(Gap { reason: reason.clone(), lost: Some(1) });
                self.append(&[Event::now(Witness::Agent, gap)]);
                Err(reason)
            }
        };
        wire::send(stream, &receipt)
    }

    fn accept(&self, Submission { report, mut transcript, takes_notices }: Submission) -> Receipt {
        transcript.retain(transcript::is_row);
        if !transcript.is_empty() {
            self.append(&transcript);
        }
        let observer = self.observer;
        let then: Box<dyn FnOnce(&Receipt)> = match &report {
            Report::Prompt(_) => Box::new(|_| observer.prompted()),
            Report::TurnEnd(_) => Box::new(|_| observer.turn_ended()),
            Report::Call(call) => {
                let (id, is_denied) = (kept(&call.call), call.decision.verdict == Verdict::Deny);
                let command = call.actions.iter().find_map(|action| match action {
                    Action::Shell { command, .. } => Some(kept(command)),
                    _ => None,
                });
                Box::new(move |receipt| {
                    if !is_denied || receipt.allowed_once {
                        observer.call_began(&id, command.as_deref());
                    }
                })
            }
            Report::Result(result) => {
                let id = kept(&result.call);
                Box::new(move |_| observer.call_ended(&id))
            }
            _ => Box::new(|_| {}),
        };
        let mut receipt = self.recorder.submit(report);
        if let Some(cause) = &receipt.unrecorded {
            observer.record_failed(cause);
        }
        then(&receipt);
        if takes_notices {
            receipt.notices = self.observer.notices();
        }
        receipt
    }

    fn append(&self, events: &[Event]) {
        if let Err(error) = self.recorder.session.append(events) {
            self.observer.record_failed(&error.to_string());
        }
    }
}

fn kept(text: &str) -> String {
    text.chars().take(KEPT).collect()
}

fn receive(mut stream: &UnixStream) -> io::Result<(Message, Option<MutexGuard<'static, ()>>)> {
    let deadline = Instant::now() + 2 * DEADLINE;
    let (mut line, mut turn) = (Vec::new(), None);
    let mut chunk = [0; 16 << 10];
    while line.last() != Some(&b'\n') {
        if line.len() > PAYLOAD_LIMIT + LARGE {
            return Err(io::Error::other(format!("it is larger than {} MiB", PAYLOAD_LIMIT >> 20)));
        }
        if line.len() > LARGE && turn.is_none() {
            turn = Some(LARGE_REPORT.lock());
        }
        let left = deadline.checked_duration_since(Instant::now());
        stream.set_read_timeout(Some(left.ok_or(io::ErrorKind::TimedOut)?))?;
        match stream.read(&mut chunk) {
            Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
            Ok(count) => line.extend(&chunk[..count]),
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock
                ) => {}
            Err(error) => return Err(error),
        }
    }
    if count_values(&line) > MOST_VALUES {
        return Err(io::Error::other(format!("it holds more than {MOST_VALUES} values")));
    }
    // Serde's own message could quote the peer at any length.
    let message = match line.strip_prefix(wire::INQUIRY) {
        Some(list) => serde_json::from_slice(list).map(Message::Inquiry),
        None => serde_json::from_slice(&line).map(Message::Submission),
    };
    Ok((message.map_err(|_| io::Error::other("it is not a report"))?, turn))
}

/// An upper bound, found without allocating.
fn count_values(json: &[u8]) -> usize {
    let (mut count, mut in_string, mut escaped) = (0, false, false);
    for &byte in json {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b',' | b'[' | b'{' if !in_string => count += 1,
            _ => {}
        }
    }
    count
}
