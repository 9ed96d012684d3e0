//! Names that announce a secret, whether of a variable, a key in a file, a flag or a header.

/// What a name says that its value is, from the least certain to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SecretName {
    /// An address that often has a password in it, such as `DATABASE_URL`.
    Address,
    /// Some key. In the environment it is most likely secret; in code it most likely is not.
    Key,
    /// A token, API key or other issued secret.
    Token,
    /// Something that a person chose, so it may be a word or a number.
    Password,
}

/// Variables whose value is not a secret but the way to one.
pub const CREDENTIAL_POINTERS: &[&str] = &[
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AZURE_FEDERATED_TOKEN_FILE",
    "CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "KUBECONFIG",
    "NETRC",
    "PGPASSFILE",
    "REGISTRY_AUTH_FILE",
    "SOPS_AGE_KEY_FILE",
];

/// Whether a variable of this name is likely to hold a secret, when its value is not known.
pub fn is_secret_name(name: &str) -> bool {
    secret_name(name).is_some()
}

/// Reads a name in any style: `API_KEY`, `apiKey`, `x-api-key`, `auth.token`.
pub fn secret_name(name: &str) -> Option<SecretName> {
    let mut buffer = [0; LONGEST_NAME * 2];
    let name = snake_case(name, &mut buffer)?;
    if let Some(known) = by_whole_name(name) {
        return known;
    }
    // The last word says what the value is: a token's file or lifetime is no token.
    let mut words = name.rsplit('_').filter(|word| !word.is_empty() && !is_qualifier(word));
    let last = words.next()?;
    let before = words.next().unwrap_or("");
    if name.split('_').any(|word| matches!(word, "public" | "publishable" | "pub")) {
        return None;
    }
    match last {
        "password" | "passwd" | "passphrase" | "mnemonic" => Some(SecretName::Password),
        "pass" | "pwd" | "pw" if !before.is_empty() && !is_not_a_login(before) => {
            Some(SecretName::Password)
        }
        "token" if is_not_a_credential_token(before) => None,
        "token" | "secret" | "secrets" | "credential" | "credentials" | "creds" | "apikey"
        | "authorization" | "cookie" | "jwt" | "bearer" => Some(SecretName::Token),
        "pat" | "auth" | "salt" | "pepper" | "psk" if !before.is_empty() => Some(SecretName::Key),
        "auth" => Some(SecretName::Key),
        "ident" if before == "auth" => Some(SecretName::Password),
        "key" | "keys" if is_credential_key(before) => Some(SecretName::Token),
        "key" if !before.is_empty() && !is_lookup_key(before) => Some(SecretName::Key),
        "phrase" if matches!(before, "seed" | "pass" | "recovery") => Some(SecretName::Password),
        "dsn" | "webhook" => Some(SecretName::Address),
        "string" if before == "connection" => Some(SecretName::Address),
        "url" | "uri" if is_service(before) => Some(SecretName::Address),
        _ if last.ends_with("password") || last.ends_with("passwd") => Some(SecretName::Password),
        _ => ["authtoken", "accesstoken", "apitoken", "secret", "apikey", "secretkey", "accesskey"]
            .iter()
            .any(|end| last.ends_with(end))
            .then_some(SecretName::Token),
    }
}

const LONGEST_NAME: usize = 96;

fn snake_case<'a>(name: &str, buffer: &'a mut [u8; LONGEST_NAME * 2]) -> Option<&'a str> {
    let name = &name.as_bytes()[name.len().saturating_sub(LONGEST_NAME)..];
    let mut length = 0;
    for (index, byte) in name.iter().enumerate() {
        if index > 0 && byte.is_ascii_uppercase() && name[index - 1].is_ascii_lowercase() {
            buffer[length] = b'_';
            length += 1;
        }
        buffer[length] =
            if byte.is_ascii_alphanumeric() { byte.to_ascii_lowercase() } else { b'_' };
        length += 1;
    }
    str::from_utf8(&buffer[..length]).ok().map(|name| name.trim_matches('_'))
}

/// The names that the rule of the last word gets wrong.
fn by_whole_name(name: &str) -> Option<Option<SecretName>> {
    let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    match name {
        "sshpass" | "rediscli_auth" => Some(Some(SecretName::Password)),
        "aws_access_key_id" | "access_key_id" | "docker_auth_config" | "secret_key_base"
        | "bw_session" | "vault_secret_id" | "composer_auth" => Some(Some(SecretName::Token)),
        "gpg_key"
        | "gpg_keys"
        | "starship_session_key"
        | "pulse_cookie"
        | "xdg_session_cookie"
        | "xdg_activation_token"
        | "google_application_credentials" => Some(None),
        _ if starts(&["tf_token_", "op_session_", "poetry_pypi_token_"]) => {
            Some(Some(SecretName::Token))
        }
        _ if starts(&["git_config_key_"]) => Some(None),
        _ => None,
    }
}

/// A word that tells one secret from another of its kind: `API_KEY_2`, `TOKEN_PROD`, `KEY_BASE64`.
#[rustfmt::skip]
fn is_qualifier(word: &str) -> bool {
    word.strip_prefix('v').unwrap_or(word).bytes().all(|byte| byte.is_ascii_digit())
        || matches!(
            word,
            "prod" | "production" | "live" | "staging" | "stage" | "dev" | "development" | "test"
                | "local" | "old" | "new" | "backup" | "b64" | "base64" | "hex" | "json" | "pem"
                | "value" | "data" | "raw" | "ro" | "rw" | "readonly" | "personal" | "work" | "ci"
        )
}

#[rustfmt::skip]
fn is_credential_key(before: &str) -> bool {
    matches!(
        before,
        "api" | "secret" | "private" | "access" | "auth" | "signing" | "encryption" | "master"
            | "license" | "client" | "account" | "subscription" | "role" | "deploy" | "shared"
    )
}

#[rustfmt::skip]
fn is_lookup_key(before: &str) -> bool {
    matches!(
        before,
        "cache" | "sort" | "primary" | "foreign" | "partition" | "range" | "routing" | "object"
            | "row" | "index" | "lookup" | "storage" | "project" | "idempotency" | "site" | "hot"
            | "meta" | "leader" | "prefix" | "shortcut" | "toggle" | "s3" | "state" | "group"
    )
}

#[rustfmt::skip]
fn is_not_a_credential_token(before: &str) -> bool {
    matches!(
        before,
        "max" | "min" | "per" | "next" | "page" | "continuation" | "cancellation" | "cancel" | "eos"
            | "bos" | "pad" | "unk" | "sep" | "cls" | "mask" | "start" | "end" | "stop" | "first"
            | "last"
    )
}

fn is_not_a_login(before: &str) -> bool {
    matches!(before, "old" | "first" | "second" | "single" | "multi" | "render" | "must" | "should")
}

#[rustfmt::skip]
fn is_service(before: &str) -> bool {
    matches!(
        before,
        "database" | "db" | "postgres" | "postgresql" | "mysql" | "mongo" | "mongodb" | "redis"
            | "amqp" | "rabbitmq" | "broker" | "smtp" | "webhook"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secret_names() {
        let names = "GITHUB_TOKEN AWS_SECRET_ACCESS_KEY AWS_ACCESS_KEY_ID SENTRY_DSN PGPASSWORD
            TF_TOKEN_app_terraform_io NGROK_AUTHTOKEN DATABASE_URL REDIS_URL MONGODB_URI MONGO_URL
            GITHUB_PAT DOCKER_AUTH_CONFIG DB_PASS MYSQL_PWD STRIPE_KEY OPENAI_API_KEY_2 apiKey
            client_secret x-api-key _authToken TOKEN_PROD AZURE_CREDENTIAL client-key-data";
        for name in names.split_whitespace() {
            assert!(is_secret_name(name), "{name}");
        }
    }

    #[test]
    fn names_that_only_sound_secret() {
        let names = "MAX_TOKENS SSH_AUTH_SOCK KEYBOARD PWD OLDPWD PATH GIT_AUTHOR_NAME XAUTHORITY
            TOKENIZERS_PARALLELISM GPG_KEY GIT_CONFIG_KEY_0 PASSWORD_STORE_DIR TOKEN_URL key pass
            SECRET_NAME CACHE_KEY STRIPE_PUBLISHABLE_KEY NEXT_PUBLIC_API_KEY nextPageToken MONKEY
            SSH_ASKPASS BYPASS PASSWORD_MIN_LENGTH API_KEY_FILE é";
        for name in names.split_whitespace() {
            assert!(!is_secret_name(name), "{name}");
        }
    }
}
