//! What the command line and the web pages both say about a session, so that their numbers and
//! sentences agree. Each answer is derived afresh from the record.

pub mod opinion;
pub mod page;
pub mod patch;
pub mod sections;
pub mod stored;
pub mod summary;
pub mod text;
pub mod when;

use belljar_findings::{Analysis, Report};
use belljar_record::{Integrity, Session, SessionId, Verification};
use serde::Serialize;

/// A session's findings, with how far the record behind them can be trusted.
#[derive(Serialize)]
pub struct Reading {
    pub session: SessionId,
    pub running: bool,
    pub record: Verification,
    #[serde(flatten)]
    pub report: Report,
}

impl Reading {
    pub fn of(session: &Session) -> anyhow::Result<Self> {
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
    pub fn doubt(&self) -> Option<String> {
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
