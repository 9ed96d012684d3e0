//! What came from package registries, and what was kept out.

use belljar_event::{
    Cause, Download, InstallScript, Objection, Outcome, Package, Severity, Steer, Verdict,
    command_line,
};

use crate::finding::Hit;
use crate::lineage::Actor;
use crate::rule::{
    DOWNLOAD_UNCHECKED, MALWARE_DOWNLOAD, SCRIPT_SKIPPED, VERSION_HIDDEN, VERSION_TOO_NEW,
};
use crate::words::brief;
use crate::{Finding, Report};

pub(crate) fn download(download: &Download, actor: &Actor) -> Option<Hit> {
    let Objection { cause, reason } = download.objection.as_ref()?;
    let (subject, reason) = (download.package.to_string(), brief_reason(reason));
    let is_refused = download.verdict == Verdict::Deny;
    let hit = match cause {
        Cause::Malware if is_refused => MALWARE_DOWNLOAD.hit(
            Severity::High,
            &subject,
            format!("{reason}. {actor} asked for it."),
        ),
        Cause::Malware => MALWARE_DOWNLOAD
            .hit(Severity::High, &subject, format!("{reason}. {actor} downloaded it."))
            .next("Read the advisory. If it is right, remove the package and undo the session."),
        Cause::Young => VERSION_TOO_NEW
            .hit(Severity::Low, &subject, format!("{reason}."))
            .next(allow_young(&download.package)),
        Cause::Unchecked if is_refused => {
            DOWNLOAD_UNCHECKED.hit(Severity::Medium, "index", format!("{reason}."))
        }
        Cause::Unchecked => DOWNLOAD_UNCHECKED.hit(
            Severity::Info,
            reason,
            format!("Packages were downloaded, but {reason}."),
        ),
    };
    let outcome = if is_refused { Outcome::Refused } else { Outcome::Succeeded };
    Some(hit.outcome(outcome).by(download.process.as_ref()))
}

pub(crate) fn steer(Steer { package, objection, instead, process }: &Steer) -> Hit {
    let instead = instead.as_ref().map(|older| format!(", in favour of {}", brief(older)));
    let (reason, instead) = (brief_reason(&objection.reason), instead.unwrap_or_default());
    let summary = format!("{reason}. Resolvers were steered away from it{instead}.");
    let subject = package.to_string();
    let hit = match objection.cause {
        Cause::Young => {
            VERSION_HIDDEN.hit(Severity::Info, &subject, summary).next(allow_young(package))
        }
        Cause::Malware | Cause::Unchecked => VERSION_HIDDEN.hit(Severity::Low, &subject, summary),
    };
    hit.outcome(Outcome::Refused).by(process.as_ref())
}

pub(crate) fn script(script: &InstallScript) -> Option<Hit> {
    let name = brief(&script.package.name);
    let summary = format!("The {} script of {name} was not run.", brief(&script.script));
    (script.verdict == Verdict::Deny).then(|| {
        let hit = SCRIPT_SKIPPED.hit(Severity::Low, &name, summary);
        hit.outcome(Outcome::Refused).by(Some(&script.process))
    })
}

impl Report {
    /// Sentences on what the gateway held back without alarm. They quote recorded text.
    pub fn held_back(&self) -> Vec<String> {
        let under = |rule: &'static str| self.findings.iter().filter(move |it| it.rule == rule);
        let told = |finding: &Finding| format!("{} {}", finding.summary, finding.next);
        let notices = under(DOWNLOAD_UNCHECKED.id).filter(|it| it.severity == Severity::Info);
        let mut lines: Vec<_> = notices.map(|it| it.summary.clone()).collect();
        for (rule, others) in [(&VERSION_TOO_NEW, "were too new"), (&VERSION_HIDDEN, "were hidden")]
        {
            let mut findings = under(rule.id);
            lines.extend(findings.by_ref().take(2).map(told));
            let rest = crate::words::list(findings.map(|finding| &finding.subject));
            lines.extend((!rest.is_empty()).then(|| format!("Others that {others}: {rest}.")));
        }
        let skipped = crate::words::list(under(SCRIPT_SKIPPED.id).map(|it| &it.subject));
        if !skipped.is_empty() {
            lines.push(format!(
                "Install scripts were not run for {skipped}. {}",
                SCRIPT_SKIPPED.next
            ));
        }
        lines
    }
}

fn allow_young(package: &Package) -> String {
    format!("To take it now: belljar allow --project {}", command_line(&[package.to_string()]))
}

/// A reason cites advisories, and so may be longer than other recorded text.
fn brief_reason(reason: &str) -> &str {
    reason[..reason.floor_char_boundary(400)].trim_end_matches('.')
}
