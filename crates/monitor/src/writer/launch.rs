//! Gives each exec its place: in its parent's trail, or at the head of a new one.

use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use belljar_catalog::toolchains::SCRIPT_RUNTIMES;
use belljar_event::{Body, Event, Exec, Followed, Gap, SessionStart, Witness};
use belljar_jar::Launch;
use belljar_session::Installation;
use belljar_session::runs::{Run, script_or_program};
use belljar_sys::dirs::real_path;
use belljar_workspace::Project;

use super::life::Life;
use super::trail::Trail;
use super::tree::{Member, Tree};
use crate::ownership::may_read;
use crate::programs::Known;
use crate::sighting::{Command, Origin, Sighting};

impl Tree<'_> {
    pub fn exec(&mut self, at: &Sighting, command: Command) {
        let parent = self.life_of(at.pid).or_else(|| self.life_of(at.parent));
        let tool = script_or_program(command.program.as_ref(), &command.args);
        let tool = Path::new(&command.cwd).join(tool);
        // belljar's own stand-in for an agent starts it in the jar.
        let is_shim = tool.starts_with(self.dirs.state.join("shims"));
        let known = Known::of(&tool).filter(|_| !is_shim);
        let is_agent = matches!(known, Some(Known::Agent(_)));
        let life = match parent.or_else(|| self.stand_in(at.parent, "an unknown program")) {
            Some(parent) => {
                let life = self.descend(at, &command, (tool.clone(), known), &parent);
                // An agent that a person started has its own session. Any other is its starter's doing.
                let is_own = is_agent
                    && parent.trail.borrow().installation.is_none()
                    && !(life.run.script.is_some() || life.is_flagged.get());
                if is_own { self.begin(at, &command, (tool, known)) } else { life }
            }
            None if is_agent || !is_shim && self.is_wanted(&command) => {
                self.begin(at, &command, (tool, known))
            }
            None => return,
        };
        self.members.insert(at.pid, Member { life, parent: at.parent, inner: at.inner });
    }

    /// A life for a process whose fork or exec was lost.
    pub fn unseen(&mut self, at: &Sighting) -> Option<Rc<Life>> {
        if self.trails.is_empty() && !matches!(self.origin, Origin::Name(_)) {
            let name = [at.name.as_bytes(), &[0]].concat();
            let command = Command::new(&at.name, String::new(), &name, &[]);
            return Some(self.begin(at, &command, (at.name.clone().into(), None)));
        }
        self.stand_in(at.pid, &at.name)
    }

    /// For a process whose exec was not seen, in the tree's first trail.
    fn stand_in(&self, pid: u32, name: &str) -> Option<Rc<Life>> {
        let trail = self.trails.first()?;
        let lives = self.members.values().map(|member| &member.life);
        let homes = lives.map(|life| life.homes.clone()).next();
        let run = trail.borrow_mut().runs.unseen(pid, name.as_ref());
        let homes = homes.unwrap_or_else(|| [self.dirs.home.clone()].into());
        Some(Rc::new(life(run, trail.clone(), (PathBuf::new(), None), homes)))
    }

    fn is_wanted(&self, command: &Command) -> bool {
        match &self.origin {
            Origin::Name(programs) => programs.has(command.program.as_ref(), &command.args),
            Origin::Pid | Origin::Cgroup(_) | Origin::Resumed => true,
        }
    }

    fn descend(
        &mut self,
        at: &Sighting,
        command: &Command,
        (tool, known): (PathBuf, Option<Known>),
        parent: &Life,
    ) -> Rc<Life> {
        let program = Path::new(&command.program);
        let in_place = parent.run.process.pid == at.pid;
        let mut trail = parent.trail.borrow_mut();
        let is_part = |it: &Installation| may_read(&tool) && it.includes(program, &command.args);
        let is_agent = parent.run.process.agent
            && (in_place || trail.installation.as_ref().is_some_and(is_part));
        // An editor runs its extensions in copies of itself, or in its own node.
        let is_helper = parent.known == Some(Known::Editor)
            && (program == Path::new("/proc/self/exe")
                || SCRIPT_RUNTIMES.iter().any(|runtime| program.ends_with(runtime)));
        let known = known.or(parent.known.filter(|_| is_agent || is_helper));
        trail.catch_up(at.time);
        let (run, exec) =
            trail.runs.launch(at.pid, Some(parent.run.clone()), is_agent, launch(command));
        drop(trail);
        // In a container each process brings its own idea of the home.
        let homes = match (&self.origin, command.home()) {
            (Origin::Cgroup(_), Some(home)) if home != "/" => [home.into()].into(),
            _ => parent.homes.clone(),
        };
        let life = life(run, parent.trail.clone(), (tool, known), homes);
        life.is_flagged.set(parent.is_flagged.get());
        self.announce(at, life, exec)
    }

    fn begin(
        &mut self,
        at: &Sighting,
        command: &Command,
        (tool, known): (PathBuf, Option<Known>),
    ) -> Rc<Life> {
        let agent = match known {
            Some(Known::Agent(agent)) => Some(agent),
            _ => None,
        };
        let given = command.home().filter(|home| *home != "/").map(PathBuf::from);
        let homes = given.into_iter().chain([self.dirs.home.clone()]);
        let real = |home: &PathBuf| if may_read(home) { real_path(home) } else { home.clone() };
        let homes: Rc<[PathBuf]> = homes.flat_map(|home| [real(&home), home]).collect();
        let start = SessionStart {
            belljar: env!("CARGO_PKG_VERSION").to_owned(),
            project: self.project(command.cwd.as_ref(), &homes[0]).display().to_string(),
            cwd: command.cwd.clone(),
            home: homes[0].display().to_string(),
            monitored: true,
            command: command.args.clone(),
            agent: agent.map(|agent| agent.name.to_owned()),
            ..SessionStart::default()
        };
        let name = start.agent.clone();
        let mut trail = Trail::new(start, at.time, agent.is_some_and(|it| it.hook_file.is_some()));
        let program = if may_read(&tool) { &tool } else { Path::new("/") };
        trail.installation = agent.map(|agent| Installation::new(agent, program));
        let (run, exec) = trail.runs.launch(at.pid, None, agent.is_some(), launch(command));
        trail.open(Followed {
            process: run.process.clone(),
            reason: self.reason(known),
            agent: name,
        });
        if matches!(self.origin, Origin::Resumed) && self.trails.is_empty() {
            let reason = "the host monitor missed what came before".to_owned();
            trail.add(at.time, Body::Gap(Gap { reason, lost: None }));
        }
        let trail = Rc::new(RefCell::new(trail));
        self.trails.push(trail.clone());
        self.announce(at, life(run, trail, (tool, known), homes), exec)
    }

    fn announce(&mut self, at: &Sighting, life: Life, exec: Exec) -> Rc<Life> {
        let body = Body::Exec(exec.clone());
        life.record(at.time, body.clone());
        self.packages.launched(at.time, &exec, &life);
        Rc::new(Life {
            exec: Some(Event { time: at.time, witness: Witness::Kernel, body }),
            ..life
        })
    }

    fn project(&self, cwd: &Path, home: &Path) -> PathBuf {
        match self.origin {
            _ if home.starts_with(cwd) => home.to_owned(),
            Origin::Cgroup(_) => cwd.to_owned(),
            _ if !may_read(cwd) => cwd.to_owned(),
            _ => Project::root_around(cwd, self.dirs),
        }
    }

    fn reason(&self, known: Option<Known>) -> String {
        match (known, &self.origin) {
            (Some(Known::Agent(agent)), _) => format!("{} runs outside a jar", agent.title),
            (_, Origin::Cgroup(path)) => format!("it is in the cgroup {path}"),
            (_, Origin::Pid) => "its pid was given".to_owned(),
            (_, Origin::Resumed) => "it descends from a process that was followed".to_owned(),
            (Some(Known::Editor), _) => "it is a known editor or agent".to_owned(),
            (None, Origin::Name(_)) => "its name was given".to_owned(),
        }
    }
}

fn launch(command: &Command) -> Launch {
    Launch {
        program: command.program.clone().into(),
        args: command.args.clone(),
        truncated: command.truncated,
        cwd: command.cwd.clone().into(),
        variables: command.variables.clone(),
        last_argument: None,
    }
}

fn life(
    run: Run,
    trail: Rc<RefCell<Trail>>,
    (tool, known): (PathBuf, Option<Known>),
    homes: Rc<[PathBuf]>,
) -> Life {
    let (exec, session, remembered) = Default::default();
    let (run, is_flagged) = (Arc::new(run), Cell::new(false));
    Life { run, trail, exec, tool, known, homes, is_flagged, session, remembered }
}
