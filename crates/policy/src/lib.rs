//! Turns an action into a decision.

pub mod config;
mod facts;
mod judge;
pub mod network;
mod pattern;
mod rule;
mod settings;

pub use belljar_shell::{Effect, FileKind, Machine, NoFiles, Source, Target};
pub use facts::Facts;
pub use judge::{effects, judge};
pub use pattern::{CommandPattern, PathPattern, PatternError};
pub use rule::{Exception, RULES, Rule};
pub use settings::{CustomRule, Layered, Mode, RuleSettings, Subject};
