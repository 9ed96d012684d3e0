//! The facts about a session that ran at another time, and perhaps on another machine.

use std::path::{Path, PathBuf};

use belljar_agents::Hook;
use belljar_event::SessionStart;
use belljar_policy::{Facts, Machine};
use belljar_sys::Dirs;
use belljar_workspace::Project;

use crate::Caller;

/// One of the agent's sessions, as its first payload describes it.
pub struct Source {
    pub caller: Caller,
    home: PathBuf,
    project: PathBuf,
    own_paths: [PathBuf; 2],
}

pub struct Elsewhere<'a> {
    source: &'a Source,
    cwd: &'a Path,
}

impl Source {
    pub fn of(hook: &Hook, dirs: &Dirs) -> Self {
        let cwd = hook.cwd.as_deref().map_or(dirs.home.as_path(), Path::new);
        let mut paths = hook.transcript.iter().map(Path::new).chain([cwd]);
        let home = match paths.clone().any(|path| path.starts_with(&dirs.home)) {
            true => &dirs.home,
            false => paths.find_map(home_around).unwrap_or(&dirs.home),
        };
        let mut caller = Caller::of(hook, cwd);
        // Apart from any session that the hooks recorded as it happened.
        caller.session.insert_str(0, "imported\0");
        let own = |dir: &Path| dir.strip_prefix(&dirs.home).map_or(dir.into(), |it| home.join(it));
        Self {
            caller,
            home: home.to_owned(),
            project: Project::root_around(cwd, dirs),
            own_paths: [own(&dirs.state), own(&dirs.config)],
        }
    }

    pub fn start(&self) -> SessionStart {
        self.caller.start(&self.project, &self.home)
    }

    pub fn at<'a>(&'a self, cwd: Option<&'a str>) -> Elsewhere<'a> {
        Elsewhere { source: self, cwd: Path::new(cwd.unwrap_or(&self.caller.cwd)) }
    }
}

fn home_around(path: &Path) -> Option<&Path> {
    let is_home = |dir: &&Path| {
        dir.as_os_str() == "/root"
            || dir
                .parent()
                .and_then(Path::to_str)
                .is_some_and(|up| matches!(up, "/home" | "/Users"))
    };
    path.ancestors().find(is_home)
}

impl Machine for Elsewhere<'_> {
    fn home(&self) -> &Path {
        &self.source.home
    }

    fn cwd(&self) -> &Path {
        self.cwd
    }
}

impl Facts for Elsewhere<'_> {
    fn project(&self) -> &Path {
        &self.source.project
    }

    fn own_paths(&self) -> &[PathBuf] {
        &self.source.own_paths
    }

    fn in_jar(&self) -> bool {
        false
    }
}
