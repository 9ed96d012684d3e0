//! `belljar search`: full-text search across sessions.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use belljar_event::Timestamp;
use belljar_record::{Hit, Query, Store};
use belljar_sys::Dirs;

use crate::{sessions, text, when};

/// Indexing fewer events than this is over before a message would be read.
const WORTH_MENTIONING: u64 = 20_000;

/// Search everything recorded, newest first
#[derive(clap::Args)]
pub struct Args {
    /// Words that must all occur, in any of their forms; "words in a row"; or a beginning*
    #[arg(allow_hyphen_values = true, required_unless_present_any = ["kind", "witness", "verdict", "rebuild"])]
    text: Option<String>,
    // Apart from the first word, or flags after it would be taken for words too.
    #[arg(hide = true)]
    more: Vec<String>,
    /// Only in this session
    #[arg(long)]
    session: Option<String>,
    /// Only in this agent's sessions
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Only in sessions of projects in this directory
    #[arg(long, value_name = "DIR", value_parser = sessions::directory)]
    project: Option<PathBuf>,
    /// Only events of this kind, such as exec, connect or tool_call
    #[arg(long, value_delimiter = ',')]
    kind: Vec<String>,
    /// Only events from the agent, kernel, gateway, git or user
    #[arg(long, hide_possible_values = true, value_parser = ["agent", "kernel", "gateway", "git", "user"])]
    witness: Option<String>,
    /// Only events with this verdict
    #[arg(long, value_parser = ["allow", "ask", "deny"])]
    verdict: Option<String>,
    /// Only from this time on, as in 2d or 2027-01-31
    #[arg(long, value_name = "WHEN", value_parser = when::moment)]
    since: Option<Timestamp>,
    /// Only up to this time
    #[arg(long, value_name = "WHEN", value_parser = when::moment)]
    until: Option<Timestamp>,
    /// How many events to print
    #[arg(long, short = 'n', value_name = "COUNT", default_value_t = 50)]
    limit: usize,
    /// Make the index again from the logs first
    #[arg(long)]
    rebuild: bool,
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let store = Store::new(&Dirs::from_env()?.state);
        let session = self.session.as_deref().map(|text| store.find(text)).transpose()?;
        let has_filter = !self.kind.is_empty() || self.witness.is_some() || self.verdict.is_some();
        let query = Query {
            text: self.text.iter().chain(&self.more).cloned().collect::<Vec<_>>().join(" "),
            session: session.map(|session| session.id().clone()),
            agent: self.agent,
            project: self.project,
            kinds: self.kind,
            witness: self.witness,
            verdict: self.verdict,
            since: self.since,
            until: self.until,
            limit: self.limit,
        };
        if self.rebuild {
            store.drop_index()?;
        }
        let found = store.search(&query, |events| {
            if events >= WORTH_MENTIONING && io::stderr().is_terminal() {
                eprintln!("belljar: indexing {events} new events");
            }
        })?;
        for session in &found.damaged {
            eprintln!(
                "belljar: part of {session} could not be searched; run `belljar verify {session}`"
            );
        }
        if self.text.is_none() && !has_filter {
            eprintln!("belljar: the index is rebuilt");
            return Ok(ExitCode::SUCCESS);
        }
        if self.text.is_some() && !query.has_words() {
            eprintln!("belljar: no event matches, since only letters and digits are searched");
            return Ok(ExitCode::SUCCESS);
        }

        let mut out = BufWriter::new(io::stdout().lock());
        if self.json {
            found.hits.iter().try_for_each(|hit| text::json_line(&mut out, hit))?;
        } else {
            found
                .hits
                .chunk_by(|a, b| a.session == b.session)
                .try_for_each(|hits| print(&mut out, hits))?;
        }
        out.flush()?;
        if found.more {
            eprintln!("belljar: more events match; narrow the search, or raise --limit");
        } else if found.hits.is_empty() {
            eprintln!("belljar: no event matches");
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The hits in one session.
fn print(out: &mut impl Write, hits: &[Hit]) -> io::Result<()> {
    let Hit { session, agent, project, .. } = &hits[0];
    let about: Vec<_> =
        [agent, project].into_iter().flatten().map(|it| text::one_line(it, 80)).collect();
    writeln!(out, "{session}  {}", about.join(" in "))?;
    for Hit { seq, time, kind, text, context, .. } in hits {
        let time = text::local(*time, "%b %e %H:%M");
        writeln!(
            out,
            "{seq:>6}  {time}  {:<13}  {}",
            text::inert(kind),
            text::one_line(text, 160)
        )?;
        if let Some(context) = context {
            writeln!(out, "{:37}… {}", "", text::one_line(context, 160))?;
        }
    }
    Ok(())
}
