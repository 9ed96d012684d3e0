//! Turns an action into a decision.

pub mod network;
