//! `belljar verify`: whether the record is as it was written, and how far that can be trusted.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use belljar_export::Header;
use belljar_export::anchor::{Anchor, Target};
use belljar_record::{
    Checks, Error, Integrity, PublicKey, Report, Store, Verification, verify_bundle,
};
use belljar_sys::Dirs;
use serde::Serialize;

use crate::reading::conclude;
use crate::text;

/// Check that the record has not been altered (exit 0 intact, 1 altered, 2 could not tell)
#[derive(clap::Args)]
pub struct Args {
    /// The session's id, or the start or end of it [default: every session]
    session: Option<String>,
    /// Also check the receipts at an anchor [default: the chosen one]
    #[arg(long, value_name = "TARGET")]
    anchors: Option<Option<String>>,
    /// A header for the anchor's URL, as 'Name: value'
    #[arg(long, requires = "anchors")]
    header: Vec<Header>,
    /// Check a bundle from `belljar report --forensic` instead
    #[arg(long, value_name = "FILE", conflicts_with = "session")]
    bundle: Option<PathBuf>,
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
        let dirs = Dirs::from_env()?;
        let store = Store::new(&dirs.state);
        let receipts = match &self.anchors {
            None => Vec::new(),
            Some(None) => Anchor::chosen(&dirs)?
                .ok_or(belljar_export::Error::NoAnchor)?
                .target
                .receipts(&dirs)?,
            Some(Some(target)) => {
                Target::parse(target, self.header.clone(), &dirs)?.receipts(&dirs)?
            }
        };
        let session = self.session.as_deref().map(|text| store.find(text)).transpose()?;
        let checks = Checks { session: session.map(|it| it.id().clone()), key: self.key, receipts };
        let report = match &self.bundle {
            Some(path) => verify_bundle(path, checks)?,
            None => store.verify(&checks)?,
        };
        let tampered = report.is_tampered();
        if report.sessions.is_empty() && !tampered {
            return Err(Error::NoSessions.into());
        }
        let mut out = Vec::new();
        if self.json {
            text::json_line(&mut out, &Outcome { tampered, report: &report })?;
        } else {
            describe(&mut out, &report)?;
            if tampered {
                let place = self.bundle.as_deref().unwrap_or(&dirs.state);
                writeln!(
                    out,
                    "\nKeep a copy of {} as evidence, and do not rely on what is named above.",
                    text::inert(&dirs.display(place))
                )?;
            } else {
                self.custody(&mut out, &report, &dirs)?;
            }
        }
        conclude(&out, u8::from(tampered))
    }

    fn custody(&self, out: &mut impl Write, report: &Report, dirs: &Dirs) -> anyhow::Result<()> {
        let mut lines = Vec::from_iter(report.key.map(|key| format!("Signed with key {key}.")));
        let unsigned = report.sessions.iter().map(|it| it.events.saturating_sub(it.signed)).sum();
        if unsigned > 0 {
            lines.push(format!("Chained but not yet signed: {}.", text::count(unsigned, "event")));
        }
        if self.bundle.is_some() && self.key.is_none() {
            lines.push("That key is the bundle's own claim. Get it from the machine's owner, and give it to --key.".into());
        }
        lines.push("Nothing in the jar can reach the record or its key. A program that runs as the same user".into());
        lines.push("outside the jar, such as an agent with hooks alone, can read the key and forge the record.".into());
        let entries = report.ledger.seq;
        match (report.anchored, self.bundle.is_none().then(|| Anchor::chosen(dirs)).transpose()?.flatten()) {
            (Some(anchored), _) => lines.extend([
                format!("The anchor vouches for {anchored} of {entries} ledger entries: to forge those unseen,"),
                "it would have to rewrite the anchor too, so keep that where this user cannot.".into(),
            ]),
            (None, Some(Anchor { target, receipt, failure })) => {
                lines.push(format!("Anchored at {target}, up to ledger entry {} of {entries}.", receipt.ledger.seq));
                lines.extend(failure.map(|failure| format!("The last try to anchor failed: {failure}")));
                lines.push("The anchor was not checked: add --anchors.".into());
            }
            (None, None) if self.bundle.is_some() => {}
            (None, None) => lines.push("No anchor would show that. `belljar anchor --to TARGET` sets one.".into()),
        }
        writeln!(out, "\nCustody")?;
        Ok(lines.iter().try_for_each(|line| writeln!(out, "  {}", text::inert(line)))?)
    }
}

fn describe(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let sessions = &report.sessions;
    let with = |integrity| sessions.iter().filter(move |it| it.integrity == integrity);
    if report.is_tampered() {
        writeln!(out, "TAMPERED: the record is not as it was written.")?;
        for fault in &report.faults {
            writeln!(out, "  {}", text::inert(&fault.message))?;
        }
        for found in with(Integrity::Tampered) {
            for fault in &found.faults {
                writeln!(out, "  {}: {fault}", found.session)?;
            }
        }
    }
    let intact: Vec<_> = sessions.iter().filter(|it| it.integrity < Integrity::Erased).collect();
    let sum = |of: fn(&Verification) -> u64| intact.iter().map(|it| of(it)).sum::<u64>();
    if report.faults.is_empty() && !(report.is_tampered() && intact.is_empty()) {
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
    Ok(())
}
