//! Stand-ins, scrubbed configuration and decoys.

use std::collections::HashSet;

use belljar_catalog::credentials::DECOYS;
use belljar_secrets::{
    Redactor, decoy_file, loopback_ports, scrub_config, stand_in_file, stand_in_value,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const SEED: [u8; 32] = [3; 32];
const RANDOM: &str = "q7Wm2Er9Ty4Ui1Op8As3Df6Gh5Jk0LzXcVbN";

/// Exactly the parts in «» are replaced, however the file is saved.
fn assert_masks(path: &str, marked: &str) {
    let marked = marked.replace('§', RANDOM);
    for marked in [marked.clone(), marked.replace('\n', "\r\n"), format!("\u{feff}{marked}")] {
        let parts = || marked.split(['«', '»']).enumerate();
        let original: String = parts().map(|(_, part)| part).collect();
        let expected: String = parts()
            .map(
                |(index, part)| {
                    if index % 2 == 1 { stand_in_value(part, &SEED) } else { part.into() }
                },
            )
            .collect();
        let stand_in = stand_in_file(path, original.as_bytes(), &SEED).expect(path);
        assert_eq!(String::from_utf8_lossy(&stand_in.content), expected);
    }
}

/// Exactly the parts in «» are taken out.
fn assert_scrubs(path: &str, marked: &str) {
    let marked = marked.replace('§', RANDOM);
    for marked in [marked.clone(), marked.replace('\n', "\r\n")] {
        let expected: String = marked.split(['«', '»']).step_by(2).collect();
        assert_eq!(scrub_config(path, &marked.replace(['«', '»'], "")).content, expected);
    }
}

#[test]
fn a_dotenv_file_keeps_its_settings_and_local_services() {
    assert_masks(
        "api/.env.local",
        r#"API_KEY=«abc123»
# Get your token: from the dashboard
# OLD_API_KEY=«retired-key»
PORT=3000
export DB_PASSWORD = '«it is #1»' # rotate monthly
SESSION_SECRET="«two
lines»"
UNNAMED=«§»
DATABASE_URL=postgres://app:local-only@localhost:5432/app
PROD_URL=postgres://app:«s3cr@t»@db.example/app
RPC=https://rpc.example/v3/«§»
DERIVED_TOKEN=${API_KEY}
SMTP_PASSWORD=${MAIL_PASSWORD:-«hunter2hunter»}
WORKERS=${CPUS:-4}
EMPTY_TOKEN=
MODEL=gpt-4o-2024-08-06
NEXT_PUBLIC_ANALYTICS=§
DB_HOST=ep-a1b2c3d4e5f6g7.db.example
BROKEN_TOKEN=«"unclosed»
GREETING="hello world"
"#,
    );
}

#[test]
fn structured_files_keep_their_structure() {
    assert_masks(
        "credentials.json",
        r#"{"type":"service_account","port":5432,"nested":{"password":"«a\"b\u00e9c»","keys":["«§»"]},"on":true}"#,
    );
    assert_masks(
        "secrets.yml",
        "db:\n  host: db.example\n  password: «sesame» # old\n  other: «hunter22»\napi_key: |\n  «first\n  second»\nlast: plain\n",
    );
    assert_masks(
        "secrets.toml",
        "[db]\nuser = \"app\"\npassword = '''«sesame»'''\nx = { token = \"«abc»\", n = 1 }\n",
    );
    assert_masks(
        "prod.tfvars",
        "region = \"eu-west-1\"\ndb_password = <<EOT\n«sesame»\nEOT\nsize = 2\n",
    );
    assert_masks(".aws/credentials", "[default]\naws_secret_access_key = «§»\n");
    assert_masks("config/master.key", "«3f786850e387550fdab836ed7e6dc881»\n");
    assert_masks("secret.txt", "«§Qw==»\n");
    assert_masks(".pgpass", "«db.example:5432:app:me:sesame»\n");
}

#[test]
fn only_the_private_half_of_a_pem_file_is_replaced() {
    let block = |label, body| format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----\n");
    let certificate = block("CERTIFICATE", "§\n§");
    assert_masks("site.pem", &(certificate.clone() + &block("PRIVATE KEY", "«§\n§\nAb==»")));
    assert_masks(".env", &format!("SIGNING_KEY=\"{}\"\nA=b\n", block("PRIVATE KEY", "«§\n§»")));
    assert_eq!(stand_in_file("site.pem", certificate.replace('§', RANDOM).as_bytes(), &SEED), None);
}

#[test]
fn a_bundle_of_certificates_is_public_whatever_describes_them() {
    let entry = format!(
        "# Issuer: CN=Root2048\n# Serial: 14367148294922964480859022125800977897474\n\
         # SHA1 Fingerprint: b1:bc:96:8b:d4:f4:9d:62:2a:a8:9a:81:f2:15:01:52:a4:1d:82:9c\n\
         Root G2\n=======\n-----BEGIN CERTIFICATE-----\n{RANDOM}\n-----END CERTIFICATE-----\n"
    );
    for path in ["certifi/cacert.pem", "server.pem"] {
        assert_eq!(stand_in_file(path, entry.repeat(3).as_bytes(), &SEED), None);
    }
}

#[test]
fn a_file_without_secrets_needs_no_stand_in() {
    for (path, text) in [
        (".env", ""),
        (".env", "# settings\nDEBUG=true\nDB_PASSWORD=postgres\nAPI_KEY=<your key>\n"),
        (".npmrc", "save-exact=true\n//registry.example/:_authToken=${NPM_TOKEN}\n"),
        (".envrc", "use flake\nsource_up\n"),
    ] {
        assert_eq!(stand_in_file(path, text.as_bytes(), &SEED), None, "{text}");
    }
}

#[test]
fn other_encodings_give_nothing_away() {
    let latin1 = stand_in_file(".env", b"# caf\xe9\nPASSWORD=s\xe9same\n", &SEED).unwrap();
    assert!(
        latin1.content.starts_with(b"# caf\xe9\nPASSWORD=") && !latin1.content.ends_with(b"same\n")
    );
    assert!(stand_in_file(".env", b"# old\rPASSWORD=sesame\r", &SEED).is_some());
    let binary = b"\x30\x82\x00\x01 key material";
    let content = stand_in_file("app.p12", binary, &SEED).unwrap().content;
    assert!(content.len() == binary.len() && !content.ends_with(b"material"));
}

#[test]
fn a_stand_in_has_its_secret_s_name_and_shape() {
    let real = format!("sk_live_{RANDOM}");
    let file = stand_in_file(".env", format!("STRIPE={real}").as_bytes(), &SEED).unwrap();
    let [secret] = &file.secrets[..] else { panic!("{file:?}") };
    assert_eq!((&*secret.name, &secret.real), ("STRIPE", &real));
    assert!(secret.stand_in.starts_with("sk_live_") && secret.stand_in.len() == real.len());
    assert!(secret.stand_in != real && secret.stand_in != stand_in_value(&real, &[4; 32]));
}

#[test]
fn loopback_ports_come_from_urls_and_from_pairs() {
    let ports = loopback_ports(
        "A=postgresql+asyncpg://u:p@localhost/db\nB=\"http://[::1]:9200/\"\nC=127.0.0.1:9092\n\
         SMTP_HOST=localhost\nSMTP_PORT=1025\nHOST=0.0.0.0\nPORT=3000\nD=redis://cache.example\n\
         # E=redis://localhost\n",
    );
    assert_eq!(ports.into_keys().collect::<Vec<_>>(), [1025, 5432, 9092, 9200]);
}

#[test]
fn git_keeps_everything_but_credentials() {
    assert_scrubs(
        ".gitconfig",
        r#"[user]
	name = Test
	signingKey = 0123456789ABCDEF
[url "https://«oauth2:§@»git.example/"]
	insteadOf = ssh://git@git.example/
[remote "origin"]
	url = https://«§@»git.example/a.git
[http "https://git.example/"]
«	extraHeader = AUTHORIZATION: basic §
»[credential "https://git.example"]
«	helper = "!f() { echo password=sesame; \
	}; f"
»[github]« token = sesame»
[alias]
	token = !echo hello
"#,
    );
}

#[test]
fn package_managers_keep_their_registries() {
    assert_scrubs(
        ".npmrc",
        "registry=https://registry.example/\n«//registry.example/:_authToken=§\n_auth = \"§\"\n//b.example/:_authToken=${T}\n»always-auth=true\n",
    );
    assert_scrubs(
        ".yarnrc",
        "registry \"https://registry.example\"\n«\"//registry.example/:_authToken\" \"abc\"\n»",
    );
    assert_scrubs(".yarnrc.yml", "npmScopes:\n  a:\n    npmAuthIdent: \"«me:sesame»\"\n");
    assert_scrubs(
        "pip.conf",
        "[global]\nindex-url = https://«me:sesame@»registry.example/simple\n",
    );
    assert_scrubs(
        ".bunfig.toml",
        "[install]\nregistry = { url = \"https://registry.example\", token = \"«abc»\" }\n",
    );
    assert_scrubs(
        ".bundle/config",
        "---\nBUNDLE_JOBS: \"4\"\n«BUNDLE_GEMS__EXAMPLE: \"me:sesame\"\n»",
    );
    assert_scrubs(
        ".m2/settings.xml",
        "<server>\n<username>me</username>\n<password>«{a1b2=}»</password>\n</server>",
    );
    assert_scrubs(
        "NuGet.Config",
        "<a><add key=\"ClearTextPassword\" value=\"«sesame»\" /><add key=\"Username\" value=\"me\" /></a>",
    );
    let removed = scrub_config(".npmrc", "_authToken=sesame\n_auth=${A}\n").removed;
    assert_eq!(removed.iter().map(|secret| &*secret.value).collect::<Vec<_>>(), ["sesame"]);
}

#[test]
fn decoys_are_unique_to_a_session_and_look_like_secrets() {
    let mut seen = HashSet::new();
    for (decoy, seed) in DECOYS.iter().flat_map(|decoy| [(decoy, [1; 32]), (decoy, [2; 32])]) {
        let file = decoy_file(decoy, &seed);
        assert!(file.secrets.iter().any(|secret| file.content.contains(&secret.value)));
        let redacted = Redactor::new(seed).redact(&file.content).into_owned();
        for secret in file.secrets {
            assert!(!redacted.contains(&secret.value), "{redacted}");
            assert!(secret.value.len() >= 20 && seen.insert(secret.value));
        }
        if decoy.credential.path.ends_with(".json") {
            serde_json::from_str::<serde_json::Value>(&file.content).unwrap();
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

    #[test]
    fn no_file_is_too_odd(
        text in r#"(password|://|<<|-----BEGIN |-----END |key=|value=|<!\[CDATA\[|[-=:@"'\\ \n\r#|<>{}\[\],éa1]){0,24}"#,
    ) {
        let text = format!("{text} ghp_{RANDOM} {text}");
        for path in [".env", "secrets.yml", ".gitconfig", "settings.xml"] {
            let stand_in = stand_in_file(path, text.as_bytes(), &SEED).unwrap();
            prop_assert!(!String::from_utf8_lossy(&stand_in.content).contains(RANDOM));
            prop_assert!(!scrub_config(path, &text).content.contains(RANDOM));
        }
    }
}
