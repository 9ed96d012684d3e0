//! `belljar mcp`: the relay before an MCP server, and the definitions that it holds.

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, anyhow, bail};
use belljar_event::command_line;
use belljar_guard::config::OwnLayers;
use belljar_mcp::{Error, Waiting, short, stdio};
use belljar_reading::patch::text_hunks;
use belljar_sys::Dirs;
use serde_json::{Value, json};

use crate::grants::Grants;
use crate::here::Here;
use crate::output::Output;
use crate::text::{self, inert};

/// Guard an MCP server: judge its calls, pin its tools and scan its results
#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    disable_help_subcommand = true,
    mut_args = hide_if_a_grant,
    override_usage = "belljar mcp [--jar] -- SERVER... | --upstream URL\n       belljar mcp held | accept [ID]",
    after_help = "Exits as the server did, or with 125 if belljar itself failed."
)]
pub struct Args {
    #[command(subcommand)]
    review: Option<Review>,
    /// Guard a Streamable HTTP server, and print the URL to give its client
    #[arg(long, value_name = "URL", conflicts_with_all = ["server", "jar"])]
    upstream: Option<String>,
    /// The port of that URL [default: any that is free]
    #[arg(long, requires = "upstream", conflicts_with = "server")]
    port: Option<u16>,
    /// Run the server in a jar of its own, with any flags of `belljar run`
    #[arg(long)]
    jar: bool,
    /// Where the configuration is, for a client that passes on no variables
    #[arg(long, value_name = "PATH", requires = "state_dir")]
    config_dir: Option<PathBuf>,
    /// The same for its state
    #[arg(long, value_name = "PATH", requires = "config_dir")]
    state_dir: Option<PathBuf>,
    /// The stdio server's command and its arguments
    #[arg(last = true, required_unless_present = "upstream")]
    server: Vec<OsString>,
    #[command(flatten, next_help_heading = "Grants")]
    grants: Grants,
}

#[derive(clap::Subcommand)]
enum Review {
    /// Show the tool definitions that are held, and what changed in each
    Held {
        /// Print JSON Lines
        #[arg(long)]
        json: bool,
    },
    /// Read held definitions and accept them. It asks on your terminal
    Accept {
        /// A definition's id, or the name of a tool or a server [default: each in turn]
        id: Option<String>,
    },
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self.review {
            Some(Review::Held { json }) => return list(json),
            Some(Review::Accept { id }) => return accept(id.as_deref()),
            None => {}
        }
        let status = self.relay().unwrap_or_else(|error| {
            crate::report(&error);
            if self.upstream.is_none() {
                // It is on standard error already.
                let _ = stdio::decline(&format!("{error:#}"));
            }
            error.downcast_ref().map_or(Error::STATUS, Error::status)
        });
        Ok(status.into())
    }

    fn relay(&self) -> anyhow::Result<u8> {
        let grants = self.grants.words();
        if let Some((flag, _)) =
            grants.first().filter(|_| !self.jar).and_then(|it| it.split_once('='))
        {
            bail!("{flag} shapes the server's jar, so it needs --jar");
        }
        let mut dirs = Dirs::from_env()?;
        let given = self.config_dir.as_ref().zip(self.state_dir.as_ref());
        if let Some((config, state)) = given.filter(|_| !belljar_guard::in_jar()) {
            (dirs.config, dirs.state) = (std::path::absolute(config)?, std::path::absolute(state)?);
        }
        let cwd = env::current_dir().context("cannot tell the current directory")?;
        if !belljar_guard::in_jar() {
            refresh_intel(&dirs);
        }
        let Some(url) = &self.upstream else {
            let jar = self.jar.then_some(grants);
            return Ok(stdio::serve(&dirs, &cwd, &self.server, jar.as_deref())?);
        };
        Ok(belljar_mcp::http::serve(&dirs, &cwd, (url, self.port.unwrap_or(0)), |url| {
            writeln!(io::stdout(), "{url}")?;
            writeln!(io::stderr(), "belljar: give this URL to the client. Ctrl-C ends the relay.")
        })?)
    }
}

/// `belljar run --help` lists them.
fn hide_if_a_grant(flag: clap::Arg) -> clap::Arg {
    let is_grant = flag.get_help_heading().is_some();
    flag.hide(is_grant)
}

/// Someone who only uses an editor starts belljar in no other way.
fn refresh_intel(dirs: &Dirs) {
    // The relay itself reports a fault in the configuration.
    let config = OwnLayers::read(dirs).and_then(|own| own.alone()).ok();
    if let Some(notice) = config.and_then(|it| belljar_intel::refresh_if_due(dirs, &it.intel)) {
        crate::report(&anyhow!(notice));
    }
}

fn list(as_json: bool) -> anyhow::Result<ExitCode> {
    let all = Waiting::all(&Here::find()?.dirs)?;
    let out = &mut io::stdout().lock();
    for waiting in &all {
        let Waiting { server, command, held, pinned, definition, .. } = waiting;
        if as_json {
            let row = json!({
                "id": short(&held.id), "server": server, "command": command, "tool": held.tool,
                "changed": held.changed, "injection": held.injection,
                "pinned": pinned, "definition": definition,
            });
            text::json_line(out, &row)?;
        } else {
            describe(out, waiting)?;
            writeln!(out, "To accept it: belljar mcp accept {}\n", short(&held.id))?;
        }
    }
    if all.is_empty() && !as_json {
        writeln!(out, "No MCP tool is held.")?;
    }
    Ok(ExitCode::SUCCESS)
}

fn accept(id: Option<&str>) -> anyhow::Result<ExitCode> {
    let dirs = Here::find()?.dirs;
    let mut chosen = Waiting::all(&dirs)?;
    chosen.retain(|Waiting { server, held, .. }| {
        id.is_none_or(|id| [short(&held.id), &held.id, &held.tool, server].contains(&id))
    });
    let out = &mut Output;
    match id {
        Some(id) if chosen.is_empty() => {
            bail!("{id:?} is not held; `belljar mcp held` lists what is")
        }
        None if chosen.is_empty() => writeln!(out, "No MCP tool is held.")?,
        _ => {}
    }
    let mut status = ExitCode::SUCCESS;
    for waiting in chosen {
        describe(out, &waiting)?;
        let otherwise = "only a person can accept a definition; run this in your own terminal";
        if crate::confirm::ask("Accept it?", otherwise)? {
            waiting.accept(&dirs)?;
            writeln!(out, "Accepted. The model sees it once the client reconnects the server.\n")?;
        } else {
            writeln!(out, "It stays held.\n")?;
            status = ExitCode::FAILURE;
        }
    }
    Ok(status)
}

/// All that differs from what the user has accepted before.
fn describe(out: &mut impl Write, waiting: &Waiting) -> io::Result<()> {
    let Waiting { server, command, held, pinned, definition, .. } = waiting;
    writeln!(out, "{}  {} of {}", short(&held.id), inert(&held.tool), inert(server))?;
    writeln!(out, "  server: {}", inert(&command_line(command)))?;
    if let Some(passage) = &held.injection {
        writeln!(out, "  It gives the agent orders: {}", visible(passage))?;
    }
    let text = |value: &Value| format!("{value:#}\n");
    let (before, after) = (pinned.as_ref().map(text).unwrap_or_default(), text(definition));
    let diff = text_hunks(&before, &after);
    diff.lines().try_for_each(|line| writeln!(out, "  {}", visible(line)))
}

/// Also spells out the characters that a terminal would not show.
fn visible(text: &str) -> String {
    let is_shown = |c: char| c.is_ascii() || c.escape_debug().len() == 1;
    let spell = |c: char| if is_shown(c) { c.to_string() } else { c.escape_unicode().to_string() };
    inert(text).chars().map(spell).collect()
}
