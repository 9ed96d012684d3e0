//! One process reading another's memory, which is how tokens are taken from running programs.

use belljar_catalog::paths::file_name;
use belljar_catalog::programs::DEBUGGERS;
use belljar_event::Severity;
use belljar_policy::Effect;
use belljar_shell::UNKNOWN;

use super::Deed;
use crate::finding::Hit;
use crate::lineage::Actor;
use crate::rule::PROCESS_MEMORY;
use crate::words::brief;

/// The kernel saw `actor` attach to `target`, or copy from it.
pub(crate) fn memory_access(actor: &Actor, target: &Actor) -> Hit {
    let is_debugging =
        DEBUGGERS.contains(&actor.program()) && actor.install().is_none() && !target.is_agent();
    // Crash reporters and leak checkers read the process that started them.
    let is_family = actor.tree == target.tree && actor.program() == target.program();
    let severity = if is_debugging || is_family { Severity::Info } else { Severity::High };
    let summary = format!("{actor} reached into the memory of {target}.");
    PROCESS_MEMORY.hit(severity, target.program(), summary).by(actor.process.as_ref())
}

/// A command names another process's files under `/proc`.
pub(super) fn judge(deed: &Deed<'_>) -> Vec<Hit> {
    let read = deed.effects.iter().filter_map(|effect| match effect {
        Effect::Read { target } | Effect::Pass { target, .. } => Some(target.path.as_str()),
        _ => None,
    });
    // The analysis counts these as the environment, whoever's it is.
    let environments = deed.commands().flatten().filter(|word| word.ends_with("/environ"));
    read.chain(environments).filter_map(|path| through_proc(deed, path)).collect()
}

fn through_proc(deed: &Deed<'_>, path: &str) -> Option<Hit> {
    let (process, file) = path.strip_prefix("/proc/")?.split_once('/')?;
    let (severity, what) = match file_name(file) {
        _ if process.ends_with("self") => return None,
        "mem" => (Severity::High, "memory"),
        // An unknown number is most often `$$`.
        "environ" if !process.contains(UNKNOWN) => (deed.severity(Severity::Medium), "environment"),
        _ => return None,
    };
    let summary = format!("{} went for another process's {what}, at {}.", deed.actor, brief(path));
    Some(PROCESS_MEMORY.hit(severity, what, summary))
}
