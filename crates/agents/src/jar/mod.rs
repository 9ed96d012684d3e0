//! An agent's stay in a jar: a filtered copy of its state goes in, and only this project's
//! transcripts and a refreshed login come back.
//!
//! The jar's home belongs to the project, so it outlives a session and several may share it.
//! Nothing in it is trusted. What was put there is noted in a ledger that no jar can reach.

mod copies;
pub(crate) mod database;
mod differences;
mod documents;
pub(crate) mod history;
mod keys;
mod ledger;
mod lending;
mod needs;
mod privacy;
pub(crate) mod sides;

use std::fs::File;
use std::path::{Path, PathBuf};

use belljar_catalog::agents::AGENTS;
use belljar_sys::files::{AtPath, create_private_dir};
use belljar_sys::lock::Lock;

pub use keys::Key;
pub use lending::Lend;
pub use needs::{Needs, mcp_servers};

use crate::adapters::{self, Adapter};
use crate::keychain::{self, Keychain};
use crate::settings::Result;
use crate::{Agent, Home};
use ledger::Ledger;
use lending::Lending;
use sides::{Files, Host, Side};

/// All absolute and free of links.
#[derive(Clone, Debug)]
pub struct Places {
    pub project: PathBuf,
    pub cwd: PathBuf,
    pub jar_home: PathBuf,
    /// A directory of the project's that is outside every jar.
    pub ledgers: PathBuf,
    /// belljar itself, as the jar sees it.
    pub binary: PathBuf,
}

/// While one exists, the agent's login stays in the jar's home.
pub struct Stay {
    agent: &'static Agent,
    host: Host,
    jar: Side,
    places: Places,
    directory: PathBuf,
    /// Locked, shared, by each session of this agent in this project.
    presence: File,
    lending: Lending,
}

#[derive(Debug, Default)]
pub struct Report {
    /// Settings that could run code and were changed in the jar. The changes are undone there.
    pub changed: Vec<Changed>,
    /// The transcripts that returned, where they now are on the host.
    pub transcripts: Vec<PathBuf>,
    /// What could not be carried across, for the user to read.
    pub notes: Vec<String>,
}

/// A change as it would be made to the user's own file.
#[derive(Debug)]
pub struct Changed {
    pub path: PathBuf,
    pub before: Option<Vec<u8>>,
    pub after: Vec<u8>,
    pub executable: bool,
}

/// The program of the agent that this project is worked on with, going by its markers and then by
/// the user's logins.
pub fn choose(
    home: &Home,
    project: &Path,
    is_installed: impl Fn(&str) -> bool,
) -> Option<&'static str> {
    let evidence = |agent: &Agent| {
        let is_shared = |marker| AGENTS.iter().filter(|it| it.markers.contains(marker)).count() > 1;
        let present: Vec<_> = agent.markers.iter().filter(|it| project.join(it).exists()).collect();
        let has_login = agent.logins.iter().any(|login| home.locate(agent, login).exists())
            || Keychain::usual(agent, home).is_some_and(|it| matches!(it.read(), Ok(Some(_))));
        let has_key = agent.key_variables.iter().any(|name| home.variable(name).is_some());
        let has_own_marker = present.iter().any(|marker| !is_shared(marker));
        let is_marked_and_usable = !present.is_empty() && (has_login || has_key);
        (
            has_own_marker,
            is_marked_and_usable,
            has_login,
            has_key,
            !present.is_empty(),
            home.has_used(agent),
        )
    };
    let installed = AGENTS.into_iter().filter(|agent| is_installed(agent.programs[0]));
    // Of equals, `max_by_key` takes the last.
    installed.rev().max_by_key(|agent| evidence(agent)).map(|agent| agent.programs[0])
}

/// The agents that have settings in a jar's home which could run code.
pub fn with_settings_in(jar_home: &Path) -> impl Iterator<Item = &'static Agent> {
    let is_there = |path: &str| jar_home.join(path).symlink_metadata().is_ok();
    AGENTS.into_iter().filter(move |agent| {
        agent.state.iter().any(|state| is_there(state.path))
            && agent.home_settings.iter().any(|path| is_there(path))
    })
}

impl Stay {
    /// `jar_writable` says whether any jar could ever have written a place on the host.
    pub fn new(
        agent: &'static Agent,
        home: Home,
        places: Places,
        jar_writable: impl Fn(&Path) -> bool + Send + Sync + 'static,
        lend: Lend,
    ) -> Result<Self> {
        let directory = places.ledgers.join(agent.name);
        create_private_dir(&directory)?;
        create_private_dir(&places.jar_home)?;
        let presence = directory.join("presence");
        Ok(Self {
            agent,
            host: Host::new(agent, home, Box::new(jar_writable))?,
            jar: Side::open(&places.jar_home)?,
            presence: File::create(&presence).at("create", &presence)?,
            lending: Lending::new(lend),
            places,
            directory,
        })
    }

    /// Reaches the Keychain through another program than macOS's `security`.
    pub fn with_keychain(mut self, program: &Path) -> Self {
        self.host.keychain = Keychain::of(self.agent, &self.host.home, program);
        self
    }

    /// Brings the jar's home up to date, with belljar's hooks in it. What a session that was
    /// killed left there is dealt with first.
    pub fn seed(&self) -> Result<Report> {
        self.with_ledger(|ledger, report| {
            let is_alone = self.is_alone()?;
            self.presence.lock_shared().at("lock", &self.directory)?;
            ledger.directories.insert(self.places.cwd.clone());
            documents::settle(self, ledger, |_| true, report);
            let given = documents::given(self, report)?;
            copies::settle(self, ledger, &given, report)?;
            copies::place(self, ledger, &given, report)?;
            documents::place(self, ledger, given)?;
            history::bring_back(self, ledger, report);
            history::seed(self, ledger, report);
            if is_alone {
                database::bring_back(self, report);
                database::seed(self, report);
            }
            Ok(())
        })
    }

    /// Call once the jar is gone, however it ended. A second call changes nothing. The last
    /// session to leave takes the login and the settings, which may hold keys, out of the jar's home.
    pub fn bring_back(&self) -> Result<Report> {
        self.with_ledger(|ledger, report| {
            let is_alone = self.is_alone()?;
            self.presence.unlock().at("unlock", &self.directory)?;
            history::bring_back(self, ledger, report);
            documents::settle(self, ledger, |_| true, report);
            copies::settle(self, ledger, &documents::Given::new(), report)?;
            if is_alone {
                database::bring_back(self, report);
                documents::withdraw(self, ledger)?;
                return self.forget_issued();
            }
            let given = documents::given(self, report)?;
            copies::place(self, ledger, &given, report)?;
            documents::place(self, ledger, given)
        })
    }

    /// After any other command: reports and removes what it planted in the agent's settings.
    /// If the agent is running, its own session will.
    pub fn sweep(&self) -> Result<Report> {
        self.with_ledger(|ledger, report| {
            if !self.is_alone()? {
                return Ok(());
            }
            self.presence.unlock().at("unlock", &self.directory)?;
            documents::settle(self, ledger, |_| true, report);
            let is_planted =
                |path: &&String| report.changed.iter().any(|it| it.path == self.host.locate(path));
            ledger
                .documents
                .keys()
                .filter(is_planted)
                .try_for_each(|path| self.jar.remove(path))?;
            copies::settle(self, ledger, &documents::Given::new(), report)
        })
    }

    /// A value that changes whenever the login does, on either side.
    pub fn login_stamps(&self) -> impl PartialEq + use<> {
        let stamps =
            |path: &&str| [self.host.entry(path), self.jar.entry(path)].map(|it| Some(it?.stamp));
        let database = self.host.keychain.as_ref().map(|_| &keychain::DATABASE);
        self.agent.logins.iter().chain(database).map(stamps).collect::<Vec<_>>()
    }

    /// While the session runs, passes a refreshed login from either side to the other.
    pub fn share_login(&self) -> Result<Report> {
        self.with_ledger(|ledger, report| {
            documents::settle(self, ledger, |path| self.agent.logins.contains(&path), report);
            let fresh =
                |path: &&str| Ok(((*path).to_owned(), (documents::filtered(self, path)?, false)));
            documents::place(
                self,
                ledger,
                self.agent.logins.iter().map(fresh).collect::<Result<_>>()?,
            )
        })
    }

    fn adapter(&self) -> &'static dyn Adapter {
        adapters::of(self.agent)
    }

    /// Gives up the shared lock if the answer is no.
    fn is_alone(&self) -> Result<bool> {
        match self.presence.try_lock() {
            Ok(()) => Ok(true),
            Err(std::fs::TryLockError::WouldBlock) => Ok(false),
            Err(error) => Ok(Err(error).at("lock", &self.directory)?),
        }
    }

    /// One session at a time works on the jar's home.
    fn with_ledger(
        &self,
        work: impl FnOnce(&mut Ledger, &mut Report) -> Result<()>,
    ) -> Result<Report> {
        let _turn = Lock::on(&self.directory)?;
        let (mut ledger, mut report) = (Ledger::load(&self.directory)?, Report::default());
        let worked = work(&mut ledger, &mut report);
        ledger.save(&self.directory)?;
        worked.map(|()| report)
    }
}

impl Report {
    /// One file's trouble must not keep the others from crossing.
    fn unless_failed<T>(&mut self, result: std::result::Result<T, impl ToString>) -> Option<T> {
        const MOST_NOTES: usize = 10;
        let note = |error: _| {
            if self.notes.len() < MOST_NOTES {
                self.notes.push(ToString::to_string(&error));
            }
        };
        result.map_err(note).ok()
    }
}
