//! Starts the container.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Child;

use belljar_sys::files::AtPath;

use crate::engine::Ownership;
use crate::error::{Error, Result};
use crate::{BINARY, Engine, Image};

/// The engine's own sandbox would stop belljar from building the stricter jar inside it.
const OPTIONS: &str = "run --rm --interactive --sig-proxy=false --pull=never --log-driver=none \
    --network=none --cap-drop=ALL --read-only --no-healthcheck --pids-limit=-1 --workdir=/ \
    --label=belljar --security-opt=no-new-privileges --security-opt=seccomp=unconfined \
    --security-opt=label=disable";
/// By default Podman takes two bytes of the stream as the keys that detach from a container.
const PODMAN_OPTIONS: &str =
    "--security-opt=unmask=ALL --detach-keys= --http-proxy=false --image-volume=ignore";
const DOCKER_OPTIONS: &str = "--security-opt=systempaths=unconfined --userns=host";

pub struct Spec<'a> {
    /// A static belljar for Linux, which the container runs with `args`.
    pub binary: &'a Path,
    pub args: &'a [&'a str],
    /// Shared, each at its own path.
    pub writable: &'a [PathBuf],
    pub read_only: &'a [PathBuf],
    /// A directory that must exist in the container, and that is not shared.
    pub home: &'a Path,
    /// Containers with the same owner have the same store.
    pub owner: &'a Path,
    /// Where belljar keeps its notes on volumes.
    pub receipts: &'a Path,
    /// An AppArmor profile that allows user namespaces, if the host needs one.
    pub apparmor: Option<&'a str>,
}

/// It ends when its stream is closed.
pub struct Container {
    engine: Engine,
    client: Child,
    complaints: File,
}

/// Two pipes.
pub struct Stream {
    pub input: OwnedFd,
    pub output: OwnedFd,
}

impl Image {
    /// Whether belljar runs as the container's root, which needs `CAP_SETFCAP` to build a jar.
    pub fn needs_a_capability(&self) -> bool {
        self.engine.ownership == Ownership::Root
    }

    pub fn start(&self, spec: &Spec) -> Result<(Container, Stream)> {
        let [binary, store] = self.volumes(spec.binary, spec.owner, spec.receipts)?;
        let mut command = self.engine.command();
        command.args(options(&self.engine, spec));
        command.arg(format!("--volume={}:{}:ro", binary.name, binary.target));
        command.arg(format!("--volume={}:{}", store.name, store.target));
        command.args(["--entrypoint", BINARY, &self.id]).args(spec.args);

        let spawn = || -> io::Result<(Container, Stream)> {
            let ((input, far_output), (far_input, output)) = (io::pipe()?, io::pipe()?);
            let complaints = tempfile::tempfile_in(spec.receipts)?;
            command.stdin(far_input).stdout(far_output).stderr(complaints.try_clone()?);
            // Ctrl-C is for the command, and reaches it through the stream.
            let client = { command }.process_group(0).spawn()?;
            let container = Container { engine: self.engine.clone(), client, complaints };
            Ok((container, Stream { input: input.into(), output: output.into() }))
        };
        Ok(spawn().at("run", self.engine.name)?)
    }
}

impl Container {
    /// Call once the stream has ended. Returns what the engine complained of, if it failed.
    pub fn wait(&mut self) -> Option<Error> {
        if self.client.wait().is_ok_and(|status| status.success()) {
            return None;
        }
        let mut said = Vec::new();
        self.complaints.rewind().and_then(|()| self.complaints.read_to_end(&mut said)).ok();
        Some(self.engine.failure("run".as_ref(), &said))
    }
}

fn options(engine: &Engine, spec: &Spec) -> Vec<String> {
    let own = if engine.is_podman { PODMAN_OPTIONS } else { DOCKER_OPTIONS };
    let mut options: Vec<String> =
        [OPTIONS, own].iter().flat_map(|it| it.split_whitespace()).map(str::to_owned).collect();
    options.push(format!("--security-opt=apparmor={}", spec.apparmor.unwrap_or("unconfined")));
    let (uid, gid) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    let as_user = format!("--user={uid}:{gid}");
    options.extend(match engine.ownership {
        Ownership::Same => vec![as_user],
        Ownership::Kept => vec![as_user, format!("--userns=keep-id:uid={uid},gid={gid}")],
        Ownership::Root => vec!["--user=0:0".to_owned(), "--cap-add=SETFCAP".to_owned()],
    });
    options.push(format!("--mount=type=tmpfs,{}", field("target", spec.home)));
    for (paths, access) in [(spec.writable, ""), (spec.read_only, ",readonly")] {
        options.extend(paths.iter().map(|path| {
            format!("--mount=type=bind,{},{}{access}", field("source", path), field("target", path))
        }));
    }
    options
}

/// Both engines read `--mount` as a row of CSV.
fn field(key: &str, path: &Path) -> String {
    format!("\"{key}={}\"", path.to_string_lossy().replace('"', "\"\""))
}
