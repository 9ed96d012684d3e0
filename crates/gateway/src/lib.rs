//! The jar's only way out.
