//! Stand-ins for commands: an agent's starts it in the jar, a package manager's is vetted first.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use belljar_catalog::programs::PACKAGE_MANAGERS;
use belljar_event::command_line;
use belljar_sys::Dirs;
use belljar_sys::dirs::real_path;
use belljar_sys::files::{self, AtPath, FileError};

use crate::Home;

const MARK: &str = "# added by `belljar shim`";

pub struct Shims {
    /// Works once it comes first on PATH.
    pub directory: PathBuf,
    /// The start-up file of the user's shell.
    pub profile: PathBuf,
    /// What, in that file, puts the directory on PATH.
    pub line: String,
}

impl Shims {
    pub fn new(dirs: &Dirs, home: &Home) -> Self {
        let directory = dirs.state.join("shims");
        let under = |variable, default: &str| {
            home.variable(variable).map_or(home.path.join(default), PathBuf::from)
        };
        let shell = home.variable("SHELL").and_then(|shell| shell.rsplit('/').next());
        let profile = match shell {
            Some("bash") => home.path.join(".bashrc"),
            Some("zsh") => under("ZDOTDIR", "").join(".zshrc"),
            Some("fish") => under("XDG_CONFIG_HOME", ".config").join("fish/config.fish"),
            _ => home.path.join(".profile"),
        };
        let line = match shell {
            Some("fish") => format!("set -gx PATH {} $PATH {MARK}", quoted(&directory)),
            _ => format!("export PATH={}:\"$PATH\" {MARK}", quoted(&directory)),
        };
        Self { directory, profile, line }
    }

    pub fn list(&self) -> Result<Vec<String>, FileError> {
        let names = files::list(&self.directory)?.into_iter();
        Ok(names.filter_map(|name| name.into_string().ok()).collect())
    }

    /// `in_jar` names a variable that is set only in a jar, whose gateway checks the downloads.
    pub fn add(&self, program: &str, belljar: &Path, in_jar: &str) -> Result<(), FileError> {
        let (directory, belljar) = (quoted(&self.directory), quoted(belljar));
        let (purpose, start) = match PACKAGE_MANAGERS.contains(&program) {
            true => (
                "Checks what {} would install",
                format!("[ -n \"${in_jar}\" ] || {belljar} vet -- {program} \"$@\" || exit\nexec"),
            ),
            false => ("Starts {} in the jar", format!("exec {belljar} run --")),
        };
        let purpose = purpose.replace("{}", program);
        let script = format!(
            "#!/bin/sh\n\
            # {purpose}. `belljar shim --remove {program}` undoes this.\n\
            set -f; IFS=:; others=\n\
            for dir in $PATH; do [ \"$dir\" -ef {directory} ] || others=${{others:+$others:}}$dir; done\n\
            PATH=$others\n\
            {start} {program} \"$@\"\n"
        );
        let path = self.directory.join(program);
        files::write_private(&path, script.as_bytes())?;
        fs::set_permissions(&path, Permissions::from_mode(0o700)).at("write", &path)
    }

    /// Whether there was one.
    pub fn remove(&self, program: &str) -> Result<bool, FileError> {
        files::remove(&self.directory.join(program))
    }

    /// Adds the line to the start-up file or takes it out. Returns whether the file changed.
    pub fn put_on_path(&self, wanted: bool) -> Result<bool, FileError> {
        let path = real_path(&self.profile);
        let old = files::read(&path)?.unwrap_or_default();
        let is_ours = |line: &&[u8]| line.trim_ascii() == self.line.as_bytes();
        let lines = || old.split_inclusive(|&byte| byte == b'\n');
        if lines().any(|line| is_ours(&line)) == wanted {
            return Ok(false);
        }
        let mut new: Vec<u8> = lines().filter(|line| !is_ours(line)).flatten().copied().collect();
        if wanted {
            let gap = if new.last().is_some_and(|&last| last != b'\n') { "\n" } else { "" };
            new.extend(format!("{gap}{}\n", self.line).as_bytes());
        }
        files::write_private(&path, &new).map(|()| true)
    }
}

fn quoted(path: &Path) -> String {
    command_line(&[path.to_string_lossy().into_owned()])
}
