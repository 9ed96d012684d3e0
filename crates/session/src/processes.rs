//! Which program each process in the jar is running, and what led to it.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::iter;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use belljar_catalog::programs::package_manager;
use belljar_catalog::variables::hijacking_variable;
use belljar_event::{Ecosystem, Exec, PackageScript, Process};
use belljar_jar::{Launch, Task};
use rustix::process::{Pid, test_kill_process};

use crate::agent::Installation;

const MAX_PARENTS: usize = 12;
const MAX_FORK_DEPTH: usize = 64;
const RECENT: usize = 32;
/// How much of a command line is kept in memory, to see which files it names.
const KEPT_ARGUMENT_BYTES: usize = 2048;
const SCRIPT_VARIABLES: [&str; 5] = [
    "npm_package_name",
    "npm_package_version",
    "npm_lifecycle_event",
    "CARGO_PKG_NAME",
    "CARGO_PKG_VERSION",
];

/// One run of a program.
#[derive(Debug, Default)]
pub(crate) struct Run {
    pub(crate) process: Process,
    parents: Vec<Process>,
    pub(crate) command_line: String,
    /// Set if it is a package manager.
    pub(crate) manager: Option<Ecosystem>,
    variables: BTreeMap<String, String>,
    /// The package's script that this is, or is part of.
    pub(crate) script: Option<PackageScript>,
    call: Option<String>,
}

pub(crate) struct Processes {
    init: u32,
    agent: Option<Installation>,
    by_pid: HashMap<u32, (Task, Arc<Run>)>,
    prune_at: usize,
    /// The last parent that was looked up, and when: a shell starts one child after another.
    last_parent: Option<(Task, Instant)>,
    /// Newest first.
    recent: VecDeque<(Task, Arc<Run>)>,
    runs: u64,
    /// The ids and commands of the tool calls under way, oldest first.
    calls: VecDeque<(String, Option<String>)>,
    /// Who last reached into whose memory, by the host's and the caller's pids.
    reaches: VecDeque<(u32, u32)>,
}

impl Run {
    pub(crate) fn names(&self, file: &Path) -> bool {
        file.file_name().is_some_and(|name| self.command_line.contains(&*name.to_string_lossy()))
    }

    fn is_hook(&self) -> bool {
        self.command_line.contains("belljar hook ") || self.command_line.contains("belljar' hook ")
    }

    /// Whether the loader was told to put other code into the program.
    pub(crate) fn is_injected(&self) -> bool {
        self.variables.contains_key("LD_PRELOAD") || self.variables.contains_key("LD_AUDIT")
    }
}

impl Processes {
    pub(crate) fn new(init: u32, agent: Option<Installation>) -> Self {
        let (by_pid, recent, calls, reaches) = Default::default();
        Self {
            init,
            agent,
            by_pid,
            prune_at: 256,
            last_parent: None,
            recent,
            runs: 0,
            calls,
            reaches,
        }
    }

    pub(crate) fn wants_variable(name: &str) -> bool {
        SCRIPT_VARIABLES.contains(&name) || hijacking_variable(name).is_some()
    }

    pub(crate) fn launched(&mut self, task: &Task, launch: Launch) -> Exec {
        let Launch { program, args, truncated, cwd, variables, .. } = launch;
        let manager = package_manager(&args);
        let in_place = self.own_run(task);
        let parent = in_place.clone().or_else(|| self.inherited_run(task));
        let agent = self.agent.as_ref().is_some_and(|agent| match &parent {
            None => self.runs == 0,
            Some(parent) => {
                parent.process.agent && (in_place.is_some() || agent.includes(&program, &args))
            }
        });
        let parents: Vec<Process> = (parent.iter())
            .flat_map(|parent| iter::once(&parent.process).chain(&parent.parents))
            .take(MAX_PARENTS)
            .cloned()
            .collect();
        let parent = parent.unwrap_or_default();

        let mut variables = BTreeMap::from_iter(variables);
        let script = package_script(&program, &mut variables).or_else(|| parent.script.clone());
        let mut command_line = args.join(" ");
        let call = if agent { None } else { self.call_behind(&parent, &command_line) };
        command_line.truncate(command_line.floor_char_boundary(KEPT_ARGUMENT_BYTES));
        command_line.shrink_to_fit();
        let process = Process { agent, ..self.new_process(task, &program) };
        let mut changed = variables.clone();
        changed.retain(|name, value| parent.variables.get(name) != Some(value));
        let exec = Exec {
            process: process.clone(),
            program: program.to_string_lossy().into_owned(),
            args,
            cwd: cwd.to_string_lossy().into_owned(),
            parents: parents.clone(),
            variables: changed,
            package_script: script.clone().filter(|_| script != parent.script),
            call: call.clone(),
            truncated,
        };
        let run = self
            .insert(task, Run { process, parents, command_line, manager, variables, script, call });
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

    pub(crate) fn run_of(&mut self, task: &Task) -> Arc<Run> {
        self.own_run(task).or_else(|| self.inherited_run(task)).unwrap_or_else(|| {
            // A fork whose parents have all ended.
            let process = self.new_process(task, &task.link("exe").unwrap_or_default());
            self.insert(task, Run { process, ..Run::default() })
        })
    }

    pub(crate) fn identify(&mut self, task: &Task) -> Process {
        let process = self.run_of(task).process.clone();
        // Any child can make itself look like a fork of the agent, so no fork counts as the agent.
        Process { pid: task.pid, agent: process.agent && process.pid == task.pid, ..process }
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

    pub(crate) fn call_began(&mut self, id: &str, command: Option<&str>) {
        // An agent need not report the end of a call.
        if self.calls.len() == RECENT {
            self.calls.pop_front();
        }
        self.calls.push_back((id.to_owned(), command.map(str::to_owned)));
    }

    pub(crate) fn call_ended(&mut self, id: &str) {
        self.calls.retain(|(open, _)| open != id);
    }

    /// Whether this is known to be the agent's own doing, such as its check for updates.
    pub(crate) fn is_outside_calls(&self, process: &Process) -> bool {
        let run = self.find(process);
        process.agent || self.agent.is_some() && run.is_some_and(|(_, run)| run.call.is_none())
    }

    fn call_behind(&self, parent: &Run, command_line: &str) -> Option<String> {
        let is_under_way = |id: &String| self.calls.iter().any(|(open, _)| open == id);
        // Some agents keep one shell and feed it every command.
        let serves_agent =
            parent.process.agent || parent.parents.first().is_some_and(|above| above.agent);
        if parent.call.as_ref().is_some_and(is_under_way) || !serves_agent {
            return parent.call.clone();
        }
        let mut shell_calls =
            self.calls.iter().rev().filter_map(|(id, command)| Some((id, command.as_ref()?)));
        let named = shell_calls.clone().find(|(_, command)| command_line.contains(*command));
        named
            .or_else(|| shell_calls.next())
            .map(|(id, _)| id.clone())
            .or_else(|| parent.call.clone())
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

    fn new_process(&mut self, task: &Task, program: &Path) -> Process {
        self.runs += 1;
        let name = program.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Process { id: self.runs, pid: task.pid, name, ..Process::default() }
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

/// Takes the variables with which package managers describe a script out of `variables`.
fn package_script(
    program: &Path,
    variables: &mut BTreeMap<String, String>,
) -> Option<PackageScript> {
    match SCRIPT_VARIABLES.map(|name| variables.remove(name)) {
        [.., Some(package), version] if program.ends_with("build-script-build") => {
            Some(PackageScript { package, script: "build".to_owned(), version })
        }
        [Some(package), version, Some(script), ..] => {
            Some(PackageScript { package, script, version })
        }
        _ => None,
    }
}
