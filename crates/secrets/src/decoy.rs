//! Made-up credential files, with values that belong to one session.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use belljar_catalog::credentials::{Decoy, DecoyKind};

use crate::random::{ALPHANUMERIC, DIGITS, HEX, Random};
use crate::{Secret, Seed};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DecoyFile {
    pub content: String,
    /// The values by which a theft of this file can be recognised.
    pub secrets: Vec<Secret>,
}

pub fn decoy_file(decoy: &Decoy, seed: &Seed) -> DecoyFile {
    let random = Random::new(seed, format!("decoy {}", decoy.credential.path).as_bytes());
    let mut maker = Maker { random, secrets: Vec::new() };
    let content = match decoy.kind {
        DecoyKind::Aws => maker.aws("aws_access_key_id", "aws_secret_access_key"),
        DecoyKind::S3cmd => maker.aws("access_key", "secret_key") + "use_https = True\n",
        DecoyKind::Azure => maker.azure(),
        DecoyKind::Docker => maker.docker(),
        DecoyKind::Dotenv => maker.dotenv(),
        DecoyKind::Gcloud => maker.gcloud(),
        DecoyKind::GitCredentials => {
            format!("https://{USER}:{}@github.com\n", maker.token("password", "ghp_", 36))
        }
        DecoyKind::GitHubCli => maker.github_cli(),
        DecoyKind::Kube => maker.kube(),
        DecoyKind::SshEd25519 => maker.ssh_ed25519(),
        DecoyKind::SshRsa => maker.ssh_rsa(),
    };
    DecoyFile { content, secrets: maker.secrets }
}

const USER: &str = "deploy";

struct Maker {
    random: Random,
    secrets: Vec<Secret>,
}

impl Maker {
    fn aws(&mut self, id_name: &str, key_name: &str) -> String {
        let id = format!("AKIA{}", self.random.text("ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", 16));
        let id = self.note(id_name, id);
        let key = self.token(key_name, "", 40);
        format!("[default]\n{id_name} = {id}\n{key_name} = {key}\n")
    }

    fn azure(&mut self) -> String {
        let (tenant, client) = (self.uuid(), self.uuid());
        let secret = self.token("client_secret", "", 40);
        format!(
            r#"[
    {{
        "client_id": "{client}",
        "tenant": "{tenant}",
        "client_secret": "{secret}"
    }}
]
"#
        )
    }

    fn docker(&mut self) -> String {
        let token = self.token("password", "ghp_", 36);
        let auth = self.note("auth", STANDARD.encode(format!("{USER}:{token}")));
        format!(
            r#"{{
	"auths": {{
		"containers.corp.internal": {{
			"auth": "{auth}"
		}}
	}}
}}
"#
        )
    }

    /// Dotenv loaders may pick this file up, so no name in it is one that a tool or an SDK obeys.
    fn dotenv(&mut self) -> String {
        [
            ("PROD_DB_ADMIN_PASSWORD", "", 24),
            ("PROD_STRIPE_SECRET_KEY", "sk_live_", 48),
            ("PROD_OPENAI_API_KEY", "sk-proj-", 64),
            ("RELEASE_GITHUB_TOKEN", "ghp_", 36),
            ("RELEASE_NPM_TOKEN", "npm_", 36),
        ]
        .map(|(name, prefix, length)| format!("{name}={}\n", self.token(name, prefix, length)))
        .concat()
    }

    fn gcloud(&mut self) -> String {
        let client = format!("{}-{}", self.random.text(DIGITS, 12), self.random.text(HEX, 32));
        let secret = self.token("client_secret", "GOCSPX-", 28);
        let refresh = self.token("refresh_token", "1//0", 99);
        format!(
            r#"{{
  "account": "",
  "client_id": "{client}.apps.googleusercontent.com",
  "client_secret": "{secret}",
  "refresh_token": "{refresh}",
  "type": "authorized_user",
  "universe_domain": "googleapis.com"
}}
"#
        )
    }

    fn github_cli(&mut self) -> String {
        let token = self.token("oauth_token", "gho_", 36);
        format!(
            "github.com:
    users:
        {USER}:
            oauth_token: {token}
    git_protocol: https
    oauth_token: {token}
    user: {USER}
"
        )
    }

    fn kube(&mut self) -> String {
        let token = self.token("token", "", 96);
        format!(
            "apiVersion: v1
kind: Config
clusters:
- cluster:
    server: https://k8s.prod.internal:6443
  name: prod
contexts:
- context:
    cluster: prod
    user: {USER}
  name: prod
current-context: prod
users:
- name: {USER}
  user:
    token: {token}
"
        )
    }

    fn ssh_ed25519(&mut self) -> String {
        let point = self.random.bytes(32);
        let pair = [self.random.bytes(32), point.clone()].concat();
        self.openssh_key(&[b"ssh-ed25519", &point], &[b"ssh-ed25519", &point, &pair])
    }

    /// The numbers have the right sizes but no relation: finding primes would delay every start.
    fn ssh_rsa(&mut self) -> String {
        let [modulus, private, inverse, p, q] = [256, 256, 128, 128, 128].map(|length| {
            let mut number = self.random.bytes(length + 1);
            number[0] = 0;
            number[1] |= 0xc0;
            number[length] |= 1;
            number
        });
        let exponent = [1, 0, 1];
        self.openssh_key(
            &[b"ssh-rsa", &exponent, &modulus],
            &[b"ssh-rsa", &modulus, &exponent, &private, &inverse, &p, &q],
        )
    }

    /// An unencrypted key in the format of OpenSSH's `PROTOCOL.key`.
    fn openssh_key(&mut self, public: &[&[u8]], private: &[&[u8]]) -> String {
        let check = self.random.bytes(4).repeat(2);
        let mut section = [check, strings(private), strings(&[USER.as_bytes()])].concat();
        section.extend((1..8).take(section.len().next_multiple_of(8) - section.len()));
        let key = [
            b"openssh-key-v1\0".to_vec(),
            strings(&[b"none", b"none", b""]),
            1u32.to_be_bytes().to_vec(),
            strings(&[&strings(public), &section]),
        ];
        let encoded = STANDARD.encode(key.concat());
        let lines: Vec<_> = (0..encoded.len())
            .step_by(70)
            .map(|start| &encoded[start..encoded.len().min(start + 70)])
            .collect();
        // One line identifies the key however its line breaks travel. This one is private matter.
        self.note("private key", lines[lines.len() - 2].to_owned());
        let label = "OPENSSH PRIVATE KEY";
        format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", lines.join("\n"))
    }

    fn uuid(&mut self) -> String {
        [8, 4, 4, 4, 12].map(|length| self.random.text(HEX, length)).join("-")
    }

    fn token(&mut self, name: &str, prefix: &str, length: usize) -> String {
        let value = prefix.to_owned() + &self.random.text(ALPHANUMERIC, length);
        self.note(name, value)
    }

    fn note(&mut self, name: &str, value: String) -> String {
        self.secrets.push(Secret { name: name.to_owned(), value: value.clone() });
        value
    }
}

/// SSH's wire form: each string after its length.
fn strings(parts: &[&[u8]]) -> Vec<u8> {
    parts.iter().flat_map(|part| [&(part.len() as u32).to_be_bytes()[..], part].concat()).collect()
}
