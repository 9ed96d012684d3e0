//! A request's path as a server may read it, however it was spelled.

use percent_encoding::percent_decode_str;

/// A chain of proxies may decode once each.
const MAX_DECODINGS: usize = 4;

/// The segments of a path. Servers differ on whether `..` is resolved before decoding or after, so
/// there is a second reading where that matters.
pub fn readings(target: &str) -> Vec<Vec<String>> {
    let path = target.split(['?', '#']).next().unwrap_or_default();
    let mut readings = vec![segments(&decoded(path))];
    let resolved_first = segments(&decoded(&segments(path).join("/")));
    if resolved_first != readings[0] {
        readings.push(resolved_first);
    }
    readings
}

pub fn decoded(text: &str) -> String {
    let mut text = text.to_owned();
    for _ in 0..MAX_DECODINGS {
        if text.contains('%') {
            text = percent_decode_str(&text).decode_utf8_lossy().into_owned();
        }
    }
    text
}

fn segments(path: &str) -> Vec<String> {
    let mut segments = Vec::new();
    for segment in path.split(['/', '\\']) {
        // Java's servers drop what follows a semicolon, and Windows drops final dots and spaces.
        let segment = segment.split([';', '\0', '?', '#']).next().unwrap_or_default();
        match segment.trim_end_matches(['.', ' ']) {
            _ if segment.replace("%2e", ".").replace("%2E", ".") == ".." => drop(segments.pop()),
            "" => {}
            name => segments.push(name.to_owned()),
        }
    }
    segments
}

pub fn strip_suffix<'a>(text: &'a str, suffix: &str) -> Option<&'a str> {
    let (rest, end) = text.split_at_checked(text.len().checked_sub(suffix.len())?)?;
    end.eq_ignore_ascii_case(suffix).then_some(rest)
}

pub fn strip_prefix<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}

/// The path that is made of these segments, with a final slash.
pub fn directory(segments: &[String]) -> String {
    const KEPT: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'.')
        .remove(b'_')
        .remove(b'~')
        .remove(b'@')
        .remove(b'!')
        .remove(b'+');
    let encoded = segments.iter().map(|it| percent_encoding::utf8_percent_encode(it, KEPT));
    encoded.fold("/".to_owned(), |path, segment| format!("{path}{segment}/"))
}

/// One spelling of a path, with no final slash.
pub fn normal_path(target: &str) -> String {
    directory(&readings(target)[0]).trim_end_matches('/').to_owned()
}

/// Where a link on the page at `address` leads, with its query and without its fragment.
pub fn resolve(address: &str, link: &str) -> Option<String> {
    let link = link.split('#').next()?;
    let (scheme, rest) = address.split_once("://")?;
    if link.split_once("://").is_some_and(|(scheme, _)| !scheme.contains(['/', '?'])) {
        return Some(link.to_owned());
    } else if link.starts_with("//") {
        return Some(format!("{scheme}:{link}"));
    }
    let mut parts: Vec<_> = rest.split('?').next()?.split('/').collect();
    parts.truncate(if link.starts_with('/') { 1 } else { (parts.len() - 1).max(1) });
    let (path, query) = link.split_at(link.find('?').unwrap_or(link.len()));
    for segment in path.strip_prefix('/').unwrap_or(path).split('/') {
        match segment {
            "." => {}
            ".." => parts.truncate((parts.len() - 1).max(1)),
            segment => parts.push(segment),
        }
    }
    Some(format!("{scheme}://{}{query}", parts.join("/")))
}
