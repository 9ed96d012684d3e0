//! `belljar events`: a session's log, line by line.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use belljar_event::Recorded;
use belljar_record::Store;
use belljar_sys::Dirs;

use crate::text;

/// The rest of a longer event is in `--json`.
const WIDTH: usize = 400;

/// Print a session's events
#[derive(clap::Args)]
pub struct Args {
    /// The session's id, or the start or end of it [default: the latest]
    session: Option<String>,
    /// Only events of this kind, such as exec, connect or tool_call
    #[arg(long, value_delimiter = ',')]
    kind: Vec<String>,
    /// Only the event with this number
    #[arg(long, value_name = "NUMBER")]
    seq: Option<u64>,
    /// Print JSON Lines, with every field
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let session = Store::new(&Dirs::from_env()?.state).select(self.session.as_deref())?;
        let mut events = session.events()?.after(self.seq.unwrap_or(0).saturating_sub(1));
        if !self.json {
            events = events.without_bodies();
        }
        let mut out = BufWriter::new(io::stdout().lock());
        let (mut status, mut printed) = (ExitCode::SUCCESS, false);
        let is_wanted = |it: &Recorded| {
            self.seq.is_none_or(|seq| seq == it.seq)
                && (self.kind.is_empty() || self.kind.contains(&it.event.body.kind()))
        };
        for recorded in events.take(if self.seq.is_some() { 1 } else { usize::MAX }) {
            match recorded {
                Ok(recorded) if !is_wanted(&recorded) => continue,
                Ok(recorded) if self.json => text::json_line(&mut out, &recorded)?,
                Ok(recorded) => writeln!(out, "{}", line(&recorded))?,
                // What follows a damaged line is still evidence.
                Err(error) => {
                    out.flush()?;
                    crate::report(&error.into());
                    status = ExitCode::from(crate::COULD_NOT_TELL);
                }
            }
            printed = true;
        }
        out.flush()?;
        if !printed {
            let message = format!("session {} has no such event", session.id());
            anyhow::ensure!(self.seq.is_none(), message);
            eprintln!("belljar: {message}");
        }
        Ok(status)
    }
}

fn line(Recorded { seq, event }: &Recorded) -> String {
    let (time, witness) = (text::local(event.time, "%H:%M:%S"), event.witness.name());
    let (kind, what) = (event.body.kind(), text::one_line(&event.body.describe(), WIDTH));
    format!("{seq:>4}  {time}  {witness:<7}  {kind:<15}  {what}")
}
