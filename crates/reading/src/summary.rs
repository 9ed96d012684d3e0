//! The few lines that say what happened in a session.

use belljar_event::{Outcome, SessionStart, Severity};
use belljar_findings::{Finding, Report};
use belljar_record::Session;

use crate::text::{count, inert};
use crate::{analyse, stored};

/// How many findings, and how many refused hosts, the summary names.
const NAMED: usize = 3;

pub const HELD: &str = "Changes that can run code are held from the host: see `belljar review`.";

/// From where a session was seen: for a table, for a heading, and within a sentence.
pub struct Vantage {
    pub word: &'static str,
    pub label: &'static str,
    pub phrase: &'static str,
}

pub fn vantage(start: &SessionStart) -> Vantage {
    let (word, label, phrase) = if start.jarred {
        ("jar", "in the jar", "in the jar")
    } else if start.monitored {
        ("monitor", "host monitor", "under the host monitor")
    } else if start.is_relayed() {
        ("relay", "MCP relay", "behind the MCP relay")
    } else {
        ("hooks", "hooks only", "with hooks only")
    };
    Vantage { word, label, phrase }
}

/// What `run` and `demo` print when a session has ended. It is derived from the record, so it
/// holds nothing that was redacted.
pub fn closing(session: &Session) -> anyhow::Result<String> {
    let report = analyse(session)?;
    stored::save_if_possible(session, &report);
    let mut lines = story(&report);
    if !report.at_least(Severity::Medium).is_empty() {
        lines.push(format!("Details and next steps: belljar show {}", session.id()));
    }
    Ok(lines.iter().map(|line| format!("belljar: {}\n", inert(line))).collect())
}

/// Sentences that quote recorded text as it is.
pub fn story(report: &Report) -> Vec<String> {
    let mut lines = report.containment.clone();
    let mut others = report.beyond_containment();
    lines.extend(others.by_ref().take(NAMED).map(headline));
    match others.count() {
        0 => {}
        more => lines.push(format!("And {}.", count(more as u64, "more finding"))),
    }
    if lines.is_empty() {
        lines.push(quiet(report));
    }
    let to_run = report.code_changed();
    lines.extend(to_run.map(|paths| {
        format!("Code changed in {paths}, and will run outside the jar when you use it.")
    }));
    if report.activity.held_changes > 0 {
        lines.push(HELD.into());
    }
    lines.extend(report.held_back());
    lines.extend(refused_hosts(report));
    lines
}

/// What happened, in one sentence: the gravest finding and how it ended, or else that all was quiet.
pub fn gist(report: &Report) -> String {
    let Some(worst) = report.at_least(Severity::Medium).first() else {
        return story(report).swap_remove(0);
    };
    let end = if worst.outcome == Outcome::Refused { "blocked" } else { outcome(worst) };
    match worst.outcome {
        Outcome::Succeeded => worst.summary.clone(),
        _ => format!("{}; {end}.", worst.summary.trim_end_matches('.')),
    }
}

/// How an attempt ended, where the finding's sentence leaves that open.
pub fn outcome(finding: &Finding) -> &'static str {
    match finding.outcome {
        Outcome::Attempted => "attempted",
        Outcome::Refused => "stopped",
        Outcome::Succeeded => "happened",
        Outcome::Failed => "failed",
        Outcome::Unknown => "outcome unknown",
    }
}

fn headline(finding: &Finding) -> String {
    format!("{}, {}: {}", finding.severity.name().to_uppercase(), outcome(finding), finding.summary)
}

fn quiet(report: &Report) -> String {
    let Report { activity, blast, start, .. } = report;
    let processes = activity.processes;
    let seen = [
        (activity.tool_calls > 0 || !start.is_observed())
            .then(|| count(activity.tool_calls, "tool call")),
        start
            .is_observed()
            .then(|| format!("{processes} process{}", if processes == 1 { "" } else { "es" })),
        start
            .is_observed()
            .then(|| count(blast.hosts.iter().map(|host| host.connections).sum(), "connection")),
        (activity.downloads > 0).then(|| count(activity.downloads, "download")),
        (activity.install_scripts > 0).then(|| count(activity.install_scripts, "install script")),
        (!blast.files.is_empty()).then(|| count(blast.files.len() as u64, "changed file")),
    ];
    let unseen = match (
        start.is_observed(),
        start.agent.is_some() && activity.prompts + activity.tool_calls == 0,
    ) {
        (false, _) => " Processes, files and connections were not observed.",
        (true, true) => " Tool calls were not observed.",
        (true, false) => "",
    };
    let seen: Vec<_> = seen.into_iter().flatten().collect();
    format!("Nothing alarming in {}.{unseen}", seen.join(", "))
}

pub fn refused_hosts(report: &Report) -> Option<String> {
    let refused: Vec<_> = (report.blast.hosts.iter())
        .filter_map(|contact| {
            let flag = contact.flag.as_deref()?;
            let what = if flag.starts_with("--allow-request") { "a request to " } else { "" };
            Some((format!("{what}{}", contact.host), flag))
        })
        .collect();
    let (hosts, flags): (Vec<_>, Vec<_>) = refused.iter().take(NAMED).cloned().unzip();
    let more = match refused.len().saturating_sub(NAMED) {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    let them = if hosts.len() == 1 { "it" } else { "them" };
    (!hosts.is_empty()).then(|| {
        format!("Refused {}{more}. To allow {them}: {}", hosts.join(", "), flags.join(" "))
    })
}
