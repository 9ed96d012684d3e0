//! The directory of all sessions: beginning them and finding them again.

use std::fs::{self, DirBuilder, OpenOptions};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once, OnceLock, RwLock};

use belljar_event::{Body, Event, SessionStart, Timestamp, Witness};
use belljar_secrets::Redactor;
use belljar_sys::files::{self, AtPath, create_private_dir, if_exists};
use belljar_sys::lock::Lock;
use belljar_sys::sync::unpoisoned;
use ed25519_dalek::SigningKey;
use sha2::{Digest, Sha256};

use crate::chain::Hash;
use crate::{Error, PublicKey, Result, Session, SessionId, keys};

pub(crate) const SESSIONS: &str = "sessions";
/// The marks of the sessions that are not sealed.
pub(crate) const OPEN: &str = "open";
/// Links from the hashes of agents' own session ids to sessions.
pub(crate) const NAMES: &str = "names";
pub(crate) const LATEST: &str = "latest";
pub(crate) const KEYS: &str = "keys";
pub(crate) const EXPORTS: &str = "exports";

/// The record in one state directory. Clones share their keys and what they have been taught.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    root: PathBuf,
    signing_key: OnceLock<SigningKey>,
    redactor: OnceLock<RwLock<Redactor>>,
    tidied: Once,
}

impl Store {
    /// Touches nothing: directories and keys are made when something is first recorded.
    pub fn new(state: &Path) -> Self {
        let (signing_key, redactor) = Default::default();
        Self(Arc::new(Shared {
            root: state.to_owned(),
            signing_key,
            redactor,
            tidied: Once::new(),
        }))
    }

    /// Keeps real secret values out of everything that this store records from now on.
    pub fn teach(&self, lesson: impl FnOnce(&mut Redactor)) -> Result<()> {
        let mut redactor = unpoisoned(self.redactor()?.write());
        lesson(&mut redactor);
        Ok(())
    }

    /// Begins a session that this process supervises. It counts as running for as long as the
    /// handle or a clone lives, and as crashed if they go before it is sealed.
    pub fn start(&self, start: SessionStart) -> Result<Session> {
        let witness = if start.is_observed() { Witness::Kernel } else { Witness::Agent };
        self.create(Event::now(witness, Body::SessionStart(start)), true)
    }

    /// The session that only hooks record for an agent's own session id. `start` is called if
    /// there is none yet.
    pub fn hooked(
        &self,
        agent: &str,
        agent_session: &str,
        start: impl FnOnce() -> SessionStart,
    ) -> Result<Session> {
        let names = self.path(NAMES);
        let name = Hash::of(&[agent.as_bytes(), b"\0", agent_session.as_bytes()]);
        let link = names.join(format!("{name:.32}"));
        let find = || Ok::<_, Error>(self.follow(&link)?.filter(|session| session.dir().exists()));
        if let Some(session) = find()? {
            return Ok(session);
        }
        let first = Event::now(Witness::Agent, Body::SessionStart(start()));
        self.0.tidied.call_once(|| self.seal_idle_in_passing());
        create_private_dir(&names)?;
        let _lock = Lock::on(&names)?;
        if let Some(session) = find()? {
            return Ok(session);
        }
        let session = self.create(first, false)?;
        point(&link, session.id())?;
        Ok(session)
    }

    /// The session that an argument names, or the latest if there is none.
    pub fn select(&self, text: Option<&str>) -> Result<Session> {
        text.map_or_else(|| self.latest(), |text| self.find(text))
    }

    /// The session that began, or that its agent took up again, most recently.
    pub fn latest(&self) -> Result<Session> {
        match self.follow(&self.path(LATEST))? {
            Some(session) => Ok(session),
            None => self.sessions()?.into_iter().next().ok_or(Error::NoSessions),
        }
    }

    /// The one session whose id begins or ends with `text`. Its log may be gone.
    pub fn find(&self, text: &str) -> Result<Session> {
        let wanted = text.trim().to_ascii_lowercase();
        if wanted == LATEST {
            return self.latest();
        }
        let is_match = |id: &SessionId| {
            !wanted.is_empty()
                && (id.as_str().starts_with(&wanted) || id.as_str().ends_with(&wanted))
        };
        let whole = SessionId::try_from(wanted.clone()).map(|id| self.session(id));
        if let Some(session) = whole.ok().filter(|session| session.dir().exists()) {
            return Ok(session);
        }
        let mut ids = self.ids_in(SESSIONS)?;
        ids.retain(is_match);
        if ids.is_empty() {
            ids.extend(self.ledger()?.entries().map(|entry| entry.session).filter(is_match));
            ids.sort();
            ids.dedup();
        }
        match &ids[..] {
            [] => Err(Error::NoSuchSession(text.to_owned())),
            [id] => Ok(self.session(id.clone())),
            [first, second, ..] => Err(Error::Ambiguous {
                text: text.to_owned(),
                count: ids.len(),
                first: first.clone(),
                second: second.clone(),
            }),
        }
    }

    /// A handle, whether or not such a session exists.
    pub fn session(&self, id: SessionId) -> Session {
        Session::new(self, id)
    }

    /// Every session that has a log, newest first.
    pub fn sessions(&self) -> Result<Vec<Session>> {
        let sessions = self.ids_in(SESSIONS)?.into_iter().map(|id| self.session(id));
        Ok(sessions.filter(|session| session.log().forms().iter().any(|it| it.exists())).collect())
    }

    /// Where exports keep their place. It goes when the whole record is erased.
    pub fn exports_dir(&self) -> PathBuf {
        self.path(EXPORTS)
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.root.join(name)
    }

    /// Newest first.
    pub(crate) fn ids_in(&self, directory: &str) -> Result<Vec<SessionId>> {
        let names = files::list(&self.path(directory))?.into_iter().rev();
        Ok(names.filter_map(|name| name.into_string().ok()?.try_into().ok()).collect())
    }

    pub(crate) fn signing_key(&self) -> Result<&SigningKey> {
        if let Some(key) = self.0.signing_key.get() {
            return Ok(key);
        }
        let seed = keys::read_or_make(&self.path(KEYS), "signing")?;
        Ok(self.0.signing_key.get_or_init(|| SigningKey::from_bytes(&seed)))
    }

    /// `None` until something has been signed. Unlike signing, this makes no key.
    pub fn public_key(&self) -> Result<Option<PublicKey>> {
        let seed = keys::read(&self.path(KEYS).join("signing"))?;
        Ok(seed.map(|seed| PublicKey::of(&SigningKey::from_bytes(&seed))))
    }

    pub(crate) fn redactor(&self) -> Result<&RwLock<Redactor>> {
        if let Some(redactor) = self.0.redactor.get() {
            return Ok(redactor);
        }
        let key = self.redaction_key()?;
        Ok(self.0.redactor.get_or_init(|| RwLock::new(Redactor::new(key))))
    }

    /// A key that is always the same for this store and purpose, and that no jar can know.
    pub fn derived_key(&self, purpose: &[u8]) -> Result<[u8; 32]> {
        let hasher = Sha256::new().chain_update("derived").chain_update(self.redaction_key()?);
        Ok(hasher.chain_update(purpose).finalize().into())
    }

    pub(crate) fn redaction_key(&self) -> Result<keys::Secret> {
        keys::read_or_make(&self.path(KEYS), "redaction")
    }

    pub(crate) fn set_latest(&self, id: &SessionId) -> Result<()> {
        point(&self.path(LATEST), id)
    }

    pub(crate) fn follow(&self, link: &Path) -> Result<Option<Session>> {
        let target = match if_exists(fs::read_link(link)) {
            // A copy of the store may have lost its links.
            Err(error) if error.kind() == ErrorKind::InvalidInput => None,
            target => target.at("read", link)?,
        };
        let id = target.and_then(|it| SessionId::try_from(it.to_str()?.to_owned()).ok());
        Ok(id.map(|id| self.session(id)))
    }

    fn create(&self, first: Event, supervised: bool) -> Result<Session> {
        let first = self.encode(&[first])?;
        create_private_dir(&self.path(SESSIONS))?;
        create_private_dir(&self.path(OPEN))?;
        let mut session = loop {
            let session = self.session(SessionId::new(Timestamp::now())?);
            match DirBuilder::new().mode(0o700).create(session.dir()) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                made => break made.at("create", session.dir()).map(|()| session)?,
            }
        };
        session.begin(first, supervised)?;
        self.set_latest(session.id())?;
        Ok(session)
    }
}

/// Makes `link` name a session, in one step. A link this short takes no disk block.
fn point(link: &Path, id: &SessionId) -> Result<()> {
    let draft = link.with_extension(id.as_str());
    let replace = || {
        if_exists(fs::remove_file(&draft))?;
        symlink(id.as_str(), &draft)?;
        fs::rename(&draft, link)
    };
    Ok(replace().at("write", link)?)
}

/// Opens for reading and writing. A file that it creates is the user's alone.
pub(crate) fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).mode(0o600);
    options
}
