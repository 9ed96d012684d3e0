//! Who has a reason to open a real credential.

use super::{Credential, Treatment};
use crate::programs::handles_any_file;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reader {
    /// The credential is this program's own, as a key is ssh's.
    Owner,
    /// Programs load this credential through a library, so this one may have a use for it.
    Client,
    Stranger,
}

/// The programs that own what begins with these paths, where the path does not name them.
/// `git` stands for `git-remote-https` too.
#[rustfmt::skip]
const OWNERS: &[(&[&str], &[&str])] = &[
    (&[".ssh/", "/etc/ssh/"], &["ssh", "sshd", "scp", "sftp", "git", "cargo", "keychain"]),
    (&[".gnupg/"], &["gpg", "gpg2", "gpgsm"]),
    (&[".password-store/"], &["pass", "gopass", "gpg", "gpg2"]),
    (&[".netrc"], &["git", "curl", "wget", "ftp", "http", "xh", "go", "pip", "uv", "heroku"]),
    (&[".npmrc", ".yarnrc", ".config/pnpm/"], &["npm", "npx", "pnpm", "yarn", "bun", "corepack"]),
    (&[".pypirc"], &["twine", "uv", "flit", "hatch"]),
    (&[".config/pypoetry/"], &["poetry"]),
    (&[".kube/"], &["kubectl", "helm", "k9s", "kind", "minikube", "kustomize", "oc", "flux"]),
    (&[".docker", ".config/containers/"], &["docker", "podman", "buildah", "skopeo", "helm"]),
    (&[".azure/"], &["az"]),
    (&[".config/gcloud/", ".boto"], &["gsutil", "bq"]),
    (&[".s3cfg"], &["s3cmd"]),
    (&[".fly/"], &["flyctl"]),
    (&[".pgpass", ".pg_service"], &["psql", "pg_dump", "pg_restore"]),
    (&[".my"], &["mysql", "mariadb", "mysqldump"]),
    (&[".subversion/"], &["svn"]),
    (&[".mozilla/", ".config/google-chrome/", ".config/chromium/", ".config/BraveSoftware/",
        ".config/microsoft-edge/"], &["firefox", "chrome", "chromium", "brave", "msedge"]),
    (&["/etc/shadow", "/etc/gshadow"], &[
        "sudo", "su", "unix_chkpwd", "passwd", "useradd", "usermod", "groupadd", "chage", "sshd",
    ]),
    (&["/etc/apt/"], &["apt", "http", "https"]),
];

/// What begins with these paths is loaded by SDKs and drivers.
#[rustfmt::skip]
const LOADED_BY_LIBRARIES: &[&str] = &[
    ".aws/", ".azure/", ".boto", ".cache/huggingface/", ".config/containers/", ".config/gcloud/",
    ".config/gh/", ".config/github-copilot/", ".config/openstack/", ".databrickscfg", ".docker/config",
    ".env", ".huggingface/", ".kaggle/", ".kube/", ".my.cnf", ".netrc", ".oci/", ".pg_service",
    ".pgpass", ".sentryclirc", ".snowflake/", ".vault-token", ".wakatime.cfg", "/run/secrets/",
    "/var/run/secrets/",
];

impl Credential {
    /// What a program, by its file name, is to this credential.
    pub fn reader(&self, program: &str) -> Reader {
        let tool = program.split(['-', '.']).next().unwrap_or(program);
        let tool = tool.trim_end_matches(|c: char| c.is_ascii_digit());
        let is_among = |starts: &[&str]| starts.iter().any(|start| self.path.starts_with(start));
        let is_listed = (OWNERS.iter()).any(|(paths, owners)| {
            is_among(paths) && (owners.contains(&tool) || owners.contains(&program))
        });
        let is_named = |word: &str| !word.is_empty() && word.trim_end_matches("rc") == tool;
        if is_listed {
            Reader::Owner
        } else if handles_any_file(program) {
            Reader::Stranger
        } else if self.path.split(['/', '.', '-', '_']).any(is_named) && tool != "python" {
            Reader::Owner
        } else if is_among(LOADED_BY_LIBRARIES) || self.treatment == Treatment::Scrubbed {
            Reader::Client
        } else {
            Reader::Stranger
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Reader::*;
    use crate::credentials::home_credential;

    #[test]
    fn a_tool_owns_its_credential_and_no_other() {
        for (path, program, reader) in [
            (".ssh/id_ed25519", "ssh-keygen", Owner),
            (".git-credentials", "git-credential-store", Owner),
            (".netrc", "git-remote-https", Owner),
            (".npmrc", "npm-cli.js", Owner),
            (".terraformrc", "terraform", Owner),
            (".config/doctl/config.yaml", "doctl", Owner),
            (".aws/credentials", "aws", Owner),
            (".aws/credentials", "python3.12", Client),
            (".npmrc", "node", Client),
            (".aws/credentials", "curl", Stranger),
            (".npmrc", "cat", Stranger),
            (".ssh/id_rsa", "node", Stranger),
            (".ssh/id_rsa", "npm", Stranger),
            (".local/share/python_keyring/keys", "python3", Stranger),
        ] {
            assert_eq!(home_credential(path).unwrap().reader(program), reader, "{program} {path}");
        }
    }
}
