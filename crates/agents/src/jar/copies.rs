//! Files that go into the jar as they are and never come back: skills, instructions, plugins, and
//! the scripts that the user's settings run.

use std::collections::BTreeMap;
use std::path::Path;

use belljar_catalog::agents::setting_runs_code;
use belljar_catalog::credentials::{home_credential, project_file};

use super::documents::Given;
use super::ledger::{Ledger, Pair};
use super::sides::{Entry, Files};
use super::{Changed, Report, Stay};
use crate::settings::{self, Format, Result, each_text};

/// Skills that several agents share.
const SHARED: &str = ".agents/skills/";
const SCRIPT_ENDINGS: [&str; 11] =
    [".sh", ".bash", ".zsh", ".fish", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl"];
/// A larger program is an installed tool, which the jar has by other means.
const LARGEST_SCRIPT: u64 = 16 << 20;
/// The most changed files that are reported at once.
const MOST_REPORTED: usize = 100;

/// Copies what the user changed, and removes what they removed. What the jar changed stays as it
/// is until then.
pub fn place(stay: &Stay, ledger: &mut Ledger, given: &Given, report: &mut Report) -> Result<()> {
    let project = stay.places.project.to_string_lossy();
    let roots = stay
        .adapter()
        .belongings(&project)
        .into_iter()
        .chain(reviewed(stay).chain([SHARED]).map(Into::into));
    let mut wanted: BTreeMap<_, _> =
        roots.flat_map(|root| expand(stay, &root)).chain(scripts(stay, given)).collect();
    wanted.retain(|path, entry| {
        // A skill can be a link into a project, whose secrets the jar masks.
        let is_masked = || project_file(path).is_some() && (stay.host.jar_writable)(&entry.path());
        !given.contains_key(path) && !is_masked()
    });
    for path in ledger
        .copies
        .keys()
        .filter(|path| !wanted.contains_key(*path) && !given.contains_key(*path))
    {
        stay.jar.remove(path)?;
    }
    ledger.copies.retain(|path, _| wanted.contains_key(path));
    for (path, entry) in wanted {
        let is_current = ledger.copies.get(&path).is_some_and(|pair| pair.host == entry.stamp);
        if !(is_current && stay.jar.entry(&path).is_some())
            && let Some(jar) = report.unless_failed(stay.jar.copy(&path, &entry))
        {
            ledger.copies.insert(path, Pair { host: entry.stamp, jar });
        }
    }
    Ok(())
}

/// Reports and removes what the jar wrote in the directories whose files the agent runs.
pub fn settle(stay: &Stay, ledger: &Ledger, given: &Given, report: &mut Report) -> Result<()> {
    for (path, entry) in reviewed(stay).flat_map(|root| stay.jar.walk(root, usize::MAX)) {
        let is_document = given.contains_key(&path) || ledger.documents.contains_key(&path);
        if is_document || ledger.copies.get(&path).is_some_and(|pair| pair.jar == entry.stamp) {
            continue;
        }
        if report.changed.len() < MOST_REPORTED
            && let Some(bytes) = report.unless_failed(entry.bytes())
        {
            let changed = proposal(stay, &path, bytes, entry.is_executable());
            if changed.before.as_ref() != Some(&changed.after) {
                report.changed.push(changed);
            }
        }
        stay.jar.remove(&path)?;
    }
    Ok(())
}

/// The replacement of one of the user's files by the jar's version.
pub fn proposal(stay: &Stay, path: &str, after: Vec<u8>, executable: bool) -> Changed {
    let before = stay.host.entry(path).and_then(|entry| entry.bytes().ok());
    Changed { path: stay.host.locate(path), before, after, executable }
}

/// The directories of code that the user looks after. Those that the agent fills by itself,
/// with installed plugins or its own program, are left to it.
fn reviewed(stay: &Stay) -> impl Iterator<Item = &'static str> {
    let belongings = stay.adapter().belongings("");
    let is_managed = move |root: &str| {
        root.starts_with(".cache/") || belongings.iter().any(|it| it.starts_with(root))
    };
    stay.agent
        .home_settings
        .iter()
        .copied()
        .filter(move |root| root.ends_with('/') && !is_managed(root))
}

/// The files that a path stands for. `directory/*.md` stands for those directly in it.
fn expand<'a>(stay: &'a Stay, root: &str) -> Vec<(String, Entry<'a>)> {
    let (root, ending) = root.split_once("/*").unwrap_or((root, ""));
    let mut files = stay.host.walk(root, if ending.is_empty() { usize::MAX } else { 0 });
    files.retain(|(path, _)| path.ends_with(ending));
    files
}

/// The user's own scripts that their hooks, status line and MCP servers run.
fn scripts<'a>(stay: &'a Stay, given: &Given) -> Vec<(String, Entry<'a>)> {
    let mut words = Vec::new();
    for (path, (text, _)) in given {
        let file = stay.host.locate(path);
        let is_usable = Format::of(&file).is_some() && !(stay.host.jar_writable)(&file);
        let Some(value) =
            text.as_ref().filter(|_| is_usable).and_then(|text| settings::parse(&file, text).ok())
        else {
            continue;
        };
        each_text(&value, &mut |keys, text| {
            if keys.iter().any(|key| setting_runs_code(key)) && !keys.contains(&"env") {
                words.extend(shell_words::split(text).unwrap_or_default());
                words.push(text.to_owned());
            }
        });
    }
    let home = &stay.host.home.path;
    let script = |word: &String| {
        let word = word.trim_end_matches([';', ')']);
        let relative =
            ["~/", "$HOME/", "${HOME}/"].iter().find_map(|start| word.strip_prefix(start));
        let path = relative.or_else(|| Path::new(word).strip_prefix(home).ok()?.to_str())?;
        let absolute = home.join(path);
        let is_there = absolute.starts_with(&stay.places.project) || absolute == stay.places.binary;
        let entry = stay.host.entry(path).filter(|_| !is_there && !path.contains(".."))?;
        let is_script =
            SCRIPT_ENDINGS.iter().any(|ending| path.ends_with(ending)) || entry.is_executable();
        (is_script && entry.size() <= LARGEST_SCRIPT && home_credential(path).is_none())
            .then(|| (path.to_owned(), entry))
    };
    words.iter().filter_map(script).collect()
}
