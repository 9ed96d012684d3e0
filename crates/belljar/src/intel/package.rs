//! `belljar intel check`, `add`, `remove` and `list`: one package at a time.

use std::env;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use belljar_catalog::packages::ecosystem;
use belljar_event::{Body, Ecosystem, Event, Package, UserAction, Witness};
use belljar_intel::{Adjudication, Finding, Index, Outcome};
use belljar_policy::packages::judge;
use belljar_record::Store;
use serde_json::json;

use crate::COULD_NOT_TELL;
use crate::here::Here;
use crate::output::Output;
use crate::text::{self, inert, one_line};

#[derive(clap::Args)]
struct Named {
    /// Such as npm:left-pad@1.3.0, pypi:requests or maven:group:artifact@1.0
    #[arg(value_name = "ECOSYSTEM:NAME[@VERSION]", value_parser = package)]
    package: Package,
}

/// Look a package up. Exits 1 if it would be blocked, and 2 if no feed is loaded
#[derive(clap::Args)]
pub struct Check {
    #[command(flatten)]
    named: Named,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Mark a package as malicious, or override the feeds for one exact version
#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("finding").required(true)))]
pub struct Add {
    #[command(flatten)]
    named: Named,
    /// Block it; every version, if none is given
    #[arg(long, group = "finding")]
    malicious: bool,
    /// Let this version install, whatever the feeds say
    #[arg(long, group = "finding")]
    benign: bool,
    /// Why; it is recorded, and shown with each verdict
    #[arg(long, value_parser = reason)]
    reason: String,
}

/// Take back what `add` said of a package
#[derive(clap::Args)]
pub struct Remove {
    #[command(flatten)]
    named: Named,
    /// Why; it is recorded
    #[arg(long, value_parser = reason)]
    reason: Option<String>,
}

/// List what was added and removed, by whom and why
#[derive(clap::Args)]
pub struct List {
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
}

impl Check {
    pub fn run(self, here: &Here) -> anyhow::Result<ExitCode> {
        let package = self.named.package;
        let index = Index::open(&here.dirs)?;
        let known = index.lookup(package.ecosystem, &package.name)?;
        let judgement = judge(&package, &known, &here.config(None)?.intel, || false);
        if let Some(notice) = index.notice() {
            eprintln!("belljar: {notice}");
        }
        let out = &mut Output;
        if self.json {
            text::json_line(
                out,
                &json!({"package": package, "verdict": judgement, "known": known}),
            )?;
        } else {
            let verdict = match judgement.outcome {
                _ if judgement.reason.is_empty() && known == Default::default() => {
                    format!("Nothing is known against {package}.")
                }
                _ if judgement.reason.is_empty() => {
                    format!("Allowed: only some versions of {} are listed.", package.name)
                }
                Outcome::Allow => format!("Allowed: {}.", judgement.reason),
                Outcome::Warn | Outcome::Ask => format!("Warning: {}.", judgement.reason),
                Outcome::Block => format!("Blocked: {}.", judgement.reason),
            };
            writeln!(out, "{}", inert(&verdict))?;
            let claims = known.claims.iter().map(|claim| {
                let feed = format!("{}{}", claim.feed, if claim.signed { " (signed)" } else { "" });
                [feed, claim.id.clone(), claim.versions.to_string()]
            });
            let rulings = known.rulings.iter().map(|ruling| {
                let finding = if ruling.malicious { "malicious" } else { "benign" };
                let version = ruling.package.version.as_deref().unwrap_or("all versions");
                [&ruling.by, finding, version].map(str::to_owned)
            });
            let rows = claims.chain(rulings).map(|row| row.map(|cell| one_line(&cell, 100)));
            text::indented_table(out, "  ", &rows.collect::<Vec<_>>())?;
        }
        Ok(match judgement.outcome {
            Outcome::Block => ExitCode::FAILURE,
            _ if index.packages() == 0 && !judgement.overridden => COULD_NOT_TELL.into(),
            _ => ExitCode::SUCCESS,
        })
    }
}

impl Add {
    pub fn run(self, here: &Here) -> anyhow::Result<ExitCode> {
        let package = self.named.package;
        let (finding, effect) = if self.benign {
            (Finding::Benign, "may be installed, whatever the feeds say")
        } else {
            (Finding::Malicious, "is blocked")
        };
        adjudicate(here, &package, finding, self.reason)?;
        writeln!(Output, "{} {effect}, in running sessions too.", inert(&package.to_string()))?;
        if self.malicious {
            crate::scan::rescan::after_new_claims(&here.dirs, false)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Remove {
    pub fn run(self, here: &Here) -> anyhow::Result<ExitCode> {
        let (package, reason) = (self.named.package, self.reason.unwrap_or_default());
        adjudicate(here, &package, Finding::Removed, reason)?;
        writeln!(io::stdout(), "Took back your word on {}.", inert(&package.to_string()))?;
        Ok(ExitCode::SUCCESS)
    }
}

impl List {
    pub fn run(self, here: &Here) -> anyhow::Result<ExitCode> {
        let all = belljar_intel::adjudications(&here.dirs)?;
        let out = &mut io::stdout().lock();
        if self.json {
            all.iter().try_for_each(|it| text::json_line(out, it))?;
        } else if all.is_empty() {
            writeln!(out, "No package has been marked; `belljar intel add` marks one.")?;
        } else {
            text::table(out, &all.iter().map(row).collect::<Vec<_>>())?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Like a lasting grant, it also enters the chained record, in the latest session.
fn adjudicate(
    here: &Here,
    package: &Package,
    finding: Finding,
    reason: String,
) -> anyhow::Result<()> {
    belljar_intel::adjudicate(&here.dirs, package, finding, &reason, &user())?;
    if let Ok(session) = Store::new(&here.dirs.state).latest() {
        let (package, finding) = (package.to_string(), finding.name().to_owned());
        let action = UserAction::Adjudicate { package, finding, reason };
        session.append(&[Event::now(Witness::User, Body::UserAction(action))])?;
    }
    Ok(())
}

fn row(Adjudication { time, by, package, finding, reason, .. }: &Adjudication) -> [String; 5] {
    [&text::local(*time, "%Y-%m-%d %H:%M"), by, finding.name(), &package.to_string(), reason]
        .map(|cell| inert(cell).into_owned())
}

fn user() -> String {
    let name = ["USER", "LOGNAME"].into_iter().find_map(|name| env::var(name).ok());
    name.filter(|name| !name.is_empty())
        .unwrap_or_else(|| format!("user {}", rustix::process::getuid().as_raw()))
}

fn package(text: &str) -> anyhow::Result<Package> {
    let names = || Ecosystem::ALL.map(Ecosystem::name).join(", ");
    let (ecosystem, rest) = (text.trim().split_once(':'))
        .and_then(|(name, rest)| Some((ecosystem(name)?, rest)))
        .with_context(|| format!("start with an ecosystem and a colon: one of {}", names()))?;
    let split = rest.split_once("==").or_else(|| rest.rsplit_once('@'));
    let (name, version) = match split.filter(|(name, _)| !name.is_empty()) {
        Some((name, version)) => (name, Some(version)),
        None => (rest, None),
    };
    let is_odd = |c: char| c.is_whitespace() || c.is_control() || "<>=^*|,".contains(c);
    ensure!(!name.is_empty() && !name.contains(is_odd), "give a name, as in npm:left-pad@1.3.0");
    let is_exact = |version: &str| {
        version.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit())
            && !version.contains(is_odd)
            && !version.to_ascii_lowercase().ends_with(".x")
    };
    ensure!(version.is_none_or(is_exact), "give one exact version, not a range or a tag");
    Ok(Package::new(ecosystem, name, version))
}

fn reason(text: &str) -> anyhow::Result<String> {
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    ensure!((1..=500).contains(&words.chars().count()), "say why, in up to 500 characters");
    Ok(words)
}
