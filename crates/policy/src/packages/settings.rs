//! Which feeds are fetched, and how many it takes to act.

use std::str::FromStr;
use std::time::Duration;

use belljar_event::{Layer, Severity};

const BUILT_IN: [&str; 4] = ["osv", "datadog", "bumblebee", "socket"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IntelSettings {
    block: usize,
    block_by_severity: [Option<usize>; Severity::ALL.len()],
    /// From the system's file: no other setting asks for more feeds than this.
    block_ceiling: usize,
    pub feeds_to_quarantine: usize,
    pub signed_only: bool,
    /// The age at which the feeds are fetched again in the background.
    pub refresh: Option<Duration>,
    /// The built-in feeds that are moved to another address, or switched off.
    addresses: Vec<(&'static str, Option<String>)>,
    pub socket_org: Option<String>,
    pub company_feeds: Vec<CompanyFeed>,
}

/// A feed in OSV's format, with a minisign signature beside it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CompanyFeed {
    pub name: String,
    pub url: String,
    pub key: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum IntelSetting {
    /// Whether one feed only warns, two block and three quarantine.
    Corroborated(bool),
    Block(usize),
    BlockAt(Severity, Option<usize>),
    Quarantine(usize),
    SignedOnly(bool),
    Refresh(Option<Duration>),
    Address(&'static str, Option<String>),
    SocketOrg(Option<String>),
    Company(CompanyFeed),
}

impl Default for IntelSettings {
    fn default() -> Self {
        Self {
            block: 1,
            block_by_severity: Default::default(),
            block_ceiling: usize::MAX,
            feeds_to_quarantine: 2,
            signed_only: false,
            refresh: Some(Duration::from_hours(2)),
            addresses: Vec::new(),
            socket_org: None,
            company_feeds: Vec::new(),
        }
    }
}

impl IntelSettings {
    pub fn feeds_to_block(&self, severity: Severity) -> usize {
        let own = self.block_by_severity[severity.max(Severity::Low) as usize];
        own.unwrap_or(self.block).min(self.block_ceiling)
    }

    /// Where a built-in feed is fetched from, unless it is switched off.
    pub fn address(&self, feed: &str) -> Option<&str> {
        match self.addresses.iter().find(|(name, _)| *name == feed) {
            Some((_, address)) => address.as_deref(),
            None if !BUILT_IN.contains(&feed) => None,
            None => crate::config::KEYS
                .iter()
                .find(|key| key.name.strip_prefix("intel.") == Some(feed))
                .map(|key| key.default.trim_matches('"')),
        }
    }

    pub fn apply(&mut self, setting: IntelSetting, layer: Layer) {
        match setting {
            IntelSetting::Corroborated(corroborated) => {
                let block = 1 + usize::from(corroborated);
                self.apply(IntelSetting::Block(block), layer);
                if layer != Layer::System {
                    self.feeds_to_quarantine = block + 1;
                }
            }
            IntelSetting::Block(feeds) if layer == Layer::System => self.block_ceiling = feeds,
            IntelSetting::Block(feeds) => self.block = feeds,
            IntelSetting::BlockAt(level, feeds) => self.block_by_severity[level as usize] = feeds,
            IntelSetting::Quarantine(feeds) => self.feeds_to_quarantine = feeds,
            IntelSetting::SignedOnly(only) => self.signed_only = only,
            IntelSetting::Refresh(age) => self.refresh = age,
            IntelSetting::Address(feed, address) => {
                self.addresses.retain(|(other, _)| *other != feed);
                if self.address(feed) != address.as_deref() {
                    self.addresses.push((feed, address));
                }
            }
            IntelSetting::SocketOrg(org) => self.socket_org = org,
            IntelSetting::Company(feed) => {
                self.company_feeds.retain(|other| other.name != feed.name);
                self.company_feeds.push(feed);
            }
        }
    }
}

impl IntelSetting {
    /// Of two values for one key the higher is the looser. An item of a list has none.
    pub(crate) fn level(&self) -> Option<u64> {
        Some(match self {
            Self::Corroborated(loose) | Self::SignedOnly(loose) => (*loose).into(),
            Self::Block(feeds) | Self::Quarantine(feeds) => *feeds as u64,
            Self::BlockAt(_, feeds) => feeds.map_or(u64::MAX, |feeds| feeds as u64),
            Self::Refresh(age) => age.map_or(u64::MAX, |age| age.as_secs()),
            // The system's choice of address stands, whatever it is.
            Self::Address(..) | Self::SocketOrg(_) => 0,
            Self::Company(_) => return None,
        })
    }

    pub(crate) fn address(feed: &'static str, text: &str) -> Result<Self, String> {
        if ["off", "false", "none"].iter().any(|off| text.trim().eq_ignore_ascii_case(off)) {
            return Ok(Self::Address(feed, None));
        }
        let address = url(text.trim()).map_err(|why| format!("{why}, or \"off\""))?;
        Ok(Self::Address(feed, Some(address.trim_end_matches('/').to_owned())))
    }
}

impl FromStr for CompanyFeed {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let [name, address, key] = text.split_whitespace().collect::<Vec<_>>()[..] else {
            return Err("write a name, a URL and a minisign public key, between spaces".into());
        };
        let name = name.to_ascii_lowercase();
        if name.len() > 40 || !name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-') {
            return Err("a feed's name is up to 40 letters, digits and hyphens".into());
        }
        if BUILT_IN.contains(&name.as_str()) {
            return Err(format!("{name} is a built-in feed; choose another name"));
        }
        if key.len() != 56 || !key.starts_with("RW") {
            return Err("the key is the second line of minisign.pub, which starts with RW".into());
        }
        Ok(Self { name, url: url(address)?.to_owned(), key: key.to_owned() })
    }
}

fn url(text: &str) -> Result<&str, String> {
    let rest = text.strip_prefix("https://").or_else(|| text.strip_prefix("http://"));
    match rest {
        Some(rest) if !rest.is_empty() && !rest.contains(char::is_whitespace) => Ok(text),
        _ => Err("write a URL that starts with https://".into()),
    }
}
