//! The commands that explain a session. Each derives its answer afresh from the record.

pub mod blast;
pub mod check;
pub mod findings;
pub mod mark;
mod page;
pub mod report;
pub mod rescore;
mod sarif;
mod sections;
pub mod show;
pub mod stored;

use std::io::{self, Write};
use std::process::ExitCode;

use belljar_event::Severity;
use belljar_findings::{Analysis, Report};
use belljar_record::{Integrity, Session, SessionId, Store, Verification};
use belljar_sys::Dirs;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::Serialize;

#[derive(clap::Args)]
struct Which {
    /// The session's id, or the start or end of it [default: the latest]
    session: Option<String>,
}

/// A session's findings, with how far the record behind them can be trusted.
#[derive(Serialize)]
struct Reading {
    session: SessionId,
    running: bool,
    record: Verification,
    #[serde(flatten)]
    report: Report,
}

impl Which {
    fn open(&self) -> anyhow::Result<Session> {
        Ok(store()?.select(self.session.as_deref())?)
    }

    fn read(&self) -> anyhow::Result<Reading> {
        Reading::of(&self.open()?)
    }
}

impl Reading {
    fn of(session: &Session) -> anyhow::Result<Self> {
        let running = session.is_running()?;
        let record = session.verify()?;
        let report = match record.integrity {
            Integrity::Erased => anyhow::bail!("session {} was erased", session.id()),
            Integrity::Tampered => analyse_what_is_left(session),
            _ => analyse(session)?,
        };
        if record.integrity == Integrity::Whole && !stored::exists(session) {
            stored::save(session, &report)?;
        }
        Ok(Self { session: session.id().clone(), running, record, report })
    }

    /// Why the record cannot show that nothing else happened, if it cannot.
    fn doubt(&self) -> Option<String> {
        Some(match self.record.integrity {
            Integrity::Tampered => {
                let faults: Vec<_> =
                    self.record.faults.iter().take(3).map(ToString::to_string).collect();
                format!("The record has been altered: {}.", faults.join("; "))
            }
            Integrity::Crashed => {
                "The record is incomplete: belljar died before the session ended.".to_owned()
            }
            Integrity::Incomplete => {
                "The record is incomplete: some events could not be recorded.".to_owned()
            }
            _ if self.running => "The session is still running.".to_owned(),
            _ => return None,
        })
    }
}

pub fn analyse(session: &Session) -> anyhow::Result<Report> {
    let mut analysis = Analysis::default();
    for recorded in session.events()? {
        analysis.observe(&recorded?);
    }
    Ok(analysis.finish())
}

/// Skips what cannot be read, which verification has reported already.
fn analyse_what_is_left(session: &Session) -> Report {
    let mut analysis = Analysis::default();
    session
        .events()
        .into_iter()
        .flatten()
        .flatten()
        .for_each(|recorded| analysis.observe(&recorded));
    analysis.finish()
}

fn store() -> anyhow::Result<Store> {
    Ok(Store::new(&Dirs::from_env()?.state))
}

fn severities() -> impl TypedValueParser<Value = Severity> {
    PossibleValuesParser::new(Severity::ALL.map(Severity::name)).try_map(|name| {
        let mut all = Severity::ALL.into_iter();
        all.find(|severity| severity.name().eq_ignore_ascii_case(&name)).ok_or("not a severity")
    })
}

/// Prints a verdict. A reader that stops early must not turn a failure into a pass.
pub fn conclude(output: &[u8], status: u8) -> anyhow::Result<ExitCode> {
    match io::stdout().write_all(output) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::from(status)),
    }
}
