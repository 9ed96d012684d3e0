//! A project's files and git facts.
