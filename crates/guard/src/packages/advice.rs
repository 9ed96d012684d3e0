//! What the threat index says of a list of packages. A jar has no index, and asks its supervisor.

use std::cell::LazyCell;
use std::io::{self, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;

use belljar_event::Package;
use belljar_intel::spec::Wanted;
use belljar_intel::{Index, Judgement, Outcome};
use belljar_policy::config::Config;
use belljar_policy::packages::{Claim, End, Versions};
use belljar_policy::{Concern, Suspicion, packages};
use belljar_sys::Dirs;
use serde::{Deserialize, Serialize};

use super::Locked;
use super::clean::Edition;
use crate::wire::{self, Line, receive, silent};

/// How many packages go in one inquiry, which keeps it well within a report's limits.
const BATCH: usize = 4000;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Advice {
    /// Each with its package's place in the list.
    pub suspicions: Vec<(usize, Suspicion)>,
    /// Whether nothing at all is known, so that no list is worth reading.
    pub is_blind: bool,
    pub notice: Option<String>,
    /// Of the index that was asked. `None` if it has only just changed.
    pub edition: Option<Edition>,
}

pub(crate) enum Adviser<'a> {
    Index {
        index: Box<Index>,
        edition: Option<Edition>,
        dirs: &'a Dirs,
        config: &'a Config,
        project: &'a Path,
    },
    Supervisor(UnixStream),
}

impl<'a> Adviser<'a> {
    pub fn local(dirs: &'a Dirs, config: &'a Config, project: &'a Path) -> Result<Self, String> {
        let edition = Edition::current(dirs);
        let index = Index::open(dirs).map(Box::new).map_err(|error| error.to_string())?;
        Ok(Self::Index { index, edition, dirs, config, project })
    }

    /// A hook asks on the line that it has, since the supervisor serves only so many at once.
    pub fn remote(dirs: &Dirs, line: Option<&UnixStream>) -> Result<Self, String> {
        let stream = match line {
            Some(stream) => stream.try_clone(),
            None => Line::open(dirs)?.stream().try_clone(),
        };
        stream.map(Self::Supervisor).map_err(silent)
    }

    pub fn advise(&self, wanted: &[&Wanted]) -> Result<Advice, String> {
        let (index, &edition, dirs, config, project) = match self {
            Self::Index { index, edition, dirs, config, project } => {
                (index, edition, dirs, config, project)
            }
            Self::Supervisor(stream) => return inquire(stream, wanted).map_err(silent)?,
        };
        let locked = LazyCell::new(|| Locked::load(dirs, project));
        let mut suspicions = Vec::new();
        for (at, wanted) in wanted.iter().enumerate() {
            let judged = judge(index, config, wanted, |package| locked.has(package));
            let (package, Judgement { outcome, reason, .. }) =
                judged.map_err(|it| it.to_string())?;
            let concern = match outcome {
                Outcome::Allow => continue,
                Outcome::Warn => Concern::Reported,
                Outcome::Ask => Concern::Suspect,
                Outcome::Block => Concern::Malicious,
            };
            suspicions.push((at, Suspicion { concern, subject: package.to_string(), reason }));
        }
        Ok(Advice {
            suspicions,
            is_blind: index.is_empty(),
            notice: index.notice().map(str::to_owned),
            edition,
        })
    }
}

/// Also returns the package that the judgement is of, which for a range may be one of its ends.
pub fn judge(
    index: &Index,
    config: &Config,
    Wanted { package, floor, end }: &Wanted,
    is_locked: impl Fn(&Package) -> bool,
) -> Result<(Package, Judgement), belljar_intel::Error> {
    let mut known = index.lookup(package.ecosystem, &package.name)?;
    // The feeds speak of a public package that has the same name.
    if !known.claims.is_empty() && config.downloads.is_in_private_scope(package) {
        known.claims.clear();
    }
    let mut package = package.clone();
    match end {
        End::Open => {}
        End::Through(highest) => package.version = Some(highest.clone()),
        End::Before(end) => known.claims.iter_mut().for_each(|Claim { versions, .. }| {
            versions.includes_newest = versions.includes_highest_below(package.ecosystem, end);
        }),
    }
    let mut judgement = packages::judge(&package, &known, &config.intel, || is_locked(&package));
    let spares_some = |claim: &Claim| claim.versions != Versions::all();
    if *end != End::Open && judgement.claims.iter().any(spares_some) {
        judgement.reason += "; that takes in the top of the range asked for";
    }
    if judgement.outcome == Outcome::Allow && floor.is_some() {
        let lowest = Package { version: floor.clone(), ..package.clone() };
        let Judgement { outcome, reason, claims, .. } =
            packages::judge(&lowest, &known, &config.intel, || false);
        if outcome != Outcome::Allow {
            // A later, clean version is as likely to be chosen.
            let (outcome, reason) =
                (outcome.min(Outcome::Ask), format!("{reason}; the range asked for starts there"));
            return Ok((lowest, Judgement { outcome, reason, claims, ..Judgement::default() }));
        }
    }
    Ok((package, judgement))
}

fn inquire(mut stream: &UnixStream, wanted: &[&Wanted]) -> io::Result<Result<Advice, String>> {
    let mut all = Advice::default();
    for start in (0..wanted.len().max(1)).step_by(BATCH) {
        stream.write_all(wire::INQUIRY)?;
        wire::send(stream, &&wanted[start..wanted.len().min(start + BATCH)])?;
        let Advice { suspicions, is_blind, notice, edition } =
            match receive(&mut BufReader::new(stream))? {
                Ok(advice) => advice,
                failure => return Ok(failure),
            };
        all.suspicions.extend(suspicions.into_iter().map(|(at, it)| (start + at, it)));
        all = Advice { is_blind, edition, notice: all.notice.or(notice), ..all };
    }
    Ok(Ok(all))
}
