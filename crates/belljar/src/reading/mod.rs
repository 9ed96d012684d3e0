//! The commands that explain a session. Each derives its answer afresh from the record.

pub mod blast;
pub mod check;
pub mod findings;
pub mod mark;
pub mod report;
pub mod rescore;

pub mod show;
pub mod tick;

use std::io::Write;
use std::process::ExitCode;

use belljar_event::Severity;
use belljar_reading::{Reading, analyse, page, sarif, sections, stored};
use belljar_record::{Session, Store};
use belljar_sys::Dirs;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::output::Output;

#[derive(clap::Args)]
struct Which {
    /// The session's id, or the start or end of it [default: the latest]
    session: Option<String>,
}

impl Which {
    fn open(&self) -> anyhow::Result<Session> {
        Ok(store()?.select(self.session.as_deref())?)
    }

    fn read(&self) -> anyhow::Result<Reading> {
        Reading::of(&self.open()?)
    }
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
    Output.write_all(output)?;
    Ok(ExitCode::from(status))
}
