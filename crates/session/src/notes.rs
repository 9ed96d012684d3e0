//! The small text files in a project's state: a line that gives the format, then one for each fact.

use std::fs;
use std::path::Path;

use belljar_sys::files::{self, AtPath, if_exists};

use crate::Result;

const HEADER: &str = "format 1";

/// The facts. The earliest files have no header.
pub(crate) fn read(file: &Path) -> Result<String> {
    let text = if_exists(fs::read_to_string(file)).at("read", file)?.unwrap_or_default();
    if text.lines().any(|line| line.starts_with("format ") && line != HEADER) {
        return Err(belljar_workspace::Error::Unreadable(file.to_owned()).into());
    }
    Ok(text.lines().filter(|line| *line != HEADER).flat_map(|line| [line, "\n"]).collect())
}

pub(crate) fn write(file: &Path, facts: &str) -> Result<()> {
    Ok(files::replace(file, format!("{HEADER}\n{facts}").as_bytes())?)
}
