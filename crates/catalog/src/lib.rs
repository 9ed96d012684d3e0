//! Each list that belljar knows, once.

pub mod credentials;
pub mod tokens;
pub mod variables;

pub mod agents;
