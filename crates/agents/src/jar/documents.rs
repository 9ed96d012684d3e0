//! The agent's settings and login files. Each is made afresh from the user's for every session.
//!
//! A change that the jar makes to one has one of three fates: a refreshed token returns to the
//! host, a change that could run code is undone and reported, and any other stays with the project.

use std::collections::BTreeMap;
use std::path::Path;

use belljar_catalog::agents::setting_runs_code;
use belljar_sys::files::Stamp;
use serde_json::Value;

use super::differences::{self, Difference};
use super::ledger::{Document, Ledger};
use super::privacy::Privacy;
use super::sides::Files;
use super::{Changed, Report, Stay};
use crate::Home;
use crate::install::plan::{Direction, Plan};
use crate::settings::{self, Format, Result, at};

/// What the jar is to have at each path, and whether it is executable. `None` is no file.
pub type Given = BTreeMap<String, (Option<String>, bool)>;

pub fn paths(stay: &Stay) -> impl Iterator<Item = &'static str> {
    let listed = stay
        .agent
        .home_settings
        .iter()
        .chain(stay.agent.logins)
        .chain(stay.adapter().preferences());
    listed.copied().filter(|path| !path.ends_with('/'))
}

/// The user's file as the jar is to have it, with stand-ins for its keys.
pub fn filtered(stay: &Stay, path: &str) -> Result<Option<String>> {
    Ok(private(stay, path)?.map(|text| stay.conceal(path, text)))
}

/// The user's file without other projects in it, and with the agent's state at its usual place.
pub fn private(stay: &Stay, path: &str) -> Result<Option<String>> {
    let Some(mut text) = stay.host.text(path)? else { return Ok(None) };
    let usual = |state: &str| stay.host.home.path.join(state);
    for state in stay.agent.state.iter().filter(|state| state.path.ends_with('/')) {
        let moved = stay.host.locate(state.path);
        text = text.replace(&format!("{}/", moved.display()), &usual(state.path).to_string_lossy());
    }
    if !is_structured(path) {
        return Ok(Some(text));
    }
    let file = stay.host.locate(path);
    let whole = settings::parse(&file, &text)?;
    let own = stay.agent.state.iter().map(|state| usual(state.path)).collect();
    let (privacy, mut kept) = (Privacy { project: &stay.places.project, own }, whole.clone());
    privacy.filter(None, &mut kept);
    if let Some(apart_from) = stay.adapter().scratch_file(path) {
        privacy.filter_strictly(&mut kept, apart_from);
        // It has no comments to keep, and can be large.
        return Ok(Some(format!("{kept:#}")));
    }
    let removals: Vec<_> =
        differences::between(&whole, &kept).iter().map(Difference::assignment).collect();
    settings::assign(&file, &text, &removals).map(Some)
}

/// Every document, with belljar's hooks added. Only a file that the hooks need can be an error.
pub fn given(stay: &Stay, report: &mut Report) -> Result<Given> {
    let jar_home = Home { path: stay.host.home.path.clone(), variables: BTreeMap::new() };
    let relative = |path: &Path| {
        path.strip_prefix(&jar_home.path).unwrap_or(path).to_string_lossy().into_owned()
    };
    let source = |path: &Path| filtered(stay, &relative(path));
    let hooked = Plan::make(stay.agent, &jar_home, &stay.places.binary, Direction::Add, &source)?;
    let mut given: Given =
        hooked.into_iter().map(|it| (relative(&it.path), (it.after, it.executable))).collect();
    for path in paths(stay) {
        let plain = || (report.unless_failed(filtered(stay, path)).flatten(), false);
        given.entry(path.to_owned()).or_insert_with(plain);
    }
    Ok(given)
}

pub fn place(stay: &Stay, ledger: &mut Ledger, given: Given) -> Result<()> {
    for (path, (text, executable)) in given {
        let document = ledger.documents.entry(path.clone()).or_default();
        // Another session's agent has just written it, perhaps with a token that exists nowhere else.
        if document.settled.is_some_and(|settled| stamp(stay, &path) != Some(settled)) {
            continue;
        }
        match with_local_changes(stay, &path, text.as_deref(), document)? {
            None => stay.jar.remove(&path)?,
            // Another session may be about to write it.
            Some(wanted)
                if in_jar(stay, &path).is_some_and(|now| means_the_same(&path, &now, &wanted))
                    && !executable => {}
            Some(wanted) => {
                stay.jar.write(&path, wanted.as_bytes(), if executable { 0o700 } else { 0o600 })?
            }
        }
        document.given = Some(text.unwrap_or_default());
    }
    Ok(())
}

/// Deals with whatever the jar changed. `place` or `withdraw` must follow, to undo it there.
pub fn settle(stay: &Stay, ledger: &mut Ledger, which: impl Fn(&str) -> bool, report: &mut Report) {
    for path in paths(stay) {
        ledger.documents.entry(path.to_owned()).or_default();
    }
    for (path, document) in ledger.documents.iter_mut().filter(|(path, _)| which(path)) {
        document.settled = stamp(stay, path);
        let Some(now) = in_jar(stay, path) else { continue };
        let given = document.given.as_deref().unwrap_or_default();
        let is_login = stay.agent.logins.contains(&path.as_str());
        let [before, after] = [given, &now].map(|text| {
            Format::of(path.as_ref()).and_then(|_| settings::parse(path.as_ref(), text).ok())
        });
        let changes = before
            .as_ref()
            .zip(after.as_ref())
            .map(|(before, after)| differences::between(before, after));
        match (changes, before) {
            (Some(changes), Some(before)) if is_structured(path) => {
                let local = if is_login {
                    return_refreshed(stay, path, &before, changes)
                } else {
                    hold(stay, path, changes, report)
                };
                // What was written while the agent was away is not the agent's own.
                if let Some(local) = report.unless_failed(local)
                    && document.given.is_some()
                {
                    document.local = local;
                }
            }
            (Some(changes), _) if !changes.iter().any(Difference::means_something) => {}
            _ if is_login || now == given => {}
            _ => report.changed.push(super::copies::proposal(
                stay,
                path,
                stay.reveal(now).into(),
                false,
            )),
        }
    }
}

pub fn withdraw(stay: &Stay, ledger: &mut Ledger) -> Result<()> {
    for (path, document) in &mut ledger.documents {
        stay.jar.remove(path)?;
        document.given = None;
    }
    ledger.documents.retain(|_, document| !document.local.is_empty());
    Ok(())
}

fn stamp(stay: &Stay, path: &str) -> Option<Stamp> {
    stay.jar.entry(path).map(|entry| entry.stamp)
}

fn is_structured(path: &str) -> bool {
    matches!(Format::of(path.as_ref()), Some(Format::Json | Format::Toml))
}

/// What cannot be read as text is replaced like a missing file.
fn in_jar(stay: &Stay, path: &str) -> Option<String> {
    stay.jar.text(path).ok().flatten()
}

fn means_the_same(path: &str, one: &str, other: &str) -> bool {
    let [one_value, other_value] = [one, other].map(|text| {
        is_structured(path).then(|| settings::parse(path.as_ref(), text).ok()).flatten()
    });
    one == other || (one_value.is_some() && one_value == other_value)
}

/// Where the user has since changed the same setting, theirs wins. A login is never a mixture.
fn with_local_changes(
    stay: &Stay,
    path: &str,
    text: Option<&str>,
    document: &mut Document,
) -> Result<Option<String>> {
    if document.local.is_empty() {
        return Ok(text.map(str::to_owned));
    }
    let (file, body) = (stay.host.locate(path), text.unwrap_or_default());
    let fresh = settings::parse(&file, body)?;
    let count = document.local.len();
    document.local.retain(|change| change.applies_to(&fresh));
    if document.local.len() < count && stay.agent.logins.contains(&path) {
        document.local.clear();
    }
    let assignments: Vec<_> = document.local.iter().map(Difference::assignment).collect();
    // They came from a jar, so they may not fit; the user's settings are then given as they are.
    let edited = settings::assign(&file, body, &assignments).unwrap_or_else(|_| body.to_owned());
    Ok(Some(edited).filter(|edited| !edited.is_empty()))
}

/// Reports the changes that could run code, and returns the others.
fn hold(
    stay: &Stay,
    path: &str,
    changes: Vec<Difference>,
    report: &mut Report,
) -> Result<Vec<Difference>> {
    let is_switch = |change: &Difference| {
        stay.agent.off_settings.iter().any(|switch| switch.key == change.keys)
    };
    let (risky, harmless): (Vec<_>, Vec<_>) = changes.into_iter().partition(|change| {
        change.means_something()
            && (is_switch(change) || change.keys.iter().any(|key| setting_runs_code(key)))
    });
    if !risky.is_empty() {
        let (file, text) = (stay.host.locate(path), stay.host.text(path)?);
        let body = &stay.conceal(path, text.clone().unwrap_or_default());
        let users = settings::parse(&file, body)?;
        let assignments: Vec<_> = risky.iter().map(|change| change.assignment_in(&users)).collect();
        let after = stay.reveal(settings::assign(&file, body, &assignments)?).into();
        report.changed.push(Changed {
            path: file,
            before: text.map(Into::into),
            after,
            executable: false,
        });
    }
    Ok(harmless)
}

/// Writes refreshed tokens into the user's login, and returns the changes that did not go there.
/// Nothing else goes, since a login file can also say where to send the key.
fn return_refreshed(
    stay: &Stay,
    path: &str,
    given: &Value,
    changes: Vec<Difference>,
) -> Result<Vec<Difference>> {
    // A brokered login is renewed through the gateway. Any other stand-in that returned would put
    // its real value where a later session might not conceal it.
    let is_forged = |change: &Difference| {
        let (Some(field), Some(after)) = (change.keys.last(), change.after.as_str()) else {
            return false;
        };
        let texts = [change.before.as_str().unwrap_or_default(), after];
        texts.iter().any(|text| stay.holds_stand_in(text)) && !stay.was_issued(field, after)
    };
    let is_another_account = changes.iter().any(|change| {
        is_named(change, &["account", "email", "user"]) && !change.before.is_null()
            || is_forged(change)
    });
    let Some(text) = stay.host.text(path)?.filter(|_| !is_another_account) else {
        return Ok(changes);
    };
    let (file, text) = (stay.host.locate(path), stay.conceal(path, text));
    let users = settings::parse(&file, &text)?;
    let holder = |change: &Difference| change.keys[..change.keys.len() - 1].to_vec();
    let is_older = |change: &Difference| {
        let as_numbers =
            change.after.as_f64().zip(change.before.as_f64()).map(|(after, before)| after < before);
        is_named(change, &["expir", "last_refresh"])
            && !is_named(change, &["expires_in", "expiresin"])
            && as_numbers.unwrap_or(change.after.as_str() < change.before.as_str())
    };
    // An agent clears a login that it could not refresh; the user's may still be good.
    let is_stale =
        changes.iter().any(|it| is_older(it) || (it.after.is_null() && it.before.is_object()));
    let (refreshed, rest): (Vec<_>, Vec<_>) = changes.into_iter().partition(|change| {
        let is_token = is_named(change, &["token", "refresh", "access", "expir"])
            && !is_named(change, &["url", "uri", "endpoint", "source"])
            && (change.after.is_number()
                || change.after.as_str().is_some_and(|it| !it.is_empty() && !it.contains("://")));
        // If the host's has changed too, it is the newer.
        let is_as_given =
            at(given, &holder(change)).is_some_and(|was| at(&users, &holder(change)) == Some(was));
        is_token && is_as_given && !is_stale
    });
    if !refreshed.is_empty() {
        let assignments: Vec<_> = refreshed.iter().map(Difference::assignment).collect();
        let renewed = stay.reveal(settings::assign(&file, &text, &assignments)?);
        stay.host.renew(path, renewed.as_bytes())?;
    }
    Ok(if is_stale { Vec::new() } else { rest })
}

fn is_named(change: &Difference, parts: &[&str]) -> bool {
    let name = change.keys.last().map(|key| key.to_ascii_lowercase()).unwrap_or_default();
    parts.iter().any(|part| name.contains(part))
}
