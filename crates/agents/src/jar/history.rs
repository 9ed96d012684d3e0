//! This project's transcripts, which cross both ways so that a session resumes on either side.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Component, Path};

use belljar_sys::files::{AtPath, FileError};
use serde_json::Value;

use super::ledger::{Ledger, Pair};
use super::sides::{Entry, Files};
use super::{Report, Stay};
use crate::settings::LIMIT;

/// The most that returns from one session, in bytes.
const RETURN_LIMIT: u64 = 2 << 30;

/// Where an agent keeps its sessions. Each has one head file, which says whose it is.
#[derive(Default)]
pub struct History {
    pub folder: String,
    /// How many directories below the folder a head may lie.
    pub depth: usize,
    /// How a head's name ends.
    pub head: &'static str,
    /// JSON pointers into a head's first row that has the first of them. Each leads to a path that
    /// must lie in the project or beside the head. With none, the folder is the project's alone.
    pub places: &'static [&'static str],
    /// The session's other files and directories, beside the head. `*` is the head's stem.
    pub companions: &'static [&'static str],
    /// A file, with its text, by which the agent knows the folder.
    pub label: Option<(String, String)>,
}

pub fn bring_back(stay: &Stay, ledger: &mut Ledger, report: &mut Report) {
    let mut budget = RETURN_LIMIT;
    for history in histories(stay, ledger).values() {
        for (head, entry) in history.heads(&stay.jar) {
            let is_ours = |entry: &Entry| history.is_of_project(stay, &head, entry) == Some(true);
            let mut files = history.files(&stay.jar, &head, entry.clone());
            files.retain(|(path, entry)| {
                ledger.history.get(path).is_none_or(|pair| pair.jar != entry.stamp)
            });
            // A jar must not write into another project's session by taking its name.
            if files.is_empty()
                || !is_ours(&entry)
                || stay.host.entry(&head).is_some_and(|it| !is_ours(&it))
            {
                continue;
            }
            report.unless_failed(history.put_label(&stay.host));
            for (path, entry) in files {
                let Some(left) = budget.checked_sub(entry.size()) else {
                    report.unless_failed(Err::<(), _>(format!(
                        "~/{path} is too large to return from the jar"
                    )));
                    continue;
                };
                budget = left;
                if report.unless_failed(return_file(stay, ledger, &path, &entry)) == Some(true) {
                    report.transcripts.extend((path == head).then(|| stay.host.locate(&path)));
                }
            }
        }
    }
}

/// Follows [`bring_back`], so whatever still differs in the jar is there to stay.
pub fn seed(stay: &Stay, ledger: &mut Ledger, report: &mut Report) {
    for history in histories(stay, ledger).values() {
        report.unless_failed(history.put_label(&stay.jar));
        for (head, entry) in history.heads(&stay.host) {
            if !ledger.history.contains_key(&head) {
                let is_ours = if ledger.foreign.contains(&head) {
                    None
                } else {
                    history.is_of_project(stay, &head, &entry)
                };
                ledger.foreign.extend((is_ours == Some(false)).then(|| head.clone()));
                if is_ours != Some(true) {
                    continue;
                }
            }
            for (path, entry) in history.files(&stay.host, &head, entry) {
                let (pair, in_jar) = (ledger.history.get(&path), stay.jar.entry(&path));
                let is_behind = |now: Entry| {
                    pair.is_some_and(|pair| pair.jar == now.stamp && pair.host != entry.stamp)
                };
                if in_jar.is_none_or(is_behind)
                    && let Some(jar) = report.unless_failed(stay.jar.copy(&path, &entry))
                {
                    ledger.history.insert(path, Pair { host: entry.stamp, jar });
                }
            }
        }
    }
    ledger.history.retain(|path, pair| {
        let is_unchanged = stay.jar.entry(path).is_none_or(|entry| entry.stamp == pair.jar);
        let was_deleted = is_unchanged && stay.host.entry(path).is_none();
        !was_deleted || report.unless_failed(stay.jar.remove(path)).is_none()
    });
}

/// By folder, since several directories may share one.
fn histories(stay: &Stay, ledger: &Ledger) -> BTreeMap<String, History> {
    let directories = ledger.directories.iter().chain([&stay.places.project]);
    let histories = directories.filter_map(|cwd| stay.adapter().history(cwd.to_str()?, &stay.host));
    histories.map(|history| (history.folder.clone(), history)).collect()
}

/// Returns whether the host's file changed. If both sides did, one must extend the other.
fn return_file(
    stay: &Stay,
    ledger: &mut Ledger,
    path: &str,
    in_jar: &Entry,
) -> Result<bool, FileError> {
    let changed_on_host =
        |entry: &Entry| ledger.history.get(path).is_none_or(|pair| pair.host != entry.stamp);
    if let Some(on_host) = stay.host.entry(path).filter(changed_on_host) {
        if !begin_alike(&on_host, in_jar)? {
            let cause = io::Error::other(
                "the session was continued outside the jar too, so each side keeps its own",
            );
            return Err(cause).at("update", on_host.path());
        }
        if on_host.size() >= in_jar.size() {
            let jar = stay.jar.copy(path, &on_host)?;
            ledger.history.insert(path.to_owned(), Pair { host: on_host.stamp, jar });
            return Ok(false);
        }
    }
    let host = stay.host.copy(path, in_jar)?;
    ledger.history.insert(path.to_owned(), Pair { host, jar: in_jar.stamp });
    Ok(true)
}

fn begin_alike(one: &Entry, other: &Entry) -> Result<bool, FileError> {
    let (mut left, mut right) = (BufReader::new(one.open()?), BufReader::new(other.open()?));
    loop {
        let (these, those) =
            (left.fill_buf().at("read", one.path())?, right.fill_buf().at("read", other.path())?);
        let common = these.len().min(those.len());
        if common == 0 || these[..common] != those[..common] {
            return Ok(common == 0);
        }
        left.consume(common);
        right.consume(common);
    }
}

impl History {
    fn heads<'a>(&self, side: &'a impl Files) -> Vec<(String, Entry<'a>)> {
        let mut files = side.walk(&self.folder, self.depth);
        let is_companion = |path: &str| {
            self.companions.iter().any(|it| path.ends_with(it.trim_start_matches('*')))
        };
        files.retain(|(path, _)| path.ends_with(self.head) && !is_companion(path));
        files
    }

    fn files<'a>(
        &self,
        side: &'a impl Files,
        head: &str,
        entry: Entry<'a>,
    ) -> Vec<(String, Entry<'a>)> {
        let (directory, name) = head.rsplit_once('/').unwrap_or_default();
        let stem = name.rsplit_once('.').unwrap_or_default().0;
        let beside = |companion: &&str| {
            side.walk(&format!("{directory}/{}", companion.replace('*', stem)), usize::MAX)
        };
        // A stem of dots would lead out of the folder.
        let companions = self.companions.iter().filter(|_| !stem.trim_matches('.').is_empty());
        companions.flat_map(beside).chain([(head.to_owned(), entry)]).collect()
    }

    /// `None` if the head does not say yet.
    fn is_of_project(&self, stay: &Stay, head: &str, entry: &Entry) -> Option<bool> {
        let Some(first) = self.places.first() else { return Some(true) };
        let reader = BufReader::new(entry.open().ok()?.take(LIMIT));
        let mut rows = serde_json::Deserializer::from_reader(reader)
            .into_iter::<Value>()
            .map_while(Result::ok);
        let row = rows.find(|row| row.pointer(first).is_some_and(Value::is_string))?;
        let beside = stay.host.home.path.join(head).with_file_name("");
        let is_inside = |path: &Path| {
            !path.components().any(|part| part == Component::ParentDir)
                && (path.starts_with(&stay.places.project)
                    || path.starts_with(&beside)
                    || path.parent() == stay.host.locate(head).parent())
        };
        Some(
            self.places
                .iter()
                .filter_map(|place| row.pointer(place)?.as_str())
                .all(|path| is_inside(path.as_ref())),
        )
    }

    fn put_label(&self, side: &impl Files) -> Result<(), FileError> {
        let missing = self.label.as_ref().filter(|(path, _)| side.entry(path).is_none());
        missing.map_or(Ok(()), |(path, text)| side.write(path, text.as_bytes(), 0o600))
    }
}
