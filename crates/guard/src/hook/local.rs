//! A hook outside any jar, which reads the configuration and writes the record itself.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use belljar_agents::Hook;
use belljar_event::{Body, Timestamp};
use belljar_policy::config::{Config, Flags, PROJECT_FILE};
use belljar_record::{Error, Session, Store};
use belljar_sys::Dirs;
use belljar_sys::dirs::real_path;
use belljar_sys::files::{self, FileError};
use belljar_sys::last_words::Note;
use belljar_workspace::Project;

use super::Desk;
use crate::config::{self, LoadError, OwnLayers};
use crate::judge::Occasion;
use crate::packages::{Account, lockfiles_in};
use crate::transcript::Reading;
use crate::{Briefing, Caller, Receipt, Recorder, Report, fired, gaps, inventory, once};

/// Holds the path of the session's project.
const PIN: &str = "project";

pub struct Local<'a> {
    dirs: &'a Dirs,
    own: Result<(OwnLayers<'a>, Config), LoadError>,
    visit: Option<Visit>,
}

struct Visit {
    caller: Caller,
    session: Result<Session, Error>,
    project: PathBuf,
}

impl<'a> Local<'a> {
    pub fn new(dirs: &'a Dirs) -> Self {
        let own = OwnLayers::read(dirs).and_then(|own| Ok((own.alone()?, own)));
        Self { dirs, own: own.map(|(config, own)| (own, config)), visit: None }
    }

    pub fn briefing(&self, project: PathBuf) -> Briefing {
        let (config, fault) = match &self.own {
            Ok((own, alone)) => match own.with_project(&project, &Flags::default()) {
                Ok(config) => (config, None),
                Err(error) => (alone.clone(), Some(error.to_string())),
            },
            Err(error) => (Config::default(), Some(error.to_string())),
        };
        let user_file = self.dirs.display(&config::user_file(self.dirs));
        Briefing { project, user_file, config, fault: belljar_intel::recalled(self.dirs).or(fault) }
    }

    /// A session keeps the project that it began in, so that `cd` neither sheds the project's
    /// rules nor makes any directory a project. Only moving to another one changes it.
    fn project(&self, session: Option<&Session>, cwd: &Path) -> PathBuf {
        let around = || Project::root_around(cwd, self.dirs);
        let Some(session) = session else { return around() };
        let pin = session.dir().join(PIN);
        let Ok(first) = fs::read(&pin).map(|path| PathBuf::from(OsString::from_vec(path))) else {
            let first = around();
            // If these fail so does the record, which reports it.
            let _ = Account::open(self.dirs, &first)
                .and_then(|it| it.begin(session, lockfiles_in(&first)));
            let _ = files::replace(&pin, first.as_os_str().as_bytes());
            return first;
        };
        let holds_home = |root: &Path| self.dirs.home.starts_with(root);
        let is_project = |root: &Path| {
            !holds_home(root) && [".git", PROJECT_FILE].iter().any(|name| root.join(name).exists())
        };
        if cwd == first || is_project(&first) && real_path(cwd).starts_with(&first) {
            return first;
        }
        let Some(other) = Some(around()).filter(|root| *root != first && is_project(root)) else {
            return first;
        };
        let _ = Account::open(self.dirs, &other).and_then(|it| it.join(session));
        other
    }
}

impl Desk for Local<'_> {
    fn fails_open(&self) -> bool {
        self.own.as_ref().is_ok_and(|(_, config)| config.guard.fail_open)
    }

    fn brief(&mut self, hook: &Hook, cwd: &Path) -> Briefing {
        let caller = Caller::of(hook, cwd);
        let session = caller.session(self.dirs, &Store::new(&self.dirs.state));
        let project = self.project(session.as_ref().ok(), cwd);
        self.visit = Some(Visit { caller, session, project: project.clone() });
        self.briefing(project)
    }

    fn note(&self, reason: &str) -> Option<Note> {
        self.visit.as_ref().map(|visit| gaps::note(self.dirs, &visit.caller, reason))
    }

    fn submit(&mut self, report: Report, hook: &Hook, config: &Config) -> Result<Receipt, String> {
        let dirs = self.dirs;
        let Visit { caller, session, project } =
            self.visit.as_ref().ok_or("the hook was not briefed")?;
        let occasion = report.occasion();
        let mut outcomes = vec![fired::note(dirs, hook.agent.name).map_err(Error::from)];
        let receipt = match session {
            Ok(session) => {
                gaps::record_waiting(dirs, session.store());
                if occasion.reads_transcript() {
                    outcomes.push(record_transcript(dirs, session, hook));
                }
                if occasion != Occasion::Other {
                    outcomes.push(inventory::record(dirs, session, project, hook.agent));
                    outcomes.push(account(dirs, session, project, occasion).map_err(Error::from));
                }
                let receipt = Recorder { dirs, config, session, jarred: false }.submit(report);
                outcomes.push(match occasion {
                    Occasion::SessionStart => once::remove_expired(dirs).map_err(Error::from),
                    Occasion::TurnEnd => session.checkpoint(),
                    Occasion::SessionEnd => end(session),
                    Occasion::Prompt | Occasion::Other => Ok(()),
                });
                receipt
            }
            Err(error) => Receipt { unrecorded: Some(error.to_string()), ..Receipt::default() },
        };
        if let Some(cause) = &receipt.unrecorded {
            gaps::note(dirs, caller, &format!("an event could not be recorded: {cause}")).leave();
            return Ok(receipt);
        }
        let warning = outcomes.into_iter().find_map(Result::err).map(|error| error.to_string());
        // Never for a call, nor on the default settings that stand in for broken ones.
        let may_refresh =
            matches!(occasion, Occasion::SessionStart | Occasion::Prompt) && self.own.is_ok();
        let warning = warning
            .or_else(|| may_refresh.then(|| belljar_intel::refresh_if_due(dirs, &config.intel))?);
        Ok(Receipt { warning, ..receipt })
    }
}

fn account(
    dirs: &Dirs,
    session: &Session,
    project: &Path,
    occasion: Occasion,
) -> Result<(), FileError> {
    let (account, files) = (Account::open(dirs, project)?, lockfiles_in(project));
    match occasion {
        Occasion::SessionStart | Occasion::Prompt => account.begin(session, files),
        Occasion::SessionEnd => account.end(session, files),
        Occasion::TurnEnd | Occasion::Other => account.pause(session, files),
    }
}

/// Each side file takes a disk block, and a session that resumes makes these two anew.
fn end(session: &Session) -> Result<(), Error> {
    for path in [PIN, inventory::MEMO].map(|name| session.dir().join(name)) {
        files::remove(&path)?;
    }
    session.seal()
}

/// The whole transcript belongs to this session, even if the hooks joined it late. Only the calls
/// from before then are left out, since they would look like calls that slipped past the hook.
fn record_transcript(dirs: &Dirs, session: &Session, hook: &Hook) -> Result<(), Error> {
    let joined = session.events()?.next().transpose()?.map(|first| first.event.time);
    let mut reading =
        Reading::take(dirs, hook, Timestamp::UNIX_EPOCH, session.dir().join("transcript"))?;
    reading
        .events
        .retain(|row| !matches!(row.body, Body::TranscriptCall(_)) || Some(row.time) >= joined);
    if !reading.events.is_empty() {
        session.append(&reading.events)?;
    }
    Ok(reading.finish()?)
}
