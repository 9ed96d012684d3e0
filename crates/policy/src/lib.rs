//! Turns an action into a decision.

pub mod config;
mod checks;
mod effects;
mod facts;
mod judge;
pub mod network;
mod pattern;
mod places;
mod rule;
mod settings;
mod tools;

pub use belljar_shell::{Effect, FileKind, Machine, NoFiles, Source, Target};
pub use facts::Facts;
pub use effects::effects;
pub use judge::judge;
pub use pattern::{CommandPattern, PathPattern, PatternError};
pub use rule::{Exception, RULES, Rule};
pub use settings::{CustomRule, Layered, Mode, RuleSettings, Subject};
