//! Whether the MCP servers in agents' settings are behind the relay.

use belljar_agents::install::{McpServer, Standing};
use belljar_catalog::agents::AGENTS;
use belljar_mcp::Waiting;

use super::{Check, Status};
use crate::here::Here;
use crate::install::{Setup, left_unwrapped};

pub(super) fn checks(here: &Here) -> anyhow::Result<Vec<Check>> {
    let setup = Setup::new(here)?;
    let installer = setup.installer();
    let mut checks = Vec::new();
    let mut check = |subject, status, detail, fix| {
        checks.push(Check { area: "MCP servers", subject, status, detail, fix })
    };
    for agent in AGENTS.into_iter().filter(|agent| !agent.mcp_settings.is_empty()) {
        let servers = installer.mcp_servers(agent, &here.project).unwrap_or_else(|error| {
            let fix = Some("Mend that file.".to_owned());
            check(agent.title.to_owned(), Status::Problem, error.to_string(), fix);
            Vec::new()
        });
        for server @ McpServer { name, standing, .. } in &servers {
            let install = Some(format!("Run `belljar install {}`.", agent.name));
            let (status, detail, fix) = match (standing, left_unwrapped(server, &here.dirs)) {
                (_, Some((why, advice))) => (Status::Note, why, Some(advice.to_owned())),
                (Standing::Wrapped, _) => (Status::Ok, "guarded".to_owned(), None),
                (Standing::Outdated, _) => {
                    (Status::Problem, "runs another belljar".to_owned(), install)
                }
                _ if installer.was_installed(agent) => {
                    let detail = "not guarded: added or changed since `belljar install`";
                    (Status::Problem, detail.to_owned(), install)
                }
                _ => (Status::Note, "not guarded".to_owned(), install),
            };
            check(format!("{}: {name}", agent.title), status, detail, fix);
        }
    }
    match Waiting::all(&here.dirs) {
        Ok(all) => all.into_iter().for_each(|Waiting { server, held, .. }| {
            let fix = Some("Read it with `belljar mcp held`.".to_owned());
            check(server, Status::Note, format!("its tool {} is held", held.tool), fix)
        }),
        Err(error) => check("pins".to_owned(), Status::Problem, error.to_string(), None),
    }
    Ok(checks)
}
