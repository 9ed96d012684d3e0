//! Finds the processes in scope that were running before the probes were, and other monitors.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::process;

use belljar_event::Timestamp;
use belljar_jar::Task;
use walkdir::WalkDir;

use crate::probes::{CGROUP_TREE, Probes, tree_from};
use crate::records::Seen;
use crate::scope::Targets;
use crate::sighting::{Command, Deed, Owner, Sighting, words};

const MOST_PASSES: usize = 8;

/// The command lines of the monitors that are running on this machine.
pub fn monitors() -> Vec<Vec<String>> {
    let as_root = |task: &Task| owner(task).is_some_and(|owner| owner.uid == 0);
    let tasks = Task::descendants(0).into_iter().filter(as_root);
    let is_monitor = |args: &Vec<String>| {
        matches!(&args[..], [program, command, flags @ ..] if program.ends_with("belljar")
            && command == "monitor"
            && flags.iter().all(|flag| flag != "--writer"))
    };
    tasks.map(|task| task.words("cmdline")).filter(is_monitor).collect()
}

/// Enrols them, and describes each as an exec, parents first.
pub(crate) fn adopt(targets: &Targets, probes: &mut Probes) -> Vec<Seen> {
    let mut seen = Vec::new();
    // A process that forks before it is enrolled leaves a child for the next pass.
    for _ in 0..MOST_PASSES {
        let before = seen.len();
        pass(targets, probes, &mut seen);
        if seen.len() == before {
            break;
        }
    }
    seen
}

fn pass(targets: &Targets, probes: &mut Probes, seen: &mut Vec<Seen>) {
    let contained = in_cgroups(targets);
    let mut trees = HashMap::new();
    let mut left_out = vec![process::id()];
    for task in Task::descendants(0) {
        if left_out.contains(&task.pid) || left_out.contains(&task.parent) || is_jar(&task) {
            left_out.push(task.pid);
            continue;
        }
        if let Some(tree) = probes.tree_of(&task) {
            trees.insert(task.pid, tree);
            continue;
        }
        let Some(owner) = owner(&task) else { continue };
        let inherited = contained.get(&task.pid).or(trees.get(&task.parent)).copied();
        let may_begin = inherited.is_none_or(|(tree, above): (u64, Owner)| {
            tree & CGROUP_TREE == 0 && ![0, above.uid].contains(&owner.uid)
        });
        let is_given = inherited.is_none() && targets.pids.contains(&task.pid);
        let begins = is_given || may_begin && is_named(&task, owner, targets);
        let Some((tree, owner)) = begins.then(|| (tree_from(&task), owner)).or(inherited) else {
            continue;
        };
        trees.insert(task.pid, (tree, owner));
        if probes.enrol(&task, tree, owner) {
            let command = command(&task, &task.bytes("environ"));
            let sighting = Sighting {
                time: Timestamp::now(),
                pid: task.pid,
                parent: task.parent,
                inner: task.inner_pid().unwrap_or(task.pid),
                name: String::new(),
                deed: Deed::Exec(command),
            };
            seen.push(Seen { tree, owner: Some(owner), sighting });
        }
    }
}

fn in_cgroups(targets: &Targets) -> HashMap<u32, (u64, Owner)> {
    let mut found = HashMap::new();
    for (id, cgroup) in &targets.cgroups {
        let entries = WalkDir::new(&cgroup.path).into_iter().flatten();
        for list in entries.filter(|entry| entry.file_name() == "cgroup.procs") {
            let pids = fs::read_to_string(list.path()).unwrap_or_default();
            let pids = pids.lines().filter_map(|pid| pid.parse::<u32>().ok());
            found.extend(pids.map(|pid| (pid, (CGROUP_TREE | id, cgroup.owner))));
        }
    }
    found
}

fn is_named(task: &Task, owner: Owner, targets: &Targets) -> bool {
    let programs = &targets.programs;
    let has = |command: Command| programs.has(command.program.as_ref(), &command.args);
    (programs.known || !programs.listed.is_empty())
        && (targets.users.is_empty() || targets.users.contains(&owner.uid))
        && has(command(task, &[]))
}

/// As `is_jarred` in `probes/trees.h` has it.
fn is_jar(task: &Task) -> bool {
    let is_belljar = |name: &std::ffi::OsStr| name.as_encoded_bytes().starts_with(b"belljar");
    task.pid != 1
        && task.inner_pid() == Some(1)
        && task.link("exe").is_some_and(|program| program.file_name().is_some_and(is_belljar))
}

fn command(task: &Task, environment: &[u8]) -> Command {
    let link = |name| task.link(name).unwrap_or_default().to_string_lossy().into_owned();
    let arguments = task.bytes("cmdline");
    // The kernel names a process after the link or script that started it, and `exe` does not.
    let name = task.status("Name:").unwrap_or_default();
    let is_named = |path: &String| {
        Path::new(path).file_name().is_some_and(|file| file.to_string_lossy().starts_with(&name))
    };
    let exe = link("exe");
    let mut candidates = [exe.clone()].into_iter().chain(words(&arguments).take(2));
    let program = candidates.find(is_named).unwrap_or(exe);
    Command::new(&program, link("cwd"), &arguments, environment)
}

fn owner(task: &Task) -> Option<Owner> {
    let real = |label| task.status(label)?.split('\t').next()?.parse().ok();
    Some(Owner { uid: real("Uid:")?, gid: real("Gid:")? })
}
