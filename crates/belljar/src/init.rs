//! `belljar init`: a configuration file to start from.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use belljar_guard::config::user_file;
use belljar_policy::config::{PROJECT_FILE, template};
use belljar_sys::files::{AtPath, create_private_dir};

use crate::here::Here;
use crate::text::inert;

const FOR_USER: &str = "belljar's configuration for all your projects.";
const FOR_PROJECT: &str = "belljar's configuration for this project. It can only tighten until \
    each person runs `belljar trust`.";

/// Write a commented configuration file, with every key at its default
#[derive(clap::Args)]
pub struct Args {
    /// Write this project's .belljar.toml instead of your own file
    #[arg(long)]
    project: bool,
    /// Print it instead of writing it
    #[arg(long)]
    print: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let text = template(if self.project { FOR_PROJECT } else { FOR_USER });
        let mut out = io::stdout().lock();
        if self.print {
            out.write_all(text.as_bytes())?;
            return Ok(ExitCode::SUCCESS);
        }
        let Here { dirs, project, .. } = Here::find()?;
        let path = match self.project {
            true => project.join(PROJECT_FILE),
            false => create_private_dir(&dirs.config).map(|()| user_file(&dirs))?,
        };
        let name = dirs.display(&path);
        let name = inert(&name);
        match File::create_new(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                writeln!(out, "{name} exists already and is unchanged. --print shows every key.")?;
            }
            file => {
                file.and_then(|mut file| file.write_all(text.as_bytes())).at("write", &path)?;
                writeln!(out, "Wrote {name}. It changes nothing until you remove a #.")?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
