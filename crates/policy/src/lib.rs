//! Turns an action into a decision.

mod checks;
pub mod config;
pub mod downloads;
mod effects;
mod facts;
mod judge;
pub mod network;
pub mod packages;
mod pattern;
mod places;
mod rule;
mod settings;
mod tools;

pub use belljar_shell::{Effect, FileKind, Install, Listing, Machine, NoFiles, Source, Target};
pub use checks::{Concern, Suspicion};
pub use effects::effects;
pub use facts::Facts;
pub use judge::{judge, judge_and_tell};
pub use pattern::{CommandPattern, PathPattern, PatternError};
pub use rule::{Exception, RULES, Rule};
pub use settings::{CustomRule, Layered, Mode, RuleSettings, Subject};
pub use tools::folded;

/// Whether a word is in a list separated by spaces.
fn is_among(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|entry| entry == word)
}
