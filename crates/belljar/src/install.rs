//! `belljar install` and `belljar uninstall`: belljar's hooks and relay in the user's agents.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, bail};
use belljar_agents::install::{Change, Installer, McpServer, Standing};
use belljar_agents::{Agent, Home};
use belljar_catalog::agents::AGENTS;
use belljar_guard::config::OwnLayers;
use belljar_reading::patch::text_hunks;
use belljar_sys::Dirs;
use belljar_workspace::JarWritable;

use crate::here::Here;
use crate::hook;
use crate::output::Output;
use crate::text::inert;

/// Hook your agents and wrap their MCP servers, so that every tool call is judged and recorded
#[derive(clap::Args)]
pub struct Install {
    #[command(flatten)]
    selection: Selection,
}

/// Remove belljar's hooks and MCP relay from your agents
#[derive(clap::Args)]
pub struct Uninstall {
    #[command(flatten)]
    selection: Selection,
    /// Also the shims, the monitor and the AppArmor profile; then ask about the data
    #[arg(long, conflicts_with_all = ["agents", "dry_run"])]
    all: bool,
    /// With --all: delete the data without asking
    #[arg(long, requires = "all")]
    delete_data: bool,
}

#[derive(clap::Args)]
struct Selection {
    /// Such as claude, codex or gemini [default: every agent found here]
    #[arg(value_name = "AGENT", value_parser = hook::agent)]
    agents: Vec<&'static Agent>,
    /// Show the changes and make none
    #[arg(long)]
    dry_run: bool,
}

/// The user's agents, as this process finds them.
pub struct Setup<'a> {
    here: &'a Here,
    home: Home,
    jar_writable: JarWritable,
    binary: PathBuf,
}

impl Install {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let Selection { mut agents, dry_run } = self.selection;
        let here = Here::find()?;
        let setup = Setup::new(&here)?;
        let (installer, out) = (setup.installer(), &mut Output);
        if setup.jar_writable.contains(&setup.binary) {
            bail!(
                "a jar could replace {}, which the hooks would run outside it; \
                 copy belljar to somewhere such as ~/.local/bin and install from there",
                setup.binary.display()
            );
        }
        if agents.is_empty() {
            agents.extend(AGENTS.into_iter().filter(|agent| setup.has(agent)));
        }
        if agents.is_empty() {
            bail!("found no agent on PATH or in your home; name one of {}", hook::agent_names());
        }
        let is_first = !installer.receipts.exists();
        let status = for_each(&agents, |agent| {
            let title = agent.title;
            match installer.install(agent)?.as_slice() {
                [] if agent.hook_file.is_none() => {
                    writeln!(out, "{title}: has no working hook. {}", without_hooks(agent))?
                }
                [] => writeln!(out, "{title}: already hooked")?,
                changes => setup.carry_out(out, agent, "hooked in", changes, dry_run)?,
            }
            for off in setup.switched_off(agent) {
                writeln!(out, "  but {}", inert(&off))?;
            }
            if agent.mcp_settings.is_empty() { Ok(()) } else { setup.wrap(out, agent, dry_run) }
        });
        if !dry_run
            && let Ok(config) = OwnLayers::read(&here.dirs).and_then(|own| own.alone())
            && let Some(notice) = belljar_intel::refresh_if_due(&here.dirs, &config.intel)
        {
            eprintln!("belljar: {}", inert(&notice));
        }
        if is_first && installer.receipts.exists() {
            setup.write_notice(out)?;
            crate::anchor::offer(&setup.here.dirs)?;
        }
        Ok(status)
    }
}

impl Uninstall {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let Selection { agents, dry_run } = self.selection;
        let here = Here::find()?;
        let setup = Setup::new(&here)?;
        let (installer, out) = (setup.installer(), &mut Output);
        let mut removed = false;
        let status = for_each(if agents.is_empty() { &AGENTS } else { &agents }, |agent| {
            let mut undo = |done, changes: Vec<Change>| match changes.is_empty() {
                true => Ok(false),
                false => setup.carry_out(out, agent, done, &changes, dry_run).map(|()| true),
            };
            let had_any = undo("unhooked in", installer.uninstall(agent)?)?
                | undo("unwrapped its MCP servers in", installer.unwrap(agent)?)?;
            if !had_any && !agents.is_empty() {
                writeln!(out, "{}: was not hooked", agent.title)?;
            }
            removed |= had_any;
            if !dry_run {
                installer.forget(agent)?;
            }
            Ok(())
        });
        if self.all {
            return crate::leave::leave(&here, &setup, status, self.delete_data, out);
        } else if removed && !dry_run {
            writeln!(out, "The record is kept; `belljar erase --all` removes it.")?;
        } else if !removed && agents.is_empty() && status == ExitCode::SUCCESS {
            writeln!(out, "No agent is hooked.")?;
        }
        Ok(status)
    }
}

impl<'a> Setup<'a> {
    pub fn new(here: &'a Here) -> anyhow::Result<Self> {
        let jar_writable = JarWritable::load(&here.dirs)?;
        let running = env::current_exe().context("cannot tell where belljar itself is")?;
        // A package manager's link outlives the version that it now leads to.
        let is_running = |link: &PathBuf| fs::canonicalize(link).is_ok_and(|path| path == running);
        let binary = jar_writable.find_program("belljar").filter(is_running).unwrap_or(running);
        Ok(Self { home: Home::from_env(&here.dirs), here, jar_writable, binary })
    }

    pub fn installer(&self) -> Installer<'_> {
        Installer {
            home: &self.home,
            binary: &self.binary,
            receipts: self.here.dirs.state.join("installed"),
            moved: Some(&self.here.dirs).filter(|dirs| !dirs.are_usual()),
        }
    }

    pub fn has(&self, agent: &Agent) -> bool {
        let is_on_path = |program: &&str| self.jar_writable.find_program(program).is_some();
        self.home.has_used(agent) || agent.programs.iter().any(is_on_path)
    }

    /// A sentence for each setting that switches the agent's hooks off here.
    pub fn switched_off(&self, agent: &Agent) -> Vec<String> {
        let found = self.home.switched_off(agent, &self.here.project);
        found.iter().map(|off| off.describe(&self.here.dirs)).collect()
    }

    /// Puts the relay before the agent's MCP servers, and names those that it cannot guard.
    fn wrap(&self, out: &mut impl Write, agent: &Agent, dry_run: bool) -> anyhow::Result<()> {
        let servers = self.installer().mcp_servers(agent, &self.here.project)?;
        let is_wrapped = |server: &McpServer| server.standing == Standing::Wrapped;
        match self.installer().wrap(agent)?.as_slice() {
            [] if servers.is_empty() => writeln!(out, "{}: has no MCP server", agent.title)?,
            [] if servers.iter().any(is_wrapped) => {
                writeln!(out, "{}: its MCP servers are wrapped already", agent.title)?
            }
            [] => {}
            changes => {
                self.carry_out(out, agent, "wrapped its MCP servers in", changes, dry_run)?
            }
        }
        if !dry_run {
            self.installer().remember(agent)?;
        }
        for server in &servers {
            if let Some((why, advice)) = left_unwrapped(server, &self.here.dirs) {
                writeln!(out, "  but {} is {}. {advice}", inert(&server.name), inert(&why))?;
            }
        }
        Ok(())
    }

    fn carry_out(
        &self,
        out: &mut impl Write,
        agent: &Agent,
        done: &str,
        changes: &[Change],
        dry_run: bool,
    ) -> anyhow::Result<()> {
        let names: Vec<_> =
            changes.iter().map(|change| self.here.dirs.display(&change.path)).collect();
        if !dry_run {
            self.installer().apply(agent, changes)?;
            let place = match (changes, changes[0].path.parent()) {
                ([_, _, _, ..], Some(directory)) => self.here.dirs.display(directory),
                _ => names.join(" and "),
            };
            return Ok(writeln!(out, "{}: {done} {}", agent.title, inert(&place))?);
        }
        for (Change { before, after, .. }, name) in changes.iter().zip(&names) {
            let verb = match (before, after) {
                (None, _) => "create",
                (_, None) => "remove",
                _ => "change",
            };
            writeln!(out, "{}: would {verb} {}", agent.title, inert(name))?;
            let [before, after] = [before, after].map(|text| text.as_deref().unwrap_or_default());
            for line in text_hunks(before, after).lines() {
                writeln!(out, "  {}", inert(&line.replace('\t', "    ")))?;
            }
        }
        Ok(())
    }

    fn write_notice(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(
            out,
            "
From each agent's next start, its tool calls are judged and recorded.

Recorded   Your prompts; each command, path, address and edit, with its verdict and outcome; the
           agent's stated reasoning, model and token counts. Secrets are redacted before anything
           is written, and tools' output is kept only as a hash.
Where      {}, which only you can read. `belljar erase --all` removes it.
Sent       Nothing leaves this machine unless you export it or choose an anchor.

An agent outside the jar could rewrite that record. An anchor makes this evident, and holds only
hashes and signatures: see `belljar anchor --help`.

Next: `belljar doctor` shows that the hooks fire, and `belljar show` what the last session did.",
            inert(&self.here.dirs.display(&self.here.dirs.state))
        )
    }
}

/// What to do about an agent that has no working hook.
pub fn without_hooks(agent: &Agent) -> String {
    let advice = "Only its MCP calls can be judged.";
    // Those that npm does not install are desktop apps, which have no display in a jar.
    match agent.package {
        Some(_) => format!("{advice} Seal it in the jar with `belljar run {}`.", agent.programs[0]),
        None => advice.to_owned(),
    }
}

/// Why `install` leaves a server as it is, and what the user can do.
pub fn left_unwrapped(server: &McpServer, dirs: &Dirs) -> Option<(String, &'static str)> {
    let by_hand = "Put `belljar mcp --` before its command.";
    let file = dirs.display(&server.file);
    let (why, advice) = match server.standing {
        Standing::Remote => (
            "it is reached by URL".to_owned(),
            "Run `belljar mcp --upstream URL`, and use the URL that it prints.",
        ),
        Standing::Unusual => (format!("belljar cannot edit its entry in {file}"), by_hand),
        Standing::Bare if server.of_project => (format!("{file} is the project's"), by_hand),
        _ => return None,
    };
    Some((format!("not guarded: {why}"), advice))
}

/// One agent's broken settings do not keep the others from being dealt with.
fn for_each(
    agents: &[&'static Agent],
    mut act: impl FnMut(&'static Agent) -> anyhow::Result<()>,
) -> ExitCode {
    let mut status = ExitCode::SUCCESS;
    for agent in agents {
        if let Err(error) = act(agent) {
            crate::report(&error.context(agent.title));
            status = ExitCode::FAILURE;
        }
    }
    status
}
