//! Asks once whether a scope that the project takes from a registry of its own is private.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs};

use belljar_guard::config::grants_file;
use belljar_guard::grant::Grant;
use belljar_policy::config::Config;
use belljar_policy::downloads::PrivateScope;
use belljar_policy::network::Url;
use belljar_sys::files::{self, AtPath, if_exists};
use belljar_sys::{Dirs, Tree};
use belljar_workspace::Project;

use super::MAX_MANIFEST;
use crate::{Person, Result};

/// One scope on each line.
const DECLINED: &str = "declined-registries";
/// A jar can write the project's settings, and must not bury the user in questions.
const MAX_QUESTIONS: usize = 3;

#[derive(Debug, PartialEq)]
struct Request {
    scope: PrivateScope,
    /// The variable that the settings take its token from.
    variable: Option<String>,
}

/// Returns whether the configuration has changed.
pub(crate) fn ask(
    config: &Config,
    dirs: &Dirs,
    project: &Project,
    person: &dyn Person,
) -> Result<bool> {
    let is_attended = !config.guard.unattended && rustix::termios::isatty(rustix::stdio::stdin());
    if !is_attended || !config.offers.registries {
        return Ok(false);
    }
    let read = |name: &str| {
        let bytes =
            Tree::open(project.root()).and_then(|it| it.read(Path::new(name), MAX_MANIFEST));
        String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
    };
    let manifest = read("package.json");
    if manifest.is_empty() {
        return Ok(false);
    }
    let (own, users) =
        (read(".npmrc"), fs::read_to_string(dirs.home.join(".npmrc")).unwrap_or_default());
    let mut requests = requests(&format!("{users}\n{own}"));
    let file = project.state_dir().join(DECLINED);
    let mut declined = if_exists(fs::read_to_string(&file)).at("read", &file)?.unwrap_or_default();
    requests.retain(|Request { scope, .. }| {
        let name = scope.packages.to_string();
        (own.contains(&name) || manifest.contains(&format!("\"{name}/")))
            && !config.downloads.private.contains(scope)
            && !Grant::Private(scope.clone()).is_forbidden(&config.network)
            && !declined.lines().any(|line| line == scope.to_string())
    });

    let (grants, mut changed) = (grants_file(dirs, project.root()), false);
    for Request { scope, variable } in requests.into_iter().take(MAX_QUESTIONS) {
        let variable = variable.filter(|name| env::var_os(name).is_some());
        match person.confirm(&question(&scope, variable.as_deref())) {
            Some(true) => {
                let Url { host, port, .. } = &scope.registry;
                let secret = variable.map(|name| Grant::Secret(format!("{name}={host}:{port}")));
                for grant in secret.into_iter().chain([Grant::Private(scope)]) {
                    changed |= grant.add_to(&grants)?;
                }
            }
            Some(false) => {
                declined += &format!("{scope}\n");
                files::replace(&file, declined.as_bytes())?;
            }
            None => break,
        }
    }
    Ok(changed)
}

fn question(PrivateScope { packages, registry }: &PrivateScope, variable: Option<&str>) -> String {
    let token =
        variable.map_or("your token for it, if you have one".to_owned(), |it| format!("${it}"));
    format!(
        "Trust {registry} as your private registry for {packages}?\nThe jar could download from \
         it, and belljar would send it {token}, which stays outside the jar.\nIts {packages} \
         packages would skip the minimum release age and public malware advisories."
    )
}

/// From the text of `.npmrc` files, weakest first.
fn requests(settings: &str) -> Vec<Request> {
    let lines =
        settings.lines().filter_map(|line| line.trim_start_matches('\u{feff}').split_once('='));
    let settings: BTreeMap<_, _> =
        lines.map(|(key, value)| (key.trim(), value.trim().trim_matches(['"', '\'']))).collect();
    let request = |(key, address): (&&str, &&str)| {
        let name = key.strip_suffix(":registry").filter(|name| name.starts_with('@'))?;
        let scope: PrivateScope = format!("{name}={address}").parse().ok()?;
        let place = format!("{}/", scope.registry).split_once(':')?.1.to_owned();
        let token = settings.iter().rev().find(|(key, _)| {
            key.strip_suffix(":_authToken").is_some_and(|start| {
                place.starts_with(&format!("{}/", start.trim_end_matches('/'))) && start.len() > 2
            })
        });
        let variable = token.and_then(|(_, value)| value.strip_prefix("${")?.strip_suffix('}'));
        let is_name = |it: &&str| it.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
        Some(Request { scope, variable: variable.filter(is_name).map(str::to_owned) })
    };
    settings.iter().filter_map(request).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scope_gets_only_its_own_registrys_token() {
        let settings = "\u{feff}@a:registry = https://a.example/npm/\r\n; @b:registry=https://b.example\n\
            //a.example/:_authToken=${A}\n//c.example.other/:_authToken=${C}\n\
            @c:registry=\"https://c.example\"\nregistry=https://public.example\n";
        let request = |scope: &str, variable: Option<&str>| Request {
            scope: scope.parse().unwrap(),
            variable: variable.map(str::to_owned),
        };
        let expected =
            [request("@a=https://a.example/npm", Some("A")), request("@c=https://c.example", None)];
        assert_eq!(requests(settings), expected);
    }
}
