//! Podman or Docker, through its command line.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use belljar_sys::child::output_within;
use belljar_sys::files::AtPath;
use belljar_workspace::JarWritable;
use serde_json::Value;

use crate::error::{Error, Result};

/// Podman first, since it needs no root.
pub const ENGINES: [&str; 2] = ["podman", "docker"];
/// The first use of a large image can copy all of it, to change its files' owners.
pub(crate) const PATIENCE: Duration = Duration::from_secs(600);
const ARCHITECTURE: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };

#[derive(Clone, Debug)]
pub struct Engine {
    pub name: &'static str,
    program: PathBuf,
    /// An engine runs helpers from its PATH, so that leads nowhere that a jar could write.
    path: OsString,
    pub(crate) kind: Kind,
    pub(crate) ownership: Ownership,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Docker,
    /// It starts containers itself, and so can hand them descriptors.
    LocalPodman,
    /// The client of a service, as for a virtual machine.
    RemotePodman,
}

/// Which user in a container owns the files that the host's user owns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ownership {
    /// The one with the same id.
    Same,
    /// The same, once Podman is told to map it so.
    Kept,
    Root,
}

#[derive(Debug)]
pub struct Image {
    pub engine: Engine,
    pub id: String,
}

impl Image {
    /// Asks each engine until one has the image.
    pub fn find(name: &str, writable: &JarWritable) -> Result<Self> {
        if name.starts_with('-') || name.is_empty() || name.contains(char::is_whitespace) {
            return Err(Error::BadName(name.to_owned()));
        }
        let mut failure = Error::NoEngine;
        for engine in Engine::installed(writable) {
            match engine.and_then(|engine| engine.image(name)) {
                Ok(image) => return Ok(image),
                // An engine that could not be asked may be the one that has it.
                Err(error) if matches!(failure, Error::NoEngine | Error::NoImage { .. }) => {
                    failure = error;
                }
                Err(_) => {}
            }
        }
        Err(failure)
    }
}

impl Engine {
    pub fn installed(writable: &JarWritable) -> impl Iterator<Item = Result<Self>> {
        ENGINES.into_iter().filter_map(|name| {
            let (program, path) = (writable.find_program(name)?, writable.safe_path());
            let (kind, ownership) = (Kind::Docker, Ownership::Same);
            let unknown = Self { name, program, path, kind, ownership };
            let nature = unknown.as_rootless_podman().map_or_else(|| unknown.nature(), Ok);
            Some(nature.map(|(kind, ownership)| Self { kind, ownership, ..unknown }))
        })
    }

    /// `podman info` takes longer than a container does to start. This is quick, and only a
    /// rootless Podman on this kernel can do it.
    fn as_rootless_podman(&self) -> Option<(Kind, Ownership)> {
        let ask = || self.call(&["unshare", "cat", "/proc/self/uid_map"], None).ok();
        let ranges = (self.name == "podman").then(ask)??.lines().count();
        Some((Kind::LocalPodman, if ranges > 1 { Ownership::Kept } else { Ownership::Root }))
    }

    fn nature(&self) -> Result<(Kind, Ownership)> {
        let name = self.name;
        let refusal = |said: String| match said.to_lowercase().contains("permission denied") {
            true => Error::NoPermission { engine: name, said },
            false => Error::NotRunning { engine: name, said },
        };
        let info = match self.json(&["info", "--format", "{{json .}}"]) {
            Err(Error::Failed { said, .. }) => return Err(refusal(said)),
            other => other?,
        };
        // With a format, some versions of Docker succeed without a daemon.
        if let Some(said) = info["ServerErrors"][0].as_str() {
            return Err(refusal(said.to_owned()));
        }
        // `docker` may be a script that runs Podman.
        let kind = match info.get("host") {
            None => Kind::Docker,
            Some(host) if host["serviceIsRemote"] == false => Kind::LocalPodman,
            Some(_) => Kind::RemotePodman,
        };
        Ok((kind, ownership(&info)))
    }

    fn image(self, name: &str) -> Result<Image> {
        let is_missing = |said: &str| {
            ["no such image", "image not known"].iter().any(|it| said.to_lowercase().contains(it))
        };
        let details = match self.json(&["image", "inspect", name]) {
            Err(Error::Failed { said, .. }) if is_missing(&said) => {
                return Err(Error::NoImage { engine: self.name, image: name.to_owned() });
            }
            other => other?,
        };
        let [id, system, architecture] =
            ["Id", "Os", "Architecture"].map(|key| details[0][key].as_str().unwrap_or_default());
        if (system, architecture) != ("linux", ARCHITECTURE) {
            let (image, platform) = (name.to_owned(), format!("{system}/{architecture}"));
            return Err(Error::Platform { image, platform, wanted: ARCHITECTURE });
        }
        Ok(Image { id: id.to_owned(), engine: self })
    }

    /// Away from the project, so that no relative path in the engine's settings leads into it.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.current_dir("/").env("PATH", &self.path);
        command
    }

    /// Returns what it printed.
    pub(crate) fn call(&self, args: &[impl AsRef<OsStr>], input: Option<File>) -> Result<String> {
        let mut command = self.command();
        command.args(args).stdin(input.map_or_else(Stdio::null, Stdio::from));
        let output = output_within(&mut command, PATIENCE).at("run", &self.program)?;
        match output.status.success() {
            true => Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned()),
            false => Err(self.failure(args[0].as_ref(), &output.stderr)),
        }
    }

    fn failure(&self, verb: &OsStr, complaint: &[u8]) -> Error {
        Error::Failed { engine: self.name, verb: verb.display().to_string(), said: gist(complaint) }
    }

    fn json(&self, args: &[&str]) -> Result<Value> {
        serde_json::from_str(&self.call(args, None)?)
            .map_err(|error| self.failure(args[0].as_ref(), error.to_string().as_bytes()))
    }
}

/// What an engine printed, on one line and without its routine warnings.
pub(crate) fn gist(complaint: &[u8]) -> String {
    let complaint = String::from_utf8_lossy(complaint);
    let is_routine =
        |line: &str| ["level=warning", "Resource limits"].iter().any(|it| line.contains(it));
    let lines: Vec<_> =
        complaint.lines().filter(|line| !line.is_empty() && !is_routine(line)).collect();
    if lines.is_empty() { "nothing".to_owned() } else { lines.join(" ") }
}

/// What lets an engine's client find its settings, images and machine when `HOME` is changed.
pub fn engine_variables(home: &Path) -> Vec<(OsString, OsString)> {
    // Podman fails if this names a directory without that file.
    let docker = home.join(".docker/config.json").exists().then_some(("DOCKER_CONFIG", ".docker"));
    let usual = [("XDG_CONFIG_HOME", ".config"), ("XDG_DATA_HOME", ".local/share")]
        .into_iter()
        .chain(docker);
    let is_read = |name: &str| {
        ["DOCKER_", "CONTAINER", "XDG_", "TMPDIR"].iter().any(|start| name.starts_with(start))
    };
    let set = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_read));
    usual.map(|(name, path)| (name.into(), home.join(path).into())).chain(set).collect()
}

fn ownership(info: &Value) -> Ownership {
    let host = &info["host"];
    let mut options = info["SecurityOptions"].as_array().into_iter().flatten();
    // On Linux, Docker Desktop shares files through a user namespace.
    let is_desktop = cfg!(target_os = "linux") && info["OperatingSystem"] == "Docker Desktop";
    let is_rootless = host["security"]["rootless"] == true
        || options.any(|option| option == "name=rootless")
        || is_desktop;
    let has_other_ids = host["idMappings"]["uidmap"].get(1).is_some();
    if rustix::process::geteuid().is_root() || is_rootless && !has_other_ids {
        Ownership::Root
    } else if is_rootless {
        Ownership::Kept
    } else {
        Ownership::Same
    }
}
