//! What the command line and the web pages both say about a session, so that their numbers and
//! sentences agree. Each answer is derived afresh from the record.

mod fold;
pub mod opinion;
pub mod page;
pub mod patch;
pub mod revisions;
pub mod sarif;
pub mod sections;
pub mod stored;
pub mod summary;
pub mod text;
pub mod when;

use std::io::Write;

use belljar_findings::{Analysis, Report};
use belljar_record::{Integrity, Session, SessionId, Verification};
use serde::Serialize;

pub use self::fold::Watch;
use self::fold::{Unreadable, fold};

/// A session's findings, with how far the record behind them can be trusted.
#[derive(Clone, Serialize)]
pub struct Reading {
    pub session: SessionId,
    pub running: bool,
    pub record: Verification,
    #[serde(flatten)]
    pub report: Report,
}

impl Reading {
    pub fn of(session: &Session) -> anyhow::Result<Self> {
        Self::watching(session, &mut |_| ())
    }

    /// `watch` sees each event too, which spares its caller a second pass.
    pub fn watching(session: &Session, watch: Watch) -> anyhow::Result<Self> {
        let running = session.is_running()?;
        let record = session.verify()?;
        let report = match record.integrity {
            Integrity::Erased => anyhow::bail!("session {} was erased", session.id()),
            // Verification reports what cannot be read, or is gone.
            Integrity::Tampered => match session.events() {
                Ok(events) => fold(events, Unreadable::IsSkipped, watch)?,
                Err(_) => Analysis::default().finish(),
            },
            _ => fold(session.events()?, Unreadable::Fails, watch)?,
        };
        if record.integrity == Integrity::Whole && !stored::exists(session) {
            stored::save_if_possible(session, &report);
        }
        Ok(Self { session: session.id().clone(), running, record, report })
    }

    /// A signed archive of the session's record, with its report.
    pub fn bundle(&self, session: &Session, out: impl Write) -> anyhow::Result<()> {
        let mut report = Vec::new();
        self.in_full().write_markdown(&mut report)?;
        Ok(session.bundle(&[("report.md", &report)], out)?)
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
    fold(session.events()?, Unreadable::Fails, &mut |_| ())
}
