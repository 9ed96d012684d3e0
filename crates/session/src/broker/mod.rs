//! Decides which secrets the gateway lends, and to whom.

mod sources;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::{env, io};

use belljar_agents::jar::{Key, Lend, Stay};
use belljar_catalog::agents::Agent;
use belljar_event::{Bait, Layer, Process};
use belljar_gateway::{Loan, Token, Usage, Vault};
use belljar_policy::config::{Config, Recipient};
use belljar_policy::network::Url;
use belljar_record::Store;
use belljar_secrets::{Seed, StandIn, is_distinctive, stand_in_token, stand_in_value};
use belljar_sys::Dirs;
use belljar_workspace::Project;
pub(crate) use sources::{expand, is_in_reach};

use crate::sync::Shared;
use crate::{Error, Result};

/// Makes loans for one project.
#[derive(Clone, Default)]
pub(crate) struct Lender {
    pub(crate) vault: Arc<Vault>,
    /// A project's sessions share a home, so the stand-ins in its files must be the same in each.
    pub(crate) seed: Seed,
    /// What could not be brokered, for the user to read.
    notices: Arc<Shared<BTreeSet<String>>>,
}

/// What the gateway asks about credentials while the session runs.
pub(crate) struct Broker {
    pub(crate) vault: Arc<Vault>,
    pub(crate) stay: Option<(&'static Agent, Arc<Stay>)>,
    /// The real secrets that the user let into the jar.
    pub(crate) passed: Vec<String>,
}

impl Lender {
    pub(crate) fn new(dirs: &Dirs, project: &Project) -> Result<Self> {
        let purpose = project.state_dir().as_os_str().as_encoded_bytes();
        Ok(Self { seed: Store::new(&dirs.state).derived_key(purpose)?, ..Self::default() })
    }

    /// Lends what `--secret` and `secrets.broker` name. Returns each variable's stand-in.
    pub(crate) fn lend_named(
        &self,
        config: &Config,
        dirs: &Dirs,
        project: &Project,
        seed: &Seed,
    ) -> Result<BTreeMap<String, String>> {
        let fault = |name: &str, reason| Error::Secret { name: name.to_owned(), reason };
        let flags = config.applied.iter().filter(|it| it.origin.layer == Layer::Flags);
        let in_flags: Vec<_> = (flags.filter(|it| it.key.starts_with("secrets.")))
            .filter_map(|it| Some(it.value.split_once('=')?.0.trim()))
            .collect();
        if let Some(name) = in_flags.iter().find(|it| !config.secrets.recipients.contains_key(**it))
        {
            return Err(fault(name, format!("no host receives it\nAdd --secret {name}=HOST.")));
        }
        let mut stand_ins = BTreeMap::new();
        for (name, recipients) in &config.secrets.recipients {
            let source = config.secrets.sources.get(name);
            // A standing setting must not stop the sessions that have no use for it.
            if source.is_none() && env::var_os(name).is_none() && !in_flags.contains(&name.as_str())
            {
                self.notices.lock().insert(format!("{name} is not set, so it is not brokered"));
                continue;
            }
            let mut recipients = recipients.clone();
            if recipients.remove(&Recipient::HostPort(None)) {
                let offered = &config.network.host_ports;
                if offered.is_empty() {
                    let reason =
                        format!("no port of localhost is offered\nWrite {name}=localhost:PORT.");
                    return Err(fault(name, reason));
                }
                recipients.extend(offered.iter().map(|port| Recipient::HostPort(Some(*port))));
            }
            let real = sources::value(name, source, &dirs.home, project)
                .map_err(|reason| fault(name, reason))?;
            let (scheme, real) = split_scheme(&real);
            let stand_in = stand_in_value(real, seed);
            stand_ins.insert(name.clone(), format!("{scheme}{stand_in}"));
            let (name, real, usage) = (name.clone(), real.to_owned(), Usage::Headers);
            self.vault.lend(Loan { name, path: None, real, stand_in, recipients, usage });
        }
        Ok(stand_ins)
    }

    /// What the user should know before the command starts.
    pub(crate) fn warnings(&self) -> BTreeSet<String> {
        // The jar's first process is a fork of this one, and any process can read its arguments.
        let is_there = |real: &str| env::args_os().any(|it| it.to_string_lossy().contains(real));
        let shown = self
            .vault
            .loans()
            .into_iter()
            .filter(|it| is_distinctive(&it.real) && is_there(&it.real));
        let warning = |name: &str| {
            format!(
                "the real value of {name} is on the command line, where the jar can read it; \
                 let the jar expand it instead, as in sh -c '… ${name}'"
            )
        };
        shown.map(|loan| warning(&loan.name)).chain(self.notices.lock().clone()).collect()
    }

    /// For an agent's own keys. One that the user passed with `--mount` stays as it is.
    pub(crate) fn for_agent<'a>(&self, passed: impl Iterator<Item = &'a str>) -> Lend {
        let passed = Vec::from_iter(passed.filter_map(|name| env::var(name).ok()));
        let lender = self.clone();
        Box::new(move |key| (!passed.contains(&key.value)).then(|| lender.lend_key(key))?)
    }

    fn lend_key(&self, key: &Key) -> Option<String> {
        // A local model's key is often a word, which could not be told from the same word elsewhere.
        if !is_distinctive(&key.value) || key.value.contains(char::is_whitespace) {
            return None;
        }
        let urls: Vec<_> = key.urls.iter().filter_map(|url| Url::parse(url)).collect();
        if let Some(url) = urls.iter().find(|url| Recipient::of(url).is_none()) {
            let name = &key.name;
            self.notices.lock().insert(format!("{name} is real in the jar: {url} has no TLS"));
            return None;
        }
        let path = &urls.first()?.path;
        let stand_in = stand_in_token(&key.value, &self.seed);
        self.vault.lend(Loan {
            name: key.name.clone(),
            path: key.path.map(|path| format!("~/{path}")),
            real: key.value.clone(),
            stand_in: stand_in.clone(),
            recipients: urls.iter().filter_map(Recipient::of).collect(),
            usage: if key.renews { Usage::Renewal(path.clone()) } else { Usage::Headers },
        });
        Some(stand_in)
    }
}

impl Broker {
    pub(crate) fn vouches_for(&self, credential: &str, process: Option<&Process>) -> bool {
        let is_agent = process.is_some_and(|process| process.agent && !process.inferred);
        let is_in = |passed: &String| {
            passed == credential || is_distinctive(credential) && passed.contains(credential)
        };
        self.passed.iter().any(is_in)
            || self.stay.as_ref().is_some_and(|(_, stay)| stay.vouches_for(credential, is_agent))
    }

    /// The stand-in for a token with which the agent's login was just renewed.
    pub(crate) fn renewed(&self, kind: Token, token: &str) -> io::Result<String> {
        let unknown = || io::Error::other("it has a token that cannot be brokered");
        let (agent, stay) = self.stay.as_ref().ok_or_else(unknown)?;
        let oauth = agent.oauth.as_ref().ok_or_else(unknown)?;
        let field = match kind {
            Token::Access => oauth.access,
            Token::Refresh => oauth.refresh,
            Token::Identity => match oauth.identity {
                Some(field) => field,
                // The agent has no use for it.
                None => return Ok(String::new()),
            },
        };
        stay.issue(field, token).map_err(io::Error::other)?.ok_or_else(unknown)
    }
}

/// The made-up values in a file's stand-in, for the sinkhole to look for.
pub(crate) fn baits_in(path: String, stand_in: &StandIn) -> impl Iterator<Item = (Bait, String)> {
    stand_in.secrets.iter().map(move |secret| {
        let bait = Bait { name: secret.name.clone(), path: Some(path.clone()), decoy: false };
        (bait, secret.stand_in.clone())
    })
}

/// A value such as `Bearer abc` keeps its scheme, by which headers are read.
pub(crate) fn split_scheme(value: &str) -> (&str, &str) {
    let is_scheme = |word: &str| ["basic", "bearer", "token"].contains(&&*word.to_lowercase());
    let scheme = value.split_once(' ').filter(|(word, _)| is_scheme(word));
    value.split_at(scheme.map_or(0, |(_, secret)| value.len() - secret.trim_start().len()))
}
