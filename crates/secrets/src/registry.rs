//! The logins in package managers' settings, each with the address of the registry that it is for.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;

use crate::entries::{Entry, entries};
use crate::scrub::{Scrubbed, scrub_keeping};
use crate::spelling::percent_encoded;
use crate::url::Url;
use crate::value::is_placeholder;

/// Whoever keeps the real values.
pub trait Lender {
    /// The value of one of the user's variables.
    fn variable(&self, name: &str) -> Option<String>;

    /// The stand-in for a registry's secret, unless it cannot be brokered. The address may lack
    /// its scheme, and then begins with `//`.
    fn lend(&mut self, address: &str, secret: &str) -> Option<String>;
}

/// One entry of a `.netrc`.
#[derive(Debug, Default, PartialEq)]
pub struct Machine {
    pub host: String,
    pub login: String,
    pub password: String,
}

/// How a setting's value holds the secret.
#[derive(Clone, Copy)]
enum Form {
    Plain,
    /// `user:password`, or a token alone.
    Pair,
    Base64,
    Base64Pair,
    /// A URL's password.
    Percent,
}

struct Login {
    address: String,
    written: Range<usize>,
    form: Form,
}

/// As [`crate::scrub_config`], but a registry's login stays, with a stand-in for its secret.
pub fn lend_config(path: &str, text: &str, lender: &mut dyn Lender) -> Scrubbed {
    let text = &crate::scrub::without_nuls(text);
    let is_nested = [".toml", ".yml", ".yaml"].iter().any(|end| path.ends_with(end));
    let all = entries(text, is_nested);
    let settings = all.iter().filter(|entry| entry.has_key && !entry.in_comment);
    let mut logins: Vec<_> = settings.filter_map(|entry| named_login(text, entry, &all)).collect();
    logins.extend(url_logins(text));
    if path.ends_with("settings.xml") {
        logins.extend(maven_logins(text));
    }
    logins.sort_by_key(|login| login.written.start);

    let (mut copy, mut kept, mut done) = (String::new(), Vec::new(), 0);
    for login in logins {
        if login.written.start >= done
            && let Some(stand_in) = login.lend(text, lender)
        {
            copy += &text[done..login.written.start];
            kept.push(copy.len()..copy.len() + stand_in.len());
            copy += &stand_in;
            done = login.written.end;
        }
    }
    scrub_keeping(path, &(copy + &text[done..]), kept)
}

/// The entries that name a host and have a password.
pub fn netrc_machines(text: &str) -> Vec<Machine> {
    let lines = text.trim_start_matches('\u{feff}').lines();
    let mut words = (lines.filter(|line| !line.trim_start().starts_with('#')))
        .flat_map(str::split_whitespace)
        .map(|word| word.trim_matches('"').to_owned());
    let mut machines: Vec<Machine> = Vec::new();
    while let Some(word) = words.next() {
        let mut value = || words.next().unwrap_or_default();
        match (word.as_str(), machines.last_mut()) {
            ("machine", _) => machines.push(Machine { host: value(), ..Machine::default() }),
            ("default" | "macdef", _) => machines.push(Machine::default()),
            ("login" | "user", Some(machine)) => machine.login = value(),
            ("password", Some(machine)) => machine.password = value(),
            _ => {}
        }
    }
    machines.retain(|machine| !machine.host.is_empty() && !machine.password.is_empty());
    machines
}

impl Login {
    /// The stand-in, written as the secret was.
    fn lend(&self, text: &str, lender: &mut dyn Lender) -> Option<String> {
        let written = &text[self.written.clone()];
        let variable = written.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
        let value = match variable
            .or_else(|| written.strip_prefix('$').filter(|_| is_placeholder(written)))
        {
            // npm has `${NAME?}`, Yarn `${NAME:-default}` and Maven `${env.NAME}`.
            Some(name) => {
                lender.variable(name.trim_start_matches("env.").split(['?', ':', '-']).next()?)?
            }
            None => written.to_owned(),
        };
        let decoded = match self.form {
            Form::Plain | Form::Pair => value,
            Form::Base64 | Form::Base64Pair => {
                String::from_utf8(STANDARD.decode(value).ok()?).ok()?
            }
            Form::Percent => percent_decode_str(&value).decode_utf8().ok()?.into_owned(),
        };
        let user = match self.form {
            Form::Pair | Form::Base64Pair => decoded.find(':').map_or(0, |colon| colon + 1),
            _ => 0,
        };
        let stand_in =
            decoded[..user].to_owned() + &lender.lend(&self.address, &decoded[user..])?;
        Some(match self.form {
            Form::Plain | Form::Pair => stand_in,
            Form::Base64 | Form::Base64Pair => STANDARD.encode(stand_in),
            Form::Percent => percent_encoded(&stand_in),
        })
    }
}

fn named_login(text: &str, entry: &Entry, all: &[Entry]) -> Option<Login> {
    let (scope, name) = entry.name.rsplit_once(':').unwrap_or(("", entry.name));
    let npm_address = || match scope {
        "" => all
            .iter()
            .rfind(|it| it.name == "registry" && it.has_key && !it.in_comment)
            .map(|it| text[it.value.clone()].to_owned()),
        _ => Some(scope.to_owned()).filter(|scope| scope.starts_with("//")),
    };
    let (form, address) = match name {
        "_authToken" => (Form::Plain, npm_address()?),
        "_password" => (Form::Base64, npm_address()?),
        "_auth" => (Form::Base64Pair, npm_address()?),
        "npmAuthToken" => (Form::Plain, yarn_address(text, entry.value.start)?),
        "npmAuthIdent" => (Form::Pair, yarn_address(text, entry.value.start)?),
        "token" | "password" => (Form::Plain, bun_address(text, entry.value.start)?),
        _ => {
            let host = name.strip_prefix("BUNDLE_")?.replace("___", "-").replace("__", ".");
            let is_setting =
                ["BUILD.", "MIRROR.", "LOCAL.", "GEM."].iter().any(|it| host.starts_with(it));
            (Form::Pair, (host.contains('.') && !is_setting).then(|| format!("https://{host}"))?)
        }
    };
    Some(Login { address, written: entry.value.clone(), form })
}

/// The `npmRegistryServer` beside a setting, or else the key above it under `npmRegistries`.
fn yarn_address(text: &str, at: usize) -> Option<String> {
    let (before, after) = text.split_at(text[..at].rfind('\n').map_or(0, |end| end + 1));
    let indent = |line: &str| line.len() - line.trim_start().len();
    let has_text = |line: &&str| !line.trim().is_empty() && !line.trim().starts_with('#');
    let depth = indent(after.lines().next()?);
    let above = || before.lines().rev().filter(has_text);
    let is_inside = |line: &&str| indent(line) >= depth;
    let block =
        above().take_while(is_inside).chain(after.lines().filter(has_text).take_while(is_inside));
    let server = (block.filter(|line| indent(line) == depth))
        .find_map(|line| line.trim().strip_prefix("npmRegistryServer:"));
    let address =
        server.or_else(|| above().find(|line| !is_inside(line))?.trim().strip_suffix(':'))?;
    Some(address.split_whitespace().next()?.trim_matches(['"', '\'']).to_owned())
        .filter(|address| address.contains("//"))
}

/// The `url` in the same inline table as a setting or, if it is in none, in the same section.
fn bun_address(text: &str, at: usize) -> Option<String> {
    let line = text[..at].rfind('\n').map_or(0, |end| end + 1);
    let table = match text[line..at].rfind('{') {
        Some(brace) => text[line + brace..].split('}').next()?,
        None => text[text[..at].rfind("\n[").map_or(0, |end| end + 1)..].split("\n[").next()?,
    };
    let url = entries(table, true).into_iter().find(|it| it.name == "url" && !it.in_comment)?;
    Some(table[url.value].to_owned())
}

/// A server's password is for the mirror or repository that has its id.
fn maven_logins(text: &str) -> Vec<Login> {
    let elements = |name: &str, within: Range<usize>| -> Vec<Range<usize>> {
        let (open, close) = (format!("<{name}>"), format!("</{name}>"));
        let starts = text[within.clone()].match_indices(&open);
        (starts.map(|(at, _)| within.start + at + open.len()))
            .map_while(|start| Some(start..start + text[start..within.end].find(&close)?))
            .collect()
    };
    let field = |name, of: &Range<usize>| elements(name, of.clone()).into_iter().next();
    let value = |name, of: &Range<usize>| Some(text[field(name, of)?].trim());
    let places = ["mirror", "repository"].map(|name| elements(name, 0..text.len())).concat();
    let login = |server: Range<usize>| {
        let id = value("id", &server)?;
        let place = places.iter().find(|place| value("id", place) == Some(id))?;
        // Braces mean that it is encrypted, and the other two that it is not written as it is sent.
        let is_plain = |it: &Range<usize>| {
            !text[it.clone()].starts_with('{') && !text[it.clone()].contains(['&', '<'])
        };
        let written = field("password", &server).filter(is_plain)?;
        Some(Login { address: value("url", place)?.to_owned(), written, form: Form::Plain })
    };
    elements("server", 0..text.len()).into_iter().filter_map(login).collect()
}

fn url_logins(text: &str) -> impl Iterator<Item = Login> {
    text.match_indices("://").filter_map(|(colon, _)| {
        let url = Url::at(text, colon);
        let line = text[..colon].rsplit('\n').next()?.trim_start().to_ascii_lowercase();
        let key = line.split(['=', ':']).next()?;
        if line.starts_with(['#', ';']) || key.contains("proxy") && !key.contains("goproxy") {
            return None;
        }
        let userinfo = url.userinfo?;
        let written = match text[userinfo.clone()].split_once(':') {
            Some((_, password)) if !password.is_empty() => {
                userinfo.end - password.len()..userinfo.end
            }
            Some((token, _)) => userinfo.start..userinfo.start + token.len(),
            // A short word alone is a user's name.
            None => Some(userinfo).filter(|token| token.len() >= 16)?,
        };
        let rest = text[url.host_at..].split(|c: char| c.is_whitespace() || "\"',|<".contains(c));
        let address = format!("{}://{}", url.scheme, { rest }.next()?);
        Some(Login { address, written, form: Form::Percent })
    })
}
