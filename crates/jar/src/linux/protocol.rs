//! What the supervisor and the jar's first process say to each other.

use serde::{Deserialize, Serialize};

use crate::{JarError, Mount};

/// Each step of building ends with one of these, and its descriptors.
pub(crate) type Progress = Result<(), JarError>;

/// Each is answered with a [`Progress`].
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Request {
    SignalCommand {
        signal: i32,
        whole_group: bool,
    },
    SignalAll {
        signal: i32,
    },
    Mount(Mount),
    TcpSocket {
        ipv6: bool,
    },
    Knocks,
    /// Hold the descriptors that come with this until the jar is gone. It alone has no answer.
    Keep,
}
