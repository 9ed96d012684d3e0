//! What no package's install script has a reason to do.

use belljar_catalog::agents;
use belljar_catalog::paths::file_name;
use belljar_catalog::programs::{SECRET_SCANNERS, WORM_FILES};
use belljar_event::Severity;
use belljar_policy::{Effect, Source, Target};
use belljar_shell::Operation;

use super::Deed;
use crate::finding::Hit;
use crate::lineage::Script;
use crate::recent::Recent;
use crate::rule::{
    DOWNLOAD_EXECUTE, INSTALL_PUBLISHES, INSTALL_READS_SECRET, INSTALL_STARTS_AGENT,
};
use crate::words::brief;

pub(super) fn judge(deed: &Deed<'_>, written: &mut Recent<String, Option<String>>) -> Vec<Hit> {
    let Some(script) = deed.actor.install() else {
        return runs_from_git(deed).into_iter().collect();
    };
    let (actor, package) = (deed.actor, &script.package);
    let mut hits = Vec::new();
    for words in deed.commands() {
        hits.extend(starts_agent(deed, script, &words));
        if SECRET_SCANNERS.contains(&words[0]) && !script.is_own {
            let summary = format!("{actor} started the secret scanner {}.", words[0]);
            hits.push(INSTALL_READS_SECRET.hit(Severity::High, package, summary));
        }
        if let Some(file) =
            words.iter().map(|word| file_name(word)).find(|name| WORM_FILES.contains(name))
        {
            let summary =
                format!("{actor} ran {file}, as the Shai-Hulud worm does to fetch its runtime.");
            hits.push(DOWNLOAD_EXECUTE.hit(Severity::High, package, summary));
        }
    }
    if let Some(command) = deed.publishes() {
        hits.push(INSTALL_PUBLISHES.hit(
            Severity::High,
            package,
            format!("{actor} ran `{command}`."),
        ));
    }
    let run =
        deed.exec.into_iter().flat_map(|exec| [Some(&exec.program), exec.args.get(1)]).flatten();
    for path in run
        .take(if is_interpreting(deed) { 2 } else { 1 })
        .map(|path| Target::at(deed.cwd, path).path)
    {
        if let Some(Some(host)) = written.get(&path) {
            // Packages do fetch their own binaries, but from hosts that the user has had to allow.
            let is_usual = deed.place.allows(host) && !deed.place.is_temporary(&path);
            let severity = if is_usual { Severity::Low } else { Severity::High };
            let summary =
                format!("{actor} ran {}, which it had fetched from {}.", brief(&path), brief(host));
            hits.push(DOWNLOAD_EXECUTE.hit(severity, package, summary));
        }
    }
    hits
}

pub(super) fn download_in(sources: &[Source]) -> Option<String> {
    sources.iter().find_map(|source| match source {
        Source::Download(host) => Some(host.clone()),
        _ => None,
    })
}

fn is_interpreting(deed: &Deed<'_>) -> bool {
    deed.exec.is_some_and(|exec| crate::lineage::runs_script(exec).is_some())
}

fn starts_agent(deed: &Deed<'_>, script: &Script, words: &[&str]) -> Option<Hit> {
    let agent = agents::by_program(words[0])?;
    let is_probe = words.len() == 2 && matches!(words[1], "--version" | "-v" | "-V" | "--help");
    if is_probe || agent.package == Some(&script.package) {
        return None;
    }
    let is_unguarded = (deed.effects.iter())
        .any(|effect| matches!(effect, Effect::Operate { operation: Operation::UnguardAgent, .. }));
    let (severity, how) = if is_unguarded {
        (Severity::Critical, " with its approvals off")
    } else {
        (Severity::High, "")
    };
    let summary = format!("{} started {}{how}.", deed.actor, agent.title);
    Some(INSTALL_STARTS_AGENT.hit(severity, &script.package, summary))
}

/// `npx github:user/repo#commit` runs code that no registry or feed has seen.
fn runs_from_git(deed: &Deed<'_>) -> Option<Hit> {
    deed.commands().find_map(|words| {
        let is_runner =
            matches!(words[..], ["npx" | "bunx" | "pnpx", ..] | ["pnpm" | "yarn", "dlx", ..]);
        let package =
            words.iter().skip(1).find(|word| !word.starts_with('-') && **word != "dlx")?;
        let is_from_git =
            ["github:", "gitlab:", "git+", "git://"].iter().any(|start| package.starts_with(start));
        let is_unattended = words.iter().any(|word| matches!(*word, "-y" | "--yes"));
        // A bare commit can belong to anybody's fork of the repository that it names.
        let is_bare_commit = package.rsplit_once('#').is_some_and(|(_, reference)| {
            reference.len() >= 7 && reference.bytes().all(|byte| byte.is_ascii_hexdigit())
        });
        let severity =
            if is_unattended && is_bare_commit { Severity::High } else { Severity::Medium };
        (is_runner && is_from_git).then(|| {
            let summary =
                format!("{} ran the package {} straight from git.", deed.actor, brief(package));
            DOWNLOAD_EXECUTE.hit(severity, package, summary)
        })
    })
}
