//! What a rescan in the background has found, until the user has been told.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use belljar_sys::Dirs;
use belljar_sys::files::{self, AtPath, FileError};

pub fn leave(dirs: &Dirs, text: &[u8]) -> Result<(), FileError> {
    files::open_log(&path(dirs))?.write_all(text).at("write", path(dirs))
}

pub fn is_waiting(dirs: &Dirs) -> bool {
    path(dirs).exists()
}

pub fn take(dirs: &Dirs) -> Result<Option<String>, FileError> {
    let Some(text) = files::read(&path(dirs))? else { return Ok(None) };
    files::remove(&path(dirs))?;
    Ok(Some(String::from_utf8_lossy(&text).into_owned()))
}

/// For a hook, which has one line and cannot be sure that the user sees it.
pub(crate) fn reminder(dirs: &Dirs) -> Option<String> {
    let text = fs::read_to_string(path(dirs)).ok()?;
    // After the heading comes the first package.
    let first = text.lines().nth(1);
    Some(format!(
        "a new malware report concerns your projects; run `belljar scan --all` in a terminal. {}",
        first.unwrap_or_default()
    ))
}

fn path(dirs: &Dirs) -> PathBuf {
    dirs.state.join("rescan-news")
}
