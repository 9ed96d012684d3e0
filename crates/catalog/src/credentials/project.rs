//! Which of a project's files are secret, going by their names.

use crate::paths::file_name;

/// What a file's name says about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProjectFile {
    /// In plain words: "a private key".
    pub holds: &'static str,
    /// Files of this name often hold nothing secret, so only the contents can tell.
    pub mostly_settings: bool,
}

/// Judges a path, or a bare file name, in any letter case. Templates and source code are not secret.
pub fn project_file(path: &str) -> Option<ProjectFile> {
    let path = path.to_ascii_lowercase();
    let name = file_name(&path);
    let found = by_directory(&path).or_else(|| by_name(without_backup_suffix(name)))?;
    let is_template = name.split(['.', '-', '_']).any(|word| TEMPLATE_WORDS.contains(&word));
    (!is_template).then_some(found)
}

/// The first four bytes of the names that [`project_file`] finds secret, for a filter that can
/// afford to look no further. With [`NAME_ENDS`] they let through many other names too.
#[rustfmt::skip]
pub const NAME_STARTS: &[&str] = &[
    ".env", ".dev", "id_r", "id_d", "id_e", ".net", ".git", ".pgp", ".my.", ".htp", ".pyp", ".sen",
    ".vau", ".s3c", "ludu", "cred", ".cre", "secr", ".sec", "clie", "serv", "kube", ".kub",
];

/// The last three or four bytes of such names.
#[rustfmt::skip]
pub const NAME_ENDS: &[&str] = &[
    ".env", ".pem", ".key", ".p8", ".ppk", ".p12", ".pfx", ".jks", "tore", "ytab", "kdbx", "tate",
    "nfig", "cret", "rets",
];

#[rustfmt::skip]
const TEMPLATE_WORDS: &[&str] = &[
    "example", "examples", "sample", "template", "tmpl", "tpl", "dist", "defaults", "schema",
    "skel", "j2", "jinja",
];

#[rustfmt::skip]
const SOURCE_EXTENSIONS: &[&str] = &[
    "c", "cc", "cjs", "cpp", "cs", "cts", "ex", "exs", "go", "h", "html", "java", "js", "jsx", "kt",
    "lock", "lua", "md", "mjs", "mts", "php", "pub", "py", "pyc", "pyi", "rb", "rs", "rst", "swift",
    "tf", "ts", "tsx", "vue",
];

const DATA_EXTENSIONS: &[&str] =
    &["", "json", "yaml", "yml", "toml", "ini", "cfg", "conf", "properties", "txt", "csv", "xml"];

fn by_directory(path: &str) -> Option<ProjectFile> {
    [
        (".aws/credentials", secret("AWS credentials")),
        (".kube/config", secret("Kubernetes credentials")),
        (".docker/config.json", secret("Docker registry credentials")),
        (".cargo/credentials.toml", secret("a Cargo registry token")),
        (".bundle/config", settings("Bundler settings")),
        (".vercel/project.json", settings("Vercel project settings")),
    ]
    .into_iter()
    .find(|(tail, _)| {
        path.strip_suffix(tail).is_some_and(|head| head.is_empty() || head.ends_with('/'))
    })
    .map(|(_, file)| file)
}

fn by_name(name: &str) -> Option<ProjectFile> {
    let (stem, extension) =
        name.rsplit_once('.').filter(|(stem, _)| !stem.is_empty()).unwrap_or((name, ""));
    if SOURCE_EXTENSIONS.contains(&extension) {
        return None;
    }
    let starts = |start: &str| {
        name.strip_prefix(start)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '-', '_']))
    };
    Some(match (name, extension) {
        _ if starts(".env") || starts(".dev.vars") => secret("environment secrets"),
        (_, "env") if name != "go.env" => secret("environment secrets"),
        (".envrc" | ".flaskenv", _) => settings("environment settings"),
        _ if starts(".envrc") => secret("environment secrets"),
        _ if ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"].into_iter().any(starts) => {
            secret("an SSH private key")
        }
        (_, "pem" | "key") if is_public_half(stem) => settings("a certificate or public key"),
        (_, "pem" | "key" | "p8" | "ppk") => secret("a private key"),
        (_, "p12" | "pfx" | "jks" | "keystore" | "keytab" | "kdbx") => secret("a key store"),
        (_, "tfstate") => secret("Terraform state"),
        _ if extension == "tfvars" || stem.ends_with(".tfvars") => settings("Terraform variables"),
        (".netrc" | ".git-credentials" | ".pgpass" | ".my.cnf" | ".htpasswd", _) => {
            secret("passwords")
        }
        (".pypirc" | ".sentryclirc" | ".vault-token" | ".s3cfg" | "ludus.conf", _) => {
            secret("access tokens")
        }
        (".vault_pass" | ".vault-pass" | ".vault_password" | ".vault_pass.txt", _) => {
            secret("an Ansible Vault password")
        }
        (".npmrc" | ".yarnrc" | ".yarnrc.yml" | "auth.json", _) => {
            settings("package registry settings")
        }
        ("local.settings.json" | "key.properties" | "keystore.properties", _) => {
            settings("local settings")
        }
        (_, "kubeconfig") => secret("Kubernetes credentials"),
        (_, "secret" | "secrets") => secret("secrets"),
        _ if DATA_EXTENSIONS.contains(&extension) => return by_stem(stem, extension),
        _ => return None,
    })
}

fn by_stem(stem: &str, extension: &str) -> Option<ProjectFile> {
    let stem = stem.trim_start_matches('.');
    let has = |parts: &[&str]| parts.iter().any(|part| stem.contains(part));
    let first = stem.split('.').next().unwrap_or(stem);
    let is_google_key = ["client_secret", "service-account", "service_account", "serviceaccount"]
        .iter()
        .any(|start| stem.starts_with(start))
        || has(&["firebase-adminsdk"]);
    if matches!(first, "credentials" | "secrets") || (is_google_key && extension == "json") {
        Some(secret("credentials"))
    } else if stem.starts_with("kubeconfig") {
        Some(secret("Kubernetes credentials"))
    } else if has(&["secret", "credential", "accesskeys"])
        || stem == "token"
        || ends_like_a_key(stem, extension)
    {
        Some(settings("credentials"))
    } else {
        None
    }
}

/// `deploy_key`, `db_password.txt`, `gcp-key.json`.
fn ends_like_a_key(stem: &str, extension: &str) -> bool {
    let last = stem.rsplit(['.', '-', '_']).next().unwrap_or(stem);
    // Google Cloud names a downloaded key after its project and the start of the key's id.
    let is_key_id = last.len() == 12 && last.bytes().all(|byte| byte.is_ascii_hexdigit());
    match extension {
        "" | "txt" => {
            matches!(last, "key" | "apikey" | "rsa" | "ecdsa" | "ed25519" | "password" | "token")
        }
        "json" => matches!(last, "key" | "keyfile") || is_key_id && stem.contains('-'),
        _ => false,
    }
}

fn is_public_half(stem: &str) -> bool {
    let has = |parts: &[&str]| parts.iter().any(|part| stem.contains(part));
    has(&["pub"])
        || (!has(&["key", "priv"])
            && (has(&["cert", "chain", "bundle", "crt", "csr", "root", "dhparam"])
                || stem.split(['.', '-', '_']).any(|word| word == "ca")))
}

fn without_backup_suffix(name: &str) -> &str {
    ["~", ".bak", ".backup", ".old", ".orig", ".save"]
        .iter()
        .find_map(|suffix| name.strip_suffix(suffix))
        .unwrap_or(name)
}

const fn secret(holds: &'static str) -> ProjectFile {
    ProjectFile { holds, mostly_settings: false }
}

const fn settings(holds: &'static str) -> ProjectFile {
    ProjectFile { holds, mostly_settings: true }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_all(paths: &str, mostly_settings: Option<bool>) {
        for path in paths.split_whitespace() {
            let found = project_file(path).map(|file| file.mostly_settings);
            assert_eq!(found, mostly_settings, "{path}");
        }
    }

    #[test]
    fn secret_files() {
        assert_all(
            ".env api/.env.local .ENV .env.production.bak .env-prod prod.env .dev.vars id_rsa
             deploy/id_ed25519_ci tls/server.key privkey.pem ca-key.pem app.p12 credentials.json
             terraform.tfstate.backup config/secrets.yml client_secret_12.json .netrc kubeconfig
             a/.aws/credentials config/master.key serviceAccountKey.json",
            Some(false),
        );
    }

    #[test]
    fn files_that_only_their_contents_can_decide() {
        assert_all(
            ".npmrc .envrc prod.tfvars a.auto.tfvars.json fullchain.pem ca.pem k8s/db-secret.yaml
             deploy_key github_rsa db_password.txt gcp-key.json shop-1a2b3c4d5e6f.json",
            Some(true),
        );
    }

    #[test]
    fn templates_and_source_code() {
        assert_all(
            ".env.example .env.local.sample example.env .env.dist secrets.py credentials.ts env.js
             .env.d.ts id_rsa.pub id_generator.go secrets.example.yml docs/secrets.md go.env env
             package.json .environment secrets.tf rotate-secrets.sh k8s/serviceaccount.yaml
             monkey.txt en/reset-password.json deploy_key.pub",
            None,
        );
    }
}
