//! Builds the jar's file system. No link is followed, on the host's side or on the jar's: parts
//! of both were writable by an earlier jar.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use belljar_sys::files::if_exists;
use belljar_sys::tree::split;
use belljar_sys::{Tree, kernel};
use rustix::fs::{self, FileType, Mode, OFlags, RenameFlags};
use rustix::io::Errno;
use rustix::mount::{
    self, FsMountFlags, FsOpenFlags, MountAttrFlags as Attributes, MountPropagationFlags,
    MoveMountFlags, OpenTreeFlags, UnmountFlags,
};

use crate::error::During;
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
            let device = copy_mount(handle(&host_devices, name)?, Attributes::MOUNT_ATTR_RDONLY)?;
            attach(device, make_way(&devices, name, false)?)?;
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
            false => match if_exists(handle(&self.root, path))? {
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
            Source::Stage(from, access) => (handle(&self.stage, Path::new(from))?, *access),
            Source::Itself(access) => (handle(&self.root, path)?, *access),
            Source::Nothing => {
                let covers_dir = existing.as_ref().map(is_dir).transpose()? == Some(true);
                let nothing = if covers_dir { NOTHING_DIR } else { NOTHING_FILE };
                (handle(&self.stage, Path::new(nothing))?, Access::ReadOnly)
            }
            Source::Link(text) => return self.link(path, Path::new(text)),
        };
        let target = match existing {
            Some(target) => target,
            None => make_way(&self.root, path, is_dir(&source)?)?,
        };
        let attributes = match access {
            Access::ReadOnly => NO_PRIVILEGE | Attributes::MOUNT_ATTR_RDONLY,
            Access::Writable => NO_PRIVILEGE,
        };
        attach(copy_mount(source, attributes)?, target)
    }

    fn link(&self, path: &Path, text: &Path) -> io::Result<()> {
        let (parent, name) = split(path)?;
        let parent = make_way(&self.root, parent, true)?;
        match fs::readlinkat(&parent, name, Vec::new()) {
            Ok(old) if old.as_bytes() == text.as_os_str().as_encoded_bytes() => return Ok(()),
            Ok(_) => fs::unlinkat(&parent, name, fs::AtFlags::empty())?,
            Err(Errno::NOENT) => {}
            Err(_) => set_aside(&parent, name)?,
        }
        already_there_is_fine(fs::symlinkat(text, &parent, name))
    }

    fn host(&self) -> io::Result<&Tree> {
        self.host.as_ref().ok_or_else(|| io::Error::other("the host is out of reach"))
    }
}

/// Returns a directory or file at `path`, whatever an earlier session left there.
fn make_way(root: &Tree, path: &Path, directory: bool) -> io::Result<OwnedFd> {
    let fits = |found: &OwnedFd| {
        let kind = fs::fstat(found).map(|status| FileType::from_raw_mode(status.st_mode));
        kind.is_ok_and(|kind| !kind.is_symlink() && kind.is_dir() == directory)
    };
    let found = handle(root, path);
    if found.as_ref().is_ok_and(fits) {
        return found;
    }
    let (parent, name) = split(path)?;
    let parent = make_way(root, parent, true)?;
    if found.is_ok() {
        set_aside(&parent, name)?;
    }
    already_there_is_fine(match directory {
        true => fs::mkdirat(&parent, name, Mode::from_raw_mode(0o755)),
        false => fs::mknodat(&parent, name, FileType::RegularFile, Mode::from_raw_mode(0o644), 0),
    })?;
    handle(root, path)
}

fn set_aside(parent: &OwnedFd, name: &Path) -> io::Result<()> {
    let rename = |n| {
        let aside = format!("{}.displaced-{n}", name.display());
        fs::renameat_with(parent, name, parent, aside, RenameFlags::NOREPLACE)
    };
    Ok((1..).map(rename).find(|renamed| *renamed != Err(Errno::EXIST)).unwrap_or(Ok(()))?)
}

/// Another session in the project may be preparing the same home.
fn already_there_is_fine(created: Result<(), Errno>) -> io::Result<()> {
    if created == Err(Errno::EXIST) { Ok(()) } else { Ok(created?) }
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

/// Whatever has this name, a link included.
fn handle(tree: &Tree, path: &Path) -> io::Result<OwnedFd> {
    tree.open_with(path, OFlags::PATH | OFlags::NOFOLLOW, Mode::empty())
}

fn is_dir(fd: &OwnedFd) -> io::Result<bool> {
    Ok(FileType::from_raw_mode(fs::fstat(fd)?.st_mode).is_dir())
}

fn relative(path: &Path) -> &Path {
    path.strip_prefix("/").unwrap_or(path)
}
