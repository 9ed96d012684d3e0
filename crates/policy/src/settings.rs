//! What the layers of configuration say about tool calls, and which of them wins.

use belljar_event::{Layer, Verdict};

use crate::network::HostPattern;
use crate::{CommandPattern, PathPattern, Rule};

/// Lists are in the order of their layers, so that a later entry overrides an earlier one.
/// Entries of the system layer, and of a project that is not trusted, are floors instead: they
/// can tighten, and nothing loosens them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RuleSettings {
    pub modes: Vec<Layered<(&'static Rule, Mode)>>,
    pub custom: Vec<Layered<CustomRule>>,
    /// Matches are recorded but stop nothing, except where the system layer demands it.
    pub observe_only: bool,
    pub project_trusted: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Layered<T> {
    pub value: T,
    pub layer: Layer,
}

/// From loosest to strictest.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Off,
    Observe,
    Ask,
    Deny,
}

/// One of the user's own rules. `Allow` lifts from a path or command the built-in rules that have
/// that kind of [`crate::Exception`]. It never lifts another `Ask` or `Deny`.
#[derive(Clone, Debug, PartialEq)]
pub struct CustomRule {
    pub subject: Subject,
    pub verdict: Verdict,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    /// Reading, writing or deleting.
    Path(PathPattern),
    Host(HostPattern),
    Command(CommandPattern),
}

impl RuleSettings {
    /// How a built-in rule is enforced, and the layer that decided so.
    pub fn mode(&self, rule: &Rule) -> Layered<Mode> {
        let chosen = self.entries(rule).rfind(|entry| !self.is_floor(entry.layer));
        let chosen = chosen.unwrap_or(Layered { value: rule.default, layer: Layer::BuiltIn });
        let chosen = self.observed(chosen);
        self.floor(rule).filter(|floor| floor.value >= chosen.value).unwrap_or(chosen)
    }

    /// What is left of a rule once an `Allow` has lifted it.
    pub(crate) fn floor(&self, rule: &Rule) -> Option<Layered<Mode>> {
        let floors = self.entries(rule).filter(|entry| self.is_floor(entry.layer));
        floors.map(|entry| self.observed(entry)).max_by_key(|entry| entry.value)
    }

    pub(crate) fn observed(&self, entry: Layered<Mode>) -> Layered<Mode> {
        match self.observe_only && entry.layer != Layer::System {
            true => Layered { value: entry.value.min(Mode::Observe), ..entry },
            false => entry,
        }
    }

    pub(crate) fn may_loosen(&self, layer: Layer) -> bool {
        layer != Layer::Project || self.project_trusted
    }

    pub(crate) fn is_floor(&self, layer: Layer) -> bool {
        layer == Layer::System || !self.may_loosen(layer)
    }

    fn entries(&self, rule: &Rule) -> impl DoubleEndedIterator<Item = Layered<Mode>> {
        let entries = self.modes.iter().filter(move |entry| entry.value.0.id == rule.id);
        entries.map(|entry| Layered { value: entry.value.1, layer: entry.layer })
    }
}

impl Mode {
    pub fn verdict(self) -> Verdict {
        match self {
            Self::Off | Self::Observe => Verdict::Allow,
            Self::Ask => Verdict::Ask,
            Self::Deny => Verdict::Deny,
        }
    }
}
