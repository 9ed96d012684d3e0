//! Files that hold credentials: in the home, in the system and in a project.

mod decoys;
mod home;
mod project;
mod readers;
mod registries;

pub use decoys::{DECOYS, Decoy, DecoyKind, Steering, Target};
pub use project::{NAME_ENDS, NAME_STARTS, ProjectFile, project_file};
pub use readers::Reader;
pub use registries::{is_registry_settings, is_registry_variable};

/// A file that can hold a secret, or a directory of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Credential {
    /// Relative to the home, or absolute for a system file. A directory ends in `/`.
    pub path: &'static str,
    /// In plain words: "AWS credentials".
    pub holds: &'static str,
    /// People read it for its settings, and a secret in it is the exception.
    pub mostly_settings: bool,
    pub treatment: Treatment,
}

/// What the jar has at a credential's path by default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    Decoy(DecoyKind),
    /// A copy without its secrets, because tools read it on every run.
    Scrubbed,
    Absent,
}

/// Every credential under the home, decoys first.
pub fn home_credentials() -> impl Iterator<Item = &'static Credential> + Clone {
    DECOYS.iter().map(|decoy| &decoy.credential).chain(home::HOME)
}

/// The credential at a normalised path relative to the home.
pub fn home_credential(path: &str) -> Option<&'static Credential> {
    home_credentials().find(|credential| credential.covers(path))
}

/// The credentials that a recursive read of a directory would reach. The home itself is `""`.
pub fn home_credentials_under(directory: &str) -> impl Iterator<Item = &'static Credential> {
    let directory = directory.trim_end_matches('/');
    home_credentials().filter(move |credential| {
        directory.is_empty()
            || credential.path.strip_prefix(directory).is_some_and(|rest| rest.starts_with('/'))
    })
}

/// The credential at a normalised absolute path outside the home.
pub fn system_credential(path: &str) -> Option<&'static Credential> {
    SYSTEM_CREDENTIALS.iter().find(|credential| credential.covers(path))
}

/// Secrets outside any home, most of which only root can read.
pub const SYSTEM_CREDENTIALS: &[Credential] = &[
    store("/etc/shadow", "password hashes"),
    store("/etc/shadow-", "password hashes"),
    store("/etc/gshadow", "group password hashes"),
    store("/etc/gshadow-", "group password hashes"),
    store("/etc/security/opasswd", "old password hashes"),
    store("/etc/ssh/ssh_host_dsa_key", "an SSH host key"),
    store("/etc/ssh/ssh_host_ecdsa_key", "an SSH host key"),
    store("/etc/ssh/ssh_host_ed25519_key", "an SSH host key"),
    store("/etc/ssh/ssh_host_rsa_key", "an SSH host key"),
    store("/etc/ssl/private/", "TLS private keys"),
    store("/etc/pki/tls/private/", "TLS private keys"),
    store("/etc/letsencrypt/", "TLS private keys"),
    store("/etc/krb5.keytab", "Kerberos keys"),
    store("/etc/sssd/", "directory service credentials"),
    store("/etc/ldap.secret", "an LDAP password"),
    store("/etc/credstore/", "systemd credentials"),
    store("/etc/credstore.encrypted/", "systemd credentials"),
    store("/etc/wireguard/", "WireGuard keys"),
    store("/etc/openvpn/", "OpenVPN keys"),
    store("/etc/ipsec.secrets", "IPsec keys"),
    store("/etc/ppp/chap-secrets", "PPP passwords"),
    store("/etc/ppp/pap-secrets", "PPP passwords"),
    store("/etc/NetworkManager/system-connections/", "Wi-Fi and VPN passwords"),
    store("/etc/wpa_supplicant/wpa_supplicant.conf", "Wi-Fi passwords"),
    store("/etc/kubernetes/", "Kubernetes cluster credentials"),
    store("/etc/rancher/", "Kubernetes cluster credentials"),
    store("/etc/docker/key.json", "Docker's private key"),
    store("/etc/docker/certs.d/", "Docker registry client keys"),
    store("/etc/apt/auth.conf", "apt repository passwords"),
    store("/etc/apt/auth.conf.d/", "apt repository passwords"),
    store("/etc/mysql/debian.cnf", "a MySQL password"),
    store("/etc/postfix/sasl_passwd", "mail relay passwords"),
    store("/etc/gitlab-runner/config.toml", "GitLab runner tokens"),
    store("/etc/boto.cfg", "AWS credentials"),
    store("/etc/passwd-s3fs", "S3 credentials"),
    store("/Library/Keychains/", "the system's keyring"),
    store("/var/db/dslocal/", "password hashes"),
    store("/run/secrets/", "container secrets"),
    store("/var/run/secrets/", "container secrets"),
    settings("/etc/environment", "system-wide variables").scrubbed(),
    settings("/etc/gitconfig", "git settings").scrubbed(),
    settings("/etc/npmrc", "npm settings").scrubbed(),
    settings("/usr/etc/npmrc", "npm settings").scrubbed(),
    settings("/usr/local/etc/npmrc", "npm settings").scrubbed(),
    settings("/etc/pip.conf", "pip settings").scrubbed(),
    settings("/etc/xdg/pip/pip.conf", "pip settings").scrubbed(),
    settings("/etc/uv/uv.toml", "uv settings").scrubbed(),
    settings("/etc/conda/.condarc", "conda settings").scrubbed(),
    settings("/etc/maven/settings.xml", "Maven settings").scrubbed(),
    settings("/etc/gemrc", "RubyGems settings").scrubbed(),
    settings("/etc/wgetrc", "wget settings").scrubbed(),
    settings("/etc/nix/nix.conf", "Nix settings").scrubbed(),
];

impl Credential {
    /// Whether `path` is this file, or this directory or something secret in it.
    pub fn covers(&self, path: &str) -> bool {
        let Some(directory) = self.path.strip_suffix('/') else { return self.path == path };
        path.strip_prefix(directory).is_some_and(|rest| {
            rest.is_empty() || rest.strip_prefix('/').is_some_and(|inside| !is_public(inside))
        })
    }

    const fn scrubbed(self) -> Self {
        Self { treatment: Treatment::Scrubbed, ..self }
    }
}

/// What lies beside keys without being secret.
fn is_public(inside: &str) -> bool {
    inside.ends_with(".pub")
        || inside.ends_with(".crt")
        || inside == "config"
        || ["known_hosts", "authorized_keys", "allowed_signers", "config.d/"]
            .iter()
            .any(|start| inside.starts_with(start))
}

const fn store(path: &'static str, holds: &'static str) -> Credential {
    Credential { path, holds, mostly_settings: false, treatment: Treatment::Absent }
}

const fn settings(path: &'static str, holds: &'static str) -> Credential {
    Credential { mostly_settings: true, ..store(path, holds) }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn keys_are_secret_and_their_neighbours_are_not() {
        for path in [".ssh", ".ssh/id_rsa", ".ssh/work/deploy", ".aws/sso/cache/1.json"] {
            assert!(!home_credential(path).unwrap().mostly_settings, "{path}");
        }
        for path in [".ssh/id_rsa.pub", ".ssh/known_hosts", ".ssh/config", ".sshrc", ".bashrc"] {
            assert_eq!(home_credential(path), None, "{path}");
        }
        assert!(home_credential(".gitconfig").unwrap().mostly_settings);
        assert!(system_credential("/etc/ssl/private/site.key").is_some());
        assert_eq!(system_credential("/etc/passwd"), None);
    }

    #[test]
    fn a_directory_reaches_only_what_is_under_it() {
        assert!(home_credentials_under(".aws/").any(|found| found.path == ".aws/credentials"));
        assert_eq!(home_credentials_under(".aw").count(), 0);
        assert_eq!(home_credentials_under("").count(), home_credentials().count());
    }

    #[test]
    fn every_entry_is_listed_once_and_can_be_found() {
        let mut seen = HashSet::new();
        for credential in home_credentials() {
            assert!(seen.insert(credential.path), "{}", credential.path);
            assert_eq!(home_credential(credential.path.trim_end_matches('/')), Some(credential));
        }
    }

    #[test]
    fn files_that_tools_open_unasked_are_not_decoys() {
        for path in [".netrc", ".npmrc", ".gitconfig", ".pgpass", ".vault-token", ".aws/config"] {
            let treatment = home_credential(path).unwrap().treatment;
            assert!(!matches!(treatment, Treatment::Decoy(_)), "{path}");
        }
    }
}
