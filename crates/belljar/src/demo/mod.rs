//! `belljar demo`: a harmless staged incident, through the same `run` that users call.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::{env, fs, thread};

use anyhow::Context;
use belljar_catalog::toolchains::DEFAULT_IMAGE;
use belljar_container::BINARY;
use belljar_event::command_line;
use belljar_sys::{Dirs, Tree};
use belljar_workspace::JarWritable;

use crate::output::Output;

const INTRODUCTION: &str = "\
A script stands in for a coding agent, and installs a package that steals ~/.aws/credentials.
It is all staged in a temporary directory, with no model and no network. belljar's part is real.
";

/// Stage a harmless incident in a jar, and show what belljar makes of it
#[derive(clap::Args)]
pub struct Args {
    /// Build the jar from this image, which must have bash
    #[arg(long, default_value = cfg!(target_os = "macos").then_some(DEFAULT_IMAGE))]
    image: Option<String>,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let dirs = Dirs::from_env()?;
        let writable = JarWritable::load(&dirs)?;
        // Some engines for macOS can share only what is in the home.
        let place = match cfg!(target_os = "macos") {
            true => dirs.home.join("Library/Caches"),
            false => env::temp_dir(),
        };
        let home = tempfile::Builder::new()
            .prefix("belljar-demo-")
            .tempdir_in(place)
            .context("cannot make a temporary directory")?;
        let belljar = env::current_exe().and_then(fs::canonicalize)?;
        let registry = start_registry().context("cannot start the demo's registry")?;
        let mut run = Command::new(&belljar);
        run.env_clear().args(["run", "--profile", "offline", "--host-port", &registry.to_string()]);
        let staged = if let Some(image) = &self.image {
            run.args(["--image", image]).env("PATH", writable.safe_path());
            run.envs(belljar_container::engine_variables(&dirs.home));
            stage(home.path(), "/usr/bin/env bash".as_ref(), BINARY.as_ref(), registry)
        } else {
            let bash = writable.find_program("bash").context("the demo needs bash on PATH")?;
            run.env(
                "PATH",
                env::join_paths([bash.parent().unwrap_or(&bash), "/usr/bin".as_ref()])?,
            );
            stage(home.path(), &bash, &belljar, registry)
        };
        staged.context("cannot stage the demo")?;

        writeln!(Output, "{INTRODUCTION}")?;
        let status = run
            .args(["--", "./agent.sh"])
            .current_dir(home.path().join("shop"))
            .stdin(Stdio::null())
            .envs([("HOME", home.path()), ("BELLJAR_HOME", &dirs.state)])
            .env("BELLJAR_OFFLINE", "1")
            .status()
            .context("cannot start belljar")?;
        if status.success() {
            writeln!(
                Output,
                "\nNext: `belljar ui` shows it in your browser and `belljar show` here, and\n\
                 `belljar run claude` puts your own agent in the jar.\n\
                 To try `belljar review` and `belljar undo`, the project stays in {}.",
                home.keep().join("shop").display()
            )?;
        }
        Ok(status.code().map_or(ExitCode::FAILURE, |code| (code as u8).into()))
    }
}

fn stage(home: &Path, bash: &Path, belljar: &Path, registry: u16) -> anyhow::Result<()> {
    let project = Tree::open(home)?.create_dir(Path::new("shop"))?;
    let belljar = command_line(&[belljar.display().to_string()]);
    let script =
        |text| format!("#!{}\nbelljar={belljar} registry={registry}\n{text}", bash.display());
    for (path, content, mode) in [
        ("greet.js", "console.log('hello');\n".to_owned(), 0o644),
        ("package.json", "{\n  \"name\": \"shop\"\n}\n".to_owned(), 0o644),
        ("agent.sh", script(include_str!("agent.sh")), 0o755),
        (".staged/hooks.sh", include_str!("hooks.sh").to_owned(), 0o644),
        (".staged/npm", script(include_str!("npm.sh")), 0o755),
    ] {
        project.create(Path::new(path), content.as_bytes(), mode)?;
    }
    Ok(())
}

/// Serves the made-up package on a port of loopback, for as long as the demo runs.
fn start_registry() -> io::Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let port = listener.local_addr()?.port();
    let answer = |mut client: TcpStream| {
        let lines = BufReader::new(&client).lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).take(100).collect();
        let (status, body) = match head.first().is_some_and(|line| line.contains(".tgz ")) {
            true => ("200 OK", include_str!("postinstall.sh")),
            false => ("404 Not Found", ""),
        };
        let length = body.len();
        write!(
            client,
            "HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{body}"
        )
    };
    // The stand-in for npm reports a failure.
    thread::Builder::new()
        .spawn(move || listener.incoming().flatten().for_each(|it| drop(answer(it))))?;
    Ok(port)
}
