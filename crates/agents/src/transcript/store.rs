//! The three ways in which agents store a transcript.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use belljar_sys::files::read_limited;
use rusqlite::{Connection, OpenFlags, params};
use serde_json::json;

use super::notes::Notes;
use crate::json::{self, Fields};

/// The most that is read at once, in bytes. Of more, the latest is read and the gap recorded.
const LIMIT: u64 = 64 << 20;

#[derive(Clone, Copy)]
pub enum Store {
    /// JSON Lines, appended to.
    Lines,
    /// One JSON document, rewritten, with its messages under this key.
    Document(&'static str),
    /// OpenCode's SQLite tables.
    Database,
}

impl Store {
    /// A database's rows are read from a file as JSON Lines.
    pub(super) fn read(self, file: File, notes: &mut Notes) -> io::Result<()> {
        match self {
            Self::Document(key) => read_document(file, key, notes),
            Self::Lines | Self::Database => read_lines(file, notes),
        }
    }
}

fn read_lines(mut file: File, notes: &mut Notes) -> io::Result<()> {
    let length = file.metadata()?.len();
    // A shorter file has been rewritten.
    let unread = if *notes.position() > length { 0 } else { *notes.position() };
    let mut position = unread.max(length.saturating_sub(LIMIT));
    if position > unread {
        notes.skipped();
    }
    file.seek(SeekFrom::Start(position))?;
    let (mut reader, mut line) = (BufReader::new(file.take(LIMIT)), Vec::new());
    // A line without its end is still being written.
    while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        position += line.len() as u64;
        // The agent passes over a damaged line too.
        if let Ok(row) = json::parse(&line) {
            notes.row(&row);
        }
        line.clear();
    }
    *notes.position() = position;
    Ok(())
}

fn read_document(file: File, key: &str, notes: &mut Notes) -> io::Result<()> {
    let document = json::parse(&read_limited(file, LIMIT)?)?;
    let messages = document[key].items();
    let unread = messages.get(*notes.position() as usize..).unwrap_or(messages);
    unread.iter().for_each(|message| notes.row(message));
    *notes.position() = messages.len() as u64;
    Ok(())
}

pub(super) fn read_database(path: &Path, session: &str, notes: &mut Notes) -> io::Result<()> {
    const CHANGED: &str = "
        SELECT id, time_created, time_updated, data FROM message
            WHERE session_id = ?1 AND time_updated >= ?2
        UNION ALL SELECT id, time_created, time_updated, data FROM part
            WHERE session_id = ?1 AND time_updated >= ?2
        ORDER BY time_updated, id";
    fs::metadata(path)?;
    let from = (*notes.position() as i64).max(notes.since().as_millisecond());
    let mut read = || -> rusqlite::Result<()> {
        let database = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        let mut statement = database.prepare(CHANGED)?;
        let (mut rows, mut size) = (statement.query(params![session, from])?, 0);
        while size < LIMIT
            && let Some(row) = rows.next()?
        {
            let (id, created, updated, data): (String, i64, i64, String) = row.try_into()?;
            size += data.len() as u64;
            let mut note = json!({"id": id, "time_created": created});
            note["data"] = json::parse(data.as_bytes()).unwrap_or_default();
            notes.row(&note);
            *notes.position() = updated as u64;
        }
        Ok(())
    };
    read().map_err(io::Error::other)
}
