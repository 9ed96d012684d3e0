//! `belljar ui`: the web pages.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode, Stdio};
use std::thread;

use anyhow::Context;
use belljar_sys::Dirs;
use belljar_ui::Server;
use belljar_workspace::JarWritable;

use crate::here::Here;

/// Look into every session in your browser
#[derive(clap::Args)]
pub struct Args {
    /// Only print the address
    #[arg(long)]
    no_open: bool,
    /// The port of loopback to listen on [default: any free one]
    #[arg(long, value_name = "PORT")]
    port: Option<u16>,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let dirs = Here::find()?.dirs;
        let server = Server::bind(dirs.clone(), self.port.unwrap_or(0))?;
        writeln!(io::stdout(), "{}", server.url())?;
        if !self.no_open
            && let Err(error) = open_browser(&server, &dirs)
        {
            crate::report(&error.context("open that address yourself"));
        }
        eprintln!("belljar: whoever has that address can act as you here. Ctrl-C stops it.");
        server.run()?;
        Ok(ExitCode::SUCCESS)
    }
}

fn open_browser(server: &Server, dirs: &Dirs) -> anyhow::Result<()> {
    let writable = JarWritable::load(dirs)?;
    let opener = writable.find_program("xdg-open").context("there is no xdg-open on PATH")?;
    // It is a script that runs other programs, none of which may be a jar's.
    let mut opener = Command::new(opener);
    opener.arg(server.doorway()?).env("PATH", writable.safe_path()).current_dir("/");
    // In a group of its own, the browser outlives Ctrl-C.
    opener.process_group(0).stdin(Stdio::null()).stdout(Stdio::null());
    let mut child = opener.spawn().context("cannot start xdg-open")?;
    thread::spawn(move || child.wait());
    Ok(())
}
