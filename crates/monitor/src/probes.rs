//! Loads the probes, and holds what they share with the monitor.

use std::error::Error as StdError;
use std::process;

use aya::maps::{HashMap, MapData, RingBuf};
use aya::programs::RawTracePoint;
use aya::{Ebpf, EbpfLoader, include_bytes_aligned};
use belljar_jar::Task;

use crate::names::Names;
use crate::scope::Targets;
use crate::sighting::Owner;
use crate::{Error, Result};

#[cfg(target_arch = "x86_64")]
static OBJECT: &[u8] = include_bytes_aligned!("../probes/x86_64.o");
#[cfg(target_arch = "aarch64")]
static OBJECT: &[u8] = include_bytes_aligned!("../probes/aarch64.o");

/// Each program has its tracepoint's name. Exec is last, since it begins trees.
const TRACEPOINTS: [&str; 4] =
    ["sched_process_exit", "sched_process_fork", "sys_exit", "sched_process_exec"];
pub(crate) const CGROUP_TREE: u64 = 1 << 63;
const PID_BITS: u32 = 22;
const NO_EXIST: u64 = 1;

pub(crate) struct Probes {
    /// Dropping it detaches the programs.
    _loaded: Ebpf,
    pub ring: RingBuf<MapData>,
    /// `struct member` in `probes/trees.h`.
    members: HashMap<MapData, u32, [u64; 4]>,
    lost: HashMap<MapData, u64, u64>,
}

impl Probes {
    pub fn attach(targets: &Targets) -> Result<Self> {
        Self::load(targets).map_err(Error::Probes)
    }

    fn load(targets: &Targets) -> std::result::Result<Self, Box<dyn StdError + Send + Sync>> {
        let mut loaded = EbpfLoader::new()
            .override_global("names", Names::new(&targets.programs).0.as_slice(), true)
            .override_global("own_pid", &process::id(), true)
            .override_global("some_users", &u32::from(!targets.users.is_empty()), true)
            .override_global("any_cgroups", &u32::from(!targets.cgroups.is_empty()), true)
            .load(OBJECT)?;
        for name in TRACEPOINTS {
            <&mut RawTracePoint>::try_from(loaded.program_mut(name).ok_or(name)?)?.load()?;
        }
        let mut map = |name| loaded.take_map(name).ok_or(name);
        let mut users = HashMap::<_, u32, u8>::try_from(map("users")?)?;
        targets.users.iter().try_for_each(|uid| users.insert(uid, 1, 0))?;
        let mut cgroups = HashMap::<_, u64, u8>::try_from(map("cgroups")?)?;
        targets.cgroups.keys().try_for_each(|id| cgroups.insert(id, 1, 0))?;
        let (ring, members, lost) =
            (map("ring")?.try_into()?, map("members")?.try_into()?, map("lost")?.try_into()?);
        for name in TRACEPOINTS {
            <&mut RawTracePoint>::try_from(loaded.program_mut(name).ok_or(name)?)?.attach(name)?;
        }
        Ok(Self { _loaded: loaded, ring, members, lost })
    }

    /// The tree that a process is in.
    pub fn tree_of(&self, task: &Task) -> Option<(u64, Owner)> {
        let [tree, started, ids, _] = self.members.get(&task.pid, 0).ok()?;
        (started == task.started)
            .then_some((tree, Owner { uid: ids as u32, gid: (ids >> 32) as u32 }))
    }

    /// False if the probes have got there first.
    pub fn enrol(&mut self, task: &Task, tree: u64, owner: Owner) -> bool {
        let ids = u64::from(owner.gid) << 32 | u64::from(owner.uid);
        self.members.insert(task.pid, [tree, task.started, ids, 0], NO_EXIST).is_ok()
    }

    /// How many events each tree has lost so far.
    pub fn losses(&self) -> Vec<(u64, u64)> {
        self.lost.iter().flatten().collect()
    }

    pub fn forget_losses(&mut self, tree: u64) {
        // Most trees have none.
        self.lost.remove(&tree).ok();
    }
}

/// The id of the tree that begins with this process.
pub(crate) fn tree_from(task: &Task) -> u64 {
    task.started << PID_BITS | u64::from(task.pid)
}

/// The pid with which a tree began, unless it is a cgroup's.
pub(crate) fn first_pid(tree: u64) -> u32 {
    (tree % (1 << PID_BITS)) as u32
}
