//! What reads a jar's bytes without any I/O, for the fuzz targets.

pub use crate::dns::answer;
pub use crate::inspect::{AbsoluteForm, Destination, Inspector, Opening};
pub use crate::names::Names;
