//! `belljar vet`: what a package manager's shim runs first.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::process::ExitCode;

use belljar_event::Verdict;
use belljar_guard::Place;
use belljar_guard::wording::Wording;
use belljar_policy::{Effect, NoFiles};

use crate::confirm;
use crate::here::Here;
use crate::text::inert;

/// Check the packages that a command would install, without running it
#[derive(clap::Args)]
#[command(after_help = "Exits with 0 if the command may go ahead, and otherwise with 1.")]
pub struct Args {
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let here = Here::find()?;
        let words: Vec<_> =
            self.command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        // A fault in the configuration must not stop `npm test`.
        let action = belljar_event::Action::Shell {
            command: belljar_event::command_line(&words),
            cwd: None,
        };
        let effects =
            belljar_policy::effects(&action, &NoFiles { home: &here.dirs.home, cwd: &here.cwd });
        if !effects.iter().any(|effect| matches!(effect, Effect::Install(_))) {
            return Ok(ExitCode::SUCCESS);
        }
        let config = here.config(None)?;
        let place = Place::new(&here.dirs, &config, &here.project, &here.cwd);
        let decision = place.vet_command(&words);
        let reasons = decision.matches.iter().map(|matched| matched.reason.clone());
        for line in place.take_notices().into_iter().chain(reasons) {
            eprintln!("belljar: {}", inert(&line));
        }
        let may_ask = decision.verdict == Verdict::Ask
            && io::stdin().is_terminal()
            && !config.guard.unattended;
        if decision.verdict == Verdict::Allow || may_ask && confirm::ask("Go ahead anyway?", "")? {
            return Ok(ExitCode::SUCCESS);
        }
        eprintln!("belljar: `{}` was not run.", inert(&words[0]));
        let wording = Wording { config: &config, user_file: &here.user_file() };
        decision
            .matches
            .first()
            .into_iter()
            .for_each(|first| eprintln!("{}", inert(&wording.remedy(first))));
        Ok(ExitCode::FAILURE)
    }
}
