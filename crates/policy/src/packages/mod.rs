//! Whether a package may be installed, given what is known of it.

mod claim;
mod settings;

use std::collections::BTreeSet;

use belljar_catalog::packages::is_same;
use belljar_event::Package;
pub use claim::{Claim, Cover, End, Known, Range, Ruling, Versions};
use serde::Serialize;
pub use settings::{CompanyFeed, IntelSetting, IntelSettings};

/// The most advisories that a reason cites.
const CITED: usize = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    #[default]
    Allow,
    /// Listed, but by fewer feeds than it takes to block.
    Warn,
    Ask,
    Block,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Judgement {
    pub outcome: Outcome,
    /// Whether installed copies may be quarantined.
    pub corroborated: bool,
    /// Whether the user found this version benign.
    pub overridden: bool,
    /// A sentence that names the package; empty when nothing is on file against it.
    pub reason: String,
    /// The claims that cover the version.
    pub claims: Vec<Claim>,
}

/// `is_locked` says whether this version is in the project's lockfile, put there outside any
/// session. It is called only when the answer matters.
pub fn judge(
    package: &Package,
    known: &Known,
    settings: &IntelSettings,
    is_locked: impl FnOnce() -> bool,
) -> Judgement {
    let cover = |claim: &Claim| claim.versions.cover(package.ecosystem, package.version.as_deref());
    let claims: Vec<_> = known.claims.iter().filter(|it| cover(it).is_some()).cloned().collect();
    if let Some(ruling) = ruling_on(package, &known.rulings) {
        let Ruling { malicious, reason, by, .. } = ruling;
        let found = if *malicious { "malicious" } else { "benign" };
        return Judgement {
            outcome: if *malicious { Outcome::Block } else { Outcome::Allow },
            corroborated: *malicious,
            overridden: !malicious,
            reason: format!("{by} marked {package} as {found}: {reason}"),
            claims,
        };
    }
    if claims.is_empty() {
        return Judgement::default();
    }

    let counted: Vec<_> = claims.iter().filter(|it| it.signed || !settings.signed_only).collect();
    let feeds = counted.iter().map(|claim| claim.channel()).collect::<BTreeSet<_>>().len();
    let needed = counted.iter().map(|claim| settings.feeds_to_block(claim.severity)).min();
    let is_named = counted.iter().any(|claim| cover(claim) == Some(Cover::Named));
    let (outcome, remark) = match needed {
        None => (Outcome::Warn, ", but only signed feeds count".to_owned()),
        Some(needed) if feeds < needed => {
            (Outcome::Warn, format!(", but it takes {needed} independent feeds to block it"))
        }
        Some(_) if feeds == 1 && !is_named && is_locked() => {
            let why = "; one feed says so without naming this version, which you had locked";
            (Outcome::Ask, why.to_owned())
        }
        Some(_) => (Outcome::Block, String::new()),
    };
    Judgement {
        outcome,
        corroborated: outcome == Outcome::Block && feeds >= settings.feeds_to_quarantine,
        overridden: false,
        reason: format!("{package} is listed as malware by {}{remark}", citations(&claims)),
        claims,
    }
}

/// A ruling on the exact version comes before one on the whole package.
fn ruling_on<'a>(package: &Package, rulings: &'a [Ruling]) -> Option<&'a Ruling> {
    let latest_first = || rulings.iter().rev();
    latest_first()
        .find(|ruling| package.version.is_some() && is_same(&ruling.package, package))
        .or_else(|| latest_first().find(|it| it.malicious && it.package.version.is_none()))
}

fn citations(claims: &[Claim]) -> String {
    let mut cited: Vec<_> = claims
        .iter()
        .map(
            |Claim { feed, id, .. }| {
                if id.is_empty() { feed.clone() } else { format!("{feed} ({id})") }
            },
        )
        .collect();
    cited.dedup();
    if cited.len() > CITED {
        let more = format!("{} more", cited.len() - CITED);
        cited.splice(CITED.., [more]);
    }
    cited.join(", ")
}
