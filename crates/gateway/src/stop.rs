//! Why a connection or a request did not run its course.

use belljar_event::Refusal;

#[derive(Clone, Debug)]
pub enum Stop {
    Refused(Refusal),
    /// What went wrong outside.
    Failed(String),
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}
