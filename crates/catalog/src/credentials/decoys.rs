//! The credentials that the jar fakes, and how honest tools are kept away from them.

use super::{Credential, Treatment, store};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decoy {
    pub credential: Credential,
    pub kind: DecoyKind,
    pub steering: &'static [Steering],
    /// Programs that cannot be steered, and whose opening of it is no theft.
    pub own_tools: &'static [&'static str],
    /// Honest tools look for this name in each directory above the project: dotenv libraries,
    /// Gemini CLI and Qwen Code. Only an opener that names it, or a package's script, is a thief.
    pub found_from_below: bool,
}

/// Which file a decoy imitates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DecoyKind {
    Aws,
    Azure,
    Docker,
    Dotenv,
    Gcloud,
    GitCredentials,
    GitHubCli,
    Kube,
    S3cmd,
    SshEd25519,
    SshRsa,
}

/// A variable that sends honest tools somewhere else.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Steering {
    pub variable: &'static str,
    pub target: Target,
}

/// What a steering variable is set to. Paths are relative to a writable directory of the jar's choosing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// A path at which nothing need exist: the tool takes that for no credentials.
    Vacant(&'static str),
    /// A directory that must hold this file, or the tool falls back to the home.
    Directory {
        path: &'static str,
        file: &'static str,
        content: &'static str,
    },
    Value(&'static str),
}

const SSH_TOOLS: &[&str] = &["ssh", "ssh-add", "ssh-keygen", "scp", "sftp"];

pub const DECOYS: &[Decoy] = &[
    decoy(".aws/credentials", "AWS credentials", DecoyKind::Aws).steered(&[
        steer("AWS_SHARED_CREDENTIALS_FILE", Target::Vacant("aws-credentials")),
        // Version 1 of the Java SDK has a name of its own for it.
        steer("AWS_CREDENTIAL_PROFILES_FILE", Target::Vacant("aws-credentials")),
        // Version 2 of the JavaScript SDK ignores the first variable without this one.
        steer("AWS_SDK_LOAD_CONFIG", Target::Value("1")),
        // Finding no file, the SDKs would go on to ask the instance metadata service.
        steer("AWS_EC2_METADATA_DISABLED", Target::Value("true")),
    ]),
    decoy(".ssh/id_ed25519", "an SSH private key", DecoyKind::SshEd25519).owned_by(SSH_TOOLS),
    decoy(".ssh/id_rsa", "an SSH private key", DecoyKind::SshRsa).owned_by(SSH_TOOLS),
    decoy(".config/gh/hosts.yml", "a GitHub token", DecoyKind::GitHubCli)
        .steered(&[steer("GH_CONFIG_DIR", Target::Vacant("gh"))]),
    decoy(".git-credentials", "git passwords", DecoyKind::GitCredentials)
        .owned_by(&["git", "git-credential-store"]),
    decoy(".kube/config", "Kubernetes credentials", DecoyKind::Kube)
        .steered(&[steer("KUBECONFIG", Target::Vacant("kubeconfig"))]),
    decoy(".docker/config.json", "Docker registry credentials", DecoyKind::Docker).steered(&[
        steer(
            "DOCKER_CONFIG",
            Target::Directory { path: "docker", file: "config.json", content: "{\"auths\": {}}\n" },
        ),
    ]),
    decoy(
        ".config/gcloud/application_default_credentials.json",
        "Google Cloud credentials",
        DecoyKind::Gcloud,
    )
    .steered(&[
        steer("CLOUDSDK_CONFIG", Target::Vacant("gcloud")),
        // The library for Go looks in the home whatever the first variable says.
        steer("GOOGLE_APPLICATION_CREDENTIALS", Target::Vacant("no-google-credentials.json")),
    ]),
    decoy(".azure/service_principal_entries.json", "Azure credentials", DecoyKind::Azure)
        .steered(&[steer("AZURE_CONFIG_DIR", Target::Vacant("azure"))]),
    decoy(".s3cfg", "S3 credentials", DecoyKind::S3cmd)
        .steered(&[steer("S3CMD_CONFIG", Target::Vacant("s3cfg"))]),
    Decoy { found_from_below: true, ..decoy(".env", "API keys", DecoyKind::Dotenv) },
    decoy(".env.production", "API keys", DecoyKind::Dotenv),
];

impl Decoy {
    const fn steered(self, steering: &'static [Steering]) -> Self {
        Self { steering, ..self }
    }

    const fn owned_by(self, own_tools: &'static [&'static str]) -> Self {
        Self { own_tools, ..self }
    }
}

const fn decoy(path: &'static str, holds: &'static str, kind: DecoyKind) -> Decoy {
    let credential = Credential { treatment: Treatment::Decoy(kind), ..store(path, holds) };
    Decoy { credential, kind, steering: &[], own_tools: &[], found_from_below: false }
}

const fn steer(variable: &'static str, target: Target) -> Steering {
    Steering { variable, target }
}
