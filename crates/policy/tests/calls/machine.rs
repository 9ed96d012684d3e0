//! A machine that exists only in memory.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use belljar_event::{Action, Decision};
use belljar_policy::{Facts, FileKind, Machine, RuleSettings, judge};

pub struct Fake {
    pub home: PathBuf,
    pub project: PathBuf,
    pub in_jar: bool,
    pub ignores_case: bool,
    own: Vec<PathBuf>,
    files: BTreeMap<PathBuf, (FileKind, String)>,
}

impl Fake {
    /// None of the paths that a call names exists.
    pub fn bare(home: &str) -> Self {
        let home = PathBuf::from(home);
        let own = [".local/state/belljar", ".config/belljar", ".local/bin/belljar"];
        Self {
            project: home.join("project"),
            own: own.iter().map(|path| home.join(path)).chain(["/etc/belljar".into()]).collect(),
            in_jar: false,
            ignores_case: false,
            files: BTreeMap::new(),
            home,
        }
    }

    pub fn lived_in(home: &str) -> Self {
        let files =
            ".ssh/id_rsa .ssh/id_rsa.pub .ssh/id_ed25519 .ssh/config .aws/credentials .aws/config
            .kube/config .npmrc .netrc .bashrc .gitconfig .cargo/env .config/gh/hosts.yml
            .config/nvim/init.lua .gnupg/private-keys-v1.d/a.key Documents/thesis.pdf project/.env
            project/.env.example project/README.md project/package.json project/src/main.rs
            project/src/app.ts project/tests/a.py project/build/out.o project/docs/a.md";
        let mut machine = Self::bare(home);
        for path in files.split_whitespace() {
            machine = machine.file(path, "");
        }
        machine
            .file("project/.git/HEAD", "ref: refs/heads/main\n")
            .file(".claude/settings.json", r#"{"hooks": {"command": "belljar hook claude"}}"#)
    }

    /// `path` is relative to the home.
    pub fn file(self, path: &str, text: &str) -> Self {
        self.add(path, FileKind::File, text)
    }

    pub fn link(self, path: &str, to: &str) -> Self {
        self.add(path, FileKind::Link(to.into()), "")
    }

    fn add(mut self, path: &str, kind: FileKind, text: &str) -> Self {
        let path = self.home.join(path);
        for directory in path.ancestors().skip(1) {
            self.files.insert(directory.to_owned(), (FileKind::Directory, String::new()));
        }
        self.files.insert(path, (kind, text.to_owned()));
        self
    }

    fn entry(&self, path: &Path) -> Option<(&PathBuf, &(FileKind, String))> {
        match self.ignores_case {
            true => self.files.iter().find(|(it, _)| it.as_os_str().eq_ignore_ascii_case(path)),
            false => self.files.get_key_value(path),
        }
    }

    pub fn judge(&self, call: &str) -> Decision {
        self.judge_with(call, &RuleSettings::default())
    }

    /// A call is a command, or an action in JSON.
    pub fn judge_with(&self, call: &str, settings: &RuleSettings) -> Decision {
        let action = match call.starts_with("{\"action\"") {
            true => serde_json::from_str(call).expect(call),
            false => Action::Shell { command: call.to_owned(), cwd: None },
        };
        judge(&[action], self, settings)
    }
}

impl Machine for Fake {
    fn home(&self) -> &Path {
        &self.home
    }

    fn cwd(&self) -> &Path {
        &self.project
    }

    fn variable(&self, name: &str) -> Option<String> {
        (name == "PATH").then(|| "/usr/bin:/bin".to_owned())
    }

    fn kind(&self, path: &Path) -> Option<FileKind> {
        self.entry(path).map(|(_, (kind, _))| kind.clone())
    }

    fn stored_name(&self, path: &Path) -> Option<String> {
        Some(self.entry(path)?.0.file_name()?.to_str()?.to_owned())
    }

    fn list(&self, directory: &Path, limit: usize) -> Vec<String> {
        let children = self.files.keys().filter(|path| path.parent() == Some(directory));
        children
            .filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()))
            .take(limit)
            .collect()
    }

    fn read(&self, path: &Path, _: usize) -> Option<String> {
        self.files
            .get(path)
            .filter(|(kind, _)| *kind == FileKind::File)
            .map(|(_, text)| text.clone())
    }
}

impl Facts for Fake {
    fn project(&self) -> &Path {
        &self.project
    }

    fn own_paths(&self) -> &[PathBuf] {
        &self.own
    }

    fn in_jar(&self) -> bool {
        self.in_jar
    }
}
