//! belljar for the author of an agent: judge a tool call by the user's rules, and run a command in
//! a jar. Both land in the user's record, where `belljar show` explains them.
//!
//! ```no_run
//! use belljar_embed::{Action, Guard, Jar, Verdict};
//!
//! let project = std::env::current_dir()?;
//! let guard = Guard::open("my-agent", &project)?;
//! let judgement = guard.judge("shell", Action::Shell { command: "make test".into(), cwd: None });
//! if judgement.verdict == Verdict::Allow {
//!     Jar::find(&project)?.allow_host("docs.example").command("make").arg("test").status()?;
//! }
//! guard.close()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![deny(missing_docs)]

mod guard;
mod jar;

pub use belljar_event::{Action, RuleMatch, Verdict};
pub use guard::{Guard, Judgement};
pub use jar::Jar;

/// Why belljar cannot be used. Each message names the cause and the next step.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    fn of(cause: impl ToString) -> Self {
        Self(cause.to_string())
    }
}
