//! The files of pip, uv, poetry, pdm and pipenv.

use belljar_event::Ecosystem::Pypi;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::syntax::{self, members, registry_range, strings, without_comment};
use super::{Contents, Include, Malformed};
use crate::spec;

/// Beside `\n`, where Python ends a line.
const LINE_ENDS: [char; 8] =
    ['\x0b', '\x0c', '\x1c', '\x1d', '\x1e', '\u{85}', '\u{2028}', '\u{2029}'];

pub(super) fn requirements(text: &str, contents: &mut Contents) -> Result<(), Malformed> {
    let (mut outcome, mut joined) = (Ok(()), String::new());
    // The empty line ends a last one that asks to be continued.
    let lines = text.lines().chain([""]).enumerate();
    for (index, line) in lines.flat_map(|(at, line)| line.split(LINE_ENDS).map(move |it| (at, it)))
    {
        let line = without_comment(line, "#");
        joined.push_str(line.trim_end_matches('\\'));
        if !line.ends_with('\\') {
            if requirement(joined.trim(), contents).is_none() {
                outcome = outcome.and(Err(Malformed::at(index + 1, "expected a requirement")));
            }
            joined.clear();
        }
    }
    outcome
}

fn requirement(line: &str, contents: &mut Contents) -> Option<()> {
    if line.starts_with('-') {
        // uv takes the rest of the line for the name, where pip splits it as a shell would.
        let whole = Vec::from_iter(line.splitn(2, char::is_whitespace).map(str::to_owned));
        let split = shell_words::split(line).unwrap_or_default();
        for path in included(&whole).chain(included(&split)) {
            let path = path.strip_prefix("file://").or(path.strip_prefix("file:")).unwrap_or(path);
            contents.includes.push(Include { path: path.to_owned(), read_as: "requirements.txt" });
        }
    } else if !line.is_empty() {
        let line = without_comment(line, "--");
        let is_path = line.contains('/') || line.starts_with(['.', '$']);
        let wanted = spec::pypi(line);
        // A comparison needs a version after it.
        let is_cut = line.ends_with(['=', '<', '>', '~']);
        (is_path || wanted.is_some() && !is_cut).then_some(())?;
        contents.wanted.extend(wanted);
    }
    Some(())
}

/// The files after `-r`, `-c` and their long forms, which pip lets one cut short.
fn included(words: &[String]) -> impl Iterator<Item = &str> {
    words.iter().enumerate().filter_map(|(at, word)| {
        let joined = match word.starts_with("--requirem") || word.starts_with("--cons") {
            true => word.split_once('=').map_or("", |(_, path)| path),
            false => word.strip_prefix("-r").or(word.strip_prefix("-c"))?,
        };
        let path = if joined.is_empty() { words.get(at + 1)?.as_str() } else { joined };
        Some(path.trim_start_matches('=').trim())
    })
}

/// `uv.lock`, `poetry.lock`, `pdm.lock` and `pylock.toml`.
pub(super) fn lock(text: &str, contents: &mut Contents) -> Result<(), Malformed> {
    #[derive(Deserialize)]
    struct Lock {
        #[serde(default, alias = "packages")]
        package: Vec<Entry>,
    }
    #[derive(Deserialize)]
    struct Entry {
        name: String,
        version: Option<String>,
        #[serde(default)]
        source: Value,
        #[serde(alias = "vcs", alias = "git", alias = "path")]
        directory: Option<IgnoredAny>,
    }
    for Entry { name, version, source, directory } in syntax::toml::<Lock>(text)?.package {
        let is_local = ["editable", "virtual", "directory", "git"]
            .iter()
            .any(|kind| source.get(kind).is_some() || source["type"] == *kind);
        match version.filter(|_| !is_local && directory.is_none()) {
            Some(version) => contents.lock(Pypi, &name, &version),
            None => contents.own.push(name),
        }
    }
    Ok(())
}

pub(super) fn pipenv_lock(text: &str, contents: &mut Contents) -> Result<(), Malformed> {
    let lock: Value = syntax::json(text)?;
    members(&lock).filter(|(name, _)| *name != "_meta").for_each(|(_, it)| table(contents, it));
    Ok(())
}

/// `pyproject.toml` and `Pipfile`.
pub(super) fn manifest(text: &str, contents: &mut Contents) -> Result<(), Malformed> {
    let file: Value = syntax::toml(text)?;
    let (project, poetry, uv) = (&file["project"], &file["tool"]["poetry"], &file["tool"]["uv"]);
    contents.own.extend(project["name"].as_str().map(str::to_owned));
    let elsewhere = members(&uv["sources"]).filter(|(_, source)| registry_range(source).is_none());
    contents.own.extend(elsewhere.map(|(name, _)| name.to_owned()));
    contents.members(strings(&uv["workspace"]["members"]), "pyproject.toml");

    let groups =
        members(&project["optional-dependencies"]).chain(members(&file["dependency-groups"]));
    let lists = [
        &file["dependencies"],
        &project["dependencies"],
        &file["build-system"]["requires"],
        &uv["dev-dependencies"],
        &uv["override-dependencies"],
    ];
    let lists = lists.into_iter().chain(groups.map(|(_, list)| list));
    contents.wanted.extend(lists.flat_map(strings).filter_map(spec::pypi));

    let groups = members(&poetry["group"]).map(|(_, group)| &group["dependencies"]);
    let tables = [
        &poetry["dependencies"],
        &poetry["dev-dependencies"],
        &file["packages"],
        &file["dev-packages"],
    ];
    tables.into_iter().chain(groups).for_each(|it| table(contents, it));
    Ok(())
}

/// The block of TOML in the comments of a script that `uv run` takes.
pub(super) fn script(text: &str, contents: &mut Contents) -> Result<(), Malformed> {
    let Some(start) = text.lines().position(|line| line.trim_end() == "# /// script") else {
        return Ok(());
    };
    let block = text.lines().skip(start + 1).take_while(|line| line.trim_end() != "# ///");
    let block: String = block.flat_map(|line| [line.trim_start_matches('#'), "\n"]).collect();
    manifest(&block, contents).map_err(|fault| Malformed { line: fault.line + start + 1, ..fault })
}

fn table(contents: &mut Contents, table: &Value) {
    for (name, entry) in members(table).filter(|(name, _)| *name != "python") {
        registry_range(entry).into_iter().for_each(|range| contents.want(Pypi, name, range));
    }
}
