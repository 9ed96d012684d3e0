//! OpenCode's sessions, which share one SQLite file with every other project's.
//!
//! The project has a database of its own beside the ledger. It is copied into the jar's home for
//! a stay and out again afterwards, so SQLite never opens a file that a jar can still reach. Only
//! the rows of this project's sessions pass between it and the user's.

use std::fs;
use std::path::{Path, PathBuf};

use belljar_sys::files::{AtPath, FileError, if_exists};
use rusqlite::config::DbConfig;
use rusqlite::types::Value;
use rusqlite::{Connection, OpenFlags, OptionalExtension, Params, params, params_from_iter};

use super::sides::{Files, Side};
use super::{Report, Stay};

const OWN: &str = "sessions.db";
const PARTS: [&str; 3] = ["", "-wal", "-shm"];
const SIZE_LIMIT: u64 = 4 << 30;

/// Each with the column that names the session.
const SESSION_TABLES: [(&str, &str); 8] = [
    ("session", "id"),
    ("message", "session_id"),
    ("part", "session_id"),
    ("todo", "session_id"),
    ("session_message", "session_id"),
    ("session_input", "session_id"),
    ("session_context_epoch", "session_id"),
    ("event_sequence", "aggregate_id"),
];
const LOGIN_TABLES: [&str; 4] = ["account", "account_state", "control_account", "credential"];
/// These would give a resumed session permissions, or files to restore, of the jar's choosing.
const STAYING_COLUMNS: [&str; 4] = ["permission", "revert", "share_url", "workspace_id"];
const IN_PROJECT: &str = "(directory = ?1 OR substr(directory, 1, length(?1) + 1) = ?1 || '/')";

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("this project's sessions did not cross to or from the jar: {0}")]
    Sqlite(#[from] rusqlite::Error),
}

pub fn seed(stay: &Stay, report: &mut Report) {
    let Some(path) = stay.adapter().database() else { return };
    report.unless_failed(update_own(stay, &path));
    let own = Side::open(&stay.directory);
    report.unless_failed(own.and_then(|own| move_database(&own, OWN, &stay.jar, &path)));
}

pub fn bring_back(stay: &Stay, report: &mut Report) {
    let Some(path) = stay.adapter().database() else { return };
    let fetch = || -> Result<(), Error> {
        if stay.jar.entry(&path).is_some_and(|entry| entry.size() <= SIZE_LIMIT) {
            move_database(&stay.jar, &path, &Side::open(&stay.directory)?, OWN)?;
            PARTS.iter().try_for_each(|part| stay.jar.remove(&format!("{path}{part}")))?;
        }
        let (own, Some(users)) = (stay.directory.join(OWN), users(stay, &path)) else {
            return Ok(());
        };
        if own.exists() {
            merge(&open(&own)?, &mut open(&users)?, &stay.places.project, &STAYING_COLUMNS)?;
        }
        Ok(())
    };
    report.unless_failed(fetch());
}

fn users(stay: &Stay, path: &str) -> Option<PathBuf> {
    stay.host.entry(path).map(|entry| entry.path())
}

fn move_database(from: &Side, name: &str, to: &Side, new_name: &str) -> Result<(), FileError> {
    for part in PARTS {
        let target = format!("{new_name}{part}");
        // SQLite rebuilds the shared memory.
        match from
            .entry(&format!("{name}{part}"))
            .filter(|entry| part != "-shm" && entry.size() <= SIZE_LIMIT)
        {
            Some(entry) => drop(to.copy(&target, &entry)?),
            None => to.remove(&target)?,
        }
    }
    Ok(())
}

/// Until the user has a database, the agent makes its own in the jar.
fn update_own(stay: &Stay, path: &str) -> Result<(), Error> {
    let Some(users) = users(stay, path) else { return Ok(()) };
    let (users, own_path) = (open(&users)?, stay.directory.join(OWN));
    let wanted = schema(&users)?;
    if !open(&own_path).and_then(|own| schema(&own)).is_ok_and(|had| had == wanted) {
        // The earlier one is kept, in case some of it has not returned.
        for part in PARTS {
            let [old, aside] =
                [OWN, "earlier.db"].map(|name| stay.directory.join(format!("{name}{part}")));
            if_exists(fs::rename(&old, aside)).at("move", &old)?;
        }
        fs::File::create(&own_path).at("create", &own_path)?;
        let own = open(&own_path)?;
        own.execute_batch(&format!("BEGIN; {}; COMMIT", wanted.join(";")))?;
    }
    let mut own = open(&own_path)?;
    let migrations = texts(
        &users,
        "SELECT name FROM sqlite_master WHERE type = 'table' AND name LIKE '%migration%'",
        [],
    )?;
    let transaction = own.transaction()?;
    for table in migrations.iter().map(String::as_str).chain(LOGIN_TABLES) {
        let columns = shared_columns(&users, &transaction, table, &[])?;
        if !columns.is_empty() && users.prepare(&format!("SELECT 1 FROM \"{table}\""))?.exists([])?
        {
            transaction.execute(&format!("DELETE FROM \"{table}\""), [])?;
            copy_rows(&users, &transaction, table, &columns, ("1", &[]), "DO NOTHING")?;
        }
    }
    transaction.commit()?;
    Ok(merge(&users, &mut own, &stay.places.project, &[])?)
}

/// The file may be a jar's work, so nothing in its schema is allowed to run.
fn open(path: &Path) -> rusqlite::Result<Connection> {
    let database = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    database.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
    for feature in [
        DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER,
        DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW,
        DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA,
        DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY,
    ] {
        database.set_db_config(feature, false)?;
    }
    Ok(database)
}

fn schema(database: &Connection) -> rusqlite::Result<Vec<String>> {
    texts(
        database,
        "SELECT sql FROM sqlite_master WHERE sql NOT NULL AND name NOT LIKE 'sqlite%' ORDER BY type != 'table', name",
        [],
    )
}

/// Adds and updates the rows of the project's sessions. No row is ever removed or taken over.
fn merge(
    from: &Connection,
    to: &mut Connection,
    project: &Path,
    without: &[&str],
) -> rusqlite::Result<()> {
    const VERSION: &str = "SELECT time_updated || ' ' || (SELECT count(*) || ' ' || total(time_updated) FROM part WHERE session_id = ?1) FROM session WHERE id = ?1";
    let (to, project) = (to.transaction()?, project.to_string_lossy());
    for session in texts(from, &format!("SELECT id FROM session WHERE {IN_PROJECT}"), [&project])? {
        let is_anothers = to
            .prepare_cached(&format!("SELECT 1 FROM session WHERE id = ?2 AND NOT {IN_PROJECT}"))?
            .exists(params![project, session])?;
        if is_anothers
            || texts(from, VERSION, [&session])? == texts(&to, VERSION, [&session])?
            || !admit_project(from, &to, &project, &session)?
        {
            continue;
        }
        for (table, key) in SESSION_TABLES {
            let columns = shared_columns(from, &to, table, without)?;
            if !columns.iter().any(|column| column == key) {
                continue;
            }
            let updates: Vec<_> =
                columns.iter().map(|it| format!("\"{it}\" = excluded.\"{it}\"")).collect();
            let age =
                ["time_updated", "seq"].into_iter().find(|age| columns.iter().any(|it| it == age));
            let is_newer = age.map_or("1".to_owned(), |age| format!("{age} <= excluded.{age}"));
            let upsert = format!(
                "DO UPDATE SET {} WHERE {key} = excluded.{key} AND {is_newer}",
                updates.join(", ")
            );
            copy_rows(from, &to, table, &columns, (&format!("{key} = ?1"), &[&session]), &upsert)?;
        }
        // A part is shown with its message, whichever session that belongs to.
        to.execute("DELETE FROM part WHERE session_id = ?1 AND message_id NOT IN (SELECT id FROM message WHERE session_id = ?1)", [&session])?;
    }
    to.commit()
}

/// Whether the session's project is this one. If it is new, it is added, without the commands that
/// a project's row can hold.
fn admit_project(
    from: &Connection,
    to: &Connection,
    project: &str,
    session: &str,
) -> rusqlite::Result<bool> {
    let (id, time): (String, i64) = from.query_row(
        "SELECT project_id, time_created FROM session WHERE id = ?1",
        [session],
        |row| row.try_into(),
    )?;
    let worktree: Option<String> = to
        .query_row("SELECT worktree FROM project WHERE id = ?1", [&id], |row| row.get(0))
        .optional()?;
    // Folders outside git all share one row.
    let is_shared = id == "global";
    let Some(worktree) = worktree else {
        let add = "INSERT INTO project (id, worktree, sandboxes, time_created, time_updated) VALUES (?1, ?2, '[]', ?3, ?3)";
        return to
            .execute(add, params![id, if is_shared { "/" } else { project }, time])
            .map(|_| true);
    };
    let was_used_here = format!("SELECT 1 FROM session WHERE project_id = ?2 AND {IN_PROJECT}");
    Ok(is_shared || worktree == project || to.prepare(&was_used_here)?.exists([project, &id])?)
}

fn shared_columns(
    from: &Connection,
    to: &Connection,
    table: &str,
    without: &[&str],
) -> rusqlite::Result<Vec<String>> {
    let [ours, theirs] =
        [from, to].map(|it| texts(it, "SELECT name FROM pragma_table_info(?1)", [table]));
    let (mut columns, theirs) = (ours?, theirs?);
    columns.retain(|column| theirs.contains(column) && !without.contains(&column.as_str()));
    Ok(columns)
}

fn copy_rows(
    from: &Connection,
    to: &Connection,
    table: &str,
    columns: &[String],
    (condition, values): (&str, &[&str]),
    on_conflict: &str,
) -> rusqlite::Result<()> {
    let (names, marks) =
        (format!("\"{}\"", columns.join("\", \"")), vec!["?"; columns.len()].join(", "));
    let mut insert = to.prepare_cached(&format!(
        "INSERT INTO \"{table}\" ({names}) VALUES ({marks}) ON CONFLICT {on_conflict}"
    ))?;
    let mut select =
        from.prepare_cached(&format!("SELECT {names} FROM \"{table}\" WHERE {condition}"))?;
    let mut rows = select.query(params_from_iter(values))?;
    while let Some(row) = rows.next()? {
        let cells = (0..columns.len()).map(|column| row.get::<_, Value>(column));
        insert.execute(params_from_iter(cells.collect::<rusqlite::Result<Vec<_>>>()?))?;
    }
    Ok(())
}

fn texts(database: &Connection, query: &str, values: impl Params) -> rusqlite::Result<Vec<String>> {
    database.prepare_cached(query)?.query_map(values, |row| row.get(0))?.collect()
}
