//! `belljar demo`: a harmless staged incident, through the same `run` that users call.

use std::env;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::Context;
use belljar_sys::{Dirs, Tree};
use belljar_workspace::JarWritable;

const INTRODUCTION: &str = "\
A stand-in for a coding agent installs a package whose install script steals ~/.aws/credentials.
It is all staged in a temporary directory, and needs no network.
";

/// Stage a harmless incident in a jar, and show what belljar makes of it
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let dirs = Dirs::from_env()?;
        let bash = JarWritable::load(&dirs)?
            .find_program("bash")
            .context("the demo needs bash on PATH")?;
        let home = tempfile::Builder::new()
            .prefix("belljar-demo-")
            .tempdir()
            .context("cannot make a temporary directory")?;
        let project = Tree::open(home.path())?.create_dir(Path::new("shop"))?;
        let script = |text: &str| format!("#!{}\n{text}", bash.display());
        for (path, content, mode) in [
            ("greet.js", "console.log(\"hello\");\n".to_owned(), 0o644),
            ("agent.sh", script(include_str!("agent.sh")), 0o755),
            (
                "node_modules/tiny-colors/postinstall.sh",
                script(include_str!("postinstall.sh")),
                0o755,
            ),
        ] {
            project
                .create(Path::new(path), content.as_bytes(), mode)
                .context("cannot stage the demo")?;
        }

        println!("{INTRODUCTION}");
        let status = Command::new(env::current_exe()?)
            .args(["run", "--profile", "offline", "--", "./agent.sh"])
            .current_dir(home.path().join("shop"))
            .stdin(std::process::Stdio::null())
            .env_clear()
            .envs([
                ("HOME", home.path()),
                ("BELLJAR_HOME", &dirs.state),
                ("PATH", bash.parent().unwrap_or(&bash)),
            ])
            .env("BELLJAR_OFFLINE", "1")
            .status()
            .context("cannot start belljar")?;
        if status.success() {
            println!(
                "\nNext: `belljar show` explains it, `belljar events` lists what was seen, and\n`belljar run claude` puts your own agent in the jar."
            );
        }
        Ok(status.code().map_or(ExitCode::FAILURE, |code| (code as u8).into()))
    }
}
