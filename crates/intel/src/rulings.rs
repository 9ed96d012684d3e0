//! The user's own adjudications: a list that only grows, of who said what, when and why.

use belljar_catalog::packages::is_same;
use belljar_event::{Package, Timestamp};
use belljar_policy::packages::Ruling;
use belljar_sys::Dirs;
use belljar_sys::files::without_bom;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::home::Home;

const FILE: &str = "rulings.jsonl";
const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Adjudication {
    format: u32,
    pub time: Timestamp,
    pub by: String,
    pub package: Package,
    pub finding: Finding,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    Malicious,
    Benign,
    /// Takes back the earlier ones.
    Removed,
}

impl Finding {
    pub fn name(self) -> &'static str {
        ["malicious", "benign", "removed"][self as usize]
    }
}

pub fn adjudicate(
    dirs: &Dirs,
    package: &Package,
    finding: Finding,
    reason: &str,
    by: &str,
) -> Result<(), Error> {
    let home = Home::of(dirs);
    let writing = home.write()?;
    let is_ruled_on = in_force(&home)?.iter().any(|ruling| is_same(&ruling.package, package));
    if finding == Finding::Benign && package.version.is_none() {
        return Err(Error::Refused(format!(
            "an override is for one exact version; write {package}@VERSION"
        )));
    }
    if finding == Finding::Removed && !is_ruled_on {
        return Err(Error::Refused(format!(
            "you have not marked {package}; `belljar intel list` shows what you have"
        )));
    }
    let (package, reason, by) = (package.clone(), reason.to_owned(), by.to_owned());
    let new = Adjudication { format: FORMAT, time: Timestamp::now(), by, package, finding, reason };
    let line = |it: &Adjudication| serde_json::to_string(it).expect("plain data") + "\n";
    let text: String = history(&home)?.iter().chain([&new]).map(line).collect();
    Ok(writing.replace(FILE, text.as_bytes())?)
}

/// All that were ever made, oldest first.
pub fn adjudications(dirs: &Dirs) -> Result<Vec<Adjudication>, Error> {
    history(&Home::of(dirs))
}

pub(crate) fn in_force(home: &Home) -> Result<Vec<Ruling>, Error> {
    let mut rulings: Vec<Ruling> = Vec::new();
    for Adjudication { time, by, package, finding, reason, .. } in history(home)? {
        let malicious = match finding {
            Finding::Removed => {
                rulings.retain(|ruling| !is_same(&ruling.package, &package));
                continue;
            }
            finding => finding == Finding::Malicious,
        };
        rulings.push(Ruling { package, malicious, reason, by, time });
    }
    Ok(rulings)
}

fn history(home: &Home) -> Result<Vec<Adjudication>, Error> {
    let bytes = home.read(FILE)?.unwrap_or_default();
    let lines = without_bom(&bytes).split(|&byte| byte == b'\n').zip(1..);
    lines
        .filter(|(text, _)| !text.trim_ascii().is_empty())
        .map(|(text, line)| {
            let parsed = serde_json::from_slice(text).ok();
            parsed
                .filter(|it: &Adjudication| it.format == FORMAT)
                .ok_or_else(|| Error::Rulings { path: home.file(FILE), line })
        })
        .collect()
}
