//! `belljar shim`: putting belljar in front of an agent's or a package manager's usual command.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Context;
use belljar_agents::shim::Shims;
use belljar_catalog::programs::PACKAGE_MANAGERS;
use belljar_sys::Dirs;

use crate::here::Here;
use crate::install::Setup;
use crate::output::Output;
use crate::text::inert;

/// Make an agent's usual command start in the jar, or a package manager's refuse known malware
#[derive(clap::Args)]
pub struct Args {
    /// Such as claude or npm. With none, list the shims
    #[arg(value_parser = program, value_name = "PROGRAM")]
    programs: Vec<&'static str>,
    /// Every package manager that is on PATH
    #[arg(long)]
    packages: bool,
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
        let mut out = Output;
        let path =
            Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));
        let is_there = |name: &&str| {
            self.remove
                || path.iter().any(|dir| *dir != shims.directory && dir.join(name).is_file())
        };
        let managers =
            PACKAGE_MANAGERS.iter().copied().filter(|name| self.packages && is_there(name));
        let programs = Vec::from_iter(self.programs.iter().copied().chain(managers));
        anyhow::ensure!(!self.packages || !programs.is_empty(), "no package manager is on PATH");

        if self.remove {
            remove(dirs, &shims, &programs, !self.no_modify_path, &mut out)?;
            return Ok(ExitCode::SUCCESS);
        }
        if programs.is_empty() {
            let (managers, agents): (Vec<_>, Vec<_>) =
                shims.list()?.into_iter().partition(|it| is_manager(it));
            if managers.is_empty() && agents.is_empty() {
                writeln!(out, "There are no shims. `belljar shim claude` makes one.")?;
            }
            for (names, what) in [(agents, "start in the jar"), (managers, "refuse known malware")]
            {
                if !names.is_empty() {
                    writeln!(out, "These {what}: {}", inert(&names.join(", ")))?;
                }
            }
            return Ok(ExitCode::SUCCESS);
        }
        for program in programs {
            let change =
                if is_manager(program) { "refuse known malware" } else { "start in the jar" };
            shims.add(program, installer.binary, belljar_guard::SUPERVISOR_VARIABLE)?;
            writeln!(
                out,
                "`{program}` will {change}. `belljar shim --remove {program}` undoes that."
            )?;
        }
        if !self.no_modify_path && shims.put_on_path(true)? {
            writeln!(out, "Added a line to {profile}, which new shells read.")?;
        }
        if path.first() != Some(&shims.directory) {
            writeln!(out, "Until a shell has run this, it goes past the shims:")?;
            writeln!(
                out,
                "  {}",
                inert(shims.line.rsplit_once(" #").map_or(&shims.line, |it| it.0))
            )?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// With no `programs`, removes every shim.
pub fn remove(
    dirs: &Dirs,
    shims: &Shims,
    programs: &[&str],
    modify_path: bool,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    let is_named = |name: &&String| programs.is_empty() || programs.contains(&name.as_str());
    for name in shims.list()?.iter().filter(is_named) {
        shims.remove(name)?;
        let change =
            if is_manager(name) { "is no longer checked" } else { "no longer starts in the jar" };
        writeln!(out, "`{}` {change}.", inert(name))?;
    }
    if shims.list()?.is_empty() && modify_path && shims.put_on_path(false)? {
        writeln!(out, "Took belljar's line out of {}.", inert(&dirs.display(&shims.profile)))?;
    }
    Ok(())
}

fn is_manager(program: &str) -> bool {
    PACKAGE_MANAGERS.contains(&program)
}

fn program(name: &str) -> anyhow::Result<&'static str> {
    if let Some(manager) = PACKAGE_MANAGERS.iter().find(|manager| **manager == name) {
        return Ok(manager);
    }
    let agent = crate::hook::agent(name)
        .map_err(|error| anyhow::anyhow!("{error}, or a package manager's"))?;
    let program = agent.programs.first().copied();
    program.with_context(|| format!("{} has no command to stand in for", agent.title))
}
