//! Starts the container.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Child};
use std::time::{Duration, UNIX_EPOCH};

use belljar_sys::files::AtPath;

use crate::engine::{Kind, Ownership, gist};
use crate::error::{Error, Result};
use crate::{BINARY, Engine, Image};

/// The engine's own sandbox would stop belljar from building the stricter jar inside it.
const OPTIONS: &str = "run --rm --interactive --sig-proxy=false --pull=never \
    --network=none --cap-drop=ALL --read-only --stop-signal=KILL --no-healthcheck --pids-limit=-1 --workdir=/ \
    --label=belljar --security-opt=no-new-privileges --security-opt=seccomp=unconfined \
    --security-opt=label=disable";
const PODMAN_OPTIONS: &str = "--security-opt=unmask=ALL --http-proxy=false --image-volume=ignore";
/// The container gets the pipes themselves, and no byte passes Podman or conmon.
const DIRECT: &str = "--log-driver=passthrough";
/// Podman takes these bytes, if each comes in a read of its own, as the keys that detach from a
/// container. Its remote client refuses an empty list, so this is one that no stream will match.
const RELAYED: &str = "--log-driver=none --detach-keys=ctrl-_,ctrl-^,ctrl-],ctrl-x,ctrl-_,ctrl-w,\
    ctrl-v,ctrl-^,ctrl-u,ctrl-t,ctrl-],ctrl-s,ctrl-r,ctrl-x,ctrl-y,ctrl-z";
const DOCKER_OPTIONS: &str = "--security-opt=systempaths=unconfined --userns=host";

/// How long an engine may take to remove a container that has ended.
const GRACE: Duration = Duration::from_secs(20);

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
    /// For a lock and temporary files.
    pub scratch: &'a Path,
}

/// It ends when its stream is closed.
pub struct Container {
    engine: Engine,
    name: String,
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
        let [binary, store] = self.volumes(spec.binary, spec.owner, spec.scratch)?;
        let mut command = self.engine.command();
        let moment = UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
        let name = format!("belljar-{}-{moment:x}", process::id());
        command.args(options(&self.engine, spec)).args(["--name", &name]);
        command.arg(format!("--volume={}:{}:ro", binary.name, binary.target));
        command.arg(format!("--volume={}:{}", store.name, store.target));
        command.args(["--entrypoint", BINARY, &self.id]).args(spec.args);

        let spawn = || -> io::Result<(Container, Stream)> {
            let ((input, far_output), (far_input, output)) = (io::pipe()?, io::pipe()?);
            let complaints = tempfile::tempfile_in(spec.scratch)?;
            command.stdin(far_input).stdout(far_output).stderr(complaints.try_clone()?);
            // Ctrl-C is for the command, and reaches it through the stream.
            let client = { command }.process_group(0).spawn()?;
            let container = Container { engine: self.engine.clone(), name, client, complaints };
            Ok((container, Stream { input: input.into(), output: output.into() }))
        };
        Ok(spawn().at("run", self.engine.name)?)
    }
}

impl Container {
    /// Of the engine's client, which ends with the container.
    pub fn pid(&self) -> u32 {
        self.client.id()
    }

    /// Call once the stream has ended. Returns what the engine complained of, if it failed.
    pub fn stop(&mut self) -> Option<Error> {
        let has_ended = |pid| belljar_sys::child::ends_within(pid, GRACE).unwrap_or(true);
        if !has_ended(self.pid()) {
            self.client.kill().ok();
        }
        let status = self.client.wait().ok().filter(|status| !status.success())?;
        // It may have outlived its client.
        self.engine.call(&["rm", "--force", "--volumes", &self.name], None).ok();
        let mut said = Vec::new();
        self.complaints.rewind().and_then(|()| self.complaints.read_to_end(&mut said)).ok();
        Some(Error::Ended { engine: self.engine.name, status, said: gist(&said) })
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        if matches!(self.client.try_wait(), Ok(None)) {
            self.stop();
        }
    }
}

fn options(engine: &Engine, spec: &Spec) -> Vec<String> {
    let (own, streams) = match engine.kind {
        Kind::Docker => (DOCKER_OPTIONS, "--log-driver=none"),
        Kind::LocalPodman => (PODMAN_OPTIONS, DIRECT),
        Kind::RemotePodman => (PODMAN_OPTIONS, RELAYED),
    };
    let mut options: Vec<String> = [OPTIONS, own, streams]
        .iter()
        .flat_map(|it| it.split_whitespace())
        .map(Into::into)
        .collect();
    options.push(format!("--security-opt=apparmor={}", apparmor_profile(engine)));
    let (uid, gid) = belljar_sys::own_user();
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

/// Where AppArmor restricts user namespaces, a container that root starts needs the profile of
/// `belljar apparmor`. A rootless engine has a profile of its own.
fn apparmor_profile(engine: &Engine) -> String {
    let profiles = fs::read_dir("/etc/apparmor.d").into_iter().flatten().flatten();
    let mut names = profiles.filter_map(|entry| entry.file_name().into_string().ok());
    let own = names.find(|name| name.starts_with("belljar."));
    own.filter(|_| engine.ownership == Ownership::Same).unwrap_or_else(|| "unconfined".to_owned())
}

/// Both engines read `--mount` as a row of CSV.
fn field(key: &str, path: &Path) -> String {
    format!("\"{key}={}\"", path.to_string_lossy().replace('"', "\"\""))
}
