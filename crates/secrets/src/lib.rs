//! Redaction, stand-ins and decoys.
