//! Reads the credentials that a request carries.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT as BASE64;
use belljar_catalog::authentication::{is_login_cookie, may_name_the_caller, names_the_caller};
use belljar_secrets::looks_issued;
use http::HeaderMap;
use http::header::{COOKIE, SEC_WEBSOCKET_PROTOCOL};
use percent_encoding::percent_decode_str;

/// The value of an authentication header.
pub struct Presented<'h> {
    /// With the space after it, if there is one.
    scheme: &'h str,
    pub token: &'h str,
    /// The user and the password, if the scheme is `Basic`.
    login: Option<[String; 2]>,
}

impl<'h> Presented<'h> {
    pub fn parse(value: &'h str) -> Self {
        let is_scheme = |word: &str| word.bytes().all(|it| it.is_ascii_alphabetic() || it == b'-');
        let rest = value.split_once(' ').filter(|(word, _)| is_scheme(word));
        let token = rest.map_or(value, |(_, rest)| rest.trim_start());
        let scheme = &value[..value.len() - token.len()];
        let login = || {
            let pair = String::from_utf8(BASE64.decode(token).ok()?).ok()?;
            pair.split_once(':').map(|(user, password)| [user, password].map(String::from))
        };
        let is_basic = scheme.trim().eq_ignore_ascii_case("basic");
        Self { scheme, token, login: is_basic.then(login).flatten() }
    }

    /// The whole token, and then each half of a login.
    pub fn parts(&self) -> impl Iterator<Item = &str> {
        [self.token].into_iter().chain(self.login.iter().flatten().map(String::as_str))
    }

    pub fn is_login(&self) -> bool {
        self.login.is_some()
    }

    /// The header's value with the real value of each of its [`Self::parts`] that has one.
    pub fn swapped(&self, real: impl Fn(&str) -> Option<String>) -> Option<String> {
        let token = real(self.token).or_else(|| {
            let [user, password] = self.login.clone()?;
            let pair = match (real(&user), real(&password)) {
                (None, None) => return None,
                (one, other) => [one.unwrap_or(user), other.unwrap_or(password)],
            };
            Some(BASE64.encode(pair.join(":")))
        })?;
        Some(format!("{}{token}", self.scheme))
    }

    /// Whether it signs in nobody but those for whom `is_own` answers. Some hosts take a token in
    /// either half of a login, and ignore the other.
    pub fn is_only(&self, is_own: impl Fn(&str) -> bool) -> bool {
        let is_blank =
            |part: &str| ["", "bearer", "undefined", "null"].contains(&&*part.to_lowercase());
        match &self.login {
            _ if is_blank(self.token) || is_own(self.token) => true,
            Some([user, password]) if is_own(password) => !looks_issued(user) || is_own(user),
            Some([user, password]) if is_own(user) => {
                ["", "x", "x-oauth-basic", "api_token"].contains(&&*password.to_lowercase())
            }
            Some([user, password]) => user.is_empty() && password.is_empty(),
            None => false,
        }
    }
}

/// The query's parameters that hold a credential. `is_alike` says whether a value could be one.
pub fn in_query(query: &str, is_alike: impl Fn(&str) -> bool) -> Vec<(String, String)> {
    let holds_one = |(name, value): &(String, String)| {
        !value.is_empty()
            && (names_the_caller(name)
                || may_name_the_caller(name) && (looks_issued(value) || is_alike(value)))
    };
    parameters(query).filter(holds_one).collect()
}

/// A query's or a form's names, in lower case, and values.
pub fn parameters(text: &str) -> impl Iterator<Item = (String, String)> {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let pairs = text.split(['&', ';']).filter_map(|pair| pair.split_once('='));
    pairs.map(move |(name, value)| (decoded(name).to_lowercase(), decoded(value)))
}

/// The cookies whose names say that they sign someone in.
pub fn in_cookies(headers: &HeaderMap) -> Vec<(String, String)> {
    let lines =
        headers.get_all(COOKIE).into_iter().map(|it| String::from_utf8_lossy(it.as_bytes()));
    lines.flat_map(|line| line.split(';').filter_map(login_cookie).collect::<Vec<_>>()).collect()
}

pub fn login_cookie(pair: &str) -> Option<(String, String)> {
    let (name, value) = pair.split_once('=')?;
    let (name, value) = (name.trim().to_lowercase(), value.trim().trim_matches('"'));
    (is_login_cookie(&name) && !value.is_empty()).then(|| (name, value.to_owned()))
}

/// A browser cannot give a WebSocket headers, so some APIs take their key as a subprotocol.
pub fn in_subprotocols(headers: &HeaderMap) -> Vec<(String, String)> {
    let lines =
        headers.get_all(SEC_WEBSOCKET_PROTOCOL).into_iter().filter_map(|it| it.to_str().ok());
    let offered = lines.flat_map(|line| line.split(',')).filter_map(|it| it.trim().split_once('.'));
    let keys = offered.filter(|(name, _)| names_the_caller(name));
    keys.map(|(name, key)| (name.to_owned(), key.to_owned())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn basic(pair: &str) -> String {
        format!("basic {}", BASE64.encode(pair))
    }

    #[test]
    fn a_stand_in_vouches_for_nothing_beside_it() {
        let issued = format!("ghp_{}", "a1B2".repeat(9));
        for (value, is_own) in [
            ("own".to_owned(), true),
            ("Bearer   own".into(), true),
            ("Bearer".into(), true),
            (basic("me:own"), true),
            (basic("own:x-oauth-basic"), true),
            ("Bearer other".into(), false),
            ("Bearer other own".into(), false),
            ("Bearer own,other".into(), false),
            (basic("me:other"), false),
            (basic("other:"), false),
            (basic("own:other"), false),
            (basic(&format!("{issued}:own")), false),
        ] {
            assert_eq!(Presented::parse(&value).is_only(|part| part == "own"), is_own, "{value}");
        }
    }

    #[test]
    fn only_whole_stand_ins_are_swapped() {
        for (value, swapped) in [
            ("token own".to_owned(), "token real".to_owned()),
            (basic("owner:own"), basic("owner:real")),
            (basic("own:"), basic("real:")),
            (basic("own:own"), basic("real:real")),
        ] {
            let real = |part: &str| (part == "own").then(|| "real".to_owned());
            assert_eq!(Presented::parse(&value).swapped(real), Some(swapped));
        }
    }

    #[test]
    fn a_vague_parameter_counts_only_with_a_value_like_a_credential() {
        let found = in_query("page=2&key=title&token=alike&Access%5FToken=a&page_token=b", |it| {
            it == "alike"
        });
        assert_eq!(Vec::from_iter(found.iter().map(|(name, _)| name)), ["token", "access_token"]);
    }
}
