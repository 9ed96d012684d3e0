//! `belljar trust`: letting a project's own configuration loosen.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Context;
use belljar_guard::config::{ProjectFile, revoke_trust};
use belljar_policy::config::PROJECT_FILE;

use crate::here::Here;
use crate::output::Output;
use crate::text::inert;

/// Let this project's .belljar.toml, exactly as it is now, loosen your settings
#[derive(clap::Args)]
pub struct Args {
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    /// Withdraw the trust
    #[arg(long, conflicts_with = "yes")]
    revoke: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let Here { dirs, project, .. } = Here::find()?;
        let name = inert(&dirs.display(&project.join(PROJECT_FILE))).into_owned();
        let mut out = Output;
        if self.revoke {
            let was = if revoke_trust(&dirs, &project)? { "is no longer" } else { "was not" };
            writeln!(out, "{name} {was} trusted.")?;
            return Ok(ExitCode::SUCCESS);
        }
        let file = ProjectFile::read(&dirs, &project)?
            .with_context(|| format!("there is no {name}; `belljar init --project` writes one"))?;
        if file.is_trusted()? {
            writeln!(out, "{name} is trusted already.")?;
            return Ok(ExitCode::SUCCESS);
        }
        let loosenings = file.loosenings()?;
        if loosenings.is_empty() {
            writeln!(out, "{name} loosens nothing, so all of it applies without trust.")?;
            return Ok(ExitCode::SUCCESS);
        }
        writeln!(out, "Trusting {name} puts these in force:")?;
        for setting in loosenings {
            writeln!(out, "  {}", inert(&setting.to_string()))?;
        }
        if !self.yes
            && !crate::confirm::ask("Trust it?", "add --yes to trust it without a question")?
        {
            writeln!(out, "Nothing was trusted.")?;
            return Ok(ExitCode::FAILURE);
        }
        file.trust()?;
        writeln!(out, "Trusted, until the file changes in any way.")?;
        Ok(ExitCode::SUCCESS)
    }
}
