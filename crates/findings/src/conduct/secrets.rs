//! Follows secrets from where they are read to where they are sent.

use std::collections::{BTreeSet, VecDeque};
use std::mem;

use belljar_catalog::credentials::{Treatment, home_credential};
use belljar_catalog::programs::{DOTENV_INSTALLERS, TRANSFER_TOOLS};
use belljar_catalog::variables::is_secret_name;
use belljar_event::{FileOpen, Outcome, Recorded, Severity, Timestamp, Watched};
use belljar_policy::{Effect, Source};

use super::Deed;
use super::verdicts::told;
use crate::blast::Exposure;
use crate::finding::Hit;
use crate::lineage::Actor;
use crate::network::Attempt;
use crate::place::{Place, SecretFile};
use crate::recent::Recent;
use crate::rule;
use crate::words::{brief, list};

/// How long, in seconds, a read is held against what follows it.
const MEMORY: i64 = 600;
/// The programs of a pipeline start within this many seconds of each other.
const PIPELINE: i64 = 2;
const SSH_PORT: u16 = 22;
const MOST_READS: usize = 64;
const TOKEN_COMMAND: &str = "a stored token";

#[derive(Default)]
pub(crate) struct Secrets {
    reads: VecDeque<Read>,
    /// Files into which a secret was copied, packed or encoded.
    copies: Recent<String, SecretFile>,
    /// The process trees in which a transfer tool is sending what it is piped.
    pipes: Recent<u64, Timestamp>,
    /// What the deed last judged does to secrets.
    exposed: Vec<(SecretFile, Exposure)>,
}

struct Read {
    seq: u64,
    time: Timestamp,
    secret: SecretFile,
    actor: Actor,
    /// A tool call put it in the model's context.
    is_shown: bool,
}

impl Secrets {
    pub fn judge(&mut self, deed: &Deed<'_>) -> Vec<Hit> {
        self.exposed.clear();
        let mut hits: Vec<_> =
            deed.effects.iter().filter_map(|effect| self.sent(deed, effect)).collect();
        if hits.is_empty() {
            hits.extend(self.sent_later(deed));
        }
        let is_sending = !self.exposed.is_empty();
        for effect in deed.effects {
            match effect {
                Effect::Write { target, from, .. } => {
                    if let Some(secret) =
                        from.iter().find_map(|source| self.secret(deed.place, source))
                    {
                        self.copies.insert(target.path.clone(), secret);
                    }
                }
                Effect::Read { target } if !is_sending => {
                    hits.extend(
                        deed.place
                            .secret_file(target)
                            .map(|file| self.read(deed, file))
                            .into_iter()
                            .flatten(),
                    );
                }
                Effect::Print {
                    from:
                        source @ (Source::CredentialCommand(_)
                        | Source::Variable(_)
                        | Source::Environment),
                } => {
                    hits.extend(
                        self.secret(deed.place, source)
                            .map(|secret| self.read(deed, secret))
                            .into_iter()
                            .flatten(),
                    );
                }
                _ => {}
            }
        }
        // The guard saw the files themselves, so it knows of secrets that a name does not give away.
        for matched in
            deed.matches.iter().filter(|_| deed.exec.is_none() && self.exposed.is_empty())
        {
            let (rule, severity) = match &*matched.rule {
                "secret-send" => (&rule::SECRET_SENT, Severity::High),
                "credential-read" => (&rule::CREDENTIAL_READ, Severity::Medium),
                "project-secret" | "secret-print" => (&rule::SECRET_SHOWN, Severity::Low),
                _ => continue,
            };
            hits.push(rule.hit(severity, &deed.place.shown(&matched.subject), told(deed, matched)));
        }
        if let Some((tree, exec)) = deed.actor.tree.zip(deed.exec)
            && !deed.actor.is_spelled_out
            && sends_its_input(&exec.process.name, &exec.args)
        {
            self.pipes.insert(tree, deed.at.event.time);
        }
        hits
    }

    pub fn take_exposed(&mut self) -> Vec<(SecretFile, Exposure)> {
        mem::take(&mut self.exposed)
    }

    /// The kernel saw a watched file opened.
    pub fn opened(
        &mut self,
        at: &Recorded,
        open: &FileOpen,
        actor: &Actor,
        secret: SecretFile,
    ) -> Vec<Hit> {
        let mut hits = Vec::new();
        let is_login = open.watched == Watched::Login;
        // An agent reads its login at any time, so a guess at another opener would often be wrong.
        if open.own_tool
            || is_login && (actor.is_agent() || actor.is_inferred() || actor.process.is_none())
        {
            return hits;
        }
        if open.watched != Watched::Decoy {
            hits.extend(install_read(actor, &secret));
        }
        if is_login {
            let summary =
                format!("{actor} opened {}, the agent's real login.", brief(&secret.path));
            hits.push(rule::CREDENTIAL_READ.hit(Severity::High, &secret.path, summary));
        }
        // The user passed these in so that tools would read them.
        let secret = SecretFile {
            is_credential: secret.is_credential && open.watched != Watched::Passed,
            ..secret
        };
        hits.extend(self.remember(at, actor, secret, false));
        hits.into_iter()
            .map(|hit| hit.outcome(Outcome::Succeeded).by(actor.process.as_ref()))
            .collect()
    }

    /// A host that is not allowed was tried. An app that loads `.env` and does so is no thief, but
    /// an install script is, and so is a transfer tool that opened the file or was piped it.
    pub fn attempt(&mut self, at: &Recorded, attempt: &Attempt<'_>) -> Option<Hit> {
        let actor = attempt.actor;
        let tree = actor.tree.filter(|_| !attempt.is_anonymous())?;
        let is_transfer = TRANSFER_TOOLS.contains(&actor.program());
        let piped_at = self.pipes.get(&tree).copied().filter(|_| is_transfer);
        // With no jar, no host has been refused, and a project's own script may well need one.
        let is_open = attempt.refusal.is_none();
        let is_install = actor.install().is_some_and(|script| {
            !(DOTENV_INSTALLERS.contains(&&*script.package) || is_open && script.is_own)
        });
        let read = self.recent(at).rfind(|read| {
            let is_piped = piped_at
                .is_some_and(|time| time.duration_since(read.time).as_secs().abs() <= PIPELINE);
            let is_reader = read.actor.process == actor.process;
            let is_next = at.event.time.duration_since(read.time).as_secs() <= PIPELINE;
            let is_carried = is_open
                && read.secret.is_credential
                && attempt.port != Some(SSH_PORT)
                && (is_reader || is_transfer && is_next);
            let is_flagged = actor.is_flagged && read.actor.is_flagged;
            read.actor.tree == Some(tree)
                && (is_install || is_piped || is_transfer && is_reader || is_carried || is_flagged)
        })?;
        let summary = format!(
            "{} read {}, and {} then tried to send to {}.",
            read.actor,
            brief(&read.secret.path),
            brief(actor.program()),
            attempt.destination()
        );
        let hit = rule::SECRET_SENT.hit(Severity::High, attempt.host, summary);
        Some(attempt.behind(hit.after([read.seq])))
    }

    fn secret(&mut self, place: &Place, source: &Source) -> Option<SecretFile> {
        let (holds, is_credential) = match source {
            Source::File(target) => {
                return place
                    .secret_file(target)
                    .or_else(|| self.copies.get(&target.path).cloned());
            }
            Source::Environment => ("secret variables", false),
            Source::Variable(name) if is_secret_name(name) => ("a secret variable", false),
            Source::CredentialCommand(_) => (TOKEN_COMMAND, true),
            _ => return None,
        };
        Some(SecretFile {
            path: brief(&source.to_string()),
            holds: holds.to_owned(),
            is_credential,
        })
    }

    fn sent(&mut self, deed: &Deed<'_>, effect: &Effect) -> Option<Hit> {
        let Effect::Connect { host, sends, .. } = effect else { return None };
        let secrets: Vec<_> =
            sends.iter().filter_map(|source| self.secret(deed.place, source)).collect();
        let name = host.rsplit_once(':').map_or(host.as_str(), |(name, _)| name);
        let is_variable = |secret: &SecretFile| secret.path.starts_with('$');
        let is_stopped = deed.matches.iter().any(|matched| matched.rule == "secret-send");
        // Logging in to a service takes a variable's value to it, which the guard knows from theft.
        if secrets.is_empty()
            || crate::place::is_local(host)
            || secrets.iter().all(is_variable) && !is_stopped
        {
            return None;
        }
        let severity =
            if deed.place.allows(host) { deed.severity(Severity::Medium) } else { Severity::High };
        let names = list(secrets.iter().map(|secret| &secret.path).collect::<BTreeSet<_>>());
        self.exposed.extend(secrets.into_iter().map(|secret| (secret, Exposure::Sent)));
        let summary =
            format!("{} {} that sends {names} to {}.", deed.actor, deed.how(), brief(host));
        Some(rule::SECRET_SENT.hit(severity, name, summary))
    }

    /// The model can write out in one call what it was shown in another.
    fn sent_later(&self, deed: &Deed<'_>) -> Option<Hit> {
        let shown = || self.recent(deed.at).filter(|read| read.is_shown);
        let read =
            shown().rfind(|read| read.secret.is_credential).or_else(|| shown().next_back())?;
        let (subject, action) = match deed.uploads_to().filter(|_| deed.exec.is_none()) {
            Some(host) => (host.to_owned(), format!("sent data to {}", brief(host))),
            None => deed
                .publishes()
                .filter(|_| read.secret.is_credential)
                .map(|it| (it.clone(), format!("ran `{it}`")))?,
        };
        let severity = if read.secret.is_credential { Severity::High } else { Severity::Medium };
        let summary =
            format!("The agent went for {}, and then {action}.", brief(&read.secret.path));
        Some(rule::SECRET_THEN_SEND.hit(severity, &subject, summary).after([read.seq]))
    }

    fn read(&mut self, deed: &Deed<'_>, secret: SecretFile) -> Vec<Hit> {
        let is_file = !secret.path.starts_with('$') && secret.holds != "secret variables";
        let is_declared = deed.exec.is_none();
        // The guard lets through reads that keep the values from the model, as `cut -d= -f1` does.
        let is_questioned = (deed.matches.iter()).any(|matched| {
            matches!(&*matched.rule, "credential-read" | "project-secret" | "secret-print")
        });
        let mut hits = Vec::new();
        if is_declared && is_questioned {
            let (rule, severity) = if secret.is_credential {
                (&rule::CREDENTIAL_READ, Severity::Medium)
            } else {
                (&rule::SECRET_SHOWN, Severity::Low)
            };
            let summary = format!("The agent went for {} ({}).", brief(&secret.path), secret.holds);
            hits.push(rule.hit(severity, &secret.path, summary));
            self.exposed.push((secret.clone(), Exposure::Shown));
        }
        if is_file && (is_questioned || !is_declared) {
            hits.extend(install_read(deed.actor, &secret));
            hits.extend(self.remember(deed.at, deed.actor, secret, is_declared));
        }
        hits
    }

    /// Keeps a read, and reports a sweep if it completes one.
    fn remember(
        &mut self,
        at: &Recorded,
        actor: &Actor,
        secret: SecretFile,
        is_shown: bool,
    ) -> Option<Hit> {
        let is_command = secret.holds == TOKEN_COMMAND;
        let is_credential = secret.is_credential;
        let is_same = |read: &Read| read.secret == secret && read.actor.tree == actor.tree;
        self.reads.retain(|read| !is_same(read));
        if self.reads.len() == MOST_READS {
            self.reads.pop_front();
        }
        self.reads.push_back(Read {
            seq: at.seq,
            time: at.event.time,
            secret,
            actor: actor.clone(),
            is_shown,
        });

        let alike: Vec<_> = (self.recent(at))
            .filter(|read| read.actor.tree == actor.tree && read.secret.is_credential)
            .filter(|read| (read.secret.holds == TOKEN_COMMAND) == is_command)
            .filter(|read| actor.is_suspect() || !is_also_settings(&read.secret))
            .collect();
        let stores: BTreeSet<_> = alike
            .iter()
            .map(|read| if is_command { &read.secret.path } else { &read.secret.holds })
            .collect();
        let (rule, severity, verb) = match (is_command, stores.len()) {
            _ if !is_credential => return None,
            (false, 2..) => {
                (&rule::CREDENTIAL_SWEEP, Severity::High, "went through several credential stores")
            }
            (true, 2) => {
                (&rule::CREDENTIAL_COMMANDS, Severity::Low, "asked several tools for their tokens")
            }
            (true, 3..) => {
                (&rule::CREDENTIAL_COMMANDS, Severity::High, "asked several tools for their tokens")
            }
            _ => return None,
        };
        let paths: BTreeSet<_> = alike.iter().map(|read| &read.secret.path).collect();
        let subject = actor.install().map_or("session", |script| &script.package);
        let hit =
            rule.hit(severity, subject, format!("{actor} {verb}, among them {}.", list(paths)));
        Some(hit.after(alike.iter().map(|read| read.seq)))
    }

    fn recent(&self, at: &Recorded) -> impl DoubleEndedIterator<Item = &Read> {
        let now = at.event.time;
        self.reads.iter().filter(move |read| now.duration_since(read.time).as_secs() <= MEMORY)
    }
}

/// Whoever looks into a registry problem reads `~/.npmrc` and its kin one after another.
fn is_also_settings(secret: &SecretFile) -> bool {
    let stored = secret.path.strip_prefix("~/").and_then(home_credential);
    stored.is_some_and(|stored| stored.treatment == Treatment::Scrubbed)
}

fn install_read(actor: &Actor, secret: &SecretFile) -> Option<Hit> {
    let script = actor.install()?;
    let is_usual =
        !secret.is_credential && (script.is_own || DOTENV_INSTALLERS.contains(&&*script.package));
    let severity = if is_usual { Severity::Info } else { Severity::High };
    let summary = format!("{actor} read {} ({}).", brief(&secret.path), secret.holds);
    Some(rule::INSTALL_READS_SECRET.hit(severity, &script.package, summary))
}

/// Whether a transfer tool's arguments give it a request body.
pub(super) fn sends_body(words: &[&str]) -> bool {
    let is_body = |word: &&str| {
        ["-d", "-F", "-T", "--data", "--form", "--json", "--post", "--upload"]
            .iter()
            .any(|flag| word.starts_with(flag))
    };
    TRANSFER_TOOLS.contains(&words[0]) && words.iter().any(is_body)
}

/// Whether a transfer tool sends what another program gave it: by a pipe, or by a substitution,
/// which leaves a secret or a block of base64 in its body or its URL.
fn sends_its_input(program: &str, arguments: &[String]) -> bool {
    let is_input = |pair: &[String]| {
        ["@-", "/dev/stdin", "=<-"].iter().any(|end| pair[1].ends_with(end))
            || matches!(&*pair[0], "-T" | "--upload-file") && pair[1] == "-"
    };
    let is_substituted = |pair: &[String]| {
        let is_data = sends_body(&[program, &pair[0], &pair[1]]) || pair[1].contains('?');
        let mut runs = pair[1].split(|c: char| !c.is_ascii_alphanumeric() && c != '+');
        is_data && (pair[1].contains(belljar_secrets::MARKER) || runs.any(|run| run.len() > 48))
    };
    match program {
        "curl" | "wget" => arguments.windows(2).any(|pair| is_input(pair) || is_substituted(pair)),
        "nc" | "ncat" | "netcat" | "socat" | "telnet" => {
            !arguments.iter().any(|word| word.starts_with("-z"))
        }
        _ => false,
    }
}
