//! The search for made-up values, the replacement of echoed real ones, and registries' logins.

use std::io::Write;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use belljar_secrets::{
    EchoFilter, Echoes, Lender, Search, lend_config, netrc_machines, stand_in_token, stand_in_value,
};
use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const REAL: &str = "tq4Zr8/Wn2+Lk7Xc9Vb3Hm6Jd5Fs1Gp0Ya8Ue2Ti";

fn stand_in(real: &str) -> String {
    stand_in_value(real, &[7; 32])
}

fn encode(layer: usize, bytes: &[u8]) -> Vec<u8> {
    let each = |form: fn(&u8) -> String| bytes.iter().map(form).collect::<String>().into_bytes();
    match layer {
        0 => STANDARD.encode(bytes).into(),
        1 => URL_SAFE_NO_PAD.encode(bytes).into(),
        2 => STANDARD.encode(bytes).as_bytes().chunks(76).collect::<Vec<_>>().join(&b"\r\n"[..]),
        3 => each(|byte| format!("{byte:02x}")),
        4 => each(|byte| format!(" {byte:02X}")),
        5 => each(|byte| match byte {
            b' ' => "+".into(),
            _ if byte.is_ascii_alphanumeric() => char::from(*byte).into(),
            _ => format!("%{byte:02X}"),
        }),
        6 => each(|byte| format!("\\u{byte:04x}")),
        7 => {
            let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
            encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("in memory")
        }
        _ => {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("in memory")
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 200, ..Default::default() })]

    #[test]
    fn a_value_is_found_under_any_layers_and_no_other_is(
        layers in prop::collection::vec((0..9usize, "[ -~]{0,9}", "[ -~]{0,9}"), 0..=5),
    ) {
        let [sent, other] = [REAL, "Kd83jfPq0Lz7Xv52Nb6Mw19R"].map(stand_in);
        let mut bytes = sent.clone().into_bytes();
        for (layer, before, after) in &layers {
            bytes = [before.as_bytes(), &encode(*layer, &bytes), after.as_bytes()].concat();
        }
        let findings = Search::new([other.as_str(), &sent]).in_bytes(&bytes);
        prop_assert_eq!(findings.found.keys().collect::<Vec<_>>(), [&1]);
        prop_assert!(findings.found[&1].len() <= layers.len() && !findings.is_partial);
    }

    #[test]
    fn an_echo_is_replaced_wherever_the_stream_is_cut(cuts in prop::collection::vec(1..30usize, 1..9)) {
        let text = |value: &str| {
            let (base64, slashed) = (STANDARD.encode(value), value.replace('/', "\\/"));
            format!("{}{value}{value} {base64} \"{slashed}\" {}", &REAL[..9], &REAL[..5])
        };
        let mut filter = EchoFilter::new(Arc::new(Echoes::new([(REAL, &*stand_in(REAL))])));
        let (input, mut output) = (text(REAL), Vec::new());
        let mut rest = input.as_bytes();
        for cut in cuts.iter().cycle() {
            let (chunk, after) = rest.split_at(rest.len().min(*cut));
            output.extend(&*filter.push(chunk));
            rest = after;
            if rest.is_empty() {
                break;
            }
        }
        output.extend(filter.release());
        prop_assert_eq!(String::from_utf8_lossy(&output), text(&stand_in(REAL)));
    }
}

#[test]
fn the_layers_are_named_from_the_outside() {
    let value = stand_in(REAL);
    let bytes = encode(3, &encode(0, &encode(8, value.repeat(3).as_bytes())));
    let found = Search::new([value.as_str()]).in_bytes(&bytes).found;
    assert_eq!(found[&0][..2], ["hex", "base64"]);
}

#[test]
fn a_name_may_split_a_value_and_lose_its_case() {
    let value = stand_in(REAL);
    let search = Search::new([value.as_str()]);
    for before in ["", "a", "ab"] {
        for layer in [0, 1, 3] {
            let encoded = encode(layer, format!("{before}{value}").as_bytes());
            let labels = encoded.chunks(11).collect::<Vec<_>>().join(&b'.');
            let name = String::from_utf8_lossy(&labels).replace(['/', '+', '='], "") + ".a.test";
            assert!(search.in_name(&name.to_lowercase()).found.contains_key(&0), "{name}");
        }
    }
    assert!(search.in_name("static.assets.a.test").found.is_empty());
}

#[test]
fn what_values_of_a_kind_share_proves_nothing() {
    let key =
        |body: &str| format!("-----BEGIN PRIVATE KEY-----\n{body}\n-----END PRIVATE KEY-----");
    let kinds =
        [key(REAL), format!("sk-ant-api03-{}", REAL.replace(['/', '+'], "")), "12345678".into()];
    let values = kinds.each_ref().map(|real| stand_in(real));
    assert!(values[1].starts_with("sk-ant-api03-"));
    let honest = kinds.join(" ") + &values[2];
    assert!(
        Search::new(values.iter().map(String::as_str)).in_bytes(honest.as_bytes()).found.is_empty()
    );
}

#[test]
fn a_flood_of_headers_is_given_up_on_and_said_to_be() {
    let value = stand_in(REAL);
    let bytes = [&b"\x1f\x8b\x08\xff".repeat(140_000), value.as_bytes()].concat();
    let findings = Search::new([value.as_str()]).in_bytes(&bytes);
    assert!(findings.is_partial && findings.found.contains_key(&0));
}

#[test]
fn a_streamed_event_is_not_held_and_a_released_start_still_loses_its_rest() {
    let mut filter = EchoFilter::new(Arc::new(Echoes::new([(REAL, &*stand_in(REAL))])));
    assert_eq!(&*filter.push(b"data: t\n\n"), b"data: t\n\n");
    assert_eq!(&*filter.push(b"a tq"), b"a ");
    assert!(filter.holds_little());
    assert_eq!(filter.release(), b"tq");
    assert!(filter.push(&REAL.as_bytes()[2..9]).is_empty() && !filter.holds_little());
    let rest = [filter.push(&REAL.as_bytes()[9..]).to_vec(), filter.release()].concat();
    assert_eq!(rest, stand_in(REAL).as_bytes()[2..]);
}

#[test]
fn a_word_is_not_replaced() {
    assert_eq!(&*Echoes::new([("ollama", "qhzkwe")]).replace(b"run ollama"), b"run ollama");
}

#[test]
fn a_signed_token_keeps_its_claims() {
    let token = stand_in_token(&format!("eyJhbGci.eyJzdWIi.{REAL}"), &[7; 32]);
    assert_eq!(token, format!("eyJhbGci.eyJzdWIi.{}", stand_in(REAL)));
}

/// Lends `LENT` for anything but plain HTTP, and notes what it was asked.
#[derive(Default)]
struct Notes(Vec<String>);

impl Lender for Notes {
    fn variable(&self, name: &str) -> Option<String> {
        (name == "TOKEN").then(|| "fromEnv1".into())
    }

    fn lend(&mut self, address: &str, secret: &str) -> Option<String> {
        (!address.starts_with("http:")).then(|| {
            self.0.push(format!("{address} {secret}"));
            "LENT".into()
        })
    }
}

#[test]
fn a_registrys_login_stays_with_a_stand_in_and_any_other_goes() {
    for (path, text, copy, lent) in [
        (
            ".npmrc",
            "\u{feff}//a.test/x/:_authToken=real1\r\nkeyPassword=real2\r\n//b.test/:_authToken=${TOKEN}\r\n\
             //c.test/:_authToken=${UNSET}\r\n; //d.test/:_authToken=real3\r\n",
            "\u{feff}//a.test/x/:_authToken=LENT\r\n//b.test/:_authToken=LENT\r\n",
            &["//a.test/x/ real1", "//b.test/ fromEnv1"][..],
        ),
        (
            ".npmrc",
            "registry=https://a.test/\n_auth=\"bWU6cmVhbDE=\"\n//b.test/:_password=cmVhbDI=\n\
             proxy=https://me:real3@p.test\n",
            "registry=https://a.test/\n_auth=\"bWU6TEVOVA==\"\n//b.test/:_password=TEVOVA==\n\
             proxy=https://p.test\n",
            &["https://a.test/ real1", "//b.test/ real2"],
        ),
        (
            "pip.conf",
            "[global]\nextra-index-url =\n  https://me:re%40l1@a.test/simple\n  http://me:real2@b.test\n",
            "[global]\nextra-index-url =\n  https://me:LENT@a.test/simple\n  http://b.test\n",
            &["https://a.test/simple re@l1"],
        ),
        (
            ".yarnrc.yml",
            "npmScopes:\n  s:\n    npmAuthToken: real1\n    npmRegistryServer: \"https://a.test\"\n\
             npmRegistries:\n  //b.test:\n    npmAuthIdent: \"me:real2\"\nnpmAuthToken: \"real3\"\n",
            "npmScopes:\n  s:\n    npmAuthToken: LENT\n    npmRegistryServer: \"https://a.test\"\n\
             npmRegistries:\n  //b.test:\n    npmAuthIdent: \"me:LENT\"\nnpmAuthToken: \"\"\n",
            &["https://a.test real1", "//b.test real2"],
        ),
        (
            ".bunfig.toml",
            "[install.scopes]\ns = { token = \"$TOKEN\", url = \"https://a.test\" }\nt = { token = \"real1\" }\n",
            "[install.scopes]\ns = { token = \"LENT\", url = \"https://a.test\" }\nt = { token = \"\" }\n",
            &["https://a.test fromEnv1"],
        ),
        (
            ".bundle/config",
            "BUNDLE_GEMS__A___B__TEST: \"me:real1\"\n",
            "BUNDLE_GEMS__A___B__TEST: \"me:LENT\"\n",
            &["https://GEMS.A-B.TEST real1"],
        ),
        (
            ".m2/settings.xml",
            "<server><id>a</id><password>real1</password></server><server><id>b</id><password>real2\
             </password></server><mirror><id>a</id><url>https://a.test/m</url></mirror>",
            "<server><id>a</id><password>LENT</password></server><server><id>b</id><password>\
             </password></server><mirror><id>a</id><url>https://a.test/m</url></mirror>",
            &["https://a.test/m real1"],
        ),
    ] {
        let mut notes = Notes::default();
        assert_eq!(lend_config(path, text, &mut notes).content, copy);
        assert_eq!(notes.0, lent);
    }
}

#[test]
fn a_netrc_gives_each_machine_its_own_password() {
    let text = "# machine no.test\r\nmachine a.test\r\n login me password \"one\"\r\n\
                machine b.test login you\r\ndefault login any password two\r\n";
    let found = netrc_machines(text);
    let found: Vec<_> = found.iter().map(|it| [&*it.host, &it.login, &it.password]).collect();
    assert_eq!(found, [["a.test", "me", "one"]]);
}
