//! Turns a session's events into findings, a story and a blast radius.
//!
//! [`Analysis`] is a fold: it sees each event once, in order, and keeps a bounded amount of each
//! thing that it counts. The same events always give the same [`Report`].

mod activity;
mod analysis;
mod blast;
mod checklist;
mod conduct;
mod containment;
mod downloads;
mod exfiltration;
mod finding;
pub mod graph;
mod host;
mod lineage;
mod mcp;
mod network;
mod outline;
mod place;
mod recent;
mod reconcile;
mod report;
mod rule;
mod words;

pub use activity::{Activity, Turn};
pub use analysis::{Analysis, Effects};
pub use blast::{Blast, Exposure, FileTouch, HostContact, Nature, SecretTouch};
pub use checklist::Step;
pub use finding::{Finding, Mark};
pub use outline::{Branch, Chapter, Outline, Role};
pub use report::Report;
pub use rule::{RECONCILING, RULES, RULESET, Rule};
