//! `belljar verify`: whether the record is as it was written, and how far that can be trusted.

use std::io::{self, Write};
use std::process::ExitCode;

use belljar_record::{Checks, Error, Integrity, PublicKey, Report, Store, Verification};
use belljar_sys::Dirs;
use serde::Serialize;

use crate::text;

/// Check that the record has not been altered (exit 0 intact, 1 altered, 2 could not tell)
#[derive(clap::Args)]
pub struct Args {
    /// Only this session [default: all of them]
    session: Option<String>,
    /// The public key that must have signed, in place of this machine's
    #[arg(long, value_name = "HEX")]
    key: Option<PublicKey>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Outcome<'a> {
    tampered: bool,
    #[serde(flatten)]
    report: &'a Report,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let store = Store::new(&Dirs::from_env()?.state);
        let session = self.session.as_deref().map(|text| store.find(text)).transpose()?;
        let checks =
            Checks { session: session.map(|it| it.id().clone()), key: self.key, anchored: vec![] };
        let report = store.verify(&checks)?;
        let tampered = report.is_tampered();
        if report.sessions.is_empty() && !tampered {
            return Err(Error::NoSessions.into());
        }
        let mut out = Vec::new();
        if self.json {
            text::json_line(&mut out, &Outcome { tampered, report: &report })?;
        } else {
            describe(&mut out, &report)?;
        }
        match io::stdout().write_all(&out) {
            // A reader that stops early must not turn a failure into a pass.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(ExitCode::from(u8::from(tampered))),
        }
    }
}

fn describe(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let sessions = &report.sessions;
    let with = |integrity| sessions.iter().filter(move |it| it.integrity == integrity);
    if report.is_tampered() {
        writeln!(out, "TAMPERED: the record is not as it was written.")?;
        for fault in &report.faults {
            writeln!(out, "  ledger: {fault}")?;
        }
        for found in with(Integrity::Tampered) {
            for fault in &found.faults {
                writeln!(out, "  {}: {fault}", found.session)?;
            }
        }
    }
    let intact: Vec<_> = sessions.iter().filter(|it| it.integrity < Integrity::Erased).collect();
    let sum = |of: fn(&Verification) -> u64| intact.iter().map(|it| of(it)).sum::<u64>();
    if !intact.is_empty() && report.faults.is_empty() {
        let (sessions, events) = (intact.len() as u64, sum(|it| it.events));
        writeln!(
            out,
            "Intact: {}, {}.",
            text::count(sessions, "session"),
            text::count(events, "event")
        )?;
    }
    for (integrity, meaning) in [
        (Integrity::Open, "still open, and intact so far"),
        (Integrity::Crashed, "crashed, and intact as far as recorded"),
        (Integrity::Incomplete, "incomplete: some events could not be recorded"),
        (Integrity::Erased, "erased with `belljar erase`"),
    ] {
        let ids: Vec<_> = with(integrity).map(|it| it.session.as_str()).collect();
        match ids.len() {
            0 => {}
            1..=3 => writeln!(out, "  {}: {meaning}", ids.join(", "))?,
            many => writeln!(out, "  {many} sessions: {meaning}")?,
        }
    }
    if let pruned @ 1.. = sum(|it| it.pruned) {
        writeln!(out, "  {} pruned; the hashes remain", text::count(pruned, "blob"))?;
    }
    if report.is_tampered() {
        return Ok(());
    }
    custody(out, report, sum(|it| it.events.saturating_sub(it.signed)))
}

fn custody(out: &mut impl Write, report: &Report, unsigned: u64) -> io::Result<()> {
    writeln!(out, "\nCustody")?;
    if let Some(key) = report.key {
        writeln!(out, "  Signed with key {key}.")?;
    }
    if unsigned > 0 {
        writeln!(out, "  Chained but not yet signed: {}.", text::count(unsigned, "event"))?;
    }
    writeln!(
        out,
        "  Nothing in the jar can reach the record or its key. A program that runs as you outside\n  \
         the jar, such as an agent with hooks alone, can read the key and forge the whole record."
    )
}
