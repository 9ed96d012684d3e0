//! Builds the jar's file system. No link is followed, on the host's side or on the jar's: parts
//! of both were writable by an earlier jar.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use belljar_sys::files::if_exists;
use belljar_sys::{Tree, kernel};
use rustix::fs::{self, FileType, Mode, OFlags};
use rustix::mount::{
    self, FsMountFlags, FsOpenFlags, MountAttrFlags as Attributes, MountPropagationFlags,
    MoveMountFlags, OpenTreeFlags, UnmountFlags,
};

use super::failure::During;
use crate::{Access, JarError, Mount, Source};

const DEVICES: [&str; 6] = ["null", "zero", "full", "random", "urandom", "tty"];
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("fd", "/proc/self/fd"),
    ("stdin", "/proc/self/fd/0"),
    ("stdout", "/proc/self/fd/1"),
    ("stderr", "/proc/self/fd/2"),
    ("ptmx", "pts/ptmx"),
];
const TEMPORARY: [&str; 3] = ["tmp", "var/tmp", "dev/shm"];
/// The kernel lets uid 0 write these without any capability.
const ROOT_WRITABLE_PROC: [&str; 9] =
    ["sys", "sysrq-trigger", "irq", "bus", "fs", "acpi", "scsi", "asound", "dynamic_debug"];
const NOTHING_FILE: &str = "nothing-file";
const NOTHING_DIR: &str = "nothing-dir";
const NO_PRIVILEGE: Attributes = Attributes::MOUNT_ATTR_NOSUID.union(Attributes::MOUNT_ATTR_NODEV);

pub(crate) struct FileSystem {
    /// Given up on entering the jar.
    host: Option<Tree>,
    root: Tree,
    stage: Tree,
}

impl FileSystem {
    pub(crate) fn new() -> Result<Self, JarError> {
        let create = || -> io::Result<Self> {
            mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
            let host = Tree::open(Path::new("/"))?;
            let root = Tree::from(new_mount("tmpfs", &[("mode", "755")], NO_PRIVILEGE)?);
            // Stacked on the host's root, it hides nothing from paths that start at `host`.
            attach(&root, &host)?;
            // The stage must be mounted to serve as a source; the jar's /tmp will cover it.
            let stage = Tree::from(new_mount("tmpfs", &[("mode", "700")], NO_PRIVILEGE)?);
            attach(&stage, root.create_dir(Path::new("tmp"))?)?;
            Ok(Self { host: Some(host), root, stage })
        };
        create().map_err(JarError::namespaces)
    }

    pub(crate) fn root(&self) -> BorrowedFd<'_> {
        self.root.as_fd()
    }

    pub(crate) fn stage(&self) -> BorrowedFd<'_> {
        self.stage.as_fd()
    }

    /// `/proc`, `/dev` and the temporary directories.
    pub(crate) fn add_basics(&self, as_root: bool) -> Result<(), JarError> {
        self.add_new("proc", "proc", &[], NO_PRIVILEGE | Attributes::MOUNT_ATTR_NOEXEC)
            .map_err(|error| JarError::Proc { cause: error.to_string() })?;
        for name in ROOT_WRITABLE_PROC.iter().filter(|_| as_root) {
            self.mount(&Mount::cover(
                Path::new("/proc").join(name),
                Source::Itself(Access::ReadOnly),
            ))?;
        }
        for dir in TEMPORARY {
            self.add_new(dir, "tmpfs", &[], NO_PRIVILEGE).during(format_args!("mount /{dir}"))?;
        }
        self.add_devices().during("set up /dev")?;
        fs::mkdirat(&self.stage, NOTHING_DIR, Mode::empty())
            .and_then(|()| {
                fs::mknodat(&self.stage, NOTHING_FILE, FileType::RegularFile, Mode::empty(), 0)
            })
            .during("prepare the masks")
    }

    pub(crate) fn mount(&self, mount: &Mount) -> Result<(), JarError> {
        self.apply(mount).during(format_args!("mount {} in the jar", mount.target().display()))
    }

    /// Makes the jar's root the only one.
    pub(crate) fn enter(&mut self) -> Result<(), JarError> {
        self.host = None;
        let enter = || -> io::Result<()> {
            kernel::restrict_mount(self.root(), Attributes::MOUNT_ATTR_RDONLY, false)?;
            rustix::process::fchdir(&self.root)?;
            rustix::process::pivot_root(".", ".")?;
            Ok(mount::unmount(".", UnmountFlags::DETACH)?)
        };
        enter().during("enter the jar")
    }

    fn add_new(
        &self,
        dir: &str,
        kind: &str,
        options: &[(&str, &str)],
        attributes: Attributes,
    ) -> io::Result<()> {
        attach(new_mount(kind, options, attributes)?, self.root.create_dir(Path::new(dir))?)
    }

    fn add_devices(&self) -> io::Result<()> {
        let host_devices = self.host()?.dir(Path::new("dev"))?;
        let devices = self.root.dir(Path::new("dev"))?;
        for name in DEVICES.map(Path::new) {
            // A device on a read-only mount can be written, but not chmodded.
            let device = copy_mount(host_devices.handle(name)?, Attributes::MOUNT_ATTR_RDONLY)?;
            attach(device, devices.make_way(name, false)?)?;
        }
        for (name, text) in DEVICE_LINKS {
            fs::symlinkat(text, &devices, name)?;
        }
        self.add_new(
            "dev/pts",
            "devpts",
            &[("ptmxmode", "666"), ("mode", "620")],
            Attributes::MOUNT_ATTR_NOSUID,
        )
    }

    fn apply(&self, mount: &Mount) -> io::Result<()> {
        let path = relative(mount.target());
        let existing = match mount.creates_target {
            true => None,
            false => match if_exists(self.root.handle(path))? {
                None => return Ok(()),
                found => found,
            },
        };
        let (source, access) = match &mount.source {
            Source::Host(from, access) => {
                // Without NOFOLLOW, a link in the last place is refused like any other.
                (
                    self.host()?.open_with(
                        relative(Path::new(from)),
                        OFlags::PATH,
                        Mode::empty(),
                    )?,
                    *access,
                )
            }
            Source::Stage(from, access) => (self.stage.handle(Path::new(from))?, *access),
            Source::Itself(access) => (self.root.handle(path)?, *access),
            Source::Nothing => {
                let covers_dir = existing.as_ref().map(is_dir).transpose()? == Some(true);
                let nothing = if covers_dir { NOTHING_DIR } else { NOTHING_FILE };
                (self.stage.handle(Path::new(nothing))?, Access::ReadOnly)
            }
            Source::Link(text) => return self.root.force_link(path, Path::new(text)),
        };
        let target = match existing {
            Some(target) => target,
            None => self.root.make_way(path, is_dir(&source)?)?,
        };
        let attributes = match access {
            Access::ReadOnly => NO_PRIVILEGE | Attributes::MOUNT_ATTR_RDONLY,
            Access::Writable => NO_PRIVILEGE,
        };
        attach(copy_mount(source, attributes)?, target)
    }

    fn host(&self) -> io::Result<&Tree> {
        self.host.as_ref().ok_or_else(|| io::Error::other("the host is out of reach"))
    }
}

fn new_mount(kind: &str, options: &[(&str, &str)], attributes: Attributes) -> io::Result<OwnedFd> {
    let context = mount::fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
    for (key, value) in [("source", kind)].iter().chain(options) {
        mount::fsconfig_set_string(&context, *key, *value)?;
    }
    mount::fsconfig_create(&context)?;
    Ok(mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, attributes)?)
}

fn copy_mount(source: OwnedFd, attributes: Attributes) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_RECURSIVE
        | OpenTreeFlags::AT_EMPTY_PATH;
    let copy = mount::open_tree(source, "", flags)?;
    kernel::restrict_mount(copy.as_fd(), attributes, true)?;
    Ok(copy)
}

fn attach(mount: impl AsFd, target: impl AsFd) -> io::Result<()> {
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(mount::move_mount(mount, "", target, "", flags)?)
}

fn is_dir(fd: &OwnedFd) -> io::Result<bool> {
    Ok(FileType::from_raw_mode(fs::fstat(fd)?.st_mode).is_dir())
}

fn relative(path: &Path) -> &Path {
    path.strip_prefix("/").unwrap_or(path)
}
