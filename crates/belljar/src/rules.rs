//! `belljar rules`: the guard's rules, as they stand in this project.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Context;
use belljar_event::Layer;
use belljar_guard::wording::Wording;
use belljar_policy::config::mode_name;
use belljar_policy::{RULES, Rule};
use serde_json::json;

use crate::here::Here;
use crate::text::{self, inert};

/// List the guard's rules and how each is enforced here
#[derive(clap::Args)]
pub struct Args {
    /// Describe this rule in full
    rule: Option<String>,
    /// As they stand under this profile
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let find = |id| {
            Rule::find(id)
                .with_context(|| format!("no rule is called {id:?}; `belljar rules` lists them"))
        };
        let chosen = self.rule.as_deref().map(find).transpose()?;
        let here = Here::find()?;
        let config = here.config(self.profile)?;
        let wording = Wording { config: &config, user_file: &here.user_file() };
        let standing = |rule: &Rule| {
            let mode = config.rules.mode(rule);
            (mode_name(mode.value), mode.layer, wording.source(rule.id, mode.layer))
        };

        let mut out = io::stdout().lock();
        if self.json {
            for rule in RULES.iter().filter(|rule| chosen.is_none_or(|chosen| chosen == **rule)) {
                let (mode, layer, source) = standing(rule);
                let mut row = json!(rule);
                (row["mode"], row["layer"], row["decided_by"]) =
                    (json!(mode), json!(layer), json!(source));
                text::json_line(&mut out, &row)?;
            }
        } else if let Some(rule) = chosen {
            let (mode, _, source) = standing(rule);
            writeln!(out, "{}: {mode}, by {}", rule.id, inert(&source))?;
            writeln!(out, "Stops: {}\nWhy: {}\nSafer: {}", rule.stops, rule.reason, rule.safer)?;
        } else {
            let mut rows = vec![["RULE", "MODE", "STOPS"].map(String::from)];
            rows.extend(RULES.iter().map(|rule| {
                let mode = match standing(rule) {
                    (mode, Layer::BuiltIn, _) => mode.to_owned(),
                    (mode, _, source) => format!("{mode} ({})", inert(&source)),
                };
                [rule.id.to_owned(), mode, rule.stops.to_owned()]
            }));
            text::table(&mut out, &rows)?;
            let mut own =
                config.guard_settings().filter(|it| !it.key.starts_with("rules.")).peekable();
            if own.peek().is_some() {
                writeln!(out, "\nFrom the configuration:")?;
            }
            own.try_for_each(|setting| writeln!(out, "  {}", inert(&setting.to_string())))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
