//! What the monitor needs of the machine, each with the words for its absence.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::thread::{CapabilitySet, capabilities};

use crate::{Error, Result};

const BTF: &str = "/sys/kernel/btf/vmlinux";
/// The kernel gives its first namespaces fixed inode numbers.
const HOST_NAMESPACES: [(&str, u64); 2] = [("pid", 0xEFFF_FFFC), ("user", 0xEFFF_FFFD)];

pub(crate) fn check() -> Result<()> {
    let mut missing = Vec::from_iter(privilege()?);
    if !Path::new(BTF).exists() {
        missing.push(format!(
            "{BTF} is absent, so the kernel does not describe its types; it needs a kernel built \
            with CONFIG_DEBUG_INFO_BTF=y, and /sys mounted"
        ));
    }
    for (kind, host) in HOST_NAMESPACES {
        if fs::metadata(format!("/proc/self/ns/{kind}"))?.ino() != host {
            missing.push(format!(
                "it is in a {kind} namespace of its own; run it on the host, not in a container"
            ));
        }
    }
    if missing.is_empty() { Ok(()) } else { Err(Error::Missing(missing)) }
}

fn privilege() -> Result<Option<String>> {
    let mut held = capabilities(None).map_err(std::io::Error::from)?.effective;
    if held.contains(CapabilitySet::SYS_ADMIN) {
        held |= CapabilitySet::BPF | CapabilitySet::PERFMON;
    }
    let needed = CapabilitySet::BPF
        | CapabilitySet::PERFMON
        | CapabilitySet::SETUID
        | CapabilitySet::SETGID
        | CapabilitySet::SYS_PTRACE
        | CapabilitySet::DAC_READ_SEARCH;
    let lacked: Vec<_> =
        (needed - held).iter_names().map(|(name, _)| format!("CAP_{name}")).collect();
    // A writer sheds its capabilities by giving up root.
    let is_root = rustix::process::geteuid().is_root();
    Ok(match (is_root, lacked.is_empty()) {
        (true, true) => None,
        (true, false) => Some(format!("it is root, but lacks {}", lacked.join(", "))),
        (false, true) => Some("it is not root; run `sudo belljar monitor`".to_owned()),
        (false, false) => Some(format!(
            "it is not root, and lacks {}; run `sudo belljar monitor`",
            lacked.join(", ")
        )),
    })
}
