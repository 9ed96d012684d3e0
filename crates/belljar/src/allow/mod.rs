//! `belljar allow` and `belljar release`: the user's ways to let something through.

mod once;
pub mod release;

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::bail;
use belljar_event::SessionStart;
use belljar_guard::grant::Grant;
use belljar_record::{Session, Store};
use belljar_session::actions::{self, Lasting, running_jars};

use crate::here::Here;
use crate::text::inert;

const FORMS: &str = "Grants:
  api.example.com, *.example.com, example.com:22   A host, on ports 80 and 443 unless one is given
  5432                                             A port of your machine's loopback
  github.com/me/project, 'POST example.com/v1'     A repository, or some requests
  npm:left-pad@1.3.0                               A version that is too new
  @acme=https://npm.example                        A private scope and its registry";

/// Give a jar more, or let a refused tool call through once
#[derive(clap::Args)]
#[command(after_help = FORMS)]
#[command(group = clap::ArgGroup::new("scope").args(["session", "project", "everywhere"]))]
#[command(group = clap::ArgGroup::new("lasting").args(["project", "everywhere"]))]
pub struct Args {
    /// What to allow, in one of the forms below
    #[arg(value_name = "GRANT", required_unless_present_any = ["once", "host_port"])]
    grants: Vec<Grant>,
    /// A port on your machine's loopback, as for `run`
    #[arg(long, value_name = "PORT", value_parser = clap::value_parser!(u16).range(1..))]
    host_port: Vec<u16>,
    /// For this running session [default: the one running in this project]
    #[arg(long, value_name = "SESSION")]
    session: Option<String>,
    /// For this project, from now on
    #[arg(long)]
    project: bool,
    /// For all projects, from now on
    #[arg(long)]
    everywhere: bool,
    /// Take back a lasting grant, from the next run on
    #[arg(long, requires = "lasting")]
    remove: bool,
    /// Let the call that was refused with this code through, one time
    #[arg(long, value_name = "CODE", conflicts_with_all = ["grants", "host_port", "scope"])]
    once: Option<String>,
}

impl Args {
    pub fn run(mut self) -> anyhow::Result<ExitCode> {
        let here = Here::find()?;
        if let Some(code) = &self.once {
            return once::run(&here, code);
        }
        self.grants.extend(self.host_port.drain(..).map(Grant::HostPort));
        let store = Store::new(&here.dirs.state);
        // A closed output must not stop a grant halfway.
        let mut say = |done: String| drop(writeln!(io::stdout(), "{}", inert(&done)));
        if self.project || self.everywhere {
            let Self { everywhere, remove, .. } = self;
            let (dirs, project) = (&here.dirs, &*here.project);
            let lasting = Lasting { dirs, project, everywhere, remove, session: None };
            self.grants.iter().try_for_each(|grant| lasting.apply(grant, &mut say))?;
        } else {
            let otherwise = "; to allow it from now on, add --project or --everywhere";
            let session = one_running(&store, &here, self.session.as_deref(), otherwise)?;
            for grant in &self.grants {
                say(actions::allow(&session, grant)?);
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The session named, or else the only one running in this project, or else the only one at all.
fn one_running(
    store: &Store,
    here: &Here,
    name: Option<&str>,
    otherwise: &str,
) -> anyhow::Result<Session> {
    if let Some(name) = name {
        return Ok(store.find(name)?);
    }
    let mut running: Vec<_> = running_jars(store)?.collect();
    let is_here = |start: &SessionStart| Path::new(&start.project) == here.project;
    if running.iter().any(|(_, start)| is_here(start)) {
        running.retain(|(_, start)| is_here(start));
    }
    match &running[..] {
        [] => bail!("no jar is running{otherwise}"),
        [(session, ..)] => Ok(session.clone()),
        several => {
            let line = |(session, start): &(Session, SessionStart)| {
                format!("\n  {}  {}", session.id(), here.dirs.display(start.project.as_ref()))
            };
            bail!(
                "several jars are running; choose one with --session:{}",
                String::from_iter(several.iter().map(line))
            )
        }
    }
}
