//! Gathers facts, judges and records.
