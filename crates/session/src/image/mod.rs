//! A jar in a container, made from the user's image. Its warden runs there, and everything else
//! on the host.

mod ends;
mod hearing;
mod remote;
pub(crate) mod wire;

use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use belljar_catalog::programs::PACKAGE_CACHES;
use belljar_catalog::toolchains::CACHE_DIRECTORIES;
use belljar_container::mirror::{Mirror, Scope};
use belljar_container::{Image, SCRATCH, Spec};
use belljar_jar::{Access, Source};
use belljar_sys::{Dirs, Tree, signals};
use belljar_workspace::Project;

use self::remote::Remote;
use self::wire::{Brief, Order, Outcome};
use crate::downloads::caches::era;
use crate::enclosure::{Blueprint, Built, Guarantees};
use crate::error::During;
use crate::layout::home_of;
use crate::{Error, Result, docker, hooks, ssh};

/// The hidden command with which belljar starts in a container.
pub const WARDEN: &str = "warden";

pub(crate) struct Inputs<'a> {
    pub(crate) dirs: &'a Dirs,
    pub(crate) project: &'a Project,
    pub(crate) image: &'a Image,
    pub(crate) authority: &'a [u8],
    pub(crate) forwards_ssh: bool,
    /// The variables that the user named.
    pub(crate) named: Vec<&'a str>,
}

pub(crate) fn build(inputs: &Inputs, blueprint: Blueprint) -> Result<Built> {
    let Inputs { dirs, project, image, .. } = inputs;
    let state = project.state_dir();
    let (mut writable, mut read_only, mut copied) = (Vec::new(), Vec::new(), Vec::new());
    for mount in &blueprint.plan.mounts {
        let Source::Host(path, access) = &mount.source else { continue };
        let path = Path::new(path);
        let is_shared = |others: &[PathBuf]| others.iter().any(|other| path.starts_with(other));
        match path.strip_prefix(state) {
            Ok(inside) => copied.push(inside.to_owned()),
            Err(_) if is_shared(&writable) => {}
            Err(_) if *access == Access::Writable => writable.push(path.to_owned()),
            Err(_) if !is_shared(&read_only) => read_only.push(path.to_owned()),
            Err(_) => {}
        }
    }
    let home = home_of(project).strip_prefix(state).map(Path::to_owned).unwrap_or_default();
    let except = CACHE_DIRECTORIES.iter().map(|cache| home.join(cache)).collect();

    let [uid, gid] = <[u32; 2]>::from(belljar_sys::own_user()).map(|id| id.to_string());
    let merged = (is_one_stream()).then_some("--merged");
    let (container, stream) = image.start(&Spec {
        binary: &linux_binary()?,
        args: &Vec::from_iter([WARDEN, &uid, &gid].into_iter().chain(merged)),
        writable: &writable,
        read_only: &read_only,
        home: &dirs.home,
        owner: state,
        scratch: &dirs.state.join(SCRATCH),
    })?;
    let pid = container.pid();
    let mirror = Mirror::new(state).during("open the project's state")?;
    let has_terminal = blueprint.plan.terminal.is_some();
    let scope = Scope { mounted: copied.clone(), within: copied, except };
    // Only the console may take the user's signals.
    let remote =
        signals::shielded(|| Remote::new(container, stream, mirror, scope, home, has_terminal));
    let remote = remote.during("reach the container")?;

    let mut guarantees = remote.build(&brief(inputs, blueprint))?;
    let capability =
        "this engine gives your files to its root, who needs CAP_SETFCAP to build a jar";
    let weaker = [
        ("container with no network and a read-only root", None),
        ("container with no capabilities", image.needs_a_capability().then_some(capability)),
        ("the jar's home after a crash", Some("it is copied back when the session ends")),
    ];
    guarantees.others.extend(weaker.map(|(name, lost)| (name.into(), lost.map(str::to_owned))));
    let own_directory = Tree::open(remote.own_directory()).during("create a directory")?;
    Ok(Built { enclosure: Arc::new(remote), pid, own_directory, guarantees })
}

fn brief(inputs: &Inputs, blueprint: Blueprint) -> Brief {
    let variables = blueprint.plan.environment.iter().filter(|(name, value)| {
        env::var_os(name).as_ref() == Some(value) && inputs.named.iter().all(|it| name != it)
    });
    let sockets = [hooks::SOCKET, docker::SOCKET].into_iter();
    let state = inputs.project.state_dir();
    Brief {
        inherited: variables.map(|(name, _)| name.clone()).collect(),
        blueprint,
        state: state.to_owned(),
        eras: PACKAGE_CACHES.iter().map(|(it, _)| (*it, era(state, *it))).collect(),
        own_sockets: sockets
            .chain(inputs.forwards_ssh.then_some(ssh::SOCKET))
            .map(Into::into)
            .collect(),
        user_name: crate::layout::user_name(),
        boot: boot(),
        authority: inputs.authority.to_vec(),
    }
}

impl Remote {
    fn build(&self, brief: &Brief) -> Result<Guarantees> {
        let version: String = self.reached(self.orders.converse(wire::hear))?;
        if version != wire::VERSION {
            let own = wire::VERSION;
            return Err(Error::Warden(format!(
                "the belljar for containers is {version}, and this one {own}\nInstall belljar again."
            )));
        }
        self.send_home()?;
        let built = self.orders.converse(|channel| {
            wire::say(channel, &Order::Build)?;
            channel.send(brief, &[])?;
            wire::hear::<Outcome<Guarantees>>(channel)
        });
        self.reached(built)?.map_err(Error::Warden)
    }
}

/// Tells one running kernel from another.
pub(crate) fn boot() -> Option<String> {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()
}

/// If output and errors go to the same place, they must stay in order.
fn is_one_stream() -> bool {
    let [output, errors] = [std::io::stdout().as_fd(), std::io::stderr().as_fd()]
        .map(|stream| rustix::fs::fstat(stream).ok().map(|it| (it.st_dev, it.st_ino)));
    output == errors
}

/// What a container runs: this program or, on macOS, the one that was installed with it.
pub fn linux_binary() -> Result<PathBuf> {
    let own = env::current_exe().during("find belljar itself")?;
    if cfg!(target_os = "linux") {
        return Ok(own);
    }
    let own = belljar_sys::dirs::real_path(&own);
    let binary = own.ancestors().nth(2).unwrap_or(&own).join("share/belljar/belljar-linux");
    if binary.is_file() { Ok(binary) } else { Err(Error::NoLinuxBinary(binary)) }
}
