//! Looking again, when the feeds say something new, at all that belljar has seen.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::FileTypeExt;

use belljar_guard::config::OwnLayers;
use belljar_guard::packages::news;
use belljar_intel::{Index, Outcome};
use belljar_sys::Dirs;
use belljar_sys::files::{self, AtPath, if_exists};

use super::past;
use super::sweep::{self, Sweep};
use crate::quarantine;

/// In the state directory: what the last rescan found, which is no longer news.
const TOLD: &str = "rescan-told";

/// In the background, what it finds waits for [`tell`].
pub fn after_new_claims(dirs: &Dirs, in_background: bool) -> anyhow::Result<()> {
    let index = Index::open(dirs)?;
    let mut sweep = Sweep::new(dirs, &index);
    sweep.known_projects()?;
    sweep.extensions()?;
    let (mut hits, mut downloads) = (sweep.hits, past::downloads(dirs, &index)?);

    let path = dirs.state.join(TOLD);
    let told = if_exists(fs::read(&path)).at("read", &path)?.unwrap_or_default();
    let told: BTreeSet<String> = serde_json::from_slice(&told).unwrap_or_default();
    let mut current = BTreeSet::new();
    let mut is_news = |key: String| !told.contains(&key) & current.insert(key);
    hits.retain(|hit| {
        let (outcome, corroborated) = (hit.judgement.outcome, hit.judgement.corroborated);
        outcome > Outcome::Warn
            && is_news(format!("{} {} {corroborated}", hit.package, hit.path.display()))
    });
    downloads.retain(|download| is_news(format!("{} {}", download.package, download.session)));

    if !hits.is_empty() || !downloads.is_empty() {
        let mut text =
            b"belljar: newly reported malware has been in your projects or sessions.\n".to_vec();
        sweep::describe(&mut text, dirs, &hits, &downloads)?;
        if OwnLayers::read(dirs)?.alone()?.quarantine_enabled {
            quarantine::move_aside(&mut text, dirs, &hits)?;
        }
        match in_background {
            true => news::leave(dirs, &text)?,
            false => io::stderr().write_all(&text)?,
        }
    }
    if current != told {
        files::replace(&path, &serde_json::to_vec(&current)?)?;
    }
    Ok(())
}

/// Prints what a rescan in the background found, unless nobody would see it.
pub fn tell() {
    let Ok(dirs) = &Dirs::from_env() else { return };
    // An agent keeps the errors of its MCP servers in a log.
    let is_discarded = || {
        std::env::args_os().nth(1).is_some_and(|command| command == "mcp")
            || !io::stderr().is_terminal()
                && fs::metadata("/dev/fd/2").is_ok_and(|it| it.file_type().is_char_device())
    };
    if news::is_waiting(dirs) && !is_discarded() {
        match news::take(dirs) {
            Ok(text) => eprint!("{}", text.unwrap_or_default()),
            Err(error) => crate::report(&error.into()),
        }
    }
}
