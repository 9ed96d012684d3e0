//! Tokens that can be told by their form.

/// A fixed prefix followed by a run of random characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TokenFormat {
    /// A short name without spaces, as redaction markers show it.
    pub kind: &'static str,
    pub prefix: &'static str,
    /// The characters that the run may hold besides ASCII letters and digits.
    pub punctuation: &'static str,
    /// The least length of the run.
    pub shortest: usize,
}

/// Whether [`token_at`] is worth calling: a test that is cheap enough for every byte of a text.
#[inline]
pub fn may_begin_token(text: &[u8]) -> bool {
    candidates(text) != 0
}

/// The token with which `text` begins, and its length.
pub fn token_at(text: &[u8]) -> Option<(&'static TokenFormat, usize)> {
    let mut candidates = candidates(text);
    while candidates != 0 {
        let format = &TOKEN_FORMATS[candidates.trailing_zeros() as usize];
        if let Some(length) = format.length_at(text) {
            return Some((format, length));
        }
        candidates &= candidates - 1;
    }
    None
}

/// A longer prefix comes before any that it begins with.
pub const TOKEN_FORMATS: &[TokenFormat] = &[
    format("aws-key-id", "AKIA", "", 16),
    format("aws-key-id", "ASIA", "", 16),
    format("aws-bedrock-key", "ABSK", "+/=", 100),
    format("github-token", "ghp_", "", 30),
    format("github-token", "gho_", "", 30),
    format("github-token", "ghu_", "", 30),
    format("github-token", "ghs_", "", 30),
    format("github-token", "ghr_", "", 30),
    format("github-token", "github_pat_", "_", 40),
    format("gitlab-token", "glpat-", "_-.", 20),
    format("gitlab-token", "gldt-", "_-.", 20),
    format("gitlab-token", "glrt-", "_-.", 20),
    format("gitlab-token", "glptt-", "_-.", 20),
    format("gitlab-token", "glcbt-", "_-.", 20),
    format("gitlab-token", "gloas-", "_-.", 20),
    format("anthropic-key", "sk-ant-", "_-", 20),
    format("openrouter-key", "sk-or-", "_-", 32),
    format("openai-key", "sk-proj-", "_-", 20),
    format("openai-key", "sk-svcacct-", "_-", 20),
    format("openai-key", "sk-admin-", "_-", 20),
    format("api-key", "sk-", "_-", 20),
    format("groq-key", "gsk_", "", 40),
    format("xai-key", "xai-", "", 40),
    format("perplexity-key", "pplx-", "", 40),
    format("nvidia-key", "nvapi-", "_-", 40),
    format("replicate-token", "r8_", "", 32),
    format("hugging-face-token", "hf_", "", 30),
    format("langsmith-key", "lsv2_", "_", 36),
    format("pinecone-key", "pcsk_", "_", 40),
    format("google-api-key", "AIza", "_-", 35),
    format("google-client-secret", "GOCSPX-", "_-", 24),
    format("google-access-token", "ya29.", "_-.", 30),
    format("google-refresh-token", "1//0", "_-", 40),
    format("slack-token", "xoxb-", "-", 20),
    format("slack-token", "xoxp-", "-", 20),
    format("slack-token", "xoxa-", "-", 20),
    format("slack-token", "xoxs-", "-", 20),
    format("slack-token", "xoxr-", "-", 20),
    format("slack-token", "xoxe-", "-", 20),
    format("slack-token", "xoxc-", "-", 20),
    format("slack-token", "xapp-", "-", 20),
    format("stripe-key", "sk_live_", "", 16),
    format("stripe-key", "sk_test_", "", 16),
    format("stripe-key", "rk_live_", "", 16),
    format("stripe-key", "rk_test_", "", 16),
    format("webhook-secret", "whsec_", "+/=", 24),
    format("npm-token", "npm_", "", 32),
    format("python-package-token", "pypi-Ag", "_-", 40),
    format("rubygems-key", "rubygems_", "", 40),
    format("nuget-key", "oy2", "", 43),
    format("docker-token", "dckr_pat_", "_-", 24),
    format("docker-token", "dckr_oat_", "_-", 24),
    format("artifactory-key", "AKCp", "", 60),
    format("digitalocean-token", "dop_v1_", "", 60),
    format("digitalocean-token", "doo_v1_", "", 60),
    format("digitalocean-token", "dor_v1_", "", 60),
    format("vault-token", "hvs.", "_-", 24),
    format("vault-token", "hvb.", "_-", 24),
    format("pulumi-token", "pul-", "", 40),
    format("doppler-token", "dp.pt.", "_-.", 40),
    format("doppler-token", "dp.st.", "_-.", 40),
    format("doppler-token", "dp.ct.", "_-.", 40),
    format("1password-token", "ops_eyJ", "_-+/=", 60),
    format("age-key", "AGE-SECRET-KEY-1", "", 50),
    format("tailscale-key", "tskey-", "-", 24),
    format("fly-token", "fm2_", "_-+/=", 60),
    format("netlify-token", "nfp_", "", 32),
    format("heroku-key", "HRKU-", "_-", 32),
    format("supabase-token", "sbp_", "", 40),
    format("supabase-key", "sb_secret_", "_-", 24),
    format("planetscale-token", "pscale_", "_-.", 36),
    format("databricks-token", "dapi", "", 32),
    format("sendgrid-key", "SG.", "_-.", 60),
    format("brevo-key", "xkeysib-", "-", 60),
    format("shopify-token", "shpat_", "", 32),
    format("shopify-token", "shpss_", "", 32),
    format("shopify-token", "shpca_", "", 32),
    format("shopify-token", "shppa_", "", 32),
    format("square-token", "sq0atp-", "_-", 22),
    format("square-token", "sq0csp-", "_-", 22),
    format("sentry-token", "sntrys_", "_+/=", 40),
    format("sentry-token", "sntryu_", "_+/=", 40),
    format("grafana-token", "glsa_", "_+/=", 32),
    format("grafana-token", "glc_", "_+/=", 32),
    format("new-relic-key", "NRAK-", "", 27),
    format("atlassian-token", "ATATT", "_-=", 60),
    format("linear-key", "lin_api_", "", 36),
    format("notion-token", "ntn_", "", 40),
    format("figma-token", "figd_", "_-", 36),
    format("postman-key", "PMAK-", "-", 50),
    format("circleci-token", "CCIPAT_", "_", 40),
    format("sonar-token", "squ_", "", 40),
    format("sonar-token", "sqp_", "", 40),
    format("jwt", "eyJ", "_-.", 60),
];

/// Addresses, without their scheme, that the rest of the path turns into a secret.
pub const WEBHOOKS: &[&str] = &[
    "hooks.slack.com/services/",
    "hooks.slack.com/workflows/",
    "discord.com/api/webhooks/",
    "discordapp.com/api/webhooks/",
    "api.telegram.org/bot",
    "hooks.zapier.com/hooks/catch/",
];

/// Programs and their flags that take a password under a name that does not say so.
#[rustfmt::skip]
pub const PASSWORD_FLAGS: &[(&[&str], &[&str], PasswordForm)] = &[
    (&["mysql", "mysqldump", "mysqladmin", "mariadb", "mariadb-dump", "7z", "7za"], &["-p"],
        PasswordForm::Attached),
    (&["sshpass", "login", "mongo", "mongosh", "mongodump", "mongorestore"], &["-p"],
        PasswordForm::Either),
    (&["redis-cli", "valkey-cli"], &["-a", "--pass"], PasswordForm::Either),
    (&["sqlcmd", "zip", "unzip", "mosquitto_pub", "mosquitto_sub"], &["-P"], PasswordForm::Either),
    (&["ldapsearch", "ldapmodify", "ldapadd"], &["-w"], PasswordForm::Either),
    (&["keytool", "jarsigner"], &["-storepass", "-keypass"], PasswordForm::Either),
    (&["openssl"], &["-passin", "-passout", "-pass"], PasswordForm::AfterColon),
    (&["curl"], &["-u", "--user", "-U", "--proxy-user"], PasswordForm::AfterColon),
];

/// Where a flag's password is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PasswordForm {
    /// In the same word only: `-pPASSWORD`.
    Attached,
    /// In the same word or the next.
    Either,
    /// After the colon of `user:password`.
    AfterColon,
}

/// How much of a run is looked at to decide that it is a token, which keeps a scan linear.
const SAMPLE: usize = 128;

/// For each of a prefix's first three bytes, the formats that have each value there, as bits.
static BY_BYTE: [[u128; 256]; 3] = {
    let mut table = [[0; 256]; 3];
    let mut index = 0;
    while index < TOKEN_FORMATS.len() * 3 {
        let (format, position) = (index / 3, index % 3);
        table[position][TOKEN_FORMATS[format].prefix.as_bytes()[position] as usize] |= 1 << format;
        index += 1;
    }
    table
};

#[inline]
fn candidates(text: &[u8]) -> u128 {
    let [first, second, third, ..] = *text else { return 0 };
    BY_BYTE[0][usize::from(first)]
        & BY_BYTE[1][usize::from(second)]
        & BY_BYTE[2][usize::from(third)]
}

impl TokenFormat {
    fn length_at(&self, text: &[u8]) -> Option<usize> {
        let rest = text.strip_prefix(self.prefix.as_bytes())?;
        let fits =
            |byte: &&u8| byte.is_ascii_alphanumeric() || self.punctuation.as_bytes().contains(byte);
        let sample = &rest[..rest.iter().take(SAMPLE).take_while(fits).count()];
        if sample.len() < self.shortest || !self.looks_issued(sample) {
            return None;
        }
        let run = &rest[..rest.iter().take_while(fits).count()];
        let full_stops = run.iter().rev().take_while(|byte| **byte == b'.').count();
        Some(self.prefix.len() + run.len() - full_stops)
    }

    /// Tells a token from an identifier that starts alike, and from a placeholder such as `xxxx`.
    fn looks_issued(&self, run: &[u8]) -> bool {
        let parts = || run.split(|byte| !byte.is_ascii_alphanumeric());
        let count = |part: &[u8], class: fn(&u8) -> bool| part.iter().filter(|b| class(b)).count();
        if self.kind == "aws-key-id" {
            return run.len() == self.shortest && count(run, u8::is_ascii_lowercase) == 0;
        }
        let is_distinctive = self.prefix.len() > 4 || self.kind == "github-token";
        parts().any(|part| {
            let digits = count(part, u8::is_ascii_digit);
            let capitals = count(part, u8::is_ascii_uppercase);
            let is_mixed = capitals * 4 >= part.len() && capitals < part.len();
            let is_varied = part.iter().any(|byte| !byte.eq_ignore_ascii_case(&b'x'));
            (part.len() >= 10 && (digits >= 2 || is_mixed))
                || (part.len() >= 24 && is_distinctive && is_varied)
        })
    }
}

const fn format(
    kind: &'static str,
    prefix: &'static str,
    punctuation: &'static str,
    shortest: usize,
) -> TokenFormat {
    TokenFormat { kind, prefix, punctuation, shortest }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_format_is_found_as_itself_and_ends_where_it_ends() {
        for format in TOKEN_FORMATS {
            let run: String = "Q7W2E9R4T".chars().cycle().take(format.shortest).collect();
            let text = format!("{}{run}. And", format.prefix);
            assert_eq!(token_at(text.as_bytes()), Some((format, text.len() - 5)), "{text}");
        }
    }

    #[test]
    fn identifiers_and_placeholders_are_not_tokens() {
        let placeholder = format!("ghp_{}", "x".repeat(36));
        for text in [
            "npm_config_registry_with_a_long_name_after_it",
            "sk-learn-is-a-library-for-machine-learning",
            "hf_hub_download_with_retries_and_a_backoff",
            "ASIAN_MARKETS_OPENING_HOURS",
            "sk-ant-your-api-key-goes-here-please",
            &placeholder,
        ] {
            assert_eq!(token_at(text.as_bytes()), None, "{text}");
        }
    }
}
