//! Turns an action into a decision.
