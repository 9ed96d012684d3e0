//! The paths among a tool's arguments, and what it does to them.

use belljar_shell::{Effect, Source, Target, glob};
use serde_json::Value;

use super::names::Words;
use super::{PARTS, Tool};
use crate::effects::shown;

pub(super) const PATHS: &str = "path paths pathname file files filename filenames filepath \
    filepaths dir dirs dirname dirpath directory directories folder folders source src destination \
    dest dst attachment attachments";
pub(super) const DIRECTORIES: [&str; 5] =
    ["cwd", "workdir", "working_directory", "directory", "repo_path"];
/// These name a file only for some tools.
const THINGS: &str = "target targets name names uri uris location input output item items resource";
/// These say where a tool works, and not what it works on.
const SURROUNDINGS: &str = "repo repository project workspace cwd workdir working";
/// A tool with no other word in its name works on files.
const PLAIN: &str = "read view cat open write edit append save delete remove rm";
const CONTENTS: [&str; 4] = ["content", "contents", "file_text", "text"];

/// What a tool does to the paths that it is given.
#[derive(Clone, Copy, PartialEq)]
enum Verb {
    Name,
    Read,
    Search,
    Write,
    /// It may read or write.
    Either,
    Copy,
    Move,
    Delete,
    Send,
}

impl Verb {
    fn of(name: &Words) -> Option<Self> {
        let verbs = [
            ("delete remove rm unlink", Self::Delete),
            ("move rename mv", Self::Move),
            ("copy cp", Self::Copy),
            ("upload send attach post publish share", Self::Send),
            ("write edit append save create update put patch replace insert", Self::Write),
            ("modify set overwrite download export screenshot touch chmod", Self::Either),
            ("grep search", Self::Search),
            ("list ls tree stat info exists glob find", Self::Name),
            ("read view get show cat", Self::Read),
        ];
        verbs.into_iter().find(|(list, _)| name.has(list)).map(|(_, verb)| verb)
    }
}

pub(super) fn looks_like_a_path(text: &str) -> bool {
    ["/", "~/", "./", "../", "$HOME/", "${HOME}/"].iter().any(|start| text.starts_with(start))
        || text.contains("/../") && !text.contains(' ')
}

impl Tool<'_> {
    /// What is done to a text, if it is a path.
    pub(super) fn named(&self, key: &Words, text: &str, parent: &Value) -> Vec<Effect> {
        let is_at_home = || {
            let path = Target::named(text, self.machine).path;
            (text == "~" || looks_like_a_path(text))
                && std::path::Path::new(&path).starts_with(self.machine.home())
        };
        let is_for_files = || {
            self.is("file files fs filesystem") && !self.is("search") || self.name.are_all(PLAIN)
        };
        let is_path = key.has(PATHS)
            || key.are_all(THINGS) && (is_for_files() && !text.contains(' ') || is_at_home());
        // server-filesystem drops these.
        let text = if is_path { text.trim().trim_matches(['"', '\'']) } else { text };
        // A line break hides nothing if the name that holds it is stepped out of.
        let is_lines = text.contains('\n') && (key.has("source src") || !text.contains("/../"));
        if text.is_empty() || is_lines || !is_path && !looks_like_a_path(text) {
            return Vec::new();
        }
        let here = Target::named(text, self.machine);
        let directory = DIRECTORIES.iter().find_map(|key| parent[key].as_str());
        let directory = directory.filter(|it| *it != text && !text.starts_with(['/', '~', '$']));
        let there = directory.map(|it| Target::at(&Target::named(it, self.machine).path, text));
        let targets = there.filter(|there| there.path != here.path).into_iter().chain([here]);
        let pattern = glob::has_wildcard(text);
        targets.flat_map(|it| self.path(Target { pattern, ..it }, key, is_path, parent)).collect()
    }

    fn verb(&self) -> Verb {
        // A field may be one that the server ignores, so it never makes the verb a milder one.
        let chosen = || {
            let fields = ["action", "operation", "op", "command"].iter();
            let words = fields.filter_map(|key| self.arguments[key].as_str());
            let mut verbs =
                words.filter(|it| !it.contains(' ')).filter_map(|it| Verb::of(&Words::of(it)));
            verbs.find(|verb| !matches!(verb, Verb::Name | Verb::Read))
        };
        let has_content = || CONTENTS[..3].iter().any(|key| self.arguments[key].is_string());
        match Verb::of(&self.name) {
            Some(Verb::Delete | Verb::Move) if self.is(PARTS) && !self.name.ends_in(PATHS) => {
                Verb::Either
            }
            // server-filesystem's matches names, and reads no file.
            Some(Verb::Search) if self.is_by_name() => Verb::Read,
            Some(verb) => verb,
            None => match chosen() {
                Some(Verb::Write) => Verb::Either,
                Some(verb) => verb,
                None if has_content() => Verb::Either,
                None => Verb::Read,
            },
        }
    }

    fn is_by_name(&self) -> bool {
        let mut keys = self.arguments.as_object().into_iter().flat_map(|fields| fields.keys());
        self.is("files")
            && self.name.are_all("search files")
            && keys.all(|key| ["path", "pattern", "excludePatterns"].contains(&key.as_str()))
    }

    fn path(&self, target: Target, key: &Words, is_path: bool, parent: &Value) -> Vec<Effect> {
        let write = |target| {
            let text = CONTENTS.iter().find_map(|key| parent[key].as_str());
            vec![Effect::Write { target, text: text.map(str::to_owned), from: Vec::new() }]
        };
        let read = Effect::Read { target: target.clone() };
        let pass = |target| vec![Effect::Pass { target, program: self.server.to_owned() }];
        match self.verb() {
            _ if key.has("destination dest dst output to new save") => write(target),
            Verb::Name => Vec::new(),
            Verb::Delete | Verb::Move if key.has(SURROUNDINGS) && !self.is(SURROUNDINGS) => {
                pass(target)
            }
            Verb::Send => {
                let (host, sends) = (self.server.to_owned(), vec![Source::File(target)]);
                vec![read, Effect::Connect { host, sends, signs_in_with: Vec::new() }]
            }
            Verb::Move => vec![read, Effect::Move { target: target.recursive(true) }],
            Verb::Copy => vec![Effect::Read { target: target.recursive(true) }],
            // Under another name, text that starts with a slash may be an address in some other system.
            _ if !is_path => pass(target),
            Verb::Read => shown(target),
            Verb::Search => shown(target.recursive(true)),
            Verb::Write => write(target),
            Verb::Either => shown(target.clone()).into_iter().chain(write(target)).collect(),
            Verb::Delete => vec![Effect::Delete { target: target.recursive(true) }],
        }
    }
}
