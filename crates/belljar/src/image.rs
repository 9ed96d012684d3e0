//! `belljar image`: builds the image that jars are made from on macOS.

use std::fs;
use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use belljar_catalog::toolchains::DEFAULT_IMAGE;
use belljar_container::{Engine, Error, RECIPE};
use belljar_sys::Dirs;
use belljar_workspace::JarWritable;

use crate::output::Output;

/// Build an image with Node, Python, git and the common agents, for jars in a container
#[derive(clap::Args)]
#[command(
    after_help = "On macOS, `belljar run` uses it unless told another. Run this again to update the agents."
)]
pub struct Args {
    /// Print its Containerfile instead, as a start for your own
    #[arg(long)]
    print: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        if self.print {
            write!(Output, "{RECIPE}")?;
            return Ok(ExitCode::SUCCESS);
        }
        let writable = JarWritable::load(&Dirs::from_env()?)?;
        let mut engines: Vec<_> = Engine::installed(&writable).collect();
        engines.sort_by_key(Result::is_err);
        let engine = engines.into_iter().next().ok_or(Error::NoEngine)??;
        let context = tempfile::tempdir().context("cannot make a temporary directory")?;
        // Both engines look for this name.
        fs::write(context.path().join("Dockerfile"), RECIPE).context("cannot write the recipe")?;
        let mut build = engine.command();
        build.args(["build", "--pull", "--no-cache", "--tag", DEFAULT_IMAGE]).arg(context.path());
        let status = build.status().with_context(|| format!("cannot run {}", engine.name))?;
        ensure!(status.success(), "`{} build` failed; its output above says why", engine.name);
        writeln!(
            Output,
            "Built {DEFAULT_IMAGE}. Next: `belljar run --image {DEFAULT_IMAGE} claude`"
        )?;
        Ok(ExitCode::SUCCESS)
    }
}
