//! Python's simple index, as JSON or as HTML.

use std::io::{self, BufRead, Read};

use belljar_catalog::packages::fold_name;
use belljar_event::Ecosystem;

use super::{Layout, Listing, Release, time};
use crate::json::Json;
use crate::path::decoded;
use crate::{Artifact, MAX_ENTRY, malformed};

pub(super) fn read(listing: &mut Listing, name: &str, mut input: impl BufRead) -> io::Result<()> {
    let is_json = input.fill_buf()?.iter().find(|byte| byte.is_ascii_graphic()) == Some(&b'{');
    listing.layout = if is_json { Layout::PythonJson } else { Layout::PythonHtml };
    let name = fold_name(Ecosystem::Pypi, name);
    let add = |mut release: Release| {
        let file = release.file.as_deref().unwrap_or_default();
        let Some(artifact) = Artifact::at(file, |it| it == Ecosystem::Pypi) else { return Ok(()) };
        let own = artifact.readings().find(|it| fold_name(Ecosystem::Pypi, &it.name) == name);
        release.version = own.unwrap_or(&artifact.package).version.clone().unwrap_or_default();
        listing.add(release)
    };
    if is_json { json(input, add) } else { html(input, add) }
}

pub(super) fn yanked_attribute(why: &str) -> String {
    let escapes = [('&', "&amp;"), ('"', "&quot;"), ('<', "&lt;"), ('>', "&gt;")];
    let text = escapes.iter().fold(why.to_owned(), |text, (from, to)| text.replace(*from, to));
    format!(" data-yanked=\"{text}\"")
}

fn json(input: impl BufRead, mut add: impl FnMut(Release) -> io::Result<()>) -> io::Result<()> {
    Json::new(input).members(|json, key, _| match key.as_str() {
        "files" => json.items(|json| {
            let (mut release, mut yanked, mut end) = (Release::default(), None, 0);
            json.members(|json, key, _| {
                match key.as_str() {
                    "filename" => release.file = json.value()?,
                    "url" => release.link = json.value()?,
                    "upload-time" => {
                        release.published = json.value::<String>()?.and_then(|text| time(&text));
                    }
                    "yanked" => yanked = Some(json.skip()?),
                    _ => json.skip().map(|_| ())?,
                }
                end = json.end();
                Ok(())
            })?;
            add(Release { place: yanked.unwrap_or(end..end), ..release })
        }),
        _ => json.skip().map(drop),
    })
}

fn html(mut input: impl BufRead, mut add: impl FnMut(Release) -> io::Result<()>) -> io::Result<()> {
    let (mut offset, mut text) = (0, Vec::new());
    loop {
        // A tag and the text after it. No `<` may stand bare in an attribute, though `>` often does.
        text.clear();
        let length = input.by_ref().take(MAX_ENTRY as u64).read_until(b'<', &mut text)?;
        match &text[..] {
            [] => return Ok(()),
            _ if length == MAX_ENTRY => return Err(malformed("an entry is too large")),
            [b'a' | b'A', space, rest @ ..] if space.is_ascii_whitespace() => {
                let tag = String::from_utf8_lossy(rest);
                let link = attribute(&tag, "href").map(|link| link.replace("&amp;", "&"));
                let path = link.as_deref().and_then(|link| link.split(['?', '#']).next());
                add(Release {
                    file: path.and_then(|path| path.rsplit('/').next()).map(decoded),
                    published: attribute(&tag, "data-upload-time").and_then(time),
                    place: offset + 1..offset + 1,
                    link,
                    ..Release::default()
                })?;
            }
            _ => {}
        }
        offset += length as u64;
    }
}

fn attribute<'a>(tag: &'a str, name: &str) -> Option<&'a str> {
    let lower = tag.to_ascii_lowercase();
    let mut values = lower.match_indices(name).filter_map(|(at, _)| {
        let is_whole = tag[..at].chars().next_back().is_none_or(char::is_whitespace);
        tag[at + name.len()..].trim_start().strip_prefix('=').filter(|_| is_whole)
    });
    let value = values.next()?.trim_start();
    match value.chars().next()? {
        quote @ ('"' | '\'') => value[1..].split(quote).next(),
        _ => value.split(|c: char| c.is_whitespace() || c == '>').next(),
    }
}
