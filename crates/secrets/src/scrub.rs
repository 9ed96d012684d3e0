//! Copies of configuration files that still work, but without their credentials.

use std::ops::Range;

use belljar_catalog::variables::{SecretName, secret_name};

use crate::Secret;
use crate::entries::{Entry, entries};
use crate::scan::{self, Span};
use crate::url::Url;
use crate::value::{is_named_secret, is_placeholder};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scrubbed {
    pub content: String,
    /// The secrets that were taken out. Settings that only lead to one go too, and are not listed.
    pub removed: Vec<Secret>,
}

/// Takes the credentials out of a tool's configuration, git's included. The path tells the format.
pub fn scrub_config(path: &str, text: &str) -> Scrubbed {
    scrub_keeping(path, &without_nuls(text), Vec::new())
}

/// PowerShell's `>>` appends UTF-16 to any file, and a secret would pass unseen between its NULs.
pub(crate) fn without_nuls(text: &str) -> String {
    text.replace('\0', "")
}

/// `kept` is where the text has stand-ins, which stay.
pub(crate) fn scrub_keeping(path: &str, text: &str, kept: Vec<Range<usize>>) -> Scrubbed {
    let path = path.to_ascii_lowercase();
    let ends = |ends: &[&str]| ends.iter().any(|end| path.ends_with(end));
    let mut scrubber = Scrubber { text, kept, cuts: Vec::new(), removed: Vec::new() };
    if ends(&[".xml", "nuget.config"]) {
        scrubber.xml();
    } else if ends(&["gitconfig", "git/config", "config.worktree", ".gitmodules"])
        || path.contains(".git/")
    {
        scrubber.git();
    } else {
        // Where a missing key would break the file or a build, its value is emptied instead.
        scrubber.settings(ends(&[
            ".toml",
            ".yml",
            ".yaml",
            ".properties",
            ".json",
            "cargo/config",
        ]));
    }
    scrubber.userinfo();
    scrubber.leftovers();
    scrubber.finish()
}

struct Scrubber<'a> {
    text: &'a str,
    kept: Vec<Range<usize>>,
    cuts: Vec<Span<'static>>,
    removed: Vec<Secret>,
}

impl Scrubber<'_> {
    fn settings(&mut self, keeps_keys: bool) {
        for entry in entries(self.text, keeps_keys) {
            if !self.is_credential(&entry) {
                continue;
            }
            self.note(entry.name, entry.value.clone());
            self.cut(if keeps_keys { entry.value } else { self.lines_of(entry.value) });
        }
    }

    /// `${NPM_TOKEN}` counts: the variable is kept out of the jar, and Yarn stops if it is unset.
    fn is_credential(&self, entry: &Entry<'_>) -> bool {
        let value = &self.text[entry.value.clone()];
        let is_bundler_login = entry.name.strip_prefix("BUNDLE_").is_some_and(|host| {
            host.contains("__")
                && !["BUILD__", "MIRROR__", "LOCAL__", "GEM__"].iter().any(|s| host.starts_with(s))
        });
        let refers_to_one = value.starts_with('$')
            && secret_name(entry.name).is_some_and(|kind| kind > SecretName::Address);
        entry.has_key && (is_named_secret(entry.name, value) || refers_to_one || is_bundler_login)
    }

    fn git(&mut self) {
        let text = self.text;
        let mut section = String::new();
        let mut start = 0;
        let mut end = 0;
        for line in text.split_inclusive('\n') {
            end += line.len();
            if line.trim_end_matches(['\r', '\n']).ends_with('\\') && end < text.len() {
                continue;
            }
            let mut setting = text[start..end].trim_start_matches(['\u{feff}', ' ', '\t']);
            let mut from = start;
            if let Some((header, rest)) = setting.strip_prefix('[').and_then(|s| s.split_once(']'))
            {
                section = header.split([' ', '.']).next().unwrap_or(header).to_ascii_lowercase();
                (setting, from) = (rest, end - rest.len());
            }
            if let Some((key, value)) = setting.split_once('=') {
                let key = key.trim_matches([' ', '\t', '#', ';']).to_ascii_lowercase();
                let secret = value.trim().trim_matches('"');
                let is_secret = matches!(&*key, "extraheader" | "smtppass" | "pass")
                    || key != "signingkey" && section != "alias" && is_named_secret(&key, secret);
                if is_secret {
                    self.removed
                        .push(Secret { name: format!("{section}.{key}"), value: secret.into() });
                }
                if is_secret
                    || section == "credential"
                    || matches!(&*key, "cookiefile" | "askpass" | "sslkey")
                {
                    // A header that shares the line keeps its line break.
                    self.cut(if from == start {
                        start..end
                    } else {
                        from..from + setting.trim_end().len()
                    });
                }
            }
            start = end;
        }
    }

    /// `<password>…</password>`, and NuGet's `<add key="Password" value="…" />`.
    fn xml(&mut self) {
        let text = self.text;
        let mut in_api_keys = false;
        let mut start = 0;
        for piece in text.split_inclusive('<') {
            if let Some((tag, content)) = piece.split_once('>') {
                let name = tag.split([' ', '\t', '\r', '\n']).next().unwrap_or(tag);
                in_api_keys = name == "apikeys" || in_api_keys && name != "/apikeys";
                let attribute = |name: &str| {
                    let from = tag.find(&format!("{name}="))? + name.len() + 1;
                    let quote = tag[from..].chars().next().filter(|c| matches!(c, '"' | '\''))?;
                    Some(start + from + 1..start + from + 1 + tag[from + 1..].find(quote)?)
                };
                let inside = start + tag.len() + 1;
                let (name, range) = match (attribute("key"), attribute("value")) {
                    (Some(key), Some(value)) => (&text[key], value),
                    _ if text[inside..].starts_with("<![CDATA[") => (
                        name,
                        inside + 9..text[inside..].find("]]>").map_or(text.len(), |n| inside + n),
                    ),
                    _ => (name, inside..inside + content.trim_end_matches('<').len()),
                };
                // Maven gives an HTTP header's value in a plain `<value>`, and wraps encrypted passwords in braces.
                let value = text[range.clone()].trim().trim_matches(['{', '}']);
                let is_header = name == "value"
                    && text[..start].trim_end_matches('<').trim_end().ends_with("</name>");
                if !value.is_empty()
                    && !name.starts_with('/')
                    && (in_api_keys || is_header || is_named_secret(name, value))
                {
                    self.note(name, range.clone());
                    self.cut(range);
                }
            }
            start += piece.len();
        }
    }

    /// A user's name stays where it is all there is, as in `ssh://git@host`, unless over HTTP,
    /// where it is as often a token.
    fn userinfo(&mut self) {
        for (colon, _) in self.text.match_indices("://") {
            let url = Url::at(self.text, colon);
            let Some(userinfo) = url.userinfo else { continue };
            let text = &self.text[userinfo.clone()];
            let secret = match text.split_once(':') {
                Some((_, password)) if !password.is_empty() => password,
                _ if url.scheme.starts_with("http") && text.len() >= 16 => text,
                _ => continue,
            };
            if !is_placeholder(secret) {
                self.note(url.host, userinfo.end - secret.len()..userinfo.end);
            }
            self.cut(userinfo.start..url.host_at);
        }
    }

    /// Tokens and keys under names that say nothing, or in comments.
    fn leftovers(&mut self) {
        self.cuts = scan::merged(std::mem::take(&mut self.cuts));
        let made = self.cuts.len();
        for Span { range, kind } in scan::secrets(self.text) {
            let before = self.cuts[..made].partition_point(|cut| cut.range.start <= range.start);
            let is_left = self.cuts[..before].last().is_none_or(|cut| cut.range.end < range.end);
            // Git's `signingKey` names a key without being one.
            if is_left
                && !self.text[..range.start].trim_end_matches([' ', '=']).ends_with("signingKey")
            {
                self.note(kind, range.clone());
                self.cut(range);
            }
        }
    }

    fn finish(self) -> Scrubbed {
        let mut content = String::new();
        let mut done = 0;
        for cut in scan::merged(self.cuts) {
            content += &self.text[done..cut.range.start];
            done = cut.range.end;
        }
        Scrubbed { content: content + &self.text[done..], removed: self.removed }
    }

    fn lines_of(&self, range: Range<usize>) -> Range<usize> {
        let start = self.text[..range.start].rfind('\n').map_or(0, |at| at + 1);
        start..self.text[range.end..].find('\n').map_or(self.text.len(), |at| range.end + at + 1)
    }

    fn cut(&mut self, range: Range<usize>) {
        if !self.is_kept(&range) {
            self.cuts.push(Span { range, kind: "" });
        }
    }

    fn is_kept(&self, range: &Range<usize>) -> bool {
        self.kept.iter().any(|kept| kept.start < range.end && range.start < kept.end)
    }

    fn note(&mut self, name: &str, range: Range<usize>) {
        let value = self.text[range.clone()].trim();
        if !value.starts_with("${") && !self.is_kept(&range) {
            self.removed.push(Secret { name: name.into(), value: value.into() });
        }
    }
}
