//! `belljar apparmor`: leave to create user namespaces, for this binary and no other.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Context, ensure};
use belljar_sys::files::AtPath;

const DIRECTORY: &str = "/etc/apparmor.d";
/// Comes with the first parser that knows the `userns` rule.
const ABI: &str = "abi/4.0";
const PARSER: &str = "/sbin/apparmor_parser";
const PREFIX: &str = "belljar";

/// Let belljar, and nothing else, create user namespaces where AppArmor forbids it
#[derive(clap::Args)]
#[command(after_help = "Ubuntu needs this from 23.10 on. It changes no system-wide setting.")]
pub struct Args {
    /// Print the profile and install nothing
    #[arg(long, conflicts_with = "remove")]
    print: bool,
    /// Take the profile away again
    #[arg(long)]
    remove: bool,
    /// The binary that it is for [default: this one]
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
}

/// Named after its binary's path, so that two users' installations do not displace each other.
pub struct Profile {
    name: String,
    binary: String,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let binary = self.binary.map_or_else(env::current_exe, std::path::absolute)?;
        let (profile, out) = (Profile::of(&binary)?, &mut io::stdout().lock());
        let (file, binary) = (profile.file(), &profile.binary);
        if self.print {
            write!(out, "{}", profile.text())?;
        } else if self.remove && !file.exists() {
            writeln!(out, "{binary} has no AppArmor profile.")?;
        } else if self.remove {
            profile.remove()?;
            writeln!(out, "Removed {}.", file.display())?;
        } else {
            profile.install()?;
            writeln!(out, "{binary} may now create user namespaces, by {}.", file.display())?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Profile {
    pub fn of(binary: &Path) -> anyhow::Result<Self> {
        // AppArmor reads most punctuation as a pattern, which would cover other programs.
        let is_plain = |it: char| it.is_alphanumeric() || "/._-+ ".contains(it);
        let binary =
            binary.to_str().filter(|path| path.chars().all(is_plain)).with_context(|| {
                format!("AppArmor cannot name {binary:?}; move belljar to /usr/local/bin first")
            })?;
        let name = binary.replace(|it: char| !it.is_ascii_alphanumeric(), ".");
        Ok(Self { name: format!("{PREFIX}{name}"), binary: binary.to_owned() })
    }

    pub fn file(&self) -> PathBuf {
        Path::new(DIRECTORY).join(&self.name)
    }

    fn text(&self) -> String {
        let Self { name, binary } = self;
        format!(
            "# Lets belljar create the user namespace that a jar is built in.\n\
             abi <{ABI}>,\n\n\
             profile {name} \"{binary}\" flags=(unconfined) {{\n  userns,\n}}\n"
        )
    }

    fn install(&self) -> anyhow::Result<()> {
        ensure!(
            Path::new(DIRECTORY).join(ABI).exists(),
            "this system has no AppArmor 4, so it needs no profile; `belljar doctor` checks the jar"
        );
        self.require_root("")?;
        fs::write(self.file(), self.text()).at("write", self.file())?;
        // A profile that the parser refuses would fail the AppArmor service at the next boot.
        self.parse("--replace").inspect_err(|_| drop(fs::remove_file(self.file())))
    }

    fn remove(&self) -> anyhow::Result<()> {
        self.require_root(" --remove")?;
        let unloaded = self.parse("--remove");
        fs::remove_file(self.file()).at("remove", self.file())?;
        unloaded.context("the profile is deleted, but may stay loaded until the next boot")
    }

    fn require_root(&self, flags: &str) -> anyhow::Result<()> {
        let binary = shell_words::quote(&self.binary);
        let is_root = rustix::process::geteuid().is_root();
        ensure!(is_root, "only root can change AppArmor; run `sudo {binary} apparmor{flags}`");
        Ok(())
    }

    fn parse(&self, action: &str) -> anyhow::Result<()> {
        let output =
            Command::new(PARSER).arg(action).arg(self.file()).output().at("run", PARSER)?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{PARSER} failed: {}", complaint.trim());
        Ok(())
    }
}
