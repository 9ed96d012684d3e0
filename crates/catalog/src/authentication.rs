//! Where in a request web APIs look for a credential. Names are given in lower case.

/// How the names of such headers and query parameters end, without their punctuation.
#[rustfmt::skip]
const ENDINGS: &[&str] = &[
    "authorization", "apikey", "apitoken", "accesstoken", "authtoken", "authkey", "oauthtoken",
    "privatetoken", "jobtoken", "deploytoken", "vaulttoken", "subscriptionkey", "subscriptiontoken",
    "jfrogartapi",
];

/// What the name of a cookie that signs its holder in contains.
const COOKIE_WORDS: &[&str] = &["auth", "jwt", "key", "login", "sess", "sid", "token"];

/// Whether a header or a query parameter of this name says who is calling.
pub fn names_the_caller(name: &str) -> bool {
    let name = name.replace(['-', '_'], "");
    ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Whether some APIs take a credential under this name, and others anything at all.
pub fn may_name_the_caller(parameter: &str) -> bool {
    matches!(parameter.trim_start_matches('$'), "key" | "token" | "auth")
}

pub fn is_login_cookie(name: &str) -> bool {
    COOKIE_WORDS.iter().any(|word| name.contains(word))
}

/// How the paths of packages' files end. Registries often keep these outside their index's path.
#[rustfmt::skip]
pub const PACKAGE_FILE_ENDINGS: &[&str] = &[
    ".tgz", ".whl", ".tar.gz", ".tar.bz2", ".zip", ".metadata", ".crate", "/download", ".gem",
];
