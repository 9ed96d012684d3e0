//! A hook outside any jar, which reads the configuration and writes the record itself.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use belljar_agents::Hook;
use belljar_event::SessionStart;
use belljar_policy::config::{Config, Flags};
use belljar_record::{Error, Session, Store};
use belljar_sys::Dirs;
use belljar_sys::dirs::real_path;
use belljar_sys::last_words::Note;
use belljar_workspace::Project;
use serde::{Deserialize, Serialize};

use super::{Briefing, Desk};
use crate::config::{self, LoadError, OwnLayers};
use crate::judge::Occasion;
use crate::{Receipt, Recorder, Report, fired, gaps, once};

pub struct Local<'a> {
    dirs: &'a Dirs,
    own: Result<(OwnLayers<'a>, Config), LoadError>,
    visit: Option<(Caller, Result<Session, Error>)>,
}

/// Whose session an event belongs to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Caller {
    pub agent: String,
    /// The agent's own id for the session.
    pub session: String,
    pub cwd: String,
}

impl Caller {
    pub fn of(hook: &Hook, cwd: &Path) -> Self {
        let cwd = cwd.to_string_lossy().into_owned();
        let session = hook.session.clone().unwrap_or_else(|| cwd.clone());
        Self { agent: hook.agent.name.to_owned(), session, cwd }
    }

    pub fn session(&self, dirs: &Dirs, store: &Store) -> Result<Session, Error> {
        let start = || self.start(&Project::root_around(self.cwd.as_ref(), dirs), &dirs.home);
        store.hooked(&self.agent, &self.session, start)
    }

    pub fn start(&self, project: &Path, home: &Path) -> SessionStart {
        SessionStart {
            belljar: env!("CARGO_PKG_VERSION").to_owned(),
            project: project.to_string_lossy().into_owned(),
            cwd: self.cwd.clone(),
            home: home.to_string_lossy().into_owned(),
            agent: Some(self.agent.clone()),
            ..SessionStart::default()
        }
    }
}

impl<'a> Local<'a> {
    pub fn new(dirs: &'a Dirs) -> Self {
        let own = OwnLayers::read(dirs).and_then(|own| Ok((own.alone()?, own)));
        Self { dirs, own: own.map(|(config, own)| (own, config)), visit: None }
    }

    /// A session keeps the project that it began in, so that `cd` neither sheds the project's
    /// rules nor makes any directory a project. Only moving to another repository changes it.
    fn project(&self, session: Option<&Session>, cwd: &Path) -> PathBuf {
        let around = || Project::root_around(cwd, self.dirs);
        let Some(pin) = session.map(|session| session.dir().join("project")) else {
            return around();
        };
        let Ok(first) = fs::read(&pin).map(|path| PathBuf::from(OsString::from_vec(path))) else {
            let first = around();
            // If this fails so does the record, which reports it.
            let _ = belljar_sys::files::replace(&pin, first.as_os_str().as_bytes());
            return first;
        };
        let holds_home = |root: &Path| self.dirs.home.starts_with(root);
        if !holds_home(&first) && (cwd == first || real_path(cwd).starts_with(&first)) {
            return first;
        }
        Some(around())
            .filter(|root| !holds_home(root) && root.join(".git").exists())
            .unwrap_or(first)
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
        self.visit = Some((caller, session));
        let (config, fault) = match &self.own {
            Ok((own, alone)) => match own.with_project(&project, &Flags::default()) {
                Ok(config) => (config, None),
                Err(error) => (alone.clone(), Some(error.to_string())),
            },
            Err(error) => (Config::default(), Some(error.to_string())),
        };
        Briefing {
            project,
            user_file: self.dirs.display(&config::user_file(self.dirs)),
            config,
            fault,
        }
    }

    fn note(&self, reason: &str) -> Option<Note> {
        self.visit.as_ref().map(|(caller, _)| gaps::note(self.dirs, caller, reason))
    }

    fn submit(&mut self, report: Report, hook: &Hook, config: &Config) -> Result<Receipt, String> {
        let dirs = self.dirs;
        let (caller, session) = self.visit.as_ref().ok_or("the hook was not briefed")?;
        let occasion = report.occasion();
        let receipt = match session {
            Ok(session) => {
                gaps::record_waiting(dirs, session.store());
                Recorder { dirs, config, session, jarred: false }.submit(report)
            }
            Err(error) => Receipt { unrecorded: Some(error.to_string()), ..Receipt::default() },
        };
        let stamped = fired::note(dirs, hook.agent.name).map_err(Error::from);
        if let Some(cause) = &receipt.unrecorded {
            gaps::note(dirs, caller, &format!("an event could not be recorded: {cause}")).leave();
            return Ok(receipt);
        }
        let tidied = session.iter().try_for_each(|session| match occasion {
            Occasion::SessionStart => Ok(once::remove_expired(dirs)?),
            Occasion::TurnEnd => session.checkpoint(),
            Occasion::SessionEnd => session.seal(),
            Occasion::Other => Ok(()),
        });
        let warning = stamped.and(tidied).err().map(|error| error.to_string());
        Ok(Receipt { warning, ..receipt })
    }
}
