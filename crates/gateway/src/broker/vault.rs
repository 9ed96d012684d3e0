//! The real values that the gateway holds, and the made-up ones that the jar has instead.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use belljar_event::{Bait, Brokered};
use belljar_policy::config::Recipient;
use belljar_policy::network::Host;
use belljar_secrets::{Echoes, Search, is_distinctive};
use belljar_sys::sync::Shared;

/// A wildcard can stand for any number of hosts.
const MAX_CACHED: usize = 64;

/// It can be added to at any time, from any thread.
#[derive(Default)]
pub struct Vault(Shared<Contents>);

/// A real value that the jar may use, and of which it has the stand-in.
#[derive(Clone, PartialEq)]
pub struct Loan {
    pub name: String,
    /// The file in which the jar finds it, unless it is in a variable.
    pub path: Option<String>,
    pub real: String,
    pub stand_in: String,
    pub recipients: BTreeSet<Recipient>,
    pub usage: Usage,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Usage {
    /// In the authentication headers of any request.
    Headers,
    /// The same, but only to download from the registry at this path.
    Registry(String),
    /// Only in a request to this path for new OAuth tokens.
    Renewal(String),
}

/// What the sinkhole looks for.
pub(crate) struct Baits {
    pub search: Search,
    /// In the search's order, each with those to whom honest programs send it.
    pub baits: Vec<(Bait, BTreeSet<Recipient>)>,
}

#[derive(Default)]
struct Contents {
    loans: Vec<Arc<Loan>>,
    /// Decoys' values, and stand-ins that are never swapped.
    planted: BTreeMap<String, Bait>,
    baits: Option<Arc<Baits>>,
    echoes: HashMap<(Host, u16), Arc<Echoes>>,
}

impl Vault {
    pub fn lend(&self, loan: Loan) {
        let mut contents = self.0.lock();
        if contents.loans.iter().all(|known| **known != loan) {
            contents.loans.push(Arc::new(loan));
            contents.baits = None;
            contents.echoes.clear();
        }
    }

    pub fn plant(&self, values: impl IntoIterator<Item = (Bait, String)>) {
        let mut contents = self.0.lock();
        contents.planted.extend(values.into_iter().map(|(bait, value)| (value, bait)));
        contents.baits = None;
    }

    pub fn loans(&self) -> Vec<Arc<Loan>> {
        self.0.lock().loans.clone()
    }

    /// Whether some real value is for this destination, so that its requests must be read.
    pub fn brokers(&self, host: &Host, port: u16) -> bool {
        self.0.lock().loans.iter().any(|loan| loan.is_for(host, port))
    }

    /// The text with each real value replaced by its stand-in.
    pub fn conceal(&self, text: &str) -> String {
        let contents = self.0.lock();
        let loans = contents.loans.iter().filter(|loan| is_distinctive(&loan.real));
        loans.fold(text.to_owned(), |text, loan| text.replace(&loan.real, &loan.stand_in))
    }

    /// For the record.
    pub fn list(&self) -> Vec<Brokered> {
        let mut hosts = BTreeMap::<_, BTreeSet<_>>::new();
        for loan in self.loans() {
            let recipients = loan.recipients.iter().map(ToString::to_string);
            hosts.entry(loan.name.clone()).or_default().extend(recipients);
        }
        let brokered = |(name, hosts)| Brokered { name, hosts: Vec::from_iter(hosts) };
        hosts.into_iter().map(brokered).collect()
    }

    /// The loans of whatever this stands in for. One real value can have two stand-ins.
    pub(crate) fn behind(&self, stand_in: &str) -> Vec<Arc<Loan>> {
        let loans = &self.0.lock().loans;
        let Some(found) = loans.iter().find(|loan| loan.stand_in == stand_in) else {
            return Vec::new();
        };
        loans.iter().filter(|loan| loan.real == found.real).cloned().collect()
    }

    /// Whether this is a made-up value of the session's, or a real one that it lends.
    pub(crate) fn knows(&self, value: &str) -> bool {
        let contents = self.0.lock();
        contents.loans.iter().any(|loan| loan.stand_in == value || loan.real == value)
            || contents.planted.contains_key(value)
    }

    pub(crate) fn echoes(&self, host: &Host, port: u16) -> Arc<Echoes> {
        let Contents { loans, echoes, .. } = &mut *self.0.lock();
        if echoes.len() == MAX_CACHED {
            echoes.clear();
        }
        let given = loans.iter().filter(|loan| loan.is_for(host, port));
        let make = || Arc::new(Echoes::new(given.map(|loan| (&*loan.real, &*loan.stand_in))));
        echoes.entry((host.clone(), port)).or_insert_with(make).clone()
    }

    pub(crate) fn baits(&self) -> Arc<Baits> {
        let Contents { loans, planted, baits, .. } = &mut *self.0.lock();
        let make = || {
            let lent = loans.iter().map(|loan| {
                let bait = Bait { name: loan.name.clone(), path: loan.path.clone(), decoy: false };
                // A signed token's claims are the real ones.
                let made_up = (loan.stand_in.rsplit_once('.'))
                    .filter(|(claims, _)| loan.real.starts_with(claims))
                    .map_or(&*loan.stand_in, |(_, signature)| signature);
                (bait, made_up)
            });
            let others = planted.iter().map(|(value, bait)| (bait.clone(), value.as_str()));
            let all: Vec<_> = lent.chain(others).collect();
            let honest = |value: &str| {
                let loans = loans.iter().filter(|loan| loan.stand_in.ends_with(value));
                loans.flat_map(|loan| loan.recipients.clone()).collect()
            };
            Arc::new(Baits {
                search: Search::new(all.iter().map(|(_, value)| *value)),
                baits: all.into_iter().map(|(bait, value)| (bait, honest(value))).collect(),
            })
        };
        baits.get_or_insert_with(make).clone()
    }
}

impl Loan {
    pub(crate) fn is_for(&self, host: &Host, port: u16) -> bool {
        self.recipients.iter().any(|recipient| recipient.includes(host, port))
    }
}
