//! What a jar tells its supervisor unasked.

use serde::{Deserialize, Serialize};

use crate::JarError;

/// News of the command.
#[derive(Debug, Serialize, Deserialize)]
pub enum Notice {
    /// It could not be started.
    Failed(JarError),
    Stopped {
        by_terminal: bool,
    },
    /// It and every other process in the jar have ended. The status is as a shell reports it.
    Ended(i32),
}
