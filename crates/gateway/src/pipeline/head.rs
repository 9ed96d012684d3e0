//! Checks the heads of requests and responses, and removes what concerns only one hop.

use belljar_event::Refusal;
use http::header::{
    CONNECTION, CONTENT_LENGTH, COOKIE, HOST, PROXY_AUTHORIZATION, TE, TRANSFER_ENCODING, UPGRADE,
};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Uri, Version};
use hyper::body::Body as _;

use super::{Request, Response};
use crate::inspect::{Destination, MAX_HEADERS, malformed};
use crate::protocol::MAX_HEAD;
use crate::stop::Stop;
use crate::terminate::Origin;

/// Leaves the request with a path for its target and one `Host` header, in either version of HTTP.
pub fn admit_request(request: &mut Request, origin: &Origin) -> Result<(), Refusal> {
    let (uri, headers) = (request.uri().clone(), request.headers());
    let target = uri.path_and_query().map_or("/", |target| target.as_str());
    let size: usize = headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum();
    if size + target.len() > MAX_HEAD || headers.len() > MAX_HEADERS {
        return Err(malformed("its head is longer than 64 KiB or 256 headers"));
    }
    // The first would open a tunnel past every rule, and the second echo any password.
    if [Method::CONNECT, Method::TRACE].contains(request.method()) {
        return Err(malformed(format!("{} is never passed on", request.method())));
    }
    if !has_plain_framing(headers) {
        return Err(malformed("the length of its body is ambiguous"));
    }
    let destination = Destination { host: origin.host.clone(), port: origin.port };
    let authority = uri.authority().map(|authority| authority.as_str().as_bytes());
    let hosts = headers.get_all(HOST).iter().map(HeaderValue::as_bytes);
    let names: Vec<&[u8]> = authority.into_iter().chain(hosts).collect();
    names.iter().try_for_each(|name| destination.agrees(name))?;
    let own = origin.authority();
    let host = HeaderValue::from_bytes(names.first().copied().unwrap_or(own.as_bytes()));
    let host = host.map_err(|fault| malformed(fault.to_string()))?;
    let target = target.parse().map_err(|fault| malformed(format!("its target: {fault}")))?;

    let takes_trailers = lists(headers, TE, "trailers");
    *request.uri_mut() = target;
    remove_hop_headers(request.headers_mut());
    request.headers_mut().insert(HOST, host);
    if takes_trailers {
        request.headers_mut().insert(TE, HeaderValue::from_static("trailers"));
    }
    Ok(())
}

/// `wire` is how an HTTP/1 response began, since hyper hides a length that comes with chunks.
pub fn admit_response(mut response: Response, wire: &[u8]) -> Result<Response, Stop> {
    let is_chunked = response.headers().contains_key(TRANSFER_ENCODING);
    if !has_plain_framing(response.headers()) || is_chunked && states_length(wire) {
        return Err(Stop::Failed("the length of its response is ambiguous".to_owned()));
    }
    remove_hop_headers(response.headers_mut());
    *response.version_mut() = Version::HTTP_11;
    Ok(response)
}

pub fn is_websocket(headers: &HeaderMap) -> bool {
    lists(headers, UPGRADE, "websocket")
}

pub fn overrides(headers: &HeaderMap, target: &Uri) -> Vec<String> {
    let headers = headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes()));
    belljar_policy::network::overrides(headers, target.query())
}

pub fn for_http1(request: &mut Request) {
    let is_chunked =
        !request.body().is_end_stream() && request.body().size_hint().exact().is_none();
    let was_http2 = std::mem::replace(request.version_mut(), Version::HTTP_11) == Version::HTTP_2;
    let headers = request.headers_mut();
    if is_chunked && !headers.contains_key(CONTENT_LENGTH) {
        headers.insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
    }
    // HTTP/2 may send each cookie as a header of its own (RFC 9113, section 8.2.3).
    let cookies: Vec<_> = headers.get_all(COOKIE).iter().map(HeaderValue::as_bytes).collect();
    if was_http2
        && cookies.len() > 1
        && let Ok(joined) = HeaderValue::from_bytes(&cookies.join(&b"; "[..]))
    {
        headers.insert(COOKIE, joined);
    }
}

pub fn make_absolute(request: &mut Request, origin: &str) -> Result<(), Refusal> {
    let absolute = format!("{origin}{}", request.uri()).parse::<Uri>();
    *request.uri_mut() = absolute.map_err(|fault| malformed(format!("its target: {fault}")))?;
    Ok(())
}

fn has_plain_framing(headers: &HeaderMap) -> bool {
    let mut codings = headers.get_all(TRANSFER_ENCODING).iter();
    codings.next().is_none_or(|coding| {
        coding.as_bytes().eq_ignore_ascii_case(b"chunked")
            && codings.next().is_none()
            && !headers.contains_key(CONTENT_LENGTH)
    })
}

/// Whether the first head that is not informational has a `Content-Length`.
fn states_length(mut wire: &[u8]) -> bool {
    loop {
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut head = httparse::Response::new(&mut headers);
        let parsed = httparse::ParserConfig::default()
            .allow_obsolete_multiline_headers_in_responses(true)
            .parse_response(&mut head, wire);
        let Ok(httparse::Status::Complete(length)) = parsed else { return false };
        if head.code >= Some(200) {
            return head.headers.iter().any(|it| CONTENT_LENGTH == it.name);
        }
        wire = &wire[length..];
    }
}

/// A WebSocket's upgrade stays. Any other, such as to HTTP/2, would carry requests past the rules.
fn remove_hop_headers(headers: &mut HeaderMap) {
    let upgrades = is_websocket(headers) && lists(headers, CONNECTION, "upgrade");
    let named: Vec<HeaderName> =
        items(headers, CONNECTION).filter_map(|name| name.parse().ok()).collect();
    let others = ["keep-alive", "proxy-connection"].map(HeaderName::from_static);
    let always = [CONNECTION, PROXY_AUTHORIZATION, TE, TRANSFER_ENCODING, UPGRADE];
    for name in named.into_iter().chain(always).chain(others) {
        headers.remove(name);
    }
    if upgrades {
        headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
        headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
    }
}

fn lists(headers: &HeaderMap, name: HeaderName, item: &str) -> bool {
    items(headers, name).any(|listed| listed.eq_ignore_ascii_case(item))
}

fn items(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    let values = headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
    values.flat_map(|value| value.split(',')).map(str::trim)
}
