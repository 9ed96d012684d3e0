//! The requests that only read, although some are sent with POST.

use belljar_catalog::authentication::PACKAGE_FILE_ENDINGS;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::path::{Path, parameters};
use super::{Request, code_hosts};

/// The most of a GraphQL request that is read in order to judge it.
pub const MAX_QUERY_BODY: usize = 256 * 1024;
pub const PUSH: &str = "git-receive-pack";
const JSON: &str = "application/json";

/// How each path ends, and the type of its body.
const FETCHES: [(&str, &str); 2] = [
    ("git-upload-pack", "application/x-git-upload-pack-request"),
    // It hands out addresses. An upload to one is a request of its own.
    ("info/lfs/objects/batch", "application/vnd.git-lfs+json"),
];
/// npm, pnpm, Yarn and Bun send the first three, and Composer the last.
const AUDITS: [(&str, &str); 4] = [
    ("-/npm/v1/security/advisories/bulk", JSON),
    ("-/npm/v1/security/audits", JSON),
    ("-/npm/v1/security/audits/quick", JSON),
    ("api/security-advisories/", "application/x-www-form-urlencoded"),
];

/// Any other key, such as a stored query's id, or a repeated one, might outrank `query`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct GraphQl {
    query: String,
    #[expect(dead_code, reason = "allowed, and of no concern")]
    variables: Option<IgnoredAny>,
    #[expect(dead_code, reason = "allowed, and of no concern")]
    operation_name: Option<IgnoredAny>,
}

pub fn is_reading(method: &str) -> bool {
    matches!(method, "GET" | "HEAD" | "OPTIONS")
}

/// Turns git's first request of a push into its second. git shows a refusal only of the first.
pub fn announces_push(request: &Request, path: &mut Path) -> bool {
    let pushes =
        request.method == "GET" && parameters(request.query, "service").any(|it| it == PUSH);
    let Some(repository) = path.before("info/refs").filter(|_| pushes) else { return false };
    path.segments = [repository, &[PUSH.to_owned()]].concat();
    true
}

/// For a POST.
pub fn only_fetches(request: &Request, path: &Path) -> bool {
    // Such an API can be asked to create a file of any name.
    let is_api = code_hosts::is_api(request.host)
        || path.segments.first().is_some_and(|first| first == "api")
        || path.segments.windows(2).any(|pair| pair == ["api", "v4"]);
    !is_api && is_among(&FETCHES, request, path)
        || may_be_query(request) && request.body.is_some_and(is_query)
}

/// For a POST.
pub fn is_audit(request: &Request, path: &Path) -> bool {
    is_among(&AUDITS, request, path)
}

/// Whether a request only takes from the registry at the path `root`, or takes a package's file.
pub fn downloads_from(root: &str, method: &str, path: &str) -> bool {
    let is_below = path.strip_prefix(root).is_some_and(|it| it.is_empty() || it.starts_with('/'));
    let is_file = PACKAGE_FILE_ENDINGS.iter().any(|ending| path.ends_with(ending));
    let path = Path::parse(path);
    let asks = || AUDITS.iter().chain(&FETCHES).any(|(end, _)| path.before(end).is_some());
    !path.may_climb
        && (is_reading(method) && (is_below || is_file) || is_below && method == "POST" && asks())
}

/// Whether the request's body decides if it reads.
pub fn may_be_query(request: &Request) -> bool {
    request.method == "POST"
        && code_hosts::is_graphql(request.host, request.path)
        && is_only(request, JSON)
}

fn is_among(known: &[(&str, &str)], request: &Request, path: &Path) -> bool {
    known.iter().any(|(end, kind)| path.before(end).is_some() && is_only(request, kind))
}

/// Whether all that the request says is in a body of this type.
fn is_only(request: &Request, kind: &str) -> bool {
    let given = request.content_type.split(';').next().unwrap_or_default();
    request.query.is_none() && given.trim().eq_ignore_ascii_case(kind)
}

/// A GraphQL name has no other spelling, so a document without these two words can only query. It
/// is searched whole, strings and comments too, which leaves no syntax to disagree about.
fn is_query(body: &[u8]) -> bool {
    let Ok(GraphQl { query, .. }) = serde_json::from_slice(body) else { return false };
    let ends_there =
        |rest: &str| !rest.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
    // serde also reads a list as a structure, and a server reads it as a batch.
    body.trim_ascii_start().starts_with(b"{")
        && !["mutation", "subscription"]
            .iter()
            .any(|word| query.split(word).skip(1).any(ends_there))
}
