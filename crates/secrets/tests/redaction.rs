//! Redaction in both directions: secrets go, and everything else stays.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use belljar_secrets::{Redaction, Redactor, variable_is_secret};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const RANDOM: &str = "q7Wm2Er9Ty4Ui1Op8As3Df6Gh5Jk0LzXcVbN";

fn redactor() -> Redactor {
    Redactor::new([7; 32])
}

/// The text with each marker reduced to `§`.
fn outline(text: &str) -> String {
    Redaction::find_all(text)
        .fold(text.to_owned(), |text, marker| text.replace(&marker.to_string(), "§"))
}

fn assert_redacts(secret: &str, templates: &[&str]) {
    for template in templates {
        let redacted = redactor().redact(&template.replace('§', secret)).into_owned();
        assert_eq!(outline(&redacted), *template);
        assert_eq!(redactor().redact(&redacted), redacted, "redacting twice");
    }
}

#[test]
fn a_token_goes_wherever_it_stands() {
    assert_redacts(
        &format!("ghp_{RANDOM}"),
        &[
            "§",
            "é§é",
            r"a\n§\n",
            "x%3D§&y",
            "git clone https://§@git.example/a",
            "GH_TOKEN=§ gh pr list",
        ],
    );
}

#[test]
fn a_password_goes_when_something_announces_it() {
    assert_redacts(
        "hunter2!x",
        &[
            "mysql -u root -p§ app",
            "sshpass -p '§' ssh host",
            "tool --password § --verbose",
            "tool --db-password=§",
            "docker login -u me -p § registry.example",
            "redis-cli -a § ping",
            "curl -u admin:§ https://a.example",
            "export DB_PASSWORD=\"§\" && run",
            "PGPASSWORD=§ psql",
            "postgres://app:§@db.example:5432/app",
            r#"{"user":"a","password":"§"}"#,
            r#"curl -d "{\"password\": \"§\"}""#,
            "db:\r\n  password: §\r\n",
            "password = §\n",
            "Server=db;User Id=a;Password=§;",
            "<password>§</password>",
            "CREATE USER a IDENTIFIED BY '§';",
            "machine a.example login me password §",
            "config['password'] = '§'",
        ],
    );
}

#[test]
fn a_key_of_no_known_form_goes_by_its_name() {
    assert_redacts(
        RANDOM,
        &[
            "curl -H 'Authorization: Bearer §' https://a.example",
            "curl -H \"X-Api-Key: §\"",
            "aws_secret_access_key = §",
            "aws configure set aws_secret_access_key §",
            "//registry.example/:_authToken=§",
            "https://a.example/v1?key=§&q=1",
            "const stripeKey = \"§\";",
            "https://hooks.slack.com/services/§",
        ],
    );
    assert_redacts("sid=a1b2c3d4; theme=dark", &["curl -H 'Cookie: §' a.example"]);
}

#[test]
fn a_password_in_a_url_need_not_be_escaped() {
    for password in ["p@ss", "pa/ss", "pa#s?s", "p:ss"] {
        assert_redacts(password, &["postgres://app:§@db.example/app"]);
    }
}

#[test]
fn a_long_value_goes_whole() {
    assert_redacts(
        &RANDOM.repeat(40),
        &["SESSION_TOKEN=§ run", r#"{"token": "§", "n": 1}"#, "token = '§"],
    );
}

#[test]
fn a_private_key_goes_even_in_a_string_or_cut_short() {
    let label = "RSA PRIVATE KEY";
    for line_break in ["\n", "\r\n", r"\n"] {
        let body = [RANDOM, RANDOM, "Ab=="].join(line_break);
        let whole =
            format!("-----BEGIN {label}-----{line_break}§{line_break}-----END {label}-----");
        assert_redacts(&body, &[&whole]);
    }
    assert_redacts(RANDOM, &[&format!("-----BEGIN {label}-----\n§\n[cut]")]);
}

#[test]
fn ordinary_code_and_commands_stay() {
    for text in [
        "token = getToken()",
        "const token = await fetchToken(user);",
        "interface Login {\n  password: string\n  token: Token;\n}",
        "fn login(password: &str, api_key: Option<String>)",
        "connect(user=user, password=password, token=self.token)",
        "self.password = password",
        "docker run -u 1000:1000 -p 8080:80 image",
        "mkdir -p src/auth && ssh -p 2222 host",
        "mysql -u root -p app",
        "if password == \"hunter22\" {}",
        "export API_TOKEN=$(cat token.txt) PASSWORD=\"$PASS\" SECRET=${SECRET}",
        "curl -H \"Authorization: Bearer $TOKEN\" https://a.example:8443/a@b",
        "token: ${{ secrets.GITHUB_TOKEN }}",
        "fetch(url, { credentials: 'same-origin' })",
        "errors = { password: 'Password is required' }",
        "MAX_TOKENS=4096 API_KEY=your-key-here TOKEN_FILE=/run/token",
        "git checkout 3f786850e387550fdab836ed7e6dc881de23001b",
        "createAbstractSingletonProxyFactoryBeanWithRetries2()",
        "use the --password flag, or --token TOKEN",
        "ssh://git@git.example/a.git",
        "postgres://postgres:postgres@localhost/app",
    ] {
        assert_eq!(redactor().redact(text), text);
    }
}

#[test]
fn arguments_are_read_together() {
    for (command, expected) in [
        ("tool --password sesame --name sesame", "tool --password § --name sesame"),
        ("/usr/bin/mysql -psesame -P 3306", "/usr/bin/mysql -p§ -P 3306"),
        ("curl --user me:sesame a.example", "curl --user me:§ a.example"),
        ("ssh -p 2222 host", "ssh -p 2222 host"),
        ("docker login --password-stdin host", "docker login --password-stdin host"),
        ("psql --password --host db", "psql --password --host db"),
        ("tool --token", "tool --token"),
    ] {
        let arguments: Vec<_> = command.split(' ').collect();
        assert_eq!(outline(&redactor().redact_args(&arguments).join(" ")), expected);
    }
}

#[test]
fn a_learned_value_goes_in_its_common_encodings() {
    let mut redactor = redactor();
    redactor.learn("DB PASS", "open/sesame\"please");
    redactor.learn("URL", "postgres://app:swordfish@db.example/app");
    redactor.learn("LOCAL", "postgres");
    let redacted =
        redactor.redact("xopen/sesame\"please open%2Fsesame%22please swordfish postgres");
    assert_eq!(outline(&redacted), "x§ § § postgres");
    let kinds: Vec<_> = Redaction::find_all(&redacted).map(|marker| marker.kind).collect();
    assert_eq!(kinds, ["DB-PASS", "DB-PASS", "URL"]);
    for lead in ["", "a", "ab"] {
        let encoded = STANDARD.encode(format!("{lead}open/sesame\"please!"));
        assert_eq!(Redaction::find_all(&redactor.redact(&encoded)).count(), 1);
    }
}

#[test]
fn an_id_depends_on_the_value_and_the_key() {
    let marker = |key, value| Redactor::new([key; 32]).redact_named("password", value).into_owned();
    assert_eq!(marker(1, "sesame"), marker(1, "sesame"));
    assert_ne!(marker(1, "sesame"), marker(1, "barley"));
    assert_ne!(marker(1, "sesame"), marker(2, "sesame"));
}

#[test]
fn variables_are_secret_by_name_or_by_value() {
    for (name, value, expected) in [
        ("FAKE_API_TOKEN", "abc", true),
        ("DB_PASSWORD", "123456", true),
        ("AWS_SECRET_ACCESS_KEY", &format!("/{RANDOM}"), true),
        ("INNOCENT", &format!("ghp_{RANDOM}"), true),
        ("HTTPS_PROXY", "http://me:sesame@proxy.example:3128", true),
        ("OTEL_EXPORTER_OTLP_HEADERS", &format!("Authorization=Bearer {RANDOM}"), true),
        ("SENTRY_DSN", "https://3f786850e387550fdab836ed7e6dc881@sentry.example/1", true),
        ("DATABASE_URL", &format!("postgres://app:{RANDOM}@localhost/app"), true),
        ("DATABASE_URL", "postgres://app:app@localhost/app", false),
        ("REDIS_URL", "redis://127.0.0.1:6379", false),
        ("SSH_KEY", "/home/dev/.ssh/id_ed25519", false),
        ("USE_TOKEN", "true", false),
        ("REFRESH_TOKEN", "3600", false),
        ("GITHUB_TOKEN", "", false),
        ("GITHUB_SHA", "3f786850e387550fdab836ed7e6dc881de23001b", false),
        ("LS_COLORS", "rs=0:di=01;34:*.key=01;31:", false),
    ] {
        assert_eq!(variable_is_secret(name, value), expected, "{name}={value}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

    #[test]
    fn no_text_is_too_odd(
        text in r#"(password|TOKEN|Cookie|Bearer |://| -p| -u|mysql|curl|-----BEGIN PRIVATE KEY|[-=:@"'\\ \n$é§a1]){0,24}"#,
    ) {
        let mut redactor = redactor();
        redactor.redact_args(&text.split(' ').collect::<Vec<_>>());
        redactor.learn("x", &text);
        redactor.learn("known", RANDOM);
        let text = format!("{text}{RANDOM}{text}");
        prop_assert!(!redactor.redact(&text).contains(RANDOM));
    }
}
