//! Who a process is: its parent, and the piece of work that it belongs to.

use std::fmt;
use std::sync::Arc;

use belljar_catalog::paths::file_name;
use belljar_catalog::programs::{INSTALL_SCRIPTS, SHELLS, is_python_build};
use belljar_event::{Exec, Process};

use crate::place::Place;
use crate::recent::Recent;
use crate::words::brief;

/// Whoever did something. The default is a process of which nothing is known.
#[derive(Clone, Debug, Default)]
pub(crate) struct Actor {
    pub process: Option<Process>,
    /// The id of the process that began the work: an install script, a child of the agent, or the
    /// session's command.
    pub tree: Option<u64>,
    pub script: Option<Arc<Script>>,
    /// Its tree began during a tool call.
    pub is_declared: bool,
    /// Its parent is a shell whose whole command was recorded and understood.
    pub is_spelled_out: bool,
    /// It runs a package that threat intel lists, or descends from a process that does.
    pub is_flagged: bool,
    /// It descends from a shell that a person types into.
    pub is_in_terminal: bool,
    /// The agent started its tree for itself, as when it runs git to update its plugins.
    is_errand: bool,
    /// The program, with the script that it runs.
    name: String,
    parent: Option<String>,
    spells_out: bool,
}

#[derive(Debug)]
pub(crate) struct Script {
    pub package: String,
    pub name: String,
    /// A package manager ran it unasked.
    pub is_install: bool,
    /// It belongs to the project, not to a dependency.
    pub is_own: bool,
}

#[derive(Default)]
pub(crate) struct Lineage {
    actors: Recent<u64, Actor>,
}

impl Lineage {
    /// `in_call` says that a tool call is under way.
    pub fn exec(&mut self, exec: &Exec, place: &Place, in_call: bool) -> Actor {
        let parent = exec.parents.iter().find_map(|parent| self.actors.get(&parent.id).cloned());
        let parent = parent.unwrap_or_default();
        let inherited = parent.script.clone();
        // What an install script starts is its doing, even through `npm run` or another install.
        let own = script_of(exec, place).filter(|_| parent.install().is_none());
        let is_root = own.as_ref().is_some_and(|script| script.is_install)
            || exec.parents.first().is_none_or(|parent| parent.agent);
        let is_errand = parent.is_agent() && exec.call.is_none() && exec.process.name == "git";
        let actor = Actor {
            process: Some(exec.process.clone()),
            tree: parent.tree.filter(|_| !is_root).or(Some(exec.process.id)),
            script: own.map(Arc::new).or(inherited),
            is_declared: !exec.process.agent
                && (in_call || exec.call.is_some() || parent.is_declared),
            is_spelled_out: parent.spells_out,
            is_flagged: parent.is_flagged,
            is_in_terminal: parent.is_in_terminal || is_terminal(exec),
            is_errand: parent.is_errand || is_errand,
            name: name_of(exec),
            parent: exec.parents.first().map(|parent| brief(&parent.name)),
            spells_out: false,
        };
        self.actors.insert(exec.process.id, actor.clone());
        actor
    }

    pub fn spelled_out(&mut self, shell: &Process) {
        if let Some(actor) = self.actors.get(&shell.id) {
            actor.spells_out = true;
        }
    }

    pub fn flag(&mut self, process: &Process) {
        let actor = Actor { is_flagged: true, ..self.actor(Some(process)) };
        self.actors.insert(process.id, actor);
    }

    pub fn actor(&mut self, process: Option<&Process>) -> Actor {
        let Some(process) = process else { return Actor::default() };
        let known = self.actors.get(&process.id).cloned();
        let unknown =
            || Actor { name: brief(&process.name), tree: Some(process.id), ..Actor::default() };
        Actor { process: Some(process.clone()), ..known.unwrap_or_else(unknown) }
    }
}

impl Actor {
    /// The agent, as its hooks report it.
    pub fn agent() -> Self {
        Self { name: "the agent".to_owned(), ..Self::default() }
    }

    pub fn install(&self) -> Option<&Script> {
        self.script.as_deref().filter(|script| script.is_install)
    }

    /// Whether it gets no benefit of the doubt.
    pub fn is_suspect(&self) -> bool {
        self.is_flagged || self.install().is_some()
    }

    pub fn is_agent(&self) -> bool {
        self.process.as_ref().is_some_and(|process| process.agent)
    }

    /// Whether the user has no use for what it asks of the network: telemetry and updates.
    pub fn serves_the_agent(&self) -> bool {
        self.is_agent() || self.is_errand
    }

    pub fn is_inferred(&self) -> bool {
        self.process.as_ref().is_some_and(|process| process.inferred)
    }

    pub fn program(&self) -> &str {
        self.process.as_ref().map_or("", |process| &process.name)
    }
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, .. } = self;
        if self.is_inferred() {
            f.write_str("a process, probably ")?;
        }
        match (&self.script, &self.parent) {
            _ if name.is_empty() => f.write_str("an unidentified process"),
            _ if self.is_agent() => write!(f, "the agent itself ({})", brief(self.program())),
            (Some(script), _) => {
                write!(f, "the {} script of {} ({name})", script.name, script.package)
            }
            (None, Some(parent)) => write!(f, "{name} (started by {parent})"),
            (None, None) => f.write_str(name),
        }?;
        f.write_str(if self.is_inferred() { "," } else { "" })
    }
}

/// The program that an exec runs and its arguments, looking through an interpreter to its script.
pub(crate) fn command_of(exec: &Exec) -> impl Iterator<Item = &str> {
    let mut words = exec.args.iter().map(String::as_str);
    let skips = runs_script(exec).is_some();
    let first = words.nth(usize::from(skips)).filter(|_| skips).unwrap_or(&exec.process.name);
    [file_name(first).trim_end_matches("-cli.js")].into_iter().chain(words)
}

pub(crate) fn runs_script(exec: &Exec) -> Option<&str> {
    let name = exec.process.name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let is_interpreter =
        SHELLS.contains(&name) || ["node", "bun", "python", "ruby", "perl"].contains(&name);
    exec.args.get(1).map(String::as_str).filter(|script| is_interpreter && !script.starts_with('-'))
}

/// Whether a shell's arguments give it a command to run.
pub(crate) fn has_command(exec: &Exec) -> bool {
    let is_flag = |word: &&String| word.starts_with('-') && !word.starts_with("--");
    exec.args.iter().filter(is_flag).any(|word| word.contains('c'))
}

fn is_terminal(exec: &Exec) -> bool {
    SHELLS.contains(&&*exec.process.name)
        && !exec.parents.is_empty()
        && exec.args.get(1).is_none_or(|word| word.starts_with('-'))
        && !has_command(exec)
}

fn name_of(exec: &Exec) -> String {
    let program = brief(&exec.process.name);
    runs_script(exec)
        .map_or(program.clone(), |script| format!("{program} {}", brief(file_name(script))))
}

fn script_of(exec: &Exec, place: &Place) -> Option<Script> {
    let is_own = place.in_project(&exec.cwd).is_some_and(|inside| !inside.contains("node_modules"));
    if let Some(script) = &exec.package_script {
        let is_install =
            INSTALL_SCRIPTS.contains(&&*script.script) || exec.process.name == "build-script-build";
        return Some(Script {
            package: brief(&script.package),
            name: brief(&script.script),
            is_install,
            is_own,
        });
    }
    is_python_build(exec).then(|| Script {
        package: brief(file_name(&exec.cwd)),
        name: "build".to_owned(),
        is_install: true,
        is_own,
    })
}
