//! All of the record that ever leaves the machine, and only when the user has said where to:
//! receipts for an anchor, and events as OCSF or OTLP.

pub mod anchor;
mod endpoint;
mod error;
mod events;
mod ocsf;
mod otlp;
mod sink;

pub use belljar_gateway::client::is_offline;
pub use endpoint::{Endpoint, Header};
pub use error::{Error, Result};
pub use events::{Destination, Export, Exported, Format};
