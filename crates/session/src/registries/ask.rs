//! Asks a package manager about its settings, using nothing that a jar could have written.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::Duration;
use std::{env, fs};

use belljar_sys::Dirs;
use belljar_sys::child::output_within;
use belljar_sys::files::create_private_dir;
use belljar_workspace::JarWritable;

use super::managers::Manager;

const PATIENCE: Duration = Duration::from_secs(10);

pub struct Asker {
    writable: JarWritable,
    variables: BTreeMap<String, String>,
    home: PathBuf,
    /// For what the tools write. Not under `TMPDIR`, which may be in a project.
    scratch: PathBuf,
}

/// One installed package manager.
pub struct Tool<'a> {
    asker: &'a Asker,
    manager: &'a Manager,
    program: PathBuf,
    settings: Vec<PathBuf>,
    /// False if a jar could have written one of its settings files, as when they are links into a
    /// project. It is then asked for its defaults alone.
    trusts_settings: bool,
}

/// The user's variables, without those that lead to where a jar could write.
pub(crate) fn untainted_variables(writable: &JarWritable) -> BTreeMap<String, String> {
    let is_tainted = |word: &str| word.starts_with('/') && writable.contains(Path::new(word));
    let mut variables: BTreeMap<String, String> = env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .filter(|(_, value)| {
            // A path with spaces is one word in the first split, and an option's value in the second.
            !value.split(':').chain(value.split([':', '=', ' ', '"', '\''])).any(is_tainted)
        })
        .collect();
    let path = env::var("PATH").unwrap_or_default();
    let trusted: Vec<_> =
        path.split(':').filter(|dir| !writable.contains(Path::new(dir))).collect();
    variables.insert("PATH".to_owned(), trusted.join(":"));
    variables
}

impl Asker {
    pub fn new(dirs: &Dirs) -> belljar_workspace::Result<Self> {
        let writable = JarWritable::load(dirs)?;
        let variables = untainted_variables(&writable);
        let scratch = dirs.state.join("registries/scratch");
        create_private_dir(&scratch)?;
        Ok(Self { writable, variables, home: dirs.home.clone(), scratch })
    }

    pub fn tool<'a>(&'a self, manager: &'a Manager) -> Option<Tool<'a>> {
        let program = manager.programs.iter().find_map(|name| self.writable.find_program(name))?;
        let settings: Vec<_> =
            manager.settings.iter().filter_map(|file| self.expand(file)).collect();
        let trusts_settings = !settings.iter().any(|file| self.writable.contains(file));
        Some(Tool { asker: self, manager, program, settings, trusts_settings })
    }

    /// Resolves a leading `~` or `$VARIABLE`.
    fn expand(&self, path: &str) -> Option<PathBuf> {
        let (first, rest) = path.split_once('/').unwrap_or((path, ""));
        let variable = |name| self.variables.get(name).filter(|value| value.starts_with('/'));
        let base = match first.strip_prefix('$') {
            Some(name) => variable(name).map(PathBuf::from).or_else(|| match name {
                "XDG_CONFIG_HOME" => Some(self.home.join(".config")),
                "CARGO_HOME" => Some(self.home.join(".cargo")),
                _ => None,
            })?,
            None if first == "~" => self.home.clone(),
            None => return Some(path.into()),
        };
        Some(if rest.is_empty() { base } else { base.join(rest) })
    }
}

impl Tool<'_> {
    /// Changes whenever the tool's answer might.
    pub fn fingerprint(&self) -> String {
        let stamp = |file: &PathBuf| {
            let data = fs::metadata(file).ok();
            format!("{file:?} {:?}", data.map(|data| (data.ino(), data.ctime(), data.ctime_nsec())))
        };
        let files: Vec<_> = self.settings.iter().chain([&self.program]).map(stamp).collect();
        let facts = (files, self.variables().collect::<Vec<_>>(), self.trusts_settings);
        blake3::hash(format!("{facts:?}").as_bytes()).to_string()
    }

    pub fn program_name(&self) -> &str {
        self.program.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    /// The variables that configure this tool.
    pub fn variables(&self) -> impl Iterator<Item = (&String, &String)> {
        self.asker.variables.iter().filter(|(name, _)| {
            let name = name.to_ascii_uppercase();
            self.manager.prefixes.iter().any(|prefix| name.starts_with(prefix))
        })
    }

    /// The text of each of its settings files, weakest first.
    pub fn settings(&self) -> impl Iterator<Item = String> {
        self.settings.iter().filter_map(|file| self.read(file))
    }

    pub fn path(&self, path: &str) -> Option<PathBuf> {
        self.asker.expand(path)
    }

    pub fn read(&self, file: &Path) -> Option<String> {
        let bytes = Some(file).filter(|file| !self.asker.writable.contains(file)).map(fs::read)?;
        Some(belljar_sys::files::decode(&bytes.ok()?).into_owned())
    }

    /// What the tool prints, if it succeeds.
    pub fn ask(&self, args: &[&str]) -> Option<String> {
        let output = self.run(args)?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// Runs in the root directory, where no project's settings apply.
    pub fn run(&self, args: &[&str]) -> Option<Output> {
        let scratch = &self.asker.scratch;
        // Through `env`, which can start a script that has no `#!` line, as pnpm's may be.
        let mut command = Command::new("/usr/bin/env");
        command.arg(&self.program).args(args).current_dir("/").stdin(Stdio::null());
        command.env_clear().envs(&self.asker.variables).envs(QUIET);
        // Asking must not write to the user's caches.
        for variable in ["npm_config_cache", "YARN_CACHE_FOLDER", "CARGO_HOME"] {
            command.env(variable, scratch);
        }
        if !self.trusts_settings {
            command.env("HOME", scratch).env("XDG_CONFIG_HOME", scratch);
            command.env("RUSTUP_HOME", self.asker.home.join(".rustup"));
        }
        output_within(&mut command, PATIENCE).ok()
    }
}

/// Keeps the tools, and the version managers in front of them, off the network.
const QUIET: [(&str, &str); 10] = [
    ("CARGO_HTTP_PROXY", "none://"),
    ("CARGO_NET_OFFLINE", "false"),
    ("CARGO_NET_RETRY", "0"),
    ("COLUMNS", "1000"),
    ("COREPACK_ENABLE_NETWORK", "0"),
    ("GOTOOLCHAIN", "local"),
    ("MISE_OFFLINE", "1"),
    ("NO_COLOR", "1"),
    ("RUSTUP_AUTO_INSTALL", "0"),
    ("npm_config_update_notifier", "false"),
];
