//! The agent's state: into the jar's home before the command starts, and back once the jar is gone.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::time::Duration;
use std::{env, fs};

use belljar_agents::jar::{self, Changed, Lend, Places, Report, Stay};
use belljar_agents::{Agent, Home, transcript};
use belljar_catalog::agents;
use belljar_event::{Body, Event, Witness};
use belljar_guard::unreadable_transcript;
use belljar_record::Session;
use belljar_sys::{Dirs, poll};
use belljar_workspace::{JarWritable, Project, Proposed};

use crate::Result;
use crate::broker::Lender;
use crate::error::During;
use crate::layout::home_of;
use crate::supervisor::Supervisor;
use crate::sync::Bell;

/// A refreshed token can void the one that the other side holds, so it cannot wait for the end.
const LOGIN_CHECK: Duration = Duration::from_secs(2);

pub(crate) fn open(
    agent: &'static Agent,
    dirs: &Dirs,
    project: &Project,
    cwd: &Path,
    lend: Lend,
    in_image: bool,
) -> Result<Stay> {
    let places = Places {
        project: project.root().to_owned(),
        cwd: cwd.to_owned(),
        jar_home: home_of(project),
        ledgers: project.state_dir().join("agents"),
        binary: match in_image {
            true => belljar_container::BINARY.into(),
            false => env::current_exe().and_then(fs::canonicalize).during("find belljar itself")?,
        },
    };
    let writable = JarWritable::load(dirs)?;
    Ok(Stay::new(agent, Home::from_env(dirs), places, move |path| writable.contains(path), lend)?)
}

/// For once the jar is gone.
fn reopen(agent: &'static Agent, dirs: &Dirs, project: &Project, cwd: &Path) -> Result<Stay> {
    open(
        agent,
        dirs,
        project,
        cwd,
        Lender::new(dirs, project)?.for_agent(std::iter::empty()),
        false,
    )
}

/// Returns what the user should be told.
pub(crate) fn begin(stay: &Stay, project: &Project, session: &Session) -> Result<Vec<String>> {
    hold(stay.seed()?, project, session)
}

pub(crate) fn share_login(
    stay: &Stay,
    logins: &[&str],
    stop: &Bell,
    supervisor: &Supervisor,
) -> io::Result<()> {
    let mut seen = stay.login_stamps();
    while poll::readable([stop.as_fd()], Some(LOGIN_CHECK))? == [false] {
        if supervisor.jar.is_contained() {
            continue;
        }
        supervisor.jar.exchange(logins);
        let now = stay.login_stamps();
        if now != seen {
            // What fails now is tried again, and reported, at the end.
            stay.share_login().ok();
            supervisor.jar.exchange(logins);
            seen = now;
        }
    }
    Ok(())
}

/// Call once the jar is gone. Returns what the user should be told.
pub(crate) fn end(
    dirs: &Dirs,
    project: &Project,
    session: &Session,
    may_have_agent: bool,
) -> Result<Vec<String>> {
    let mut notes = if may_have_agent { bring_back(dirs, project, session)? } else { Vec::new() };
    for agent in jar::with_settings_in(&home_of(project)) {
        notes.extend(hold(
            reopen(agent, dirs, project, project.root())?.sweep()?,
            project,
            session,
        )?);
    }
    Ok(notes)
}

/// Goes by the record alone, since the supervisor may have been killed.
fn bring_back(dirs: &Dirs, project: &Project, session: &Session) -> Result<Vec<String>> {
    let mut events = session.events()?.without_bodies();
    let Some(Event { time, body: Body::SessionStart(start), .. }) =
        events.next().transpose()?.map(|it| it.event)
    else {
        return Ok(Vec::new());
    };
    let Some(agent) = start.agent.as_deref().and_then(agents::find) else { return Ok(Vec::new()) };
    let report = reopen(agent, dirs, project, start.cwd.as_ref())?.bring_back()?;
    // Hooks read the transcript turn by turn. Where none fired, it is the agent's only account.
    if !events.any(|recorded| recorded.is_ok_and(|it| it.event.witness == Witness::Agent)) {
        for path in &report.transcripts {
            let rows = File::open(path).and_then(|file| transcript::read(agent, file, time));
            session.append(&rows.unwrap_or_else(|error| vec![unreadable_transcript(error)]))?;
        }
    }
    hold(report, project, session)
}

fn hold(report: Report, project: &Project, session: &Session) -> Result<Vec<String>> {
    for Changed { path, before, after, executable } in report.changed {
        let proposed = Proposed { path, before, after: Some(after), executable };
        if let Some(held) = project.hold_proposed(session.id().as_str(), proposed)? {
            session.append(&[Event::now(Witness::Kernel, Body::Held(held))])?;
        }
    }
    Ok(report.notes)
}
