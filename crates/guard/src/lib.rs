//! Gathers facts, judges and records.

pub mod config;
