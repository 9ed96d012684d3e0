//! `belljar shim`: making an agent's usual command start in the jar.

use std::io::{self, Write};
use std::process::ExitCode;

use belljar_agents::shim::Shims;
use belljar_catalog::agents::Agent;

use crate::here::Here;
use crate::install::Setup;
use crate::text::inert;

/// Make an agent's usual command start in the jar
#[derive(clap::Args)]
pub struct Args {
    /// Such as claude. With none, list the shims
    #[arg(value_parser = crate::hook::agent, value_name = "AGENT")]
    agents: Vec<&'static Agent>,
    /// Take these shims away, or all of them
    #[arg(long)]
    remove: bool,
    /// Leave your shell's start-up file alone, and print the line that it needs
    #[arg(long)]
    no_modify_path: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let here = Here::find()?;
        let (dirs, setup) = (&here.dirs, Setup::new(&here)?);
        let installer = setup.installer();
        let shims = Shims::new(dirs, installer.home);
        let profile = inert(&dirs.display(&shims.profile)).into_owned();
        let mut out = io::stdout().lock();
        let is_named =
            |name: &String| self.agents.iter().any(|it| it.programs.contains(&name.as_str()));

        if self.remove {
            for name in shims.list()?.iter().filter(|name| self.agents.is_empty() || is_named(name))
            {
                shims.remove(name)?;
                writeln!(out, "`{}` no longer starts in the jar.", inert(name))?;
            }
            if shims.list()?.is_empty() && !self.no_modify_path && shims.put_on_path(false)? {
                writeln!(out, "Took belljar's line out of {profile}.")?;
            }
            return Ok(ExitCode::SUCCESS);
        }
        if self.agents.is_empty() {
            match shims.list()?.join(", ").as_str() {
                "" => writeln!(out, "There are no shims. `belljar shim claude` makes one.")?,
                names => writeln!(out, "These start in the jar: {}", inert(names))?,
            }
            return Ok(ExitCode::SUCCESS);
        }
        for agent in &self.agents {
            let program = agent.programs.first();
            let program = program
                .ok_or_else(|| anyhow::anyhow!("{} has no command to stand in for", agent.title))?;
            shims.add(program, installer.binary)?;
            writeln!(
                out,
                "`{program}` will start in the jar. `belljar shim --remove {program}` undoes that."
            )?;
        }
        if !self.no_modify_path && shims.put_on_path(true)? {
            writeln!(out, "Added a line to {profile}, which new shells read.")?;
        }
        let path = std::env::var_os("PATH").unwrap_or_default();
        if std::env::split_paths(&path).next().as_ref() != Some(&shims.directory) {
            writeln!(out, "Until a shell has run this, it starts the agent outside the jar:")?;
            writeln!(
                out,
                "  {}",
                inert(shims.line.rsplit_once(" #").map_or(&shims.line, |it| it.0))
            )?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
