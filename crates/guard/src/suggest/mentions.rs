//! The withheld variables and key files that a project's own files name.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

use belljar_catalog::build_files::is_generated_directory;
use belljar_catalog::credentials::{home_credential, project_file};
use belljar_event::Protections;
use belljar_policy::config::Mount;
use belljar_sys::{Dirs, Tree};

/// Nearest the root first, where scripts and settings are.
const MOST_FILES: usize = 20_000;
const LARGEST_FILE: u64 = 256 << 10;

pub struct Mention {
    pub mount: Mount,
    /// The first file that names it.
    pub file: String,
}

pub fn find(dirs: &Dirs, project: &Path, given: &Protections) -> Vec<Mention> {
    let mut mentions: Vec<Mention> = Vec::new();
    let Some(tree) = Tree::open(project).ok().filter(|_| !given.held.is_empty()) else {
        return mentions;
    };
    for file in files(project) {
        let Ok(bytes) = tree.read(&file, LARGEST_FILE) else { continue };
        let text = String::from_utf8_lossy(&bytes);
        let variables = given.stripped_variables.iter().filter(|name| has_word(&text, name));
        let keys = home_paths(&text)
            .filter(|path| home_credential(path).is_some_and(|it| !it.mostly_settings));
        let keys = keys
            .map(|path| dirs.home.join(path))
            .filter(|path| path.is_file() && !given.passed_files.contains(&dirs.display(path)));
        for mount in variables.cloned().map(Mount::Variable).chain(keys.map(Mount::Path)) {
            if mentions.iter().all(|known| known.mount != mount) {
                mentions.push(Mention { mount, file: file.to_string_lossy().into_owned() });
            }
        }
    }
    mentions
}

fn files(project: &Path) -> Vec<PathBuf> {
    let (mut files, mut directories) = (Vec::new(), VecDeque::from([PathBuf::new()]));
    while let Some(directory) = directories.pop_front().filter(|_| files.len() < MOST_FILES) {
        for entry in fs::read_dir(project.join(&directory)).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            match entry.file_type() {
                Ok(kind) if kind.is_dir() && name != ".git" && !is_generated_directory(&name) => {
                    directories.push_back(directory.join(name));
                }
                Ok(kind) if kind.is_file() && project_file(&name).is_none() => {
                    files.push(directory.join(name))
                }
                _ => {}
            }
        }
    }
    files
}

fn has_word(text: &str, word: &str) -> bool {
    let is_part = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(word).any(|(at, _)| {
        !text[..at].ends_with(is_part) && !text[at + word.len()..].starts_with(is_part)
    })
}

fn home_paths(text: &str) -> impl Iterator<Item = &str> {
    let starts = ["~/", "$HOME/", "${HOME}/"].into_iter().flat_map(|home| text.split(home).skip(1));
    let is_end = |c: char| !c.is_alphanumeric() && !"._-/".contains(c);
    let paths = starts.filter_map(move |rest| rest.split(is_end).next());
    paths.map(|path| path.trim_end_matches('.')).filter(|path| !path.contains(".."))
}
