//! What a rescan in the background has found, until the user has been told.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use belljar_sys::Dirs;
use belljar_sys::files::{AtPath, FileError, if_exists};

pub fn leave(dirs: &Dirs, text: &[u8]) -> Result<(), FileError> {
    let file = File::options().append(true).create(true).mode(0o600).open(path(dirs));
    file.and_then(|mut file| file.write_all(text)).at("write", path(dirs))
}

pub fn is_waiting(dirs: &Dirs) -> bool {
    path(dirs).exists()
}

pub fn take(dirs: &Dirs) -> Result<Option<String>, FileError> {
    let path = path(dirs);
    let Some(text) = if_exists(fs::read_to_string(&path)).at("read", &path)? else {
        return Ok(None);
    };
    if_exists(fs::remove_file(&path)).at("remove", &path)?;
    Ok(Some(text))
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
