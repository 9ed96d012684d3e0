//! Keeps an agent's keys out of its jar. Its files go in with stand-ins, and whatever returns to the
//! user's files has the real values again.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs;
use std::sync::OnceLock;

use belljar_sys::files;
use belljar_sys::sync::Shared;
use serde_json::Value;

use super::keys::{Key, Routes};
use super::sides::Files;
use super::{Stay, documents, needs};
use crate::settings::{self, Result, each_text};

/// Tokens that a renewal brought. Until they reach the user's login, they exist nowhere else.
const ISSUED: &str = "issued-1.json";
const MOST_ISSUED: usize = 30;
/// Claude Code notes a key that the user has approved by this many of its last characters.
const KEY_TAIL: usize = 20;
/// Less than this could be the end of any setting.
const SHORTEST_CREDENTIAL: usize = 8;

/// Gives a key's stand-in, which must be the same in all of a project's sessions, or `None` if the
/// key cannot be brokered.
pub type Lend = Box<dyn Fn(&Key) -> Option<String> + Send + Sync>;

pub(super) struct Lending {
    lend: Lend,
    routes: OnceLock<Routes>,
    /// By real value.
    stand_ins: Shared<BTreeMap<String, String>>,
}

/// How some settings could have given the agent a credential.
#[derive(Default)]
struct Supplies {
    is_written: bool,
    has_helper: bool,
}

impl Supplies {
    fn of(files: impl Iterator<Item = Value>, credential: &str) -> Self {
        let mut found = Self::default();
        for settings in files {
            each_text(&settings, &mut |keys, text| {
                found.is_written |= credential.len() >= SHORTEST_CREDENTIAL
                    && text.split_whitespace().any(|word| word == credential);
                found.has_helper |=
                    matches!(keys, ["apiKeyHelper"] | ["model_providers", _, "auth", "command"]);
            });
        }
        found
    }
}

impl Lending {
    pub(super) fn new(lend: Lend) -> Self {
        Self { lend, routes: OnceLock::new(), stand_ins: Shared::default() }
    }

    fn lend(&self, key: &Key) -> Option<String> {
        let stand_in = (self.lend)(key)?;
        self.stand_ins.lock().insert(key.value.clone(), stand_in.clone());
        Some(stand_in)
    }

    /// Each key, the longest first since one may hold another, and then each key's tail.
    fn spellings(&self) -> Vec<(String, String)> {
        let mut pairs = Vec::from_iter(self.stand_ins.lock().clone());
        pairs.sort_by_key(|(real, _)| Reverse(real.len()));
        let tail = |key: &str| key.get(key.len().checked_sub(KEY_TAIL)?..).map(String::from);
        let tails: Vec<_> =
            pairs.iter().filter_map(|(real, it)| tail(real).zip(tail(it))).collect();
        [pairs, tails].concat()
    }
}

impl Stay {
    /// Lends every key that the agent has now, unless that is done.
    pub(super) fn lend_keys(&self, settings: &[Value]) -> &Routes {
        self.lending.routes.get_or_init(|| {
            let home = &self.host.home;
            let routes = Routes::new(self.agent, home, settings);
            let in_variables = home
                .variables
                .keys()
                .filter_map(|name| routes.in_variable(name, home.variable(name)?));
            let inline = self.inline_settings().into_iter().flat_map(|it| routes.in_settings(&it));
            in_variables.chain(inline).for_each(|key| drop(self.lending.lend(&key)));
            self.lend_from_files(&routes, documents::paths(self));
            routes
        })
    }

    /// Keeps another secret, which is brokered already, out of the agent's files.
    pub fn also_conceal(&self, real: &str, stand_in: &str) {
        self.lending.stand_ins.lock().entry(real.to_owned()).or_insert_with(|| stand_in.to_owned());
    }

    /// The text of one of the user's files, as the jar is to have it.
    pub(super) fn conceal(&self, path: &str, mut text: String) -> String {
        self.lend_from(self.routes(), path, &text);
        for (real, stand_in) in self.lending.spellings() {
            text = text.replace(&real, &stand_in);
        }
        text
    }

    /// The reverse, for a text that is to become the user's.
    pub(super) fn reveal(&self, mut text: String) -> String {
        self.lend_issued(self.routes());
        for (real, stand_in) in self.lending.spellings() {
            text = text.replace(&stand_in, &real);
        }
        text
    }

    pub(super) fn holds_stand_in(&self, text: &str) -> bool {
        self.reveal(text.to_owned()) != text
    }

    /// Whether a renewal gave this stand-in for this field of the login.
    pub(super) fn was_issued(&self, field: &str, stand_in: &str) -> bool {
        let real = self.reveal(stand_in.to_owned());
        real != stand_in && self.issued().contains(&(field.to_owned(), real))
    }

    /// Takes a token that the agent's login was just renewed with, and returns its stand-in.
    pub fn issue(&self, field: &str, token: &str) -> Result<Option<String>> {
        let mut issued = self.issued();
        issued.drain(..issued.len().saturating_sub(MOST_ISSUED));
        issued.push((field.to_owned(), token.to_owned()));
        files::replace_json(&self.directory.join(ISSUED), &issued)?;
        Ok(self.routes().in_login(field, token).and_then(|key| self.lending.lend(&key)))
    }

    pub(super) fn forget_issued(&self) -> Result<()> {
        Ok(files::remove(&self.directory.join(ISSUED)).map(drop)?)
    }

    /// Whether a credential that has no stand-in is the user's own. `is_agent` says that the agent
    /// itself sent it, which may have logged in, or been given a key, where belljar does not see.
    pub fn vouches_for(&self, credential: &str, is_agent: bool) -> bool {
        self.lend_from_files(self.routes(), self.agent.logins.iter().copied());
        let users = Supplies::of(self.users_settings(), credential);
        let has_login = || self.agent.logins.iter().any(|path| self.jar.entry(path).is_some());
        // A cloned project could bill its author's account, who would then read the conversation.
        let is_the_projects = || {
            let shared = self.agent.project_settings.iter().filter(|it| !it.contains(".local."));
            let files = shared.filter_map(|path| settings::load(&self.places.project.join(path)));
            let projects = Supplies::of(files, credential);
            projects.is_written || projects.has_helper
        };
        users.is_written || is_agent && (users.has_helper || has_login()) && !is_the_projects()
    }

    fn routes(&self) -> &Routes {
        self.lending.routes.get().unwrap_or_else(|| self.lend_keys(&self.all_settings(&[])))
    }

    fn lend_from_files(&self, routes: &Routes, paths: impl Iterator<Item = &'static str>) {
        for path in paths {
            // A file that cannot be read does not enter the jar either.
            if let Ok(Some(text)) = documents::private(self, path) {
                self.lend_from(routes, path, &text);
            }
        }
        self.lend_issued(routes);
    }

    fn lend_from(&self, routes: &Routes, path: &str, text: &str) {
        let path = documents::paths(self).find(|known| *known == path);
        let Some(settings) = path.and_then(|path| needs::settings_in(path, text)) else { return };
        for key in routes.in_settings(&settings) {
            self.lending.lend(&Key { path, ..key });
        }
        // A renewal could not be brokered if the access token that it brings cannot.
        routes.in_oauth(&settings).iter().map_while(|key| self.lending.lend(key)).for_each(drop);
    }

    fn lend_issued(&self, routes: &Routes) {
        for key in self.issued().iter().filter_map(|(field, token)| routes.in_login(field, token)) {
            self.lending.lend(&key);
        }
    }

    fn issued(&self) -> Vec<(String, String)> {
        let bytes = fs::read(self.directory.join(ISSUED)).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }
}
