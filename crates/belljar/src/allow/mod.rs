//! `belljar allow` and `belljar release`: the user's ways to let something through.

mod once;
pub mod release;

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{bail, ensure};
use belljar_event::{Body, Event, SessionStart, UserAction, Witness};
use belljar_guard::config::{self, Flags};
use belljar_guard::grant::Grant;
use belljar_record::{Session, State, Store};
use belljar_session::control::{self, Command};

use crate::here::Here;
use crate::text::inert;

/// Let a jar reach a host or a host port, or let a refused call through once
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("scope").args(["session", "project", "everywhere"]))]
#[command(group = clap::ArgGroup::new("lasting").args(["project", "everywhere"]))]
pub struct Args {
    /// HOST[:PORT], *.DOMAIN, or a PORT on your machine's loopback
    #[arg(value_name = "HOST", required_unless_present_any = ["once", "host_port"])]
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
        if self.project || self.everywhere {
            self.grants.iter().try_for_each(|grant| self.keep(grant, &here, &store))?;
        } else {
            let otherwise = "; to allow it from now on, add --project or --everywhere";
            let session = one_running(&store, &here, self.session.as_deref(), otherwise)?;
            for grant in &self.grants {
                send(&session, grant)?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    fn keep(&self, grant: &Grant, here: &Here, store: &Store) -> anyhow::Result<()> {
        let Here { dirs, project, .. } = here;
        let (file, scope) = match self.project {
            true => (config::grants_file(dirs, project), format!("in {}", dirs.display(project))),
            false => (config::user_file(dirs), format!("everywhere ({})", here.user_file())),
        };
        let (scope, mut out) = (inert(&scope), io::stdout());
        let policy = config::load(dirs, project, &Flags::default())?.network;
        let is_concerned =
            |start: &SessionStart| self.everywhere || Path::new(&start.project) == project;
        if self.remove {
            ensure!(grant.remove_from(&file)?, "there is no grant of {grant} {scope}");
            writeln!(out, "From the next run on, {grant} is no longer allowed {scope}.")?;
        } else {
            ensure!(
                !grant.is_forbidden(&policy),
                "{grant} is denied by the configuration, which no grant outranks; `belljar rules` shows where"
            );
            grant.add_to(&file)?;
            writeln!(out, "Allowed {grant} {scope}.")?;
        }

        let jarred = jarred(store)?.filter(|(_, start, _)| is_concerned(start));
        let mut latest = None;
        for (session, start, is_running) in jarred {
            // A profile such as `offline` drops lasting grants, and so does not get this one.
            let flags = Flags { profile: start.profile, ..Flags::default() };
            let applies = || {
                config::load(dirs, start.project.as_ref(), &flags)
                    .map(|it| grant.is_in(&it.network))
            };
            if is_running && !self.remove && applies()? {
                send(&session, grant)?;
            }
            latest.get_or_insert(session);
        }
        if let Some(session) = latest {
            let (host, everywhere, removed) = (grant.to_string(), self.everywhere, self.remove);
            let action = UserAction::LastingGrant { host, everywhere, removed };
            session.append(&[Event::now(Witness::User, Body::UserAction(action))])?;
        }
        Ok(())
    }
}

fn send(session: &Session, grant: &Grant) -> anyhow::Result<()> {
    let command = match grant {
        Grant::Host(pattern) => Command::AllowHost(pattern.to_string()),
        Grant::HostPort(port) => Command::AllowHostPort(*port),
    };
    control::send(session, &command)?;
    Ok(writeln!(io::stdout(), "Allowed {grant} in session {}.", session.id())?)
}

/// The jars' sessions, newest first, each with whether it is running.
fn jarred(store: &Store) -> anyhow::Result<impl Iterator<Item = (Session, SessionStart, bool)>> {
    Ok(store.summaries()?.flatten().filter_map(|summary| {
        let start = summary.start.filter(|start| start.jarred)?;
        Some((store.find(summary.id.as_str()).ok()?, start, summary.state == State::Running))
    }))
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
    let mut running: Vec<_> = jarred(store)?.filter(|(.., is_running)| *is_running).collect();
    let is_here = |start: &SessionStart| Path::new(&start.project) == here.project;
    if running.iter().any(|(_, start, _)| is_here(start)) {
        running.retain(|(_, start, _)| is_here(start));
    }
    match &running[..] {
        [] => bail!("no jar is running{otherwise}"),
        [(session, ..)] => Ok(session.clone()),
        several => {
            let line = |(session, start, _): &(Session, SessionStart, bool)| {
                format!("\n  {}  {}", session.id(), here.dirs.display(start.project.as_ref()))
            };
            bail!(
                "several jars are running; choose one with --session:{}",
                String::from_iter(several.iter().map(line))
            )
        }
    }
}
