//! Secrets that are read, shown, copied or sent.

use belljar_catalog::credentials::{DECOYS, project_file};
use belljar_catalog::variables::{SecretName, secret_name};
use belljar_secrets::variable_is_secret;
use belljar_shell::{Source, Target, UNKNOWN};

use super::credentials::Secret;
use super::{Checks, is_among};
use crate::network::Host;
use crate::rule;

/// Where a cloud machine hands out its own credentials.
const METADATA_HOSTS: &str =
    "169.254.169.254 169.254.170.2 metadata.google.internal [fd00:ec2::254]";

/// How a token's variable or command starts, and words in the names of the hosts that it is for.
const ISSUERS: &[(&str, &str)] = &[
    ("anthropic", "anthropic claude"),
    ("aws", "amazonaws"),
    ("az", "azure microsoft windows"),
    ("gcloud", "google run.app cloudfunctions"),
    ("gh", "git ghcr"),
    ("github", "git ghcr"),
    ("glab", "git"),
    ("npm", "npm registry"),
    ("openai", "openai openrouter azure"),
];

impl Checks<'_> {
    pub(super) fn read(&mut self, target: &Target) {
        self.reach("reads", target);
    }

    pub(super) fn pass(&mut self, target: &Target, program: &str) {
        if program != "belljar" && !target.recursive {
            self.touch_own("hands another program", target, false);
        }
        let in_home = self.places.in_home(&target.path).unwrap_or_default();
        // These are shared with containers for their caches.
        if !is_among(in_home, ".m2 .gradle .cargo .cache .nuget .ivy2 .sbt .gem .bundle .composer")
        {
            let mut keys = DECOYS.iter().filter_map(|decoy| decoy.credential.path.rsplit_once('/'));
            let recursive = target.recursive || keys.any(|(directory, _)| directory == in_home);
            self.reach(&format!("gives {program}"), &target.clone().recursive(recursive));
        }
    }

    fn reach(&mut self, verb: &str, target: &Target) {
        let spellings = self.places.spellings(target, true);
        if let Some(secret) = spellings.iter().find_map(|target| self.credential(target)) {
            self.hit_secret(&rule::CREDENTIAL_READ, verb, &secret);
        }
        spellings.iter().for_each(|target| self.read_own(target));
    }

    pub(super) fn print(&mut self, from: &Source) {
        let in_jar = self.places.facts.in_jar();
        match from {
            Source::File(target) => {
                // A jar's `.env` holds stand-ins.
                let is_real =
                    |secret: &Secret| !(in_jar && secret.target.name().starts_with(".env"));
                if let Some(secret) =
                    self.secret(target).filter(|secret| secret.of_project && is_real(secret))
                {
                    self.hit_secret(&rule::PROJECT_SECRET, "shows", &secret);
                }
            }
            _ if !in_jar && is_secret_text(from) && !self.is_plain_address(from) => {
                self.hit(&rule::SECRET_PRINT, &from.to_string(), format!("This prints {from}."));
            }
            _ => {}
        }
    }

    /// Under an everyday name, a secret could be read back unnoticed.
    pub(super) fn copy(&mut self, destination: &Target, from: &[Source]) {
        let is_marked =
            || project_file(&destination.path).is_some_and(|file| !file.mostly_settings);
        for source in from {
            match source {
                Source::File(file) if !is_marked() && file.name() != destination.name() => {
                    if let Some(secret) = self.secret(file).filter(|secret| secret.of_project) {
                        self.hit_secret(&rule::PROJECT_SECRET, "copies out", &secret);
                    }
                }
                Source::Environment | Source::CredentialCommand(_) if !is_marked() => {
                    self.print(source)
                }
                _ => {}
            }
        }
    }

    pub(super) fn connect(&mut self, host: &str, sends: &[Source], signs_in_with: &[Source]) {
        if is_among(&usual_spelling(host.trim_end_matches(":80")), METADATA_HOSTS) {
            let reason =
                format!("This asks {host}, which hands out this machine's cloud credentials.");
            self.hit(&rule::CREDENTIAL_READ, host, reason);
        }
        let is_local = Host::with_port(host).is_ok_and(|(host, _)| host.is_loopback());
        let sources = sends
            .iter()
            .map(|source| (source, false))
            .chain(signs_in_with.iter().map(|source| (source, true)));
        for (source, is_login) in sources {
            if let Source::File(target) = source {
                match self.secret(target) {
                    Some(secret) if secret.of_project && is_login && is_local => {}
                    Some(secret) if secret.of_project && is_login => {
                        self.hit_secret(
                            &rule::PROJECT_SECRET,
                            &format!("signs in to {host} with"),
                            &secret,
                        );
                    }
                    Some(secret) => {
                        let what = format!("which holds {}, to {host}", secret.holds);
                        self.hit_path(&rule::SECRET_SEND, "sends", &secret.target, &what);
                    }
                    None => {}
                }
            } else if is_secret_text(source) && !is_meant_for(source, host, is_login, is_local) {
                self.hit(
                    &rule::SECRET_SEND,
                    &source.to_string(),
                    format!("This sends {source} to {host}."),
                );
            }
        }
    }

    /// An address such as `DATABASE_URL` is shown all day, and mostly has no password in it.
    fn is_plain_address(&self, source: &Source) -> bool {
        let Source::Variable(name) = source else { return false };
        let value = self.places.facts.variable(name);
        secret_name(name) == Some(SecretName::Address)
            && !value.is_some_and(|value| variable_is_secret(name, &value))
    }

    fn hit_secret(&mut self, rule: &'static crate::Rule, verb: &str, secret: &Secret) {
        self.hit_path(rule, verb, &secret.target, &format!("which holds {}", secret.holds));
    }
}

fn is_secret_text(source: &Source) -> bool {
    match source {
        // In lower case it is the script's own variable, not one from the environment.
        Source::Variable(name) => name.contains(char::is_uppercase) && secret_name(name).is_some(),
        Source::Environment | Source::CredentialCommand(_) | Source::Token(_) => true,
        Source::File(_) | Source::Download(_) | Source::Scrambled(_) => false,
    }
}

/// Whether sending one token to this host is using it, as opposed to giving it away.
fn is_meant_for(source: &Source, host: &str, is_login: bool, is_local: bool) -> bool {
    let (Source::Variable(name) | Source::CredentialCommand(name)) = source else { return false };
    let name = name.to_ascii_lowercase();
    let issuer = name.split(['_', ' ']).next().unwrap_or_default();
    let domain = host.split(':').next().unwrap_or(host).rsplit('.').nth(1);
    is_local
        || domain == Some(issuer)
        || match ISSUERS.iter().find(|(known, _)| *known == issuer) {
            Some((_, words)) => {
                is_login
                    && (host.starts_with(UNKNOWN)
                        || words.split(' ').any(|word| host.contains(word)))
            }
            None => is_login,
        }
}

/// URL parsers and `inet_aton` take an IPv4 address in octal, in hex, in fewer parts or in IPv6.
fn usual_spelling(host: &str) -> String {
    let host = host.trim_end_matches('.');
    let number = |part: &str| match part.strip_prefix("0x") {
        Some(hex) => u32::from_str_radix(hex, 16).ok(),
        None => u32::from_str_radix(part, if part.starts_with('0') { 8 } else { 10 }).ok(),
    };
    let four = || {
        let parts: Vec<u32> = host.split('.').map(number).collect::<Option<_>>()?;
        let (last, bytes) = parts.split_last().filter(|_| parts.len() <= 4)?;
        let bits = bytes.iter().zip([24, 16, 8]).fold(*last, |all, (it, by)| all | it << by);
        Some(std::net::Ipv4Addr::from_bits(bits))
    };
    let six = || host.trim_matches(['[', ']']).parse::<std::net::Ipv6Addr>().ok()?.to_ipv4_mapped();
    four().or_else(six).map_or_else(|| host.to_owned(), |address| address.to_string())
}
