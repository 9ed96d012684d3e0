//! Which program each process in the jar is running, and what led to it.

use std::collections::{HashMap, VecDeque};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use belljar_event::{Exec, PackageScript, Process};
use belljar_jar::{Launch, Task};
use rustix::process::{Pid, test_kill_process};

use crate::installation::Installation;
use crate::runs::{Run, Runs, package_script};

const MAX_FORK_DEPTH: usize = 64;
const RECENT: usize = 32;

pub(crate) struct Processes {
    init: u32,
    agent: Option<Installation>,
    by_pid: HashMap<u32, (Task, Arc<Run>)>,
    prune_at: usize,
    /// The last parent that was looked up, and when: a shell starts one child after another.
    last_parent: Option<(Task, Instant)>,
    /// Newest first.
    recent: VecDeque<(Task, Arc<Run>)>,
    pub(crate) runs: Runs,
    /// Who last reached into whose memory, by the host's and the caller's pids.
    reaches: VecDeque<(u32, u32)>,
}

impl Processes {
    pub(crate) fn new(init: u32, agent: Option<Installation>) -> Self {
        let (by_pid, recent, runs, reaches) = Default::default();
        Self { init, agent, by_pid, prune_at: 256, last_parent: None, recent, runs, reaches }
    }

    pub(crate) fn launched(&mut self, task: &Task, launch: Launch) -> Exec {
        let in_place = self.own_run(task);
        let parent = in_place.clone().or_else(|| self.inherited_run(task));
        let agent = self.agent.as_mut().is_some_and(|agent| match &parent {
            Some(parent) if parent.process.agent => {
                in_place.is_some() || agent.includes(&launch.program, &launch.args)
            }
            _ => agent.begins_with(&launch.program, parent.is_none() && self.runs.is_empty()),
        });
        let (run, exec) = self.runs.launch(task.pid, parent, agent, launch);
        let run = self.insert(task, run);
        self.recent.truncate(RECENT - 1);
        self.recent.push_front((*task, run));
        exec
    }

    /// The package's script that this exec would begin, as against continue.
    pub(crate) fn script_begun(&mut self, task: &Task, launch: &Launch) -> Option<PackageScript> {
        let parent = self.own_run(task).or_else(|| self.inherited_run(task));
        let script =
            package_script(&launch.program, &mut launch.variables.iter().cloned().collect());
        script.filter(|script| parent.is_none_or(|parent| parent.script.as_ref() != Some(script)))
    }

    /// The run behind a connection, while it is remembered.
    pub(crate) fn find(&self, process: &Process) -> Option<(Task, Arc<Run>)> {
        self.by_pid.get(&process.pid).filter(|(_, run)| run.process.id == process.id).cloned()
    }

    /// Whether this is what the process, or the one that it is a fork of, is known to run.
    pub(crate) fn is_running(&mut self, task: &Task, launch: &Launch) -> bool {
        let run = self.own_run(task).or_else(|| self.inherited_run(task));
        run.is_some_and(|run| run.has_arguments(&launch.args))
    }

    pub(crate) fn run_of(&mut self, task: &Task) -> Arc<Run> {
        self.own_run(task).or_else(|| self.inherited_run(task)).unwrap_or_else(|| {
            // A fork whose parents have all ended.
            let run = self.runs.unseen(task.pid, &task.link("exe").unwrap_or_default());
            self.insert(task, run)
        })
    }

    pub(crate) fn identify(&mut self, task: &Task) -> Process {
        self.run_of(task).process_at(task.pid)
    }

    /// The process that has `target` open, going by its links in `/proc`.
    pub(crate) fn holder(&mut self, target: &Path) -> Option<Process> {
        let suspects = self.recent.iter().map(|(task, _)| *task).chain(self.agent_task());
        let task =
            suspects.into_iter().find(|task| task.open_files().any(|open| open == target))?;
        Some(self.identify(&task))
    }

    /// The likeliest opener of a file, when the kernel names none.
    pub(crate) fn likely_opener(&mut self, file: &Path) -> Option<Process> {
        self.holder(file).or_else(|| {
            // A shell's text names the file too, but the program that it started is newer.
            let named = self.suspects().take(4).find(|run| run.names(file) && !run.process.agent);
            let run = named.or_else(|| self.suspects().find(|run| is_alive(run.process.pid)));
            run.map(inferred).or_else(|| self.latest())
        })
    }

    /// Newest first, without belljar's own hooks, which run between any two steps of an agent.
    fn suspects(&self) -> impl Iterator<Item = &Run> + Clone {
        self.recent.iter().map(|(_, run)| &**run).filter(|run| !run.is_hook())
    }

    pub(crate) fn latest(&self) -> Option<Process> {
        self.suspects().next().map(inferred)
    }

    /// False for a repeat: a tracer makes such a call for every word that it reads.
    pub(crate) fn first_reach(&mut self, task: &Task, target: u32) -> bool {
        let is_first = !self.reaches.contains(&(task.pid, target));
        if is_first {
            self.reaches.truncate(RECENT - 1);
            self.reaches.push_front((task.pid, target));
        }
        is_first
    }

    /// Whether this is known to be the agent's own doing, such as its check for updates.
    pub(crate) fn is_outside_calls(&self, process: &Process) -> bool {
        let run = self.find(process);
        process.agent || self.agent.is_some() && run.is_some_and(|(_, run)| run.call.is_none())
    }

    fn agent_task(&self) -> Option<Task> {
        let agents = self.by_pid.values().filter(|(_, run)| run.process.agent);
        agents.max_by_key(|(_, run)| run.process.id).map(|(task, _)| *task)
    }

    fn own_run(&self, task: &Task) -> Option<Arc<Run>> {
        let (known, run) = self.by_pid.get(&task.pid)?;
        (known.started == task.started).then(|| run.clone())
    }

    /// The run that a process shares with the nearest ancestor that called exec.
    fn inherited_run(&mut self, task: &Task) -> Option<Arc<Run>> {
        let mut pid = task.parent;
        for _ in 0..MAX_FORK_DEPTH {
            let Some(parent) =
                Some(pid).filter(|pid| *pid != self.init).map(|pid| self.parent(pid))?
            else {
                // It ended just now, too recently for its pid to have been used again.
                return self.by_pid.get(&pid).map(|(_, run)| run.clone());
            };
            if let Some(run) = self.own_run(&parent) {
                return Some(run);
            }
            pid = parent.parent;
        }
        None
    }

    fn parent(&mut self, pid: u32) -> Option<Task> {
        let last = self
            .last_parent
            .filter(|(task, seen)| task.pid == pid && seen.elapsed() < Task::PID_HOLDS);
        self.last_parent = last.or_else(|| Some((Task::of(pid)?, Instant::now())));
        self.last_parent.map(|(task, _)| task)
    }

    fn insert(&mut self, task: &Task, run: Run) -> Arc<Run> {
        if self.by_pid.len() >= self.prune_at {
            self.by_pid.retain(|pid, _| is_alive(*pid));
            self.prune_at = 2 * self.by_pid.len() + 256;
        }
        let run = Arc::new(run);
        self.by_pid.insert(task.pid, (*task, run.clone()));
        run
    }
}

fn inferred(run: &Run) -> Process {
    Process { inferred: true, ..run.process.clone() }
}

fn is_alive(pid: u32) -> bool {
    Pid::from_raw(pid.cast_signed()).is_some_and(|pid| test_kill_process(pid).is_ok())
}
