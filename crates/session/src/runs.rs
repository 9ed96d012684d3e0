//! Turns an exec into its event: its parents, its package's script and the tool call behind it.

use std::collections::{BTreeMap, VecDeque};
use std::iter;
use std::path::Path;
use std::sync::Arc;

use belljar_catalog::programs::package_manager;
use belljar_catalog::variables::hijacking_variable;
use belljar_event::{Ecosystem, Exec, PackageScript, Process};
use belljar_jar::Launch;

pub use crate::installation::script_or_program;

const MAX_PARENTS: usize = 12;
const MAX_CALLS: usize = 32;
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
pub struct Run {
    pub process: Process,
    parents: Vec<Process>,
    pub(crate) command_line: String,
    /// Set if it is a package manager.
    pub(crate) manager: Option<Ecosystem>,
    variables: BTreeMap<String, String>,
    /// The package's script that this is, or is part of.
    pub script: Option<PackageScript>,
    pub(crate) call: Option<String>,
}

/// What the runs of one session share.
#[derive(Default)]
pub struct Runs {
    last_id: u64,
    /// The ids and commands of the tool calls under way, oldest first.
    calls: VecDeque<(String, Option<String>)>,
}

impl Run {
    /// As one of the processes that share it.
    pub fn process_at(&self, pid: u32) -> Process {
        // Any child can make itself look like a fork of the agent, so no fork counts as the agent.
        let agent = self.process.agent && self.process.pid == pid;
        Process { pid, agent, ..self.process.clone() }
    }

    pub(crate) fn names(&self, file: &Path) -> bool {
        file.file_name().is_some_and(|name| self.command_line.contains(&*name.to_string_lossy()))
    }

    pub(crate) fn has_arguments(&self, args: &[String]) -> bool {
        let line = args.join(" ");
        self.command_line == line[..line.floor_char_boundary(KEPT_ARGUMENT_BYTES)]
    }

    pub fn is_hook(&self) -> bool {
        self.command_line.contains("belljar hook ") || self.command_line.contains("belljar' hook ")
    }

    /// Whether the loader was told to put other code into the program.
    pub fn is_injected(&self) -> bool {
        self.variables.contains_key("LD_PRELOAD") || self.variables.contains_key("LD_AUDIT")
    }
}

impl Runs {
    /// For a session that may hold runs already, none with an id above this one.
    pub fn after(last_id: u64) -> Self {
        Self { last_id, ..Self::default() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.last_id == 0
    }

    pub fn wants_variable(name: &str) -> bool {
        SCRIPT_VARIABLES.contains(&name) || hijacking_variable(name).is_some()
    }

    pub fn launch(
        &mut self,
        pid: u32,
        parent: Option<Arc<Run>>,
        agent: bool,
        launch: Launch,
    ) -> (Run, Exec) {
        let Launch { program, args, truncated, cwd, variables, .. } = launch;
        let manager = package_manager(&args);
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
        let process = Process { agent, ..self.new_process(pid, &program) };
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
        (Run { process, parents, command_line, manager, variables, script, call }, exec)
    }

    /// The run of a process whose exec was not seen.
    pub fn unseen(&mut self, pid: u32, program: &Path) -> Run {
        Run { process: self.new_process(pid, program), ..Run::default() }
    }

    pub fn call_began(&mut self, id: &str, command: Option<&str>) {
        // An agent need not report the end of a call.
        if self.calls.len() == MAX_CALLS {
            self.calls.pop_front();
        }
        self.calls.push_back((id.to_owned(), command.map(str::to_owned)));
    }

    pub fn call_ended(&mut self, id: &str) {
        self.calls.retain(|(open, _)| open != id);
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

    fn new_process(&mut self, pid: u32, program: &Path) -> Process {
        self.last_id += 1;
        let name = program.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Process { id: self.last_id, pid, name, ..Process::default() }
    }
}

/// Takes the variables with which package managers describe a script out of `variables`.
pub(crate) fn package_script(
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
