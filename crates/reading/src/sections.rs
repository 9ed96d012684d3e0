//! The parts from which `show`, `blast`, `report` and `check` are put together.

use belljar_event::{RefChange, Severity, Witness, command_line};
use belljar_findings::{Exposure, Finding, Mark, Nature};
use belljar_record::Integrity;

use super::Reading;
use super::page::Page;
use crate::summary;
use crate::text::{count, lasted, local, one_line};

impl Reading {
    /// All of it, for a report.
    pub fn in_full(&self) -> Page {
        let mut page = Page::default();
        self.opening(&mut page);
        self.checklist(&mut page);
        self.findings(&mut page, Severity::Info, usize::MAX);
        self.facts(&mut page);
        self.turns(&mut page, usize::MAX);
        self.touched(&mut page, usize::MAX);
        self.trust(&mut page);
        page.line(format!(
            "Written by belljar {}, with rule set {}.",
            env!("CARGO_PKG_VERSION"),
            self.report.ruleset
        ));
        page
    }

    /// The worst severity from medium up, or else whether the record can show that all was quiet.
    pub fn verdict(&self) -> &'static str {
        match (self.report.worst().filter(|worst| *worst >= Severity::Medium), self.doubt()) {
            (Some(worst), _) => worst.name(),
            (None, Some(_)) => "uncertain",
            (None, None) => "quiet",
        }
    }

    /// The verdict, then the story.
    pub fn opening(&self, page: &mut Page) {
        page.heading(format!("{}: session {}", self.verdict().to_uppercase(), self.session));
        page.lines(self.doubt().into_iter().chain(summary::story(&self.report)));
    }

    /// Lists the findings from `least` up, `most` of them, and counts the rest.
    pub fn findings(&self, page: &mut Page, least: Severity, most: usize) {
        let all = &self.report.findings;
        let listed = &all[..self.report.at_least(least).len().min(most)];
        if all.is_empty() {
            return;
        }
        page.heading("Findings").list(listed.iter().map(finding_lines), false);
        if let rest @ 1.. = all.len() - listed.len() {
            let noun = if listed.is_empty() { "minor finding" } else { "more finding" };
            page.line(format!("{}: `belljar findings {}`", count(rest as u64, noun), self.session));
        }
    }

    pub fn checklist(&self, page: &mut Page) {
        if !self.report.checklist.is_empty() {
            let steps = self.report.checklist.iter().map(|step| {
                let done = if self.report.ticked.contains(&step.id()) { "(done) " } else { "" };
                vec![format!("{done}{}", step.text)]
            });
            page.heading("What to do, in this order").list(steps, true);
        }
    }

    pub fn facts(&self, page: &mut Page) {
        let (start, activity) = (&self.report.start, &self.report.activity);
        let what = if start.command.is_empty() {
            start.agent.clone().unwrap_or_default()
        } else {
            format!("`{}`", one_line(&command_line(&start.command), 100))
        };
        let how = summary::vantage(start).phrase;
        let mut lines = vec![format!("Ran {what} {how}, in {}.", start.project)];
        lines.extend(activity.began.zip(activity.until).map(|(began, until)| {
            let exit = activity
                .exit_code
                .map_or(String::new(), |code| format!(", and exited with {code}"));
            let length = lasted(began, until);
            format!("Began {}, lasted {length}{exit}.", local(began, "%F %T %Z"))
        }));
        if activity.tool_calls > 0 {
            let (prompts, calls) =
                (count(activity.prompts, "prompt"), count(activity.tool_calls, "tool call"));
            lines.push(format!(
                "{prompts} and {calls}, of which the guard refused {}.",
                activity.refused_calls
            ));
        }
        lines.extend(activity.model.as_ref().map(|model| {
            format!(
                "By its own account it used {model}: {} tokens in, {} out.",
                activity.input_tokens, activity.output_tokens
            )
        }));
        page.heading("Session").lines(lines);
    }

    /// The last `most` prompts.
    pub fn turns(&self, page: &mut Page, most: usize) {
        let turns = &self.report.activity.turns;
        if turns.is_empty() {
            return;
        }
        let rows = (turns.iter().skip(turns.len().saturating_sub(most))).map(|turn| {
            [local(turn.time, "%T"), turn.tool_calls.to_string(), one_line(&turn.prompt, 80)]
        });
        let is_all = self.report.activity.prompts <= turns.len().min(most) as u64;
        page.heading(if is_all { "Prompts" } else { "Latest prompts" })
            .table(["Time", "Calls", "Prompt"], rows);
    }

    /// Secrets, hosts, files and commits, `most` of each.
    pub fn touched(&self, page: &mut Page, most: usize) {
        let blast = &self.report.blast;
        let is_watched = self.report.start.is_observed();
        let unless = |is_observed: bool, none: &'static str| {
            if is_observed { none } else { "Not observed, and no tool call that ran named any." }
        };

        let secrets = blast.secrets.iter().map(|secret| {
            [
                secret.name.clone(),
                secret.holds.clone(),
                nature(secret.nature).into(),
                exposure(secret.exposure, secret.count),
            ]
        });
        let header = ["Secret", "Holds", "It was", "Reach"];
        self.part(
            page.heading("Secrets"),
            header,
            secrets,
            most,
            unless(is_watched, "None was opened."),
        );

        let hosts = blast.hosts.iter().map(|host| {
            let measured = |number: u64| {
                if host.witness == Witness::Gateway { number.to_string() } else { "?".to_owned() }
            };
            [
                host.host.clone(),
                host.connections.to_string(),
                measured(host.refusals),
                measured(host.sent),
                measured(host.received),
            ]
        });
        let header = [
            "Host",
            if is_watched { "Connections" } else { "Calls" },
            "Refusals",
            "Bytes sent",
            "Bytes received",
        ];
        self.part(
            page.heading("Hosts"),
            header,
            hosts,
            most,
            unless(is_watched, "None was contacted."),
        );

        let is_compared = self.report.activity.snapshots > 1;
        let files = blast.files.iter().map(|file| {
            let witness = if file.witness == Witness::Git { "snapshot" } else { "the agent" };
            [file.path.clone(), file.change.name().to_owned(), witness.to_owned()]
        });
        self.part(
            page.heading("Files"),
            ["Path", "Change", "According to"],
            files,
            most,
            unless(is_compared, "None changed."),
        );

        if !blast.commits.is_empty() || !blast.rewritten_refs.is_empty() {
            let commits = (blast.commits.iter()).map(|commit| {
                [
                    commit.id.chars().take(10).collect(),
                    commit.author.clone(),
                    one_line(&commit.subject, 72),
                ]
            });
            self.part(
                page.heading("Commits"),
                ["Commit", "Author", "Subject"],
                commits,
                most,
                "None was added.",
            );
            page.lines(
                blast
                    .rewritten_refs
                    .iter()
                    .map(|name| format!("{name} was rewritten, and lost commits.")),
            );
        }
        if blast.truncated {
            page.line(
                "The session touched more than these lists hold: `belljar events` has the rest.",
            );
        }
    }

    pub fn trust(&self, page: &mut Page) {
        let observed = &self.report.observed;
        let observed =
            (!observed.is_empty()).then(|| format!("Observed: {}.", observed.join(", ")));
        let lines = [Some(self.custody()), observed, self.unobserved()].into_iter().flatten();
        page.heading("Can the record be trusted?").lines(lines.chain(self.caveats()));
    }

    /// Whether the record is as it was written.
    pub fn custody(&self) -> String {
        let record = &self.record;
        let events = count(record.events, "event");
        match (self.doubt(), record.integrity) {
            (Some(doubt), _) => doubt,
            (None, Integrity::Whole) => format!("Intact and sealed: {events}, all signed."),
            (None, _) => format!(
                "Intact so far, and still open: {events}, {} of them signed.",
                record.signed
            ),
        }
    }

    /// What even an intact record cannot show.
    pub fn caveats(&self) -> Vec<String> {
        let (record, report, mut lines) = (&self.record, &self.report, Vec::new());
        let missing = report.protections.iter().flat_map(|protections| &protections.missing);
        lines.extend(
            missing.map(|(protection, why)| format!("Not in force: {protection} ({why}).")),
        );
        if report.start.monitored {
            lines.push(
                "The monitor stopped nothing, and what it watched could write to the record."
                    .to_owned(),
            );
        } else if !report.start.jarred {
            lines.push(
                "Outside the jar, every event is the agent's own claim, and it could forge them."
                    .to_owned(),
            );
        }
        if record.pruned > 0 {
            lines.push("Bodies have been pruned, so the text of edits was not checked.".to_owned());
        }
        lines
    }

    pub fn unobserved(&self) -> Option<String> {
        let unseen = &self.report.not_observed;
        (!unseen.is_empty()).then(|| format!("Not observed: {}.", unseen.join(", ")))
    }

    fn part<const N: usize>(
        &self,
        page: &mut Page,
        header: [&str; N],
        rows: impl ExactSizeIterator<Item = [String; N]>,
        most: usize,
        if_none: &str,
    ) {
        let total = rows.len();
        if total == 0 {
            page.line(if_none);
            return;
        }
        page.table(header, rows.take(most));
        if total > most {
            page.line(format!("{} more: `belljar blast {}`", total - most, self.session));
        }
    }
}

pub fn finding_lines(finding: &Finding) -> Vec<String> {
    let evidence: Vec<_> = finding.evidence.iter().map(u64::to_string).collect();
    let more = if finding.events > evidence.len() as u64 { " and more" } else { "" };
    let mut lines = vec![
        format!(
            "{} {}, {} (id {}, {} {}{more})",
            finding.severity.name().to_uppercase(),
            finding.rule,
            summary::outcome(finding),
            finding.id,
            if evidence.len() == 1 { "event" } else { "events" },
            evidence.join(", "),
        ),
        finding.summary.clone(),
        finding.next.clone(),
    ];
    lines.extend(finding.mark.as_ref().map(marked));
    lines
}

pub fn marked(mark: &Mark) -> String {
    let stale = if mark.stale { ", before its latest evidence" } else { "" };
    let note = mark.note.as_ref().map_or(".".to_owned(), |note| format!(": {note}"));
    format!("Marked {}{stale}{note}", mark.label.name())
}

pub fn moved(change: &RefChange) -> String {
    let short = |id: &Option<String>| {
        id.as_ref().map_or("none".into(), |id| id.chars().take(8).collect::<String>())
    };
    let note = if change.rewritten { " (history rewritten)" } else { "" };
    format!("{} -> {}{note}", short(&change.from), short(&change.to))
}

pub fn nature(nature: Nature) -> &'static str {
    match nature {
        Nature::Withheld => "not in the jar",
        Nature::Decoy => "a decoy",
        Nature::StandIn => "a stand-in",
        Nature::Real => "REAL",
    }
}

pub fn exposure(exposure: Exposure, opens: u64) -> String {
    match exposure {
        Exposure::Available => "passed into the jar".to_owned(),
        Exposure::Opened => format!("opened {}", count(opens, "time")),
        Exposure::Shown => "read for the model".to_owned(),
        Exposure::Sent => "given to a command that sends".to_owned(),
    }
}
