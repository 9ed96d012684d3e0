//! `belljar explain`: what the guard makes of a command.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Context;
use belljar_agents::Call;
use belljar_event::{Action, Verdict, command_line};
use belljar_guard::wording::Wording;
use belljar_guard::{Guard, Place};
use belljar_policy::{Effect, Rule};
use serde_json::json;

use crate::here::Here;
use crate::text::{self, inert};

/// Show what a shell command would do and how the guard would judge it, without running it
#[derive(clap::Args)]
pub struct Args {
    /// The command, in quotes, or - to read it from standard input
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    words: Vec<String>,
    /// Judge it under this profile
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(mut self) -> anyhow::Result<ExitCode> {
        // `trailing_var_arg` swallows it, but after a quoted command it can only be ours.
        if self.words.len() == 2 && self.words.pop_if(|last| last == "--json").is_some() {
            self.json = true;
        }
        let command = match &self.words[..] {
            [dash] if dash == "-" => {
                io::read_to_string(io::stdin()).context("cannot read the command")?
            }
            [whole] => whole.clone(),
            words => command_line(words),
        };
        let here = Here::find()?;
        let config = here.config(self.profile)?;
        let facts = Place::new(&here.dirs, &config, &here.project, &here.cwd);
        let action = Action::Shell { command, cwd: None };
        let effects = belljar_policy::effects(&action, &facts);
        let call = Call { actions: vec![action], ..Call::default() };
        let decision = Guard { config: &config, facts: &facts, can_ask: true }.judge(call).decision;
        let wording = Wording { config: &config, user_file: &here.user_file() };

        let mut out = io::stdout().lock();
        if self.json {
            let mut report = json!({"verdict": decision.verdict, "effects": effects, "matches": decision.matches});
            for (index, matched) in decision.matches.iter().enumerate() {
                report["matches"][index]["decided_by"] =
                    wording.source(&matched.rule, matched.layer).into();
            }
            text::json_line(&mut out, &report)?;
            return Ok(ExitCode::SUCCESS);
        }
        writeln!(
            out,
            "{}",
            match decision.verdict {
                Verdict::Allow if decision.matches.is_empty() => "Allowed: no rule matches.",
                Verdict::Allow => "Allowed: the rules that match are only observed.",
                Verdict::Ask => "Asks first, and is refused where nobody can answer.",
                Verdict::Deny => "Refused.",
            }
        )?;
        write_effects(&mut out, &effects, &here)?;
        for matched in &decision.matches {
            writeln!(out, "\nRule {}: {}", matched.rule, inert(&matched.reason))?;
            if let Some(rule) = Rule::find(&matched.rule) {
                writeln!(out, "  Why: {}\n  Safer: {}", rule.reason, rule.safer)?;
            }
            writeln!(
                out,
                "  Decided by: {}",
                inert(&wording.source(&matched.rule, matched.layer))
            )?;
            if matched.verdict != Verdict::Allow {
                writeln!(out, "  {}", inert(&wording.remedy(matched)))?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn write_effects(out: &mut impl Write, effects: &[Effect], here: &Here) -> io::Result<()> {
    writeln!(out, "\nIn {}, it", inert(&here.dirs.display(&here.cwd)))?;
    if effects.is_empty() {
        writeln!(out, "  has no effect that the guard follows")?;
    }
    let home = format!(" {}/", here.dirs.home.display());
    effects.iter().try_for_each(|effect| {
        let text = effect
            .to_string()
            .replace(&home, " ~/")
            .replace(char::REPLACEMENT_CHARACTER, "(unknown)");
        writeln!(out, "  {}", inert(&text))
    })
}
