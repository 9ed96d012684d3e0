//! `belljar anchor`, and the anchoring that follows each session's end once one is chosen.

use std::io::{self, IsTerminal, Write};
use std::process::{ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, bail};
use belljar_export::anchor::{Anchor, Target};
use belljar_export::{Error, Header, is_offline};
use belljar_record::Store;
use belljar_sys::Dirs;
use serde_json::json;

use crate::text;

/// How long the end of a session waits for a delivery, which then goes on without it.
const PATIENCE: Duration = Duration::from_secs(1);

/// Keep signed hashes of the record somewhere else, so that rewriting it cannot go unseen
#[derive(clap::Args)]
pub struct Args {
    /// Anchor now and after each session at FILE, git:REPOSITORY[#REF] or URL
    #[arg(long, value_name = "TARGET")]
    to: Option<String>,
    /// A header for the URL, as 'Name: value'
    #[arg(long, requires = "to")]
    header: Vec<Header>,
    /// Stop anchoring
    #[arg(long, conflicts_with = "to")]
    off: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Outlive the terminal
    #[arg(long, hide = true)]
    detached: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let dirs = Dirs::from_env()?;
        if self.detached {
            rustix::process::setsid()?;
        }
        let anchor = match &self.to {
            _ if self.off => Anchor::forget(&dirs).map(|()| None)?,
            Some(to) => Some(Anchor::choose(&dirs, Target::parse(to, self.header, &dirs)?)?),
            None => Some(Anchor::renew(&dirs)?),
        };
        let mut out = io::stdout().lock();
        match anchor {
            _ if self.json => {
                let shown = anchor
                    .map(|it| json!({"target": it.target.to_string(), "receipt": it.receipt}));
                text::json_line(&mut out, &shown)?;
            }
            Some(anchor) => describe(&mut out, &anchor, self.to.is_some())?,
            None => {
                writeln!(out, "Sessions are no longer anchored. The receipts stay where they are.")?
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Asks a user at a terminal for an anchor, until one works or they decline.
pub fn offer(dirs: &Dirs) -> anyhow::Result<()> {
    while io::stdin().is_terminal() && Anchor::chosen(dirs)?.is_none() {
        eprint!("\nAnchor the record at a FILE, git:REPOSITORY or URL? (Enter for not now) ");
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        let answer = answer.trim();
        if matches!(answer.to_ascii_lowercase().as_str(), "" | "n" | "no") {
            break;
        }
        // Or a "yes" would become a file of that name.
        if !answer.contains(['/', ':']) {
            eprintln!(
                "Give a path with its directory, such as ~/Sync/belljar.jsonl, or an address."
            );
            continue;
        }
        match Target::parse(answer, Vec::new(), dirs).and_then(|to| Anchor::choose(dirs, to)) {
            Ok(anchor) => describe(&mut io::stdout(), &anchor, true)?,
            Err(error) => crate::report(&error.into()),
        }
    }
    Ok(())
}

/// Runs after every command, and costs one system call unless that sealed a session.
pub fn deliver_if_due() {
    let Ok(dirs) = Dirs::from_env() else { return };
    if Store::new(&dirs.state).take_due_receipt()
        && let Err(error) = deliver(&dirs)
    {
        crate::report(
            &error.context("the session is not anchored; try again with `belljar anchor`"),
        );
    }
}

fn deliver(dirs: &Dirs) -> anyhow::Result<()> {
    let Some(anchor) = Anchor::chosen(dirs)? else { return Ok(()) };
    if is_offline() || anchor.target.local_path().is_some() {
        return match Anchor::renew(dirs) {
            Ok(_) | Err(Error::Offline(_)) => Ok(()),
            Err(error) => Err(error.into()),
        };
    }
    let mut command = belljar_sys::child::myself()?;
    command.args(["anchor", "--detached"]).stdin(Stdio::null());
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    if belljar_sys::child::ends_within(child.id(), PATIENCE)? && !child.wait()?.success() {
        bail!(Anchor::chosen(dirs)?.and_then(|it| it.failure).context("the delivery failed")?);
    }
    Ok(())
}

fn describe(out: &mut impl Write, anchor: &Anchor, is_new: bool) -> io::Result<()> {
    let target = anchor.target.to_string();
    let (seq, target) = (anchor.receipt.ledger.seq, text::inert(&target));
    writeln!(out, "Anchored the record, up to ledger entry {seq}, at {target}.")?;
    if is_new {
        writeln!(
            out,
            "Each session's end will be anchored there too. `belljar verify --anchors` checks them."
        )?;
    }
    Ok(())
}
