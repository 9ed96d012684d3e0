//! Which of the files that pass the probes' filter are secrets or are run later.

use std::path::Path;

use belljar_catalog::agents::AGENTS;
use belljar_catalog::code_paths::{self, Runner};
use belljar_catalog::credentials::{
    Credential, Reader, Treatment, home_credential, project_file, system_credential,
};
use belljar_event::{FileOpen, FileWrite, Process, Watched};

use super::life::{Life, is_generated};
use crate::programs::Known;

const PYTHON_INSTALLERS: [&str; 5] = ["pip", "python", "uv", "poetry", "virtualenv"];

pub(super) fn opened(path: &str, life: &Life, process: &Process) -> Option<FileOpen> {
    let in_home = life.in_home(path.as_ref());
    let is_flagged = life.is_flagged.get();
    let has_login = |inside| AGENTS.into_iter().find(|agent| agent.logins.contains(&inside));
    let stored = in_home.map_or_else(|| system_credential(path), home_credential);
    let (watched, holds, own_tool) = if let Some(agent) = in_home.and_then(has_login) {
        // Agents are editors' extensions too.
        let is_own = life.known.is_some_and(|it| it == Known::Editor || it == Known::Agent(agent));
        (Watched::Login, "the agent's login", is_own && !is_flagged)
    } else if let Some(stored) = stored {
        let stored = Some(stored).filter(|stored| is_flagged || !stored.mostly_settings)?;
        (Watched::Secret, stored.holds, is_everyday(stored, life))
    } else {
        let secret = project_file(path).filter(|it| !it.mostly_settings)?;
        (Watched::Secret, own_work(path, life).map(|_| secret.holds)?, false)
    };
    Some(FileOpen {
        path: shown(path, life),
        watched,
        holds: holds.to_owned(),
        process: Some(process.clone()),
        own_tool,
        count: 1,
    })
}

pub(super) fn written(path: &str, life: &Life, process: &Process) -> Option<FileWrite> {
    let tool = life.trusted_name().filter(|_| !life.is_flagged.get()).unwrap_or_default();
    let listed = life
        .in_home(path.as_ref())
        .map_or_else(|| code_paths::in_system(path), code_paths::in_home);
    let inside = own_work(path, life);
    let (what, settings, own_tool) = match listed.or_else(|| code_paths::in_project(inside?)) {
        Some(code) => {
            let is_own = match code.runner {
                // A checkout writes whatever the repository holds.
                _ if tool == "git" => listed.is_none() || code.runner == Runner::GitConfig,
                Runner::Agent | Runner::Editor => life.known.is_some() && !life.is_flagged.get(),
                _ => false,
            };
            let starts = [Runner::Shell, Runner::Scheduler, Runner::Login, Runner::Tool];
            (code.runner.describe(), !starts.contains(&code.runner), is_own)
        }
        None if code_paths::runs_at_python_start(path) => {
            let is_own = PYTHON_INSTALLERS.iter().any(|installer| tool.starts_with(installer));
            (Runner::Tool.describe(), false, is_own)
        }
        None if inside.is_some() && code_paths::is_workflow(path) => {
            ("a CI workflow", false, tool == "git")
        }
        None => return None,
    };
    let (path, what) = (shown(path, life), what.to_owned());
    Some(FileWrite { path, what, settings, process: process.clone(), own_tool })
}

/// The pid whose memory a path under `/proc` holds.
pub(super) fn memory_of(path: &str) -> Option<u32> {
    path.strip_prefix("/proc/")?.strip_suffix("/mem")?.split('/').next()?.parse().ok()
}

fn is_everyday(stored: &Credential, life: &Life) -> bool {
    // Any tool that installs something reads `~/.npmrc` and its kin for their settings.
    let is_settings = stored.treatment == Treatment::Scrubbed && !life.is_flagged.get();
    match life.trusted_name().map(|name| stored.reader(name)) {
        Some(Reader::Owner) => true,
        _ => is_settings && stored.reader(&life.run.process.name) != Reader::Stranger,
    }
}

/// The path within a project: this one, or another under the home. What lies in dependencies and in
/// the home's hidden directories is other people's.
fn own_work<'a>(path: &'a str, life: &Life) -> Option<&'a str> {
    let in_project = life.in_project(path.as_ref()).and_then(Path::to_str);
    let elsewhere = || life.in_home(path.as_ref()).filter(|inside| !inside.starts_with('.'));
    in_project.or_else(elsewhere).filter(|inside| !is_generated(inside))
}

fn shown(path: &str, life: &Life) -> String {
    life.in_home(path.as_ref()).map_or_else(|| path.to_owned(), |inside| format!("~/{inside}"))
}
