//! Turns events into findings.
