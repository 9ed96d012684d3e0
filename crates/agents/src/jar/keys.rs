//! Finds an agent's API keys and OAuth tokens, and where each is sent, so that they can be brokered.

use std::collections::{BTreeMap, BTreeSet};

use belljar_catalog::agents::{OAuth, PROVIDERS, Provider};
use serde_json::{Map, Value};

use super::needs::{MCP_KEYS, Role, https, role};
use crate::{Agent, Home};

type Urls = BTreeSet<String>;

pub struct Key {
    pub name: String,
    /// Under the home. `None` for a variable.
    pub path: Option<&'static str>,
    pub value: String,
    pub urls: Urls,
    /// It is sent only in exchange for new tokens.
    pub renews: bool,
}

/// Where the user's own settings, variables and arguments send the agent's requests.
pub(super) struct Routes {
    agent: &'static Agent,
    /// Where its own keys go.
    own: Urls,
    by_provider: BTreeMap<String, Urls>,
    by_variable: BTreeMap<String, Urls>,
    /// Where it renews its OAuth login.
    token_url: Urls,
}

/// What one object in the settings says of one model service.
struct Site<'a> {
    provider: Option<&'a str>,
    /// A provider of Codex's that is sent its own key or login.
    uses_login: bool,
    urls: Urls,
    fields: Vec<(&'a str, &'a str, Option<Role<'a>>)>,
}

impl Routes {
    pub(super) fn new(agent: &'static Agent, home: &Home, settings: &[Value]) -> Self {
        let token_url = agent.oauth.iter().map(|oauth| {
            let moved = oauth.token_url_variable.and_then(|name| home.variable(name));
            moved.unwrap_or(oauth.token_url).to_owned()
        });
        let mut routes = Self {
            agent,
            own: https(agent.model_hosts).chain(https(agent.shared_hosts)).collect(),
            by_provider: BTreeMap::new(),
            by_variable: BTreeMap::new(),
            token_url: token_url.collect(),
        };
        for name in home.variables.keys() {
            routes.note_base_url(name, home.variable(name).unwrap_or_default());
        }
        let sites: Vec<_> = settings.iter().flat_map(|value| sites(agent, value)).collect();
        sites.iter().for_each(|site| routes.note_urls(site));
        for site in &sites {
            for (.., role) in &site.fields {
                if let Some(Role::Variable(name)) = role {
                    let urls = routes.of_site(site);
                    routes.by_variable.entry((*name).to_owned()).or_default().extend(urls);
                }
            }
        }
        routes
    }

    /// The key that a variable holds, if the agent sends it anywhere.
    pub(super) fn in_variable(&self, name: &str, value: &str) -> Option<Key> {
        let own = self.own.iter().filter(|_| self.agent.key_variables.contains(&name));
        let mut urls: Urls =
            own.chain(self.by_variable.get(name).into_iter().flatten()).cloned().collect();
        for provider in self.providers().filter(|provider| provider.key_variables.contains(&name)) {
            urls.extend(provider.names.iter().flat_map(|name| self.of_provider(name)));
        }
        let (name, value) = (name.to_owned(), value.trim().to_owned());
        (!urls.is_empty()).then_some(Key { name, path: None, value, urls, renews: false })
    }

    /// The keys and tokens that are written out in some settings.
    pub(super) fn in_settings(&self, settings: &Value) -> Vec<Key> {
        let mut keys = Vec::new();
        for site in sites(self.agent, settings) {
            for &(name, text, ref role) in &site.fields {
                let literal = || Key {
                    name: site.provider.map_or(name.to_owned(), |it| format!("{it}.{name}")),
                    path: None,
                    value: text.to_owned(),
                    urls: self.of_site(&site),
                    renews: false,
                };
                keys.extend(match role {
                    Some(Role::Key) => Some(literal()),
                    _ => self.in_variable(name, text).filter(|_| !text.starts_with('$')),
                });
            }
        }
        keys
    }

    /// The tokens of the OAuth login in some settings, the access token first.
    pub(super) fn in_oauth(&self, settings: &Value) -> Vec<Key> {
        let Some(OAuth { holder, access, refresh, identity, .. }) = &self.agent.oauth else {
            return Vec::new();
        };
        let fields = [*access, *refresh].into_iter().chain(*identity);
        fields.filter_map(|field| self.in_login(field, settings[holder][field].as_str()?)).collect()
    }

    /// The token that a field of the OAuth login holds.
    pub(super) fn in_login(&self, field: &str, value: &str) -> Option<Key> {
        let OAuth { access, refresh, identity, other_hosts, .. } = self.agent.oauth.as_ref()?;
        let (urls, renews) = if field == *access {
            let others = https(self.agent.login_hosts).chain(https(other_hosts));
            (self.own.iter().cloned().chain(others).collect(), false)
        } else if field == *refresh {
            (self.token_url.clone(), true)
        } else if Some(field) == *identity {
            (https(self.agent.login_hosts).collect(), false)
        } else {
            return None;
        };
        let path = self.agent.logins.first().copied();
        Some(Key { name: field.to_owned(), path, value: value.to_owned(), urls, renews })
    }

    fn note_urls(&mut self, site: &Site) {
        for (name, text, _) in &site.fields {
            self.note_base_url(name, text);
        }
        let has_key =
            site.fields.iter().any(|it| matches!(it.2, Some(Role::Key | Role::Variable(_))));
        match site.provider {
            Some(name) if self.agent.any_provider && !has_key => {
                self.by_provider.entry(name.to_owned()).or_default().extend(site.urls.clone());
            }
            _ if has_key => {}
            Some(_) if !site.uses_login => {}
            _ => self.own.extend(site.urls.clone()),
        }
    }

    /// `X_BASE_URL` moves the service whose key is `X_API_KEY`.
    fn note_base_url(&mut self, variable: &str, url: &str) {
        let Some(service) = variable.strip_suffix("_BASE_URL").filter(|_| url.contains("://"))
        else {
            return;
        };
        let key = format!("{service}_API_KEY");
        if self.providers().any(|provider| provider.key_variables.contains(&key.as_str())) {
            self.by_variable.entry(key).or_default().insert(url.to_owned());
        }
    }

    fn of_site(&self, site: &Site) -> Urls {
        match site.provider.filter(|name| self.agent.any_provider && *name != self.agent.name) {
            _ if !site.urls.is_empty() => site.urls.clone(),
            Some(name) => self.of_provider(name),
            None => self.own.clone(),
        }
    }

    fn of_provider(&self, name: &str) -> Urls {
        let known = self.providers().filter(|provider| provider.names.contains(&name));
        let moved = self.by_provider.get(name).into_iter().flatten().cloned();
        known.flat_map(|provider| https(provider.hosts)).chain(moved).collect()
    }

    fn providers(&self) -> impl Iterator<Item = &'static Provider> + use<> {
        let is_free = self.agent.any_provider;
        PROVIDERS.iter().filter(move |_| is_free)
    }
}

fn sites<'a>(agent: &Agent, settings: &'a Value) -> Vec<Site<'a>> {
    fn walk<'a>(
        agent: &Agent,
        value: &'a Value,
        keys: &mut Vec<&'a str>,
        found: &mut Vec<Site<'a>>,
    ) {
        if let Some(items) = value.as_array() {
            items.iter().for_each(|item| walk(agent, item, keys, found));
        }
        let Some(object) = value.as_object() else { return };
        let mut fields = Vec::new();
        for (name, field) in object {
            keys.push(name);
            match field.as_str() {
                Some(text) => fields.push((name.as_str(), text, role(agent, keys, text))),
                None if MCP_KEYS.contains(&name.as_str()) => {}
                None => walk(agent, field, keys, found),
            }
            keys.pop();
        }
        let urls = fields.iter().filter(|it| matches!(it.2, Some(Role::ModelUrl)));
        let urls = urls.map(|(_, url, _)| (*url).to_owned()).collect();
        let uses_login = value["requires_openai_auth"] == true;
        found.push(Site { provider: provider_of(keys, object), uses_login, urls, fields });
    }
    let mut found = Vec::new();
    walk(agent, settings, &mut Vec::new(), &mut found);
    found
}

fn provider_of<'a>(keys: &[&'a str], object: &'a Map<String, Value>) -> Option<&'a str> {
    match keys {
        ["provider" | "providers" | "model_providers" | "modelProviders", name, ..] => Some(name),
        [name] if object.contains_key("type") => Some(name),
        _ => object.get("provider")?.as_str(),
    }
}
