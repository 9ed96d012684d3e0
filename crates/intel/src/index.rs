//! Looking packages up.

use std::collections::HashMap;

use belljar_catalog::packages::fold_name;
use belljar_event::{Ecosystem, Package, Timestamp};
use belljar_policy::packages::{IntelSettings, Judgement, Known, Ruling, judge};
use belljar_sys::Dirs;
use belljar_sys::sync::Shared;

use crate::home::Home;
use crate::store::Source;
use crate::table::{Damaged, Table, rebuild};
use crate::{Error, rulings};

/// Holds the time at which a lookup last found the index damaged.
pub(crate) const REPAIRED: &str = "repaired";
const EMPTY: &str =
    "no threat feed is loaded, so no package is known as malware; run `belljar intel sync`";

/// The feeds and the user's rulings as they were when it was opened. Opening costs a few
/// system calls, so a process that lasts opens it anew for each check.
#[derive(Debug)]
pub struct Index {
    home: Home,
    state: Shared<State>,
    rulings: HashMap<(Ecosystem, String), Vec<Ruling>>,
}

#[derive(Debug)]
struct State {
    table: Option<Table>,
    repaired: bool,
}

impl Index {
    /// Here and in a lookup, a damaged index is rebuilt from the stored feeds, or else is an error.
    pub fn open(dirs: &Dirs) -> Result<Self, Error> {
        let home = Home::of(dirs);
        let state = match Table::open(&home) {
            Ok(None) if !Source::stored(&home)?.is_empty() => repair(&home)?,
            Ok(table) => State { table, repaired: false },
            Err(_) => repair(&home)?,
        };
        let mut rulings = HashMap::<_, Vec<_>>::new();
        for ruling in rulings::in_force(&home)? {
            let Package { ecosystem, name, .. } = &ruling.package;
            let key = (*ecosystem, fold_name(*ecosystem, name).into_owned());
            rulings.entry(key).or_default().push(ruling);
        }
        Ok(Self { home, state: Shared::new(state), rulings })
    }

    /// How many packages the feeds list.
    pub fn packages(&self) -> u64 {
        self.state.lock().table.as_ref().map_or(0, |table| table.header.packages)
    }

    /// Whether no package at all can be refused.
    pub fn is_empty(&self) -> bool {
        self.packages() == 0 && self.rulings.is_empty() && !self.is_incomplete()
    }

    /// What the user must be told beside the verdicts so far.
    pub fn notice(&self) -> Option<&'static str> {
        if self.packages() == 0 {
            return Some(EMPTY);
        }
        self.state.lock().repaired.then_some("the threat index was damaged, and has been rebuilt")
    }

    pub fn lookup(&self, ecosystem: Ecosystem, name: &str) -> Result<Known, Error> {
        let key = (ecosystem, fold_name(ecosystem, name).into_owned());
        let claims = self.read(|table| table.claims(ecosystem, &key.1))?;
        if claims.is_empty() {
            self.ensure_complete()?;
        }
        Ok(Known { claims, rulings: self.rulings.get(&key).cloned().unwrap_or_default() })
    }

    /// See [`judge`] for `is_locked`.
    pub fn judge(
        &self,
        package: &Package,
        settings: &IntelSettings,
        is_locked: impl FnOnce() -> bool,
    ) -> Result<Judgement, Error> {
        Ok(judge(package, &self.lookup(package.ecosystem, &package.name)?, settings, is_locked))
    }

    pub(crate) fn verify(&self) -> Result<(), Error> {
        self.read(|table| table.each(|_| ())).and_then(|()| self.ensure_complete())
    }

    fn ensure_complete(&self) -> Result<(), Error> {
        if self.is_incomplete() { Err(Error::Damaged) } else { Ok(()) }
    }

    fn is_incomplete(&self) -> bool {
        self.state.lock().table.as_ref().is_some_and(|table| table.header.is_incomplete)
    }

    fn read<T: Default>(
        &self,
        read: impl Fn(&mut Table) -> Result<T, Damaged>,
    ) -> Result<T, Error> {
        let read = |state: &mut State| state.table.as_mut().map_or(Ok(T::default()), &read);
        let mut state = self.state.lock();
        read(&mut state).or_else(|_| {
            *state = repair(&self.home)?;
            read(&mut state).map_err(|_| Error::Damaged)
        })
    }
}

fn repair(home: &Home) -> Result<State, Error> {
    let writing = home.write()?;
    // Another process may have been writing it just now.
    if let Ok(Some(table)) = Table::open(home)
        && table.is_intact()
    {
        return Ok(State { table: Some(table), repaired: false });
    }
    let sources = Source::stored(home)?;
    if sources.is_empty() || !sources.iter().all(|source| source.is_intact(home)) {
        return Err(Error::Damaged);
    }
    rebuild(&writing)?;
    writing.replace(REPAIRED, Timestamp::now().to_string().as_bytes())?;
    Ok(State { table: Table::open(home).map_err(|_| Error::Damaged)?, repaired: true })
}
