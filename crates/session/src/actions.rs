//! What the user can do to a session, from the command line and the web pages alike. Each action
//! is recorded, and returns sentences that say what was done.

use std::path::Path;

use belljar_event::{Body, Event, SessionStart, UserAction, Witness};
use belljar_guard::config::{self, Flags};
use belljar_guard::grant::{Grant, GrantError};
use belljar_record::{Session, State, Store};
use belljar_sys::{Dirs, ui_port};
use belljar_workspace::{HeldChange, Project};

use crate::control::{self, Command, ControlError};

type Result<T> = std::result::Result<T, ActionError>;

#[derive(Debug, thiserror::Error)]
pub enum ActionError {
    #[error(transparent)]
    Control(#[from] ControlError),
    #[error(transparent)]
    Config(#[from] config::LoadError),
    #[error(transparent)]
    Grant(#[from] GrantError),
    #[error(transparent)]
    Record(#[from] belljar_record::Error),
    #[error(transparent)]
    Project(#[from] belljar_workspace::Error),
    #[error(transparent)]
    UiPort(#[from] ui_port::Reserved),
    #[error(
        "{0} is denied by the configuration, which no grant outranks; `belljar rules` shows where"
    )]
    Forbidden(String),
    #[error("there is no grant of {grant} {scope}")]
    NotGranted { grant: String, scope: String },
}

/// A grant that is written into the configuration.
pub struct Lasting<'a> {
    pub dirs: &'a Dirs,
    pub project: &'a Path,
    /// For all projects.
    pub everywhere: bool,
    pub remove: bool,
    /// Where to record it. By default in the latest session that it concerns.
    pub session: Option<&'a Session>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Decision {
    /// With `force`, even over a later edit.
    Accept {
        force: bool,
    },
    Drop,
}

pub fn allow(session: &Session, grant: &Grant) -> Result<String> {
    control::send(session, &grant.into())?;
    Ok(format!("Allowed {grant} in session {}.", session.id()))
}

pub fn release(session: &Session) -> Result<String> {
    control::send(session, &Command::Release)?;
    Ok(format!(
        "Session {} can reach its allowed hosts again, and so can whatever opened the decoy.",
        session.id()
    ))
}

pub fn decide(
    decision: Decision,
    change: &HeldChange,
    project: &Project,
    store: &Store,
) -> Result<String> {
    let (id, path) = (change.summary.id.clone(), change.summary.path.clone());
    let (did, done) = match decision {
        Decision::Accept { force } => project
            .accept_held(change.id, force)
            .map(|()| (UserAction::AcceptHeld { id, path }, "Accepted")),
        Decision::Drop => {
            project.drop_held(change.id).map(|()| (UserAction::DropHeld { id, path }, "Dropped"))
        }
    }?;
    // A session that has been erased has no record to add to.
    if let Some(session) = store.find(&change.session).ok().filter(|it| it.dir().exists()) {
        session.append(&[Event::now(Witness::User, Body::UserAction(did))])?;
    }
    Ok(format!("{done} {}: {}", change.id, change.summary.path))
}

impl Lasting<'_> {
    /// Running jars that it concerns get it at once. `say` hears of each part as it is done.
    pub fn apply(&self, grant: &Grant, say: &mut dyn FnMut(String)) -> Result<()> {
        let &Self { dirs, project, everywhere, remove, session } = self;
        say(self.write(grant)?);
        let is_concerned =
            |start: &SessionStart| everywhere || Path::new(&start.project) == project;
        let store = Store::new(&dirs.state);
        for (session, start) in running_jars(&store)?.filter(|it| is_concerned(&it.1)) {
            // A profile such as `offline` drops lasting grants, and so does not get this one.
            let flags = Flags { profile: start.profile, ..Flags::default() };
            let applies =
                || config::load(dirs, start.project.as_ref(), &flags).map(|it| grant.is_in(&it));
            if !remove && applies()? {
                say(allow(&session, grant)?);
            }
        }
        let mut concerned = jars(&store, |_| true)?.filter(|it| is_concerned(&it.1));
        if let Some(session) = session.cloned().or_else(|| Some(concerned.next()?.0)) {
            let action =
                UserAction::LastingGrant { host: grant.to_string(), everywhere, removed: remove };
            session.append(&[Event::now(Witness::User, Body::UserAction(action))])?;
        }
        Ok(())
    }

    fn write(&self, grant: &Grant) -> Result<String> {
        let &Self { dirs, project, .. } = self;
        let (file, scope) = if self.everywhere {
            let file = config::user_file(dirs);
            let scope = format!("everywhere ({})", dirs.display(&file));
            (file, scope)
        } else {
            (config::grants_file(dirs, project), format!("in {}", dirs.display(project)))
        };
        let policy = config::load(dirs, project, &Flags::default())?.network;
        if self.remove {
            return match grant.remove_from(&file)? {
                true => Ok(format!("From the next run on, {grant} is no longer allowed {scope}.")),
                false => Err(ActionError::NotGranted { grant: grant.to_string(), scope }),
            };
        }
        if let Grant::HostPort(port) = grant {
            ui_port::check(*port)?;
        }
        if grant.is_forbidden(&policy) {
            return Err(ActionError::Forbidden(grant.to_string()));
        }
        grant.add_to(&file)?;
        Ok(format!("Allowed {grant} {scope}."))
    }
}

/// Newest first.
pub fn running_jars(store: &Store) -> Result<impl Iterator<Item = (Session, SessionStart)>> {
    jars(store, |state| state == State::Running)
}

/// Newest first. Only the logs of sessions in a wanted state are opened.
fn jars(
    store: &Store,
    is_wanted: fn(State) -> bool,
) -> Result<impl Iterator<Item = (Session, SessionStart)>> {
    let standings = store.standings()?.into_iter().filter(move |it| is_wanted(it.state));
    Ok(standings.filter_map(|standing| {
        let summary = store.summary(standing).ok()??;
        Some((store.session(summary.id), summary.start.filter(|start| start.jarred)?))
    }))
}
