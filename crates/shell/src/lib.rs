//! Turns command text into its effects.
