//! Whether a signed feed condemns this version of belljar.

use belljar_event::{Ecosystem, Package};
use belljar_policy::packages::{IntelSettings, Outcome, judge};
use belljar_sys::Dirs;

use crate::home::Home;
use crate::{Error, Index};

pub(crate) const OWN_NAME: (Ecosystem, &str) = (Ecosystem::Cargo, "belljar");
/// Exists while a feed lists any version, so that the usual check is one system call.
pub(crate) const MARKER: &str = "recall";

/// Why belljar must not run, and the ways out.
pub fn recalled(dirs: &Dirs) -> Option<String> {
    if !Home::of(dirs).file(MARKER).exists() {
        return None;
    }
    reason(dirs).unwrap_or_else(|error| Some(error.to_string()))
}

fn reason(dirs: &Dirs) -> Result<Option<String>, Error> {
    let (ecosystem, name) = OWN_NAME;
    let own = Package::new(ecosystem, name, Some(env!("CARGO_PKG_VERSION")));
    let mut known = Index::open(dirs)?.lookup(ecosystem, name)?;
    known.claims.retain(|claim| claim.signed);
    let judgement = judge(&own, &known, &IntelSettings::default(), || false);
    Ok((judgement.outcome == Outcome::Block && !judgement.claims.is_empty()).then(|| {
        format!(
            "this version refuses to run: {}, which is signed. Install another version; \
             if the feed is wrong, run `belljar intel add {own} --benign --reason WHY`",
            judgement.reason
        )
    }))
}
