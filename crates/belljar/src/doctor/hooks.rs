//! Whether each agent's hooks are installed, switched on, and really firing.

use belljar_agents::Agent;
use belljar_agents::install::Health;
use belljar_catalog::agents::AGENTS;

use super::{Check, Status};
use crate::here::Here;
use crate::install::{Setup, without_hooks};
use crate::text;

pub(super) fn checks(here: &Here) -> anyhow::Result<Vec<Check>> {
    let setup = Setup::new(here)?;
    let mut checks = Vec::new();
    for agent in AGENTS.into_iter().filter(|agent| setup.has(agent)) {
        checks.push(installed(here, &setup, agent));
        for off in setup.switched_off(agent) {
            checks.push(check(
                agent.title,
                Status::Problem,
                off,
                Some("Remove that setting.".into()),
            ));
        }
    }
    if checks.is_empty() {
        checks.push(check(
            "agents",
            Status::Note,
            "none found on PATH or in your home".into(),
            None,
        ));
    }
    Ok(checks)
}

fn installed(here: &Here, setup: &Setup, agent: &'static Agent) -> Check {
    let Agent { name, title, .. } = agent;
    let install = Some(format!("Run `belljar install {name}`."));
    let fired = belljar_guard::last_fired(&here.dirs, name)
        .map(|time| format!("last fired {}", text::local(time, "%Y-%m-%d %H:%M:%S")));
    let (status, detail, fix) = match (setup.installer().health(agent), fired) {
        (Ok(Health::Installed), Some(fired)) => (Status::Ok, format!("hooked; {fired}"), None),
        (Ok(Health::Installed), None) => (
            Status::Note,
            "hooked, but the hook has never fired".into(),
            Some(format!("Start {title} afresh, then check again.")),
        ),
        (Ok(Health::Outdated), fired) => (
            Status::Problem,
            format!(
                "its hooks are incomplete, untrusted or run another belljar; {}",
                fired.as_deref().unwrap_or("never fired")
            ),
            install,
        ),
        (Ok(Health::NotInstalled), _) if setup.installer().was_installed(agent) => (
            Status::Problem,
            "its hooks are gone, and `belljar uninstall` did not remove them".into(),
            install,
        ),
        (Ok(Health::NotInstalled), _) => {
            (Status::Note, "not hooked outside the jar".into(), install)
        }
        (Ok(Health::Unhookable), _) => {
            (Status::Note, "has no working hook".into(), Some(without_hooks(agent)))
        }
        (Err(error), _) => (Status::Problem, error.to_string(), Some("Mend that file.".into())),
    };
    check(title, status, detail, fix)
}

fn check(subject: &str, status: Status, detail: String, fix: Option<String>) -> Check {
    Check { area: "Hooks", subject: subject.to_owned(), status, detail, fix }
}
