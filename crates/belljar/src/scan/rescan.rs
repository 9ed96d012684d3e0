//! Telling the user what a rescan has found.

use std::fs;
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::FileTypeExt;

use belljar_guard::config::OwnLayers;
use belljar_guard::packages::news;
use belljar_guard::scan::Rescan;
use belljar_sys::Dirs;

use super::{describe, past};
use crate::quarantine;

/// In the background, what it finds waits for [`tell`].
pub fn after_new_claims(dirs: &Dirs, in_background: bool) -> anyhow::Result<()> {
    let rescan = Rescan::run(dirs)?;
    let (hits, downloads) = (&rescan.hits, past::with_reach(&rescan.downloads)?);
    if !hits.is_empty() || !downloads.is_empty() {
        let mut text =
            b"belljar: newly reported malware has been in your projects or sessions.\n".to_vec();
        describe(&mut text, dirs, hits, &downloads)?;
        if OwnLayers::read(dirs)?.alone()?.quarantine_enabled {
            quarantine::move_aside(&mut text, dirs, hits)?;
        }
        match in_background {
            true => news::leave(dirs, &text)?,
            false => io::stderr().write_all(&text)?,
        }
    }
    Ok(rescan.remember()?)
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
