//! Settling a report against what the user has allowed, and recording it.

use belljar_event::{Body, Event, SessionEnd, Timestamp, ToolResult, Verdict, Witness};
use belljar_policy::config::Config;
use belljar_record::{Error, Session, Store};
use belljar_sys::Dirs;
use serde::{Deserialize, Serialize};

use crate::Report;
use crate::once::Ticket;

pub struct Recorder<'a> {
    pub dirs: &'a Dirs,
    pub config: &'a Config,
    pub session: &'a Session,
    /// A jar's session outlasts the agent's own.
    pub jarred: bool,
}

/// What the answer to the agent depends on, beyond the rules' decision.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    /// The user had allowed this very call, and that is now used up.
    pub allowed_once: bool,
    /// With which the user can allow this call once.
    pub code: Option<String>,
    /// Why the report is not in the record.
    pub unrecorded: Option<String>,
    /// What else went wrong, of which the user should know.
    pub warning: Option<String>,
    /// What the model should be told.
    pub notices: Vec<String>,
}

impl Recorder<'_> {
    pub fn submit(&self, mut report: Report) -> Receipt {
        let mut receipt = Receipt::default();
        let mut ticket = None;
        if let Report::Call(call) = &mut report {
            ticket = Ticket::for_call(self.dirs, call, self.jarred);
            call.allowed_once = ticket.take_if(|ticket| ticket.redeem()).is_some();
            if call.allowed_once {
                call.decision.verdict = Verdict::Allow;
            }
            receipt.allowed_once = call.allowed_once;
            // A question is answered in the agent, and needs no code.
            ticket.take_if(|_| call.decision.verdict == Verdict::Ask);
        }
        match self.record(report) {
            // Without a code, the refusal still names the setting that lifts it.
            Ok(seq) => receipt.code = ticket.and_then(|it| it.offer(self.session.id(), seq).ok()),
            Err(error) => receipt.unrecorded = Some(error.to_string()),
        }
        receipt
    }

    /// Records reports that need no settling, together and each with the time that it was made.
    pub fn record_all(&self, reports: Vec<(Timestamp, Report)>) -> Result<u64, Error> {
        let events = reports.into_iter().map(|(time, report)| {
            let body = report.into_body(self.session.store(), self.config, self.jarred)?;
            Ok(Event { time, witness: Witness::Agent, body })
        });
        self.session.append(&events.collect::<Result<Vec<_>, Error>>()?)
    }

    fn record(&self, report: Report) -> Result<u64, Error> {
        let body = report.into_body(self.session.store(), self.config, self.jarred)?;
        self.session.append(&[Event::now(Witness::Agent, body)])
    }
}

impl Report {
    pub(crate) fn into_body(
        self,
        store: &Store,
        config: &Config,
        jarred: bool,
    ) -> Result<Body, Error> {
        Ok(match self {
            Self::Prompt(prompt) => Body::Prompt(prompt),
            Self::Call(call) => Body::ToolCall(call),
            Self::Tools(tools) => Body::McpTools(tools),
            Self::Result(result) => Body::ToolResult(ToolResult {
                output_bytes: result.output.len() as u64,
                output_sha256: Some(store.fingerprint(&result.output)?.to_string()),
                output: if config.guard.record_outputs { result.output } else { String::new() },
                ..result
            }),
            Self::SessionEnd(_) if !jarred => Body::SessionEnd(SessionEnd::default()),
            Self::SessionStart(it) | Self::TurnEnd(it) | Self::SessionEnd(it) | Self::Other(it) => {
                Body::Lifecycle(it)
            }
        })
    }
}
